"""Reduce a frame to a background in which nobody can be recognised."""

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.geometry import compute_box_centres, create_boxes
from headwise.geometry.crops import Image

# The grid is relative to the frame, so it also holds for a face that fills the frame. A mosaic
# alone is not enough: YuNet finds such faces on a grid of six cells.
_CELLS_PER_SHORT_SIDE = 8
_CLOSING_KERNEL = np.ones((3, 3), np.uint8)
# Averaging this many samples along each side of a cell is much faster than averaging every pixel.
_SAMPLES_PER_CELL = 16
_BLACK_LEVEL = 24
_COVER_SCALE = 1.3
_COVER_COLOUR = (16, 16, 16)


def anonymize_image(image: Image, xywh: NDArray[np.float64]) -> Image:
    """Return a coarse mosaic of an image, with an opaque cover on each of the boxes `xywh`.

    The mosaic does not depend on the boxes, so it also hides the heads that were not detected.
    """
    size = image.shape[1::-1]
    grid_size = [min(round(_CELLS_PER_SHORT_SIDE * side / min(size)), side) for side in size]
    sample_size = np.minimum(_SAMPLES_PER_CELL * np.array(grid_size), size).tolist()
    samples = cv2.resize(image, sample_size, interpolation=cv2.INTER_LINEAR)
    cells = cv2.resize(samples, grid_size, interpolation=cv2.INTER_AREA)
    # Closing erases dark features under three cells wide: the eyes and mouth of a close-up.
    cells = np.asarray(cv2.morphologyEx(cells, cv2.MORPH_CLOSE, _CLOSING_KERNEL), np.uint8)
    # Half the contrast keeps the drawing legible on any scene.
    cells = cells // 2 + np.uint8(_BLACK_LEVEL)
    rows = cv2.resize(cells, (size[0], grid_size[1]), interpolation=cv2.INTER_NEAREST_EXACT)
    row_indices = (np.arange(size[1]) + 0.5) * grid_size[1] // size[1]
    mosaic = np.asarray(rows, np.uint8)[row_indices.astype(np.intp)]
    for cover in create_boxes(compute_box_centres(xywh), _COVER_SCALE * xywh[:, 2:]):
        cv2.rectangle(mosaic, cover.round().astype(int).tolist(), _COVER_COLOUR, cv2.FILLED)
    return mosaic
