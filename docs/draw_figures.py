"""Render the manual's figure of the angles: `python docs/draw_figures.py`."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from headwise.export.drawing import draw_heads
from headwise.geometry import Detections, Heads, angles_to_matrices

_SKIN, _HAIR, _WHITE, _LIPS = (222, 174, 140), (70, 48, 38), (245, 245, 240), (170, 85, 80)
# The centre, radii and colour of each ellipsoid in head coordinates. Each is also drawn mirrored.
_ELLIPSOIDS = [
    ((0, 0, 0), (0.74, 1.0, 0.88), _SKIN),
    ((0, 0.45, -0.28), (0.54, 0.62, 0.56), _SKIN),
    ((0, -0.26, 0.14), (0.8, 0.84, 0.92), _HAIR),
    ((0, 0.16, -0.84), (0.085, 0.24, 0.13), _SKIN),
    ((0, 0.3, -0.9), (0.13, 0.09, 0.15), _SKIN),
    ((0.74, 0.1, 0.05), (0.08, 0.22, 0.13), _SKIN),
    ((0.29, -0.05, -0.76), (0.15, 0.075, 0.08), _WHITE),
    ((0.29, -0.05, -0.81), (0.065, 0.065, 0.04), _HAIR),
    ((0.3, -0.22, -0.74), (0.2, 0.04, 0.09), _HAIR),
    ((0, 0.62, -0.75), (0.25, 0.065, 0.11), _LIPS),
]
_POSES = [(0, 0, 0), (40, 0, 0), (0, 25, 0), (0, 0, 25), (140, 0, 0)]
_LIGHT_DIRECTION = (-0.3, -0.45, -0.84)
_PANEL_SIZE = 260
_BOX_SIZE = np.array([120, 150])
# The face box's centre in head coordinates, in pixels.
_FACE_CENTRE = (0, 12, -28)


def render_head(matrix: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Ray-trace the ellipsoids under an orthographic camera, with 2x supersampling."""
    y, x = (np.indices((2 * _PANEL_SIZE, 2 * _PANEL_SIZE)) / _PANEL_SIZE - 1) * 1.6
    origins, direction = np.dstack([x, y, np.full_like(x, -3)]) @ matrix, matrix[2]
    image, depth_buffer = np.full((*x.shape, 3), 238.0), np.full(x.shape, np.inf)
    for centre, radii, colour in _ELLIPSOIDS:
        for sign in (1, -1):
            # Intersect the rays with a unit sphere, in coordinates scaled by the radii.
            starts = (origins - np.multiply(centre, (sign, 1, 1))) / radii
            step = direction / radii
            projections = starts @ step
            discriminants = projections**2 - (step @ step) * ((starts**2).sum(axis=2) - 1)
            depths = (-projections - np.sqrt(discriminants.clip(0))) / (step @ step)
            is_visible = (discriminants > 0) & (depths < depth_buffer)
            normals = (starts[is_visible] + depths[is_visible, None] * step) / radii @ matrix.T
            shading = normals @ _LIGHT_DIRECTION / np.linalg.norm(normals, axis=1)
            image[is_visible] = np.outer(0.55 + 0.45 * shading.clip(0), colour)
            depth_buffer[is_visible] = depths[is_visible]
    size = _PANEL_SIZE, _PANEL_SIZE
    return cv2.resize(image.astype(np.uint8), size, interpolation=cv2.INTER_AREA)


def main() -> None:
    """Write `images/angles.png`."""
    panels = []
    for angles in np.array(_POSES, float):
        matrix = angles_to_matrices(angles)
        centre = _PANEL_SIZE / 2 + matrix[:2] @ _FACE_CENTRE
        detections = Detections(np.array([[*(centre - _BOX_SIZE / 2), *_BOX_SIZE]]), np.ones(1))
        heads = Heads.from_detections(detections, angles[None], np.zeros(1))
        panels.append(draw_heads(render_head(matrix), heads))
    Image.fromarray(np.hstack(panels)).save(Path(__file__).with_name("images") / "angles.png")


if __name__ == "__main__":
    main()
