import math
import pickle

import numpy as np
import pytest
from synthetic_traces import (
    build_columns,
    compute_oscillation,
    count_matches,
    create_times,
    generate_trace,
    get_gestures,
    hold_poses,
)

from headwise import EventDetector, Heads, UsageError

TIME_S = create_times(16, 15)


def create_heads(angles, track_id=0, x=100.0):
    xywh, position = np.array([[x, 100, 80, 100]]), np.full((1, 3), np.nan)
    ones = np.ones(1)
    return Heads(xywh, ones, np.array([angles]), 6 * ones, np.array([track_id]), position)


def run_detector(time_s, angles, is_visible=True, track_ids=0, x=100.0, **options):
    """Return each event with the time at which it was reported."""
    detector = EventDetector(**options)
    frames = zip(angles, *np.broadcast_arrays(time_s, is_visible, track_ids, x), strict=True)
    return [
        (event, now_s)
        for pose, now_s, visible, *head in frames
        for event in detector.update(create_heads(pose, *head) if visible else Heads.empty(), now_s)
    ]


@pytest.mark.parametrize("frame_rate", [12, 30])
def test_live_gestures_agree_with_analyze_within_one_second(frame_rate, analyze_tracks):
    trace = generate_trace(700 + frame_rate, frame_rate, duration_s=140, noise=0.5)
    expected = get_gestures(analyze_tracks(build_columns(trace.time_s, trace.angles)))
    reports = [item for item in run_detector(*trace[:2]) if item[0].event != "turned_away"]
    assert count_matches(expected, [event[1:4] for event, _ in reports])[:3] == (10, 10, 10)
    for (_, reported_s), (*_, end_s) in zip(reports, trace.gestures, strict=True):
        assert reported_s - end_s <= 1


def test_turn_is_reported_once_while_it_continues():
    angles = hold_poses(TIME_S, (6, 10, (70, 0, 0)), base=(20, -10, 0))
    ((event, reported_s),) = run_detector(TIME_S, angles)
    assert (event.event, event.start_s) == ("turned_away", pytest.approx(6, abs=0.1))
    assert math.isnan(event.end_s)
    assert reported_s < 7.4


def test_thresholds_of_analyze_apply():
    angles = hold_poses(TIME_S, (5, 6.5, (25, 0, 0)), (9, 13, (25, 0, 0)))
    assert run_detector(TIME_S, angles) == []
    ((event, _),) = run_detector(TIME_S, angles, away_angle=20, min_away=2)
    assert event.start_s == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("frequency", [0.6, 1.5])
def test_wide_shake_is_not_turned_away(frequency):
    angles = np.outer(compute_oscillation(TIME_S, 4, frequency, 4, 55), [1, 0, 0])
    assert [event.event for event, _ in run_detector(TIME_S, angles)] == ["shake"]


def test_nod_longer_than_history_is_one_event():
    time_s = create_times(30, 15)
    angles = np.outer(compute_oscillation(time_s, 3, 2, 46, 6), [0, 1, 0])
    ((event, _),) = run_detector(time_s, angles)
    assert (event.start_s, event.end_s) == pytest.approx((3, 26), abs=0.2)


def test_lost_head_raises_turned_away_but_dropout_does_not():
    is_visible = ((TIME_S < 4) | (TIME_S > 4.6)) & ((TIME_S < 8) | (TIME_S > 13))
    angles = np.zeros((len(TIME_S), 3))
    ((event, reported_s),) = run_detector(TIME_S, angles, is_visible)
    assert (event.event, event.start_s) == ("turned_away", pytest.approx(8, abs=0.1))
    assert reported_s < 9.3
    assert run_detector(TIME_S, angles, is_visible, min_lost=math.inf) == []


def test_new_id_at_same_position_keeps_neutral_pose():
    angles = hold_poses(TIME_S, (8, 12, (60, 0, 0)))
    ((event, _),) = run_detector(TIME_S, angles, track_ids=(TIME_S > 7.8).astype(int))
    assert (event.track_id, event.start_s) == (1, pytest.approx(8, abs=0.1))


def test_walker_raises_no_event():
    angles = hold_poses(TIME_S, (7, 9, (60, 0, 0)))
    angles[:, 1] += compute_oscillation(TIME_S, 0, 2, 10, 4)
    assert run_detector(TIME_S, angles, TIME_S < 12, x=200 * TIME_S) == []


def test_flush_reports_gesture_at_end_of_stream():
    detector, time_s = EventDetector(), create_times(4)
    for now_s, pitch in zip(time_s, compute_oscillation(time_s, 2.4, 2, 3, 6), strict=True):
        assert detector.update(create_heads((0, pitch, 0)), now_s) == []
    assert [event.event for event in detector.flush()] == ["nod"]
    assert detector.update(Heads.empty(), 0) == []


def test_state_does_not_grow_with_departed_tracks():
    detector, sizes = EventDetector(), []
    for second in range(400):
        detector.update(create_heads((0, 0, 0), second // 2, 500.0 * (second // 2)), second)
        if second in (199, 399):
            sizes.append(len(pickle.dumps(detector)))
    assert sizes[1] < 1.05 * sizes[0]


def test_invalid_input_names_cause():
    detector = EventDetector()
    with pytest.raises(UsageError, match="no track_id"):
        detector.update(Heads.concatenate(2 * [create_heads((0, 0, 0), -1)]), 5)
    with pytest.raises(UsageError, match="never decreases"):
        detector.update(Heads.empty(), 4)
    with pytest.raises(UsageError, match="min_lost"):
        EventDetector(min_lost=-1)
