"""Matching of a detector's boxes to labelled heads."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads, pictures_of
from headwise.estimator import Estimator
from headwise.geometry import BoxTransform, Detections, compute_iou
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image

# The thresholds are low because a label may enclose only the eyes and mouth, or the whole head.
_MIN_INTERSECTION_OVER_SMALLER_AREA = 0.5
_MIN_IOU = 0.1
_MAX_TRANSFORM_SAMPLES = 200
_MIN_TRANSFORM_SAMPLES = 3

type DetectionCache = dict[tuple[Path, int, float], Detections]
"""The detections by file, frame index and rotation."""


class LabelMatch(NamedTuple):
    """A labelled head, its image and its detection."""

    label_index: int
    image: Image
    detection: Detections
    """One detection, or none if the detector missed the head."""

    @property
    def xywh(self) -> NDArray[np.float64] | None:
        """The detected box, if there is one."""
        return self.detection.xywh[0] if len(self.detection.xywh) else None


def match_detections(
    heads: LabelledHeads, estimator: Estimator, rotate: int = 0, cache: DetectionCache | None = None
) -> Iterator[LabelMatch]:
    """Detect the heads in each image, and yield every label's match, grouped by image.

    A label with a box matches the detection with the highest overlap, and a label without one
    matches the largest detection. Calls that share a `cache` search each image once.
    """
    cache = {} if cache is None else cache
    rotations = np.zeros(len(heads)) if heads.rotate is None else np.nan_to_num(heads.rotate)
    for index, image in pictures_of(heads, estimator.detector.needs_colour, rotate):
        key = heads.paths[index], int(heads.frame[index]), rotations[index]
        if key not in cache:
            cache[key] = estimator.detect(image)
        selected = _select_detection(heads.xywh[index], cache[key].xywh)
        yield LabelMatch(index, image, cache[key].take(selected))


def fit_box_transform(
    heads: LabelledHeads, estimator: Estimator, rotate: int = 0, cache: DetectionCache | None = None
) -> BoxTransform:
    """Estimate the mapping from the detector's boxes to the labels' boxes, on a random sample.

    The result is the identity if too few labelled boxes are detected.
    """
    boxed_heads = heads[np.isfinite(heads.xywh[:, 0])]
    shuffled_indices = np.random.default_rng(0).permutation(len(boxed_heads))
    sample = boxed_heads[shuffled_indices[:_MAX_TRANSFORM_SAMPLES]]
    detected_boxes = {
        match.label_index: match.xywh
        for match in match_detections(sample, estimator, rotate, cache)
        if match.xywh is not None
    }
    if len(detected_boxes) < _MIN_TRANSFORM_SAMPLES:
        return BoxTransform()
    labelled_boxes = sample.xywh[list(detected_boxes)]
    return BoxTransform.fit(np.array(list(detected_boxes.values())), labelled_boxes)


def _select_detection(
    label_box: NDArray[np.float64], detected_boxes: NDArray[np.float64]
) -> list[np.intp]:
    """Return the index of the box that matches `label_box`, as a list that may be empty."""
    if not len(detected_boxes):
        return []
    if np.isnan(label_box).any():
        return [detected_boxes[:, 3].argmax()]
    overlaps = compute_iou(label_box[None], detected_boxes)[0]
    intersections = compute_intersection_areas(label_box[None], detected_boxes)[0]
    smaller_areas = np.minimum(label_box[2:].prod(), detected_boxes[:, 2:].prod(axis=1))
    overlaps[intersections < _MIN_INTERSECTION_OVER_SMALLER_AREA * smaller_areas] = 0
    return [overlaps.argmax()] if overlaps.max() > _MIN_IOU else []
