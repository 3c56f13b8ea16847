"""A table's partial file and its journal, kept consistent across interruptions and kills."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from headwise.errors import MediaError, UsageError
from headwise.files import (
    commit_partial_file,
    create_partial_file,
    follow_symlink,
    get_partial_path,
    translate_read_errors,
    translate_write_errors,
    write_atomically,
)
from headwise.pipeline.journal import (
    Journal,
    SegmentRecord,
    encode_entries,
    get_journal_path,
    read_journal,
)

_CHUNK_SIZE = 1 << 20
_NOT_STARTED = -1
_START_AGAIN = "pass --overwrite without --resume to start again"


class PartialTable:
    """Appends segments to ``TABLE.partial`` and records each one in the journal.

    No file is touched before `open`, so a run that reads nothing leaves an earlier partial file.

    Parameters
    ----------
    path : Path
        The finished table.
    header : bytes
        The table's header line, which may be empty.
    settings : dict
        What must be equal to resume, as JSON values.
    """

    def __init__(self, path: Path, header: bytes, settings: dict[str, Any]) -> None:
        self.path = path
        self.partial_path = get_partial_path(path)
        self.journal = Journal(settings)
        self.resumed_path: Path | None = None
        """The file that `load` read: the partial file, or a finished live recording."""
        self.is_started = False
        """Whether the partial file holds the rows of this run, or of the one it resumes."""
        self._was_opened = False
        self._header = header
        self._journal_path = get_journal_path(path)
        self._next_journal_path = self._journal_path.with_suffix(".next")
        self._next_table_path = get_partial_path(self.partial_path)
        self._file: BinaryIO | None = None
        self._journal_file: BinaryIO | None = None
        self._size = len(header)
        self._segment: SegmentRecord | None = None

    @property
    def is_open(self) -> bool:
        """Whether this run has started the partial file and not yet closed it."""
        return self._file is not None

    @property
    def has_rows(self) -> bool:
        """Whether the table holds more than its header."""
        return self._size > len(self._header)

    def load(self) -> None:
        """Read the segments of an earlier run, if there was one.

        Raises
        ------
        UsageError
            If that run had other settings, or its table has been modified.
        """
        self._recover_rewrite()
        has_partial_file = self.partial_path.exists()
        if not self._journal_path.exists():
            if has_partial_file:
                reason = f"the run's settings cannot be checked without {self._journal_path.name}"
                raise UsageError(f"{reason}; {_START_AGAIN}", path=self.partial_path)
            return
        journal = read_journal(self._journal_path)
        if not has_partial_file and (journal.committed_size is None or not self.path.exists()):
            return
        path = self.partial_path if has_partial_file else follow_symlink(self.path)
        for name, value in self.journal.settings.items():
            if journal.settings.get(name) != value:
                raise UsageError(
                    f"the earlier run differs in {name}; resume with the same sources and "
                    f"options, or {_START_AGAIN}",
                    path=path,
                )
        with translate_read_errors(path), path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            segments = _recover_segments(file, size, journal.segments)
        if segments is None or not (has_partial_file or size == journal.committed_size):
            raise UsageError(f"the file was modified after the run; {_START_AGAIN}", path=path)
        journal.segments = segments
        self.journal, self.resumed_path = journal, path
        self.is_started = has_partial_file

    def read_segment(self, segment: SegmentRecord) -> Iterator[bytes]:
        """Yield the lines of a segment that `load` found."""
        assert self.resumed_path is not None
        assert segment.end is not None
        with translate_read_errors(self.resumed_path), self.resumed_path.open("rb") as file:
            file.seek(segment.start)
            while file.tell() < segment.end:
                yield file.readline()

    def open(self) -> None:
        """Start the partial file, with the segments that remain in `journal`."""
        if self.is_open:
            return
        if self._was_opened:
            # The first attempt was interrupted, so only `load` can tell what is on disk.
            raise MediaError("cannot be written: the table is closed", path=self.path)
        self._was_opened = True
        with translate_write_errors(self.path):
            if self.resumed_path is None:
                # In this order, no partial file ever has another run's journal, or none.
                for path in (self.partial_path, self._next_journal_path, self._next_table_path):
                    path.unlink(missing_ok=True)
                self._write_journal()
                create_partial_file(self.path).write_bytes(self._header)
                self._open_files()
                return
            if self.resumed_path != self.partial_path:
                self.resumed_path.rename(self.partial_path)
            self._rewrite_table()

    def start_segment(self, source: str, occurrence: int, fingerprint: str) -> None:
        """Attribute the following rows to a source."""
        self._segment = SegmentRecord(source, occurrence, fingerprint, _NOT_STARTED)

    def write(self, rows: bytes, is_live: bool) -> None:
        """Append rows, and hand them to the operating system at once."""
        self.open()
        assert self._file is not None
        assert self._segment is not None
        if self._segment.start == _NOT_STARTED:
            self._segment = self._segment._replace(start=self._size)
        if is_live and not self._segment.is_live:
            # Live rows cannot be computed again, so they must survive a kill.
            self._segment = self._segment._replace(is_live=True)
            self._append_entry({"segment": self._segment._asdict()})
        with translate_write_errors(self.path):
            self._file.write(rows)
            self._file.flush()
        self._size += len(rows)

    def end_segment(self, has_failed: bool) -> None:
        """Record the rows written since `start_segment`, if there are any."""
        segment, self._segment = self._segment, None
        if segment is None or segment.start == _NOT_STARTED or self._file is None:
            return
        with translate_write_errors(self.path):
            self._size = self._file.seek(0, os.SEEK_END)
            crc32 = _compute_crc32(self._file, segment.start, self._size)
        if self._size > segment.start:
            segment = segment._replace(end=self._size, crc32=crc32, has_failed=has_failed)
            self._append_entry({"segment": segment._asdict()})
            self.journal.segments.append(segment)

    def record_files(self, file_versions: list[str]) -> None:
        """Record that this run wrote these images."""
        self.open()
        self._append_entry({"files": file_versions})
        self.journal.file_versions.update(file_versions)

    def sort_segments(self, get_position: Callable[[SegmentRecord], int]) -> None:
        """Put the sources that were retried back in the order of an uninterrupted run."""
        segments = sorted(self.journal.segments, key=get_position)
        if segments != self.journal.segments:
            self.journal.segments = segments
            with translate_write_errors(self.path):
                self._rewrite_table()

    def commit(self) -> None:
        """Rename the partial file to the table. A live recording keeps its journal, to append."""
        self._append_entry({"committed_size": self._size})
        self.close()
        commit_partial_file(self.path)
        if not any(segment.is_live for segment in self.journal.segments):
            with suppress(OSError):
                self._journal_path.unlink()

    def close(self) -> None:
        """Close the files, and leave them for ``--resume``."""
        for file in (self._file, self._journal_file):
            if file is not None:
                # Every write was flushed, so a failure here has already been reported.
                with suppress(OSError):
                    file.close()
        self._file = self._journal_file = None

    def _append_entry(self, entry: dict[str, Any]) -> None:
        assert self._journal_file is not None
        with translate_write_errors(self.path):
            self._journal_file.write(encode_entries([entry]))
            self._journal_file.flush()

    def _rewrite_table(self) -> None:
        """Make the partial file hold exactly the header and `journal.segments`, in that order."""
        self.close()
        old_segments = self.journal.segments
        segments, size = [], len(self._header)
        for segment in old_segments:
            assert segment.end is not None
            segments.append(segment._replace(start=size, end=size + segment.end - segment.start))
            size += segment.end - segment.start
        self.journal.segments, self._size = segments, size
        if segments and segments == old_segments:
            self._write_journal()
            os.truncate(self.partial_path, size)
        else:
            self._copy_segments(old_segments)
            self._next_journal_path.write_bytes(self.journal.encode())
            commit_partial_file(self.partial_path)
            self._next_journal_path.replace(self._journal_path)
        self._open_files()

    def _write_journal(self) -> None:
        with write_atomically(self._journal_path) as path:
            path.write_bytes(self.journal.encode())

    def _open_files(self) -> None:
        # The journal names the sources, so it is exactly as private as the table.
        with suppress(OSError):
            shutil.copymode(self.partial_path, self._journal_path)
        self._journal_file = self._journal_path.open("ab")
        self._file = self.partial_path.open("a+b")
        self.is_started = True

    def _copy_segments(self, segments: list[SegmentRecord]) -> None:
        with (
            self.partial_path.open("rb") as old_file,
            create_partial_file(self.partial_path).open("wb") as new_file,
        ):
            new_file.write(self._header)
            for segment in segments:
                assert segment.end is not None
                new_file.writelines(_read_chunks(old_file, segment.start, segment.end))

    def _recover_rewrite(self) -> None:
        """Complete or undo a rewrite that was killed before its second rename."""
        with translate_write_errors(self.path):
            if self._next_journal_path.exists() and not self._next_table_path.exists():
                self._next_journal_path.replace(self._journal_path)
            self._next_journal_path.unlink(missing_ok=True)
            self._next_table_path.unlink(missing_ok=True)


def _recover_segments(
    file: BinaryIO, size: int, segments: list[SegmentRecord]
) -> list[SegmentRecord] | None:
    """Return the segments that reached the disk, or None if one of them has been modified."""
    recovered = []
    for segment in segments:
        if segment.end is not None and segment.end <= size:
            if _compute_crc32(file, segment.start, segment.end) != segment.crc32:
                return None
            recovered.append(segment)
        elif segment.is_live:
            end = file.seek(segment.start) + sum(len(line) for line in file if line[-1:] == b"\n")
            crc32 = _compute_crc32(file, segment.start, end)
            if end > segment.start:
                recovered.append(segment._replace(end=end, crc32=crc32))
    return recovered


def _compute_crc32(file: BinaryIO, start: int, end: int) -> int:
    crc32 = 0
    for chunk in _read_chunks(file, start, end):
        crc32 = zlib.crc32(chunk, crc32)
    return crc32


def _read_chunks(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    for offset in range(start, end, _CHUNK_SIZE):
        yield file.read(min(_CHUNK_SIZE, end - offset))
