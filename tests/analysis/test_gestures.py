import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from synthetic_traces import (
    DetectionCounts,
    build_columns,
    compute_oscillation,
    compute_ramp,
    count_matches,
    create_times,
    generate_trace,
    get_gestures,
    get_intervals,
    hold_poses,
)

from headwise.analysis import AnalysisConfig
from headwise.analysis.events.gestures import detect_gestures
from headwise.analysis.records import Trace
from headwise.geometry import angles_to_rotation


def detect(time_s, rotations, **options):
    xywh, uncertainty = np.full((len(time_s), 4), 80.0), np.full(len(time_s), 6.0)
    trace = Trace(time_s, rotations.as_quat(), xywh, uncertainty)
    return detect_gestures(trace, AnalysisConfig(**options))


def create_nod(time_s, frequency=2, cycle_count=3, amplitude=5):
    return np.outer(compute_oscillation(time_s, 2, frequency, cycle_count, amplitude), [0, 1, 0])


@pytest.mark.parametrize("frame_rate", [10, 25, 60])
def test_seeded_traces_reach_precision_recall_and_onset_targets(frame_rate, analyze_tracks):
    trace = generate_trace(500 + frame_rate, frame_rate, duration_s=420, noise=0.7)
    result = analyze_tracks(build_columns(trace.time_s, trace.angles))
    counts = count_matches(trace.gestures, get_gestures(result))
    assert counts.expected == 30
    assert counts.on_time >= 0.95 * counts.expected
    assert counts.matched >= 0.95 * counts.detected


@given(
    st.sampled_from([10, 12, 24, 30, 60]),
    st.floats(1, 4),
    st.floats(3.5, 25),
    st.tuples(st.floats(-180, 180), st.floats(-80, 80), st.floats(-180, 180)),
)
def test_nod_is_detected_at_any_head_orientation(frame_rate, frequency, amplitude, base):
    time_s = create_times(7, frame_rate)
    nod = angles_to_rotation(create_nod(time_s, frequency, 3, amplitude))
    detected = detect(time_s, angles_to_rotation(base) * nod)
    assert count_matches([("nod", 2, 2 + 3 / frequency)], detected) == DetectionCounts(1, 1, 1, 1)


@pytest.mark.parametrize("noise", [0, 0.5, 1.5])
def test_noise_turn_and_glance_are_not_gestures(noise, analyze_tracks):
    time_s = create_times(60)
    angles = hold_poses(time_s, (5, 5.4, (0, -25, 0)), (10, 11.5, (0, -20, 0)))
    angles[:, 0] += 50 * (compute_ramp(time_s, 20, 2) - compute_ramp(time_s, 22, 2))
    angles[:, 0] += compute_oscillation(time_s, 30, 0.25, 3, 30)
    angles += np.random.default_rng(1).normal(0, noise, angles.shape)
    assert get_gestures(analyze_tracks(build_columns(time_s, angles))) == []


def test_slow_wide_shake_is_one_gesture_and_not_turned_away(analyze_tracks):
    time_s = create_times(30, 12)
    angles = np.outer(compute_oscillation(time_s, 3, 0.6, 4, 55), [1, 0, 0])
    result = analyze_tracks(build_columns(time_s, angles))
    assert result.events.event.tolist() == ["shake"]
    np.testing.assert_allclose(get_intervals(result, "shake"), [(3, 9.67)], atol=0.2)


def test_shake_is_detected_during_slow_turn():
    time_s = create_times(8)
    yaw = 60 * compute_ramp(time_s, 0.5, 6) + compute_oscillation(time_s, 2, 1.5, 4, 4)
    detected = detect(time_s, angles_to_rotation(np.outer(yaw, [1, 0, 0])))
    assert count_matches([("shake", 2, 4.67)], detected) == DetectionCounts(1, 1, 1, 1)


def test_nod_times_hold_at_variable_frame_rate(analyze_tracks):
    time_s = np.concatenate([create_times(2.5, 60), 2.5 + create_times(5, 12)])
    result = analyze_tracks(build_columns(time_s, create_nod(time_s)))
    np.testing.assert_allclose(get_intervals(result, "nod"), [(2, 3.5)], atol=0.15)


def test_oscillation_with_elevated_uncertainty_is_not_a_gesture(analyze_tracks):
    time_s = create_times(10)
    uncertainty = np.where((time_s > 1.5) & (time_s < 4), 15, 6)
    columns = build_columns(time_s, create_nod(time_s), uncertainty=uncertainty)
    assert get_gestures(analyze_tracks(columns)) == []


@pytest.mark.parametrize(
    "options",
    [{"min_amplitude": 6}, {"min_frequency": 3}, {"max_frequency": 1.5}, {"min_strokes": 9}],
)
def test_each_threshold_excludes_nod(options):
    time_s = create_times(6)
    rotations = angles_to_rotation(create_nod(time_s))
    assert len(detect(time_s, rotations)) == 1
    assert detect(time_s, rotations, **options) == []


def test_single_nod_needs_min_strokes_of_two():
    time_s = create_times(6)
    pitch = -10 * (compute_ramp(time_s, 2, 0.25) - compute_ramp(time_s, 2.25, 0.25))
    rotations = angles_to_rotation(np.outer(pitch, [0, 1, 0]))
    assert detect(time_s, rotations) == []
    assert [gesture.name for gesture in detect(time_s, rotations, min_strokes=2)] == ["nod"]


@pytest.mark.parametrize("frequency", [0.7, 1.0, 1.5])
@pytest.mark.parametrize("frame_rate", [12, 30])
def test_joined_swings_of_wide_shake_are_not_turned_away(analyze_tracks, frequency, frame_rate):
    time_s = create_times(30, frame_rate)
    angles = np.outer(compute_oscillation(time_s, 3, frequency, 4, 60), [1, 0, 0])
    assert analyze_tracks(build_columns(time_s, angles)).events.event.tolist() == ["shake"]


def test_gesture_has_amplitude_frequency_and_cycle_count(analyze_tracks):
    time_s = create_times(8)
    (event,) = analyze_tracks(build_columns(time_s, create_nod(time_s, 2.5, 4, 7))).events
    measures = event.amplitude, event.frequency_hz, event.cycle_count
    assert measures == pytest.approx((7, 2.5, 4), rel=0.05)


@pytest.mark.parametrize(
    ("frame_rate", "columns"),
    [
        (3, {}),
        (30, {"w": 12.0, "h": 15.0}),
        (30, {"uncertainty": 24.0}),
        (30, {"x": 150 * create_times(8)}),
        (30, {"h": 40 * np.exp(0.2 * create_times(8))}),
    ],
    ids=["frame rate", "size", "uncertainty", "walking across", "approaching"],
)
def test_count_is_empty_where_gestures_are_not_measurable(frame_rate, columns, analyze_tracks):
    time_s = create_times(8, frame_rate)
    result = analyze_tracks(build_columns(time_s, create_nod(time_s, 1, 4, 10), **columns))
    assert get_gestures(result) == []
    assert np.isnan([*result.summary.nod_count, *result.movement.shake_count]).all()
    assert result.movement.measurable_s[0] < 2


def test_bad_frame_in_turn_is_not_a_shake():
    time_s = create_times(6, 12)
    yaw = 80 * compute_ramp(time_s, 2, 1.5)
    yaw[33] -= 35
    assert detect(time_s, angles_to_rotation(np.outer(yaw, [1, 0, 0]))) == []


def test_yaw_drift_during_steady_tilt_is_not_a_shake():
    time_s = create_times(6, 12)
    upright = np.outer(compute_oscillation(time_s, 2, 1.2, 1.5, 4), [0, 1, 0])
    drift = Rotation.from_rotvec(upright, degrees=True)
    tilt = angles_to_rotation(np.outer(np.interp(time_s, [1.7, 3.5], [0, 60]), [0, 0, 1]))
    assert [gesture.name for gesture in detect(time_s, drift)] == ["shake"]
    assert detect(time_s, tilt * drift) == []


def test_yaw_wobble_during_tilt_is_not_a_shake():
    time_s = create_times(6, 12)
    angles = np.outer(compute_oscillation(time_s, 2, 1.2, 1, 4), [1, 0, 0])
    angles[:, 2] = 50 * compute_ramp(time_s, 2, 0.5)
    assert detect(time_s, angles_to_rotation(angles)) == []
