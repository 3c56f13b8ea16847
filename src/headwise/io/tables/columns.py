"""The one table parser: CSV or JSON Lines to an array for each column."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError
from headwise.io.suffixes import SPREADSHEET_SUFFIXES, get_suffix
from headwise.io.tables.cells import NumberKind, find_decimal_mark, parse_number
from headwise.io.tables.chunks import Schema, SplitTable, split_table
from headwise.text import read_text

_SWAP_MARKS = str.maketrans(".,", ",.")
_MAX_INTEGER = 1 << 53


@dataclass
class Columns:
    """A table as arrays: float64 with NaN for numbers, and `str` objects for text."""

    path: Path | None
    line_numbers: NDArray[np.int64]
    arrays: dict[str, NDArray[Any]]
    schema: Schema
    delimiter: str = ""
    decimal_mark: str | None = None
    position_name: str = "line"

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def directory(self) -> Path:
        """The directory that the table's relative paths start from."""
        return Path() if self.path is None else self.path.parent

    def get_numbers(self, name: str) -> NDArray[np.float64]:
        """Return a numeric column, or read-only NaN if the table lacks it."""
        return self.arrays[name] if name in self.arrays else np.broadcast_to(np.nan, len(self))

    def get_texts(self, name: str) -> list[str]:
        """Return a text column, or empty strings if the table lacks it."""
        return self.arrays[name].tolist() if name in self.arrays else [""] * len(self)

    def create_error(self, row_index: int, reason: str) -> InputError:
        """Return an error that names the file and the line of a row."""
        position = f"{self.position_name} {self.line_numbers[row_index]}"
        return InputError(f"{position}: {reason}", path=self.path)

    def check_rows(self, is_invalid: NDArray[np.bool_], describe: Callable[[int], str]) -> None:
        """Raise an `InputError` for the first invalid row, with the reason from `describe`."""
        if is_invalid.any():
            row_index = int(is_invalid.argmax())
            raise self.create_error(row_index, describe(row_index))

    def parse_numbers(
        self, name: str, cells: Sequence[Any], kind: NumberKind
    ) -> NDArray[np.float64]:
        """Parse one cell for each row. `name` is the column's name in error messages."""
        numbers = self._convert_plain_numbers(cells)
        if numbers is None:
            texts = list(map(_convert_to_text, cells))
            parsed = dict.fromkeys(texts, np.nan)
            for text in parsed:
                try:
                    parsed[text] = parse_number(text, kind, self.decimal_mark, self.delimiter)
                except ValueError as error:
                    raise self.create_error(texts.index(text), f"{name} is {error}") from None
            numbers = np.array([parsed[text] for text in texts])
        if kind is NumberKind.INTEGER:
            self.check_rows(
                (numbers % 1 > 0) | (np.abs(numbers) >= _MAX_INTEGER),
                lambda row_index: f"{name} is {numbers[row_index]:g}, but must be an integer",
            )
        return numbers

    def _convert_plain_numbers(self, cells: Sequence[Any]) -> NDArray[np.float64] | None:
        """Convert the cells in one NumPy call, or return None if any needs `parse_number`."""
        if self.decimal_mark is None and self.delimiter == ";":
            return None
        with suppress(TypeError, ValueError, OverflowError):
            values = cells
            if self.decimal_mark == ",":
                values = "\0".join(cells).translate(_SWAP_MARKS).split("\0")
            if "" in values:
                values = ["nan" if value == "" else value for value in values]
            numbers = np.array(values, np.float64)
            if numbers.shape == (len(cells),) and not np.isinf(numbers).any():
                return numbers
        return None


def read_columns(path: Path, *schemas: Schema) -> Columns:
    """Read a CSV or JSON Lines file, as a program wrote it or a spreadsheet saved it.

    The first of `schemas` whose key is in the header applies. JSON Lines, and the error for a file
    that fits none, use the last.

    Raises
    ------
    InputError
        If the content is invalid. The message names the file, the line and the cause.
    MediaError
        If the file cannot be read.
    """
    if get_suffix(path) in SPREADSHEET_SUFFIXES:
        raise InputError("save the sheet as CSV first", path=path)
    return collect_columns(split_table(read_text(path), schemas, path), path)


def collect_columns(table: SplitTable, path: Path | None, position_name: str = "line") -> Columns:
    """Parse and concatenate a table's chunks. A column that a chunk lacks is empty in its rows."""
    schema = table.schema
    columns = Columns(path, np.empty(0, np.int64), {}, schema, table.delimiter, None, position_name)
    parts: list[Columns] = []
    for line_numbers, cells in table.chunks:
        columns.decimal_mark = columns.decimal_mark or find_decimal_mark(
            (cells.get(name, ()), kind) for name, kind in schema.numbers.items()
        )
        part = replace(columns, line_numbers=np.array(line_numbers, np.int64), arrays={})
        for name, column in cells.items():
            if name in schema.numbers:
                part.arrays[name] = part.parse_numbers(name, column, schema.numbers[name])
            else:
                part.arrays[name] = _intern_texts(column, strip=name in schema.texts)
        parts.append(part)

    columns.line_numbers = np.concatenate([part.line_numbers for part in (columns, *parts)])
    for name in dict.fromkeys(name for part in parts for name in part.arrays):
        blank = np.array(np.nan) if name in schema.numbers else np.array("", object)
        columns.arrays[name] = np.concatenate(
            [part.arrays.pop(name, np.broadcast_to(blank, len(part))) for part in parts]
        )
    return columns


def _convert_to_text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return json.dumps(cell, ensure_ascii=False)


def _intern_texts(cells: Sequence[Any], strip: bool) -> NDArray[np.object_]:
    """Return the cells as text, with one string object for each distinct value."""
    texts = [cell if isinstance(cell, str) else _convert_to_text(cell) for cell in cells]
    distinct = {text: text.strip() if strip else text for text in set(texts)}
    return np.array([distinct[text] for text in texts], object)
