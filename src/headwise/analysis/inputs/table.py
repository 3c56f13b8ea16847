"""The input tables of an analysis, joined and divided into recordings."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.analysis.inputs.names import require_columns
from headwise.analysis.inputs.other_tools import (
    OPENFACE,
    PY_FEAT,
    convert_openface,
    convert_py_feat,
)
from headwise.analysis.signals import BoolArray, FloatArray, IndexArray, group_indices
from headwise.errors import InputError
from headwise.geometry import Frame
from headwise.geometry.head_size import FACE_HEIGHT_MM
from headwise.geometry.heads import NO_TRACK
from headwise.io.tables.columns import Columns
from headwise.io.tables.metadata import read_metadata
from headwise.io.tables.paths import resolve_source
from headwise.io.tables.poses import POSE_SCHEMA, convert_frames, index_sources, read_pose_columns
from headwise.io.tables.rows import BOX_COLUMNS, POSITION_COLUMNS

_MIN_RECORDING_ROW_COUNT = 10
_NOMINAL_FOCAL_LENGTH = 1000.0

type Metadata = dict[str, Any]
type TableChoice = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Iterable[Frame]


@dataclass(frozen=True)
class PoseTable:
    """A table's columns, and what is derived from them.

    Attributes
    ----------
    columns
        The rows of all tables.
    metadata
        The content of each table's metadata file, or None, by the table's path.
    sources, source_exists, source_metadata
        Each recording's source as a path from the working directory, whether that file exists,
        and its table's metadata.
    source_names
        What the results call each recording: its path if the file exists, and otherwise its cell.
        Further recordings of one source are numbered, as in ``camera 0 (2)``.
    source_indices
        Each row's index in `sources`.
    track_ids
        Each row's id, or -1 for a row that is not a tracked head in a video.
    has_angles
        Whether each row has a yaw and a pitch.
    """

    columns: Columns
    metadata: dict[Path, Metadata | None]
    sources: list[str]
    source_exists: list[bool]
    source_metadata: list[Metadata | None]
    source_names: list[str]
    source_indices: IndexArray
    track_ids: NDArray[np.int64]
    has_angles: BoolArray

    @property
    def is_analyzed(self) -> bool:
        """Whether this is the pose table that an analysis wrote."""
        return {"person", "interpolated"} <= self.columns.arrays.keys()

    def get_boxes(self, rows: IndexArray) -> FloatArray:
        """Return the boxes of `rows`. Without boxes, positions are projected by a nominal lens."""
        xywh = np.column_stack([self.columns.get_numbers(name)[rows] for name in BOX_COLUMNS])
        if np.isnan(xywh).all():
            x, y, depth = (self.columns.get_numbers(name)[rows] for name in POSITION_COLUMNS)
            size = np.full(len(rows), FACE_HEIGHT_MM)
            scale = _NOMINAL_FOCAL_LENGTH / np.where(depth > 0, depth, np.nan)
            return np.column_stack([x - size / 2, y - size / 2, size, size]) * scale[:, None]
        return xywh


def load_pose_table(tables: TableChoice, frame_rate: float | None) -> PoseTable:
    """Read table files or collect frames, and check that they hold heads in a video."""
    items: Iterator[Any] = iter([tables] if isinstance(tables, str | os.PathLike) else tables)
    first = list(itertools.islice(items, 1))
    if first and isinstance(first[0], str | os.PathLike):
        paths = dict.fromkeys(map(Path, [*first, *items]))
        parts = [_read_columns(path, frame_rate) for path in paths]
    else:
        parts = [convert_frames(itertools.chain(first, items))]
    metadata = {part.path: read_metadata(part.path) for part in parts if part.path}

    records: list[tuple[str, bool, Metadata | None, str]] = []
    index_parts, counts = [], Counter[str]()
    for part in parts:
        _check_has_video(part)
        _resolve_crops(part)
        sources, source_indices = index_sources(part)
        index_parts.append(np.empty(len(part), np.intp))
        for source_index, rows in group_indices(source_indices).items():
            source = sources[source_index]
            exists = os.path.isfile(source)  # noqa: PTH113  # It never raises.
            name = source if exists else part.arrays["source"][rows[0]]
            for recording_rows in [rows] if exists else _split_recordings(part, rows):
                index_parts[-1][recording_rows] = len(records)
                counts[name] += 1
                suffix = f" ({counts[name]})" if counts[name] > 1 else ""
                records.append((source, exists, metadata.get(part.path or Path()), name + suffix))
    columns, source_indices = _concatenate_columns(parts), np.concatenate(index_parts)

    has_angles = ~np.isnan(columns.get_numbers("yaw") + columns.get_numbers("pitch"))
    track_ids = np.nan_to_num(columns.get_numbers("track_id"), nan=NO_TRACK).astype(np.int64)
    # A source without any id is taken to show one person.
    has_ids = np.bincount(source_indices, track_ids >= 0) > 0
    track_ids[has_angles & ~has_ids[source_indices]] = 0
    track_ids[np.isnan(columns.get_numbers("time_s"))] = NO_TRACK
    sources, flags, source_metadata, names = map(list, zip(*records, strict=True))
    return PoseTable(
        columns,
        metadata,
        sources,
        flags,
        source_metadata,
        names,
        source_indices,
        track_ids,
        has_angles,
    )


def _read_columns(path: Path, frame_rate: float | None) -> Columns:
    columns = read_pose_columns(path, OPENFACE, PY_FEAT)
    if columns.schema is OPENFACE:
        convert_openface(columns)
    elif columns.schema is PY_FEAT:
        convert_py_feat(columns, frame_rate)
    return columns


def _check_has_video(columns: Columns) -> None:
    names = ("time_s", "yaw", "pitch")
    if len(columns):
        require_columns(columns, names, "source,time_s,track_id,yaw,pitch,roll")
    if np.isnan(sum(map(columns.get_numbers, names))).all():
        raise InputError(
            "no row has both time_s and angles; analysis needs heads in a video, not in photos",
            path=columns.path,
        )


def _resolve_crops(columns: Columns) -> None:
    if "crop" in columns.arrays:
        paths = [resolve_source(cell, columns.directory) for cell in columns.arrays["crop"]]
        columns.arrays["crop"] = np.where(
            list(map(os.path.isfile, paths)), np.array(paths, object), columns.arrays["crop"]
        )


def _split_recordings(columns: Columns, rows: IndexArray) -> list[IndexArray]:
    """Split a source's rows where another recording restarts the clock and repeats a frame."""
    time_s = columns.get_numbers("time_s")[rows]
    restarts = np.flatnonzero(time_s[1:] < time_s[:-1]) + 1
    # A table that was sorted by another column also goes back in time, but repeats no frame.
    if not 0 < len(restarts) <= len(rows) / _MIN_RECORDING_ROW_COUNT:
        return [rows]
    track_ids = np.nan_to_num(columns.get_numbers("track_id"), nan=NO_TRACK)
    frames = columns.get_numbers("frame")[rows]
    keys = np.column_stack([track_ids[rows], np.where(np.isnan(frames), time_s, frames)])
    key_counts = [len(np.unique(part, axis=0)) for part in (keys, *np.split(keys, restarts))]
    return np.split(rows, restarts) if key_counts[0] < sum(key_counts[1:]) else [rows]


def _concatenate_columns(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    arrays = {}
    for name, column in {name: part.arrays[name] for part in parts for name in part.arrays}.items():
        blank = "" if column.dtype == object else np.nan
        arrays[name] = np.concatenate(
            [part.arrays.get(name, np.full(len(part), blank, column.dtype)) for part in parts]
        )
    line_numbers = np.concatenate([part.line_numbers for part in parts])
    return Columns(None, line_numbers, arrays, POSE_SCHEMA)
