"""Restrict a detector's search to the surroundings of a region."""

import copy
from collections.abc import Callable

import numpy as np

from headwise.detection.base import Detector
from headwise.detection.search import FullFrameSearch, SearchStrategy
from headwise.geometry import Detections, compute_box_centres, create_boxes
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_DETECTIONS
from headwise.geometry.region import Region

_MARGIN_PIXELS = 32
# A box is truncated if the crop does not hold this multiple of it. The second crop holds the other.
_MIN_CONTEXT_SCALE, _RETRY_CONTEXT_SCALE = 1.2, 3.0


def restrict_search(detector: Detector, region: Region | None) -> Detector:
    """Return a detector that shares `detector`'s networks and searches only around `region`.

    It may still return heads that are outside the region. A detector with a `region` attribute
    restricts its own search, and any other is given a crop of each image.
    """
    if region is None:
        return detector
    if not hasattr(detector, "region"):
        return _CroppingDetector(detector, region)
    restricted = copy.copy(detector)
    restricted.region = region
    return restricted


def detect_in_region(
    detect: Callable[[Image], Detections], image: Image, region: Region | None
) -> Detections:
    """Call `detect` on a crop around `region`, and return boxes in the coordinates of `image`.

    If the crop truncates a head of the region, `detect` is called again on a larger one.
    """
    if region is None:
        return detect(image)
    image_size = image.shape[1::-1]

    def enclose_boxes(xywh: np.ndarray, scale: float) -> np.ndarray:
        boxes = create_boxes(compute_box_centres(xywh), scale * xywh[:, 2:])
        corners = np.floor(boxes[:, :2].min(axis=0)), np.ceil((boxes[:, :2] + boxes[:, 2:]).max(0))
        return np.clip(corners, 0, image_size).astype(int)

    def detect_in_window(corners: np.ndarray) -> Detections:
        (left, top), (right, bottom) = corners
        if left == right or top == bottom:
            return NO_DETECTIONS
        detections = detect(np.ascontiguousarray(image[top:bottom, left:right]))
        return detections._replace(xywh=detections.xywh + np.array([left, top, 0, 0]))

    window = enclose_boxes(np.array([region]) + _MARGIN_PIXELS * np.array([-1, -1, 2, 2]), 1)
    detections = detect_in_window(window)
    xywh = detections.xywh[region.contains_centres(detections.xywh)]
    if not len(xywh):
        return detections
    start, end = enclose_boxes(xywh, _MIN_CONTEXT_SCALE)
    if (start >= window[0]).all() and (end <= window[1]).all():
        return detections
    start, end = enclose_boxes(xywh, _RETRY_CONTEXT_SCALE)
    return detect_in_window(np.array([np.minimum(start, window[0]), np.maximum(end, window[1])]))


class _CroppingDetector:
    def __init__(self, detector: Detector, region: Region) -> None:
        self._detector, self._region = detector, region
        self.needs_colour = detector.needs_colour
        self.pose_model = detector.pose_model

    def detect(self, image: Image) -> Detections:
        return detect_in_region(self._detector.detect, image, self._region)

    def create_search(self) -> SearchStrategy:
        # A detector's own strategy costs less than a search of the crop in every frame.
        search = self._detector.create_search()
        return FullFrameSearch(self) if isinstance(search, FullFrameSearch) else search

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        size = np.minimum(np.add(self._region[:1:-1], 2 * _MARGIN_PIXELS), image_shape[:2])
        return self._detector.get_min_face(tuple(size.astype(int).tolist()))
