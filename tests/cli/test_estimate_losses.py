"""Lost frames and dropped streams give exit status 1 and a time range."""

import http.server
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import cv2
import pytest
from run_helpers import interrupt_after, read_csv, read_tree
from synthetic_images import create_walking_frames, write_clip


@pytest.fixture
def stream_url():
    """Serve MJPEG on the loopback interface, and drop the first connection after 30 frames."""
    jpeg = cv2.imencode(".jpg", create_walking_frames()[0])[1].tobytes()
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
    frame_counts = [30]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                for _ in range(frame_counts.pop() if frame_counts else 3000):
                    self.wfile.write(part + jpeg + b"\r\n")
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{server.server_port}/camera?token=secret"
        server.shutdown()


def test_lost_frames_keep_the_other_rows(command):
    path = write_clip(
        Path("damaged.mkv"), create_walking_frames() * 3, codec="mjpeg", pix_fmt="yuvj420p"
    )
    with av.open(path) as container:
        positions = [packet.pos for packet in container.demux() if packet.size]
    content = bytearray(path.read_bytes())
    content[positions[20] - 20 : positions[23]] = bytes(positions[23] - positions[20] + 20)
    path.write_bytes(content)
    result = command("estimate", path, "-o", "t.csv", "--overlay", "o.mp4")
    assert result.status == 1
    assert re.search(r"damaged\.mkv: .*lost from 0\.[78]\d to ", result.err)
    assert read_csv("t.csv")[-1]["frame"] == "59"
    assert Path("o.mp4").exists()


def test_dropped_stream_is_reported_and_resume_appends(command, stream_url, monkeypatch):
    result = command("estimate", stream_url, "-o", "t.csv", "--end", 2.5)
    assert result.status == 1
    assert re.search(r"headwise: http://127.* from [\d.]+ to [\d.]+ s", result.err)
    first_rows = read_csv("t.csv")
    interrupt_after(monkeypatch, 1)
    command("estimate", f"{stream_url}2", "-o", "t.csv", "--end", 2.5, "--resume")
    assert read_csv("t.csv")[:-1] == first_rows
    assert "secret" not in f"{result.err}{read_tree()}"
