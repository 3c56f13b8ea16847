"""Names of people, targets, sources and output files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from headwise.errors import InputError
from headwise.io.tables.cells import unescape_csv_text
from headwise.io.tables.columns import Columns
from headwise.io.tables.paths import resolve_source

_MAX_STEM_LENGTH = 50


def plan_file_names(prefix: str, suffix: str, sources: Sequence[str]) -> list[str]:
    """Return a distinct, portable file name for each source."""
    if len(sources) == 1:
        return [prefix + suffix]
    stems = [re.sub(r"[^\w-]+", "_", Path(source).stem)[:_MAX_STEM_LENGTH] for source in sources]
    return [f"{prefix}-{number}-{stem}{suffix}" for number, stem in enumerate(stems, 1)]


def require_columns(columns: Columns, names: Sequence[str], example_header: str) -> None:
    """Raise an `InputError` if `columns` lacks any of `names`."""
    if missing := [name for name in names if name not in columns.arrays]:
        raise InputError(
            f"no {missing[0]!r} column; expected a header such as {example_header}",
            path=columns.path,
        )


def read_names(columns: Columns, column: str) -> list[str]:
    """Return a column of names, normalised so that names that look equal are equal."""
    names = []
    for index, cell in enumerate(columns.get_texts(column)):
        name = unicodedata.normalize("NFC", " ".join(unescape_csv_text(cell).split()))
        categories = set(map(unicodedata.category, name))
        if "Cc" in categories or set(name) & {"\ufffe", "\uffff"}:
            raise columns.create_error(index, f"{column} {name!r} contains a control character")
        names.append(name)
    return names


class SourceMatcher:
    """Finds the table's source that a `source` cell of another file refers to."""

    def __init__(self, sources: Sequence[str], names: Sequence[str], table_directory: Path) -> None:
        self._table_directory = table_directory
        self._indices_by_path: dict[str, int] = {}
        self._indices_by_name = defaultdict(list)
        for index, (source, name) in enumerate(zip(sources, names, strict=True)):
            self._indices_by_path.setdefault(_normalize_source(source), index)
            for key in {name, Path(name).name}:
                self._indices_by_name[key].append(index)

    def match_rows(self, columns: Columns) -> list[int | None]:
        """Return each row's source index: None for an empty cell, and -1 for an unknown source.

        A cell is a path from its own file's directory, from the table's directory or from the
        working directory, or it is a file name that only one source has.
        """
        directories = [columns.directory, self._table_directory, Path()]
        indices: list[int | None] = []
        for row_index, escaped_cell in enumerate(columns.get_texts("source")):
            cell = unescape_csv_text(escaped_cell)
            paths = (
                _normalize_source(resolve_source(cell, directory)) for directory in directories
            )
            matches = [
                self._indices_by_path[path] for path in paths if path in self._indices_by_path
            ]
            matches = matches[:1] or self._indices_by_name.get(cell, [-1])
            if len(matches) > 1:
                reason = f"{len(matches)} sources are named {cell!r}; include the directory"
                raise columns.create_error(row_index, reason)
            indices.append(matches[0] if cell else None)
        return indices


def _normalize_source(source: str) -> str:
    return os.path.abspath(source)  # noqa: PTH100  # The file need not exist.
