import numpy as np
import pytest

from headwise.geometry.kalman import Box, BoxFilter, KalmanFilter, stack_boxes


def test_kalman_filter_matches_matrix_form():
    rng = np.random.default_rng(0)
    kalman = KalmanFilter(np.zeros(1), 2, 3)
    state, covariance = np.zeros(2), np.diag([4.0, 9.0])
    for dt, measurement in zip(rng.uniform(0.01, 0.3, 30), rng.normal(size=30), strict=True):
        transition = np.array([[1, dt], [0, 1]])
        process_covariance = 5 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        state = transition @ state
        covariance = transition @ covariance @ transition.T + process_covariance
        gain = covariance[0] / (covariance[0, 0] + 0.5**2)
        state = state + gain * (measurement - state[0])
        covariance = covariance - np.outer(gain, covariance[0])

        kalman.predict(dt)
        kalman.add_process_noise(dt, 5)
        kalman.update(np.array([measurement]), 0.5)
    np.testing.assert_allclose([*kalman.value, *kalman.velocity], state)
    assert kalman.variance == pytest.approx(covariance[0, 0])


def test_box_filter_extrapolates_centre_but_not_size():
    box_filter = BoxFilter(Box(0j, 40, 50), box_noise=0.02)
    for step in range(1, 21):
        box_filter.predict(0.05)
        box_filter.update(Box(step * (5 + 2j), 40 - step, 50 - step))
    size = box_filter.box.size
    box_filter.predict(1)
    assert box_filter.box.centre == pytest.approx(40 * (5 + 2j), abs=1)
    assert box_filter.box.size == size


def test_box_filter_slows_down_without_measurements():
    box_filter = BoxFilter(Box(0j, 40, 50), box_noise=0.02)
    for step in range(1, 121):
        box_filter.predict(0.05)
        if step <= 20:
            box_filter.update(Box(step * 5 + 0j, 40, 50))
    assert box_filter.box.centre == pytest.approx(200, abs=10)


def test_boxes_round_trip_through_xywh():
    assert stack_boxes([Box.from_xywh([1, 2, 30, 40])]).tolist() == [[1, 2, 30, 40]]
    assert stack_boxes([]).shape == (0, 4)
