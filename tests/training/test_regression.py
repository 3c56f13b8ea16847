import numpy as np
import pytest

from headwise.geometry import wrap_degrees
from headwise.models.fitted import Branch, run_branches
from headwise.models.layers import Dense
from headwise.training.blending import blend_branches, fit_blend_weights
from headwise.training.ridge import fit_pca, fit_ridge

YAWS = np.random.default_rng(0).uniform(-180, 180, 300)
CIRCLE_POINTS = np.column_stack([np.cos(np.radians(YAWS)), np.sin(np.radians(YAWS))])
UNLABELLED = np.full(len(YAWS), np.nan)


def fit_and_predict(features, labels, train_count, angle_count=0):
    features = fit_pca(features, angle_count)(features.astype(np.float32))
    branches = fit_ridge(features, np.arange(train_count), labels, angle_count)
    return run_branches(branches, [features])


def create_constant_branch(outputs):
    layer = Dense(np.zeros((1, 1, len(outputs))), np.array(list(outputs.values())))
    return Branch(0, [layer], list(outputs))


def test_ridge_learns_circular_and_partly_labelled_angles():
    pitches = 20 * CIRCLE_POINTS[:, 0]
    labels = np.column_stack([YAWS, pitches, UNLABELLED])
    labels[::2, 1] = np.nan
    predictions = fit_and_predict(CIRCLE_POINTS, labels, 200)
    assert set(predictions) == {"yaw", "pitch"}
    assert np.abs(wrap_degrees(predictions["yaw"] - YAWS)).max() < 1
    assert np.abs(predictions["pitch"] - pitches).max() < 1


@pytest.mark.parametrize("offset", [0, 40, 180])
def test_few_labels_correct_network_angle_over_full_circle(offset):
    noise = np.random.default_rng(1).normal(size=(len(YAWS), 10))
    features = np.column_stack([noise, wrap_degrees(YAWS - offset), noise[:, :2]])
    labels = np.column_stack([YAWS, UNLABELLED, UNLABELLED])
    predictions = fit_and_predict(features, labels, 20, angle_count=3)
    assert np.abs(wrap_degrees(predictions["yaw"] - YAWS)).max() < 0.5


def test_circular_angle_is_learned_when_network_angle_is_uninformative():
    network_angles = np.random.default_rng(1).normal(0, 20, (len(YAWS), 3))
    labels = np.column_stack([YAWS, UNLABELLED, UNLABELLED])
    features = np.hstack([CIRCLE_POINTS, network_angles])
    predictions = fit_and_predict(features, labels, 200, angle_count=3)
    assert np.abs(wrap_degrees(predictions["yaw"] - YAWS))[200:].mean() < 3


def test_circular_angle_is_learned_when_network_angle_has_flips():
    network_yaws = wrap_degrees(YAWS + 180 * (np.arange(len(YAWS)) % 10 == 0))
    features = np.column_stack([CIRCLE_POINTS, network_yaws, np.zeros((len(YAWS), 2))])
    labels = np.column_stack([YAWS, UNLABELLED, UNLABELLED])
    predictions = fit_and_predict(features, labels, 200, angle_count=3)
    assert np.abs(wrap_degrees(predictions["yaw"] - YAWS))[200:].mean() < 3


def test_blend_weights_are_inverse_variances_for_independent_errors():
    noise = np.random.default_rng(0).normal(size=(2, 4000, 3))
    noise[:, ::3, 2] = np.nan
    weights = fit_blend_weights({"a": noise[0] * [1, 20, 1], "b": noise[1] * [20, 1, 2]})
    np.testing.assert_allclose(weights["a"], [1, 0, 0.8], atol=0.03)
    np.testing.assert_allclose(weights["a"] + weights["b"], 1)

    branches = {
        "a": [create_constant_branch({"pitch": 10, "roll": 10})],
        "b": [create_constant_branch({"pitch": 20, "roll": 20})],
    }
    predictions = run_branches(blend_branches(weights, branches), [np.zeros((1, 1))] * 2)
    assert predictions["pitch"][0] == pytest.approx(20, abs=0.3)
    assert predictions["roll"][0] == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize(("error_ratio", "expected_yaw"), [(0.8, 175), (1.2, -135)])
def test_circular_angle_is_taken_from_best_method_only(error_ratio, expected_yaw):
    noise = np.random.default_rng(0).normal(size=(2, 1000, 3))
    weights = fit_blend_weights({"direct": error_ratio * noise[0], "encoded": noise[1]}, ["yaw"])
    branches = {
        "direct": [create_constant_branch({"yaw": 175})],
        "encoded": [create_constant_branch({"yaw_cos": -1, "yaw_sin": -1})],
    }
    predictions = run_branches(blend_branches(weights, branches), [np.zeros((1, 1))] * 2)
    assert predictions["yaw"][0] == pytest.approx(expected_yaw)
