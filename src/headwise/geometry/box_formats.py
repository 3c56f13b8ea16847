"""Validation of the boxes that callers and their detectors supply."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_choice
from headwise.errors import InputError
from headwise.geometry.heads import Detections

BOX_FORMATS = ("xywh", "xyxy", "cxcywh")

# Far outside any image, and small enough that pixel arithmetic stays exact.
_MAX_COORDINATE_SUM = 1e7


def parse_boxes(
    boxes: Any, box_format: str = "xywh", scores: Any = None, *, drop_empty: bool = False
) -> Detections:
    """Validate a caller's boxes and copy them to detections.

    Parameters
    ----------
    boxes : array_like or object
        Pixel coordinates with shape ``(n, 4)`` or ``(4,)``. Alternatively, an object with an
        `xyxy` attribute, such as supervision's `Detections` or Ultralytics' `Boxes`.
    box_format : {"xywh", "xyxy", "cxcywh"}
        The meaning of an array's columns. An object's `xyxy` always holds corners.
    scores : array_like, shape (n,), optional
        The confidence of each row of an array.
    drop_empty : bool
        Whether a box whose width or height is 0 is dropped, instead of being an error.

    Returns
    -------
    Detections
        An object's scores are its `confidence` or `conf` attribute. Missing scores are NaN.

    Raises
    ------
    InputError
        If the shape or `box_format` is wrong, or a box is not finite or has no area.
    """
    if box_format not in BOX_FORMATS:
        check_choice("box_format", box_format, BOX_FORMATS)
    if hasattr(boxes, "xyxy"):
        scores = getattr(boxes, "confidence", getattr(boxes, "conf", None))
        boxes, box_format = boxes.xyxy, "xyxy"
    xywh = parse_box_array(boxes, box_format, allow_empty=drop_empty)
    if scores is None:
        score = np.empty(len(xywh))
        score.fill(np.nan)
    else:
        score = _copy_to_floats(scores, "scores", 1).ravel()
    if len(score) != len(xywh):
        raise InputError(f"expected one score for each of {len(xywh)} boxes; got {len(score)}")
    detections = Detections(xywh, score)
    return detections.take(xywh[:, 2:].min(axis=1) > 0) if drop_empty else detections


def parse_box_array(
    boxes: Any, box_format: str = "xywh", *, allow_empty: bool = False
) -> NDArray[np.float64]:
    """Validate an array of boxes and copy it to rows of x, y, w, h; see `parse_boxes`."""
    xywh = _copy_to_floats(boxes, "boxes", 2)
    if xywh.size == 0:
        return xywh.reshape(0, 4)
    if xywh.shape[1:] != (4,):
        raise InputError(f"boxes must have shape (n, 4) as {box_format}; got {xywh.shape}")
    supplied_rows = rows = xywh.tolist()
    if box_format != "xywh":
        # Infinite coordinates are reported below.
        with np.errstate(invalid="ignore", over="ignore"):
            if box_format == "xyxy":
                xywh[:, 2:] -= xywh[:, :2]
            else:
                xywh[:, :2] -= xywh[:, 2:] / 2
        rows = xywh.tolist()
    for index, (x, y, width, height) in enumerate(rows):
        has_valid_size = min(width, height) >= 0 if allow_empty else min(width, height) > 0
        if not (has_valid_size and abs(x) + abs(y) + width + height < _MAX_COORDINATE_SUM):
            raise InputError(
                f"box {index} must be finite, with a positive width and height; "
                f"got {supplied_rows[index]} as {box_format}"
            )
    return xywh


def _copy_to_floats(values: Any, name: str, min_dimensions: int) -> NDArray[np.float64]:
    # `tolist` also reads PyTorch tensors that are on a GPU or require gradients.
    if not isinstance(values, np.ndarray) and hasattr(values, "tolist"):
        values = values.tolist()
    try:
        return np.array(values, np.float64, ndmin=min_dimensions)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
