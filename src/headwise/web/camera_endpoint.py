"""The ``/live`` WebSocket: camera frames in, tracked heads out.

The query may give `model`, `region` and `anonymize=true`. The server first sends the session's
state. It then sends one response to each message:

- to a frame (`FRAME_HEADER`, then grey or RGBA pixels): its `time_s` and `heads`, the `gestures`
  that have just ended, the tracks that are `turned_away` and, when anonymizing, a grey `mosaic`;
- to an object with one of `model`, `region`, `zero` and `anonymize`: the state, with a `notice` on
  failure.

The page sends a frame only after the previous response, so frames never queue. Pixels are not
compressed: on loopback, that costs less than encoding and decoding them.
"""

import json
import struct
from collections.abc import Mapping

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket

from headwise.analysis import EventDetector
from headwise.errors import HeadwiseError, InputError
from headwise.estimator import Estimator
from headwise.export.anonymization import anonymize_image
from headwise.geometry import Camera, Heads, to_grey
from headwise.geometry.crops import Image
from headwise.tracking import Tracker
from headwise.web.limits import ConcurrencyLimiter, Limits
from headwise.web.messages import (
    Record,
    accept_connection,
    build_display_records,
    describe_track,
    receive_message,
)
from headwise.web.registry import ModelRegistry

FRAME_HEADER = struct.Struct("<dHH")
"""The time in seconds on the page's clock, the width and the height."""

# The mosaic's cells are far larger than this, and the page enlarges it again.
_MOSAIC_STRIDE = 8


class CameraEndpoint:
    """Runs a `CameraSession` for each connection."""

    def __init__(self, registry: ModelRegistry, limits: Limits) -> None:
        self._registry = registry
        self._limiter = ConcurrencyLimiter(limits.max_cameras, "cameras")

    async def handle_connection(self, socket: WebSocket) -> None:
        """Respond to each message until the client disconnects."""
        async with accept_connection(socket):
            with self._limiter.acquire():
                session = await run_in_threadpool(
                    CameraSession, self._registry, socket.query_params
                )
                await socket.send_json(session.get_state())
                while True:
                    message = await receive_message(socket)
                    await socket.send_json(await run_in_threadpool(session.handle_message, message))


class CameraSession:
    """One camera's settings, tracks and events."""

    def __init__(self, registry: ModelRegistry, query: Mapping[str, str]) -> None:
        self._registry = registry
        self._model_name, config = registry.parse_query(query)
        self._anonymize = query.get("anonymize") == "true"
        self._image_shape: tuple[int, ...] | None = None
        self._start_tracking(config.create_estimator(), zero=None)

    def get_state(self) -> Record:
        """Return the model's name, the zero pose, the region, and whether frames need colour."""
        estimator = self._tracker.estimator
        return {
            "model": self._model_name,
            "zero": self._zero,
            "region": estimator.region,
            "needs_color": estimator.detector.needs_colour,
        }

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
        self._image_shape = pixels.shape
        heads = self._latest_heads = self._tracker.update(pixels, time_s)
        zeroed_heads = Camera(zero=self._zero).correct(heads, pixels.shape)
        records = build_display_records(zeroed_heads)
        if records:
            # The axes are drawn on the face, so neither the zero nor a calibration may rotate them.
            rotations = estimator.camera.compute_apparent_rotation(heads, pixels.shape)
            for record, matrix in zip(records, rotations.as_matrix(), strict=True):
                record["axes"] = matrix.T.round(3).tolist()
        gestures = [
            describe_track(event.track_id) | {"event": event.event}
            for event in self._event_detector.update(zeroed_heads, time_s)
            if event.event != "turned_away"
        ]
        turned_away = list(map(describe_track, sorted(self._event_detector.turned_away_ids)))
        result = {
            "time_s": time_s,
            "heads": records,
            "gestures": gestures,
            "turned_away": turned_away,
        }
        if self._anonymize:
            mosaic = anonymize_image(to_grey(pixels), heads.xywh)
            result["mosaic"] = mosaic[::_MOSAIC_STRIDE, ::_MOSAIC_STRIDE].tolist()
        return result

    def _execute_command(self, message: str) -> None:
        try:
            command = json.loads(message)
        except ValueError, RecursionError:
            command = None
        estimator = self._tracker.estimator
        match command:
            case {"model": str(model_name)}:
                loaded = self._registry.get_config(model_name).create_estimator()
                # A zero pose includes the bias of the model that measured it.
                self._start_tracking(loaded.with_region(estimator.region), zero=None)
                self._model_name = model_name
            case {"region": str(text)}:
                estimator = estimator.with_region(text.strip() or None)
                if estimator.region and self._image_shape:
                    estimator.region.check_image_shape(self._image_shape)
                self._start_tracking(estimator, self._zero)
            case {"zero": True}:
                if not len(self._latest_heads):
                    raise InputError("no head is in view to take as zero")
                self._set_zero(self._latest_heads.largest().angles[0].tolist())
            case {"zero": False}:
                self._set_zero(None)
            case {"anonymize": bool(anonymize)}:
                self._anonymize = anonymize
            case _:
                raise InputError("a command must set model, region, zero or anonymize")

    def _start_tracking(self, estimator: Estimator, zero: list[float] | None) -> None:
        self._tracker = Tracker(estimator)
        self._latest_heads = Heads.empty()
        self._set_zero(zero)

    def _set_zero(self, zero: list[float] | None) -> None:
        self._zero = zero
        # A zero pose is the user's statement of what is straight ahead.
        self._event_detector = EventDetector("auto" if zero is None else "none")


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
