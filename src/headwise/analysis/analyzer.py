"""The entry point of an analysis."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headwise.analysis.cleaning.neutral import NeutralSpec, parse_neutral
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.inputs.names import SourceMatcher
from headwise.analysis.inputs.people import PersonNames, read_people
from headwise.analysis.inputs.table import PoseTable, load_pose_table
from headwise.analysis.inputs.targets import Target, read_targets
from headwise.analysis.measures.summary import build_event_table, build_summary_table
from headwise.analysis.outputs.poses import build_pose_table
from headwise.analysis.recording import RecordingAnalyzer
from headwise.analysis.records import Recording
from headwise.analysis.result import AnalysisResult
from headwise.analysis.signals import IndexArray, group_indices
from headwise.errors import UsageError
from headwise.geometry import Frame
from headwise.io.cells import unescape_csv_text

_logger = logging.getLogger(__name__)


def analyze(
    table: str | os.PathLike[str] | Iterable[Frame],
    people: str | os.PathLike[str] | None = None,
    targets: str | os.PathLike[str] | None = None,
    neutral: str | Sequence[float] | None = "auto",
    **options: Any,
) -> AnalysisResult:
    """Clean a pose table, and find each person's nods, shakes and facing directions.

    The video is not needed. The events describe where the head faces, not gaze.

    Parameters
    ----------
    table : path-like or iterable of Frame
        A CSV or JSON Lines table that `headwise.estimate` wrote, or the frames that it yields.
    people : path-like, optional
        A table with the columns ``track_id, person`` and optionally ``source``. Ids with one
        name merge, an empty name drops the id, and an unlisted id is named by its number.
    targets : path-like, optional
        A table with the columns ``target, yaw, pitch, radius``, in degrees from the neutral
        pose, and optionally ``person`` and ``source``. Other people are always targets.
    neutral : str or pair of float, default "auto"
        "auto" uses each person's most common pose, "START:END" or a pair their most common pose
        between two times in seconds, and "none" leaves the angles on the table's axes.
    **options
        Thresholds: see `headwise.analysis.AnalysisConfig`.

    Returns
    -------
    AnalysisResult
        The `poses`, `events` and `summary` tables, and methods that save them.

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
    pose_table = load_pose_table(table)
    rows_by_source = _group_video_rows(pose_table)
    _check_neutral_range(pose_table, neutral_spec)
    matcher = SourceMatcher(pose_table.sources, pose_table.columns.directory)
    notices: list[str] = []

    first_rows = _find_tracks(pose_table, rows_by_source)
    names: PersonNames = {}
    if people is not None:
        names = read_people(Path(people), matcher, set(first_rows), notices)
    elif pose_table.is_analysed:
        cells = pose_table.columns.arrays["person"]
        names = {
            key: unescape_csv_text(cells[row]) for key, row in first_rows.items() if cells[row]
        }
    listed_targets = [] if targets is None else read_targets(Path(targets), matcher)

    analyzer = RecordingAnalyzer(pose_table, names, listed_targets, neutral_spec, config, notices)
    recordings = [analyzer.analyze_source(*item) for item in rows_by_source.items()]
    notices += _describe_unused_targets(listed_targets, recordings)
    for notice in notices:
        _logger.warning("%s", notice)
    return AnalysisResult(
        poses=build_pose_table(pose_table, recordings),
        events=build_event_table(recordings),
        summary=build_summary_table(recordings),
        notices=notices,
        config=config,
        _neutral=neutral_spec,
        _recordings=recordings,
        _input_paths=[pose_table.columns.path, people, targets, *pose_table.sources],
    )


def _group_video_rows(table: PoseTable) -> dict[int, IndexArray]:
    rows = np.flatnonzero(~np.isnan(table.columns.get_numbers("time_s")))
    groups = group_indices(table.source_indices[rows])
    return {source_index: rows[indices] for source_index, indices in groups.items()}


def _find_tracks(
    table: PoseTable, rows_by_source: dict[int, IndexArray]
) -> dict[tuple[int, int], int]:
    """Return the first row of each source index and track id."""
    first_rows = {}
    for source_index, rows in rows_by_source.items():
        track_ids, indices = np.unique(table.track_ids[rows], return_index=True)
        for track_id, row in zip(track_ids.tolist(), rows[indices].tolist(), strict=True):
            if track_id >= 0:
                first_rows[source_index, track_id] = row
    return first_rows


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
