"""Process an uploaded file as ``headwise estimate --overlay`` and ``headwise analyze`` would."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from headwise.analysis import analyze
from headwise.errors import HeadwiseError
from headwise.files import translate_write_errors
from headwise.geometry import Frame
from headwise.io.sources import SourceKind, create_file_source
from headwise.pipeline import OutputConfig, PipelineConfig, Run
from headwise.web.limits import MEGABYTE
from headwise.web.messages import Record, build_display_records
from headwise.web.uploads import Upload

_PROGRESS_INTERVAL_S = 0.2
_MAX_PREVIEW_ROWS = 300


class FileJob:
    """One run over an upload, as a sequence of messages for the page.

    The messages are, in order:

    - ``{"progress": fraction or None}``, several times a second;
    - for the table, the overlay and a video's report, ``{"attachment": name, "type": media type}``
      followed by the content as binary messages;
    - the final ``{"summary": ..., "error": ...}``. A damaged video has both.
    """

    def __init__(
        self, upload: Upload, config: PipelineConfig, model_name: str, anonymize: bool
    ) -> None:
        self._upload = upload
        self._config = config
        self._model_name = model_name
        self._anonymize = anonymize
        self._is_video = False
        self._errors: list[str] = []
        self._notices: list[str] = []
        self._preview_rows: list[Record] = []
        self._track_ids: set[int] = set()
        self._frame_count = self._head_count = self._max_head_count = 0

    def iter_messages(self) -> Generator[Record | bytes]:
        """Run the job, yielding every message but the final one.

        Raises
        ------
        HeadwiseError
            If the file is too large, or no frame of it can be read.
        """
        source = create_file_source(str(self._upload.path))
        self._upload.check_pixel_count(source)
        self._is_video = source.kind is SourceKind.VIDEO
        directory = self._upload.path.parent
        table_path, report_path = directory / "table.csv", directory / "report.html"
        overlay_path = directory / ("overlay.mp4" if self._is_video else "overlay.jpg")
        outputs = OutputConfig(
            table=table_path,
            source_name=self._upload.name,
            overlay=overlay_path,
            anonymize=self._anonymize,
        )
        yield from self._process_frames(
            Run(source, self._config, outputs, on_notice=self._notices.append)
        )
        if self._track_ids:
            self._write_report(table_path, report_path)
        yield from _iter_attachment("table", table_path, "text/csv")
        overlay_type = "video/mp4" if self._is_video else "image/jpeg"
        yield from _iter_attachment("overlay", overlay_path, overlay_type)
        yield from _iter_attachment("report", report_path, "text/html")

    def build_final_message(self) -> Record:
        """Return the summary of the finished job, and its errors if it had any."""
        summary = {
            "model": self._model_name,
            "is_anonymized": self._anonymize,
            "is_video": self._is_video,
            "frame_count": self._frame_count,
            "head_count": self._head_count,
            "max_head_count": self._max_head_count,
            "track_count": len(self._track_ids),
            "rows": self._preview_rows,
            "notices": [self._upload.format_notice(notice) for notice in self._notices],
        }
        return {"summary": summary, "error": "\n".join(self._errors)}

    def _process_frames(self, run: Run) -> Iterator[Record]:
        duration_s = run.get_duration_s()
        next_progress_s = 0.0
        try:
            with closing(run.__iter__()) as frames:
                for frame in frames:
                    self._add_to_summary(frame)
                    if time.monotonic() >= next_progress_s:
                        yield {"progress": duration_s and (frame.time_s or 0) / duration_s}
                        next_progress_s = time.monotonic() + _PROGRESS_INTERVAL_S
        except HeadwiseError as error:
            if not self._frame_count:
                raise
            self._errors.append(self._upload.format_error(error))

    def _add_to_summary(self, frame: Frame) -> None:
        head_count = len(frame.heads)
        self._frame_count += 1
        self._head_count += head_count
        self._max_head_count = max(self._max_head_count, head_count)
        if self._is_video:
            self._track_ids.update(frame.heads.track_id.tolist())
        if len(self._preview_rows) < _MAX_PREVIEW_ROWS:
            position = {"frame": frame.index, "time_s": frame.time_s}
            records = build_display_records(frame.heads)
            self._preview_rows += [position | record for record in records]

    def _write_report(self, table_path: Path, report_path: Path) -> None:
        try:
            result = analyze(table_path)
            # The thumbnails are cut from these videos.
            videos = (
                {} if self._anonymize else dict.fromkeys(result.poses.source, self._upload.path)
            )
            with translate_write_errors(report_path):
                report_path.write_text(result.render_report(videos), encoding="utf-8")
        except HeadwiseError as error:
            report_path.unlink(missing_ok=True)
            self._errors.append(self._upload.format_error(error))


def _iter_attachment(name: str, path: Path, media_type: str) -> Iterator[Record | bytes]:
    if not path.exists():
        return
    yield {"attachment": name, "type": media_type}
    with path.open("rb") as file:
        while chunk := file.read(MEGABYTE):
            yield chunk
