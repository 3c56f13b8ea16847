"""Frame indices and times: outliers, clock restarts, --start, and lost frames."""

import re

import av
import numpy as np
import pytest
from numbered_clips import (
    get_positions,
    read_all,
    read_number,
    shift_timestamp,
    write_numbered_clip,
)

from headwise.io.reading import read_frames_at
from headwise.io.sources import create_file_source
from headwise.io.video import decoding

FORMATS = [
    ("mp4", "h264", 2),
    ("mkv", "h264", 0),
    ("mkv", "h264", 3),
    ("ts", "h264", 0),
    ("mts", "h264", 3),
    ("avi", "h264", 2),
    ("avi", "mjpeg", 0),
    ("avi", "mpeg4", 2),
    ("mpg", "mpeg2video", 2),
    ("h264", "h264", 2),
]


def assert_start_changes_nothing(path, starts):
    all_frames, _ = read_all(path)
    for start in starts:
        frames, _ = read_all(path, start=start)
        expected = [frame for frame in all_frames if frame.time_s >= start]
        assert expected
        assert get_positions(frames) == get_positions(expected)


def assert_is_intact(frames, count, rate=25):
    assert [frame.index for frame in frames] == list(range(count))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(count) / rate, abs=1e-3)


def erase_bytes(path, fraction, length):
    content = bytearray(path.read_bytes())
    start = int(fraction * len(content))
    content[start : start + length] = bytes(length)
    damaged_path = path.with_stem("damaged")
    damaged_path.write_bytes(content)
    return damaged_path


@pytest.fixture
def decoded_frames(monkeypatch):
    """The frames that leave the decoder, whether or not they are in the requested range."""
    frames = []
    take_timestamp = decoding.RecordingDecoder._take_timestamp

    def record_frame(decoder, frame):
        frames.append(frame.pts)
        return take_timestamp(decoder, frame)

    monkeypatch.setattr(decoding.RecordingDecoder, "_take_timestamp", record_frame)
    return frames


@pytest.mark.parametrize(("suffix", "codec", "b_frames"), FORMATS)
def test_frame_range_keeps_indices_times_and_pixels(tmp_path, suffix, codec, b_frames):
    path = write_numbered_clip(tmp_path / f"clip.{suffix}", 120, codec, b_frames)
    all_frames, error = read_all(path)
    assert error is None
    assert [read_number(frame) for frame in all_frames] == [frame.index for frame in all_frames]
    assert np.diff([frame.time_s for frame in all_frames]) == pytest.approx([0.04] * 119, abs=1e-3)
    for start, threads in [(0.38, 1), (3.1, 1), (3.58, 3)]:
        frames, error = read_all(path, threads=threads, start=start, end=start + 0.8, stride=3)
        expected = [frame for frame in all_frames if start <= frame.time_s < start + 0.8][::3]
        assert (get_positions(frames), error) == (get_positions(expected), None)
        assert [read_number(frame) for frame in frames] == [frame.index for frame in expected]
    assert "before 9 s" in read_all(path, start=9)[1]


def test_start_skips_decoding(tmp_path, decoded_frames):
    frames, _ = read_all(write_numbered_clip(tmp_path / "clip.mp4", 250, b_frames=2), start=9.7)
    assert [read_number(frame) for frame in frames] == list(range(243, 250))
    assert len(decoded_frames) < 50


def test_read_frames_at_decodes_only_near_each_time(tmp_path, decoded_frames):
    source = create_file_source(str(write_numbered_clip(tmp_path / "clip.mkv", 250, b_frames=2)))
    frames = list(read_frames_at(source, [9.0, 0.1, 5.0, 5.0, 60.0], colour=False))
    assert [(frame.index, read_number(frame)) for frame in frames] == [
        (index, index) for index in (3, 125, 125, 225)
    ]
    assert len(decoded_frames) < 100


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("offset_s", [3600, -3600, 1.01, -1.01, 0.2, -0.2])
def test_timestamp_outlier_affects_no_other_frame(tmp_path, b_frames, offset_s):
    clean = write_numbered_clip(
        tmp_path / "clean.ts", 80, "h264", b_frames, output_ts_offset="7200"
    )
    for frame_index in (0, 1, 20, 49, 50, 78):
        if frame_index == 0 and -30 < offset_s < 0:
            continue  # This is indistinguishable from a pause after the first frame.
        path = shift_timestamp(clean, tmp_path / "outlier.ts", frame_index, offset_s)
        frames, error = read_all(path)
        assert error is None
        assert_is_intact(frames, 80)
        frames_in_range, _ = read_all(path, start=2.1, end=3)
        assert get_positions(frames_in_range) == get_positions(frames[53:75])


@pytest.mark.parametrize("b_frames", [0, 3])
def test_concatenated_recordings_continue_in_time(tmp_path, b_frames):
    segments = [
        write_numbered_clip(tmp_path / f"{count}.ts", count, b_frames=b_frames).read_bytes()
        for count in (95, 120, 60)
    ]
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(segments))
    frames, error = read_all(path)
    assert error is None
    assert_is_intact(frames, 275)
    assert_start_changes_nothing(path, [3, 4.1, 7.5, 10.5])
    assert read_number(read_all(path, start=8)[0][0]) == 200 - 95


def test_pause_between_concatenated_recordings_is_not_a_loss(tmp_path):
    first = write_numbered_clip(tmp_path / "first.ts", 45)
    second = write_numbered_clip(tmp_path / "second.ts", 45, output_ts_offset="20")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    frames, error = read_all(first)
    assert (get_positions(frames)[45], error) == ((45, 20), None)


def test_raw_stream_uses_frame_rate_of_its_header(tmp_path):
    frames, _ = read_all(write_numbered_clip(tmp_path / "raw.h264", 60, rate=12))
    assert_is_intact(frames, 60, rate=12)


def test_time_starts_at_first_timestamp(tmp_path):
    path = write_numbered_clip(tmp_path / "late.mkv", 20, times=7 + np.arange(20) / 25)
    assert_is_intact(read_all(path)[0], 20)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("b_frames", [0, 2])
def test_variable_frame_rate_and_pauses_are_not_losses(tmp_path, suffix, b_frames):
    steps = np.random.default_rng(0).integers(10, 120, 119)
    steps[[30, 59, 77]] = 4000
    times = np.cumsum([0, *steps]) / 1000
    path = write_numbered_clip(tmp_path / f"clip.{suffix}", 120, "h264", b_frames, times)
    frames, error = read_all(path)
    assert (get_positions(frames), error) == (list(enumerate(times)), None)
    assert_start_changes_nothing(path, [times[57], times[60] - 1, times[112]])


@pytest.mark.parametrize(
    ("suffix", "codec", "b_frames"),
    [
        ("mkv", "h264", 0),
        ("mkv", "h264", 3),
        ("mts", "h264", 0),
        ("mts", "h264", 3),
        ("mp4", "h264", 2),
        ("avi", "mjpeg", 0),
        ("mov", "mjpeg", 0),
    ],
)
def test_lost_frames_are_reported_and_later_ones_keep_their_index(
    tmp_path, suffix, codec, b_frames
):
    clean = write_numbered_clip(tmp_path / f"clean.{suffix}", 120, codec, b_frames)
    for fraction in np.random.default_rng(0).uniform(0.2, 0.6, 4):
        path = erase_bytes(clean, fraction, 8000)
        frames, error = read_all(path)
        assert [frame.index for frame in frames] == [round(25 * frame.time_s) for frame in frames]
        assert (frames[-1].index, read_number(frames[-1])) == (119, 119)
        lost_indices = sorted(set(range(120)) - {frame.index for frame in frames})
        loss = re.match(r"(\d+) frames? lost from ([\d.]+)[^;]* to ([\d.]+) s", error)
        expected = [len(lost_indices), lost_indices[0] / 25, (lost_indices[-1] + 1) / 25]
        assert [float(value) for value in loss.groups()] == pytest.approx(expected)
        last_frames, error = read_all(path, start=4.5)
        assert (get_positions(last_frames), error) == (get_positions(frames[-7:]), None)
        assert read_all(path, end=0.5)[1] is None


def test_command_exits_with_1_after_writing_rows_of_damaged_video(tmp_path, command):
    result = command("estimate", erase_bytes(write_numbered_clip(tmp_path / "a.mkv"), 0.5, 4000))
    assert result.status == 1
    assert re.search(r"damaged\.mkv: \d+ frames lost from 2\.\d\d to [\d.]+ s", result.err)
    assert result.rows[-1]["frame"] == "119"


@pytest.mark.parametrize(
    ("name", "options"), [("a.mkv", {}), ("a.avi", {}), ("a.mp4", {"movflags": "faststart"})]
)
def test_truncated_file_yields_its_frames_and_then_raises(tmp_path, name, options):
    path = write_numbered_clip(tmp_path / name, 20, "mjpeg", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, error = read_all(path)
    assert len(frames) > 4
    assert f"truncated after frame {frames[-1].index}," in error


def test_recording_that_starts_within_a_gop_is_not_damaged(tmp_path):
    path = write_numbered_clip(tmp_path / "clip.ts", 80)
    with av.open(path) as container:
        position = [packet.pos for packet in container.demux()][4]
    path.write_bytes(path.read_bytes()[position:])
    frames, error = read_all(path)
    assert (frames[0].index, read_number(frames[0]), len(frames), error) == (0, 10, 70, None)
    assert_start_changes_nothing(path, [2.5])
