"""The ``/live`` WebSocket: camera frames in, tracked heads out.

The server first sends the session's state. It then sends one response to each message:

- to a frame (`FRAME_HEADER`, then grey or RGBA pixels), the frame's `time_s` and `heads`;
- to ``{"model": name}`` or ``{"zero": true or false}``, the state, with a `notice` on failure.

The page sends a frame only after the previous response, so frames never queue. Pixels are not
compressed: on loopback, that costs less than encoding and decoding them.
"""

import json
import struct

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket

from headwise.errors import HeadwiseError, InputError
from headwise.geometry import Camera, Heads
from headwise.geometry.crops import Image
from headwise.tracking import Tracker
from headwise.web.limits import ConcurrencyLimiter, Limits
from headwise.web.messages import Record, accept_connection, build_display_records, receive_message
from headwise.web.registry import ModelRegistry

FRAME_HEADER = struct.Struct("<dHH")
"""The time in seconds on the page's clock, the width and the height."""


class CameraEndpoint:
    """Runs a `CameraSession` for each connection."""

    def __init__(self, registry: ModelRegistry, limits: Limits) -> None:
        self._registry = registry
        self._limiter = ConcurrencyLimiter(limits.max_cameras, "cameras")

    async def handle_connection(self, socket: WebSocket) -> None:
        """Respond to each message until the client disconnects."""
        async with accept_connection(socket):
            with self._limiter.acquire():
                model_name = socket.query_params.get("model", self._registry.default_name)
                session = await run_in_threadpool(CameraSession, self._registry, model_name)
                await socket.send_json(session.get_state())
                while True:
                    message = await receive_message(socket)
                    await socket.send_json(await run_in_threadpool(session.handle_message, message))


class CameraSession:
    """One camera's model, tracks and zero pose."""

    def __init__(self, registry: ModelRegistry, model_name: str) -> None:
        self._registry = registry
        self._zero: list[float] | None = None
        self._load_model(model_name)

    def get_state(self) -> Record:
        """Return the model's name, the zero pose, and whether frames must be in colour."""
        needs_colour = self._tracker.estimator.detector.needs_colour
        return {"model": self._model_name, "zero": self._zero, "needs_color": needs_colour}

    def handle_message(self, message: str | bytes) -> Record:
        """Return the response to a frame or a command; raise `InputError` for an invalid frame."""
        if isinstance(message, bytes):
            return self._process_frame(message)
        try:
            self._execute_command(message)
        except HeadwiseError as error:
            return self.get_state() | {"notice": str(error)}
        return self.get_state()

    def _process_frame(self, message: bytes) -> Record:
        estimator = self._tracker.estimator
        with estimator.thread_limit:
            time_s, pixels = _decode_frame(message)
        heads = self._latest_heads = self._tracker.update(pixels, time_s)
        if not len(heads):
            return {"time_s": time_s, "heads": []}
        records = build_display_records(Camera(zero=self._zero).correct(heads, pixels.shape))
        # The axes are drawn on the face, so neither the zero nor a calibration may rotate them.
        rotations = estimator.camera.compute_apparent_rotation(heads, pixels.shape)
        for record, matrix in zip(records, rotations.as_matrix(), strict=True):
            record["axes"] = matrix.T.round(3).tolist()
        return {"time_s": time_s, "heads": records}

    def _execute_command(self, message: str) -> None:
        try:
            command = json.loads(message)
        except ValueError, RecursionError:
            command = None
        match command:
            case {"model": str(model_name)}:
                self._load_model(model_name)
            case {"zero": True}:
                if not len(self._latest_heads):
                    raise InputError("no head is in view to take as zero")
                self._zero = self._latest_heads.largest().angles[0].tolist()
            case {"zero": False}:
                self._zero = None
            case _:
                raise InputError("a command must set either model or zero")

    def _load_model(self, model_name: str) -> None:
        self._tracker = Tracker(self._registry.get_config(model_name).create_estimator())
        self._model_name = model_name
        self._latest_heads = Heads.empty()
        # A zero pose includes the bias of the model that measured it.
        self._zero = None


def _decode_frame(message: bytes) -> tuple[float, Image]:
    if len(message) > FRAME_HEADER.size:
        time_s, width, height = FRAME_HEADER.unpack_from(message)
        samples = np.frombuffer(message, np.uint8, offset=FRAME_HEADER.size)
        if samples.size == width * height:
            return time_s, samples.reshape(height, width)
        if samples.size == 4 * width * height:
            rgb = cv2.cvtColor(samples.reshape(height, width, 4), cv2.COLOR_RGBA2RGB)
            return time_s, np.asarray(rgb, np.uint8)
    raise InputError(f"a frame must be a header and grey or RGBA pixels; got {len(message)} bytes")
