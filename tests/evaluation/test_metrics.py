import math

import numpy as np
import pytest

from headwise.datasets import LabelledHeads
from headwise.evaluation import metrics
from headwise.evaluation.label_checks import diagnose_labels
from headwise.evaluation.result import Evaluation
from headwise.geometry import angles_from_300wlp

ESTIMATED = np.array([[179.0, 0, 3], [5, 20, 0]])
LABELLED = np.array([[-179.0, 0, np.nan], [15, 20, np.nan]])


def create_evaluation(labelled, estimated):
    count = len(labelled)
    zeros, boxes = np.zeros(count, np.int64), np.full((count, 4), 50.0)
    labels = LabelledHeads(np.full(count, None), zeros, boxes, np.array(labelled, float), zeros, "")
    return Evaluation(labels, "labels", np.array(estimated, float), np.ones(count), boxes)


def test_errors_wrap_at_180_and_ignore_unlabelled_angles():
    errors = metrics.compute_errors(ESTIMATED, LABELLED)
    assert errors.head_count == 2
    assert errors.mae == {"yaw": 6, "pitch": 0}
    assert errors.geodesic == pytest.approx(6)


def test_direction_accuracy_is_computed_per_axis_and_jointly():
    expected = {"yaw": 0, "pitch": 1, "both": 0}
    assert metrics.compute_direction_accuracy(ESTIMATED, LABELLED) == expected


@pytest.mark.parametrize(
    ("values", "edges", "expected"),
    [
        ([179, 15], [0, 15, 30], {"15-30": 10, "30+": 2}),
        ([-50, -15], [-math.inf, -15, 0], {"below -15": 2, "-15 to 0": 10}),
    ],
)
def test_binned_errors_omit_empty_bins(values, edges, expected):
    bins = metrics.compute_binned_errors(ESTIMATED, LABELLED, np.array(values), edges)
    assert {name: errors.mae["yaw"] for name, errors in bins.items()} == expected


def test_yaw_bins_cover_rear_heads_and_labels_up_to_360():
    labelled = [(350, 0, 0), (90, 0, 0), (-120, 0, 0), (178, 0, 0)]
    estimated = [(-9, 0, 0), (92, 0, 0), (-123, 0, 0), (-178, 0, 0)]
    bins = create_evaluation(labelled, estimated).by_yaw
    yaw_errors = {name: errors.mae["yaw"] for name, errors in bins.items()}
    assert yaw_errors == {"0-15": 1, "75-105": 2, "105-135": 3, "135+": 4}
    assert list(create_evaluation(labelled[:2], estimated[:2]).by_yaw) == ["0-15", "75+"]


def test_pitch_bins_are_signed():
    labelled = [(0, -60, 0), (0, -10, 0), (0, 10, 0), (0, np.nan, 0)]
    bins = create_evaluation(labelled, np.zeros((4, 3))).by_pitch
    pitch_errors = {name: errors.mae["pitch"] for name, errors in bins.items()}
    assert pitch_errors == {"below -45": 60, "-15 to 0": 10, "0 to 15": 10}


def test_300wlp_errors_use_its_convention_and_exclude_angles_beyond_99():
    labelled = np.array([[60.0, 20, 10], [95, 5, 5], [120, 0, 0]])
    estimated = labelled + np.array([1, 2, 3])
    errors = metrics.compute_300wlp_errors(
        angles_from_300wlp(estimated), angles_from_300wlp(labelled)
    )
    assert errors.head_count == 2
    assert errors.mae == pytest.approx({"yaw": 1, "pitch": 2, "roll": 3})


@pytest.mark.parametrize(
    ("transform_labels", "expected_words"),
    [
        (lambda angles: angles + 5, []),
        (lambda angles: angles % 360, []),
        (lambda angles: angles * [-1, 1, 1], ["mirrored"]),
        (lambda angles: angles[:, [1, 0, 2]], ["swapped"] * 2),
        (np.radians, ["radians"] * 3),
    ],
)
def test_common_label_mistakes_are_diagnosed(transform_labels, expected_words):
    rng = np.random.default_rng(0)
    angles = rng.normal(0, 20, (60, 3))
    warnings = diagnose_labels(angles + rng.normal(0, 5, angles.shape), transform_labels(angles))
    for word, warning in zip(expected_words, warnings, strict=True):
        assert word in warning
