"""Read a camera, and keep a slow consumer of any live source from falling behind."""

import itertools
import threading
import time
from collections.abc import Generator
from contextlib import closing

import cv2
import numpy as np

from headwise.errors import MediaError
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.video.timestamps import LiveTimeline
from headwise.opencv import silence_opencv

_JOIN_TIMEOUT_S = 1.0


def read_camera_frames(
    device_index: int, frame_range: FrameRange, colour: bool, size: tuple[int, int] | None
) -> Generator[DecodedFrame]:
    """Yield a camera's latest frames, timed from the first by the computer's clock.

    If `size` is given, the camera's driver selects the mode nearest to that width and height.

    Raises
    ------
    MediaError
        If the camera cannot be opened or stops delivering frames.
    """
    name = f"camera {device_index}"
    # macOS shows its permission prompt only if the main thread opens the camera.
    with silence_opencv():
        capture = cv2.VideoCapture(device_index)
    if not capture.isOpened():
        capture.release()
        raise MediaError("not found, in use, or not allowed", path=name)
    if size is not None:
        with silence_opencv():
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    stop_event = threading.Event()
    frames = _capture_frames(capture, name, frame_range, colour, stop_event)
    yield from iter_latest_frames(frames, stop_event)


def iter_latest_frames(
    frames: Generator[DecodedFrame], stop_event: threading.Event
) -> Generator[DecodedFrame]:
    """Read `frames` in a background thread, and yield the latest one each time.

    Parameters
    ----------
    frames : generator of DecodedFrame
        Any exception that it raises is raised again here, after its last frame.
    stop_event : threading.Event
        Set when this generator is closed. `frames` must end soon afterwards.
    """
    condition = threading.Condition()
    latest_frame: DecodedFrame | None = None
    failure: Exception | None = None
    is_finished = False

    def read_frames() -> None:
        nonlocal latest_frame, failure, is_finished
        try:
            with closing(frames):
                for frame in frames:
                    with condition:
                        latest_frame = frame
                        condition.notify()
        except Exception as error:
            failure = error
        with condition:
            is_finished = True
            condition.notify()

    thread = threading.Thread(target=read_frames, daemon=True)
    thread.start()
    try:
        while True:
            with condition:
                while latest_frame is None and not is_finished:
                    condition.wait()
                frame, latest_frame = latest_frame, None
            if frame is None:
                break
            yield frame
    finally:
        stop_event.set()
        thread.join(_JOIN_TIMEOUT_S)
    if failure:
        raise failure


def _capture_frames(
    capture: cv2.VideoCapture,
    name: str,
    frame_range: FrameRange,
    colour: bool,
    stop_event: threading.Event,
) -> Generator[DecodedFrame]:
    timeline, is_selected = LiveTimeline(), frame_range.create_selector()
    conversion = cv2.COLOR_BGR2RGB if colour else cv2.COLOR_BGR2GRAY
    try:
        for index in itertools.count():
            is_received, bgr = capture.read()
            if not is_received:
                raise MediaError(f"stopped delivering frames after {index} frames", path=name)
            time_s, unix_time_s = timeline.advance(None, time.monotonic()), time.time()
            if time_s >= frame_range.end or stop_event.is_set():
                return
            if is_selected(time_s):
                pixels = np.asarray(cv2.cvtColor(bgr, conversion), np.uint8)
                yield DecodedFrame(index, round(time_s, 6), pixels, unix_time_s)
    finally:
        capture.release()
