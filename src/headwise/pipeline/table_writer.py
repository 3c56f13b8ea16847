"""Write frames as the rows of a table, to standard output or to a resumable file."""

import csv
import json
import sys
from collections.abc import Iterable
from typing import Any

from headwise.errors import UsageError
from headwise.export.openface import OpenFace
from headwise.files import translate_write_errors
from headwise.geometry import Frame
from headwise.io.rows import CSV, JSONLines, RowFormat
from headwise.io.sources import Source, SourceKind
from headwise.io.tables import SourceFormatter
from headwise.pipeline.config import OutputConfig
from headwise.pipeline.partial_table import PartialTable
from headwise.pipeline.tasks import Continuation

_JSON_SUFFIXES = (".jsonl", ".ndjson")
# A name without a suffix, or a .txt file, makes no claim about its format.
_TEXT_SUFFIXES = (".txt", "")
_SUFFIXES = {"csv": (".csv",), "jsonl": _JSON_SUFFIXES, "openface": (".csv",)}


def get_table_format(outputs: OutputConfig) -> str:
    """Return the format that was requested, or else the one that the table's suffix implies.

    Raises
    ------
    UsageError
        If the suffix does not fit the format.
    """
    path = outputs.table_path
    suffix = path.suffix.lower() if path else ""
    table_format = outputs.table_format or ("jsonl" if suffix in _JSON_SUFFIXES else "csv")
    if suffix not in _SUFFIXES[table_format] + _TEXT_SUFFIXES:
        if outputs.table_format:
            reason = f"a table in {table_format} format must end in {_SUFFIXES[table_format][0]}"
        else:
            reason = "the table must end in .csv or .jsonl; --overlay writes images and videos"
        raise UsageError(reason, path=path)
    return table_format


class TableWriter:
    """Formats frames and writes them.

    Attributes
    ----------
    file : PartialTable or None
        None for standard output.
    paths : SourceFormatter
        Converts paths to cells.
    """

    def __init__(
        self,
        outputs: OutputConfig,
        sources: list[Source],
        has_positions: bool,
        paths: SourceFormatter,
        settings: dict[str, Any],
    ) -> None:
        self._format_name = get_table_format(outputs)
        self._format = _create_row_format(self._format_name, outputs, sources, has_positions)
        self.paths = paths
        self._pending_header = self._format.header
        self.file = None
        if outputs.table_path is not None:
            settings = settings | {"format": self._format_name, "columns": self._format.header}
            self.file = PartialTable(outputs.table_path, _encode(self._format.header), settings)

    def write(self, frame: Frame, source_cell: str) -> None:
        """Write a frame's rows and flush them.

        Raises
        ------
        MediaError
            If the table cannot be written.
        """
        frame = frame._replace(source=source_cell)
        if isinstance(self._format, CSV | JSONLines):
            crop_cells = [self.paths.format_path(path) for path in frame.crops]
            extra = {"crop": crop_cells, "unix_time_s": frame.unix_time_s}
            text = self._format.format_frame(frame, extra)
        else:
            text = self._format.format_frame(frame)
        if self.file is not None:
            self.file.write(_encode(text), is_live=frame.unix_time_s is not None)
            return
        with translate_write_errors("standard output"):
            sys.stdout.buffer.write(_encode(self._pending_header + text))
            sys.stdout.buffer.flush()
        self._pending_header = ""

    def read_continuation(self, lines: Iterable[bytes]) -> Continuation:
        """Return where the rows of a live recording end.

        Raises
        ------
        UsageError
            If the table's format has no wall-clock time.
        """
        if self._format_name == "openface":
            raise UsageError("--resume cannot append to a live recording in the openface format")
        texts = (line.decode(errors="surrogateescape") for line in lines)
        rows: Iterable[dict[str, Any]] = map(json.loads, texts)
        if self._format_name == "csv":
            rows = csv.DictReader(texts, next(csv.reader([self._format.header])))
        next_track_id = 0
        for row in rows:
            if row["track_id"] not in (None, ""):
                next_track_id = max(next_track_id, int(row["track_id"]) + 1)
        return Continuation(
            int(row["frame"]) + 1, next_track_id, float(row["time_s"]), float(row["unix_time_s"])
        )


def _create_row_format(
    name: str, outputs: OutputConfig, sources: list[Source], has_positions: bool
) -> RowFormat:
    if name == "openface":
        if outputs.crops is not None:
            raise UsageError("the openface format has no crop column; use csv or jsonl")
        return OpenFace(
            all(source.kind is SourceKind.IMAGE for source in sources), len(sources) > 1
        )
    extra_columns = []
    if not all(source.is_file for source in sources):
        extra_columns.append("unix_time_s")
    if outputs.crops is not None:
        extra_columns.append("crop")
    return (JSONLines if name == "jsonl" else CSV)(has_positions, extra_columns)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
