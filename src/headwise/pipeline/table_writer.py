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
from headwise.io.sources import Source, SourceKind
from headwise.io.tables.paths import SourceFormatter
from headwise.io.tables.rows import (
    CSV,
    ROTATE_COLUMN,
    ZERO_COLUMNS,
    JSONLines,
    RowFormat,
    build_reference_cells,
)
from headwise.pipeline.config import OutputConfig, PipelineConfig, Zero
from headwise.pipeline.partial_table import PartialTable
from headwise.pipeline.tasks import Continuation


class TableWriter:
    """Formats frames and writes them.

    Attributes
    ----------
    partial_table : PartialTable or None
        None for standard output.
    paths : SourceFormatter
        Converts paths to cells.
    """

    def __init__(
        self,
        config: PipelineConfig,
        outputs: OutputConfig,
        sources: list[Source],
        has_positions: bool,
        paths: SourceFormatter,
        settings: dict[str, Any],
    ) -> None:
        self._format_name = outputs.get_table_format()
        self._format = _create_row_format(config, outputs, sources, has_positions)
        self.paths = paths
        self._pending_header = self._format.header
        self.partial_table = None
        if outputs.table_path is not None:
            settings = settings | {"columns": self._format.header}
            self.partial_table = PartialTable(
                outputs.table_path, _encode_text(self._format.header), settings
            )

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
            reference_cells = build_reference_cells(frame.zero, frame.rotate)
            text = self._format.format_frame(frame, {**extra, **reference_cells})
        else:
            text = self._format.format_frame(frame)
        if self.partial_table is not None:
            self.partial_table.write(_encode_text(text), is_live=frame.unix_time_s is not None)
            return
        with translate_write_errors("standard output"):
            sys.stdout.buffer.write(_encode_text(self._pending_header + text))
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
    config: PipelineConfig, outputs: OutputConfig, sources: list[Source], has_positions: bool
) -> RowFormat:
    name = outputs.get_table_format()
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
    if config.zero != Zero():
        extra_columns.extend(ZERO_COLUMNS)
    if any(map(config.get_rotation, sources)):
        extra_columns.append(ROTATE_COLUMN)
    return (JSONLines if name == "jsonl" else CSV)(has_positions, extra_columns)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
