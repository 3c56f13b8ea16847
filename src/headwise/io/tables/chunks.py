"""Split CSV or JSON Lines text into chunks of rows, with the cells grouped by column."""

import csv
import functools
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from headwise.errors import InputError
from headwise.io.tables.cells import NumberKind

# Larger chunks fall out of the processor's cache.
_CHUNK_ROW_COUNT = 1024
_MAX_TITLE_LINE_COUNT = 50
_MAX_HEADER_LENGTH = 100_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_AGGREGATE_LABEL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
# A cell of a row that holds no data: empty, a table's rule or a comment.
_FILLER_CELL = re.compile(r"\s*(:?-{3,}:?|={3,}|#( .*)?)?\s*")

_logger = logging.getLogger(__name__)

type _NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a reader interprets.

    Attributes
    ----------
    key : str
        The required column by which the header line is recognised.
    numbers : mapping of str to NumberKind
    texts : sequence of str
    example_header : str
        For error messages.
    keeps_other_columns : bool
        Whether unlisted columns are kept, as text.
    """

    key: str
    numbers: Mapping[str, NumberKind]
    texts: Sequence[str]
    example_header: str
    keeps_other_columns: bool = True

    def __contains__(self, name: str) -> bool:
        return name in self.numbers or name in self.texts

    def normalize_name(self, heading: str) -> str:
        """Return the schema's spelling of `heading`, or the heading itself if it is not listed."""
        return self._names_by_folded_name.get(fold_heading(heading), heading.strip())

    @functools.cached_property
    def _names_by_folded_name(self) -> dict[str, str]:
        return {fold_heading(name): name for name in (*self.numbers, *self.texts)}


class Chunk(NamedTuple):
    """Consecutive rows: their line numbers, and each column's strings, numbers or None."""

    line_numbers: Sequence[int]
    cells: Mapping[str, Sequence[Any]]


class SplitTable(NamedTuple):
    """A table's schema, its delimiter (empty unless it is CSV) and its data rows."""

    schema: Schema
    delimiter: str
    chunks: Iterable[Chunk]


def fold_heading(heading: str) -> str:
    """Return `heading` in lower case, without spaces and word separators."""
    return re.sub(r"[\s\ufeff_.-]", "", heading).casefold()


def split_table(text: str, schemas: Sequence[Schema], path: Path) -> SplitTable:
    """Find the header, and the first schema that it fits. A leading brace means JSON Lines."""
    lines = (match[0] for match in _LINE.finditer(text))
    if re.match(r"\s*\{", text):
        return SplitTable(schemas[-1], "", _iter_json_chunks(lines, schemas[-1], path))
    for line_number, line in enumerate(itertools.islice(lines, _MAX_TITLE_LINE_COUNT), 1):
        for delimiter, schema in itertools.product(",;\t|", schemas):
            dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
            headings = next(csv.reader([line[:_MAX_HEADER_LENGTH]], **dialect))
            names = list(map(schema.normalize_name, headings))
            if schema.key not in names:
                continue
            for name in names:
                if name in schema and names.count(name) > 1:
                    raise InputError(f"line {line_number}: there are two {name} columns", path=path)
            reader = csv.reader(lines, strict=True, **dialect)
            rows = _iter_data_rows(reader, line_number, names, schema, path)
            return SplitTable(schema, delimiter, _iter_csv_chunks(rows, names, schema))
    if not text.strip():
        raise InputError("the file is empty", path=path)
    key, example_header = schemas[-1].key, schemas[-1].example_header
    raise InputError(
        f"no header with a {key!r} column; expected CSV such as {example_header}", path
    )


def _iter_json_chunks(lines: Iterable[str], schema: Schema, path: Path) -> Iterator[Chunk]:
    numbered_lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for batch in itertools.batched(numbered_lines, _CHUNK_ROW_COUNT, strict=False):
        records = []
        for line_number, line in batch:
            try:
                record = json.loads(line)
            except ValueError, RecursionError:
                record = None
            if not isinstance(record, dict):
                raise InputError(f"line {line_number}: expected one JSON object", path=path)
            records.append(record)
        keys = dict.fromkeys(itertools.chain.from_iterable(records))
        cells = {
            schema.normalize_name(key): [record.get(key) for record in records] for key in keys
        }
        yield Chunk([line_number for line_number, _ in batch], cells)


def _iter_csv_chunks(
    numbered_rows: Iterable[_NumberedRow], names: list[str], schema: Schema
) -> Iterator[Chunk]:
    indices = {}
    for index, name in enumerate(names):
        if schema.keeps_other_columns or name in schema:
            # An unnamed or repeated extra column is named with its column number.
            while not name or name in indices:
                name = f"{name or 'column'}_{index + 1}"
            indices[name] = index
    yield Chunk((), dict.fromkeys(indices, ()))  # A table without rows still has its columns.
    for batch in itertools.batched(numbered_rows, _CHUNK_ROW_COUNT, strict=False):
        line_numbers, rows = zip(*batch, strict=True)
        yield Chunk(
            line_numbers, {name: [row[index] for row in rows] for name, index in indices.items()}
        )


def _iter_data_rows(
    reader: Any, header_line_number: int, names: list[str], schema: Schema, path: Path
) -> Iterator[_NumberedRow]:
    """Yield each data row with its first line's number, padded to the width of the header."""
    key_index, width, delimiter = names.index(schema.key), len(names), reader.dialect.delimiter
    data_key, end_line_number = None, header_line_number
    short_line_numbers, is_outside_fence = [], False
    try:
        for row in reader:
            line_number, end_line_number = end_line_number + 1, header_line_number + reader.line_num
            if line_break_count := end_line_number - line_number:
                # A stray quote that a later one closes is valid CSV, with whole rows in one cell.
                quoted_count = sum(cell.count(delimiter) for cell in row)
                if len(row) < width or quoted_count >= max(width - 1, 1) * line_break_count:
                    reason = f'a quote (") is not closed until line {end_line_number}; remove it'
                    raise InputError(f"line {line_number}: {reason}", path=path)
            # The header was inside any Markdown code fence, so the first one here closes it.
            is_fence = len(row) == 1 and row[0].startswith("```")
            is_outside_fence ^= is_fence
            if is_fence or is_outside_fence:
                continue
            # A full-width row with the previous data row's key needs no further check.
            if len(row) != width or row[key_index] != data_key:
                cell_count, row = len(row), row + [""] * (width - len(row))
                if not _is_data_row(row, line_number, names, schema, path):
                    continue
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"line {line_number}: {cell_count} cells under {width} headings; "
                        f"quote a name or number that contains {delimiter!r}",
                        path=path,
                    )
                if cell_count < width:
                    short_line_numbers.append(end_line_number)
                data_key = row[key_index] or None
            yield line_number, row
    except csv.Error as error:
        reason = f'a quote (") must be closed at the end of its cell ({error})'
        raise InputError(f"line {end_line_number + 1}: {reason}", path=path) from None
    if short_line_numbers == [end_line_number]:
        message = "%s: line %d has fewer cells than the header; the file may be truncated"
        _logger.warning(message, path, end_line_number)


def _is_data_row(
    row: list[str], line_number: int, names: list[str], schema: Schema, path: Path
) -> bool:
    """Return False for an empty row, a comment, a repeated header or a spreadsheet's totals."""
    key = row[names.index(schema.key)].strip()
    label = key or next((cell.strip() for cell in row if cell.strip()), "")
    if schema.normalize_name(key) == schema.key:
        return list(map(schema.normalize_name, row)) != names
    if _AGGREGATE_LABEL.fullmatch(label) and not (path.parent / label).is_file():
        _logger.warning("%s: line %d: skipped the %r row", path, line_number, label)
        return False
    if all(map(_FILLER_CELL.fullmatch, row)):
        return False
    return bool(key) or any(
        cell.strip() and name in schema for name, cell in zip(names, row, strict=False)
    )
