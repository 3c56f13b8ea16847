import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic_traces import build_columns, create_times, get_intervals, hold_poses

from headwise import InputError

TIME_S = create_times(20)
TARGETS = "target,yaw,pitch,radius\nphone,-20,-40,10\nwindow,70,0,10\n"


@pytest.mark.parametrize("frame_rate", [5, 10, 30, 60])
def test_target_and_away_times_hold_at_any_frame_rate(frame_rate, analyze_tracks):
    time_s = create_times(20, frame_rate)
    phone = (-5, -40, 0)
    holds = (2, 5, phone), (8, 8.2, phone), (12, 13, phone)
    angles = hold_poses(time_s, *holds, base=(15, 0, 0))
    result = analyze_tracks(build_columns(time_s, angles), targets=TARGETS)
    for intervals in (get_intervals(result, "facing"), get_intervals(result, "turned_away")):
        assert_allclose(intervals, [(2, 5), (12, 13)], atol=max(0.12, 1.01 / frame_rate))
    phone_row, window_row, _ = result.summary
    assert (phone_row.target, phone_row.episode_count, phone_row.visible_s) == ("phone", 2, 20)
    assert (phone_row.total_s, phone_row.longest_s) == pytest.approx((4, 3), abs=0.45)
    assert (window_row.target, window_row.episode_count, window_row.total_s) == ("window", 0, 0)


def test_hysteresis_keeps_one_episode_near_threshold(analyze_tracks):
    angles = hold_poses(TIME_S, (2, 8, (30, 0, 0)))
    angles[:, 0] += 3 * np.sin(2 * TIME_S) * (angles[:, 0] > 25)
    columns = build_columns(TIME_S, angles)
    assert len(analyze_tracks(columns, neutral="none").events) == 1
    assert len(analyze_tracks(columns, neutral="none", hysteresis=0).events) == 2


def test_dropout_does_not_split_episode(analyze_tracks):
    angles = hold_poses(TIME_S, (2, 8, (34, 0, 0)))
    angles[150:154, 0] = 22
    columns = build_columns(TIME_S, angles)
    assert len(analyze_tracks(columns, smooth=False).events) == 1
    assert len(analyze_tracks(columns, smooth=False, max_dropout=0).events) == 2


def test_turned_away_spans_loss_of_head_but_facing_does_not(analyze_tracks):
    angles = hold_poses(TIME_S, (2, 7, (70, 0, 0)))
    columns = build_columns(TIME_S, angles, keep=(TIME_S < 3) | (TIME_S >= 5))
    result = analyze_tracks(columns, targets=TARGETS)
    assert_allclose(get_intervals(result, "turned_away"), [(2, 7)], atol=0.1)
    assert_allclose(get_intervals(result, "facing"), [(2, 3), (5, 7)], atol=0.1)
    assert len(get_intervals(analyze_tracks(columns, max_away_gap=1), "turned_away")) == 2


def test_person_specific_target_overrides_general_row(analyze_tracks):
    tracks = [
        build_columns(TIME_S, hold_poses(TIME_S, (2, 4, (yaw, 0, 0))), track_id)
        for track_id, yaw in enumerate([25, -25])
    ]
    targets = "target,yaw,pitch,radius,person\nscreen,-25,0,9,1\nscreen,25,0,9,\ndoor,0,0,9,Al\n"
    result = analyze_tracks(*tracks, targets=targets)
    assert sorted(result.events.person[result.events.target == "screen"]) == ["0", "1"]
    assert "'door' applies to nobody" in result.notices[0]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ("target,yaw,pitch\na,0,0", "no 'radius' column"),
        ("target,yaw,pitch,radius\na,0,,5", "line 2: pitch must be .* an empty cell"),
        ("target,yaw,pitch,radius\na,0,0,-5", "line 2: radius must be .* -5"),
        ("target,yaw,pitch,radius\n,0,0,5", "line 2: target is empty"),
        ("target,yaw,pitch,radius\na,0,0,5\na,9,0,5", "line 3: target 'a' is listed twice"),
        ("target,yaw,pitch,radius\n0,0,0,5", "'0' names both a target and a person"),
    ],
)
def test_invalid_target_file_names_cause(targets, message, analyze_tracks):
    with pytest.raises(InputError, match=message):
        analyze_tracks(build_columns(TIME_S, 0), targets=targets)


def test_mutual_facing_in_image_plane(analyze_tracks):
    left = hold_poses(TIME_S, (2, 6, (-55, 0, 0)), (10, 12, (80, 0, 0)), base=(18, 0, 0))
    right = hold_poses(TIME_S, (4, 8, (55, 0, 0)), (10, 12, (-80, 0, 0)), base=(-18, 0, 0))
    result = analyze_tracks(build_columns(TIME_S, left, 0), build_columns(TIME_S, right, 1))
    assert_allclose(get_intervals(result, "facing", "0", "1"), [(2, 6)], atol=0.1)
    assert_allclose(get_intervals(result, "facing", "1", "0"), [(4, 8)], atol=0.1)
    assert_allclose(get_intervals(result, "mutual_facing"), [(4, 6), (4, 6)], atol=0.1)
    assert set(result.summary.facing_method) == {"image plane", ""}


def test_facing_does_not_depend_on_neutral_pose(analyze_tracks):
    tracks = build_columns(TIME_S, (-85, 0, 0), 0), build_columns(TIME_S, (85, 0, 0), 1)
    result = analyze_tracks(*tracks)
    assert_allclose(get_intervals(result, "mutual_facing", "0"), [(0, 20)])
    assert "turned_away" not in result.events.event


def test_positions_resolve_depth(analyze_tracks):
    near = hold_poses(TIME_S, (2, 6, (-165, 0, 0)), (10, 12, (-80, 0, 0)))
    result = analyze_tracks(
        build_columns(TIME_S, near, 0, head_x=-200.0, head_y=0.0, head_z=1000.0),
        build_columns(TIME_S, (15, 0, 0), 1, head_x=200.0, head_y=0.0, head_z=2500.0),
    )
    assert_allclose(get_intervals(result, "facing", "1"), [(0, 20)])
    assert_allclose(get_intervals(result, "mutual_facing", "0"), [(2, 6)], atol=0.1)
    assert set(result.summary.facing_method) == {"head positions", ""}


def test_only_nearer_of_two_aligned_people_is_faced(analyze_tracks):
    result = analyze_tracks(
        build_columns(TIME_S, (-70, 0, 0), 0),
        build_columns(TIME_S, 0, 1, keep=TIME_S < 10),
        build_columns(TIME_S, 0, 2),
    )
    assert_allclose(get_intervals(result, "facing", "0", "1"), [(0, 10)])
    assert_allclose(get_intervals(result, "facing", "0", "2"), [(10, 20)])


def test_pupil_who_faces_front_does_not_face_classmate_in_between(analyze_tracks):
    result = analyze_tracks(
        build_columns(TIME_S, (24, 0, 0), 0, head_x=650.0, head_y=0.0, head_z=2600.0),
        build_columns(TIME_S, (-30, 0, 0), 1, head_x=-1250.0, head_y=0.0, head_z=4100.0),
    )
    assert len(result.events) == 0


def test_image_plane_does_not_relate_people_at_different_depths(analyze_tracks):
    tracks = build_columns(TIME_S, (-70, 0, 0), 0), build_columns(TIME_S, 0, 1, w=40.0, h=50.0)
    assert len(analyze_tracks(*tracks).events) == 0


def test_facing_people_can_be_disabled_for_video_call(analyze_tracks):
    tracks = build_columns(TIME_S, (-85, 0, 0), 0), build_columns(TIME_S, (85, 0, 0), 1)
    result = analyze_tracks(*tracks, facing_people=False)
    assert (len(result.events), result.notices) == (0, [])


def test_zero_columns_restore_facing(analyze_tracks):
    zero = {"zero_yaw": -85.0, "zero_pitch": 0.0, "zero_roll": 0.0}
    tracks = build_columns(TIME_S, 0, 0, **zero), build_columns(TIME_S, (170, 0, 0), 1, **zero)
    result = analyze_tracks(*tracks)
    assert_allclose(get_intervals(result, "mutual_facing", "0"), [(0, 20)])
    # The output's angles are relative to each neutral pose, which is their new zero.
    assert_allclose(result.poses.zero_yaw[:2], [-85, 85])


def test_walker_has_no_neutral_pose_unless_requested(analyze_tracks):
    columns = build_columns(TIME_S, hold_poses(TIME_S, (4, 6, (60, 0, 0))), x=150 * TIME_S)
    result = analyze_tracks(columns)
    assert len(result.events) == 0
    assert np.isnan(result.summary.total_s).all()
    assert "no neutral pose" in result.notices[0]
    assert analyze_tracks(columns, neutral="0:2").events.event.tolist() == ["turned_away"]


def test_unreadable_rows_do_not_become_neutral_pose(analyze_tracks):
    angles = hold_poses(TIME_S, (8, 21, (-177, 0, 0)))
    columns = build_columns(TIME_S, angles, uncertainty=np.where(TIME_S > 7.8, 91, 6))
    assert len(analyze_tracks(columns).events) == 0


def test_summary_omits_passers_by_who_were_never_faced(analyze_tracks):
    tracks = [
        build_columns(TIME_S, 0, index, keep=abs(TIME_S - 3 * index) < 4) for index in range(5)
    ]
    assert analyze_tracks(*tracks).summary.event.tolist() == 5 * ["turned_away"]
