"""Labels from the project's own table."""

import itertools
import math
import os
from pathlib import Path

import numpy as np

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._recognise import load_database
from headwise.errors import InputError
from headwise.geometry import ANGLE_NAMES
from headwise.geometry.camera import convert_to_line_of_sight, remove_zero
from headwise.io.tables.poses import convert_to_rows, read_pose_columns, stack_columns
from headwise.io.tables.rows import POSITION_COLUMNS, ZERO_COLUMNS


def load_labels(data: str | os.PathLike[str] | LabelledHeads) -> LabelledHeads:
    """Load a table or the directory of a known database. Loaded labels are returned unchanged."""
    if isinstance(data, LabelledHeads):
        return data
    return load_database(data) if Path(data).is_dir() else load_table(data)


def load_table(path: str | os.PathLike[str]) -> LabelledHeads:
    """Load the rows of a table that have at least one angle.

    Rows with the same `subject`, in any letter case, belong to one person. Without one, so do rows
    with the same `source` and `track_id`. Angles that were estimated with `zero`, `fov` or `camera`
    are converted back to the line of sight, which is every model's reference.

    Raises
    ------
    HeadwiseError
        If the table cannot be read, or no row has an angle.
    """
    columns = read_pose_columns(path)
    angles = remove_zero(stack_columns(columns, ANGLE_NAMES), stack_columns(columns, ZERO_COLUMNS))
    angles = convert_to_line_of_sight(angles, stack_columns(columns, POSITION_COLUMNS))
    is_labelled = ~np.isnan(angles).all(axis=1)
    rows = list(itertools.compress(convert_to_rows(columns), is_labelled))
    if not rows:
        raise InputError("no row has a yaw, pitch or roll", path=path)
    # A name on one row of a track applies to the whole track.
    names_by_track = {(row.source, row.track_id): row.subject for row in rows if row.subject}
    subject_numbers: dict[object, int] = {}
    subjects = []
    for row in rows:
        track = row.source, row.track_id
        name = row.subject or names_by_track.get(track)
        key = name.casefold() if name else track
        subjects.append(subject_numbers.setdefault(key, len(subject_numbers)))
    rotations = np.array([row.rotate for row in rows], np.float64)
    return LabelledHeads(
        paths=np.array([Path(row.source) for row in rows], object),
        frame=np.array([row.frame for row in rows], np.int64),
        xywh=np.array([row.xywh or [math.nan] * 4 for row in rows]),
        angles=angles[is_labelled],
        subject=np.array(subjects, np.int64),
        name=Path(path).name,
        skipped=len(columns) - len(rows),
        rotate=None if np.isnan(rotations).all() else rotations,
    )
