"""Everything that a run writes, from the checks before the work to the last rename."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from headwise.errors import HeadwiseError, MediaError, UsageError
from headwise.export.opentrack import OpentrackSender
from headwise.files import create_partial_file, get_partial_path, translate_write_errors
from headwise.geometry import Frame
from headwise.io.tables.paths import SourceFormatter
from headwise.outputs import Output, check_absent
from headwise.pipeline import resume
from headwise.pipeline.committer import FileCommitter
from headwise.pipeline.config import OutputConfig, PipelineConfig
from headwise.pipeline.events import EventWriter, LiveDetector
from headwise.pipeline.image_paths import get_output_group, list_output_groups
from headwise.pipeline.metadata import create_metadata, write_metadata
from headwise.pipeline.partial_table import PartialTable
from headwise.pipeline.plan import Plan, claim_run_outputs, list_image_paths
from headwise.pipeline.reports import CSV_SUFFIXES, Reports
from headwise.pipeline.table_writer import TableWriter


class RunWriter:
    """Checks and locks a run's outputs when it is created, and writes them.

    Attributes
    ----------
    pending_tasks : dict
        The tasks to process, by index: all of them unless the run is resumed.
    written_paths : list of Path
        The table, summary, plots and events that were committed.
    kept_paths : list of Path
        The partial files that were left: the table's first, then replacements of earlier files.

    Raises
    ------
    UsageError
        If an output is rejected, or the run cannot be resumed.
    """

    def __init__(
        self,
        arguments: list[Any],
        plan: Plan,
        config: PipelineConfig,
        outputs: OutputConfig,
        has_positions: bool,
        event_detector: LiveDetector | None,
        errors: list[HeadwiseError],
    ) -> None:
        self._plan, self._outputs, self._errors = plan, outputs, errors
        self.pending_tasks = dict(enumerate(plan.tasks))
        self.written_paths: list[Path] = []
        self.kept_paths: list[Path] = []
        sources = [task.source for task in plan.tasks]
        self._reports = Reports(outputs, sources)
        self._table: TableWriter | None = None
        self._file: PartialTable | None = None
        self._source_cells = [source.name for source in sources]
        self._fingerprints: dict[int, str] = {}
        paths = SourceFormatter(outputs.table_path.parent if outputs.table_path else Path())
        self._paths = paths
        if outputs.table is not None:
            self._source_cells = [
                outputs.source_name or resume.format_source(source, paths) for source in sources
            ]
            settings = {}
            if outputs.table_path is not None:
                self._metadata = create_metadata(config, outputs)
                settings = resume.describe_settings(arguments, self._metadata, outputs, paths)
            self._table = TableWriter(config, outputs, sources, has_positions, paths, settings)
            self._file = self._table.partial_table
        self._segment_keys = resume.get_segment_keys(self._source_cells, plan.segments)
        self._committer = FileCommitter(self._file, arguments, errors)
        self._events: EventWriter | None = None
        if outputs.events is not None:
            assert event_detector is not None
            self._events = EventWriter(
                Path(outputs.events), event_detector, sources, self._committer
            )
        with ExitStack() as stack:
            self._opentrack = OpentrackSender(outputs.opentrack) if outputs.opentrack else None
            if self._opentrack is not None:
                stack.callback(self._opentrack.close)
            files = [
                Output(outputs.table_path),
                Output(outputs.events, CSV_SUFFIXES),
                *self._reports.outputs,
            ]
            stack.enter_context(claim_run_outputs(plan, outputs, files))
            if outputs.resume:
                self._load_earlier_run()
            elif not outputs.overwrite:
                self._check_absent(Path(file.path) for file in files if file.path is not None)
            self._stack = stack.pop_all()

    def start_segment(self, segment_index: int) -> None:
        """Attribute the following frames to a segment of the plan."""
        if self._file is not None:
            task_index = self._plan.segments[segment_index].task_index
            if task_index not in self._fingerprints:
                task = self._plan.tasks[task_index]
                self._fingerprints[task_index] = resume.compute_fingerprint(task, self._paths)
            fingerprint = self._fingerprints[task_index]
            self._file.start_segment(*self._segment_keys[segment_index], fingerprint)

    def write_frame(self, frame: Frame, task_index: int) -> None:
        """Write a frame to the table and the other outputs."""
        if self._opentrack is not None:
            try:
                self._opentrack.send(frame.heads)
            except MediaError as error:
                self._errors.append(error)
                self._opentrack = None
        if self._table is not None:
            self._table.write(frame, self._source_cells[task_index])
        source = self._plan.tasks[task_index].source
        if self._events is not None:
            self._events.add(frame, source)
        self._reports.add(frame, source, self._source_cells[task_index])

    def add_images(self, staged_paths: list[Path], task_index: int) -> None:
        """Take over the overlays and crops whose partial files are complete."""
        self._committer.add(staged_paths, partial(get_output_group, self._plan.tasks[task_index]))

    def end_segment(self, has_failed: bool) -> None:
        """Record the segment in the journal. A resumed run repeats one that `has_failed`."""
        if self._file is not None:
            self._file.end_segment(has_failed)
        if self._events is not None:
            self._events.end_source()

    def commit(self, has_frames: bool) -> None:
        """Finish the outputs of a run that reached its end. After a failure, replace nothing."""
        file = self._file
        if file is not None and file.resumed_path is not None:
            file.open()
            positions = {key: index for index, key in enumerate(self._segment_keys)}
            file.sort_segments(lambda record: positions[record.source, record.occurrence])
        report_paths = self._write_reports() if has_frames else []
        if self._events is not None and self._events.is_started:
            report_paths.append(self._events.path)
        if not self._errors:
            if self._outputs.overwrite:
                self._committer.commit_deferred()
            else:
                self._errors.extend(map(_create_appeared_error, self._committer.deferred_paths))
        if not self._errors:
            groups = [group for task in self._plan.tasks for group in list_output_groups(task)]
            inputs, overwrite = self._plan.input_paths, self._outputs.overwrite
            self._committer.remove_stale(groups + self._reports.groups, inputs, overwrite)
        deferred_paths = self._committer.deferred_paths
        self.written_paths = [path for path in report_paths if path not in deferred_paths]
        if file is None or not (file.is_open and file.has_rows):
            return
        if os.path.lexists(file.path) and not self._outputs.overwrite:
            self._errors.append(_create_appeared_error(file.path))
        if not (self._errors and os.path.lexists(file.path)):
            file.commit()
            write_metadata(file.path, self._metadata, self._plan.input_paths)
            self.written_paths.insert(0, file.path)

    def close(self) -> None:
        """Close the files and release the locks."""
        with self._stack:
            self.kept_paths = [get_partial_path(path) for path in self._committer.deferred_paths]
            if self._file is not None:
                self._file.close()
                if self._file.is_started and self._file.partial_path.exists():
                    self.kept_paths.insert(0, self._file.partial_path)

    def _check_absent(self, file_paths: Iterable[Path]) -> None:
        if self._file is not None and self._file.partial_path.exists():
            raise UsageError(
                "an unfinished run left this file; pass --resume to continue it, or --overwrite "
                "to start again",
                path=self._file.partial_path,
            )
        check_absent([*file_paths, *list_image_paths(self._plan.tasks)])

    def _load_earlier_run(self) -> None:
        assert self._table is not None
        assert self._file is not None
        tasks, committer = self._plan.tasks, self._committer
        self.pending_tasks = resume.select_pending_tasks(
            self._table, tasks, self._plan.segments, self._segment_keys
        )
        finished_tasks = [
            task for index, task in enumerate(tasks) if index not in self.pending_tasks
        ]
        committer.restore_deferred(list_image_paths(finished_tasks))
        if self._outputs.overwrite:
            return
        paths = [*committer.deferred_paths, *list_image_paths(self.pending_tasks.values())]
        if self._file.resumed_path is None and self._file.path.exists():
            raise UsageError(
                "the file exists, and there is no unfinished run to resume; pass --overwrite to "
                "replace it",
                path=self._file.path,
            )
        if self._file.resumed_path == self._file.partial_path:
            paths.insert(0, self._file.path)
        check_absent(filter(committer.is_earlier_output, paths))

    def _write_reports(self) -> list[Path]:
        paths = []
        for path, write_content in self._reports.iter_writers():
            try:
                with translate_write_errors(path):
                    write_content(create_partial_file(path))
                paths.append(path)
            except MediaError as error:
                self._errors.append(error)
                with suppress(OSError):
                    get_partial_path(path).unlink()
        self._committer.add(paths.copy(), self._reports.get_group)
        return paths


def _create_appeared_error(path: Path) -> MediaError:
    return MediaError("another program created this file during the run", path=path)
