"""A real server, its clients, and a real browser whose camera is a clip.

benchmarks/serve.py uses them too.
"""

import json
import os
import shutil
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from headwise.geometry import BoxTransform, Poses, to_grey
from headwise.io.images import read_image
from headwise.pipeline import PipelineConfig
from headwise.web import LocalServer, create_app
from headwise.web.camera_endpoint import FRAME_HEADER

PORTRAIT_PATH = Path(get_sample_data("grace_hopper.jpg", asfileobj=False))
WIDTH, HEIGHT = 640, 480
TIMEOUT_S = 60


class ScriptedModel:
    """Gives every head the pose in `angles`."""

    box_style = BoxTransform()
    angles = 0, 0, 0

    def predict(self, image, xywh):
        angles = np.full((len(xywh), 3), self.angles, float)
        return Poses(angles, np.full(len(xywh), 6.0), np.full(len(xywh), 0.2))


def render_scene(roll=0.0, x_offset=0.0):
    """Return a camera frame with the portrait's face rotated clockwise and moved right."""
    face_x, face_y = 265, 215
    transform = cv2.getRotationMatrix2D((face_x, face_y), -roll, 0.7)
    transform[:, 2] += (WIDTH / 2 + x_offset - face_x, HEIGHT * 0.45 - face_y)
    portrait = read_image(PORTRAIT_PATH, colour=True)
    return cv2.warpAffine(portrait, transform, (WIDTH, HEIGHT), borderValue=(60, 66, 80))


def render_oscillation(frame_count, amplitude=15.0):
    """Return one period of a head rolling from side to side, so that a clip loops smoothly."""
    rolls = amplitude * np.sin(np.linspace(0, 2 * np.pi, frame_count, endpoint=False))
    return [render_scene(roll, 2 * roll) for roll in rolls]


@contextmanager
def run_server(limits=None, port=0, anonymize=False, **settings):
    """Yield a running server. `settings` are the fields of `PipelineConfig`."""
    server = LocalServer(create_app(PipelineConfig(**settings), limits, anonymize=anonymize), port)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


class Response(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def send_request(port, path, body=None, headers=None):
    """Send a POST request if there is a body, and otherwise a GET request."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def open_socket(port, path, origin=None, **query):
    url = f"ws://127.0.0.1:{port}{path}?{urlencode(query)}"
    return connect(url, origin=origin, proxy=None, max_size=None)


def receive_json(socket):
    return json.loads(socket.recv(timeout=TIMEOUT_S))


def send_message(socket, message):
    """Send bytes as they are or anything else as JSON, and return the response."""
    socket.send(message if isinstance(message, bytes) else json.dumps(message))
    return receive_json(socket)


def encode_frame(image, time_s):
    return FRAME_HEADER.pack(time_s, WIDTH, HEIGHT) + to_grey(image).tobytes()


def find_chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch_chromium(camera_clip_path):
    """Yield a browser whose camera plays a .y4m file, in contexts with the camera permission."""
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera_clip_path}",
        "--deny-permission-prompts",
        "--disable-gpu",
        "--disable-quic",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium(), args=flags) as browser,
    ):
        yield browser
