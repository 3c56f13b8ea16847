"""The search strategies, with stubs in place of the networks."""

import numpy as np
import pytest
from synthetic_images import create_walking_frames

from headwise.detection import DetectorConfig, ViolaJones
from headwise.detection.network_search import NetworkSearch
from headwise.detection.proposals import Proposals
from headwise.geometry import BoxTransform, Detections, compute_box_centres, compute_iou
from headwise.geometry.heads import NO_DETECTIONS
from headwise.models import layout
from headwise.models.network import NetworkModel, PoseNetworkOutput, decode_poses

IMAGE = np.zeros((720, 1280), np.uint8)
HEAD_XYWH = np.array([[100.0, 100, 40, 50]])
NO_BOXES = np.empty((0, 4))


class StubDetector(NetworkModel):
    """Finds `HEAD_XYWH` in any box that overlaps it, and counts the proposals that it verifies."""

    min_face = None
    min_score = 0.5

    def __init__(self, score=0.99, pose_error=1, head_logit=9.0):
        self.network = self
        self.score = score
        self.pose_error = pose_error
        self.head_logit = head_logit
        self.verified_count = 0
        self.run_count = 0

    def run_on_boxes(self, image, xywh, quarter_turns=()):
        self.run_count += len(xywh)
        has_head = compute_iou(xywh, HEAD_XYWH)[:, 0] > 0
        outputs = np.zeros((len(xywh), layout.POSE_OUTPUT_COUNT))
        outputs[:, layout.ROTATION_COLUMNS] = [1, 0, 0, 0, 1, 0]
        outputs[:, layout.HEAD_LOGIT_COLUMN] = np.where(has_head, self.head_logit, -9.0)
        outputs[:, layout.LOG_ERROR_COLUMN] = np.log(self.pose_error)
        box_size = xywh[:, 2:].max(axis=1, keepdims=True)
        offsets = (compute_box_centres(HEAD_XYWH) - compute_box_centres(xywh)) / box_size
        outputs[:, layout.BOX_COLUMNS] = np.hstack([offsets, np.log(HEAD_XYWH[:, 2:] / box_size)])
        return PoseNetworkOutput(xywh, outputs)

    def propose(self, image, strips):
        return Proposals(HEAD_XYWH, np.ones(1))

    def verify_proposals(self, image, proposals, min_score):
        self.verified_count += len(proposals.xywh)
        poses = decode_poses(self.run_on_boxes(image, proposals.xywh).outputs)
        score = self.score * (compute_iou(proposals.xywh, HEAD_XYWH)[:, 0] > 0)
        detections = Detections(proposals.xywh, score, poses)
        return detections.take(detections.score >= min_score)

    def detect_near_boxes(self, image, xywh, min_score):
        return self.verify_proposals(image, Proposals(HEAD_XYWH, np.ones(1)), min_score)


def test_tracked_head_is_reported_once_with_pose_and_not_verified_again():
    detector = StubDetector()
    predicted_xywh = np.vstack([HEAD_XYWH, HEAD_XYWH + np.array([15, 0, 0, 0])])
    detections, is_confident = NetworkSearch(detector).detect(IMAGE, predicted_xywh, None)
    np.testing.assert_allclose(detections.xywh, HEAD_XYWH)
    np.testing.assert_allclose(detections.poses.angles, [[0, 0, 0]])
    assert is_confident == [True]
    assert detector.verified_count == 0


@pytest.mark.parametrize(
    ("pose_error", "predicted_scale", "expected_scale"),
    [(1, 1.05, 1), (20, 1.05, 1.05), (20, 1.6, 1.16), (20, 0.9, 1)],
)
def test_uncertain_box_resists_small_shrinkage(pose_error, predicted_scale, expected_scale):
    predicted_xywh = BoxTransform(0, 0, predicted_scale, predicted_scale).apply(HEAD_XYWH)
    search = NetworkSearch(StubDetector(pose_error=pose_error))
    detections, _ = search.detect(IMAGE, predicted_xywh, 0.01)
    expected_xywh = BoxTransform(0, 0, expected_scale, expected_scale).apply(HEAD_XYWH)
    np.testing.assert_allclose(detections.xywh, expected_xywh)


@pytest.mark.parametrize(
    ("may_reuse_poses", "frame_rate", "shift", "expected_run_count"),
    [(True, 30, 0, 2), (True, 30, 1, 6), (True, 12, 0, 6), (False, 30, 0, 6)],
)
def test_pose_is_reused_only_briefly_for_unchanged_pixels(
    may_reuse_poses, frame_rate, shift, expected_run_count
):
    texture = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)
    detector = StubDetector()
    search = NetworkSearch(detector)
    search.may_reuse_poses = may_reuse_poses
    for frame_index in range(6):
        image = np.roll(texture, shift * frame_index, axis=1)
        detections, _ = search.detect(image, HEAD_XYWH, 1 / frame_rate)
        np.testing.assert_allclose(detections.xywh, HEAD_XYWH)
    assert detector.run_count == expected_run_count


@pytest.mark.parametrize(
    ("head_logit", "verified_score", "expected_scores", "expected_confidence"),
    [(-1, 0.9, [0.9], [True]), (2, 0.3, [0.3], [False]), (2, 0, [0.88], [False]), (-1, 0, [], [])],
)
def test_verifier_follows_head_that_pose_network_is_unsure_of(
    head_logit, verified_score, expected_scores, expected_confidence
):
    detector = StubDetector(verified_score, head_logit=head_logit)
    detector.propose = lambda image, strips: Proposals(NO_BOXES, np.empty(0))
    detector.detect_near_boxes = lambda image, xywh, min_score: NO_DETECTIONS
    detections, is_confident = NetworkSearch(detector).detect(IMAGE, HEAD_XYWH, 0.01)
    assert detections.score.tolist() == pytest.approx(expected_scores, abs=0.01)
    assert is_confident == expected_confidence


def test_low_score_near_lost_head_continues_but_does_not_start_track():
    search = NetworkSearch(StubDetector(score=0.3))
    assert search.detect(IMAGE, NO_BOXES, None).is_confident == []
    assert search.detect(IMAGE, HEAD_XYWH + np.array([60, 0, 0, 0]), 0.01).is_confident == [False]


@pytest.mark.parametrize(("shape", "expected"), [((720, 1280), 16), ((1080, 1920), 32)])
def test_min_face_of_video_depends_on_resolution(shape, expected):
    assert NetworkSearch(StubDetector()).get_min_face(shape) == expected


def test_viola_jones_applies_min_score():
    image = create_walking_frames()[0]
    (score,) = ViolaJones().detect(image).score
    assert len(ViolaJones(DetectorConfig(min_score=score)).detect(image).score) == 1
    assert len(ViolaJones(DetectorConfig(min_score=1)).detect(image).score) == 0
