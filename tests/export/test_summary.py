from headwise.export.summary import Summary


def summarize_frames(frames):
    summary = Summary()
    for frame in frames:
        summary.add(frame)
    return summary


def test_frames_are_weighted_by_their_duration(create_frame):
    timeline = [(0, {3: 60}), (3, {3: -30}), (4, {}), (9, {})]
    frames = [create_frame(index, yaws, time_s) for index, (time_s, yaws) in enumerate(timeline)]
    assert summarize_frames(frames).format_csv().splitlines() == [
        "source,track_id,seconds,left,ahead,right,down,level,up,away",
        "clip.mp4,3,4.0,0.25,0.0,0.75,0.0,0.0,1.0,0.0",
    ]


def test_facing_away_is_neither_left_nor_right(create_frame):
    frames = [create_frame(index, {0: yaw}) for index, yaw in enumerate([80, 179, -179, -100])]
    (row,) = summarize_frames(frames).compute_rows()
    assert (row["left"], row["right"], row["away"], row["seconds"]) == (0, 0.25, 0.75, 0.4)


def test_people_and_interleaved_sources_are_counted_separately(create_frame):
    summary = summarize_frames(
        create_frame(index, {0: 0, 1: 40}, source=source)
        for index in range(10)
        for source in ("a.mp4", "=b.mp4")
    )
    rows = summary.compute_rows()
    assert [(row["seconds"], row["right"]) for row in rows] == [(1, 0), (1, 1)] * 2
    assert summary.compute_rows() == rows
    assert "\n./=b.mp4," in summary.format_csv()


def test_omitted_frames_are_not_counted_but_a_stride_is(create_frame):
    for indices, expected_s in [([*range(5), *range(200, 205)], 1), (range(0, 300, 30), 30)]:
        (row,) = summarize_frames(create_frame(index, {0: 0}) for index in indices).compute_rows()
        assert row["seconds"] == expected_s
