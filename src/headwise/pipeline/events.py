"""Detect events in a run's frames, and append each to a table as soon as it is certain."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from headwise.errors import UsageError
from headwise.files import create_partial_file, get_partial_path, translate_write_errors
from headwise.geometry import Frame, Heads
from headwise.io.sources import Source, SourceKind
from headwise.io.tables.paths import SourceFormatter
from headwise.io.tables.rows import escape_csv_formula, format_csv
from headwise.pipeline.committer import FileCommitter
from headwise.pipeline.resume import format_source

_EVENT_FIELDS = (
    "track_id", "event", "start_s", "end_s", "amplitude", "frequency_hz", "cycle_count", "score",
)  # fmt: skip


class LiveDetector(Protocol):
    """The methods of `headwise.EventDetector`, which this layer cannot import."""

    def update(self, heads: Heads, time_s: float) -> Iterable[Any]: ...

    def flush(self) -> Iterable[Any]: ...


class EventWriter:
    """Writes the events table. A failure is reported to `committer`, and costs no other output.

    A new table has its final name from the first frame on, so that another program can follow it.
    One that replaces an earlier file is a partial file until the run has succeeded.

    Raises
    ------
    UsageError
        If a source is a table, or every source is a photo.
    """

    def __init__(
        self, path: Path, detector: LiveDetector, sources: list[Source], committer: FileCommitter
    ) -> None:
        if any(source.rows for source in sources):
            raise UsageError("--events needs videos; for a table's events, run headwise analyze")
        if sources and all(source.kind is SourceKind.IMAGE for source in sources):
            raise UsageError("--events needs a video, a camera or a stream")
        self.path = path
        self.is_started = False
        self._detector, self._committer = detector, committer
        self._paths = SourceFormatter(path.parent)
        self._source_cell: str | None = None
        self._has_failed = False

    def add(self, frame: Frame, source: Source) -> None:
        """Write the events that `frame` completes. Photos are ignored."""
        if frame.time_s is None:
            return
        if self._source_cell is None:
            self._source_cell = escape_csv_formula(format_source(source, self._paths))
        self._write_events(self._detector.update(frame.heads, frame.time_s))

    def end_source(self) -> None:
        """Write the events that the end of a source completes."""
        if self._source_cell is not None:
            self._write_events(self._detector.flush())
            self._source_cell = None

    def _write_events(self, events: Iterable[Any]) -> None:
        rows = [
            [self._source_cell, *(_format_cell(getattr(event, name)) for name in _EVENT_FIELDS)]
            for event in events
        ]
        if self._has_failed or (self.is_started and not rows):
            return
        self._has_failed = True
        with self._committer.collect_errors(), translate_write_errors(self.path):
            if not self.is_started:
                header = format_csv([["source", *_EVENT_FIELDS]])
                create_partial_file(self.path).write_bytes(header.encode())
                self._committer.add([self.path], lambda _: None)
                self.is_started = True
            partial_path = get_partial_path(self.path)
            with (partial_path if partial_path.exists() else self.path).open("ab") as file:
                file.write(format_csv(rows).encode(errors="surrogateescape"))
            self._has_failed = False


def _format_cell(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
