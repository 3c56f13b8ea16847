"""Read the project's table: as columns, as rows of labels or boxes, or as frames."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError
from headwise.geometry import ANGLE_NAMES, Frame, Heads
from headwise.geometry.heads import NO_TRACK
from headwise.io.frames import ROTATIONS
from headwise.io.suffixes import MEDIA_SUFFIXES, VIDEO_SUFFIXES, get_suffix
from headwise.io.tables.cells import NumberKind
from headwise.io.tables.chunks import Chunk, Schema, SplitTable, fold_heading
from headwise.io.tables.coco import read_coco
from headwise.io.tables.columns import Columns, collect_columns, read_columns
from headwise.io.tables.paths import resolve_source
from headwise.io.tables.rows import (
    BOX_COLUMNS,
    POSITION_COLUMNS,
    ROTATE_COLUMN,
    ZERO_COLUMNS,
    build_reference_cells,
    build_rows,
    get_columns,
)

POSE_SCHEMA = Schema(
    key="source",
    numbers=dict.fromkeys(("frame", "track_id", ROTATE_COLUMN), NumberKind.INTEGER)
    | dict.fromkeys(("time_s", *BOX_COLUMNS, *POSITION_COLUMNS), NumberKind.GENERAL)
    | dict.fromkeys(("score", *ANGLE_NAMES, "uncertainty", *ZERO_COLUMNS), NumberKind.SMALL),
    texts=("source", "subject", "crop", "unix_time_s"),
    example_header="source,yaw,pitch",
)
_SIZE_BOX_COLUMNS = (
    BOX_COLUMNS,
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
)
_CORNER_BOX_COLUMNS = (
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
)
# On their own these are ordinary words, such as the image's size, and not part of a box.
_GENERIC_COLUMNS = frozenset(("width", "height", "left", "right"))
_MAX_COORDINATE = 1e7
_FRAMES_PER_CHUNK = 1024


class TableRow(NamedTuple):
    """One row of a table. What the row omits is None, or NaN for an angle."""

    source: str
    """The path to open, from the working directory."""
    frame: int
    xywh: tuple[float, ...] | None
    angles: tuple[float, ...]
    track_id: int | None
    subject: str | None
    rotate: int | None
    """The clockwise rotation, in degrees, of the image that the box and the angles refer to."""


def read_table(path: str | os.PathLike[str]) -> list[Frame]:
    """Read the frames that `headwise.estimate` wrote to a table, without recomputing anything.

    Parameters
    ----------
    path : str or path-like
        A CSV or JSON Lines table. It may have been saved or sorted by a spreadsheet.

    Returns
    -------
    list of Frame
        One for each frame of each source, in frame order within a source. A relative `source`
        is converted to a path from the working directory. Omitted values are NaN.

    Raises
    ------
    InputError
        If the table is invalid. The message names the file, the line and the cause.
    MediaError
        If the file cannot be read.
    """
    columns = read_pose_columns(path)
    sources, source_indices = index_sources(columns)
    frames, time_s = columns.get_numbers("frame"), columns.get_numbers("time_s")
    # Without frame numbers, the times distinguish the frames of a source.
    keys = np.nan_to_num(frames if "frame" in columns.arrays else time_s)
    order = np.lexsort((keys, source_indices))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(keys[order]) != 0) | (np.diff(source_indices[order]) != 0)

    xywh, angles = stack_columns(columns, BOX_COLUMNS), stack_columns(columns, ANGLE_NAMES)
    has_head = ~(np.isnan(xywh[:, 0]) & np.isnan(angles).all(axis=1))[order]
    heads = Heads(
        xywh=xywh,
        score=columns.get_numbers("score"),
        angles=angles,
        uncertainty=columns.get_numbers("uncertainty"),
        track_id=np.nan_to_num(columns.get_numbers("track_id"), nan=NO_TRACK).astype(np.int64),
        position=stack_columns(columns, POSITION_COLUMNS),
    )[order[has_head]]
    head_bounds = np.append((np.cumsum(has_head) - has_head)[is_first], len(heads)).tolist()
    first_rows = order[is_first]
    crops = _read_crops(columns, order[has_head])
    unix_time_cells = columns.get_texts("unix_time_s")
    unix_times_s = columns.parse_numbers("unix_time_s", unix_time_cells, NumberKind.GENERAL)
    return [
        Frame(
            source=sources[source_index],
            index=index,
            time_s=None if math.isnan(time) else time,
            heads=heads[start:stop],
            crops=crops[start:stop],
            unix_time_s=None if math.isnan(unix_time) else unix_time,
            zero=None if math.isnan(zero[0]) else tuple(zero),
            rotate=rotate,
        )
        for source_index, index, time, unix_time, zero, rotate, (start, stop) in zip(
            source_indices[first_rows].tolist(),
            np.nan_to_num(frames[first_rows]).astype(np.int64).tolist(),
            time_s[first_rows].tolist(),
            unix_times_s[first_rows].tolist(),
            stack_columns(columns, ZERO_COLUMNS)[first_rows].tolist(),
            np.nan_to_num(columns.get_numbers(ROTATE_COLUMN)[first_rows]).astype(int).tolist(),
            itertools.pairwise(head_bounds),
            strict=True,
        )
    ]


def read_rows(path: str | os.PathLike[str]) -> list[TableRow]:
    """Read a table of labels or boxes in file order. It raises as `read_table` does."""
    return convert_to_rows(read_pose_columns(path))


def convert_to_rows(columns: Columns) -> list[TableRow]:
    """Return the rows of a validated table; raise `InputError` if one's frame is unknown."""
    sources, source_indices = index_sources(columns)
    is_video = np.array([get_suffix(source) in VIDEO_SUFFIXES for source in sources])
    has_only_time = np.isnan(columns.get_numbers("frame")) & (columns.get_numbers("time_s") > 0)
    columns.check_rows(
        has_only_time & is_video[source_indices],
        lambda _: "frame is missing; a row selects a video's frame by its number, not by time_s",
    )
    return [
        TableRow(
            sources[source_index],
            frame,
            None if math.isnan(xywh[0]) else tuple(xywh),
            tuple(angles),
            None if math.isnan(track_id) else int(track_id),
            subject or None,
            None if math.isnan(rotate) else int(rotate),
        )
        for source_index, frame, xywh, angles, track_id, subject, rotate in zip(
            source_indices.tolist(),
            np.nan_to_num(columns.get_numbers("frame")).astype(np.int64).tolist(),
            stack_columns(columns, BOX_COLUMNS).tolist(),
            stack_columns(columns, ANGLE_NAMES).tolist(),
            columns.get_numbers("track_id").tolist(),
            columns.get_texts("subject"),
            columns.get_numbers(ROTATE_COLUMN).tolist(),
            strict=True,
        )
    ]


def read_pose_columns(path: str | os.PathLike[str], *other_schemas: Schema) -> Columns:
    """Read a table, and apply `validate_pose_columns` unless it has one of `other_schemas`."""
    path = Path(path)
    if get_suffix(path) in MEDIA_SUFFIXES:
        reason = (
            "expected a table, got an image or video; run headwise estimate FILE -o poses.csv first"
        )
        raise InputError(reason, path=path)
    if get_suffix(path) == ".json":
        table = SplitTable(POSE_SCHEMA, "", [read_coco(path)])
        columns = collect_columns(table, path, position_name="annotation")
    else:
        columns = read_columns(path, *other_schemas, POSE_SCHEMA)
    if not len(columns):
        raise InputError("the table has a header but no rows", path=path)
    if columns.schema is POSE_SCHEMA:
        validate_pose_columns(columns)
    return columns


def convert_frames(frames: Iterable[Frame]) -> Columns:
    """Return the columns of the table that `frames` would be written to."""
    names = (*get_columns(positions=True), *ZERO_COLUMNS, ROTATE_COLUMN)

    def iter_chunks() -> Iterator[Chunk]:
        row_count = 0
        for batch in itertools.batched(frames, _FRAMES_PER_CHUNK, strict=False):
            rows = []
            for frame in batch:
                reference_cells = build_reference_cells(frame.zero, frame.rotate).values()
                rows += [[*row, *reference_cells] for row in build_rows(frame, positions=True)]
            cells = dict(zip(names, zip(*rows, strict=True), strict=True))
            yield Chunk(range(row_count + 1, row_count + len(rows) + 1), cells)
            row_count += len(rows)

    columns = collect_columns(SplitTable(POSE_SCHEMA, "", iter_chunks()), None, position_name="row")
    is_unused = {
        POSITION_COLUMNS: np.isnan(columns.get_numbers("head_z")).all(),
        ZERO_COLUMNS: np.isnan(columns.get_numbers("zero_yaw")).all(),
        (ROTATE_COLUMN,): not columns.get_numbers(ROTATE_COLUMN).any(),
    }
    for name in (name for group in is_unused if is_unused[group] for name in group):
        columns.arrays.pop(name, None)
    return columns


def index_sources(columns: Columns) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct sources as paths from the working directory, and each row's index."""
    cells = columns.get_texts("source")
    source_indices: dict[str, int] = {}
    cell_indices = {
        cell: source_indices.setdefault(
            resolve_source(cell, columns.directory), len(source_indices)
        )
        for cell in dict.fromkeys(cells)
    }
    return list(source_indices), np.array([cell_indices[cell] for cell in cells], np.intp)


def _read_crops(columns: Columns, rows: NDArray[np.intp]) -> tuple[str, ...]:
    """Return the `crop` cells of `rows` as paths from the working directory, if there are any."""
    cells = columns.arrays["crop"][rows] if "crop" in columns.arrays else ()
    return tuple(cell and resolve_source(cell, columns.directory) for cell in cells)


def stack_columns(columns: Columns, names: Iterable[str]) -> NDArray[np.float64]:
    """Return the numeric columns `names` side by side, with NaN for any that is absent."""
    return np.column_stack([columns.get_numbers(name) for name in names])


def _convert_box_columns(columns: Columns) -> None:
    """Add x, y, w and h from the first complete set of box columns, and reject a partial set."""
    headings = {fold_heading(heading): heading for heading in columns.arrays}
    styles = (*_SIZE_BOX_COLUMNS, *_CORNER_BOX_COLUMNS)
    names = max(styles, key=lambda style: sum(name in headings for name in style))
    if missing := [name for name in names if name not in headings]:
        if any(name in headings for style in styles for name in set(style) - _GENERIC_COLUMNS):
            reason = f"a box needs the columns {', '.join(names)}; missing: {', '.join(missing)}"
            raise InputError(reason, path=columns.path)
        return
    x, y, width, height = (
        columns.arrays[name]
        if name in BOX_COLUMNS
        else columns.parse_numbers(name, columns.get_texts(headings[name]), NumberKind.GENERAL)
        for name in names
    )
    if names in _CORNER_BOX_COLUMNS:
        width, height = width - x, height - y
    columns.arrays.update(zip(BOX_COLUMNS, (x, y, width, height), strict=True))


def validate_pose_columns(columns: Columns) -> None:
    """Convert boxes of any supported style to x, y, w and h; raise `InputError` for a bad value."""
    _convert_box_columns(columns)

    def check_range(name: str, is_invalid: NDArray[np.bool_], requirement: str) -> None:
        values = columns.get_numbers(name)
        columns.check_rows(is_invalid, lambda index: f"{name} is {values[index]:g}, {requirement}")

    is_empty = np.array([not cell for cell in columns.get_texts("source")])
    columns.check_rows(is_empty, lambda _: "the source is empty")
    if "track_id" in columns.arrays:
        columns.arrays["track_id"][columns.arrays["track_id"] == NO_TRACK] = np.nan
    for name in ("frame", "track_id"):
        check_range(name, columns.get_numbers(name) < 0, "but must be 0 or more")
    is_rotation = np.isin(np.nan_to_num(columns.get_numbers(ROTATE_COLUMN)), ROTATIONS)
    check_range(ROTATE_COLUMN, ~is_rotation, "but must be 0, 90, 180 or 270")
    empty_counts = np.isnan(stack_columns(columns, ZERO_COLUMNS)).sum(axis=1)
    columns.check_rows(
        empty_counts % 3 > 0, lambda _: f"give all of {', '.join(ZERO_COLUMNS)}, or none"
    )
    for name in (*ANGLE_NAMES, *ZERO_COLUMNS):
        check_range(
            name, np.abs(columns.get_numbers(name)) > 360, "which is not an angle in degrees"
        )
    xywh = stack_columns(columns, BOX_COLUMNS)
    is_valid = (xywh[:, 2:] > 0).all(axis=1) & (np.abs(xywh) < _MAX_COORDINATE).all(axis=1)
    columns.check_rows(
        ~is_valid & ~np.isnan(xywh).all(axis=1),
        lambda index: (
            "a box must have four values, with a positive width and height; "
            f"got x, y, w, h = {xywh[index].tolist()}"
        ),
    )
