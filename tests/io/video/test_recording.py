"""Video formats, orientation and pixels."""

import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from numbered_clips import read_all
from PIL import Image
from synthetic_images import create_walking_frames, write_clip

import headwise
from headwise.io.frames import FrameRange
from headwise.io.reading import read_frame_size, read_frames, read_indexed_frames
from headwise.io.sources import create_file_source

FRAMES = create_walking_frames()[:6]


def assert_matches_frames(path, expected_frames=FRAMES):
    for colour in (False, True):
        frames, error = read_all(path, colour)
        assert error is None
        assert [frame.index for frame in frames] == list(range(len(expected_frames)))
        assert frames[-1].time_s == pytest.approx((len(expected_frames) - 1) / 25, abs=2e-3)
        rgb = np.ascontiguousarray(expected_frames[-1])
        expected = rgb if colour else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        # Leaving limited-range luma unexpanded gives a mean error of 7.
        assert cv2.absdiff(frames[-1].pixels, expected).mean() < 3


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.MOV", "h264", "yuv420p"),
        ("a.mkv", "h264", "yuv444p"),
        ("a.mts", "h264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.mkv", "ffv1", "bgr0"),
        ("a.mkv", "ffv1", "gbrp16le"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("ten bits [1].mp4", "hevc", "yuv420p10le"),
    ],
)
def test_formats_decode_to_full_range_pixels(tmp_path, name, codec, pix_fmt):
    assert_matches_frames(write_clip(tmp_path / name, FRAMES, None, codec, pix_fmt))


def test_animated_gif_is_read_as_video(tmp_path):
    images = [Image.fromarray(frame).quantize() for frame in FRAMES]
    first, *rest = images
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=40)
    assert_matches_frames(
        tmp_path / "a.gif", [np.asarray(image.convert("RGB")) for image in images]
    )


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_display_matrix_is_applied_with_its_flip(tmp_path, quarter_turns, is_mirrored):
    # A player rotates counter-clockwise and then flips, so store the inverse.
    stored = [
        np.rot90(frame[:, ::-1] if is_mirrored else frame, -quarter_turns) for frame in FRAMES
    ]
    path = write_clip(
        tmp_path / "a.mp4",
        stored,
        prepare=lambda stream: stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored),
    )
    assert_matches_frames(path)


def test_display_matrix_of_any_angle_is_applied(tmp_path):
    path = write_clip(
        tmp_path / "a.mp4", FRAMES, prepare=lambda stream: stream.set_display_rotation(30)
    )
    rotated = [Image.fromarray(frame).rotate(30, Image.Resampling.BILINEAR) for frame in FRAMES]
    assert_matches_frames(path, [np.asarray(image) for image in rotated])


def test_non_square_pixels_and_odd_sizes(tmp_path):
    def set_pixel_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(320, 213)

    expected = [frame[:239] for frame in FRAMES]
    narrow = [cv2.resize(frame, (213, 239), interpolation=cv2.INTER_AREA) for frame in expected]
    path = write_clip(tmp_path / "a.mp4", narrow, pix_fmt="yuv444p", prepare=set_pixel_aspect_ratio)
    assert_matches_frames(path, expected)
    assert read_frame_size(create_file_source(str(path))) == (320, 239)


def test_resolution_change_delivers_every_frame(tmp_path):
    large = write_clip(tmp_path / "large.ts", FRAMES).read_bytes()
    small = write_clip(tmp_path / "small.ts", [frame[::2, ::2] for frame in FRAMES]).read_bytes()
    (tmp_path / "a.ts").write_bytes(large + small + large)
    frames, error = read_all(tmp_path / "a.ts", colour=True)
    assert ([len(frame.pixels) for frame in frames], error) == (
        [240] * 6 + [120] * 6 + [240] * 6,
        None,
    )


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_is_clockwise(tmp_path, degrees):
    source = create_file_source(str(write_clip(tmp_path / "a.mp4", FRAMES)))
    (upright,) = read_indexed_frames(source, [5], False)
    (indexed,) = read_indexed_frames(source, [5], False, rotate=degrees)
    *_, last = read_frames(source, FrameRange(), False, rotate=degrees)
    np.testing.assert_array_equal(indexed.pixels, np.rot90(upright.pixels, -degrees // 90))
    np.testing.assert_array_equal(last.pixels, indexed.pixels)


def test_overlay_keeps_variable_frame_rate_and_plays_in_browsers(tmp_path):
    times = [0, 0.01, 0.13, 0.2, 0.31, 0.33]
    overlay_path = tmp_path / "overlay.mp4"
    list(headwise.estimate(write_clip(tmp_path / "a.mp4", FRAMES, times), overlay=overlay_path))
    with av.open(overlay_path) as overlay:
        codec = overlay.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert [frame.time for frame in overlay.decode()] == pytest.approx(times, abs=1e-4)
    content = overlay_path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_audio_only_file_is_rejected(tmp_path):
    with av.open(tmp_path / "sound.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*stream.encode(silence), *stream.encode()])
    assert "no video stream" in read_all(tmp_path / "sound.mp4")[1]


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
def test_playlist_opens_no_connection(tmp_path, name):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        (tmp_path / name).write_text(playlist)
        assert "not a photo or video" in read_all(tmp_path / name)[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
