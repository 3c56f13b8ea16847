"""The entry point of an analysis."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headwise.analysis.cleaning.neutral import NeutralSpec, parse_neutral
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.inputs.assignment import assign_tracks
from headwise.analysis.inputs.names import SourceMatcher
from headwise.analysis.inputs.people import PersonNames, apply_names, read_people
from headwise.analysis.inputs.table import PoseTable, TableChoice, load_pose_table
from headwise.analysis.inputs.targets import Target, read_targets
from headwise.analysis.inputs.tracks import list_tracks
from headwise.analysis.measures.summary import (
    build_event_table,
    build_movement_table,
    build_summary_table,
    build_synchrony_table,
)
from headwise.analysis.outputs.poses import build_pose_table
from headwise.analysis.outputs.provenance import Provenance
from headwise.analysis.recording import RecordingAnalyzer
from headwise.analysis.records import Recording, TrackSummary
from headwise.analysis.result import AnalysisResult
from headwise.analysis.signals import IndexArray, group_indices
from headwise.checks import check_integer, check_number
from headwise.errors import UsageError
from headwise.io.tables.cells import unescape_csv_text
from headwise.io.tables.metadata import get_weights_key

_logger = logging.getLogger(__name__)


def analyze(
    table: TableChoice,
    people: str | os.PathLike[str] | None = None,
    targets: str | os.PathLike[str] | None = None,
    neutral: str | Sequence[float] | None = "auto",
    *,
    person_count: int | None = None,
    frame_rate: float | None = None,
    **options: Any,
) -> AnalysisResult:
    """Clean a pose table, and measure each person's gestures, facing, movement and synchrony.

    The video is not needed. The events describe where the head faces, not gaze.

    Parameters
    ----------
    table : path-like, iterable of path-like, or iterable of Frame
        Tables that `headwise.estimate`, OpenFace or py-feat wrote, or the frames of `estimate`.
    people : path-like, optional
        A table with the columns ``track_id, person`` and optionally ``source``. Ids with one
        name merge, an empty name drops the id, and an unlisted id is named by its number.
    targets : path-like, optional
        A table with the columns ``target, yaw, pitch, radius``, in degrees from the neutral
        pose, and optionally ``person`` and ``source``. Other people are always targets.
    neutral : str or pair of float, default "auto"
        "auto" uses each person's most common pose, "START:END" or a pair their most common pose
        between two times in seconds, and "none" leaves the angles on the table's axes.
    person_count : int, optional
        Assign each recording's tracks to this many people, in place of `people`.
    frame_rate : float, optional
        The frames a second of a py-feat table's video, if its `approx_time` does not show that.
    **options
        Thresholds: see `headwise.analysis.AnalysisConfig`.

    Returns
    -------
    AnalysisResult
        The tables, and methods that save them.

    Raises
    ------
    InputError
        If an option or a file is invalid, if the table has no head in a video, or if two ids
        with one name appear in the same frame.
    MediaError
        If a file cannot be read.

    Examples
    --------
    >>> result = headwise.analyze("poses.csv", people="people.csv")  # doctest: +SKIP
    >>> nods = result.events[result.events.event == "nod"]  # doctest: +SKIP
    """
    config, neutral_spec = AnalysisConfig(**options), parse_neutral(neutral)
    if person_count is not None:
        check_integer("person_count", person_count, 1)
        if people is not None:
            raise UsageError(
                "give either people or person_count; a corrected people.csv needs no count"
            )
    if frame_rate is not None:
        check_number("frame_rate", frame_rate, 0.01)
    pose_table = load_pose_table(table, frame_rate)
    rows_by_source = _group_video_rows(pose_table)
    _check_neutral_range(pose_table, neutral_spec)
    matcher = SourceMatcher(
        pose_table.sources, pose_table.source_names, pose_table.columns.directory
    )
    notices = _describe_mixed_weights(pose_table)

    tracks = {index: list_tracks(pose_table, rows) for index, rows in rows_by_source.items()}
    if person_count is not None:
        tracks = {
            index: assign_tracks(pose_table, index, own_tracks, person_count, notices)
            for index, own_tracks in tracks.items()
        }
    else:
        names = _read_names(pose_table, people, tracks, matcher, notices)
        tracks = {index: apply_names(names, index, own) for index, own in tracks.items()}
    listed_targets = [] if targets is None else read_targets(Path(targets), matcher, notices)

    analyzer = RecordingAnalyzer(pose_table, listed_targets, neutral_spec, config, notices)
    recordings = [
        analyzer.analyze_source(index, rows, tracks[index])
        for index, rows in rows_by_source.items()
    ]
    notices += _describe_unused_targets(listed_targets, recordings)
    notices += _describe_missing_neutrals(recordings)
    for notice in notices:
        _logger.warning("%s", notice)
    arguments = {
        "people": people and os.fspath(people),
        "targets": targets and os.fspath(targets),
        "neutral": neutral_spec.format_option(),
        "person_count": person_count,
        "frame_rate": frame_rate,
    }
    return AnalysisResult(
        poses=build_pose_table(pose_table, recordings),
        events=build_event_table(recordings),
        summary=build_summary_table(recordings),
        movement=build_movement_table(recordings),
        synchrony=build_synchrony_table(recordings),
        notices=notices,
        config=config,
        _provenance=Provenance(pose_table.metadata, arguments, config),
        _recordings=recordings,
        _input_paths=[*pose_table.metadata, people, targets, *pose_table.sources],
    )


def _group_video_rows(table: PoseTable) -> dict[int, IndexArray]:
    rows = np.flatnonzero(~np.isnan(table.columns.get_numbers("time_s")))
    groups = group_indices(table.source_indices[rows])
    return {source_index: rows[indices] for source_index, indices in groups.items()}


def _read_names(
    table: PoseTable,
    people: str | os.PathLike[str] | None,
    tracks: dict[int, list[TrackSummary]],
    matcher: SourceMatcher,
    notices: list[str],
) -> PersonNames:
    """Return the names of the people file, or else those that an earlier analysis wrote."""
    first_rows = {
        (index, track.track_id): track.rows[0] for index, own in tracks.items() for track in own
    }
    if people is not None:
        return read_people(Path(people), matcher, set(first_rows), notices)
    if not table.is_analyzed:
        return {}
    cells = table.columns.arrays["person"]
    return {key: unescape_csv_text(cells[row]) for key, row in first_rows.items() if cells[row]}


def _describe_mixed_weights(table: PoseTable) -> list[str]:
    groups = {
        get_weights_key(metadata): path for path, metadata in table.metadata.items() if metadata
    }
    if len(groups) < 2:
        return []
    return [
        f"the tables {' and '.join(map(str, groups.values()))} come from different weights, models "
        "or detectors, so their measures may not be comparable; estimate them with the same ones"
    ]


def _describe_missing_neutrals(recordings: list[Recording]) -> list[str]:
    people = [person for recording in recordings for person in recording.people]
    if count := sum(person.neutral is None for person in people):
        return [
            f"{count} of {len(people)} heads mostly walk or have uncertain poses, so they have no "
            "neutral pose, turned_away or targets; set neutral to none or START:END to get those"
        ]
    return []


def _check_neutral_range(table: PoseTable, neutral: NeutralSpec) -> None:
    time_s = table.columns.get_numbers("time_s")[table.has_angles]
    if not ((time_s >= neutral.start_s) & (time_s < neutral.end_s)).any():
        raise UsageError(
            f"neutral: no head is visible from {neutral.start_s:g} to {neutral.end_s:g} s; "
            f"the table's heads are between {np.nanmin(time_s):g} and {np.nanmax(time_s):g} s"
        )


def _describe_unused_targets(targets: list[Target], recordings: list[Recording]) -> list[str]:
    """Return a notice for each target whose `person` or `source` matches nobody."""
    return [
        f"a row of target {target.name!r} applies to nobody; check its person and source"
        for target in targets
        if not any(
            target.applies_to(recording.source_index, person.name)
            for recording in recordings
            for person in recording.people
        )
    ]
