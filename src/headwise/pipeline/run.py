"""The run: plan, validate, resume, process and write."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext, suppress
from typing import Any

from headwise.errors import BatchError, HeadwiseError, UsageError
from headwise.estimator import Estimator
from headwise.geometry import Frame
from headwise.io.reading import read_duration_s
from headwise.pipeline.config import ExecutorConfig, OutputConfig, PipelineConfig
from headwise.pipeline.events import LiveDetector
from headwise.pipeline.plan import create_plan
from headwise.pipeline.processor import SourceProcessor
from headwise.pipeline.reports import SearchSizeNotice
from headwise.pipeline.tasks import Segment, TaskReport, parse_source_arguments
from headwise.pipeline.writer import RunWriter

_logger = logging.getLogger(__name__)

type _TaskResult = tuple[Generator[Frame], TaskReport]


class Run:
    """One run over some sources, for the command, the library and the web page alike.

    Creating a run validates it and locks its outputs. Iterating over it, once, does the work: it
    yields each frame after writing it, and raises the failures after the last one. Closing the
    iterator stops the run.

    Parameters
    ----------
    source : str, int, path-like or Source, or an iterable of them
        See `headwise.estimate`. A `Source` is read as it is, and never expanded.
    config : PipelineConfig
    outputs : OutputConfig
    executor : ExecutorConfig
    estimator : Estimator, optional
        What ``config.create_estimator()`` returned, to avoid loading it again.
    event_detector : EventDetector, optional
        Required for ``outputs.events``.
    on_notice : callable, optional
        Receives the run's notice about small faces. By default it is logged as a warning.

    Attributes
    ----------
    errors : list of HeadwiseError
        The failures so far.
    frame_count, head_count : int
        How many were processed so far.
    task_count, finished_task_count : int
        The number of sources to process, and how many of those are finished.
    image_shape : tuple of int or None
        The height and width of the latest frame.
    is_finished : bool
        Whether the run reached its end. A live source ends when the run is stopped.
    writer : RunWriter
        After the run, it lists the files that were written and the partial files that were kept.

    Raises
    ------
    InputError
        If a setting is invalid or an output is rejected.
    ModelError
        If the model or the detector cannot be loaded.
    """

    def __init__(
        self,
        source: Any,
        config: PipelineConfig = PipelineConfig(),  # noqa: B008  # The defaults are frozen.
        outputs: OutputConfig = OutputConfig(),  # noqa: B008
        executor: ExecutorConfig = ExecutorConfig(),  # noqa: B008
        *,
        estimator: Estimator | None = None,
        event_detector: LiveDetector | None = None,
        on_notice: Callable[[str], object] = _logger.warning,
    ) -> None:
        arguments = parse_source_arguments(source)
        self._config, self._executor = config, executor
        # Workers load their own, but loading one here reports a bad setting once and at once.
        self._estimator = estimator or config.create_estimator()
        self._plan = create_plan(arguments, config, outputs)
        tasks = self._plan.tasks
        self._is_parallel = executor.cluster is not None or min(executor.jobs, len(tasks)) > 1
        if self._is_parallel and not all(task.source.is_file for task in tasks):
            raise UsageError("a camera or stream cannot be part of a run with jobs or a cluster")
        self._notice = SearchSizeNotice(self._estimator, on_notice)
        self._buffered_frames: dict[int, tuple[deque[tuple[int, Frame]], TaskReport]] = {}
        self._counted_frames: set[tuple[int, int]] = set()
        self._is_recording = False
        self.errors = list(self._plan.errors)
        self.frame_count = self.head_count = self.finished_task_count = 0
        self.image_shape: tuple[int, ...] | None = None
        self.is_finished = False
        has_positions = self._estimator.camera.gives_position
        self.writer = RunWriter(
            arguments, self._plan, config, outputs, has_positions, event_detector, self.errors
        )
        self.task_count = len(self.writer.pending_tasks)

    def get_duration_s(self) -> float | None:
        """Return the seconds of video to process, if the run is of one video file."""
        if len(self._plan.tasks) != 1:
            return None
        return read_duration_s(self._plan.tasks[0].source, self._config.frame_range)

    def __iter__(self) -> Generator[Frame]:
        """Yield the frames in order.

        Raises
        ------
        HeadwiseError
            After the last frame if there was one failure, or `BatchError` if there were several.
        """
        with closing(self.writer):
            try:
                with closing(self._start_tasks()) as results:
                    for segment_index in range(len(self._plan.segments)):
                        yield from self._process_segment(segment_index, results)
                self._commit_outputs()
            except KeyboardInterrupt, GeneratorExit:
                # A camera or stream has no other end.
                if self._is_recording:
                    self._commit_outputs()
                raise
            except HeadwiseError as error:
                # The table cannot be written, or the workers are gone.
                self.errors.append(error)
            finally:
                self._notice.emit()
        if self.errors:
            raise self.errors[0] if len(self.errors) == 1 else BatchError(self.errors)

    def _start_tasks(self) -> Generator[_TaskResult]:
        tasks = list(self.writer.pending_tasks.values())
        if self._is_parallel and tasks:
            from headwise.pipeline.parallel import process_in_parallel  # Slow to import.

            yield from process_in_parallel(tasks, self._config, self._executor)
            return
        processor = SourceProcessor(self._config, self._estimator)
        for task in tasks:
            report = TaskReport()
            yield processor.process(task, report), report

    def _process_segment(
        self, segment_index: int, results: Iterator[_TaskResult]
    ) -> Generator[Frame]:
        segment = self._plan.segments[segment_index]
        if segment.task_index not in self.writer.pending_tasks:
            return
        source = self._plan.tasks[segment.task_index].source
        is_last_segment = segment_index == len(self._plan.segments) - 1
        self.writer.start_segment(segment_index)
        if segment.row_indices is None:
            frames, report = next(results)
        else:
            frames, report = self._get_buffered_frames(segment, results)
        is_complete = False
        try:
            with closing(frames):
                for frame in frames:
                    self.writer.add_images(report.staged_paths, segment.task_index)
                    self.writer.write_frame(frame, segment.task_index)
                    self._is_recording = is_last_segment and frame.unix_time_s is not None
                    self._count_frame(frame, segment.task_index)
                    self.image_shape = report.image_shape
                    self._notice.add(source, report.image_shape)
                    if self.task_count == 1:
                        self._notice.emit()
                    yield frame
            is_complete = True
        finally:
            self._is_recording &= not is_complete
            self._end_segment(segment, report, is_complete)

    def _end_segment(self, segment: Segment, report: TaskReport, is_complete: bool) -> None:
        is_first_segment = segment.row_indices is None or segment.row_indices.start == 0
        if is_first_segment:
            self.errors.extend(report.errors)
            self.finished_task_count += is_complete
        error_count = len(self.errors)
        # An error here must not hide the one that ended the segment.
        with nullcontext() if is_complete else suppress(HeadwiseError):
            self.writer.add_images(report.staged_paths, segment.task_index)
            has_failed = bool(report.errors) or len(self.errors) > error_count
            self.writer.end_segment(has_failed or not is_complete)

    def _get_buffered_frames(self, segment: Segment, results: Iterator[_TaskResult]) -> _TaskResult:
        """Process a task whole at its first segment, and return one segment's frames."""
        row_indices = segment.row_indices
        assert row_indices is not None
        if row_indices.start == 0:
            frames, report = next(results)
            all_frames = list(frames)
            buffer = deque(zip(report.row_indices, all_frames, strict=True))
            self._buffered_frames[segment.task_index] = buffer, report
        buffer, report = self._buffered_frames[segment.task_index]

        def take_frames() -> Generator[Frame]:
            while buffer and buffer[0][0] in row_indices:
                yield buffer.popleft()[1]

        return take_frames(), report

    def _count_frame(self, frame: Frame, task_index: int) -> None:
        self.head_count += len(frame.heads)
        if self._plan.tasks[task_index].source.rows:
            # A table source yields a frame once for each of its rows.
            if (task_index, frame.index) in self._counted_frames:
                return
            self._counted_frames.add((task_index, frame.index))
        self.frame_count += 1

    def _commit_outputs(self) -> None:
        self._is_recording = False
        self.writer.commit(has_frames=self.frame_count > 0)
        self.is_finished = True
