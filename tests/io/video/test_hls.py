"""TLS and HTTP Live Streaming, against servers on loopback."""

import functools
import http.server
import threading
import time

import numpy as np
import pytest
from loopback_server import serve
from numbered_clips import read_all, read_number, write_numbered_clip

from headwise.io.frames import FrameRange
from headwise.io.video import streams
from headwise.io.video.container import VideoContainer

RATE, SEGMENT_FRAME_COUNT, SEGMENT_COUNT = 100, 10, 20


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """a.m3u8, its segments a0.ts to a19.ts, and a.mkv."""
    directory = tmp_path_factory.mktemp("hls")
    write_numbered_clip(directory / "a.mkv", 20)
    frame_count = SEGMENT_COUNT * SEGMENT_FRAME_COUNT
    write_numbered_clip(
        directory / "a.m3u8", frame_count, rate=RATE, hls_time="0.09", hls_list_size="0"
    )
    return directory


class FileHandler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/moved/"):
            self.wfile.write(b"HTTP/1.0 302 Found\r\nLocation: %s\r\n\r\n" % self.path[6:].encode())
        else:
            super().do_GET()


@pytest.mark.parametrize(
    ("name", "frame_count"), [("a.mkv", 20), ("a.m3u8", 200), ("moved/a.m3u8", 200)]
)
def test_tls_source_opens_only_with_trusted_certificate(
    name, frame_count, directory, tls_server, monkeypatch
):
    with serve(functools.partial(FileHandler, directory=directory), tls_server.context) as address:
        untrusted_frames, untrusted_error = read_all(f"https://{address}/{name}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tls_server.certificate_path))
        frames, error = read_all(f"https://{address}/{name}")
    assert not untrusted_frames
    assert "set SSL_CERT_FILE" in untrusted_error
    assert (list(map(read_number, frames)), error) == (list(range(frame_count)), None)
    assert frames[0].unix_time_s is None


def create_live_handler(directory, windows):
    """List the next range of segments at each request for the playlist; None is an outage."""
    remaining_windows = iter(windows)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.endswith(".m3u8"):
                return super().do_GET()
            window = next(remaining_windows, windows[-1])
            if window is None:
                return self.send_error(503)
            lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{window[0]}"]
            lines += [f"#EXTINF:0.1,\na{index}.ts" for index in window]
            lines += ["#EXT-X-ENDLIST"] * (window is windows[-1])
            text = "\n".join(lines) + "\n"
            self.wfile.write(
                f"HTTP/1.0 200 OK\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
            )
            return None

    return functools.partial(Handler, directory=directory)


@pytest.mark.parametrize(
    ("windows", "expected", "losses"),
    [
        ([range(3), range(1, 4)], [*range(40)], []),
        ([range(3), None, None, None, range(1, 4), range(2, 5)], [*range(50)], []),
        (
            [range(3), None, None, None, range(12, 15), range(13, 16)],
            [*range(30), *range(120, 160)],
            ["frames lost from 0.29 to 1.20 s"],
        ),
    ],
    ids=["broadcast ends", "short outage", "long outage"],
)
def test_live_playlist_yields_each_frame_once_and_reports_losses(
    windows, expected, losses, directory, monkeypatch, caplog
):
    monkeypatch.setattr(streams, "RECONNECT_INTERVAL_S", 0.02)
    errors = []
    with serve(create_live_handler(directory, windows)) as address:
        url = f"http://{address}/live.m3u8"
        reader = streams.StreamReader(url, FrameRange(), False, errors.append, threading.Event())
        frames = list(reader.iter_frames(VideoContainer("live", url=url)))
    assert list(map(read_number, frames)) == expected
    assert [frame.time_s for frame in frames] == pytest.approx(np.divide(expected, RATE))
    assert [error.reason.partition(" (")[0] for error in errors] == losses
    assert ("reconnecting" in caplog.text) == (None in windows)


def test_live_playlist_is_read_as_live_source_at_its_own_pace(directory):
    with serve(create_live_handler(directory, [range(3), range(1, 4)])) as address:
        start_s = time.time()
        frames, error = read_all(f"http://{address}/live.m3u8")
    assert (read_number(frames[-1]), error) == (39, None)
    assert time.time() - start_s > 0.35
    assert frames[0].unix_time_s >= start_s
    assert np.ptp([frame.unix_time_s - frame.time_s for frame in frames]) < 0.2
