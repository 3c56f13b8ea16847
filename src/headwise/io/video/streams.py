"""Read a live network stream, and reconnect when it drops."""

import errno
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

import av

from headwise.errors import MediaError, format_cause
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.video.container import VideoContainer
from headwise.io.video.hls import PlaylistClock
from headwise.io.video.pixels import FrameConverter
from headwise.io.video.timestamps import LiveTimeline

RECONNECT_TIMEOUT_S = 30.0
RECONNECT_INTERVAL_S = 0.5
# Seeking in a playlist lands on the next key frame, which may be a segment later.
_REWIND_S = 20.0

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
        self._playlist_clock: PlaylistClock | None = None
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
        if container.format_name == "hls":
            self._playlist_clock = PlaylistClock(container.frame_period_s, self._stop_event)
        while True:
            is_finished = self._playlist_clock is not None and not container.is_live
            with container:
                drop_cause = yield from self._read_connection(container)
            if not self._frame_count and not self._stop_event.is_set():
                raise MediaError("no frame can be decoded", path=container.name)
            if drop_cause is None or is_finished:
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
                arrival_s = self._register_frame(container.name, timestamp_s)
                if arrival_s is None:
                    continue
                if self._time_s >= self._range.end:
                    return None
                if converter is None:
                    converter = FrameConverter(container, frame)
                    first_timestamp_s = timestamp_s
                if self._is_selected(self._time_s):
                    unix_time_s = time.time() - (time.monotonic() - arrival_s)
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
            if is_recording and container.format_name not in ("rtsp", "hls"):
                return None
        return None if self._stop_event.is_set() else cause

    def _decode_frames(self, container: VideoContainer) -> Iterator[av.VideoFrame]:
        has_started = False
        for packet in container.demuxer.demux(container.stream):
            if self._stop_event.is_set():
                return
            if self._playlist_clock and packet.is_keyframe:
                self._playlist_clock.add_key_frame(packet)
            try:
                frames = container.stream.decode(packet)
            except av.FFmpegError:
                # Errors are normal until a connection's first key frame.
                if has_started:
                    self._loss_cause = self._loss_cause or "undecodable data"
                continue
            has_started |= bool(frames)
            yield from frames

    def _register_frame(self, name: str, timestamp_s: float | None) -> float | None:
        """Count and time a frame, and report the loss that it ends, if any.

        Return its arrival time on the monotonic clock, or None if it repeats an earlier frame.
        """
        arrival_s = time.monotonic()
        if (clock := self._playlist_clock) and timestamp_s is not None:
            is_reconnected = self._reconnect_deadline_s is not None
            if not clock.wait_for_frame(timestamp_s, is_reconnected):
                return None
            # The playlist may still list the segments of a short outage.
            if clock.follows_gap:
                self._loss_cause = self._loss_cause or "segments are missing"
            elif is_reconnected:
                self._loss_cause = None
            arrival_s, timestamp_s = clock.arrival_s, None
        time_s = self._timeline.advance(timestamp_s, arrival_s)
        if self._reconnect_deadline_s is not None:
            _logger.warning("%s: reconnected at %.2f s", name, time_s)
        self._report_loss(name, time_s)
        self._reconnect_deadline_s = None
        self._frame_count += 1
        self._time_s = time_s
        return arrival_s

    def _report_loss(self, name: str, end_s: float) -> None:
        if self._loss_cause and end_s > self._range.start:
            reason = f"frames lost from {self._time_s:.2f} to {end_s:.2f} s ({self._loss_cause})"
            self._on_error(MediaError(reason, path=name))
        self._loss_cause = None

    def _reconnect(self, dropped: VideoContainer, cause: str) -> VideoContainer | None:
        """Return a new connection, or None if the range ends or reading is stopped first."""
        name = dropped.name
        if finished_playlist := self._open_finished_playlist(dropped):
            return finished_playlist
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
                return self._reopen(dropped)
            except MediaError:
                continue
        self._report_loss(name, min(self._timeline.get_time(time.monotonic()), self._range.end))
        return None

    def _reopen(self, dropped: VideoContainer) -> VideoContainer:
        container = VideoContainer(dropped.name, dropped.threads, self._url)
        if (clock := self._playlist_clock) and not container.is_live:
            # A finished playlist starts from its first segment.
            clock.skip_to_latest()
            with suppress(av.FFmpegError):
                container.demuxer.seek(round(((clock.timestamp_s or 0) - _REWIND_S) * av.time_base))
        return container

    def _open_finished_playlist(self, dropped: VideoContainer) -> VideoContainer | None:
        """Return the playlist if its broadcast has ended, which FFmpeg reports like an outage."""
        if self._playlist_clock and self._reconnect_deadline_s is None:
            with suppress(MediaError):
                container = self._reopen(dropped)
                if not container.is_live:
                    return container
                container.close()
        return None
