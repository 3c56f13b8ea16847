"""The default detector's search of a video.

A head gets its score from `verify_proposals`, as in a still image. Two shortcuts spare most of that
work: a head whose pixels have not changed keeps its detection for a moment, and the pose network
alone follows a clear face until its score is due again. A tracked head that scores too low, as the
back of a head often does, is located by its template.
"""

import itertools
import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from headwise.detection.base import MAX_SHORT_GAP_S, Boxes, SearchStrategy
from headwise.detection.proposals import Proposals
from headwise.detection.pyramid import Strip, compute_min_face, select_start_level
from headwise.detection.sweep import Sweep
from headwise.detection.template import Template
from headwise.geometry import Detections, Poses, apply_nms, compute_iou
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_DETECTIONS
from headwise.geometry.kalman import Box, stack_boxes
from headwise.models.network import HEAD_PRIOR_LOGIT, NetworkModel, decode_poses

# 720p is searched at full size, and larger frames at half size or less.
_MAX_VIDEO_PIXELS = 1e6
# ByteTrack's low threshold: a detection between this and `min_score` can only continue a track.
_LOW_SCORE = 0.1
# Boxes that overlap by more are on one head.
_MAX_OVERLAP = 0.4
# The pose network's box drifts off a head whose uncertainty exceeds this, such as a rear head.
_MAX_FOLLOWED_UNCERTAINTY = 12.0
# A followed face, and a proposal that was rejected, are scored again after this time.
_MAX_SCORE_AGE_S = 2.0
# A detection is reused for at most two frames at 30 frames a second, and never below 14.
_MAX_REUSE_AGE_S = 0.07
# A template can stick to the background. This ends it within half a second at a logit of -2.
_MAX_ABSENCE_EVIDENCE = 1.0


class StagedDetector(Protocol):
    """The stages of `DefaultDetector`."""

    min_face: float | None
    min_score: float

    @property
    def network(self) -> NetworkModel:
        """The last stage."""

    def propose(self, image: Image, strips: list[Strip], origin: tuple[int, int]) -> Proposals:
        """Propose boxes in `strips` of `image`, which is the part of a frame from `origin`."""

    def propose_near_boxes(self, image: Image, xywh: Boxes) -> Proposals:
        """Propose boxes of about these boxes' sizes in their surroundings."""

    def classify_boxes(self, image: Image, xywh: Boxes) -> NDArray[np.float64]:
        """Return the verifier's log odds that each box holds a head."""

    def verify_proposals(self, image: Image, proposals: Proposals, min_score: float) -> Detections:
        """Return the proposals, with boxes and poses, whose score reaches `min_score`."""


class _Head(NamedTuple):
    """A detection, with the times at which its pose and its score were computed."""

    template: Template
    pose: tuple[list[float], float, float]
    """A row of `Poses`."""
    time_s: float
    score: float
    score_time_s: float
    absence_evidence: float = 0.0
    """A CUSUM over time of the verifier's log odds against a head that only its template finds."""

    @property
    def box(self) -> Box:
        return self.template.box


class NetworkSearch(SearchStrategy):
    """Search near the tracked heads, and sweep for new ones a few strips per frame."""

    box_noise = 0.02
    unambiguous_score = 0.8

    def __init__(self, detector: StagedDetector) -> None:
        self.min_score = detector.min_score
        self._detector = detector
        self._sweep: Sweep | None = None
        self._heads: list[_Head] = []
        self._candidates: list[_Head] = []
        # Rows of x, y, w, h, the proposal's logit and the time.
        self._rejected = np.empty((0, 6))
        self._time_s = 0.0

    def get_min_face(self, image_shape: tuple[int, ...]) -> float:
        """Return the height in pixels of the smallest face that the sweep searches for."""
        return compute_min_face(image_shape, self._detector.min_face, _MAX_VIDEO_PIXELS)

    def detect(
        self, image: Image, predicted_boxes: list[Box], elapsed_s: float | None
    ) -> Detections:
        """Detect the heads in the next frame; see `SearchStrategy.detect`."""
        self._time_s += elapsed_s or 0.0
        if elapsed_s is None or elapsed_s > MAX_SHORT_GAP_S:
            self._heads, self._rejected = [], self._rejected[:0]
        # No time elapses for an unlit frame, so the age of a detection is unknown then.
        may_reuse = self.may_reuse_poses and bool(elapsed_s)
        followed, lost_boxes = self._follow_heads(image, predicted_boxes, may_reuse)
        swept = self._propose_in_sweep(image, elapsed_s)
        verified = self._verify(
            image, lost_boxes + self._pop_moved_candidates(image), swept, followed
        )
        if swept is not None:
            swept = self._store_rejected(swept, followed, verified)
        # A score depends on the other heads, so that a tracked head's neck is not a new head.
        has_new_head = any(
            head.score >= self.min_score and not _find_head(self._heads, head.box)
            for head in verified
        )
        min_time_s = self._time_s - _MAX_SCORE_AGE_S
        if any(has_new_head or head.score_time_s < min_time_s for head in followed):
            verified = self._verify(image, [head.box for head in followed + verified], swept, [])
            lost_boxes = predicted_boxes
            followed = [
                head._replace(score=rescored.score, score_time_s=self._time_s)
                for head in followed
                if (rescored := _find_head(verified, head.box))
            ]
        confident = [head for head in verified if head.score >= self.min_score]
        heads = _suppress_duplicates(followed, confident)
        for box in lost_boxes:
            # What touches another head is that head, a part of it, or about to be occluded by it.
            if not any(_are_touching(box, head.box) for head in heads):
                weak = self._locate_template(image, box) or _find_head(verified, box)
                heads += [weak] if weak else []
        self._heads = heads
        self._candidates += [
            head
            for head in verified
            if not any(_are_touching(head.box, other.box) for other in heads + self._candidates)
        ]
        return _stack_heads(heads)

    def _follow_heads(
        self, image: Image, predicted_boxes: list[Box], may_reuse: bool
    ) -> tuple[list[_Head], list[Box]]:
        """Return the heads that a shortcut finds, and the predicted boxes that have none."""
        heads, lost_boxes, clear_faces = [], [], {}
        min_time_s = self._time_s - _MAX_REUSE_AGE_S if may_reuse else math.inf
        for box in predicted_boxes:
            head = _find_head(self._heads, box)
            if head and head.time_s > min_time_s and head.template.is_unchanged(image):
                heads.append(head)
            elif head and head.score >= self.min_score and head.pose[1] < _MAX_FOLLOWED_UNCERTAINTY:
                clear_faces[box] = head
            else:
                lost_boxes.append(box)
        if not clear_faces:
            return heads, lost_boxes

        output = self._detector.network.run_with_correction(image, stack_boxes(list(clear_faces)))
        for (box, previous), xywh, pose, logit in zip(
            clear_faces.items(),
            output.corrected_boxes.tolist(),
            _split_poses(decode_poses(output.outputs)),
            output.head_logit.tolist(),
            strict=True,
        ):
            if logit > HEAD_PRIOR_LOGIT:
                template = Template.extract(image, Box.from_xywh(xywh))
                heads.append(previous._replace(template=template, pose=pose, time_s=self._time_s))
            else:
                lost_boxes.append(box)
        return heads, lost_boxes

    def _propose_in_sweep(self, image: Image, elapsed_s: float | None) -> Proposals | None:
        """Return the proposals of the strips that are due, less those that were lately rejected."""
        if self._sweep is None or elapsed_s is None:
            level = select_start_level(image.shape, self._detector.min_face, _MAX_VIDEO_PIXELS)
            self._sweep, elapsed_s = Sweep(image.shape, level), math.inf
        groups = []
        for pixels, origin, strips in self._sweep.select_windows(image, elapsed_s):
            xywh, logit = self._detector.propose(pixels, strips, origin)
            groups.append((xywh + np.array([*origin, 0, 0]), logit))
        if not groups:
            return None
        xywh, logit = map(np.concatenate, zip(*groups, strict=True))
        rejected = self._rejected[self._rejected[:, 5] > self._time_s - _MAX_SCORE_AGE_S]
        self._rejected = rejected
        # A head that enters a rejected box raises its logit.
        is_same = compute_iou(xywh, rejected[:, :4]) > _MAX_OVERLAP
        is_new = ~(is_same & (logit[:, None] < rejected[:, 4] + 1)).any(axis=1)
        return Proposals(xywh[is_new], logit[is_new])

    def _pop_moved_candidates(self, image: Image) -> list[Box]:
        """Return the boxes of the recent weak detections without a track whose pixels have changed.

        A head in motion soon shows a pose that scores higher, so each frame is worth a search.
        """
        min_time_s = self._time_s - MAX_SHORT_GAP_S
        recent = [head for head in self._candidates if head.time_s > min_time_s]
        is_still = [head.template.is_unchanged(image) for head in recent]
        self._candidates = list(itertools.compress(recent, is_still))
        return [head.box for head, still in zip(recent, is_still, strict=True) if not still]

    def _store_rejected(
        self, swept: Proposals, followed: list[_Head], verified: list[_Head]
    ) -> Proposals:
        """Store the proposals that are on no head, and return those that are on `verified`."""
        is_accepted = _overlaps_heads(swept.xywh, verified)
        rows = np.column_stack([*swept, np.full(len(swept.logit), self._time_s)])
        is_rejected = ~is_accepted & ~_overlaps_heads(swept.xywh, followed)
        self._rejected = np.vstack([self._rejected, rows[is_rejected]])
        return Proposals(swept.xywh[is_accepted], swept.logit[is_accepted])

    def _verify(
        self, image: Image, boxes: list[Box], swept: Proposals | None, known_heads: list[_Head]
    ) -> list[_Head]:
        """Score the proposals near `boxes` and in `swept`, apart from those on `known_heads`."""
        groups = [] if swept is None else [swept]
        if boxes:
            groups.append(self._detector.propose_near_boxes(image, stack_boxes(boxes)))
        if not groups:
            return []
        xywh, logit = map(np.concatenate, zip(*groups, strict=True))
        is_unknown = ~_overlaps_heads(xywh, known_heads)
        proposals = Proposals(xywh[is_unknown], logit[is_unknown])
        low_score = min(_LOW_SCORE, self.min_score)
        xywh, scores, poses = self._detector.verify_proposals(image, proposals, low_score)
        if poses is None:
            return []
        time_s = self._time_s
        return [
            _Head(Template.extract(image, Box.from_xywh(row)), pose, time_s, score, time_s)
            for row, pose, score in zip(
                xywh.tolist(), _split_poses(poses), scores.tolist(), strict=True
            )
        ]

    def _locate_template(self, image: Image, box: Box) -> _Head | None:
        """Return the previous frame's head near `box`, with a score of 0, if it is still there."""
        previous = _find_head(self._heads, box)
        template = previous and previous.template.locate(image, box.centre)
        if not (previous and template):
            return None
        xywh, elapsed_s = stack_boxes([template.box]), self._time_s - previous.time_s
        logit = self._detector.classify_boxes(image, xywh).item()
        evidence = max(previous.absence_evidence - logit * elapsed_s, 0)
        if evidence > _MAX_ABSENCE_EVIDENCE:
            return None
        (pose,) = _split_poses(
            decode_poses(self._detector.network.run_on_boxes(image, xywh).outputs)
        )
        return _Head(template, pose, self._time_s, 0.0, self._time_s, evidence)


def _find_head(heads: list[_Head], box: Box) -> _Head | None:
    """Return the head that is nearest to `box`, if its centre is within half a box."""
    head = min(heads, key=lambda head: abs(head.box.centre - box.centre), default=None)
    return head if head and 2 * abs(head.box.centre - box.centre) < box.size else None


def _overlaps_heads(xywh: Boxes, heads: list[_Head]) -> NDArray[np.bool_]:
    """Return whether suppression would find each box to be a duplicate of one of `heads`."""
    head_xywh = stack_boxes([head.box for head in heads])
    smaller_areas = np.minimum.outer(xywh[:, 2:].prod(axis=1), head_xywh[:, 2:].prod(axis=1))
    return (compute_intersection_areas(xywh, head_xywh) > _MAX_OVERLAP * smaller_areas).any(axis=1)


def _are_touching(box: Box, other: Box) -> bool:
    return 2 * abs(box.centre - other.centre) < box.size + other.size


def _suppress_duplicates(followed: list[_Head], verified: list[_Head]) -> list[_Head]:
    """Keep one box for each head. A followed box has converged, so it outranks a verified one."""
    heads = followed + verified
    boxes = [head.box for head in heads]
    # This rules out duplicates in the common case, at a tenth of the cost of `apply_nms`.
    if not any(itertools.starmap(_are_touching, itertools.combinations(boxes, 2))):
        return heads
    priority = np.array([head.score for head in heads])
    priority[: len(followed)] *= 2
    return [heads[index] for index in apply_nms(stack_boxes(boxes), priority, _MAX_OVERLAP)]


def _split_poses(poses: Poses) -> list[tuple[list[float], float, float]]:
    return list(zip(*(column.tolist() for column in poses), strict=True))


def _stack_heads(heads: list[_Head]) -> Detections:
    if not heads:
        return NO_DETECTIONS
    poses = Poses(*map(np.array, zip(*(head.pose for head in heads), strict=True)))
    xywh = stack_boxes([head.box for head in heads])
    return Detections(xywh, np.array([head.score for head in heads]), poses)
