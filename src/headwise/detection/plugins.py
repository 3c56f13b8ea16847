"""Adapters for external detectors: a YuNet model file, or any function."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from headwise.detection.base import DetectorConfig
from headwise.detection.pyramid import compute_min_face, select_start_level
from headwise.detection.search import FullFrameSearch
from headwise.errors import InputError, ModelError
from headwise.geometry import Detections, parse_boxes
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_DETECTIONS
from headwise.opencv import silence_opencv

# YuNet processes a level whole, so its memory grows with the image.
_YUNET_MAX_PIXELS = 2.2e6
_YUNET_SCORE_THRESHOLD = 0.7
_YUNET_MAX_FACE = 400
_YUNET_SCORE_COLUMN = 14


class YuNet:
    """A YuNet ONNX file, run by OpenCV.

    Raises
    ------
    ModelError
        If `path` is not a YuNet model.
    """

    needs_colour = True
    pose_model = None

    def __init__(self, path: Path, config: DetectorConfig) -> None:
        self._min_face = config.min_face
        threshold = _YUNET_SCORE_THRESHOLD if config.min_score is None else config.min_score
        try:
            # OpenCV 5 warns about one of its own settings on every load.
            with silence_opencv():
                self._detector = cv2.FaceDetectorYN.create(str(path), "", (64, 64), threshold)
                self._detector.detect(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise ModelError("not a YuNet ONNX file", path=path) from error

    def detect(self, image: Image) -> Detections:
        """Find the faces in an image, by descending score."""
        level = select_start_level(image.shape, self._min_face, _YUNET_MAX_PIXELS)
        detections = self._detect_at_level(image, level)
        # The face in a close-up can be larger than any that YuNet was trained on.
        close_up_level = math.ceil(math.log2(min(image.shape[:2]) / _YUNET_MAX_FACE))
        if close_up_level > level and not len(detections.score):
            return self._detect_at_level(image, close_up_level)
        return detections

    def create_search(self) -> FullFrameSearch:
        """Create the search strategy for one video."""
        return FullFrameSearch(self)

    def get_min_face(self, image_shape: tuple[int, ...]) -> float:
        """Return the height in pixels of the smallest face that `detect` searches for."""
        return compute_min_face(image_shape, self._min_face, _YUNET_MAX_PIXELS)

    def _detect_at_level(self, image: Image, level: int) -> Detections:
        scale = 0.5**level
        size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
        resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA) if level else image
        conversion = cv2.COLOR_GRAY2BGR if resized.ndim == 2 else cv2.COLOR_RGB2BGR
        self._detector.setInputSize(size)
        _, rows = self._detector.detect(cv2.cvtColor(resized, conversion))
        if rows is None:
            return NO_DETECTIONS
        faces = rows.astype(np.float64)
        return Detections(faces[:, :4] / scale, faces[:, _YUNET_SCORE_COLUMN])


class FunctionDetector:
    """A function from an image to its face boxes.

    The function returns rows of x, y, w, h with an optional score, a tuple of boxes and scores,
    an object with an `xyxy` attribute, or None for no faces. A missing score counts as 1. A box
    without area, as when it is clipped to the edge of the image, is dropped.
    """

    needs_colour = True
    pose_model = None

    def __init__(self, function: Callable[[Image], Any], config: DetectorConfig) -> None:
        self._function = function
        self._min_score = config.min_score

    def detect(self, image: Image) -> Detections:
        """Call the function, and return its boxes by descending score.

        Raises
        ------
        InputError
            If the result is none of the accepted forms.
        """
        result = self._function(image)
        try:
            detections = _parse_result(result)
        except (TypeError, ValueError) as error:
            raise InputError(f"the detector function returned invalid boxes: {error}") from error
        detections.score[np.isnan(detections.score)] = 1
        detections = detections.take(np.argsort(-detections.score, kind="stable"))
        if self._min_score is None:
            return detections
        return detections.take(detections.score >= self._min_score)

    def create_search(self) -> FullFrameSearch:
        """Create the search strategy for one video."""
        return FullFrameSearch(self)

    def get_min_face(self, image_shape: tuple[int, ...]) -> None:
        """Return None: the function's range of sizes is unknown."""


def _parse_result(result: Any) -> Detections:
    if result is None:
        return NO_DETECTIONS
    if hasattr(result, "xyxy"):
        return parse_boxes(result, drop_empty=True)
    if isinstance(result, tuple) and len(result) == 2 and np.shape(result[0]) not in ((4,), (5,)):
        return parse_boxes(result[0], scores=result[1], drop_empty=True)
    rows = np.array(result, np.float64, ndmin=2)
    if rows.shape[1] == 5:
        return parse_boxes(rows[:, :4], scores=rows[:, 4], drop_empty=True)
    return parse_boxes(rows, drop_empty=True)
