"""The records that pass between the steps of an analysis."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S, Timeline
from headwise.analysis.signals import BoolArray, FloatArray, IndexArray

SPEED_RATE_HZ = 10
EVENT_NAMES = ("nod", "shake", "facing", "mutual_facing", "turned_away")

type Interval = tuple[float, float]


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
        """Return the measured samples, without the interpolated ones."""
        trace = Trace(self.time_s, self.rotations.as_quat(), self.xywh, self.uncertainty)
        return trace.select(~self.is_interpolated)


class Speed(NamedTuple):
    """A head's angular speed, in degrees a second. What the data cannot give is NaN.

    `values` are on a grid of `SPEED_RATE_HZ` from time 0, and begin at `start_index` of that grid.
    `mean` is corrected for noise, and `noise_floor` is the mean that noise alone would give.
    """

    start_index: int
    values: FloatArray
    mean: float
    noise_floor: float

    @property
    def time_s(self) -> FloatArray:
        return (self.start_index + np.arange(len(self.values))) / SPEED_RATE_HZ


class Synchrony(NamedTuple):
    """One pair's result. `profile` is the synchrony at each lag, and `chance` the surrogates'."""

    person: str
    other: str
    synchrony: float = math.nan
    lag_s: float = math.nan
    z: float = math.nan
    chance: float = math.nan
    window_count: int = 0
    profile: FloatArray | None = None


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
    limitations, measurable_s
        The intervals in which gestures are not measurable, by reason, and the remaining time.
    speed, rms_angles
        The angular speed, and the RMS angles about the mean rotation, both before smoothing.
    """

    name: str
    track_ids: tuple[int, ...]
    row_frame_indices: IndexArray
    samples: Samples
    neutral: FloatArray | None
    angles: FloatArray
    outlier_count: int
    limitations: dict[str, list[Interval]]
    measurable_s: float
    speed: Speed
    rms_angles: FloatArray

    @property
    def is_track(self) -> bool:
        """Whether this is one unnamed track, which may be only part of a person's time."""
        return len(self.track_ids) == 1 and self.name.removeprefix("id ") == str(self.track_ids[0])

    @property
    def visible_s(self) -> float:
        return float(self.samples.duration_s.sum())


class View(NamedTuple):
    """Where a head is in its video. `rotate` is None unless the table states it."""

    time_s: float
    xywh: FloatArray
    rotate: int | None


class TrackSummary(NamedTuple):
    """One track id. `person` is empty if it was dropped, and `view` is its clearest early one."""

    track_id: int
    person: str
    rows: IndexArray
    start_s: float
    end_s: float
    view: View
    is_doubtful: bool = False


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
        For each person, the names of the listed targets and of the people whom they could face.
    facing_method
        How the direction of another person was found: "head positions", "image plane" or None.
    synchrony
        A result for each pair of people who are in view together.
    is_anonymized
        Whether the table was estimated with `anonymize`, so that no face may be shown.
    """

    source: str
    source_index: int
    path: Path | None
    timeline: Timeline
    rows: IndexArray
    row_frame_indices: IndexArray
    tracks: list[TrackSummary]
    people: list[Person]
    events: list[Event]
    targets: dict[str, list[str]]
    facing_method: str | None
    synchrony: list[Synchrony]
    is_anonymized: bool

    @property
    def start_s(self) -> float:
        return float(self.timeline.time_s[0])

    @property
    def end_s(self) -> float:
        """The end of the last frame, which is always later than `start_s`."""
        end_s = self.timeline.time_s[-1] + self.timeline.duration_s[-1]
        return max(float(end_s), self.start_s + TIME_TOLERANCE_S)
