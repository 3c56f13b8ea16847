"""The content that the report's chart and the saved figure share."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from headwise.analysis.records import EVENT_NAMES, Event, Person, Recording
from headwise.analysis.signals import BoolArray, FloatArray
from headwise.export.colours import get_track_colour

MAX_CHART_PEOPLE = 12


_NOT_MEASURABLE, _NOT_MEASURABLE_COLOUR = "not_measurable", "#b4bac1"
_EVENT_LABELS = {
    "nod": "nod",
    "shake": "shake",
    "facing": "facing {}",
    "mutual_facing": "mutual with {}",
    "turned_away": "turned away",
}

# The times and values to draw, and whether each point joins the next.
type Line = tuple[FloatArray, FloatArray, BoolArray]


class Lane(NamedTuple):
    """One row of the event timeline."""

    person: Person
    label: str
    colour: str
    events: list[Event]


def get_colour(track_id: int) -> str:
    """Return the colour that overlays and plots give a track id, as ``#rrggbb``."""
    return f"#{bytes(get_track_colour(track_id)).hex()}"


def format_person(name: str) -> str:
    """Return a person's name for display: a bare number reads as "#3", as in overlays."""
    return f"#{name}" if name.isdecimal() else name


def format_event(event_name: str, target: str) -> str:
    """Return a short label, such as "facing Ben"."""
    return _EVENT_LABELS[event_name].format(format_person(target))


def select_people(recording: Recording) -> list[Person]:
    """Return the people to draw: all of them, or in a crowd those visible for longest."""
    longest = sorted(recording.people, key=lambda person: -person.visible_s)[:MAX_CHART_PEOPLE]
    return sorted(longest, key=lambda person: person.track_ids)


def build_lanes(recording: Recording, people: list[Person]) -> list[Lane]:
    """Return a lane for each person, event name and target, and for what is not measurable."""
    groups: dict[str, dict[tuple[int, str], list[Event]]] = defaultdict(lambda: defaultdict(list))
    for event in recording.events:
        groups[event.person][EVENT_NAMES.index(event.event), event.target].append(event)
    lanes = []
    for person in people:
        colour = get_colour(person.track_ids[0])
        for (name_index, target), events in sorted(groups[person.name].items()):
            lanes.append(
                Lane(person, format_event(EVENT_NAMES[name_index], target), colour, events)
            )
        limited = [
            Event(person.name, _NOT_MEASURABLE, reason, *interval)
            for reason, intervals in person.limitations.items()
            for interval in intervals
        ]
        if limited:
            lanes.append(Lane(person, "gestures not measurable", _NOT_MEASURABLE_COLOUR, limited))
    return lanes


def decimate_angle(person: Person, axis: int, resolution_s: float) -> Line:
    """Return the line of one angle, which breaks at gaps and where the angle wraps."""
    samples = person.samples
    time_s, degrees, is_connected = _decimate_series(
        samples.time_s, person.angles[:, axis], samples.breaks, resolution_s
    )
    return time_s, degrees, is_connected & (np.abs(np.diff(degrees)) <= 180)


def decimate_speed(person: Person, resolution_s: float) -> Line:
    """Return the line of the angular speed, which breaks where that was not measured."""
    time_s, values = person.speed.time_s, person.speed.values
    (indices,) = np.isfinite(values).nonzero()
    if not len(indices):
        return np.empty(0), np.empty(0), np.empty(0, bool)
    return _decimate_series(time_s[indices], values[indices], np.diff(indices) > 1, resolution_s)


def _decimate_series(
    time_s: FloatArray, values: FloatArray, breaks: BoolArray, resolution_s: float
) -> Line:
    """Keep the minimum and maximum of each `resolution_s` seconds, so that no peak is lost."""
    is_gap = breaks & (np.diff(time_s) > resolution_s)
    is_bin_start = np.concatenate([[True], (np.diff(time_s // resolution_s) > 0) | is_gap])
    bin_starts, bin_indices = np.flatnonzero(is_bin_start), np.cumsum(is_bin_start) - 1
    is_kept = np.zeros(len(values), bool)
    for reduction in (np.minimum, np.maximum):
        extremes = np.flatnonzero(values == reduction.reduceat(values, bin_starts)[bin_indices])
        is_kept[extremes[np.searchsorted(extremes, bin_starts)]] = True
    gap_counts = np.concatenate([[0], np.cumsum(is_gap)])
    return time_s[is_kept], values[is_kept], np.diff(gap_counts[is_kept]) == 0
