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
from headwise.analysis.events.quality import find_limited_intervals, find_walking
from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.inputs.targets import Target, select_targets
from headwise.analysis.measures.movement import compute_rms_angles, measure_speed
from headwise.analysis.measures.synchrony import measure_synchrony
from headwise.analysis.records import Event, Person, Recording, Samples, TrackSummary
from headwise.analysis.signals import (
    IndexArray,
    compute_relative_angles,
    group_indices,
    split_slices,
)
from headwise.errors import InputError
from headwise.geometry import angles_from_rotation


@dataclasses.dataclass(frozen=True)
class RecordingAnalyzer:
    """Analyses the sources of one table, and appends what the user should know to `notices`."""

    table: PoseTable
    targets: Sequence[Target]
    neutral: NeutralSpec
    config: AnalysisConfig
    notices: list[str]

    def analyze_source(
        self, source_index: int, rows: IndexArray, tracks: list[TrackSummary]
    ) -> Recording:
        """Analyse the video rows of one source."""
        columns, source = self.table.columns, self.table.source_names[source_index]
        timeline, frame_indices = build_timeline(
            columns.get_numbers("frame")[rows],
            columns.get_numbers("time_s")[rows],
            self.config.max_gap,
        )
        order = np.argsort(frame_indices, kind="stable")
        rows, frame_indices = rows[order], frame_indices[order]

        indices_by_id, indices_by_name = (
            group_indices(self.table.track_ids[rows]),
            defaultdict(list),
        )
        for track in tracks:
            indices_by_name[track.person].append(indices_by_id[track.track_id])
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
            samples = clean_rows(
                self.table, rows[posed], frame_indices[posed], timeline, self.config
            )
            gestures = detect_gestures(samples.create_trace(), self.config)
            person = self._create_person(
                source, name, rows[indices], frame_indices[indices], samples, gestures
            )
            own_targets = select_targets(self.targets, source_index, name)
            people.append(person)
            targets[name] = [target.name for target in own_targets]
            events += [
                Event(name, item.name, "", item.start_s, item.end_s, *item.round_measures())
                for item in gestures
            ]
            events += detect_target_events(person, own_targets, gestures, self.config)

        if duplicates := targets.keys() & set().union(*targets.values()):
            raise InputError(f"{min(duplicates)!r} names both a target and a person; rename one")
        method = self._select_method(source, people)
        if method is not None:
            person_events, shared_s = detect_person_events(people, columns, method, self.config)
            events += person_events
            pairs = {(event.person, event.target) for event in person_events}
            named = {person.name for person in people if not person.is_track}
            # Passers-by would fill the summary with zeros.
            min_shared_s = (timeline.time_s[-1] - timeline.time_s[0]) / 2
            for name, listed in targets.items():
                listed += [
                    other
                    for other, seconds in shared_s[name].items()
                    if seconds >= min_shared_s or {name, other} <= named or (name, other) in pairs
                ]
        metadata = self.table.source_metadata[source_index]
        return Recording(
            source=source,
            source_index=source_index,
            path=Path(self.table.sources[source_index])
            if self.table.source_exists[source_index]
            else None,
            timeline=timeline,
            rows=rows,
            row_frame_indices=frame_indices,
            tracks=tracks,
            people=people,
            events=sorted(_round_events(events), key=lambda event: event.start_s),
            targets=targets,
            facing_method=method,
            synchrony=measure_synchrony(people, self.config),
            is_anonymized=bool(metadata and metadata["settings"].get("anonymize")),
        )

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

    def _smooth_samples(self, samples: Samples, gestures: list[Gesture]) -> Samples:
        time_s = samples.time_s
        is_gesture = np.zeros(len(time_s), bool)
        for gesture in gestures:
            is_gesture[slice(*time_s.searchsorted([gesture.start_s, gesture.end_s]))] = True
        max_frequency = self.config.max_frequency
        smoothed = [
            smooth_rotations(time_s[part], samples.rotations[part], is_gesture[part], max_frequency)
            for part in split_slices(samples.breaks)
        ]
        return dataclasses.replace(samples, rotations=Rotation.concatenate(smoothed))

    def _create_person(
        self,
        source: str,
        name: str,
        rows: IndexArray,
        frame_indices: IndexArray,
        samples: Samples,
        gestures: list[Gesture],
    ) -> Person:
        limitations, measurable_s = find_limited_intervals(samples, self.config)
        speed, rms_angles = measure_speed(samples, self.config), compute_rms_angles(samples)
        if self.config.smooth:
            samples = self._smooth_samples(samples, gestures)
        neutral = self._estimate_neutral(source, name, samples)
        reference = Rotation.identity() if neutral is None else neutral
        return Person(
            name=name,
            track_ids=tuple(np.unique(self.table.track_ids[rows]).tolist()),
            row_frame_indices=frame_indices,
            samples=samples,
            neutral=None if neutral is None else angles_from_rotation(neutral),
            angles=compute_relative_angles(reference, samples.rotations),
            outlier_count=int(self.table.has_angles[rows].sum() - (~samples.is_interpolated).sum()),
            limitations=limitations,
            measurable_s=measurable_s,
            speed=speed,
            rms_angles=rms_angles,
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
        if not has_neutral(len(is_usable), int(is_walking.sum()), int(is_usable.sum())):
            return None
        return estimate_neutral(samples, is_usable)

    def _select_method(self, source: str, people: list[Person]) -> str | None:
        """Return how to determine who faces whom, or None if that cannot be done."""
        if len(people) < 2 or not self.config.facing_people:
            return None
        method = None if self.table.is_analyzed else select_facing_method(people)
        if method is None:
            cause = (
                "is the output of an analysis, whose angles are not relative to the camera"
                if self.table.is_analyzed
                else "has neither boxes nor positions"
            )
            self.notices.append(f"{source}: facing other people is omitted: the table {cause}")
        return method


def _round_events(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event._replace(start_s=round(event.start_s, 3), end_s=round(event.end_s, 3))
