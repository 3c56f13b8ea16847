"""The analysis of one source: rows to people, and people to events."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from headwise.analysis.cleaning.frames import Timeline, build_timeline
from headwise.analysis.cleaning.neutral import NeutralSpec, estimate_neutral, has_neutral
from headwise.analysis.cleaning.samples import clean_rows
from headwise.analysis.cleaning.smoothing import smooth_rotations
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.facing import (
    detect_person_events,
    detect_target_events,
    select_facing_method,
)
from headwise.analysis.events.gestures import Gesture, detect_gestures
from headwise.analysis.events.quality import find_walking
from headwise.analysis.inputs.people import PersonNames, get_person_name
from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.inputs.targets import Target, select_targets
from headwise.analysis.records import Event, Person, Recording, Samples, Track
from headwise.analysis.signals import IndexArray, group_indices, split_slices
from headwise.errors import InputError
from headwise.geometry import angles_from_rotation
from headwise.geometry.heads import NO_TRACK
from headwise.io.rows import BOX_COLUMNS

# Thumbnails come from the start of a track, so that little of the video has to be read.
_THUMBNAIL_SEARCH_S = 10.0


@dataclasses.dataclass(frozen=True)
class RecordingAnalyzer:
    """Analyses the sources of one table, and appends what the user should know to `notices`."""

    table: PoseTable
    names: PersonNames
    targets: Sequence[Target]
    neutral: NeutralSpec
    config: AnalysisConfig
    notices: list[str]

    def analyze_source(self, source_index: int, rows: IndexArray) -> Recording:
        """Analyse the video rows of one source."""
        columns, source = self.table.columns, self.table.sources[source_index]
        timeline, frame_indices = build_timeline(
            columns.get_numbers("frame")[rows],
            columns.get_numbers("time_s")[rows],
            self.config.max_gap,
        )
        order = np.argsort(frame_indices, kind="stable")
        rows, frame_indices = rows[order], frame_indices[order]

        tracks, indices_by_name = [], defaultdict(list)
        for track_id, indices in group_indices(self.table.track_ids[rows]).items():
            if track_id == NO_TRACK:
                continue
            name = get_person_name(self.names, source_index, track_id)
            tracks.append(self._describe_track(track_id, name, rows[indices]))
            indices_by_name[name].append(indices)
        indices_by_name.pop("", None)

        people, events, targets = [], [], {}
        for name, groups in indices_by_name.items():
            indices = np.sort(np.concatenate(groups))
            self._check_one_row_per_frame(
                source, name, rows[indices], frame_indices[indices], timeline
            )
            posed = indices[self.table.has_angles[rows[indices]]]
            if not len(posed):
                continue
            samples = clean_rows(columns, rows[posed], frame_indices[posed], timeline, self.config)
            gestures, samples = self._detect_and_smooth(samples)
            person = self._create_person(
                source, name, rows[indices], frame_indices[indices], samples
            )
            own_targets = select_targets(self.targets, source_index, name)
            people.append(person)
            targets[name] = [target.name for target in own_targets]
            events += [
                Event(name, item.name, "", item.start_s, item.end_s, *item.round_measures())
                for item in gestures
            ]
            events += detect_target_events(person, own_targets, gestures, self.config)

        if clashes := targets.keys() & set().union(*targets.values()):
            raise InputError(f"{min(clashes)!r} names both a target and a person; rename one")
        method = self._select_method(source, people)
        if method is not None:
            person_events, neighbours = detect_person_events(people, method, self.config)
            events += person_events
            targets = {name: listed + neighbours[name] for name, listed in targets.items()}
        return Recording(
            source=self.table.source_names[source_index],
            source_index=source_index,
            path=Path(source) if self.table.source_exists[source_index] else None,
            timeline=timeline,
            rows=rows,
            row_frame_indices=frame_indices,
            tracks=tracks,
            people=people,
            events=sorted(_round_events(events), key=lambda event: event.start_s),
            targets=targets,
            facing_method=method,
        )

    def _describe_track(self, track_id: int, name: str, rows: IndexArray) -> Track:
        get_numbers = self.table.columns.get_numbers
        time_s = get_numbers("time_s")[rows]
        candidates = rows[time_s <= time_s[0] + _THUMBNAIL_SEARCH_S]
        # A frontal view with a low uncertainty shows best who it is.
        costs = sum(
            weight * np.abs(np.nan_to_num(get_numbers(column)[candidates]))
            for column, weight in (("uncertainty", 5), ("yaw", 1), ("pitch", 1), ("roll", 1))
        )
        row = candidates[np.argmin(costs)]
        xywh = np.array([get_numbers(column)[row] for column in BOX_COLUMNS])
        return Track(track_id, name, time_s[0], time_s[-1], get_numbers("time_s")[row], xywh)

    def _check_one_row_per_frame(
        self,
        source: str,
        name: str,
        rows: IndexArray,
        frame_indices: IndexArray,
        timeline: Timeline,
    ) -> None:
        if len(repeats := np.flatnonzero(np.diff(frame_indices) == 0)):
            index = repeats[0]
            first_id, second_id = sorted(self.table.track_ids[rows[index : index + 2]])
            frame_index = frame_indices[index]
            frame = f"{source} at {timeline.time_s[frame_index]:.2f} s"
            if np.isfinite(timeline.frame[frame_index]):
                frame = f"frame {timeline.frame[frame_index]:.0f} of {frame}"
            if first_id == second_id:
                reason = f"{frame} has two heads with the same track_id, or with none"
                raise self.table.columns.create_error(rows[index + 1], reason)
            raise InputError(
                f"track ids {first_id} and {second_id} cannot both be {name!r}: they appear "
                f"together in {frame}; give them different names, or an empty name to drop one"
            )

    def _detect_and_smooth(self, samples: Samples) -> tuple[list[Gesture], Samples]:
        """Detect gestures in the unsmoothed poses, then smooth around them."""
        trace = samples.create_trace()
        gestures = detect_gestures(trace.select(~samples.is_interpolated), self.config)
        if not self.config.smooth:
            return gestures, samples
        is_gesture = np.zeros(len(trace.time_s), bool)
        for gesture in gestures:
            is_gesture[slice(*trace.time_s.searchsorted([gesture.start_s, gesture.end_s]))] = True
        max_frequency = self.config.max_frequency
        smoothed = [
            smooth_rotations(
                trace.time_s[part], samples.rotations[part], is_gesture[part], max_frequency
            )
            for part in split_slices(samples.breaks)
        ]
        return gestures, dataclasses.replace(samples, rotations=Rotation.concatenate(smoothed))

    def _create_person(
        self, source: str, name: str, rows: IndexArray, frame_indices: IndexArray, samples: Samples
    ) -> Person:
        neutral = self._estimate_neutral(source, name, samples)
        relative = samples.rotations if neutral is None else neutral.inv() * samples.rotations
        return Person(
            name=name,
            track_ids=tuple(np.unique(self.table.track_ids[rows]).tolist()),
            row_frame_indices=frame_indices,
            samples=samples,
            neutral=None if neutral is None else angles_from_rotation(neutral),
            angles=angles_from_rotation(relative),
            outlier_count=int(self.table.has_angles[rows].sum() - (~samples.is_interpolated).sum()),
        )

    def _estimate_neutral(self, source: str, name: str, samples: Samples) -> Rotation | None:
        spec = self.neutral
        if spec.method == "none":
            return Rotation.identity()
        if spec.method == "range":
            is_in_range = (samples.end_s > spec.start_s) & (samples.time_s < spec.end_s)
            if is_in_range.any():
                return estimate_neutral(samples, is_in_range)
            self.notices.append(
                f"{source}: {name!r} is not visible from {spec.start_s:g} to {spec.end_s:g} s, "
                "so their neutral pose is chosen as with auto"
            )
        is_walking = find_walking(samples.time_s, samples.xywh)
        is_usable = ~is_walking & ~(samples.uncertainty > self.config.max_uncertainty)
        if not has_neutral(len(is_usable), is_walking.sum(), is_usable.sum()):
            return None
        return estimate_neutral(samples, is_usable)

    def _select_method(self, source: str, people: list[Person]) -> str | None:
        """Return how to determine who faces whom, or None if that cannot be done."""
        if len(people) < 2:
            return None
        method = None if self.table.is_analysed else select_facing_method(people)
        if method is None:
            cause = (
                "is the output of an analysis, whose angles are not relative to the camera"
                if self.table.is_analysed
                else "has neither boxes nor positions"
            )
            self.notices.append(f"{source}: facing other people is omitted: the table {cause}")
        return method


def _round_events(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event._replace(start_s=round(event.start_s, 3), end_s=round(event.end_s, 3))
