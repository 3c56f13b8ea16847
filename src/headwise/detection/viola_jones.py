"""The CWGDD paper's detector: Haar cascades for the upper body, then for the head within it.

The paper trains its own head cascade and detects bodies with HOG. These are OpenCV's stock
cascades.
"""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.detection.base import DEFAULT_CONFIG, Boxes, DetectorConfig, SearchStrategy
from headwise.detection.region import detect_in_region
from headwise.errors import ModelError
from headwise.geometry import BoxTransform, Detections, apply_nms, compute_iou
from headwise.geometry.crops import Image, to_grey
from headwise.geometry.heads import NO_DETECTIONS, concatenate_detections
from headwise.geometry.kalman import Box, BoxFilter, stack_boxes
from headwise.geometry.region import Region

# From each cascade's square to a face box: medians over portraits that both detectors find.
_FRONTAL_TO_FACE = BoxTransform(0.0, 0.0, 0.79, 1.04)
_LEFT_PROFILE_TO_FACE = BoxTransform(-0.09, 0.02, 0.68, 0.91)
_RIGHT_PROFILE_TO_FACE = BoxTransform(0.09, 0.02, 0.68, 0.91)

_BODY_TO_HEAD_REGION = BoxTransform(0.0, -0.15, 1.1, 0.8)
_HEAD_TO_SEARCH_REGION = BoxTransform(0.0, 0.0, 3.2, 2.4)
_BODY_TO_SEARCH_REGION = BoxTransform(0.0, 0.0, 1.7, 1.7)

# The smallest sizes searched, as fractions of the image's shorter side.
_MIN_BODY_FRACTION = 1 / 7
_MIN_HEAD_FRACTION = 1 / 9
_FALLBACK_HEAD_FRACTION = 1 / 24

# Slightly over the cascades' own 20 pixels, because their smallest window is the least reliable.
_WINDOW_SIZE = 24
_SCALE_STEP = 1.12
# The number of overlapping windows that gives a score of 1 - 1/e.
_VOTE_SCALE = 5
# Seven votes. Another cascade seldom outscores this on the same head.
_SUFFICIENT_SCORE = 0.75
# Of two boxes that share more than this fraction of the smaller one, one is a duplicate.
_MAX_OVERLAP = 0.35
# A video's whole frame is searched this often, and a body that is not found for as long is dropped.
_SWEEP_INTERVAL_S = 0.4


class ViolaJones:
    """Detect frontal heads and both profiles with Haar cascades.

    Parameters
    ----------
    config : DetectorConfig
        `min_face` sets the smallest head searched for outside upper bodies.

    Raises
    ------
    ModelError
        If the installed OpenCV has no Haar cascades.
    """

    needs_colour = False
    pose_model = None
    region: Region | None = None

    def __init__(self, config: DetectorConfig = DEFAULT_CONFIG) -> None:
        self.min_face = config.min_face
        self._min_score = config.min_score or 0.0
        self._body_cascade = _load_cascade("upperbody")
        self._frontal_cascade = _load_cascade("frontalface_alt2")
        self._profile_cascade = _load_cascade("profileface")

    def create_search(self) -> CascadeSearch:
        """Create the search strategy for one video."""
        return CascadeSearch(self)

    def detect(self, image: Image) -> Detections:
        """Detect heads within upper bodies and large heads anywhere; failing that, small heads."""
        grey = to_grey(image)
        heads_in_bodies = self.detect_in_bodies(grey, self.detect_bodies(grey).xywh)
        heads = concatenate_detections([heads_in_bodies, self.detect_in_frame(grey)])
        if not len(heads.score) and self.min_face is None:
            heads = self.detect_in_frame(grey, _FALLBACK_HEAD_FRACTION)
        return _remove_duplicates(heads)

    def get_min_face(self, image_shape: tuple[int, ...]) -> None:
        """Return None: the range of sizes depends on the upper bodies that are found."""

    def detect_bodies(self, grey: Image) -> Detections:
        """Detect upper bodies in the whole frame."""
        size_range = (_MIN_BODY_FRACTION * min(grey.shape), math.inf)
        return detect_in_region(
            lambda crop: _run_cascade(
                self._body_cascade, crop, _get_frame_box(crop), size_range, 2
            ),
            grey,
            self.region,
        )

    def detect_bodies_near_box(self, grey: Image, xywh: NDArray[np.float64]) -> Detections:
        """Detect upper bodies of about the size and position of one box."""
        region = _BODY_TO_SEARCH_REGION.apply(xywh[None])[0]
        _, _, width, height = xywh
        return _run_cascade(self._body_cascade, grey, region, (0.7 * height, 1.4 * width), 2)

    def detect_in_frame(self, grey: Image, min_fraction: float = _MIN_HEAD_FRACTION) -> Detections:
        """Detect heads anywhere, from `min_face` or else `min_fraction` of the shorter side."""
        min_size = self.min_face or min_fraction * min(grey.shape)
        return detect_in_region(
            lambda crop: self._detect_heads(crop, _get_frame_box(crop), (min_size, math.inf), 4),
            grey,
            self.region,
        )

    def detect_in_bodies(self, grey: Image, body_xywh: NDArray[np.float64]) -> Detections:
        """Detect heads at the top of each upper body."""
        groups = []
        for region in _BODY_TO_HEAD_REGION.apply(body_xywh):
            width = region[2]
            groups.append(self._detect_heads(grey, region, (width / 6, width), min_votes=3))
        return concatenate_detections(groups)

    def detect_near_boxes(self, grey: Image, xywh: NDArray[np.float64]) -> Detections:
        """Detect heads of about the size and position of each box."""
        groups = []
        for region, box in zip(_HEAD_TO_SEARCH_REGION.apply(xywh), xywh, strict=True):
            size_range = (0.6 * box[3], 1.6 * box[3])
            groups.append(self._detect_heads(grey, region, size_range, 2, expected_box=box))
        return concatenate_detections(groups)

    def _detect_heads(
        self,
        grey: Image,
        region: NDArray[np.float64],
        size_range: tuple[float, float],
        min_votes: int,
        expected_box: NDArray[np.float64] | None = None,
    ) -> Detections:
        """Run each cascade, or only as many as it takes to find the head at `expected_box`."""
        groups = []
        for cascade, to_face_box, is_mirrored in [
            (self._frontal_cascade, _FRONTAL_TO_FACE, False),
            (self._profile_cascade, _LEFT_PROFILE_TO_FACE, False),
            (self._profile_cascade, _RIGHT_PROFILE_TO_FACE, True),
        ]:
            squares = _run_cascade(cascade, grey, region, size_range, min_votes, is_mirrored)
            groups.append(Detections(to_face_box.apply(squares.xywh), squares.score))
            if expected_box is not None:
                is_expected = compute_iou(expected_box[None], groups[-1].xywh)[0] > _MAX_OVERLAP
                if (squares.score[is_expected] > max(_SUFFICIENT_SCORE, self._min_score)).any():
                    break
        heads = concatenate_detections(groups)
        return _remove_duplicates(heads.take(heads.score >= self._min_score))


class CascadeSearch(SearchStrategy):
    """Search near tracked heads and within tracked bodies, and periodically the whole frame."""

    box_noise = 0.08
    # Only the search near a tracked head accepts so few votes that it scores less.
    min_score = unambiguous_score = 0.5

    def __init__(self, detector: ViolaJones) -> None:
        self._detector = detector
        self._body_filters: list[BoxFilter] = []
        self._time_since_sweep_s = 0.0

    @property
    def body_boxes(self) -> Boxes:
        """The tracked upper bodies ``(n, 4)``."""
        return stack_boxes([body_filter.box for body_filter in self._body_filters])

    def detect(
        self, image: Image, predicted_boxes: list[Box], elapsed_s: float | None
    ) -> Detections:
        """Detect the heads in the next frame; see `SearchStrategy.detect`."""
        grey = to_grey(image)
        if elapsed_s is None:
            self._body_filters = []
            elapsed_s = _SWEEP_INTERVAL_S
        self._update_bodies(grey, elapsed_s)
        self._time_since_sweep_s += elapsed_s
        is_sweep_due = self._time_since_sweep_s >= _SWEEP_INTERVAL_S
        if is_sweep_due:
            self._time_since_sweep_s = 0.0
            self._add_bodies(grey)

        nearby = self._detector.detect_near_boxes(grey, stack_boxes(predicted_boxes))
        bodies = self.body_boxes
        has_head = compute_iou(bodies, nearby.xywh).any(axis=1)
        groups = [nearby, self._detector.detect_in_bodies(grey, bodies[~has_head])]
        if is_sweep_due:
            groups.append(self._detector.detect_in_frame(grey))

        return _remove_duplicates(concatenate_detections(groups))

    def _update_bodies(self, grey: Image, elapsed_s: float) -> None:
        for body_filter in self._body_filters:
            body_filter.predict(elapsed_s)
            bodies = self._detector.detect_bodies_near_box(grey, stack_boxes([body_filter.box])[0])
            if len(bodies.score):
                body_filter.update(Box.from_xywh(bodies.xywh[bodies.score.argmax()].tolist()))
        self._body_filters = [
            body_filter
            for body_filter in self._body_filters
            if body_filter.time_since_update_s < _SWEEP_INTERVAL_S
        ]

    def _add_bodies(self, grey: Image) -> None:
        for xywh in self._detector.detect_bodies(grey).xywh:
            if compute_iou(xywh[None], self.body_boxes).max(initial=0) < _MAX_OVERLAP:
                self._body_filters.append(BoxFilter(Box.from_xywh(xywh.tolist()), self.box_noise))


def _remove_duplicates(heads: Detections) -> Detections:
    return heads.take(apply_nms(heads.xywh, heads.score, _MAX_OVERLAP))


def _get_frame_box(grey: Image) -> NDArray[np.float64]:
    height, width = grey.shape
    return np.array([0, 0, width, height], np.float64)


def _run_cascade(
    cascade: Any,
    grey: Image,
    region: NDArray[np.float64],
    size_range: tuple[float, float],
    min_votes: int,
    is_mirrored: bool = False,
) -> Detections:
    """Run `cascade` within the box `region`, for window sizes in `size_range`."""
    min_size, max_size = size_range
    left, top = np.maximum(region[:2], 0).astype(int)
    right, bottom = np.maximum(region[:2] + region[2:], 0).astype(int)
    patch = grey[top:bottom, left:right]
    scale = min(_WINDOW_SIZE / min_size, 1)
    if min(patch.shape) * scale < _WINDOW_SIZE:
        return NO_DETECTIONS

    resized = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if is_mirrored:
        resized = cv2.flip(resized, 1)
    max_window = int(min(max_size * scale, max(resized.shape)))
    squares, votes = cascade.detectMultiScale2(
        resized, _SCALE_STEP, min_votes, maxSize=(max_window, max_window)
    )

    xywh = np.reshape(squares, (-1, 4)).astype(np.float64)
    if is_mirrored:
        xywh[:, 0] = resized.shape[1] - xywh[:, 0] - xywh[:, 2]
    score = 1 - np.exp(-np.ravel(votes) / _VOTE_SCALE)
    return Detections(xywh / scale + [left, top, 0, 0], score)


def _load_cascade(name: str) -> Any:
    path = Path(cv2.__file__).with_name("data") / f"haarcascade_{name}.xml"
    if not (hasattr(cv2, "CascadeClassifier") and path.exists()):
        raise ModelError(
            "viola-jones needs Haar cascades, which the installed OpenCV lacks; run: "
            "pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        )
    return cv2.CascadeClassifier(str(path))
