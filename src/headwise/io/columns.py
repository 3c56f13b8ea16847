"""The one table parser: CSV or JSON Lines to an array for each column."""

import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError, format_cause
from headwise.files import translate_read_errors
from headwise.io.cells import NumberKind, find_decimal_marks, parse_number
from headwise.io.chunks import Chunk, Schema, iter_chunks

_MAX_INTEGER = 1 << 53


@dataclass
class Columns:
    """A table as arrays: float64 with NaN for numbers, and `str` objects for text."""

    path: Path | None
    line_numbers: NDArray[np.int64]
    arrays: dict[str, NDArray[Any]]
    decimal_marks: set[str] = field(default_factory=set)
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
        numbers = _convert_plain_numbers(cells, kind, self.decimal_marks)
        if numbers is None:
            texts = list(map(_convert_to_text, cells))
            parsed = dict.fromkeys(texts, np.nan)
            for text in parsed:
                try:
                    parsed[text] = parse_number(text, kind, self.decimal_marks)
                except ValueError as error:
                    raise self.create_error(texts.index(text), f"{name} is {error}") from None
            numbers = np.array([parsed[text] for text in texts])
        if kind is NumberKind.INTEGER:
            self.check_rows(
                (numbers % 1 > 0) | (np.abs(numbers) >= _MAX_INTEGER),
                lambda row_index: f"{name} is {numbers[row_index]:g}, but must be an integer",
            )
        return numbers


def read_columns(path: Path, schema: Schema) -> Columns:
    """Read a CSV or JSON Lines file, as a program wrote it or a spreadsheet saved it.

    Raises
    ------
    InputError
        If the content is invalid. The message names the file, the line and the cause.
    MediaError
        If the file cannot be read.
    """
    try:
        with translate_read_errors(path), path.open("rb") as binary_file:
            # Peeking does not consume the bytes, so `path` may be a pipe.
            encoding = json.detect_encoding(binary_file.peek(4)[:4])
            # Undecodable bytes are preserved, so a file name in a cell still finds its file.
            with io.TextIOWrapper(binary_file, encoding, "surrogateescape", "") as file:
                return collect_columns(iter_chunks(file, schema, path), schema, path)
    except UnicodeError as error:
        raise InputError(format_cause(error), path=path) from None


def collect_columns(
    chunks: Iterable[Chunk], schema: Schema, path: Path | None, position_name: str = "line"
) -> Columns:
    """Parse `chunks` and concatenate them. A column that a chunk lacks is empty in its rows."""
    parts: list[Columns] = []
    decimal_marks: set[str] = set()
    for line_numbers, cells in chunks:
        part = Columns(path, np.array(line_numbers, np.int64), {}, decimal_marks, position_name)
        for name, kind in schema.numbers.items() if not decimal_marks else ():
            texts = {cell for cell in cells.get(name, ()) if isinstance(cell, str)}
            decimal_marks |= find_decimal_marks(texts, kind)
        for name, column in cells.items():
            if name in schema.numbers:
                part.arrays[name] = part.parse_numbers(name, column, schema.numbers[name])
            else:
                part.arrays[name] = _intern_texts(column, strip=name in schema.texts)
        parts.append(part)

    all_lines = np.concatenate([np.empty(0, np.int64), *(part.line_numbers for part in parts)])
    columns = Columns(path, all_lines, {}, decimal_marks, position_name)
    for name in dict.fromkeys(name for part in parts for name in part.arrays):
        blank = np.array(np.nan) if name in schema.numbers else np.array("", object)
        columns.arrays[name] = np.concatenate(
            [part.arrays.pop(name, np.broadcast_to(blank, len(part))) for part in parts]
        )
    return columns


def _convert_plain_numbers(
    cells: Sequence[Any], kind: NumberKind, decimal_marks: set[str]
) -> NDArray[np.float64] | None:
    """Convert cells in one NumPy call, or return None if any needs `parse_number`."""
    try:
        if "" in cells:
            cells = ["nan" if cell == "" else cell for cell in cells]
        numbers = np.array(cells, np.float64)
    except TypeError, ValueError, OverflowError:
        return None
    if numbers.ndim != 1 or np.isinf(numbers).any():
        return None
    may_group_thousands = kind is NumberKind.INTEGER or decimal_marks == {","}
    if may_group_thousands and "." in "".join(map(str, cells)):
        return None
    return numbers


def _convert_to_text(cell: Any) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return json.dumps(cell, ensure_ascii=False)


def _intern_texts(cells: Sequence[Any], strip: bool) -> NDArray[np.object_]:
    """Return the cells as text, with one string object for each distinct value."""
    texts = list(map(_convert_to_text, cells))
    distinct = {text: text.strip() if strip else text for text in set(texts)}
    return np.array([distinct[text] for text in texts], object)
