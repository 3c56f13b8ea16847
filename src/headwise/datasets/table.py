"""Labels from the project's own table."""

import math
import os
from pathlib import Path

import numpy as np

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._recognise import load_database
from headwise.errors import InputError
from headwise.io.tables import read_rows


def load_labels(data: str | os.PathLike[str] | LabelledHeads) -> LabelledHeads:
    """Load a table or the directory of a known database. Loaded labels are returned unchanged."""
    if isinstance(data, LabelledHeads):
        return data
    return load_database(data) if Path(data).is_dir() else load_table(data)


def load_table(path: str | os.PathLike[str]) -> LabelledHeads:
    """Load the rows of a table that have at least one angle.

    Rows with the same `subject`, in any letter case, belong to one person. Without one, so do rows
    with the same `source` and `track_id`.

    Raises
    ------
    HeadwiseError
        If the table cannot be read, or no row has an angle.
    """
    all_rows = read_rows(path)
    rows = [row for row in all_rows if not all(map(math.isnan, row.angles))]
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
    return LabelledHeads(
        paths=np.array([Path(row.source) for row in rows], object),
        frame=np.array([row.frame for row in rows], np.int64),
        xywh=np.array([row.xywh or [math.nan] * 4 for row in rows]),
        angles=np.array([row.angles for row in rows]),
        subject=np.array(subjects, np.int64),
        name=Path(path).name,
        skipped=len(all_rows) - len(rows),
    )
