"""HTTP Live Streaming (HLS), whose frames arrive a segment at a time."""

import io
import threading
import time
from collections import deque
from contextlib import suppress
from http.client import HTTPException
from urllib.request import urlopen

import av
from av.container import InputContainer

# A longer step between two timestamps means that a segment is missing.
_MAX_FRAME_INTERVAL_S = 0.5
# A longer step means that the encoder restarted its clock.
_MAX_GAP_S = 120.0
# Playing slightly faster than real time recovers the delay that an outage adds.
_PLAYBACK_SPEED = 1.05


def open_https_playlist(url: str, options: dict[str, str], timeout_s: float) -> InputContainer:
    """Open a playlist so that `options` apply to each of its segments too.

    FFmpeg does not pass its TLS options on to them, and would find no certificate authority.
    """

    def download(part_url: str, _flags: int, part_options: dict[str, str]) -> io.BytesIO:
        all_options = part_options | options | {"raw_packet_size": str(1 << 16)}
        with av.open(
            part_url, format="data", container_options=all_options, timeout=timeout_s
        ) as part:
            return io.BytesIO(b"".join(map(bytes, part.demux())))

    # FFmpeg cannot see a redirect within `download`, and needs its target for relative names.
    with suppress(OSError, ValueError, HTTPException), urlopen(url, timeout=timeout_s) as response:
        url = response.url
    hls_options = options | {"http_persistent": "0", "http_multiple": "0"}
    return av.open(
        url, format="hls", container_options=hls_options, timeout=timeout_s, io_open=download
    )


class PlaylistClock:
    """Releases a live playlist's frames at their own pace, once each across reconnections.

    Without it, a consumer that takes the latest frame would get little more than one a segment.

    Attributes
    ----------
    timestamp_s : float or None
        The timestamp of the latest frame that was released.
    arrival_s : float
        When that frame would have arrived, on the monotonic clock, had the stream been continuous.
    follows_gap : bool
        Whether frames are missing directly before it.
    """

    def __init__(self, frame_period_s: float, stop_event: threading.Event) -> None:
        self._max_interval_s = max(_MAX_FRAME_INTERVAL_S, 3 * frame_period_s)
        self._stop_event = stop_event
        self._key_frame_hashes: deque[int] = deque(maxlen=4096)
        self._is_replaying = False
        self._released_s = 0.0
        self.timestamp_s: float | None = None
        self.arrival_s = 0.0
        self.follows_gap = False

    def add_key_frame(self, packet: av.Packet) -> None:
        """Note whether the frames from this one on were in an earlier connection.

        Timestamps alone cannot show it, because a restarted encoder repeats them.
        """
        key = hash((packet.pts, bytes(packet)))
        if key in self._key_frame_hashes:
            self._is_replaying = True
        else:
            self._key_frame_hashes.append(key)

    def skip_to_latest(self) -> None:
        """Treat the following frames as repeats, up to the latest that was released."""
        self._is_replaying = True

    def wait_for_frame(self, timestamp_s: float, is_reconnected: bool) -> bool:
        """Wait until a frame is due, and return True; return False at once if it is a repeat."""
        now_s = time.monotonic()
        if self.timestamp_s is None:
            self.arrival_s = self._released_s = now_s
        else:
            step_s = timestamp_s - self.timestamp_s
            if self._is_replaying and step_s <= 0:
                return False
            if 0 < step_s < _MAX_GAP_S:
                self.follows_gap = step_s > self._max_interval_s
            else:
                step_s, self.follows_gap = now_s - self._released_s, is_reconnected
            self.arrival_s += step_s
            interval_s = min(step_s, self._max_interval_s) / _PLAYBACK_SPEED
            self._released_s = max(self._released_s + interval_s, now_s)
            self._stop_event.wait(self._released_s - now_s)
        self.timestamp_s, self._is_replaying = timestamp_s, False
        return True
