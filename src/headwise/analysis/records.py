"""The records that pass between the steps of an analysis."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scipy.spatial.transform import Rotation

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S, Timeline
from headwise.analysis.signals import BoolArray, FloatArray, IndexArray

EVENT_NAMES = ("nod", "shake", "facing", "mutual_facing", "turned_away")


class Event(NamedTuple):
    """One episode of one person. `target` is empty unless the person faces something."""

    person: str
    event: str
    target: str
    start_s: float
    end_s: float
    amplitude: float = math.nan
    frequency_hz: float = math.nan
    cycle_count: float = math.nan
    score: float = math.nan


class Trace(NamedTuple):
    """One head's measured poses in time order: the input of event detection, live or not."""

    time_s: FloatArray
    quaternions: FloatArray
    xywh: FloatArray
    uncertainty: FloatArray

    def select(self, index: slice | BoolArray) -> Trace:
        """Return the samples that a NumPy index selects."""
        return Trace(*(column[index] for column in self))


@dataclass(frozen=True)
class Samples:
    """One person's poses after outlier rejection and interpolation, in time order.

    Attributes
    ----------
    frame_indices
        Each sample's index in the source's timeline.
    time_s, duration_s
        The start time and duration of each sample's frame.
    rotations
        Head rotations, on the table's own axes.
    xywh, position, uncertainty
        The table's columns, or NaN where it has none.
    previous_rows, next_rows
        The table rows on either side of an interpolated sample. Both are the sample's own row
        if it was measured.
    breaks
        Whether a gap separates each sample from the next one.
    """

    frame_indices: IndexArray
    time_s: FloatArray
    duration_s: FloatArray
    rotations: Rotation
    xywh: FloatArray
    position: FloatArray
    uncertainty: FloatArray
    previous_rows: IndexArray
    next_rows: IndexArray
    breaks: BoolArray

    @property
    def is_interpolated(self) -> BoolArray:
        return self.previous_rows != self.next_rows

    @property
    def end_s(self) -> FloatArray:
        return self.time_s + self.duration_s

    def create_trace(self) -> Trace:
        """Return the input of event detection."""
        return Trace(self.time_s, self.rotations.as_quat(), self.xywh, self.uncertainty)


@dataclass(frozen=True)
class Person:
    """One person in one source.

    Attributes
    ----------
    name, track_ids
        The person's name, and the ids merged into it in ascending order.
    row_frame_indices
        The timeline index of each of the person's rows in the table, including outliers.
    samples
        The cleaned poses.
    neutral
        The neutral yaw, pitch and roll on the table's own axes, or None for someone who walks.
    angles
        The yaw, pitch and roll of each sample, relative to `neutral` if there is one.
    outlier_count
        The number of rejected rows.
    """

    name: str
    track_ids: tuple[int, ...]
    row_frame_indices: IndexArray
    samples: Samples
    neutral: FloatArray | None
    angles: FloatArray
    outlier_count: int

    @property
    def visible_s(self) -> float:
        return float(self.samples.duration_s.sum())


class Track(NamedTuple):
    """One track id. `person` is empty if it was dropped, and the rest locates its clearest view."""

    track_id: int
    person: str
    start_s: float
    end_s: float
    thumbnail_time_s: float
    thumbnail_xywh: FloatArray


@dataclass(frozen=True)
class Recording:
    """The analysis of one source.

    Attributes
    ----------
    source, source_index, path
        The source's name in the results, its index in the table, and its file if that exists.
    timeline
        Its frames.
    rows, row_frame_indices
        Its rows in the table in time order, and the timeline index of each.
    tracks, people, events
        Every track id, the people that they form, and those people's events in time order.
    targets
        For each person, the names of the listed targets and of the people who share a frame.
    facing_method
        How the direction of another person was found: "head positions", "image plane" or None.
    """

    source: str
    source_index: int
    path: Path | None
    timeline: Timeline
    rows: IndexArray
    row_frame_indices: IndexArray
    tracks: list[Track]
    people: list[Person]
    events: list[Event]
    targets: dict[str, list[str]]
    facing_method: str | None

    @property
    def start_s(self) -> float:
        return float(self.timeline.time_s[0])

    @property
    def end_s(self) -> float:
        """The end of the last frame, which is always later than `start_s`."""
        end_s = self.timeline.time_s[-1] + self.timeline.duration_s[-1]
        return max(float(end_s), self.start_s + TIME_TOLERANCE_S)
