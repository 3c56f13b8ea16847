"""The input table of an analysis."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headwise.analysis.inputs.names import require_columns
from headwise.analysis.signals import BoolArray, IndexArray
from headwise.errors import InputError
from headwise.geometry import Frame
from headwise.geometry.heads import NO_TRACK
from headwise.io.columns import Columns
from headwise.io.tables import convert_frames, index_sources, read_pose_columns, resolve_source


@dataclass(frozen=True)
class PoseTable:
    """A table's columns, and what is derived from them.

    Attributes
    ----------
    columns
        The table as it was read.
    sources, source_exists
        Each distinct source as a path from the working directory, and whether that file exists.
    source_names
        What the results call each source: its path if the file exists, and otherwise its cell.
    source_indices
        Each row's index in `sources`.
    track_ids
        Each row's id, or -1 for a row that is not a tracked head in a video.
    has_angles
        Whether each row has a yaw and a pitch.
    """

    columns: Columns
    sources: list[str]
    source_exists: list[bool]
    source_names: list[str]
    source_indices: IndexArray
    track_ids: NDArray[np.int64]
    has_angles: BoolArray

    @property
    def is_analysed(self) -> bool:
        """Whether this is the pose table that an analysis wrote."""
        return {"person", "interpolated"} <= self.columns.arrays.keys()


def load_pose_table(table: str | os.PathLike[str] | Iterable[Frame]) -> PoseTable:
    """Read a table file or collect frames, and check that they hold heads in a video."""
    if isinstance(table, str | os.PathLike):
        columns = read_pose_columns(table)
    else:
        columns = convert_frames(table)
    if len(columns):
        require_columns(
            columns, ("time_s", "yaw", "pitch"), "source,time_s,track_id,yaw,pitch,roll"
        )
    has_time = ~np.isnan(columns.get_numbers("time_s"))
    has_angles = ~np.isnan(columns.get_numbers("yaw") + columns.get_numbers("pitch"))
    if not (has_time & has_angles).any():
        raise InputError(
            "no row has both time_s and angles; analysis needs heads in a video, not in photos",
            path=columns.path,
        )
    sources, source_indices = index_sources(columns)
    _, first_rows = np.unique(source_indices, return_index=True)
    cells = columns.arrays["source"][first_rows]
    exists = [os.path.isfile(source) for source in sources]  # noqa: PTH113  # It never raises.
    names = [
        path if found else cell for path, found, cell in zip(sources, exists, cells, strict=True)
    ]

    if "crop" in columns.arrays:
        paths = [resolve_source(cell, columns.directory) for cell in columns.arrays["crop"]]
        columns.arrays["crop"] = np.where(
            list(map(os.path.isfile, paths)), np.array(paths, object), columns.arrays["crop"]
        )

    track_ids = np.nan_to_num(columns.get_numbers("track_id"), nan=NO_TRACK).astype(np.int64)
    # A source without any id is taken to show one person.
    has_ids = np.bincount(source_indices, track_ids >= 0) > 0
    track_ids[has_angles & ~has_ids[source_indices]] = 0
    track_ids[~has_time] = NO_TRACK
    return PoseTable(columns, sources, exists, names, source_indices, track_ids, has_angles)
