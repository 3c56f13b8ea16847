"""The overlay: each head's box, axes and angles, drawn on its image."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.export.anonymization import anonymize_image
from headwise.export.colours import Colour, get_track_colour
from headwise.geometry import Camera, Heads, compute_box_centres, parse_image
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_TRACK
from headwise.geometry.region import Region

# The person's own left in red, down in green and the nose in blue, in box heights.
_AXES = np.array([[0.5, 0, 0], [0, 0.5, 0], [0, 0, -0.75]])
_AXIS_COLOURS = ((255, 70, 60), (40, 210, 90), (50, 130, 255))
_NOSE_AXIS = 2
_REGION_COLOUR = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
# Smaller boxes are labelled with the three numbers alone.
_MIN_HEIGHT_FOR_ANGLE_NAMES = 60
_MIN_FONT_SCALE = 0.4
_LABEL_PADDING = 3
# OpenCV takes sub-pixel positions as fixed-point numbers.
_FRACTION_BITS = 4


def draw_heads(
    image: ArrayLike,
    heads: Heads,
    camera: Camera | None = None,
    labels: Sequence[str] | None = None,
    *,
    anonymize: bool = False,
    region: Region | None = None,
) -> Image:
    """Draw each head's box, axes and angles.

    The blue axis is the nose. It ends in a disc if it points towards the camera, and in a ring if
    the head faces away.

    Parameters
    ----------
    image : ndarray or PIL.Image.Image
        The image that the heads were estimated in.
    heads : Heads
    camera : Camera, optional
        The estimator's `camera`, if it was given `fov`, `camera` or `zero`.
    labels : sequence of str, optional
        A name for each head. By default a tracked head shows its id, and several untracked heads
        are numbered from 1.
    anonymize : bool
        Whether to draw on a coarse mosaic of the image, in which nobody can be recognised.
    region : Region, optional
        The estimator's `region`, to outline.

    Returns
    -------
    ndarray, shape (h, w, 3)
        An RGB copy of `image`.
    """
    pixels = parse_image(image)
    if pixels.ndim == 2:
        rgb = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    else:
        rgb = pixels[..., :3]
    canvas = anonymize_image(rgb, heads.xywh) if anonymize else rgb.copy()
    if region is not None:
        corners = np.clip([region[:2], np.add(region[:2], region[2:])], -9, max(canvas.shape) + 9)
        _draw_rectangle(canvas, corners, _REGION_COLOUR, 1)
    if not len(heads):
        return canvas
    matrices = (camera or Camera()).compute_apparent_rotation(heads, pixels.shape).as_matrix()
    names = _create_labels(heads) if labels is None else labels
    colours = [
        get_track_colour(index if track_id == NO_TRACK else track_id)
        for index, track_id in enumerate(heads.track_id.tolist())
    ]
    for xywh, matrix, colour in zip(heads.xywh, matrices, colours, strict=True):
        thickness = min(max(round(xywh[3] / 60), 1), 30)
        _draw_rectangle(canvas, np.array([xywh[:2], xywh[:2] + xywh[2:]]), colour, thickness)
        _draw_axes(canvas, xywh, matrix, thickness)
    occupied_boxes = heads.xywh
    for head, name, colour in zip(heads, names, colours, strict=True):
        label_box = _draw_label(canvas, head, name, colour, occupied_boxes)
        occupied_boxes = np.vstack([occupied_boxes, label_box])
    return canvas


def _create_labels(heads: Heads) -> list[str]:
    if len(heads) == 1 and heads.track_id[0] == NO_TRACK:
        return [""]
    return [
        f"{number}:" if track_id == NO_TRACK else f"#{track_id}:"
        for number, track_id in enumerate(heads.track_id.tolist(), 1)
    ]


def _draw_rectangle(
    canvas: Image, corners: NDArray[np.float64], colour: Colour, thickness: int
) -> None:
    start, end = map(_to_fixed_point, corners)
    cv2.rectangle(canvas, start, end, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def _draw_axes(
    canvas: Image, xywh: NDArray[np.float64], matrix: NDArray[np.float64], thickness: int
) -> None:
    centre = compute_box_centres(xywh)
    tips = xywh[3] * _AXES @ matrix.T
    start = _to_fixed_point(centre)
    # The furthest axis comes first, so that nearer ones cover it.
    for axis in np.argsort(-tips[:, 2]).tolist():
        end, colour = _to_fixed_point(centre + tips[axis, :2]), _AXIS_COLOURS[axis]
        cv2.line(canvas, start, end, colour, thickness + 1, cv2.LINE_AA, _FRACTION_BITS)
        if axis == _NOSE_AXIS:
            faces_away = tips[axis, 2] > 0
            radius = (3 * thickness + 2 if faces_away else thickness + 1) << _FRACTION_BITS
            outline = thickness if faces_away else cv2.FILLED
            cv2.circle(canvas, end, radius, colour, outline, cv2.LINE_AA, _FRACTION_BITS)


def format_label(head: Heads, name: str) -> str:
    """Return the text above one head: `name` and the angles, which a small head leaves unnamed."""
    yaw, pitch, roll = (round(angle) for angle in head.angles.tolist())
    if head.xywh[3] >= _MIN_HEIGHT_FOR_ANGLE_NAMES:
        return f"{name} yaw {yaw:+}, pitch {pitch:+}, roll {roll:+}".lstrip()
    return f"{name} {yaw:+}, {pitch:+}, {roll:+}".lstrip()


def _draw_label(
    canvas: Image, head: Heads, name: str, colour: Colour, other_boxes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Draw a label where it covers least of `other_boxes`, and return its own box."""
    text = format_label(head, name)
    x, y, _, box_height = head.xywh.tolist()
    canvas_height, canvas_width = canvas.shape[:2]
    # A large frame is usually viewed at a reduced size.
    min_scale = _MIN_FONT_SCALE * max(min(canvas_height, canvas_width) / 720, 1)
    scale = min(max(box_height / 260, min_scale), canvas_width / 650 + 0.1)
    thickness = max(round(1.5 * scale), 1)
    (text_width, text_height), descent = cv2.getTextSize(text, _FONT, scale, thickness)
    width, height = text_width + 2 * _LABEL_PADDING, text_height + descent + _LABEL_PADDING
    left = int(max(min(x, canvas_width - width), 0))
    # In order of preference: above the box, below it, and one or two lines further out.
    tops = np.add([y - height, y + box_height + 1], height * np.outer(range(3), [-1, 1])).ravel()
    tops = tops.clip(0, max(canvas_height - height, 0)).astype(int)
    candidates = np.array([[left, top, width, height] for top in tops], np.float64)
    index = compute_intersection_areas(candidates, other_boxes).sum(axis=1).argmin()
    top = int(tops[index])
    canvas[top : top + height, left : left + width] //= 3
    origin = left + _LABEL_PADDING, top + _LABEL_PADDING + text_height
    light_colour = [(channel + 255) // 2 for channel in colour]
    cv2.putText(canvas, text, origin, _FONT, scale, light_colour, thickness, cv2.LINE_AA)
    return np.asarray(candidates[index])


def _to_fixed_point(position: NDArray[np.floating]) -> tuple[int, int]:
    """Convert box coordinates to OpenCV's, whose origin is the first pixel's centre."""
    x, y = ((position - 0.5) * (1 << _FRACTION_BITS)).round().astype(int).tolist()
    return x, y
