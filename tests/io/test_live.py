"""Cameras and network streams, against a fake device and servers on loopback."""

import functools
import http.server
import itertools
import re
import socketserver
import struct
import threading
import time
from contextlib import closing, suppress

import av
import cv2
import numpy as np
import pytest
from loopback_server import serve
from numbered_clips import create_numbered_frames, read_all, read_number, write_numbered_clip

from headwise.errors import MediaError
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.live import iter_latest_frames
from headwise.io.reading import read_frames
from headwise.io.sources import find_sources
from headwise.io.video import container, streams
from headwise.io.video.timestamps import LiveTimeline

JPEGS = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in create_numbered_frames(250)]


@pytest.fixture(autouse=True)
def shorten_reconnect_interval(monkeypatch):
    monkeypatch.setattr(streams, "RECONNECT_INTERVAL_S", 0.02)


def create_mjpeg_handler(connections, send_times=None, stall_s=0):
    """Serve the frame indices of each item of `connections` at 10 per second, and then HTTP 503."""
    remaining_connections = iter(connections)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            indices = next(remaining_connections, None)
            if indices is None:
                self.wfile.write(b"HTTP/1.0 503 Service Unavailable\r\n\r\n")
                return
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n"
            )
            with suppress(ConnectionError):
                for index in indices:
                    header = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                    if send_times is not None:
                        send_times[index] = time.time()
                    self.wfile.write(header % len(JPEGS[index]) + JPEGS[index] + b"\r\n")
                    time.sleep(0.1)
            time.sleep(stall_s)

    return Handler


def create_rtsp_handler(clip_path):
    """Serve a raw H.264 clip over RTSP. UDP is accepted but never sent, as behind a firewall."""
    with av.open(clip_path) as clip:
        access_units = [bytes(packet) for packet in clip.demux() if packet.size]

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            is_interleaved = False
            with suppress(ConnectionError):
                while request := b"".join(itertools.takewhile(bytes.strip, self.rfile)).decode():
                    is_interleaved |= "interleaved" in request
                    self.send_response(request)
                    if request.startswith("PLAY") and is_interleaved:
                        self.send_frames()
                        return

        def send_response(self, request):
            body = ""
            if request.startswith("DESCRIBE"):
                body = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
            echoed = "".join(re.findall(r"(?:CSeq|Transport): .*\r\n", request))
            headers = f"{echoed}Session: 1\r\nContent-Length: {len(body)}\r\n"
            self.wfile.write(f"RTSP/1.0 200 OK\r\n{headers}\r\n{body}".encode())

        def send_frames(self):
            sequence_numbers = itertools.count()
            for index, access_unit in enumerate(access_units):
                for nal_unit in re.split(b"\0?\0\0\1", access_unit)[1:]:
                    header = (0x80, 96, next(sequence_numbers), 90_000 + 3600 * index, 1)
                    packet = struct.pack(">BBHII", *header) + nal_unit
                    self.wfile.write(b"$\0" + len(packet).to_bytes(2) + packet)
                time.sleep(0.04)

    return Handler


def test_recording_at_url_is_read_whole_and_credentials_are_hidden(tmp_path):
    write_numbered_clip(tmp_path / "a.mkv", 20)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serve(handler) as address:
        url = f"http://me:secret@{address}/a.mkv?token=secret"
        frames, error = read_all(url)
        _, missing_error = read_all(url.replace("a.mkv", "b.mkv"))
    assert ([read_number(frame) for frame in frames], error) == (list(range(20)), None)
    assert frames[0].unix_time_s is None
    assert find_sources(url).items[0].name == f"http://{address}/a.mkv"
    assert "404" in missing_error
    assert "secret" not in missing_error


def test_recording_without_length_is_not_replayed(tmp_path):
    content = write_numbered_clip(tmp_path / "a.ts", 60, rate=1).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + content)

    with serve(Handler) as address:
        frames, error = read_all(f"http://{address}/a.ts")
    assert (frames[-1].index, read_number(frames[-1]), error) == (59, 59, None)


def test_mjpeg_stream_is_timed_by_the_clock():
    send_times = {}
    with serve(create_mjpeg_handler([range(250)], send_times)) as address:
        frames, error = read_all(f"http://{address}/", end=2)
    assert error is None
    # FFmpeg's own timestamps assume 25 frames per second, which would give 50 frames.
    assert 5 < frames[-1].index < 30
    delays = [frame.unix_time_s - send_times[read_number(frame)] for frame in frames]
    assert 0 <= np.median(delays) < 0.5
    assert np.ptp([frame.unix_time_s - frame.time_s for frame in frames]) < 0.5


@pytest.mark.parametrize(("stall_s", "cause"), [(0, "closed the connection"), (60, "stalled")])
def test_dropped_stream_reconnects_and_reports_the_gap(monkeypatch, caplog, stall_s, cause):
    monkeypatch.setattr(container, "NETWORK_TIMEOUT_S", 1.5)
    dropouts = []
    with serve(create_mjpeg_handler([range(6), None, range(100, 250)], None, stall_s)) as address:
        (source,) = find_sources(f"http://{address}/").items
        with closing(read_frames(source, FrameRange(), False, on_error=dropouts.append)) as reader:
            frames = list(itertools.takewhile(lambda frame: read_number(frame) < 106, reader))
    assert read_number(frames[0]) < 6 < read_number(frames[-1])
    assert (np.diff([frame[:2] for frame in frames], axis=0) > 0).all()
    (dropout,) = dropouts
    assert re.fullmatch(rf"frames lost from [\d.]+ to [\d.]+ s \(.*{cause}\)", dropout.reason)
    assert "reconnecting for up to 30 s" in caplog.text
    assert "reconnected at" in caplog.text


def test_reconnecting_stops_after_timeout(monkeypatch):
    monkeypatch.setattr(streams, "RECONNECT_TIMEOUT_S", 0.2)
    with serve(create_mjpeg_handler([range(4)])) as address:
        frames, error = read_all(f"http://{address}/")
    assert read_number(frames[-1]) == 3
    assert re.fullmatch(r"connection lost at .* not restored within 0.2 s", error)


def test_rtsp_works_without_udp_and_keeps_its_timestamps(tmp_path):
    with serve(create_rtsp_handler(write_numbered_clip(tmp_path / "a.h264", 250))) as address:
        frames, error = read_all(f"rtsp://{address}/camera", end=1.5)
    assert error is None
    assert read_number(frames[-1]) == frames[-1].index
    assert frames[-1].time_s == pytest.approx(frames[-1].index / 25, abs=0.1)
    assert frames[-1].index > 30


def test_rtsps_opens_only_with_trusted_certificate(tmp_path, tls_server, monkeypatch):
    handler = create_rtsp_handler(write_numbered_clip(tmp_path / "a.h264", 100))
    with serve(handler, tls_server.context) as address:
        assert "set SSL_CERT_FILE" in read_all(f"rtsps://{address}/camera")[1]
        monkeypatch.setenv("SSL_CERT_FILE", str(tls_server.certificate_path))
        frames, error = read_all(f"rtsps://{address}/camera", end=0.2)
    assert (read_number(frames[-1]), error) == (frames[-1].index, None)


@pytest.mark.parametrize("offset_s", [3600, -3600, 0.5, -0.5])
def test_live_timestamp_outlier_shifts_no_later_frame(offset_s):
    timeline = LiveTimeline()
    timestamps = 100 + np.arange(40) / 25
    timestamps[10] += offset_s
    times = [timeline.advance(stamp, 7 + index / 25) for index, stamp in enumerate(timestamps)]
    assert (np.diff(times) > 0).all()
    assert times[25:] == pytest.approx(np.arange(25, 40) / 25)


def test_slow_consumer_gets_latest_frame_and_then_the_error():
    resume_event, finished_event = threading.Event(), threading.Event()

    def generate_frames():
        yield DecodedFrame(0, 0, None)
        resume_event.wait()
        yield from (DecodedFrame(index, 0, None) for index in range(1, 9))
        finished_event.set()
        raise MediaError("unplugged")

    frames = iter_latest_frames(generate_frames(), threading.Event())
    assert next(frames).index == 0
    resume_event.set()
    finished_event.wait()
    assert next(frames).index == 8
    with pytest.raises(MediaError, match="unplugged"):
        next(frames)


def test_camera_is_opened_in_calling_thread_and_released(monkeypatch):
    opening_threads, properties, released_event = [], {}, threading.Event()

    class FakeCapture:
        def __init__(self, device_index):
            self.isOpened = lambda: device_index == 0
            self.set = properties.__setitem__
            self.release = released_event.set
            opening_threads.append(threading.current_thread())

        def read(self):
            time.sleep(0.005)
            return True, np.full((8, 8, 3), (255, 0, 0), np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    (source,) = find_sources(0).items
    with closing(read_frames(source, FrameRange(), colour=True, camera_size=(1280, 720))) as frames:
        first, second = next(frames), next(frames)
    assert first.pixels[0, 0].tolist() == [0, 0, 255]
    assert second.time_s > first.time_s
    assert first.unix_time_s == pytest.approx(time.time(), abs=30)
    assert opening_threads == [threading.current_thread()]
    assert properties == {cv2.CAP_PROP_FRAME_WIDTH: 1280, cv2.CAP_PROP_FRAME_HEIGHT: 720}
    assert released_event.wait(30)
    assert read_all("3") == ([], "not found, in use, or not allowed")
