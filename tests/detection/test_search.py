"""The search strategies, with stubs in place of the networks."""

import cv2
import numpy as np
import pytest
from synthetic_images import create_walking_frames

from headwise.detection import DetectorConfig, ViolaJones
from headwise.detection.network_search import NetworkSearch
from headwise.detection.proposals import Proposals
from headwise.geometry import Detections, compute_box_centres, compute_iou
from headwise.geometry.kalman import Box
from headwise.models import layout
from headwise.models.network import NetworkModel, PoseNetworkOutput, decode_poses

IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32), np.uint8), (320, 240))
HEAD_XYWH = np.array([[100.0, 100, 40, 50]])
NECK_XYWH = HEAD_XYWH + np.array([0, 55, 0, 0])
HEAD_BOX = Box.from_xywh(HEAD_XYWH[0])


class StubDetector(NetworkModel):
    """Gives `score` to `HEAD_XYWH`, and to `NECK_XYWH` if the head is not in the same call."""

    min_face = None
    min_score = 0.5

    def __init__(self, pose_error=1):
        self.network = self
        self.score = 0.9
        self.pose_error = pose_error
        self.head_logit = 9.0
        self.swept_xywh, self.swept_logit = HEAD_XYWH, 1.0
        self.verified_count = 0
        self.run_count = 0

    def run_on_boxes(self, image, xywh, quarter_turns=()):
        self.run_count += len(xywh)
        outputs = np.zeros((len(xywh), layout.POSE_OUTPUT_COUNT))
        outputs[:, layout.ROTATION_COLUMNS] = [1, 0, 0, 0, 1, 0]
        outputs[:, layout.HEAD_LOGIT_COLUMN] = self.head_logit
        outputs[:, layout.LOG_ERROR_COLUMN] = np.log(self.pose_error)
        box_size = xywh[:, 2:].max(axis=1, keepdims=True)
        offsets = (compute_box_centres(HEAD_XYWH) - compute_box_centres(xywh)) / box_size
        outputs[:, layout.BOX_COLUMNS] = np.hstack([offsets, np.log(HEAD_XYWH[:, 2:] / box_size)])
        return PoseNetworkOutput(xywh, outputs)

    def propose(self, image, strips, origin):
        return Proposals(self.swept_xywh, np.full(1, self.swept_logit))

    def classify_boxes(self, image, xywh):
        return np.full(len(xywh), self.head_logit)

    def propose_near_boxes(self, image, xywh):
        return Proposals(xywh, np.ones(len(xywh)))

    def verify_proposals(self, image, proposals, min_score):
        self.verified_count += len(proposals.xywh)
        is_head = compute_iou(proposals.xywh, HEAD_XYWH)[:, 0] > 0
        score = self.score * (is_head | ~is_head.any())
        poses = decode_poses(self.run_on_boxes(image, proposals.xywh).outputs)
        return Detections(proposals.xywh, score, poses).take(score >= min_score)


def start_search(detector):
    """Return a search that has detected the head in its first frame."""
    search = NetworkSearch(detector)
    np.testing.assert_allclose(search.detect(IMAGE, [], None).xywh, HEAD_XYWH)
    detector.verified_count = detector.run_count = 0
    return search


def test_followed_face_is_reported_once_with_pose_and_not_verified_again():
    detector = StubDetector()
    shifted_box = HEAD_BOX._replace(centre=HEAD_BOX.centre + 5)
    detections = start_search(detector).detect(IMAGE, [HEAD_BOX, shifted_box], 0.2)
    np.testing.assert_allclose(detections.xywh, HEAD_XYWH)
    np.testing.assert_allclose(detections.poses.angles, [[0, 0, 0]])
    assert detector.verified_count == 0


def test_followed_face_has_verified_score_that_is_renewed_every_two_seconds():
    detector = StubDetector()
    search = start_search(detector)
    detector.score = 0.7
    scores = [search.detect(IMAGE, [HEAD_BOX], 0.125).score.item() for _ in range(18)]
    assert scores == [0.9] * 16 + [0.7] * 2


@pytest.mark.parametrize(("logit", "expected_count"), [(1.5, 0), (3, 1)])
def test_rejected_proposal_is_verified_again_only_with_higher_logit(logit, expected_count):
    detector = StubDetector()
    search, detector.score = NetworkSearch(detector), 0
    search.detect(IMAGE, [], None)
    detector.score, detector.swept_logit = 0.9, logit
    assert len(search.detect(IMAGE, [], 0.2).score) == expected_count


def test_neck_of_followed_face_is_scored_with_that_face():
    detector = StubDetector()
    search = start_search(detector)
    detector.swept_xywh = NECK_XYWH
    np.testing.assert_allclose(search.detect(IMAGE, [HEAD_BOX], 0.2).xywh, HEAD_XYWH)


@pytest.mark.parametrize(("pose_error", "head_logit"), [(20, 9), (1, 0)])
def test_unclear_head_is_verified_in_every_frame(pose_error, head_logit):
    detector = StubDetector(pose_error)
    search = start_search(detector)
    detector.score, detector.head_logit = 0.7, head_logit
    assert search.detect(IMAGE, [HEAD_BOX], 0.01).score.tolist() == [0.7]


@pytest.mark.parametrize(
    ("may_reuse_poses", "frame_rate", "shift", "expected_run_count"),
    [(True, 30, 0, 2), (True, 30, 3, 6), (True, 12, 0, 6), (False, 30, 0, 6)],
)
def test_pose_is_reused_only_briefly_for_unchanged_pixels(
    may_reuse_poses, frame_rate, shift, expected_run_count
):
    detector = StubDetector()
    search = start_search(detector)
    search.may_reuse_poses = may_reuse_poses
    for frame_index in range(1, 7):
        image = np.roll(IMAGE, shift * frame_index, axis=1)
        np.testing.assert_allclose(search.detect(image, [HEAD_BOX], 1 / frame_rate).xywh, HEAD_XYWH)
    assert detector.run_count == expected_run_count


@pytest.mark.parametrize(("shift", "expected_scores"), [(0, []), (3, [0.9])])
def test_weak_detection_without_track_is_searched_again_once_it_moves(shift, expected_scores):
    detector = StubDetector()
    search, detector.score = NetworkSearch(detector), 0.3
    assert len(search.detect(IMAGE, [], None).score) == 0
    detector.score = 0.9
    assert search.detect(np.roll(IMAGE, shift, axis=1), [], 0.001).score.tolist() == expected_scores


def test_undetected_head_is_located_by_its_template_with_zero_score():
    detector = StubDetector(pose_error=20)
    search = start_search(detector)
    detector.score, box = 0, HEAD_BOX
    for shift in range(1, 60, 3):
        detections = search.detect(np.roll(IMAGE, shift, axis=1), [box], 0.04)
        box = Box.from_xywh(detections.xywh[0])
        assert box.centre == pytest.approx(HEAD_BOX.centre + shift, abs=2)
        assert detections.score.tolist() == [0]


@pytest.mark.parametrize(
    "image",
    [IMAGE[::-1].copy(), np.full_like(IMAGE, 128), IMAGE // 2],
    ids=["clutter", "wall", "other tones"],
)
def test_template_is_not_located_once_head_has_gone(image):
    detector = StubDetector(pose_error=20)
    search = start_search(detector)
    detector.score = 0
    assert len(search.detect(image, [HEAD_BOX], 0.04).score) == 0


@pytest.mark.parametrize(
    ("logits", "expected_count"), [([-15], 0), ([-3], 3), ([-0.9], 11), ([-3, 3], 30)]
)
def test_template_ends_once_the_verifier_has_rejected_it_for_long_enough(logits, expected_count):
    detector = StubDetector(pose_error=20)
    search, detector.score, head_count = start_search(detector), 0, 0
    for logit in np.resize(logits, 30):
        detector.head_logit = logit
        head_count += len(search.detect(IMAGE, [HEAD_BOX], 0.1).score)
    assert head_count == expected_count


@pytest.mark.parametrize(("shape", "expected"), [((720, 1280), 16), ((1080, 1920), 32)])
def test_min_face_of_video_depends_on_resolution(shape, expected):
    assert NetworkSearch(StubDetector()).get_min_face(shape) == expected


def test_viola_jones_applies_min_score():
    image = create_walking_frames()[0]
    (score,) = ViolaJones().detect(image).score
    assert len(ViolaJones(DetectorConfig(min_score=score)).detect(image).score) == 1
    assert len(ViolaJones(DetectorConfig(min_score=1)).detect(image).score) == 0


class CountingCascade:
    def __init__(self, cascade):
        self.call_count, self._cascade = 0, cascade

    def detectMultiScale2(self, *arguments, **options):
        self.call_count += 1
        return self._cascade.detectMultiScale2(*arguments, **options)


def test_cascade_search_finds_a_new_head_only_in_a_sweep():
    image, search = create_walking_frames()[0], ViolaJones().create_search()
    assert len(search.detect(np.zeros_like(image), [], None).score) == 0
    head_counts = [len(search.detect(image, [], 0.15).score) for _ in range(3)]
    assert head_counts == [0, 0, 1]


def test_cascade_search_skips_the_profile_cascade_near_a_frontal_face():
    image, detector = create_walking_frames()[0], ViolaJones()
    search = detector.create_search()
    expected = search.detect(image, [], None).xywh
    detector._profile_cascade = profile_cascade = CountingCascade(detector._profile_cascade)
    detections = search.detect(image, [Box.from_xywh(expected[0])], 0.04)
    assert compute_iou(detections.xywh, expected).item() > 0.7
    assert profile_cascade.call_count == 0
