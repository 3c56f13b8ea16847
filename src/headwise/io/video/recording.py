"""Read the frames of a recording, and report those that are lost."""

from collections import deque
from collections.abc import Generator, Iterable

from headwise.errors import MediaError, format_cause
from headwise.io.frames import DecodedFrame, FrameRange
from headwise.io.video.container import VideoContainer
from headwise.io.video.decoding import RecordingDecoder, TimedFrame, is_damaged
from headwise.io.video.pixels import FrameConverter

# Timestamps are rounded to the container's clock, often to the millisecond.
_ROUNDING_S = 5e-4
_MAX_LISTED_RANGES = 10


class Video(VideoContainer):
    """A video file, or a recording at a URL. It can be read once.

    The parameters and errors are those of `VideoContainer`.
    """

    def __enter__(self) -> Video:
        return self

    def iter_frames(self, frame_range: FrameRange, colour: bool = False) -> Generator[DecodedFrame]:
        """Yield the frames of `frame_range`, as RGB if `colour` is true and otherwise as grey.

        Raises
        ------
        MediaError
            After the last readable frame, if frames in the range are lost or damaged, or if the
            recording is truncated or ends before the range starts.
        """
        start_s, end_s = frame_range.start - _ROUNDING_S, frame_range.end - _ROUNDING_S
        decoder = RecordingDecoder(self, lambda: start_s)
        damage = _DamageReport(start_s, end_s, self.frame_period_s)
        converter = timed = None
        is_selected = frame_range.create_selector()
        problems = []
        for timed in decoder:
            converter = converter or FrameConverter(self, timed.frame)
            damage.add_frame(timed)
            if timed.time_s >= end_s:
                break
            if is_selected(timed.time_s + _ROUNDING_S):
                yield _convert_frame(converter, timed, colour)
        else:
            if timed is None:
                raise MediaError("no frame can be decoded", path=self.name)
            if ending_problem := self._describe_ending(decoder, timed, frame_range):
                problems.append(ending_problem)
            else:
                damage.add_trailing_losses(decoder.count_trailing_losses())
        if problems := damage.format_problems() + problems:
            raise MediaError("; ".join(problems), path=self.name)

    def iter_frames_at(self, times_s: Iterable[float], colour: bool) -> Generator[DecodedFrame]:
        """Yield the first frame at or after each time, in order of time, ignoring any damage."""
        targets = deque(sorted(time_s - _ROUNDING_S for time_s in times_s))
        if not targets:
            return
        converter = None
        for timed in RecordingDecoder(self, lambda: targets[0]):
            converter = converter or FrameConverter(self, timed.frame)
            while timed.time_s >= targets[0]:
                yield _convert_frame(converter, timed, colour)
                targets.popleft()
                if not targets:
                    return

    def _describe_ending(
        self, decoder: RecordingDecoder, last: TimedFrame, frame_range: FrameRange
    ) -> str | None:
        """Return what is wrong with the point at which the recording ended, if anything."""
        packets = decoder.packets
        truncation = f"truncated after frame {last.frame_index}, at {last.time_s:.2f} s"
        # A transport stream declares no duration: FFmpeg estimates it from the last timestamps.
        declared_s = None if packets.is_transport_stream else self.duration_s
        tolerance_s = max(2.5 * self.frame_period_s, 0.15)
        if declared_s and packets.end_timestamp_s < declared_s - tolerance_s:
            return f"{truncation} of {declared_s:.2f} s"
        if packets.error:
            return f"{truncation} ({format_cause(packets.error)})"
        if last.time_s < frame_range.start - _ROUNDING_S:
            return f"the video ends at {last.time_s:.2f} s, before {frame_range.start:g} s"
        if decoder.error_count and not self.has_timestamps:
            # Without timestamps, there is no telling where the rejected packets belonged.
            return f"damaged: {decoder.error_count} frames could not be decoded"
        return None


class _DamageReport:
    """Collects the time ranges of lost and damaged frames between `start_s` and `end_s`."""

    def __init__(self, start_s: float, end_s: float, frame_period_s: float) -> None:
        self._start_s, self._end_s = start_s, end_s
        self._period_s = frame_period_s
        self._previous_time_s = -frame_period_s
        self._lost: list[tuple[float, float, int]] = []
        self._damaged: list[tuple[float, float, int]] = []

    def add_frame(self, timed: TimedFrame) -> None:
        if timed.lost_count:
            first_lost_s = timed.time_s - max(timed.gap_s - self._period_s, 0)
            self._add_range(self._lost, first_lost_s, timed.time_s, timed.lost_count)
        if is_damaged(timed.frame):
            self._add_range(self._damaged, timed.time_s, timed.time_s + self._period_s, 1)
        self._previous_time_s = timed.time_s

    def add_trailing_losses(self, count: int) -> None:
        if count:
            start_s = self._previous_time_s + self._period_s
            self._add_range(self._lost, start_s, start_s + count * self._period_s, count)

    def format_problems(self) -> list[str]:
        problems = []
        for adjective, ranges in (("lost", self._lost), ("damaged", self._damaged)):
            if not ranges:
                continue
            frame_count = sum(count for _, _, count in ranges)
            listed = [f"from {start_s:.2f} to {end_s:.2f} s" for start_s, end_s, _ in ranges]
            if len(listed) > _MAX_LISTED_RANGES:
                omitted_count = len(listed) - _MAX_LISTED_RANGES
                listed[_MAX_LISTED_RANGES:] = [f"and {omitted_count} more to {ranges[-1][1]:.2f} s"]
            noun = "frame" if frame_count == 1 else "frames"
            problems.append(f"{frame_count} {noun} {adjective} {', '.join(listed)}")
        return problems

    def _add_range(
        self, ranges: list[tuple[float, float, int]], start_s: float, end_s: float, count: int
    ) -> None:
        if end_s <= self._start_s + 2 * _ROUNDING_S or start_s >= self._end_s:
            return
        # Reordering scatters the frames of one loss among a few that survive.
        if ranges and start_s - ranges[-1][1] < 4 * self._period_s:
            start_s, _, earlier_count = ranges.pop()
            count += earlier_count
        ranges.append((start_s, end_s, count))


def _convert_frame(converter: FrameConverter, timed: TimedFrame, colour: bool) -> DecodedFrame:
    pixels = converter.convert_frame(timed.frame, colour)
    return DecodedFrame(timed.frame_index, round(timed.time_s, 6), pixels)
