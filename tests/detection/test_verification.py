import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headwise
from headwise.detection.verification import (
    FEATURE_NAMES,
    Candidates,
    compute_features,
    compute_scores,
)
from headwise.geometry.heads import NO_POSES, Poses
from headwise.io.images import read_image
from headwise.models.sessions import WEIGHTS

HEAD = [100, 50, 40, 50]
SHAPE = 480, 640


def create_poses(count):
    return Poses(np.zeros((count, 3)), np.full(count, 10.0), np.ones(count))


def compute_last_features(boxes, logits, shape=SHAPE):
    logits = np.outer(logits, np.ones(FEATURE_NAMES.index("close_up")))
    features = compute_features(np.array(boxes, float), logits, create_poses(len(boxes)), shape)
    return dict(zip(FEATURE_NAMES, features[-1], strict=True))


def compute_last_score(boxes, logits, shape=SHAPE):
    features = np.array([list(compute_last_features(boxes, logits, shape).values())])
    return compute_scores(Candidates(np.array(boxes[-1:]), NO_POSES, features))[0]


def test_every_stored_weight_is_a_feature():
    assert tuple(json.loads((WEIGHTS / "calibration.json").read_text())) == FEATURE_NAMES


@pytest.mark.parametrize(
    ("xywh", "logit", "expected"),
    [
        ([80, 110, 80, 100], 1, True),
        ([80, 110, 80, 100], 5, False),
        ([200, 110, 80, 100], 1, False),
    ],
    ids=["chest", "stronger head in front", "neighbour"],
)
def test_only_a_weaker_box_below_a_head_is_on_its_body(xywh, logit, expected):
    assert (compute_last_features([HEAD, xywh], [4, logit])["body_coverage"] > 0.5) == expected


@pytest.mark.parametrize(
    ("xywh", "logit", "expected"),
    [
        ([98, 78, 44, 52], 1.5, False),
        ([118, 56, 38, 48], 2, False),
        ([118, 56, 38, 48], 5, True),
        ([137, 50, 40, 50], 2, True),
    ],
    ids=["neck", "cheek", "clear head behind", "faint neighbour"],
)
def test_only_a_much_weaker_overlapping_box_is_rejected_as_part_of_a_head(xywh, logit, expected):
    assert (compute_last_score([HEAD, xywh], [6, logit]) > 0.5) == expected


def test_score_rises_for_a_close_up_and_in_a_crowd_and_falls_in_a_huge_image():
    alone = compute_last_score([HEAD], [1])
    assert compute_last_score([HEAD], [1], shape=(100, 150)) > alone
    assert compute_last_score([[200, 50, 40, 50], [300, 50, 40, 50], HEAD], [5, 5, 1]) > alone
    assert compute_last_score([HEAD], [1], shape=(3000, 4000)) < alone


@given(st.integers(0, 6), st.integers(0, 100))
def test_features_do_not_depend_on_the_order_of_the_boxes(count, seed):
    random = np.random.default_rng(seed)
    xywh = random.uniform(20, 120, (count, 4))
    logits, order = (
        random.normal(2, 3, (count, FEATURE_NAMES.index("close_up"))),
        random.permutation(count),
    )
    poses = create_poses(count)
    expected = compute_features(xywh, logits, poses, SHAPE)[order]
    np.testing.assert_allclose(compute_features(xywh[order], logits[order], poses, SHAPE), expected)


@pytest.mark.accuracy
def test_steeply_turned_portrait_gives_one_head(shared_data):
    estimator = headwise.Estimator()
    patterns = "*/*[+]60[+-]45.jpg", "*/*[+]30[+-]90.jpg"
    paths = [path for pattern in patterns for path in (shared_data / "pointing04").glob(pattern)]
    counts = np.array([len(estimator.estimate(read_image(path))) for path in paths])
    assert len(counts) == 120
    assert np.mean(counts == 1) >= 0.95
