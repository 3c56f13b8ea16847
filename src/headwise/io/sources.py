"""Expand the user's arguments into the files, cameras and streams that they name."""

import functools
import glob
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from headwise.errors import HeadwiseError, InputError, MediaError, format_cause
from headwise.io.images import is_still_image
from headwise.io.suffixes import (
    IMAGE_SUFFIXES,
    MEDIA_SUFFIXES,
    SPREADSHEET_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    get_suffix,
)
from headwise.io.tables.metadata import METADATA_SUFFIX
from headwise.io.tables.poses import TableRow, read_rows
from headwise.outputs import drop_generated_files

_URL_PATTERN = re.compile(r"(https?|rtsps?|rtmps?|rtp|udp|tcp|srt)://", re.IGNORECASE)

type SourceName = str | int | os.PathLike[str]


class SourceKind(Enum):
    """The kinds of source. The values are the words that messages use."""

    IMAGE = "photo"
    VIDEO = "video"
    CAMERA = "camera"
    STREAM = "stream"


class Source(NamedTuple):
    """One file, camera or stream.

    Attributes
    ----------
    name : str
        A file's path, or the name of a camera or stream in results and messages.
    kind : SourceKind
    address : str
        A camera's number or a stream's full URL; empty for a file.
    rows : tuple of TableRow
        The requested frames and boxes, in order, if a table named the source.
    """

    name: str
    kind: SourceKind
    address: str = ""
    rows: tuple[TableRow, ...] = ()

    @property
    def is_file(self) -> bool:
        """Whether the source is a local file."""
        return not self.address


class Sources(NamedTuple):
    """The result of `find_sources`.

    Attributes
    ----------
    items : list of Source
    failures : list of HeadwiseError
        An error for each argument or directory that could not be expanded.
    tables : list of str
        The tables that were read.
    """

    items: list[Source]
    failures: list[HeadwiseError]
    tables: list[str]

    def iter_files(self) -> Iterator[str]:
        """Yield the path of every input file."""
        yield from self.tables
        yield from (source.name for source in self.items if source.is_file)


def find_sources(names: SourceName | Iterable[SourceName]) -> Sources:
    """Expand directories, glob patterns and tables, in order.

    Parameters
    ----------
    names : str, int, path-like, or an iterable of them
        Paths, patterns, URLs and camera numbers. A file that is named twice is listed once.

    Returns
    -------
    Sources
        Errors are collected in its `failures`, not raised.
    """
    sources = Sources([], [], [])
    resolve_directory = functools.cache(os.path.realpath)
    seen_keys: set[object] = set()
    name_counts: Counter[str] = Counter()
    for argument in [names] if isinstance(names, str | int | os.PathLike) else names:
        try:
            for item in _expand_argument(argument, sources.failures):
                if isinstance(item, Source):
                    key: object = item.address
                else:
                    directory, file_name = os.path.split(item)
                    key = resolve_directory(directory), os.path.normcase(file_name)
                if key in seen_keys:
                    continue
                seen_keys.add(key)
                if isinstance(item, str):
                    sources.items.extend(_expand_file(item, sources.tables))
                    continue
                # URLs that differ only in the parts that their name omits are numbered.
                name_counts[item.name] += 1
                suffix = f"#{name_counts[item.name]}" if name_counts[item.name] > 1 else ""
                sources.items.append(item._replace(name=item.name + suffix))
        except HeadwiseError as error:
            sources.failures.append(error)
    return sources


def create_file_source(path: str, rows: Iterable[TableRow] = ()) -> Source:
    """Classify one file as an image or a video, by its suffix or else by its content."""
    suffix = get_suffix(path)
    is_ambiguous = suffix == ".gif" or suffix not in VIDEO_SUFFIXES
    is_image = suffix in IMAGE_SUFFIXES or (is_ambiguous and is_still_image(path))
    return Source(path, SourceKind.IMAGE if is_image else SourceKind.VIDEO, rows=tuple(rows))


def _expand_argument(argument: SourceName, failures: list[HeadwiseError]) -> Iterator[Source | str]:
    """Yield a camera or a stream, or the paths of the files that `argument` names."""
    name = str(argument) if isinstance(argument, int) else os.fspath(argument)
    exists = not isinstance(argument, int) and os.path.lexists(name)
    if not exists and name.isdecimal():
        yield Source(f"camera {name}", SourceKind.CAMERA, name)
    elif _URL_PATTERN.match(name):
        yield Source(_remove_credentials(name), SourceKind.STREAM, name)
    elif not exists:
        yield from _expand_pattern(name, failures)
    elif _is_directory(name):
        paths = _find_media_files(name, failures)
        if not paths:
            raise MediaError("no photo or video in this directory", path=name)
        yield from drop_generated_files(paths)
    else:
        yield name


def _expand_file(path: str, tables: list[str]) -> Iterator[Source]:
    if get_suffix(path) in TABLE_SUFFIXES or get_suffix(path) in SPREADSHEET_SUFFIXES:
        tables.append(path)
        groups = itertools.groupby(read_rows(path), key=lambda row: (row.source, row.rotate))
        for (name, _), rows in groups:
            yield create_file_source(name, rows)
    else:
        yield create_file_source(path)


def _expand_pattern(pattern: str, failures: list[HeadwiseError]) -> list[str]:
    """Return the files that match `pattern`, or that lie in a directory that matches it."""
    matches_tables = get_suffix(pattern) in TABLE_SUFFIXES
    paths = []
    for match in sorted(_match_pattern(pattern, failures), key=_get_natural_sort_key):
        if get_suffix(match) in TABLE_SUFFIXES and matches_tables:
            if not match.endswith(METADATA_SUFFIX):
                paths.append(match)
        elif _is_directory(match):
            paths += _find_media_files(match, failures)
        elif not matches_tables and _is_media_file(match):
            paths.append(match)
    if not paths:
        has_wildcard = "*" in pattern or "?" in pattern
        reason = "no photo or video matches" if has_wildcard else "no such file or directory"
        raise MediaError(reason, path=pattern)
    return drop_generated_files(list(dict.fromkeys(paths)))


def _match_pattern(pattern: str, failures: list[HeadwiseError]) -> Iterator[str]:
    """Match like `glob.glob`, whose own `**` follows a loop of symbolic links dozens of times."""
    # Path.glob accepts no absolute pattern, and matches hidden files.
    parts = Path(pattern).parts
    if "**" not in parts:
        yield from glob.iglob(pattern)  # noqa: PTH207
        return
    index = parts.index("**")
    prefix, remainder = parts[:index], parts[index + 1 :]
    for root in glob.iglob(str(Path(*prefix))):  # noqa: PTH207
        if not _is_directory(root):
            continue
        if not remainder:
            yield root
            continue
        for directory, _ in _walk_directories(root, failures):
            yield from _match_pattern(str(Path(glob.escape(directory), *remainder)), failures)


def _find_media_files(root: str, failures: list[HeadwiseError]) -> list[str]:
    paths = (
        os.path.join(directory, name)  # noqa: PTH118  # A Path for each file is slow.
        for directory, names in _walk_directories(root, failures)
        for name in names
        if not name.startswith(".")
    )
    return sorted(filter(_is_media_file, paths), key=_get_natural_sort_key)


def _walk_directories(root: str, failures: list[HeadwiseError]) -> Iterator[tuple[str, list[str]]]:
    """Yield `root` and each visible directory below it once, with the names of its files."""

    def add_failure(error: OSError) -> None:
        failures.append(MediaError(format_cause(error), path=error.filename))

    visited = set()
    for directory, children, file_names in os.walk(root, onerror=add_failure, followlinks=True):
        if (real_path := os.path.realpath(directory)) in visited:
            children.clear()
            continue
        visited.add(real_path)
        children[:] = sorted(name for name in children if not name.startswith("."))
        yield directory, file_names


def _is_media_file(path: str) -> bool:
    suffix = get_suffix(path)
    if suffix == ".ts":
        # TypeScript shares the suffix. Text has no 0xFF or 0x00, which pad a transport stream.
        with suppress(OSError), Path(path).open("rb") as file:
            header = file.read(1024)
            return b"\xff" in header or b"\0" in header
    return suffix in MEDIA_SUFFIXES


def _is_directory(path: str) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  # Creating a Path for each file is slow.


def _get_natural_sort_key(path: str) -> str:
    """Return a key that sorts frame2 before frame10, and keeps each directory together."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), path)
    return f"{padded}{os.sep}{path}".replace(os.sep, "\0")


def _remove_credentials(url: str) -> str:
    """Return `url` without its password and query, which must not reach a table or a message."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError(f"a stream's URL is malformed: {error}") from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
