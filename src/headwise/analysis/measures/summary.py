"""The event, summary, movement and synchrony tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from headwise.analysis.events.gestures import GESTURE_NAMES
from headwise.analysis.measures.movement import MIN_MEASURED_S
from headwise.analysis.records import Event, Recording

_TEXT_COLUMNS = ("source", "person", "other", "event", "target", "facing_method")


def build_event_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each event."""
    rows = ((recording.source, *event) for recording in recordings for event in recording.events)
    return _create_table(" ".join(Event._fields), rows)


def build_summary_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each person and target, including the targets that were never faced."""
    return _create_table(
        "person visible_s nod_count shake_count event target total_s episode_count longest_s "
        "facing_method",
        (row for recording in recordings for row in _summarize_recording(recording)),
    )


def build_movement_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each recording and person."""
    rows = []
    for recording in recordings:
        for person, counts in zip(recording.people, _count_gestures(recording), strict=True):
            speed = person.speed
            values = [person.visible_s, speed.mean, *person.rms_angles, *counts]
            values += [speed.noise_floor, person.measurable_s]
            rows.append((recording.source, person.name, *np.round(values, 3)))
    return _create_table(
        "person visible_s mean_speed rms_yaw rms_pitch rms_roll nod_count shake_count "
        "speed_noise_floor measurable_s",
        rows,
    )


def build_synchrony_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each recording and pair."""
    return _create_table(
        "person other synchrony lag_s z surrogate_mean window_count",
        (
            (recording.source, *pair[:2], *np.round(pair[2:-1], 4))
            for recording in recordings
            for pair in recording.synchrony
        ),
    )


def _create_table(header: str, rows: Iterable[tuple[Any, ...]]) -> np.recarray:
    """Create a table whose first column is `source`. Counts are floats, so that NaN is possible."""
    names = ["source", *header.split()]
    dtype = [(name, object if name in _TEXT_COLUMNS else float) for name in names]
    return np.array(list(rows), dtype).view(np.recarray)


def _count_gestures(recording: Recording) -> Iterator[list[float]]:
    """Yield each person's nod and shake counts, or NaN if finding none does not mean none."""
    counter = Counter((event.person, event.event) for event in recording.events)
    for person in recording.people:
        counts: list[float] = [counter[person.name, name] for name in GESTURE_NAMES]
        is_measurable = person.measurable_s >= max(person.visible_s / 2, MIN_MEASURED_S)
        yield [count if count or is_measurable else math.nan for count in counts]


def _summarize_recording(recording: Recording) -> Iterator[tuple[Any, ...]]:
    durations = defaultdict(list)
    for event in recording.events:
        durations[event.person, event.event, event.target].append(event.end_s - event.start_s)
    names = {person.name for person in recording.people}
    for person, counts in zip(recording.people, _count_gestures(recording), strict=True):
        totals = (recording.source, person.name, round(person.visible_s, 3), *counts)
        targets = recording.targets[person.name]
        kinds = [("facing", target) for target in targets]
        kinds += [("mutual_facing", target) for target in targets if target in names]
        for kind in [*kinds, ("turned_away", "")]:
            seconds = durations.get((person.name, *kind), [])
            values = np.round([sum(seconds), len(seconds), max(seconds, default=0.0)], 3)
            if kind[1] not in names and person.neutral is None:
                values[:] = np.nan
            yield (*totals, *kind, *values, recording.facing_method if kind[1] in names else "")
