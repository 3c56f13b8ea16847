"""Read a live network stream, and reconnect when it drops."""

import errno
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator

import av

from headwise.errors import MediaError, format_cause
from headwise.io.container import VideoContainer
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.timeline import LiveTimeline
from headwise.io.video_pixels import FrameConverter

RECONNECT_TIMEOUT_S = 30.0
RECONNECT_INTERVAL_S = 0.5

_logger = logging.getLogger(__name__)


class StreamReader:
    """Reads a live stream. Frame indices and times continue across reconnections.

    Parameters
    ----------
    url : str
    frame_range : FrameRange
    colour : bool
        Whether to yield RGB instead of grey.
    on_error : callable
        Called with a `MediaError` for each interval whose frames were lost.
    stop_event : threading.Event
        Ends reading and reconnecting when it is set.
    """

    def __init__(
        self,
        url: str,
        frame_range: FrameRange,
        colour: bool,
        on_error: Callable[[MediaError], object],
        stop_event: threading.Event,
    ) -> None:
        self._url = url
        self._range = frame_range
        self._colour = colour
        self._on_error = on_error
        self._stop_event = stop_event
        self._timeline = LiveTimeline()
        self._is_selected = frame_range.create_selector()
        self._frame_count = 0
        self._time_s = 0.0
        # Why frames are being lost, until the next one arrives.
        self._loss_cause: str | None = None
        self._reconnect_deadline_s: float | None = None

    def iter_frames(self, container: VideoContainer) -> Generator[DecodedFrame]:
        """Yield the frames of an open `container` and of the connections that replace it.

        Raises
        ------
        MediaError
            If no frame arrives within `RECONNECT_TIMEOUT_S` of losing the connection.
        """
        while True:
            with container:
                drop_cause = yield from self._read_connection(container)
            if not self._frame_count and not self._stop_event.is_set():
                raise MediaError("no frame can be decoded", path=container.name)
            if drop_cause is None:
                return
            reconnected = self._reconnect(container, drop_cause)
            if reconnected is None:
                return
            container = reconnected
            self._timeline.restart_clock()

    def _read_connection(
        self, container: VideoContainer
    ) -> Generator[DecodedFrame, None, str | None]:
        """Yield frames, and return why the connection dropped, or None if reading is complete."""
        converter = None
        has_timestamps = container.has_timestamps
        first_timestamp_s = timestamp_s = None
        cause = "the server closed the connection"
        try:
            for frame in self._decode_frames(container):
                timestamp_s = frame.time if has_timestamps else None
                self._advance(container.name, timestamp_s)
                if self._time_s >= self._range.end:
                    return None
                if converter is None:
                    converter = FrameConverter(container, frame)
                    first_timestamp_s = timestamp_s
                if self._is_selected(self._time_s):
                    unix_time_s = time.time()
                    pixels = converter.convert_frame(frame, self._colour)
                    time_s = round(self._time_s, 6)
                    yield DecodedFrame(self._frame_count - 1, time_s, pixels, unix_time_s)
        except av.ExitError:
            return "the stream stalled"
        except av.FFmpegError as error:
            # FFmpeg reports the end of an HTTP response without a length as an I/O error.
            if error.errno != errno.EIO:
                cause = format_cause(error)
        if timestamp_s is not None and first_timestamp_s is not None:
            # Only a recording arrives much faster than it plays. Reconnecting would replay it.
            elapsed_s = time.monotonic() - container.opened_s
            is_recording = timestamp_s - first_timestamp_s > 2 * elapsed_s
            if is_recording and container.format_name != "rtsp":
                return None
        return None if self._stop_event.is_set() else cause

    def _decode_frames(self, container: VideoContainer) -> Iterator[av.VideoFrame]:
        has_started = False
        for packet in container.demuxer.demux(container.stream):
            if self._stop_event.is_set():
                return
            try:
                frames = container.stream.decode(packet)
            except av.FFmpegError:
                # Errors are normal until a connection's first key frame.
                if has_started:
                    self._loss_cause = self._loss_cause or "undecodable data"
                continue
            has_started |= bool(frames)
            yield from frames

    def _advance(self, name: str, timestamp_s: float | None) -> None:
        """Count and time a frame, and report the loss that it ends, if any."""
        time_s = self._timeline.advance(timestamp_s, time.monotonic())
        if self._reconnect_deadline_s is not None:
            _logger.warning("%s: reconnected at %.2f s", name, time_s)
        self._report_loss(name, time_s)
        self._reconnect_deadline_s = None
        self._frame_count += 1
        self._time_s = time_s

    def _report_loss(self, name: str, end_s: float) -> None:
        if self._loss_cause and end_s > self._range.start:
            reason = f"frames lost from {self._time_s:.2f} to {end_s:.2f} s ({self._loss_cause})"
            self._on_error(MediaError(reason, path=name))
        self._loss_cause = None

    def _reconnect(self, dropped: VideoContainer, cause: str) -> VideoContainer | None:
        """Return a new connection, or None if the range ends or reading is stopped first."""
        name = dropped.name
        if self._reconnect_deadline_s is None:
            self._reconnect_deadline_s = time.monotonic() + RECONNECT_TIMEOUT_S
            self._loss_cause = f"connection lost: {cause}"
            message = "%s: connection lost at %.2f s (%s); reconnecting for up to %g s"
            _logger.warning(message, name, self._time_s, cause, RECONNECT_TIMEOUT_S)
        while not self._stop_event.wait(RECONNECT_INTERVAL_S):
            if self._timeline.get_time(time.monotonic()) >= self._range.end:
                break
            if time.monotonic() >= self._reconnect_deadline_s:
                raise MediaError(
                    f"connection lost at {self._time_s:.2f} s ({cause}), "
                    f"and not restored within {RECONNECT_TIMEOUT_S:g} s",
                    path=name,
                )
            try:
                return VideoContainer(name, dropped.threads, self._url)
            except MediaError:
                continue
        self._report_loss(name, min(self._timeline.get_time(time.monotonic()), self._range.end))
        return None
