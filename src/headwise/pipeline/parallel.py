"""Process tasks on a worker pool, with the same results in the same order as in one process."""

import itertools
import threading
import uuid
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from headwise.errors import MediaError
from headwise.geometry import Frame, Heads
from headwise.io.sources import SourceKind
from headwise.pipeline.config import ExecutorConfig, PipelineConfig
from headwise.pipeline.processor import SourceProcessor
from headwise.pipeline.tasks import Task, TaskReport
from headwise.pipeline.worker_pools import ClusterPool, ProcessPool, WorkerDiedError, WorkerPool

# Large enough that sending a batch costs little, and small enough that workers finish together.
_MAX_IMAGES_PER_BATCH = 16
_PENDING_BATCHES_PER_WORKER = 4

_NO_HEADS = Heads.empty()
_worker_state = threading.local()


class _PackedResult(NamedTuple):
    """One task's frames, with their heads in one record, which pickles much faster than many."""

    frames: list[Frame]
    head_offsets: list[int]
    heads: Heads
    report: TaskReport


def process_in_parallel(
    tasks: list[Task], config: PipelineConfig, executor: ExecutorConfig
) -> Generator[tuple[Generator[Frame], TaskReport]]:
    """Yield the frames and the report of each task, in order.

    A file that kills its worker is reported as a failure of its own task.

    Raises
    ------
    HeadwiseError
        If the cluster cannot be reached or has no workers.
    """
    is_remote = executor.cluster is not None
    pool = ClusterPool(executor.cluster) if executor.cluster else ProcessPool(executor.jobs)
    run_id, worker_config = uuid.uuid4().hex, config.with_absolute_paths()

    def submit(batch: list[Task]) -> Future[list[_PackedResult]]:
        if is_remote:
            batch = [task.with_absolute_paths() for task in batch]
        return pool.submit(_process_batch, run_id, worker_config, batch)

    with closing(pool):
        batches = _split_batches(tasks, pool.worker_count)
        pending: deque[tuple[list[Task], Future[list[_PackedResult]]]] = deque()
        while True:
            free_count = _PENDING_BATCHES_PER_WORKER * pool.worker_count - len(pending)
            pending.extend(
                (batch, submit(batch)) for batch in itertools.islice(batches, free_count)
            )
            if not pending:
                return
            batch, future = pending.popleft()
            try:
                results = pool.get_result(future)
            except WorkerDiedError:
                # Run these tasks one by one to find the cause, then the others that died too.
                results = [_get_single_result(pool, submit([task]), task) for task in batch]
                pending = deque(
                    (other, submit(other) if _has_failed(other_future) else other_future)
                    for other, other_future in pending
                )
            for task, result in zip(batch, results, strict=True):
                yield _unpack_frames(task, result), result.report


def _split_batches(tasks: list[Task], worker_count: int) -> Iterator[list[Task]]:
    """Yield each video alone, and images in small batches."""
    image_count = len(tasks) // (_PENDING_BATCHES_PER_WORKER * worker_count)
    image_count = min(max(image_count, 1), _MAX_IMAGES_PER_BATCH)
    for kind, group in itertools.groupby(tasks, lambda task: task.source.kind):
        batch_size = image_count if kind is SourceKind.IMAGE else 1
        yield from map(list, itertools.batched(group, batch_size, strict=False))


def _has_failed(future: Future[Any]) -> bool:
    return future.done() and (future.cancelled() or future.exception() is not None)


def _get_single_result(
    pool: WorkerPool, future: Future[list[_PackedResult]], task: Task
) -> _PackedResult:
    try:
        return pool.get_result(future)[0]
    except WorkerDiedError:
        error = MediaError(
            "the worker died on this file, possibly out of memory", path=task.source.name
        )
        return _PackedResult([], [0], _NO_HEADS, TaskReport(errors=[error]))


def _process_batch(run_id: str, config: PipelineConfig, batch: list[Task]) -> list[_PackedResult]:
    """Run in a worker, which loads the model once for each run and thread."""
    if getattr(_worker_state, "run_id", None) != run_id:
        _worker_state.processor = SourceProcessor(config, config.create_estimator())
        _worker_state.run_id = run_id
    results = []
    for task in batch:
        report = TaskReport()
        frames, all_heads = [], []
        for frame in _worker_state.processor.process(task, report):
            frames.append(frame._replace(heads=_NO_HEADS))
            all_heads.append(frame.heads)
        head_offsets = list(itertools.accumulate(map(len, all_heads), initial=0))
        results.append(_PackedResult(frames, head_offsets, Heads.concatenate(all_heads), report))
    return results


def _unpack_frames(task: Task, result: _PackedResult) -> Generator[Frame]:
    head_ranges = itertools.pairwise(result.head_offsets)
    for frame, (start, end) in zip(result.frames, head_ranges, strict=True):
        crops = frame.crops
        if task.crop_prefix is not None:
            # A cluster's worker was given the absolute path.
            crops = tuple(str(task.crop_prefix.with_name(Path(crop).name)) for crop in crops)
        yield frame._replace(source=task.source.name, heads=result.heads[start:end], crops=crops)
