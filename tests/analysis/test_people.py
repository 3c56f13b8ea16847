from pathlib import Path

import numpy as np
import pytest
from synthetic_images import write_clip
from synthetic_traces import build_columns, create_times, generate_conversation, write_table

import headwise

TIME_S, ANGLES = generate_conversation(0, 10, 30)


def create_track(track_id, start_s, end_s, x, angles=ANGLES, **columns):
    keep = (start_s <= TIME_S) & (end_s > TIME_S)
    return build_columns(TIME_S, angles, track_id, keep=keep, x=float(x), **columns)


def get_names(result):
    rows = result.poses[result.poses.track_id >= 0]
    return dict(zip(rows.track_id.tolist(), rows.person, strict=True))


def test_listed_name_does_not_merge_with_unlisted_id(analyze_tracks):
    tracks = create_track(0, 0, 10, 0), create_track(1, 12, 30, 0)
    result = analyze_tracks(*tracks, people="track_id,person\n0,1\n")
    assert get_names(result) == {0: "1", 1: "id 1"}
    assert result.count_people() == {"people": 1, "tracks": 1}


def test_names_that_differ_in_case_are_one_person(analyze_tracks):
    tracks = create_track(0, 0, 10, 0), create_track(1, 12, 30, 0)
    result = analyze_tracks(
        *tracks,
        people="track_id,person\n0,Child\n1,child\n",
        targets="target,yaw,pitch,radius,person\ntoy,0,0,20,CHILD\n",
    )
    assert (result.movement.person.tolist(), result.notices) == (["Child"], [])


def test_concatenated_camera_recordings_stay_separate(tmp_path):
    time_s = create_times(4)
    parts = [
        write_table(tmp_path / "part.csv", build_columns(time_s + delay_s, 0, source="camera 0"))
        .read_text()
        .splitlines(keepends=True)
        for delay_s in (0, 0.011)
    ]
    (tmp_path / "table.csv").write_text("".join(parts[0] + parts[1][1:]))
    (tmp_path / "people.csv").write_text("track_id,person,source\n0,Ben,camera 0 (2)\n")
    movement = headwise.analyze(tmp_path / "table.csv", tmp_path / "people.csv").movement
    assert movement[["source", "person"]].tolist() == [("camera 0", "0"), ("camera 0 (2)", "Ben")]


def test_table_sorted_by_track_is_one_recording(tmp_path):
    path = write_table(tmp_path / "table.csv", create_track(0, 0, 9, 0), create_track(1, 0, 9, 300))
    header, *rows = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, *rows[::2], *rows[1::2]]))
    assert set(headwise.analyze(path).movement.source) == {"clip.mp4"}


def test_person_count_joins_tracks_by_seat_and_drops_poster(analyze_tracks, tmp_path):
    tracks = [
        create_track(0, 0, 10, 500),
        create_track(1, 0, 14, 100),
        create_track(2, 0, 30, 900, angles=0),
        create_track(3, 17, 30, 490),
        create_track(4, 16, 24, 120),
        create_track(5, 27, 30, 280),
    ]
    result = analyze_tracks(*tracks, person_count=2)
    result.save(tmp_path / "out")
    assert (tmp_path / "out/people.csv").read_text().splitlines() == [
        "track_id,person,doubtful",
        "0,person 2,0",
        "1,person 1,0",
        "2,,1",
        "3,person 2,0",
        "4,person 1,0",
        "5,person 1,1",
    ]
    assert "ids 5 have a doubtful person" in result.notices[0]
    repeated = headwise.analyze(tmp_path / "table.csv", tmp_path / "out/people.csv")
    assert get_names(repeated) == get_names(result)


def test_person_count_follows_appearance_when_people_swap_seats(analyze_tracks, tmp_path):
    frame = np.full((96, 192, 3), 120, np.uint8)
    frame[:44, :96] = frame[44:, 96:] = 40
    frame[44:, :96] = frame[:44, 96:] = 220
    source = str(tmp_path / "clip.mp4")
    write_clip(Path(source), [frame] * 50 + [np.roll(frame, 96, axis=1)] * 50)
    box = {"source": source, "y": 20.0, "w": 20.0, "h": 24.0}
    spans = [(0, 0.8, 38), (0, 0.8, 134), (2.1, 3, 38), (2.1, 3, 134)]
    tracks = [create_track(track_id, *span, **box) for track_id, span in enumerate(spans)]
    names = get_names(analyze_tracks(*tracks, person_count=2))
    assert names[0] == names[3] != names[1] == names[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"person_count": 0}, "person_count must"), ({"person_count": 1, "people": ""}, "either")],
)
def test_invalid_person_count_names_cause(options, message, analyze_tracks):
    with pytest.raises(headwise.UsageError, match=message):
        analyze_tracks(create_track(0, 0, 5, 0), **options)
