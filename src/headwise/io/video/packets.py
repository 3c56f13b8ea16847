"""Demultiplex a recording, and detect the packets that damage has removed from it.

FFmpeg skips damaged data without an error. A gap in the timestamps alone proves nothing, since
variable frame rates and pauses cause gaps too, so each format needs its own evidence of loss.
"""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

import av

from headwise.io.video.container import VideoContainer

# The bytes that may lie between two consecutive packets' payloads in an intact file.
_MAX_HEADER_BYTES = 64
_MAX_TRANSPORT_STREAM_OVERHEAD_BYTES = 2000
# FFmpeg's parser can flag a continuity error this many packets before the data that is missing.
_CONTINUITY_ERROR_LEAD = 3


class VideoPacket(NamedTuple):
    """A compressed frame, with its timestamp in seconds on the container's clock."""

    packet: av.Packet
    timestamp_s: float | None
    follows_loss: bool = False
    """Whether the container shows that data is missing just before this packet."""
    follows_gap: bool = False
    """Whether a transport stream's clock jumps here. Only decoding shows if data is missing."""


class PacketReader:
    """Reads the video packets of a recording in decoding order.

    Attributes
    ----------
    end_timestamp_s : float
        The end of the latest packet of any stream so far. Audio may outlast the video.
    error : av.FFmpegError or None
        The error that ended reading early.
    has_decoding_order_timestamps : bool
        Whether the timestamps are assigned in decoding order, because the container (AVI) has no
        presentation times.
    is_transport_stream : bool
    """

    def __init__(self, container: VideoContainer) -> None:
        self._container = container
        self._time_base_s = float(container.stream.time_base or 0)
        self._is_avi = container.format_name == "avi"
        self.is_transport_stream = container.format_name in ("mpegts", "mpeg")
        codec_name = container.decoder.name
        self.has_decoding_order_timestamps = self._is_avi and codec_name in ("h264", "hevc")
        self.end_timestamp_s = 0.0
        self.error: av.FFmpegError | None = None
        self._payload_position = self._payload_end = -1
        self._has_skipped_bytes = False
        self._avi_timestamp_offset = 0
        self._previous_packet: av.Packet | None = None
        self._packets_since_continuity_error = math.inf

    def __iter__(self) -> Iterator[VideoPacket]:
        video_index = self._container.stream.index
        try:
            for packet in self._container.demuxer.demux():
                if not packet.size:
                    continue
                self._check_for_skipped_bytes(packet)
                video_packet = None
                if packet.stream_index == video_index:
                    video_packet = self._annotate_packet(packet)
                timestamp = packet.dts if packet.pts is None else packet.pts
                if timestamp is not None:
                    end_s = (timestamp + (packet.duration or 0)) * float(packet.time_base)
                    self.end_timestamp_s = max(self.end_timestamp_s, end_s)
                if video_packet:
                    yield video_packet
        except av.FFmpegError as error:
            self.error = error

    def convert_timestamp(self, timestamp: int | None) -> float | None:
        """Convert a timestamp of the video stream to seconds."""
        return None if timestamp is None else timestamp * self._time_base_s

    def _annotate_packet(self, packet: av.Packet) -> VideoPacket:
        follows_loss, self._has_skipped_bytes = self._has_skipped_bytes, False
        follows_gap = False
        if self._is_avi:
            self._correct_avi_timestamps(packet, follows_loss)
        elif self.is_transport_stream:
            follows_gap, follows_loss = self._inspect_transport_packet(packet)
        return VideoPacket(packet, self.convert_timestamp(packet.pts), follows_loss, follows_gap)

    def _check_for_skipped_bytes(self, packet: av.Packet) -> None:
        """Detect resynchronization in the formats that store their packets back to back."""
        if self._container.format_name not in ("matroska,webm", "avi", "flv") or not packet.pos:
            return
        # Laced packets share one position.
        if packet.pos != self._payload_position:
            if 0 <= self._payload_end < packet.pos - _MAX_HEADER_BYTES:
                self._has_skipped_bytes = True
            self._payload_position = self._payload_end = packet.pos
        self._payload_end += packet.size
        if packet.has_sidedata("matroska_block_additional"):  # Such as an alpha channel.
            self._payload_end += packet.get_sidedata("matroska_block_additional").data_size

    def _correct_avi_timestamps(self, packet: av.Packet, follows_loss: bool) -> None:
        """Restore timestamps from the file's index: FFmpeg counts only the chunks that it finds."""
        if packet.dts is None:
            return
        if follows_loss and packet.pos:
            entries = self._container.stream.index_entries
            index = bisect.bisect(entries, packet.pos, key=lambda entry: entry.pos) - 1
            if index >= 0 and packet.pos - entries[index].pos <= _MAX_HEADER_BYTES:
                self._avi_timestamp_offset = entries[index].timestamp - packet.dts
        packet.dts += self._avi_timestamp_offset
        if self.has_decoding_order_timestamps:
            packet.pts = packet.dts
        elif packet.pts is not None:
            packet.pts += self._avi_timestamp_offset

    def _inspect_transport_packet(self, packet: av.Packet) -> tuple[bool, bool]:
        """Return whether the clock jumps before `packet`, and whether lost data is the cause."""
        previous, self._previous_packet = self._previous_packet, packet
        self._packets_since_continuity_error += 1
        if packet.is_corrupt:
            self._packets_since_continuity_error = 0
        if previous is None or previous.dts is None or packet.dts is None:
            return False, False
        if (packet.dts - previous.dts) * self._time_base_s < 1.5 * self._container.frame_period_s:
            return False, False
        # Joining two recordings also breaks the continuity counter, but the second one starts
        # with a key frame, directly after the first.
        skipped_bytes = (packet.pos or 0) - (previous.pos or 0) - 1.05 * previous.size
        is_join = packet.is_keyframe and skipped_bytes < _MAX_TRANSPORT_STREAM_OVERHEAD_BYTES
        return True, self._packets_since_continuity_error <= _CONTINUITY_ERROR_LEAD and not is_join
