"""The content that the report's chart and the saved figure share."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from headwise.analysis.records import EVENT_NAMES, Event, Person, Recording
from headwise.analysis.signals import BoolArray, FloatArray
from headwise.export.colours import get_track_colour

MAX_CHART_PEOPLE = 12
POSITIVE_DIRECTIONS = {"yaw": "image left", "pitch": "up", "roll": "clockwise"}

_EVENT_LABELS = {
    "nod": "nod",
    "shake": "shake",
    "facing": "facing {}",
    "mutual_facing": "mutual with {}",
    "turned_away": "turned away",
}


class Lane(NamedTuple):
    """One row of the event timeline."""

    person: Person
    label: str
    events: list[Event]


def get_colour(track_id: int) -> str:
    """Return the colour that overlays and plots give a track id, as ``#rrggbb``."""
    return f"#{bytes(get_track_colour(track_id)).hex()}"


def format_person(name: str) -> str:
    """Return a person's name for display: a bare number reads as "person 3"."""
    return f"person {name}" if name.isdecimal() else name


def format_event(event_name: str, target: str) -> str:
    """Return a short label, such as "facing Ben"."""
    return _EVENT_LABELS[event_name].format(format_person(target))


def select_people(recording: Recording) -> list[Person]:
    """Return the people to draw: all of them, or in a crowd those visible for longest."""
    longest = sorted(recording.people, key=lambda person: -person.visible_s)[:MAX_CHART_PEOPLE]
    return sorted(longest, key=lambda person: person.track_ids)


def build_lanes(recording: Recording, people: list[Person]) -> list[Lane]:
    """Return a lane for each person, event name and target that has events."""
    groups: dict[str, dict[tuple[int, str], list[Event]]] = defaultdict(lambda: defaultdict(list))
    for event in recording.events:
        groups[event.person][EVENT_NAMES.index(event.event), event.target].append(event)
    return [
        Lane(person, format_event(EVENT_NAMES[name_index], target), events)
        for person in people
        for (name_index, target), events in sorted(groups[person.name].items())
    ]


def decimate_angle(
    person: Person, axis: int, resolution_s: float
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return the times and degrees to draw for one angle, and which points join the next.

    Only the minimum and maximum of each `resolution_s` seconds are kept, so a long recording
    stays small without losing its peaks.
    """
    time_s, angle = person.samples.time_s, person.angles[:, axis]
    is_gap = person.samples.breaks & (np.diff(time_s) > resolution_s)
    is_bin_start = np.concatenate([[True], (np.diff(time_s // resolution_s) > 0) | is_gap])
    bin_starts, bin_indices = np.flatnonzero(is_bin_start), np.cumsum(is_bin_start) - 1
    is_kept = np.zeros(len(angle), bool)
    for reduction in (np.minimum, np.maximum):
        extremes = np.flatnonzero(angle == reduction.reduceat(angle, bin_starts)[bin_indices])
        is_kept[extremes[np.searchsorted(extremes, bin_starts)]] = True
    gap_counts = np.concatenate([[0], np.cumsum(is_gap)])
    return time_s[is_kept], angle[is_kept], np.diff(gap_counts[is_kept]) == 0
