"""The journal: a hidden JSON Lines file that records what a run has written, for ``--resume``.

The first line holds the run's settings. Each later line is a segment of the partial table, an
image that the run wrote, or the size of the table when it was committed.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from headwise.errors import UsageError
from headwise.files import follow_symlink, translate_read_errors


class SegmentRecord(NamedTuple):
    """A byte range of the partial table, and the source that it came from."""

    source: str
    """The source as the table names it."""
    occurrence: int
    """How many earlier segments of the run have the same source."""
    fingerprint: str
    """Changes when the source does."""
    start: int
    end: int | None = None
    """None while a live source is being recorded."""
    crc32: int = 0
    has_failed: bool = False
    is_live: bool = False


@dataclass
class Journal:
    """The content of a journal.

    Attributes
    ----------
    settings : dict
        Everything that must be equal for a run to be resumed.
    segments : list of SegmentRecord
        In the order of the partial table.
    file_versions : set of str
        The `get_file_stamp` and the path of each version of an image that the run wrote.
    committed_size : int, optional
        The size of the table, if the partial file was about to be renamed to it.
    """

    settings: dict[str, Any]
    segments: list[SegmentRecord] = field(default_factory=list)
    file_versions: set[str] = field(default_factory=set)
    committed_size: int | None = None

    def encode(self) -> bytes:
        """Return the lines of a journal file for an uncommitted table."""
        entries: list[dict[str, Any]] = [
            {"settings": self.settings},
            {"files": sorted(self.file_versions)},
        ]
        entries += [{"segment": segment._asdict()} for segment in self.segments]
        return encode_entries(entries)


def encode_entries(entries: Iterable[dict[str, Any]]) -> bytes:
    """Return journal entries as lines."""
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


def get_journal_path(table_path: Path) -> Path:
    """Return the path of a table's journal."""
    target = follow_symlink(table_path)
    return target.with_name(f".{target.name}.journal")


def get_file_stamp(path: str | Path) -> str:
    """Return a file's size and modification time, which a rename keeps; "" if it is missing."""
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


def read_journal(path: Path) -> Journal:
    """Read a journal, ignoring a last line that a killed run left incomplete.

    Raises
    ------
    UsageError
        If the file is not a journal.
    """
    with translate_read_errors(path):
        *lines, _ = path.read_bytes().split(b"\n")
    try:
        entries = [json.loads(line) for line in lines]
        journal = Journal(dict(entries[0]["settings"]))
        for entry in entries[1:]:
            if "segment" in entry:
                # The end of a live segment supersedes the record of its start.
                if journal.segments and journal.segments[-1].end is None:
                    journal.segments.pop()
                journal.segments.append(SegmentRecord(**entry["segment"]))
            journal.file_versions.update(entry.get("files", []))
            journal.committed_size = entry.get("committed_size")
    except AttributeError, LookupError, TypeError, ValueError:
        reason = "the journal is damaged; pass --overwrite without --resume to start again"
        raise UsageError(reason, path=path) from None
    return journal
