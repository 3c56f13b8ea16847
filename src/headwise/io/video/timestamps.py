"""Turn a source's timestamps into times that start at 0 and never decrease."""

from collections.abc import Sequence

LOOKAHEAD_FRAMES = 3
"""The number of later timestamps that `RecordingTimeline` needs to recognize an outlier."""

# A first frame that precedes a regular sequence by more than this has a wrong timestamp.
_MAX_INITIAL_PAUSE_S = 30.0
# How far a live stream's clock may jump relative to the computer's, given network jitter.
_MAX_CLOCK_JUMP_S = 1.0
_MIN_STEP_S = 1e-3


class RecordingTimeline:
    """Assigns times to the frames of a recording, in presentation order.

    An outlier is replaced without affecting its neighbours. A clock that restarts, as in
    concatenated recordings, continues from the previous frame. A forward jump is a pause.

    Parameters
    ----------
    origin_s : float or None
        The container's start time, which precedes the first frame if the audio starts earlier.
    frame_period_s : float
        The nominal time between frames.

    Attributes
    ----------
    timestamp_s : float or None
        The corrected timestamp of the latest frame, on the container's clock.
    """

    def __init__(self, origin_s: float | None, frame_period_s: float) -> None:
        self._origin_s = origin_s or 0.0
        self._frame_period_s = frame_period_s
        self.timestamp_s: float | None = None

    def convert_to_time(self, timestamp_s: float) -> float:
        """Return the time of a timestamp on the current clock."""
        return timestamp_s - self._origin_s

    def advance(self, timestamp_s: float | None, later_timestamps: Sequence[float]) -> float:
        """Add a frame, and return its corrected timestamp.

        Parameters
        ----------
        timestamp_s : float or None
            The frame's own timestamp.
        later_timestamps : sequence of float
            Those of the next `LOOKAHEAD_FRAMES` frames, where they exist.
        """
        if self.timestamp_s is None:
            self.timestamp_s = self._correct_first(timestamp_s, later_timestamps)
        elif timestamp_s is None:
            self.timestamp_s += self._frame_period_s
        else:
            self.timestamp_s = self._correct_next(self.timestamp_s, timestamp_s, later_timestamps)
        return self.timestamp_s

    def _correct_first(self, timestamp_s: float | None, later: Sequence[float]) -> float:
        if timestamp_s is None:
            return self._origin_s
        if len(later) >= 2:
            is_late = timestamp_s > max(later[:2])
            is_early = later[0] - timestamp_s > _MAX_INITIAL_PAUSE_S and 0 < later[1] - later[0] < 1
            if is_late or is_early:
                self._origin_s = timestamp_s = later[0] - self._frame_period_s
        self._origin_s = min(self._origin_s, timestamp_s)
        return timestamp_s

    def _correct_next(self, previous_s: float, timestamp_s: float, later: Sequence[float]) -> float:
        # The later frames that continue from the previous one, and so contradict this one.
        contradicting = [
            (distance, later_s)
            for distance, later_s in enumerate(later, 2)
            if previous_s < later_s and not previous_s < timestamp_s <= later_s
        ]
        if len(contradicting) > len(later) / 2:
            distance, later_s = contradicting[0]
            return previous_s + min(self._frame_period_s, (later_s - previous_s) / distance)
        if timestamp_s < previous_s:
            self._origin_s += timestamp_s - previous_s - self._frame_period_s
        return timestamp_s


class LiveTimeline:
    """Assigns times to the frames of a live source, without waiting for later frames.

    Timestamps are used while they agree with the computer's clock. Frames without one are timed
    by their arrival.
    """

    def __init__(self) -> None:
        self._time_s = 0.0
        self._arrival_s: float | None = None
        self._origin_s: float | None = None

    def restart_clock(self) -> None:
        """Treat the next timestamp as unrelated to the earlier ones, as after a reconnection."""
        self._origin_s = None

    def get_time(self, clock_s: float) -> float:
        """Return the time that corresponds to a reading of the computer's monotonic clock."""
        return 0.0 if self._arrival_s is None else self._time_s + clock_s - self._arrival_s

    def advance(self, timestamp_s: float | None, arrival_s: float) -> float:
        """Add a frame that arrived at `arrival_s` on the monotonic clock, and return its time."""
        time_s = self.get_time(arrival_s)
        if timestamp_s is not None:
            stamped_s = None if self._origin_s is None else timestamp_s - self._origin_s
            min_s, max_s = self._time_s - _MAX_CLOCK_JUMP_S, time_s + _MAX_CLOCK_JUMP_S
            if stamped_s is not None and min_s <= stamped_s <= max_s:
                time_s = max(stamped_s, self._time_s + _MIN_STEP_S)
            else:
                self._origin_s = timestamp_s - time_s
        self._time_s, self._arrival_s = time_s, arrival_s
        return time_s
