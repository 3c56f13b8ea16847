"""Event detection on a live stream: the analysis of each head's last seconds, repeated."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from headwise.analysis.cleaning.neutral import (
    NeutralSpec,
    find_mode,
    has_neutral,
    parse_neutral,
)
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.episodes import NOSE, find_away_episodes
from headwise.analysis.events.gestures import (
    CONTEXT_S,
    MAX_MERGE_GAP_S,
    Gesture,
    detect_gestures,
    find_active_axes,
    merge_gestures,
)
from headwise.analysis.events.quality import WINDOW_S, find_walking
from headwise.analysis.records import Trace
from headwise.checks import check_number
from headwise.errors import UsageError
from headwise.geometry import Heads
from headwise.geometry.heads import NO_TRACK
from headwise.geometry.rotations import convert_angles_to_quaternion

_STEP_S = 0.25
_HISTORY_S = CONTEXT_S + 4.0
_MAX_SAMPLE_COUNT = 2048
# A gesture has ended when no stroke follows within its half period, or within this time.
_MAX_END_DELAY_S = 0.6
_GATE_WINDOW_S = 1.5
_TRACK_TIMEOUT_S = 60.0
_MAX_NEUTRAL_SAMPLE_COUNT = 600
_MAX_NEUTRAL_UPDATE_INTERVAL_S = 10.0


class LiveEvent(NamedTuple):
    """A `nod`, `shake` or `turned_away`, with the measures of `events.csv`.

    What is unknown is NaN: the measures of `turned_away`, and its `end_s` while it continues.
    """

    track_id: int
    event: str
    start_s: float
    end_s: float = math.nan
    amplitude: float = math.nan
    frequency_hz: float = math.nan
    cycle_count: float = math.nan
    score: float = math.nan


class EventDetector:
    """Detect nods, shakes and turning away in a live stream, in constant memory.

    Parameters
    ----------
    neutral : str or pair of float, default "auto"
        As in `analyze`. "auto" is each head's most common pose so far, and needs two seconds.
    min_lost : float, default 1.0
        How long a head that has a neutral pose must be undetected to raise `turned_away`, in
        seconds. ``math.inf`` disables that.
    **options
        The thresholds of `analyze`: see `headwise.analysis.AnalysisConfig`.

    Raises
    ------
    UsageError
        If an option is invalid.
    """

    def __init__(
        self, neutral: str | Sequence[float] | None = "auto", min_lost: float = 1.0, **options: Any
    ) -> None:
        self.config = AnalysisConfig(**options)
        self._neutral = parse_neutral(neutral)
        if min_lost != math.inf:
            check_number("min_lost", min_lost, 0)
        self._min_lost = min_lost
        self._states: dict[int, _HeadState] = {}
        self._time_s = -math.inf

    @property
    def turned_away_ids(self) -> set[int]:
        """The track ids whose reported `turned_away` event continues."""
        return {track_id for track_id, state in self._states.items() if state.is_away}

    def update(self, heads: Heads, time_s: float) -> list[LiveEvent]:
        """Add one frame's tracked heads. Call it for frames without a head too.

        Returns
        -------
        list of LiveEvent
            The events that became certain, each once: a gesture within a second of its end, and
            `turned_away` about a second after its start.

        Raises
        ------
        UsageError
            If `time_s` decreases, or several heads have no `track_id`.
        """
        if time_s is None or not self._time_s <= time_s < math.inf:
            raise UsageError(
                f"time_s must be a number that never decreases, got {time_s} after "
                f"{self._time_s}; call flush() before another video"
            )
        self._time_s = time_s = float(time_s)
        track_ids = heads.track_id.ravel().tolist()
        if track_ids.count(NO_TRACK) > 1:
            raise UsageError("several heads have no track_id; pass the result of Tracker.update")
        rows = np.concatenate([heads.angles, heads.xywh, heads.uncertainty[..., None]], axis=-1)
        for track_id, (yaw, pitch, roll, *rest) in zip(
            track_ids, rows.reshape(-1, 8).tolist(), strict=True
        ):
            if math.isnan(yaw + pitch) or rest[-1] > self.config.max_usable_uncertainty:
                continue
            if track_id not in self._states:
                self._states[track_id] = self._create_state(rest[:4], track_ids)
            quaternion = convert_angles_to_quaternion(yaw, pitch, 0 if math.isnan(roll) else roll)
            self._states[track_id].add_sample([time_s, *quaternion, *rest])

        events: list[LiveEvent] = []
        for track_id, state in list(self._states.items()):
            if time_s >= state.next_step_s:
                events += state.detect_events(track_id, time_s, self._min_lost)
                if time_s - state.last_seen_s > _TRACK_TIMEOUT_S:
                    del self._states[track_id]
        return events

    def flush(self) -> list[LiveEvent]:
        """Return the events that the end of the stream completes, and reset the detector."""
        states, self._states, self._time_s = self._states, {}, -math.inf
        return [
            event
            for track_id, state in states.items()
            for event in state.detect_events(track_id, math.inf, math.inf)
        ]

    def _create_state(self, xywh: Sequence[float], visible_ids: Sequence[int]) -> _HeadState:
        """Continue a lost track within one face height, whose person has a new id, or start one."""
        for track_id, state in self._states.items():
            last_xywh = state.get_trace().xywh[-1]
            if track_id not in visible_ids and math.dist(last_xywh, xywh) < xywh[3]:
                return self._states.pop(track_id)
        return _HeadState(self.config, self._neutral)


class _NeutralEstimator:
    """The nose's neutral direction so far, from an evenly thinned sample of the poses."""

    def __init__(self, spec: NeutralSpec, max_uncertainty: float) -> None:
        self._max_uncertainty = max_uncertainty
        self.direction: Sequence[float] | None = NOSE if spec.method == "none" else None
        self._spec = spec
        self._quaternions = np.empty((0, 4))
        self._interval_s = _STEP_S
        self._first_s = self._sampled_s = math.nan
        self._counts = np.zeros(3, int)

    def update(self, trace: Trace) -> None:
        spec, time_s = self._spec, trace.time_s
        if math.isnan(self._first_s):
            self._first_s = self._sampled_s = time_s[0]
        age_s = self._sampled_s - self._first_s
        delay_s = min(max(age_s / 4, WINDOW_S), _MAX_NEUTRAL_UPDATE_INTERVAL_S)
        if spec.method == "none" or time_s[-1] < self._sampled_s + delay_s:
            return
        is_selected = time_s > self._sampled_s
        is_selected[1:] &= np.diff(time_s // self._interval_s) > 0
        self._sampled_s = time_s[-1]
        if spec.method == "range" and self._first_s < spec.end_s:
            is_selected &= (time_s >= spec.start_s) & (time_s < spec.end_s)
            if not is_selected.any():
                return
        else:
            is_walking = find_walking(time_s, trace.xywh)
            is_usable = ~is_walking & ~(trace.uncertainty > self._max_uncertainty)
            self._counts += [(mask & is_selected).sum() for mask in (True, is_walking, is_usable)]
            is_selected &= is_usable
        self._quaternions = np.vstack([self._quaternions, trace.quaternions[is_selected]])
        if len(self._quaternions) > _MAX_NEUTRAL_SAMPLE_COUNT:
            self._quaternions, self._interval_s = self._quaternions[::2], 2 * self._interval_s
        self.direction = None
        if len(self._quaternions) and (not self._counts.any() or has_neutral(*self._counts)):
            self.direction = find_mode(self._quaternions).apply(NOSE).tolist()


class _HeadState:
    """One head's recent samples, and which of its events were reported."""

    def __init__(self, config: AnalysisConfig, neutral: NeutralSpec) -> None:
        self.next_step_s = self.last_seen_s = -math.inf
        self.is_away = False
        self._config = config
        self._neutral = _NeutralEstimator(neutral, config.max_uncertainty)
        self._samples = np.empty((0, 10))
        self._new_samples: list[list[float]] = []
        self._pending: list[Gesture] = []
        self._reported: dict[str, Gesture] = {}
        self._away_end_s = self._turned_s = self._next_gesture_s = -math.inf
        self._turned_cosine = math.cos(math.radians(config.away_angle - config.hysteresis))

    def add_sample(self, sample: list[float]) -> None:
        if sample[0] <= self.last_seen_s:
            return
        self.last_seen_s = sample[0]
        self._new_samples.append(sample)
        if self._neutral.direction and self._compute_cosine(*sample[1:5]) <= self._turned_cosine:
            self._turned_s = self.last_seen_s

    def _compute_cosine(self, x: Any, y: Any, z: Any, w: Any) -> Any:
        """Return the cosine between the nose and its neutral direction, for floats or arrays."""
        right, down, forward = self._neutral.direction or NOSE
        return -2 * (
            right * (x * z + y * w) + down * (y * z - x * w) + forward * (0.5 - x * x - y * y)
        )

    def get_trace(self) -> Trace:
        if self._new_samples:
            start = self._samples[:, 0].searchsorted(self.last_seen_s - _HISTORY_S)
            samples = np.concatenate([self._samples[start:], self._new_samples])
            self._samples, self._new_samples = samples[-_MAX_SAMPLE_COUNT:], []
        samples = self._samples
        return Trace(samples[:, 0], samples[:, 1:5], samples[:, 5:9], samples[:, 9])

    def detect_events(self, track_id: int, time_s: float, min_lost: float) -> Iterator[LiveEvent]:
        self.next_step_s = time_s + 0.95 * _STEP_S
        if time_s < self._next_gesture_s:
            self.next_step_s = min(self.next_step_s, self._next_gesture_s)
        trace = self.get_trace()
        for gesture in self._detect_gestures(trace, time_s):
            span = round(gesture.start_s, 3), round(gesture.end_s, 3)
            yield LiveEvent(track_id, gesture.name, *span, *gesture.round_measures())
        for start_s, end_s in self._detect_away(trace, time_s, min_lost):
            yield LiveEvent(track_id, "turned_away", round(start_s, 3), round(end_s, 3))
        # A turn must be reported before it can become the most common pose.
        if self.is_away or time_s - self._turned_s > _STEP_S:
            self._neutral.update(trace)

    def _detect_gestures(self, trace: Trace, time_s: float) -> Iterator[Gesture]:
        if time_s < self._next_gesture_s or math.inf > time_s > self.last_seen_s + 1:
            return
        after_s = min(time_s, self.last_seen_s + 1) - _MAX_END_DELAY_S - 2 * _STEP_S
        start_s = max([after_s - _GATE_WINDOW_S, *(item.end_s for item in self._reported.values())])
        recent = trace.quaternions[trace.time_s.searchsorted(start_s) :]
        pending, self._pending = self._pending, []
        if len(recent) < 2 or not (axes := find_active_axes(recent, self._config)):
            return
        for found in detect_gestures(trace, self._config, after_s, axes):
            # An earlier detection may have seen a start that has left the history.
            gesture = found
            if found.start_s < trace.time_s[0] + 1:
                same_kind = [earlier for earlier in pending if earlier.name == found.name]
                gesture = merge_gestures([*same_kind, found])[-1]
            reported = self._reported.get(gesture.name)
            due_s = gesture.end_s + min(
                MAX_MERGE_GAP_S + 0.5 / gesture.frequency_hz, _MAX_END_DELAY_S
            )
            if reported and gesture.start_s <= reported.end_s + MAX_MERGE_GAP_S:
                self._reported[gesture.name] = reported._replace(
                    end_s=max(reported.end_s, gesture.end_s)
                )
            elif time_s >= due_s:
                self._reported[gesture.name] = gesture
                yield gesture
            else:
                self._pending.append(gesture)
                self._next_gesture_s = due_s
                self.next_step_s = min(self.next_step_s, due_s)

    def _detect_away(
        self, trace: Trace, time_s: float, min_lost: float
    ) -> Iterator[tuple[float, float]]:
        config = self._config
        if self._neutral.direction is None:
            self.is_away = False
            return
        is_turned = self._turned_s == self.last_seen_s
        lost_s = time_s - self.last_seen_s
        if self.is_away and (is_turned or lost_s > _STEP_S):
            self._away_end_s = time_s
            return
        self.is_away = False

        half_period_s = 0.5 / config.min_frequency
        is_lost = min_lost <= lost_s < math.inf
        is_recent = min(time_s, self.last_seen_s) - self._turned_s < 2 * half_period_s
        if not is_lost and not (is_recent and self._turned_s > self._away_end_s):
            return
        angles = np.degrees(np.arccos(self._compute_cosine(*trace.quaternions.T).clip(-1, 1)))
        intervals_s = np.diff(trace.time_s, prepend=trace.time_s[0])
        ends_s = trace.time_s + np.median(intervals_s)
        if is_turned and lost_s < math.inf:
            ends_s[-1] = max(ends_s[-1], time_s)
        gestures = [*self._reported.values(), *self._pending]
        for start_s, end_s, is_swing in find_away_episodes(
            trace.time_s, ends_s, angles, gestures, config
        ):
            if start_s <= self._away_end_s + config.max_dropout:
                self._away_end_s = max(self._away_end_s, end_s)
                self.is_away = bool(end_s >= ends_s[-1])
            elif (
                not is_swing
                or is_lost
                or time_s - self._turned_s > half_period_s
                or time_s - start_s > (config.min_strokes + 2) * half_period_s
            ):
                # Otherwise the next strokes may show that it began a wide gesture.
                self._away_end_s, self.is_away = end_s, bool(end_s >= ends_s[-1])
                yield start_s, math.nan if self.is_away else end_s
        if is_lost and not self.is_away:
            self._away_end_s, self.is_away = time_s, True
            yield self.last_seen_s, math.nan
