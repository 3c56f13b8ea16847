"""Episodes of facing a target, facing another person, facing each other and turning away."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.episodes import (
    NOSE,
    Interval,
    compute_angles,
    find_away_episodes,
    find_episodes,
)
from headwise.analysis.events.gestures import Gesture
from headwise.analysis.inputs.targets import Target
from headwise.analysis.records import Event, Person, Samples
from headwise.analysis.signals import FloatArray, IndexArray
from headwise.geometry import angles_to_rotation

POSITIONS = "head positions"
IMAGE_PLANE = "image plane"

# Without positions, angles are relative to the line to the lens. Two people who are equally far
# from the camera and 40 degrees apart in its view see each other at this angle from that line.
_NEIGHBOUR_ANGLE = math.radians(70)
# Of two people in the same direction, the nearer one is faced.
_DEGREES_PER_DISTANCE_DOUBLING = 10.0


def detect_target_events(
    person: Person, targets: Sequence[Target], gestures: Sequence[Gesture], config: AnalysisConfig
) -> Iterator[Event]:
    """Yield the events defined by the neutral pose: `facing` a listed target, and `turned_away`."""
    if person.neutral is None:
        return
    samples = person.samples
    spans = samples.time_s, samples.end_s
    noses = samples.rotations.apply(NOSE)
    neutral = angles_to_rotation(person.neutral)
    for target in targets:
        direction = (neutral * angles_to_rotation([target.yaw, target.pitch, 0])).apply(NOSE)
        margins = compute_angles(noses, direction) - target.radius
        for interval in find_episodes(*spans, margins, samples.breaks, config.min_facing, config):
            yield Event(person.name, "facing", target.name, *interval)
    angles = compute_angles(noses, neutral.apply(NOSE))
    for start_s, end_s, _ in find_away_episodes(*spans, angles, gestures, config):
        yield Event(person.name, "turned_away", "", start_s, end_s)


def select_facing_method(people: Sequence[Person]) -> str | None:
    """Return the best method that the table's columns allow, or None without boxes."""
    if all(np.isfinite(person.samples.position).any() for person in people):
        return POSITIONS
    if all(np.isfinite(person.samples.xywh).any() for person in people):
        return IMAGE_PLANE
    return None


def detect_person_events(
    people: Sequence[Person], method: str, config: AnalysisConfig
) -> tuple[list[Event], dict[str, list[str]]]:
    """Return the `facing` and `mutual_facing` events, and who shares a frame with each person."""
    locations = {person.name: _get_locations(person.samples, method) for person in people}
    first_indices, last_indices = np.array(
        [person.samples.frame_indices[[0, -1]] for person in people]
    ).T
    episodes: dict[tuple[str, str], list[Interval]] = {}
    neighbours = defaultdict(list)
    for person, first_index, last_index in zip(people, first_indices, last_indices, strict=True):
        is_overlapping = (first_indices <= last_index) & (last_indices >= first_index)
        others = [
            other for other in itertools.compress(people, is_overlapping) if other is not person
        ]
        for name, margins in _compute_margins(person, others, locations, method, config):
            neighbours[person.name].append(name)
            samples = person.samples
            episodes[person.name, name] = find_episodes(
                samples.time_s, samples.end_s, margins, samples.breaks, config.min_facing, config
            )
    events = []
    for (name, other_name), intervals in episodes.items():
        events += [Event(name, "facing", other_name, *interval) for interval in intervals]
        for start_s, end_s in _intersect_intervals(intervals, episodes[other_name, name]):
            if end_s > start_s and end_s - start_s >= config.min_facing - TIME_TOLERANCE_S:
                events.append(Event(name, "mutual_facing", other_name, start_s, end_s))
    return events, neighbours


def _get_locations(samples: Samples, method: str) -> FloatArray:
    """Return the head's position in space, or its centre in the image with zero depth."""
    if method == POSITIONS:
        return samples.position
    centres = samples.xywh[:, :2] + samples.xywh[:, 2:] / 2
    return np.column_stack([centres, np.zeros(len(centres))])


def _compute_margins(
    person: Person,
    others: Sequence[Person],
    locations: dict[str, FloatArray],
    method: str,
    config: AnalysisConfig,
) -> Iterator[tuple[str, FloatArray]]:
    """Yield each other person's name, and by how many degrees each sample misses them."""
    noses = person.samples.rotations.apply(NOSE)
    best_costs = np.full(len(noses), np.inf)
    measurements = []
    for other in others:
        indices, other_indices = _match_frames(person.samples, other.samples)
        if not len(indices):
            continue
        offsets = locations[other.name][other_indices] - locations[person.name][indices]
        distances = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
        directions = offsets / distances[:, None]
        if method == IMAGE_PLANE:
            directions *= math.sin(_NEIGHBOUR_ANGLE)
            directions[:, 2] = -math.cos(_NEIGHBOUR_ANGLE)
        angles = compute_angles(noses[indices], directions)
        costs = angles + _DEGREES_PER_DISTANCE_DOUBLING * np.log2(distances)
        # Someone who is out of range does not compete, however near they are.
        competing_costs = np.where(angles <= config.facing_radius, costs, np.inf)
        best_costs[indices] = np.minimum(best_costs[indices], competing_costs)
        measurements.append((other.name, indices, angles, costs))
    for name, indices, angles, costs in measurements:
        margins = np.full(len(noses), np.inf)
        margins[indices] = np.maximum(angles - config.facing_radius, costs - best_costs[indices])
        yield name, margins


def _match_frames(samples: Samples, other: Samples) -> tuple[IndexArray, IndexArray]:
    """Return the indices, in each of two sequences, of the frames that they share."""
    start, stop = np.searchsorted(samples.frame_indices, other.frame_indices[[0, -1]] + (0, 1))
    frame_indices = samples.frame_indices[start:stop]
    other_indices = np.searchsorted(other.frame_indices, frame_indices)
    is_shared = other.frame_indices[other_indices] == frame_indices
    return start + np.flatnonzero(is_shared), other_indices[is_shared]


def _intersect_intervals(first: list[Interval], second: list[Interval]) -> Iterator[Interval]:
    """Yield the overlap of each neighbouring pair in two sorted lists. Some are empty."""
    first_index = second_index = 0
    while first_index < len(first) and second_index < len(second):
        first_start, first_end = first[first_index]
        second_start, second_end = second[second_index]
        yield max(first_start, second_start), min(first_end, second_end)
        if first_end < second_end:
            first_index += 1
        else:
            second_index += 1
