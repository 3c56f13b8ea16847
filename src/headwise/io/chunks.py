"""Split CSV or JSON Lines text into chunks of rows, with the cells grouped by column."""

import csv
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from headwise.errors import InputError
from headwise.io.cells import NumberKind

_CHUNK_ROW_COUNT = 4096
_MAX_TITLE_LINE_COUNT = 50
_MAX_HEADER_LENGTH = 100_000
_AGGREGATE_LABEL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)

_logger = logging.getLogger(__name__)


class Schema(NamedTuple):
    """The columns that a reader interprets, by lower-case name. Any others are kept as text."""

    key: str
    """The required column by which the header line is recognised."""
    numbers: Mapping[str, NumberKind]
    texts: Sequence[str]
    example_header: str

    def normalize_name(self, heading: str) -> str:
        """Return the schema's name for `heading`, or the heading itself if it is not listed."""
        name = heading.strip("\ufeff \t\xa0").lower()
        return name if name in self.numbers or name in self.texts else heading.strip()


class Chunk(NamedTuple):
    """Consecutive rows: their line numbers, and each column's strings, numbers or None."""

    line_numbers: Sequence[int]
    cells: Mapping[str, Sequence[Any]]


def iter_chunks(file: TextIO, schema: Schema, path: Path) -> Iterator[Chunk]:
    """Return the data rows of `file`. Text that starts with a brace is JSON Lines."""
    first_lines = list(itertools.islice(file, _MAX_TITLE_LINE_COUNT))
    if "".join(first_lines).lstrip().startswith("{"):
        return _iter_json_chunks(itertools.chain(first_lines, file), schema, path)
    header_line_number, delimiter, names = _find_header(first_lines, schema, path)
    lines = itertools.chain(first_lines[header_line_number:], file)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return _iter_csv_chunks(reader, header_line_number, names, schema, path)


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


def _find_header(lines: list[str], schema: Schema, path: Path) -> tuple[int, str, list[str]]:
    """Return the header's line number, its delimiter and its column names."""
    for line_number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            reader = csv.reader(
                [line[:_MAX_HEADER_LENGTH]], delimiter=delimiter, skipinitialspace=True
            )
            names = [schema.normalize_name(heading) for heading in next(reader)]
            if schema.key not in names:
                continue
            for name in (*schema.texts, *schema.numbers):
                if names.count(name) > 1:
                    raise InputError(f"line {line_number}: there are two {name} columns", path=path)
            return line_number, delimiter, names
    if not lines:
        raise InputError("the file is empty", path=path)
    raise InputError(
        f"no header with a {schema.key!r} column; expected CSV such as {schema.example_header}",
        path=path,
    )


def _iter_csv_chunks(
    reader: Any, header_line_number: int, names: list[str], schema: Schema, path: Path
) -> Iterator[Chunk]:
    key_index, width = names.index(schema.key), len(names)
    unique_names = _make_names_unique(names)
    rows: list[list[str]] = []
    line_numbers: list[int] = []
    checked_key = None
    try:
        for row in reader:
            line_number = header_line_number + reader.line_num
            # A full-width row with the previous data row's key needs no further check.
            if len(row) != width or row[key_index] != checked_key:
                if any(cell.strip() for cell in row[width:]):
                    raise csv.Error(
                        f"{len(row)} cells under {width} headings; "
                        f"quote a name or number that contains {reader.dialect.delimiter!r}"
                    )
                row = row[:width] + [""] * (width - len(row))
                if not _is_data_row(row, line_number, names, schema, path):
                    continue
                checked_key = row[key_index] or None
            rows.append(row)
            line_numbers.append(line_number)
            if len(rows) == _CHUNK_ROW_COUNT:
                yield Chunk(
                    line_numbers, dict(zip(unique_names, zip(*rows, strict=True), strict=True))
                )
                rows, line_numbers = [], []
    except csv.Error as error:
        raise InputError(
            f"line {header_line_number + reader.line_num}: {error}", path=path
        ) from None
    columns = zip(*rows, strict=True) if rows else [()] * width
    yield Chunk(line_numbers, dict(zip(unique_names, columns, strict=True)))


def _is_data_row(
    row: list[str], line_number: int, names: list[str], schema: Schema, path: Path
) -> bool:
    """Return False for an empty row, a repeated header or a spreadsheet's row of totals."""
    key = row[names.index(schema.key)].strip()
    if schema.normalize_name(key) == schema.key:
        return list(map(schema.normalize_name, row)) != names
    label = key or next((cell.strip() for cell in row if cell.strip()), "")
    if _AGGREGATE_LABEL.fullmatch(label) and not (path.parent / label).is_file():
        _logger.warning("%s: line %d: skipped the %r row", path, line_number, label)
        return False
    return bool(key) or any(
        cell.strip() and (name in schema.numbers or name in schema.texts)
        for name, cell in zip(names, row, strict=True)
    )


def _make_names_unique(names: list[str]) -> list[str]:
    """Give unnamed and repeated extra columns a name with their column number."""
    unique_names: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        while not name or name in unique_names:
            name = f"{name or 'column'}_{number}"
        unique_names[name] = None
    return list(unique_names)
