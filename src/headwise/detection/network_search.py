"""The default detector's search of a video."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from headwise.detection.output_cache import OutputCache
from headwise.detection.proposals import Proposals
from headwise.detection.pyramid import compute_min_face, select_start_level
from headwise.detection.search import SPARSE_INTERVAL_S, Boxes, FrameDetections, SearchStrategy
from headwise.detection.sweep import Region, Sweep
from headwise.geometry import Detections, apply_nms, compute_iou
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_DETECTIONS, concatenate_detections
from headwise.geometry.kalman import Box
from headwise.models.network import PoseNetworkOutput, decode_poses

if TYPE_CHECKING:
    from headwise.detection.default import DefaultDetector

# 720p is searched at full size, and larger frames at half size or less.
_MAX_VIDEO_PIXELS = 1e6
_SAME_HEAD_IOU = 0.3
# A box that overlaps a better one by more is often part of the same head, so it is dropped.
_MAX_OVERLAP = 0.4

_LOW_UNCERTAINTY = 7.5
_SHRINKAGE_PER_DEGREE = 0.08
_MAX_SHRINKAGE = 0.16

# These thresholds depend on the weights. The first three apply to the pose network's score alone:
# to continue a track, to do so without the verifier, and to do without the sweep's support too.
_MIN_FOLLOWED_SCORE = 0.8
_MIN_UNVERIFIED_SCORE = 0.95
_CONFIDENT_FOLLOWED_SCORE = 0.99
# A track's predicted box counts as a proposal with this logit.
_PREDICTED_BOX_LOGIT = 0.3
# These apply to the score of all stages.
_MIN_NEARBY_SCORE = 0.05
_UNAMBIGUOUS_SCORE = 0.8


class NetworkSearch(SearchStrategy):
    """Follow tracked heads with the pose network, and sweep for new ones a few strips per frame."""

    box_noise = 0.02
    unambiguous_score = _UNAMBIGUOUS_SCORE

    def __init__(self, detector: DefaultDetector) -> None:
        self._detector = detector
        self._cache = OutputCache(detector.network)
        self._sweep: Sweep | None = None
        self._confident_score = max(_CONFIDENT_FOLLOWED_SCORE, detector.min_score)
        self._weak_score = min(_MIN_NEARBY_SCORE, detector.min_score)

    def get_min_face(self, image_shape: tuple[int, ...]) -> float:
        """Return the height in pixels of the smallest face that the sweep searches for."""
        return compute_min_face(image_shape, self._detector.min_face, _MAX_VIDEO_PIXELS)

    def detect(
        self, image: Image, predicted_xywh: Boxes, elapsed_s: float | None
    ) -> FrameDetections:
        """Detect the heads in the next frame; see `SearchStrategy.detect`."""
        # No time elapses for an unlit frame, so the age of the cached outputs is unknown then.
        self._cache.advance(elapsed_s if self.may_reuse_poses and elapsed_s else None)
        candidates: list[Detections]
        if elapsed_s is not None and elapsed_s > SPARSE_INTERVAL_S:
            # On a stale box, the pose network alone mistakes part of a head for another one.
            followed, candidates, lost_xywh = NO_DETECTIONS, [], predicted_xywh
        else:
            followed, candidates, lost_xywh = self._follow_heads(image, predicted_xywh)
        is_confident = followed.score >= self._confident_score

        if len(lost_xywh):
            candidates.append(self._detector.detect_near_boxes(image, lost_xywh, self._weak_score))
        # A head that is followed without confidence needs the sweep's support, even if it is still.
        skip_unchanged = all(is_confident.tolist())
        for region in self._select_regions(image, elapsed_s, skip_unchanged):
            candidates.append(self._search_region(image, region, followed.xywh[is_confident]))
        return self._merge(followed, is_confident, concatenate_detections(candidates))

    def _follow_heads(
        self, image: Image, predicted_xywh: Boxes
    ) -> tuple[Detections, list[Detections], Boxes]:
        """Return the pose network's heads, the verifier's, and the boxes that hold neither."""
        if not len(predicted_xywh):
            return NO_DETECTIONS, [], predicted_xywh
        detections = _decode_output(self._cache.run_on_boxes(image, predicted_xywh))
        _limit_shrinkage(detections, predicted_xywh)
        if min(detections.score.tolist()) >= _MIN_UNVERIFIED_SCORE:
            return detections, [], NO_DETECTIONS.xywh

        # The pose network's box drifts off the back of a head. The verifier also sees shoulders.
        is_unsure = detections.score < _MIN_UNVERIFIED_SCORE
        logit = np.full(is_unsure.sum(), _PREDICTED_BOX_LOGIT)
        proposals = Proposals(predicted_xywh[is_unsure], logit)
        verified = self._detector.verify_proposals(image, proposals, self._weak_score)
        is_verified = is_unsure & _overlaps_any(predicted_xywh, verified.xywh)
        is_followed = ~is_verified & (detections.score >= _MIN_FOLLOWED_SCORE)
        return detections.take(is_followed), [verified], predicted_xywh[~is_verified & ~is_followed]

    def _select_regions(
        self, image: Image, elapsed_s: float | None, skip_unchanged: bool
    ) -> list[Region]:
        if self._sweep is None or elapsed_s is None:
            level = select_start_level(image.shape, self._detector.min_face, _MAX_VIDEO_PIXELS)
            self._sweep, elapsed_s = Sweep(image.shape, level), None
        return self._sweep.select_regions(image, elapsed_s, skip_unchanged)

    def _search_region(self, image: Image, region: Region, known_xywh: Boxes) -> Detections:
        """Detect the heads in `region`, apart from those in `known_xywh`."""
        xywh, logit = self._detector.propose(region.pixels, region.strips)
        if not len(xywh):
            return NO_DETECTIONS
        xywh = xywh + np.array([*region.origin, 0, 0])
        is_new = ~_overlaps_any(xywh, known_xywh)
        proposals = Proposals(xywh[is_new], logit[is_new])
        return self._detector.verify_proposals(image, proposals, self._detector.min_score)

    def _merge(
        self,
        followed: Detections,
        is_confident: NDArray[np.bool_],
        candidates: Detections,
    ) -> FrameDetections:
        """Add the candidates to the followed heads, and remove duplicates."""
        detections = followed
        if len(candidates.score):
            detections = concatenate_detections([followed, candidates])
            is_confident = np.append(is_confident, candidates.score >= self._detector.min_score)
        if _may_overlap(detections.xywh):
            # A confident followed box has converged, so it outranks a candidate on the same head.
            # Any other may have drifted, so a confident candidate replaces it.
            priority = detections.score + 2 * is_confident
            priority[: len(followed.score)] += 1
            kept = apply_nms(detections.xywh, priority, _MAX_OVERLAP)
            detections, is_confident = detections.take(kept), is_confident[kept]
        return FrameDetections(detections, is_confident.tolist())


def _decode_output(output: PoseNetworkOutput) -> Detections:
    score = 1 / (1 + np.exp(-output.head_logit))
    return Detections(output.corrected_boxes, score, decode_poses(output.outputs))


def _limit_shrinkage(detections: Detections, predicted_xywh: Boxes) -> None:
    """Undo, in place, a small reduction in the size of each uncertain head's box.

    The network underestimates such a box slightly, which compounds when it is the next crop. The
    shorter side is compared, so that foreshortening is not undone.
    """
    assert detections.poses is not None
    for index, uncertainty in enumerate(detections.poses.uncertainty.tolist()):
        tolerance = min(_SHRINKAGE_PER_DEGREE * (uncertainty - _LOW_UNCERTAINTY), _MAX_SHRINKAGE)
        if tolerance > 0:
            box = Box.from_xywh(detections.xywh[index].tolist())
            shrinkage = min(predicted_xywh[index, 2:]) / min(box.width, box.height)
            factor = min(max(shrinkage, 1.0), 1 + tolerance)
            detections.xywh[index] = Box(box.centre, factor * box.width, factor * box.height).xywh


def _overlaps_any(xywh: Boxes, other_xywh: Boxes) -> NDArray[np.bool_]:
    return compute_iou(xywh, other_xywh).max(axis=1, initial=0) >= _SAME_HEAD_IOU


def _may_overlap(xywh: Boxes) -> bool:
    """Rule out duplicates in the common case, at a tenth of the cost of `apply_nms`."""
    pairs = itertools.combinations(map(Box.from_xywh, xywh.tolist()), 2)
    return any(abs(box.centre - other.centre) < max(box.size, other.size) for box, other in pairs)
