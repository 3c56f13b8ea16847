"""Episodes of facing a target, facing another person, facing each other and turning away."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.episodes import (
    NOSE,
    compute_angles,
    find_away_episodes,
    find_episodes,
)
from headwise.analysis.events.gestures import Gesture
from headwise.analysis.inputs.targets import Target
from headwise.analysis.records import Event, Interval, Person, Samples
from headwise.analysis.signals import FloatArray, IndexArray
from headwise.geometry import angles_to_rotation, compute_box_centres
from headwise.io.tables.columns import Columns
from headwise.io.tables.rows import ZERO_COLUMNS

POSITIONS = "head positions"
IMAGE_PLANE = "image plane"

# Without positions, angles are relative to the line to the lens. Two people who are equally far
# from the camera and 40 degrees apart in its view see each other at this angle from that line.
_NEIGHBOUR_ANGLE = math.radians(70)
# Of two people in the same direction, the nearer one is faced.
_DEGREES_PER_DISTANCE_DOUBLING = 10.0
# How much closer the nose must be to a person than to the alternatives: the camera, and the
# direction that this person mostly faces, where a teacher or a screen may be.
_SEPARATION_RATIO, _SEPARATION_DEGREES = 1.6, 9.0
# Faces whose heights differ by more are at different depths, which the image plane cannot resolve.
_MAX_HEIGHT_RATIO = 1.4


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


class _Geometry(NamedTuple):
    """One person's nose directions on the camera's axes, their mean, and the head's locations."""

    noses: FloatArray
    mean_nose: FloatArray
    locations: FloatArray


def detect_person_events(
    people: Sequence[Person], columns: Columns, method: str, config: AnalysisConfig
) -> tuple[list[Event], dict[str, dict[str, float]]]:
    """Return the `facing` and `mutual_facing` events, and each pair's seconds together in view."""
    geometry = {
        person.name: _compute_geometry(person.samples, columns, method) for person in people
    }
    first_indices, last_indices = np.array(
        [person.samples.frame_indices[[0, -1]] for person in people]
    ).T
    episodes: dict[tuple[str, str], list[Interval]] = {}
    neighbours: dict[str, dict[str, float]] = defaultdict(dict)
    for person, first_index, last_index in zip(people, first_indices, last_indices, strict=True):
        is_overlapping = (first_indices <= last_index) & (last_indices >= first_index)
        others = [
            other for other in itertools.compress(people, is_overlapping) if other is not person
        ]
        for name, shared_s, margins in _compute_margins(person, others, geometry, method, config):
            neighbours[person.name][name] = shared_s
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


def _compute_geometry(samples: Samples, columns: Columns, method: str) -> _Geometry:
    """Locate the head in space, or at its centre in the image with zero depth."""
    noses = samples.rotations.apply(NOSE)
    zero = np.column_stack(
        [columns.get_numbers(name)[samples.previous_rows] for name in ZERO_COLUMNS]
    )
    if np.isfinite(zero).any():
        noses = angles_to_rotation(np.nan_to_num(zero)).apply(noses)
    mean_nose = noses.mean(axis=0)
    mean_nose /= max(np.linalg.norm(mean_nose), 1e-9)
    if method == POSITIONS:
        return _Geometry(noses, mean_nose, samples.position)
    centres = compute_box_centres(samples.xywh)
    return _Geometry(noses, mean_nose, np.column_stack([centres, np.zeros(len(centres))]))


def _compute_margins(
    person: Person,
    others: Sequence[Person],
    geometry: dict[str, _Geometry],
    method: str,
    config: AnalysisConfig,
) -> Iterator[tuple[str, float, FloatArray]]:
    """Yield each other person's name, the seconds shared, and each sample's margin in degrees."""
    noses, _, locations = geometry[person.name]
    is_uncertain = person.samples.uncertainty > config.max_uncertainty
    ranges = np.maximum(np.linalg.norm(locations, axis=1, keepdims=True), 1e-9)
    camera_angles = compute_angles(noses, -locations / ranges)
    best_costs = np.full(len(noses), np.inf)
    measurements = []
    for other in others:
        indices, other_indices = _match_frames(person.samples, other.samples)
        if not len(indices):
            continue
        other_noses, other_mean_nose, other_locations = geometry[other.name]
        offsets = other_locations[other_indices] - locations[indices]
        distances = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
        directions = offsets / distances[:, None]
        if method == IMAGE_PLANE:
            directions *= math.sin(_NEIGHBOUR_ANGLE)
            directions[:, 2] = -math.cos(_NEIGHBOUR_ANGLE)
        angles = compute_angles(noses[indices], directions)
        if method == IMAGE_PLANE:
            ratios = person.samples.xywh[indices, 3] / other.samples.xywh[other_indices, 3]
            is_doubtful = np.maximum(ratios, 1 / ratios) > _MAX_HEIGHT_RATIO
        else:
            shared_angles = compute_angles(noses[indices], other_mean_nose)
            alternative_angles = np.fmin(shared_angles, camera_angles[indices])
            is_doubtful = alternative_angles < _SEPARATION_RATIO * angles + _SEPARATION_DEGREES
        if is_doubtful.any():
            # Nothing is ambiguous while the other person faces this one.
            return_directions = directions * (-1, -1, 1 if method == IMAGE_PLANE else -1)
            return_angles = compute_angles(other_noses[other_indices], return_directions)
            is_doubtful &= return_angles > config.facing_radius
        angles[is_doubtful | is_uncertain[indices]] = 360
        costs = angles + _DEGREES_PER_DISTANCE_DOUBLING * np.log2(distances)
        # Someone who is out of range does not compete, however near they are.
        competing_costs = np.where(angles <= config.facing_radius, costs, np.inf)
        best_costs[indices] = np.minimum(best_costs[indices], competing_costs)
        measurements.append((other.name, indices, angles, costs))
    for name, indices, angles, costs in measurements:
        margins = np.full(len(noses), np.inf)
        excess_costs = costs - best_costs[indices]
        margins[indices] = np.maximum(angles - config.facing_radius, excess_costs)
        yield name, float(person.samples.duration_s[indices].sum()), margins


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
