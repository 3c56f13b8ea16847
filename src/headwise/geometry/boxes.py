"""Boxes as rows of x, y, w, h in pixels, from the top-left corner of the top-left pixel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


def compute_box_centres(xywh: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the centres ``(..., 2)`` of boxes ``(..., 4)``."""
    return xywh[..., :2] + xywh[..., 2:] / 2


def create_boxes(centres: NDArray[np.floating], sizes: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return boxes ``(..., 4)`` with the given centres and sizes, both ``(..., 2)``."""
    return np.concatenate([centres - sizes / 2, sizes], axis=-1, dtype=np.float64)


def compute_intersection_areas(
    xywh: NDArray[np.floating], others: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Return the intersection areas ``(n, m)`` of each of `n` boxes with each of `m` others."""
    first, second = xywh[:, None], others[None]
    starts = np.maximum(first[..., :2], second[..., :2])
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    sides = np.maximum(ends - starts, 0)
    return sides[..., 0] * sides[..., 1]


def compute_iou(xywh: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the intersection over union ``(n, m)`` of each of `n` boxes with `m` others."""
    intersections = compute_intersection_areas(xywh, others)
    areas, other_areas = xywh[:, 2] * xywh[:, 3], others[:, 2] * others[:, 3]
    return intersections / (areas[:, None] + other_areas - intersections)


def apply_nms(
    xywh: NDArray[np.floating], score: NDArray[np.floating], max_overlap: float = 0.6
) -> NDArray[np.intp]:
    """Apply greedy non-maximum suppression.

    Parameters
    ----------
    xywh : ndarray, shape (n, 4)
    score : ndarray, shape (n,)
    max_overlap : float
        A box is suppressed if its intersection with a higher-scoring one exceeds this fraction of
        the smaller box's area. Unlike intersection over union, this also suppresses a false
        positive that lies inside a true one.

    Returns
    -------
    ndarray
        The indices of the boxes to keep, by descending score.
    """
    order = np.argsort(-score, kind="stable")
    if len(order) < 2:
        return order
    areas = xywh[:, 2] * xywh[:, 3]
    overlaps = compute_intersection_areas(xywh, xywh) > max_overlap * np.minimum.outer(areas, areas)
    kept_indices, is_suppressed = [], np.zeros(len(order), bool)
    for index in order.tolist():
        if not is_suppressed[index]:
            kept_indices.append(index)
            is_suppressed |= overlaps[index]
    return np.array(kept_indices, np.intp)


class BoxTransform(NamedTuple):
    """A mapping between two box conventions, in units of the input box's width and height.

    The field names are keys in model files.

    Attributes
    ----------
    right, down : float
        The shift of the centre.
    width, height : float
        The scale factors.
    """

    right: float = 0.0
    down: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def fit(cls, xywh: NDArray[np.floating], target_xywh: NDArray[np.floating]) -> BoxTransform:
        """Return the median transform from each box to the corresponding target box."""
        shifts = compute_box_centres(target_xywh) - compute_box_centres(xywh)
        parameters = np.hstack([shifts, target_xywh[:, 2:]]) / np.tile(xywh[:, 2:], 2)
        return cls(*np.median(parameters, axis=0).tolist())

    def apply(self, xywh: NDArray[np.floating]) -> NDArray[np.float64]:
        """Transform boxes ``(n, 4)``."""
        if self == (0, 0, 1, 1):
            return xywh.astype(np.float64)
        sizes = xywh[:, 2:]
        return create_boxes(compute_box_centres(xywh) + sizes * self[:2], sizes * self[2:])

    def invert(self) -> BoxTransform:
        """Return the transform that undoes this one."""
        right, down, width, height = self
        return BoxTransform(-right / width, -down / height, 1 / width, 1 / height)
