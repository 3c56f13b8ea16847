import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_traces import (
    build_columns,
    compute_oscillation,
    create_times,
    get_angles,
    get_intervals,
    hold_poses,
    write_table,
)

import headwise
from headwise import InputError, UsageError
from headwise.geometry import angles_to_rotation, geodesic_degrees

TIME_S = create_times(10)
FRAMES = np.arange(len(TIME_S))
UNFILTERED = {"neutral": "none", "smooth": False}


def test_people_file_merges_names_and_drops_ids(analyze_tracks):
    result = analyze_tracks(
        build_columns(TIME_S, 0, 0, keep=FRAMES < 100),
        build_columns(TIME_S, 0, 1),
        build_columns(TIME_S, 0, 2),
        build_columns(TIME_S, 0, 3, keep=FRAMES >= 106),
        people="track_id,person\n0,Ann\n3, Ann \n2,\n",
    )
    pairs = set(zip(result.poses.track_id.tolist(), result.poses.person, strict=True))
    assert pairs == {(0, "Ann"), (3, "Ann"), (1, "1")}
    ann = result.poses[result.poses.person == "Ann"]
    assert_array_equal(ann.frame, FRAMES)
    assert ann.frame[ann.interpolated].tolist() == list(range(100, 106))


def test_merging_simultaneous_ids_names_them(analyze_tracks):
    tracks = build_columns(TIME_S, 0, 4), build_columns(TIME_S, 0, 7, keep=FRAMES >= 30)
    with pytest.raises(InputError, match=r"ids 4 and 7 cannot both be 'Ann'.*frame 30 of"):
        analyze_tracks(*tracks, people="track_id,person\n4,Ann\n7,Ann\n")


def test_people_rows_apply_per_source(analyze_tracks):
    tracks = [build_columns(TIME_S, 0, source=source) for source in ("in/a.mp4", "b.mp4", "c.mp4")]
    people = "track_id,person,source\n0,Ann,a.mp4\n0,Ben,\n0,Cy,c.mp4\n0,Di,typo.mp4\n"
    result = analyze_tracks(*tracks, people=people)
    assert dict(zip(result.summary.source, result.summary.person, strict=True)) == {
        "in/a.mp4": "Ann",
        "b.mp4": "Ben",
        "c.mp4": "Cy",
    }
    assert result.notices == ["people.csv: line 5: the table has no such track_id in that source"]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ("track_id,name\n0,Ann", "no 'person' column"),
        ("id,person\n0,Ann", "no header with a 'track_id'"),
        ("track_id,person\n0,Ann\n0,Ben", "line 3: track_id 0 is listed as both"),
        ("track_id,person\n,Ann", "line 2: track_id is empty"),
        ("track_id,person\n0,A\x1b", "line 2: person .* control character"),
    ],
)
def test_invalid_people_file_names_cause(people, message, analyze_tracks):
    with pytest.raises(InputError, match=rf"people\.csv: .*{message}"):
        analyze_tracks(build_columns(TIME_S, 0), people=people)


def test_short_gap_is_interpolated_across_yaw_wrap_and_long_gap_is_not(analyze_tracks):
    angles = np.outer((170 + 0.2 * FRAMES + 180) % 360 - 180, [1, 0, 0])
    keep = ~np.isin(FRAMES, [*range(43, 58), *range(200, 216)])
    poses = analyze_tracks(build_columns(TIME_S, angles, keep=keep), **UNFILTERED).poses
    assert poses.frame[poses.interpolated].tolist() == list(range(43, 58))
    assert len(poses) == len(FRAMES) - 16
    assert geodesic_degrees(get_angles(poses), angles[poses.frame]).max() < 0.02
    assert_allclose(poses.time_s, TIME_S[poses.frame], atol=1e-5)


def test_stride_is_not_a_gap(analyze_tracks):
    result = analyze_tracks(build_columns(TIME_S, 0, keep=FRAMES % 30 == 0))
    assert len(result.poses) == 10
    assert result.summary.visible_s[0] == 10


def test_empty_rows_extra_columns_and_photos_survive(tmp_path):
    (tmp_path / "table.csv").write_text(
        "source,frame,time_s,track_id,yaw,pitch,roll,Phase,person\n"
        "v.mp4,0,0.0,0,10,0,0,warm-up,x\n"
        "v.mp4,1,0.1,,,,,cue,\n"
        "v.mp4,2,0.2,0,20,0,0,task,x\n"
        "v.mp4,3,0.3,,,,,task,\n"
        "v.mp4,4,0.4,1,5,0,0,end,\n"
        "photo.jpg,0,,,33,0,0,007,\n"
    )
    (tmp_path / "people.csv").write_text("track_id,person\n1,\n")
    result = headwise.analyze(tmp_path / "table.csv", tmp_path / "people.csv", **UNFILTERED)
    result.save(tmp_path / "out")
    assert (tmp_path / "out/poses.csv").read_text().splitlines() == [
        "source,frame,time_s,track_id,yaw,pitch,roll,Phase,input_person,person,interpolated",
        "v.mp4,0,0.0,0,10.0,0.0,0.0,warm-up,x,0,0",
        "v.mp4,1,0.1,0,15.0,0.0,0.0,cue,x,0,1",
        "v.mp4,2,0.2,0,20.0,0.0,0.0,task,x,0,0",
        "v.mp4,3,0.3,,,,,task,,,0",
        "v.mp4,4,0.4,,,,,end,,,0",
        "photo.jpg,0,,,33.0,0.0,0.0,007,,,0",
    ]


def test_uncertain_rows_and_spikes_are_replaced(analyze_tracks):
    angles, uncertainty = np.zeros((len(FRAMES), 3)), np.full(len(FRAMES), 6.0)
    angles[[50, 100, 101, 102, 103]] = (120, -30, 10)
    uncertainty[100:104] = 45
    angles[200:230] = np.random.default_rng(0).uniform(-1, 1, (30, 3)) * (180, 80, 180)
    uncertainty[200:230] = 60
    result = analyze_tracks(build_columns(TIME_S, angles, uncertainty=uncertainty))
    poses = result.poses
    assert_array_equal(poses.frame, FRAMES)
    assert poses.frame[poses.interpolated].tolist() == [50, 100, 101, 102, 103]
    assert poses.frame[np.isnan(poses.yaw)].tolist() == list(range(200, 230))
    assert np.nanmax(np.abs(get_angles(poses))) < 0.01
    assert len(result.events) == 0


def test_rear_view_with_large_uncertainty_is_kept(analyze_tracks):
    angles = hold_poses(TIME_S, (3, 6, (178, 0, 0)))
    is_rear = angles[:, 0] > 90
    angles[is_rear] += np.random.default_rng(0).normal(0, 8, (is_rear.sum(), 3))
    angles[:, 0] = (angles[:, 0] + 180) % 360 - 180
    result = analyze_tracks(build_columns(TIME_S, angles, uncertainty=np.where(is_rear, 40, 6)))
    assert not result.poses.interpolated.any()
    assert np.abs(result.poses.yaw[100:170]).min() > 150
    assert result.events.event.tolist() == ["turned_away"]
    assert_allclose(get_intervals(result, "turned_away"), [(3, 6)], atol=0.15)


def test_uniformly_uncertain_person_is_kept(analyze_tracks):
    poses = analyze_tracks(build_columns(TIME_S, 0, uncertainty=28.0)).poses
    assert np.isfinite(poses.yaw).all()


@pytest.mark.parametrize("frame_rate", [12, 30, 60])
def test_smoothing_reduces_noise_and_keeps_nod_amplitude_and_phase(frame_rate, analyze_tracks):
    time_s = create_times(20, frame_rate)
    nod = compute_oscillation(time_s, 5, 4, 12, 5)
    noise = np.random.default_rng(2).normal(0, 0.7, (len(time_s), 3))
    columns = build_columns(time_s, np.outer(nod, [0, 1, 0]) + noise)
    pitch = analyze_tracks(columns, neutral="none").poses.pitch
    assert pitch[time_s > 10].std() < 0.5 * 0.7
    carrier = np.exp(-2j * np.pi * 4 * time_s) * ((time_s >= 5) & (time_s < 8))
    gain = (pitch @ carrier) / (columns["pitch"] @ carrier)
    assert abs(gain) == pytest.approx(1, abs=0.05)
    assert np.angle(gain) == pytest.approx(0, abs=0.03)


def test_smoothing_leaves_noise_free_motion_unchanged(analyze_tracks):
    angles = np.outer(compute_oscillation(TIME_S, 0, 0.2, 2, 40), [1, 0.3, 0])
    poses = analyze_tracks(build_columns(TIME_S, angles), neutral="none").poses
    assert_allclose(get_angles(poses)[10:-10], angles[10:-10], atol=0.5)


def test_auto_neutral_is_each_persons_mode(analyze_tracks):
    holds = [(start_s, start_s + 2, (yaw, 0, 0)) for start_s, yaw in ((0, 45), (2, 60), (4, 75))]
    result = analyze_tracks(
        build_columns(TIME_S, hold_poses(TIME_S, *holds, base=(20, -10, 3)), 0),
        build_columns(TIME_S, (-179, 5, 0), 1),
    )
    assert_allclose(get_angles(result.poses[result.poses.time_s > 7]), 0, atol=0.2)


def test_neutral_range_falls_back_with_notice_for_absent_person(analyze_tracks):
    tracks = (
        build_columns(TIME_S, hold_poses(TIME_S, (1, 3, (40, 0, 0))), 0),
        build_columns(TIME_S, (10, 0, 0), 1, keep=TIME_S > 5),
    )
    result = analyze_tracks(*tracks, neutral="1.5:2.5")
    assert_allclose(result.poses.yaw[-2:], [-40, 0], atol=0.1)
    assert "'1' is not visible from 1.5 to 2.5 s" in result.notices[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neutral": "5:2"}, "neutral must be"),
        ({"neutral": "middle"}, "neutral must be"),
        ({"neutral": (60, 70)}, "no head is visible from 60 to 70"),
        ({"max_gap": -1}, "max_gap must be"),
        ({"min_strokes": 1}, "min_strokes must be"),
        ({"min_frequency": 6}, "max_frequency must exceed"),
    ],
)
def test_invalid_option_is_named(options, message, analyze_tracks):
    with pytest.raises(UsageError, match=message):
        analyze_tracks(build_columns(TIME_S, 0), **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,time_s,yaw,pitch\na.jpg,,1,2", "analysis needs heads in a video"),
        ("source,yaw,pitch\na.jpg,1,2", "no 'time_s' column"),
        (
            "source,time_s,yaw,pitch\na,0,1,2\na,0,3,4",
            "line 3: .* two heads with the same track_id",
        ),
    ],
)
def test_unsuitable_table_names_cause(content, message, tmp_path):
    (tmp_path / "table.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        headwise.analyze(tmp_path / "table.csv")


def test_camera_rotation_does_not_change_relative_angles(analyze_tracks):
    angles = hold_poses(TIME_S, (2, 4, (50, -20, 10)), base=(10, 5, 0))
    rotated = angles_to_rotation((30, -25, 8)) * angles_to_rotation(angles)
    expected = analyze_tracks(build_columns(TIME_S, angles)).poses
    actual = analyze_tracks(build_columns(TIME_S, headwise.geometry.angles_from_rotation(rotated)))
    assert_allclose(get_angles(actual.poses), get_angles(expected), atol=0.1)


def test_frames_give_same_result_as_their_table(tmp_path):
    angles = hold_poses(TIME_S, (2, 4, (50, 0, 0)))
    path = write_table(tmp_path / "table.csv", build_columns(TIME_S, angles, keep=FRAMES != 9))
    expected, actual = headwise.analyze(path), headwise.analyze(headwise.read_table(path))
    assert actual.poses.dtype == expected.poses.dtype
    assert_array_equal(get_angles(actual.poses), get_angles(expected.poses))
    assert_array_equal(actual.events.start_s, expected.events.start_s)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([0.5, 5, 30, 240]))
def test_any_table_keeps_its_rows_and_saves(analyze_tracks, tmp_path, seed, count, frame_rate):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.choice([0, 1, 1, 1, 1, 3, 50], count)) / frame_rate
    tracks = [
        build_columns(
            time_s,
            rng.uniform(-1, 1, (count, 3)) * (180, 90, 180) * rng.choice([0, 0.05, 1]),
            track_id,
            keep=rng.random(count) < (0.7 if track_id else 1),
            uncertainty=rng.choice([0, 6, 6, 50, np.nan], count),
        )
        for track_id in range(3)
    ]
    result = analyze_tracks(*tracks)
    keys = list(zip(result.poses.frame.tolist(), result.poses.track_id.tolist(), strict=True))
    assert keys == sorted(set(keys))
    assert set(keys) >= {
        key for track in tracks for key in zip(track["frame"], track["track_id"], strict=True)
    }
    assert (result.events.end_s >= result.events.start_s).all()
    result.save(tmp_path / "out", overwrite=True)
