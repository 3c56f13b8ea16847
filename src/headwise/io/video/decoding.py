"""Decode a recording, giving each frame the index and time that it has in the intact whole."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av

from headwise.io.video.container import VideoContainer
from headwise.io.video.packets import PacketReader, VideoPacket
from headwise.io.video.timestamps import LOOKAHEAD_FRAMES, RecordingTimeline

# The most frames by which decoding order differs from presentation order, in H.264 and HEVC.
_MAX_REORDER_FRAMES = 16
# After an irregular packet, this many are decoded so that the timeline can resolve it.
_SETTLING_PACKET_COUNT = _MAX_REORDER_FRAMES + LOOKAHEAD_FRAMES + 1


class TimedFrame(NamedTuple):
    """A decoded frame with its position in the recording."""

    frame: av.VideoFrame
    frame_index: int
    time_s: float
    lost_count: int
    """The number of frames that were lost directly before this one."""
    gap_s: float
    """The time since the previous frame that was not lost."""


class RecordingDecoder:
    """Decodes a recording, skipping the groups of pictures (GOPs) that are not needed.

    Demultiplexing costs far less than decoding. Skipped packets are counted, which seeking could
    not do, and irregular ones are always decoded, so skipping changes no index or time.

    Parameters
    ----------
    container : VideoContainer
    get_target_s : callable
        Returns the time of the next frame that the caller needs.

    Attributes
    ----------
    packets : PacketReader
    error_count : int
        The number of packets that the decoder has rejected.
    """

    def __init__(self, container: VideoContainer, get_target_s: Callable[[], float]) -> None:
        self._container = container
        self._get_target_s = get_target_s
        self._period_s = container.frame_period_s
        self.packets = PacketReader(container)
        self.error_count = 0
        start_time = container.demuxer.start_time
        self._timeline = RecordingTimeline(start_time and start_time / av.time_base, self._period_s)
        # Whether each packet is one frame with its own timestamp. None until a frame is decoded.
        self._packets_are_frames: bool | None = None
        self._first_packet: VideoPacket | None = None
        # Timestamps of the packets that were skipped, and of those that have yielded no frame yet.
        self._skipped: list[float] = []
        self._pending: list[float] = []
        # Timestamps near which a gap means that packets are missing from the container.
        self._loss_timestamps: list[float] = []
        # The latest timestamps at which packets were missing or rejected.
        self._damage_timestamps: deque[float] = deque(maxlen=4 * _MAX_REORDER_FRAMES)
        self._output_timestamp_s: float | None = None

    def __iter__(self) -> Iterator[TimedFrame]:
        frames = self._decode_packets()
        window = deque(itertools.islice(frames, LOOKAHEAD_FRAMES))
        frame_index = -1
        while True:
            window.extend(itertools.islice(frames, 1))
            if not window:
                return
            frame, timestamp_s = window.popleft()
            later_timestamps = [later_s for _, later_s in window if later_s is not None]
            previous_s = self._timeline.timestamp_s
            timestamp_s = self._timeline.advance(timestamp_s, later_timestamps)
            if self._skipped and previous_s is not None:
                skipped_count, previous_s = self._count_skipped_frames(previous_s, timestamp_s)
                frame_index += skipped_count
            missing_count, lost_count = self._count_missing_frames(previous_s, timestamp_s)
            frame_index += missing_count + 1
            time_s = self._timeline.convert_to_time(timestamp_s)
            gap_s = time_s + self._period_s if previous_s is None else timestamp_s - previous_s
            yield TimedFrame(frame, frame_index, time_s, lost_count, gap_s)

    def count_trailing_losses(self) -> int:
        """Return the number of frames after the last decoded one that the decoder rejected."""
        last_s = self._timeline.timestamp_s
        if not self.error_count or last_s is None:
            return 0
        return sum(timestamp_s > last_s for timestamp_s in self._pending)

    def _count_skipped_frames(self, previous_s: float, next_s: float) -> tuple[int, float]:
        """Return how many skipped frames precede `next_s`, and the timestamp of the last."""
        last_s = max((value for value in self._skipped if value < next_s), default=-math.inf)
        count = _remove_between(self._skipped, -math.inf, next_s)
        count += _remove_between(self._pending, previous_s, last_s)
        return count, max(previous_s, last_s)

    def _count_missing_frames(self, previous_s: float | None, next_s: float) -> tuple[int, int]:
        """Return how many frames lie between two timestamps, and how many of those are lost."""
        if previous_s is None:
            first = self._first_packet
            # A recording that starts within a GOP starts at its first decodable frame.
            if not first or first.timestamp_s is None or not first.packet.is_keyframe:
                return 0, 0
            previous_s = min(first.timestamp_s, next_s) - self._period_s / 2
            undecoded_count = _remove_between(self._pending, previous_s, next_s)
            return (undecoded_count, undecoded_count) if self.error_count else (0, 0)
        gap_count = max(round((next_s - previous_s) / self._period_s) - 1, 0)
        if not (gap_count or self.error_count):
            return 0, 0
        undecoded_count = _remove_between(self._pending, previous_s, next_s)
        if not self._packets_are_frames:
            undecoded_count = 0
        margin_s = self._period_s * (8 if self._container.decoder.has_b_frames else 1.5)
        losses = self._loss_timestamps
        if any(previous_s - margin_s <= loss_s <= next_s + margin_s for loss_s in losses):
            lost_count = max(gap_count, undecoded_count)
            return lost_count, lost_count
        # MPEG-4 Part 2 stores a repeated frame as a packet that yields none.
        is_repeat = self._container.decoder.name == "mpeg4" and not self.error_count
        return undecoded_count, 0 if is_repeat else undecoded_count

    def _decode_packets(self) -> Iterator[tuple[av.VideoFrame, float | None]]:
        """Yield each frame with its timestamp, in presentation order."""
        previous_s = -math.inf
        for item in self._select_packets():
            if item is not None:
                self._first_packet = self._first_packet or item
                if item.timestamp_s is not None and not item.packet.is_discard:
                    self._pending.append(item.timestamp_s)
                    if item.follows_loss:
                        self._loss_timestamps += [previous_s, item.timestamp_s]
                        self._damage_timestamps.append(previous_s)
                    previous_s = item.timestamp_s
            try:
                frames = self._container.stream.decode(item and item.packet)
            except av.FFmpegError:
                frames = []
                self.error_count += 1
                self._record_decoding_error(item and item.timestamp_s)
            for frame in frames:
                if not self._is_out_of_order(frame):
                    self._output_timestamp_s = self._take_timestamp(frame)
                    yield frame, self._output_timestamp_s
            if item is None:
                self._container.decoder.flush_buffers()

    def _is_out_of_order(self, frame: av.VideoFrame) -> bool:
        """Return whether damage made the decoder hold a frame back. It then counts as lost."""
        if not self._damage_timestamps or self.packets.has_decoding_order_timestamps:
            return False
        timestamp_s = self.packets.convert_timestamp(frame.pts)
        if timestamp_s is None or self._output_timestamp_s is None:
            return False
        max_distance_s = _MAX_REORDER_FRAMES * self._period_s
        return timestamp_s < self._output_timestamp_s and any(
            abs(timestamp_s - damage_s) < max_distance_s for damage_s in self._damage_timestamps
        )

    def _take_timestamp(self, frame: av.VideoFrame) -> float | None:
        """Return a decoded frame's timestamp, and remove it from the pending ones."""
        if self._packets_are_frames is None:
            self._packets_are_frames = self._has_one_packet_per_frame(frame)
        timestamp_s = self.packets.convert_timestamp(frame.pts)
        if self.packets.has_decoding_order_timestamps and not self._packets_are_frames:
            return self._pending.pop(0) if self._pending else None
        if timestamp_s in self._pending:
            self._pending.remove(timestamp_s)
        if not self._packets_are_frames:
            del self._pending[: -2 * _SETTLING_PACKET_COUNT]
        if is_damaged(frame):
            self._record_decoding_error(timestamp_s)
        return timestamp_s

    def _has_one_packet_per_frame(self, frame: av.VideoFrame) -> bool:
        decoder = self._container.decoder
        if self.packets.has_decoding_order_timestamps and decoder.has_b_frames:
            return False
        # Interlaced H.264 may have a packet for each field, and VP8 has invisible frames.
        return not (decoder.name == "vp8" or (decoder.name == "h264" and frame.interlaced_frame))

    def _record_decoding_error(self, timestamp_s: float | None) -> None:
        if timestamp_s is None:
            return
        self._damage_timestamps.append(timestamp_s)
        # Elsewhere, the container and the pending packets account for every lost frame.
        if self.packets.is_transport_stream or self._packets_are_frames is False:
            self._loss_timestamps.append(timestamp_s)

    def _select_packets(self) -> Iterator[VideoPacket | None]:
        """Yield the packets to decode, and None where the decoder must be drained and reset."""
        deferred: list[VideoPacket] = []  # The undecoded packets of the current GOP.
        settling_count = required_count = _SETTLING_PACKET_COUNT + self._container.threads
        latest_s = -math.inf
        is_drained = False
        for item in self.packets:
            timestamp_s = item.timestamp_s
            if timestamp_s is None or self._is_irregular(item, timestamp_s, latest_s):
                required_count = settling_count
                latest_s = -math.inf if timestamp_s is None else timestamp_s
            else:
                latest_s = max(latest_s, timestamp_s)
            can_defer = self._packets_are_frames and required_count <= 0
            if not can_defer or self._timeline.convert_to_time(latest_s) >= self._get_target_s():
                required_count -= 1
                is_drained = False
                yield from deferred
                deferred.clear()
                yield item
                continue
            if item.packet.is_keyframe and deferred:
                if not is_drained:
                    is_drained = True
                    yield None
                self._skipped += _get_frame_timestamps(deferred)
                deferred.clear()
            deferred.append(item)
        yield from deferred
        yield None

    def _is_irregular(self, item: VideoPacket, timestamp_s: float, latest_s: float) -> bool:
        if item.follows_loss or item.follows_gap:
            return True
        if abs(timestamp_s - latest_s) > _MAX_REORDER_FRAMES * self._period_s:
            return True
        may_be_reordered = self._container.decoder.has_b_frames and not item.packet.is_keyframe
        return timestamp_s <= latest_s and not may_be_reordered


def is_damaged(frame: av.VideoFrame) -> bool:
    """Return whether the decoder concealed errors in the frame."""
    return bool(frame.is_corrupt or frame.decode_error_flags)


def _get_frame_timestamps(items: list[VideoPacket]) -> list[float]:
    shown_items = (item for item in items if not item.packet.is_discard)
    return [item.timestamp_s for item in shown_items if item.timestamp_s is not None]


def _remove_between(timestamps: list[float], start_s: float, end_s: float) -> int:
    """Remove the timestamps that lie strictly between two others, and return their number."""
    original_count = len(timestamps)
    timestamps[:] = [value for value in timestamps if not start_s < value < end_s]
    return original_count - len(timestamps)
