import numpy as np
import pytest

from headwise.geometry import angles_from_quaternions, angles_to_quaternions, geodesic_degrees
from headwise.tracking.smoothing import RotationFilter


def smooth_poses(times_s, angles, uncertainty=7.0):
    uncertainties = np.broadcast_to(uncertainty, len(times_s))
    measurement_stds = np.sqrt(uncertainties**2 - 6.5**2) / 4
    quaternions = angles_to_quaternions(angles)
    update = RotationFilter().update
    smoothed = map(update, quaternions, measurement_stds, uncertainties, times_s, strict=True)
    quaternions, uncertainties = zip(*smoothed, strict=True)
    return angles_from_quaternions(quaternions), np.array(uncertainties)


def smooth_angles(*arguments):
    return smooth_poses(*arguments)[0]


@pytest.mark.parametrize("noise_std", [0.2, 1.5])
def test_filter_reduces_jitter_of_still_head(noise_std):
    angles = np.random.default_rng(1).normal([80, 10, 0], noise_std, (200, 3))
    smoothed = smooth_angles(np.arange(200) / 30, angles)
    assert np.diff(smoothed, axis=0).std() < np.diff(angles, axis=0).std() / 3


@pytest.mark.parametrize("frequency_hz", [0.5, 2])
def test_filter_follows_nodding_at_variable_frame_rate(frequency_hz):
    times_s = np.cumsum(np.random.default_rng(2).uniform(0.01, 0.06, 200))
    angles = np.outer(np.sin(2 * np.pi * frequency_hz * times_s), [0, 10 / frequency_hz, 0])
    assert np.abs(smooth_angles(times_s, angles) - angles)[:, 1].mean() < 0.7


@pytest.mark.parametrize("axis", [[1, 0, 0], [0, 0, 1]], ids=["yaw", "roll"])
def test_filter_is_continuous_where_angle_wraps(axis):
    angles = np.outer(np.linspace(150, 210, 60), axis)
    assert geodesic_degrees(smooth_angles(np.arange(60) / 30, angles), angles).max() < 1


def test_filter_restarts_after_gap():
    angles = np.array([[0, 0, 0], [1, 0, 0], [-60, 5, 0]])
    np.testing.assert_allclose(smooth_angles([0, 0.04, 1], angles)[-1], angles[-1], atol=1e-9)


@pytest.mark.parametrize("frame_rate", [12, 30])
def test_uncertain_outliers_do_not_move_still_head(frame_rate):
    yaws = [15] * 30 + [-17, -10, 22, 39, 30, 0]
    uncertainties = [7] * 30 + [34, 30, 20, 34, 28, 25]
    smoothed = smooth_angles(np.arange(36) / frame_rate, np.outer(yaws, [1, 0, 0]), uncertainties)
    assert np.abs(smoothed[:, 0] - 15).max() < 5


def test_filter_follows_turn_of_uncertain_head():
    angles = np.outer(np.clip(np.arange(-30, 90) * 3, 0, 150) + 100, [1, 0, 0])
    errors = geodesic_degrees(smooth_angles(np.arange(120) / 30, angles, 22), angles)
    assert errors.max() < 22


def test_uncertain_estimate_has_less_weight():
    angles, times_s = np.zeros((20, 3)), np.arange(20) / 30
    angles[-1, 0] = 10
    certain_yaw, uncertain_yaw = (
        smooth_angles(times_s, angles, [7.0] * 19 + [uncertainty])[-1, 0] for uncertainty in (7, 34)
    )
    assert uncertain_yaw < 1 < 5 < certain_yaw


@pytest.mark.parametrize("onset_s", [2, 2.02, 2.04, 2.06])
def test_filter_keeps_small_fast_nod_at_low_frame_rate(onset_s):
    times_s = np.arange(36) / 12
    is_nodding = times_s >= onset_s
    angles = np.random.default_rng(3).normal([20, 10, 0], 0.6, (36, 3))
    angles[:, 1] += 2.5 * np.sin(6 * np.pi * (times_s - onset_s)) * is_nodding
    smoothed = smooth_angles(times_s, angles)
    assert smoothed[is_nodding, 1].std() > 0.8 * angles[is_nodding, 1].std()


@pytest.mark.parametrize("frame_rate", [12, 60])
def test_rear_head_stays_steady_and_uncertain_when_estimates_jump(frame_rate):
    times_s = np.arange(4 * frame_rate) / frame_rate
    is_misread = (times_s > 2) & (times_s < 2.6)
    yaws = np.random.default_rng(4).normal(np.where(is_misread, 70, 170), 4)
    angles, uncertainties = smooth_poses(times_s, np.outer(yaws, [1, 0, 0]), 25.0)
    assert geodesic_degrees(angles, np.array([[170, 0, 0]])).max() < 35
    assert uncertainties[is_misread].min() > 50
