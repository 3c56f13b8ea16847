"""Format frames as rows of the project's table, in CSV or JSON Lines."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from headwise.geometry import ANGLE_NAMES, Frame
from headwise.geometry.heads import NO_TRACK

BOX_COLUMNS = ("x", "y", "w", "h")
POSITION_COLUMNS = ("head_x", "head_y", "head_z")
ZERO_COLUMNS = ("zero_yaw", "zero_pitch", "zero_roll")
ROTATE_COLUMN = "rotate"
COLUMNS = (
    "source",
    "frame",
    "time_s",
    "track_id",
    *BOX_COLUMNS,
    "score",
    *ANGLE_NAMES,
    "uncertainty",
)

# The decimals of each measurement, in column order.
COLUMN_DECIMALS = (
    dict.fromkeys(BOX_COLUMNS, 2)
    | {"score": 3}
    | dict.fromkeys((*ANGLE_NAMES, "uncertainty"), 2)
    | dict.fromkeys(POSITION_COLUMNS, 1)
)

# By column name: a list with a cell for each head, or one value for all rows of the frame.
type ExtraCells = Mapping[str, Any]


def get_columns(positions: bool) -> tuple[str, ...]:
    """Return the table's column names, with or without the head positions."""
    return COLUMNS + POSITION_COLUMNS if positions else COLUMNS


def build_rows(frame: Frame, positions: bool) -> list[list[Any]]:
    """Return a row for each head, or one row for a frame without heads. Empty cells are None."""
    heads, frame_cells = frame.heads, [frame.source, frame.index, frame.time_s]
    if not len(heads):
        return [frame_cells + [None] * (len(get_columns(positions)) - len(frame_cells))]
    fields = [heads.xywh, heads.score, heads.angles, heads.uncertainty]
    measurements = np.column_stack([*fields, heads.position] if positions else fields).tolist()
    return [
        [
            *frame_cells,
            None if track_id == NO_TRACK else track_id,
            *map(_round_cell, values, COLUMN_DECIMALS.values(), strict=False),
        ]
        for track_id, values in zip(heads.track_id.tolist(), measurements, strict=True)
    ]


def build_reference_cells(zero: Sequence[float] | None, rotate: int) -> ExtraCells:
    """Return the cells of `ZERO_COLUMNS` and `ROTATE_COLUMN` for a run with these settings."""
    angles = [math.nan] * 3 if zero is None else zero
    zero_cells = [_round_cell(float(angle), COLUMN_DECIMALS["yaw"]) for angle in angles]
    return dict(zip(ZERO_COLUMNS, zero_cells, strict=True)) | {ROTATE_COLUMN: rotate}


def format_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Return `rows` as CSV text with Unix line endings."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def escape_csv_formula(path: str) -> str:
    """Return an equivalent path that a spreadsheet neither evaluates as a formula nor trims."""
    return f"./{path}" if path[:1] in "=+-@" or path[:1].isspace() else path


class RowFormat(Protocol):
    """A text format for frames."""

    header: str

    def format_frame(self, frame: Frame) -> str: ...


class _TableFormat:
    def __init__(self, positions: bool, extra_columns: Sequence[str] = ()) -> None:
        self._positions = positions
        self._extra_columns = extra_columns
        self._names = (*get_columns(positions), *extra_columns)

    def _build_rows(self, frame: Frame, extra: ExtraCells | None) -> list[list[Any]]:
        rows = build_rows(frame, self._positions)
        for name in self._extra_columns:
            value = None if extra is None else extra.get(name)
            cells = (
                (value or [None] * len(rows)) if isinstance(value, list) else [value] * len(rows)
            )
            for row, cell in zip(rows, cells, strict=True):
                row.append(cell)
        return rows


class CSV(_TableFormat):
    """The table as CSV. `extra_columns` follow the standard ones, and hold numbers or paths."""

    def __init__(self, positions: bool, extra_columns: Sequence[str] = ()) -> None:
        super().__init__(positions, extra_columns)
        self.header = format_csv([self._names])

    def format_frame(self, frame: Frame, extra: ExtraCells | None = None) -> str:
        """Return the lines of one frame."""
        return format_csv(
            [escape_csv_formula(cell) if cell and isinstance(cell, str) else cell for cell in row]
            for row in self._build_rows(frame, extra)
        )


class JSONLines(_TableFormat):
    """The table as one JSON object for each row."""

    header = ""

    def format_frame(self, frame: Frame, extra: ExtraCells | None = None) -> str:
        """Return the lines of one frame."""
        records = (
            dict(zip(self._names, row, strict=True)) for row in self._build_rows(frame, extra)
        )
        return "".join(json.dumps(record) + "\n" for record in records)


def _round_cell(value: float, decimals: int) -> float | None:
    # Adding zero turns -0.0 into 0.0.
    return None if math.isnan(value) else round(value, decimals) + 0.0
