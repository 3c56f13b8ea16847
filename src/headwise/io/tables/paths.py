"""Convert between a table's `source` cells and paths from the working directory."""

import functools
import os
import re
from contextlib import suppress
from pathlib import Path

from headwise.text import LEGACY_ENCODINGS

_LIVE_SOURCE = re.compile(r"camera \d+$|[a-z]{3,}://", re.IGNORECASE)


def resolve_source(cell: str, directory: Path) -> str:
    """Return a `source` cell of a table in `directory` as a path from the working directory."""
    if _LIVE_SOURCE.match(cell):
        return cell
    # The os.path predicates never raise, even for a name that the system rejects.
    path = str(directory / cell)
    if "\\" in cell and not os.path.exists(path):  # noqa: PTH110
        path = str(directory / cell.replace("\\", "/"))
    if not cell.isascii() and not os.path.exists(path):  # noqa: PTH110
        # A table holds a file name that is not UTF-8 as its original bytes.
        for encoding in LEGACY_ENCODINGS:
            with suppress(UnicodeError):
                if os.path.exists(raw_path := directory / os.fsdecode(cell.encode(encoding))):  # noqa: PTH110
                    return str(raw_path)
    if ".." in cell and not os.path.islink(directory):  # noqa: PTH114
        shortened = os.path.normpath(path)
        if "\0" not in path and os.path.realpath(shortened) == os.path.realpath(path):
            return shortened
    return path


class SourceFormatter:
    """Converts sources to the `source` cells of a table in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.resolve()
        self.format_source = functools.lru_cache(maxsize=64)(self._format_source)
        self._find_relative_directory = functools.lru_cache(maxsize=64)(self._compute_relative_path)

    def format_path(self, name: str) -> str:
        """Return a relative path as seen from the table's directory, and an absolute one as is."""
        path = Path(name)
        if path.is_absolute():
            return name
        return (self._find_relative_directory(path.parent) / path.name).as_posix()

    def _format_source(self, source: str) -> str:
        """Return `format_path` of an existing file, and a camera or stream's name as is."""
        return self.format_path(source) if os.path.exists(source) else source  # noqa: PTH110

    def _compute_relative_path(self, directory: Path) -> Path:
        # ".." is relative to a directory's real location, not to the links that led to it.
        absolute = directory.resolve() if ".." in directory.parts else directory.absolute()
        try:
            return Path(os.path.relpath(absolute, self._directory))
        except ValueError:  # It is on another drive.
            return absolute
