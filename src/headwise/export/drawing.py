"""The overlay: each head's box, axes and angles, drawn on its image."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.export.colours import Colour, get_track_colour
from headwise.geometry import Camera, Heads, compute_box_centres, parse_image
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_TRACK

# The person's own left in red, down in green and the nose in blue, in box heights.
_AXES = np.array([[0.5, 0, 0], [0, 0.5, 0], [0, 0, -0.75]])
_AXIS_COLOURS = ((255, 70, 60), (40, 210, 90), (50, 130, 255))
_NOSE_AXIS = 2
_FONT = cv2.FONT_HERSHEY_SIMPLEX
# Smaller boxes are labelled with the three numbers alone.
_MIN_HEIGHT_FOR_ANGLE_NAMES = 60
# OpenCV takes sub-pixel positions as fixed-point numbers.
_FRACTION_BITS = 4


def draw_heads(
    image: ArrayLike,
    heads: Heads,
    camera: Camera | None = None,
    labels: Sequence[str] | None = None,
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

    Returns
    -------
    ndarray, shape (h, w, 3)
        An RGB copy of `image`.
    """
    pixels = parse_image(image)
    if pixels.ndim == 2:
        canvas = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    else:
        canvas = pixels[..., :3].copy()
    if not len(heads):
        return canvas
    matrices = (camera or Camera()).compute_apparent_rotation(heads, pixels.shape).as_matrix()
    names = _create_labels(heads) if labels is None else labels
    for index, (head, matrix, name) in enumerate(zip(heads, matrices, names, strict=True)):
        colour = get_track_colour(index if head.track_id == NO_TRACK else int(head.track_id))
        thickness = min(max(round(head.xywh[3] / 60), 1), 30)
        top_left = _to_fixed_point(head.xywh[:2])
        bottom_right = _to_fixed_point(head.xywh[:2] + head.xywh[2:])
        cv2.rectangle(
            canvas, top_left, bottom_right, colour, thickness, cv2.LINE_AA, _FRACTION_BITS
        )
        _draw_axes(canvas, head.xywh, matrix, thickness)
        _draw_label(canvas, head, name, colour)
    return canvas


def _create_labels(heads: Heads) -> list[str]:
    if len(heads) == 1 and heads.track_id[0] == NO_TRACK:
        return [""]
    return [
        f"{number}:" if track_id == NO_TRACK else f"#{track_id}"
        for number, track_id in enumerate(heads.track_id.tolist(), 1)
    ]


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


def _draw_label(canvas: Image, head: Heads, name: str, colour: Colour) -> None:
    x, y, _, box_height = head.xywh.tolist()
    yaw, pitch, roll = (round(angle) for angle in head.angles.tolist())
    if box_height >= _MIN_HEIGHT_FOR_ANGLE_NAMES:
        text = f"{name} yaw {yaw:+} pitch {pitch:+} roll {roll:+}".lstrip()
    else:
        text = f"{name} {yaw:+} {pitch:+} {roll:+}".lstrip()
    canvas_height, canvas_width = canvas.shape[:2]
    scale = min(max(box_height / 260, 0.33), canvas_width / 600 + 0.1)
    thickness = max(round(1.5 * scale), 1)
    (width, height), descent = cv2.getTextSize(text, _FONT, scale, thickness)
    left = int(max(min(x, canvas_width - width), 0))
    baseline = int(min(max(y - descent - 2, height + 2), canvas_height))
    background = canvas[max(baseline - height - 2, 0) : baseline + descent, left : left + width]
    background //= 3
    light_colour = [(channel + 255) // 2 for channel in colour]
    cv2.putText(canvas, text, (left, baseline), _FONT, scale, light_colour, thickness, cv2.LINE_AA)


def _to_fixed_point(position: NDArray[np.floating]) -> tuple[int, int]:
    """Convert box coordinates to OpenCV's, whose origin is the first pixel's centre."""
    x, y = ((position - 0.5) * (1 << _FRACTION_BITS)).round().astype(int).tolist()
    return x, y
