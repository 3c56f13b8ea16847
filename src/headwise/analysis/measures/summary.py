"""The event and summary tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from headwise.analysis.records import Event, Recording

_EVENT_DTYPE = np.dtype(
    [(name, object) for name in ("source", "person", "event", "target")]
    + [(name, float) for name in Event._fields[3:]]
)
_SUMMARY_DTYPE = np.dtype(
    [
        ("source", object),
        ("person", object),
        ("visible_s", float),
        ("nod_count", int),
        ("shake_count", int),
        ("event", object),
        ("target", object),
        ("total_s", float),
        ("episode_count", int),
        ("longest_s", float),
        ("facing_method", object),
    ]
)


def build_event_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each event."""
    rows = [(recording.source, *event) for recording in recordings for event in recording.events]
    return np.array(rows, _EVENT_DTYPE).view(np.recarray)


def build_summary_table(recordings: Sequence[Recording]) -> np.recarray:
    """Return a row for each person and target, including the targets that were never faced."""
    rows = [row for recording in recordings for row in _summarize_recording(recording)]
    return np.array(rows, _SUMMARY_DTYPE).view(np.recarray)


def _summarize_recording(recording: Recording) -> Iterator[tuple[Any, ...]]:
    durations = defaultdict(list)
    for event in recording.events:
        durations[event.person, event.event, event.target].append(event.end_s - event.start_s)
    names = {person.name for person in recording.people}
    for person in recording.people:
        gesture_counts = [len(durations[person.name, name, ""]) for name in ("nod", "shake")]
        totals = (recording.source, person.name, round(person.visible_s, 3), *gesture_counts)
        targets = recording.targets[person.name]
        kinds = [("facing", target) for target in targets]
        kinds += [("mutual_facing", target) for target in targets if target in names]
        for kind in [*kinds, ("turned_away", "")]:
            seconds = durations.get((person.name, *kind), [])
            longest_s = round(max(seconds, default=0.0), 3)
            method = recording.facing_method if kind[1] in names else ""
            yield (*totals, *kind, round(sum(seconds), 3), len(seconds), longest_s, method)
