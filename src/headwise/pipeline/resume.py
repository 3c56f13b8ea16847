"""Decide what a resumed run keeps from its partial table and what it processes again."""

import hashlib
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from headwise.errors import UsageError
from headwise.io.sources import Source
from headwise.io.tables.paths import SourceFormatter
from headwise.outputs import find_unused_path
from headwise.pipeline.config import OutputConfig
from headwise.pipeline.journal import SegmentRecord, get_file_stamp
from headwise.pipeline.table_writer import TableWriter
from headwise.pipeline.tasks import Segment, Task

type SegmentKey = tuple[str, int]
"""A source's cell, and how many earlier segments have the same one."""


def describe_settings(
    arguments: list[Any], metadata: dict[str, Any], outputs: OutputConfig, paths: SourceFormatter
) -> dict[str, Any]:
    """Return everything that must be equal to resume, as JSON values, by option name."""
    settings = {name.replace("_", "-"): value for name, value in metadata["settings"].items()}
    # A file is identified by its content, because its path depends on the working directory.
    settings["camera"] = settings.pop("camera-sha256")
    for name in ("model", "detector"):
        settings[name] = metadata["weights"].get(metadata[name], metadata[name])
    for name, output in (("overlay", outputs.overlay), ("crops", outputs.crops)):
        settings[name] = "" if output is None else paths.format_path(os.fspath(output))
    settings["sources"] = _compute_digest(_describe_argument(item, paths) for item in arguments)
    settings["the version of headwise"] = metadata["version"]
    settings["the weights"] = sorted(metadata["weights"].values())
    return settings


def format_source(source: Source, paths: SourceFormatter) -> str:
    """Return the `source` cell of a file, camera or stream."""
    return paths.format_path(source.name) if source.is_file else source.name


def compute_fingerprint(task: Task, paths: SourceFormatter) -> str:
    """Return text that changes with the task's file, its table rows or the names of its images."""
    source = task.source
    stamp = get_file_stamp(source.name) if source.is_file else ""
    details: list[object] = [(row.frame, row.xywh, row.track_id, row.rotate) for row in source.rows]
    details += [
        paths.format_path(str(path)) for path in (task.overlay_path, task.crop_prefix) if path
    ]
    return f"{stamp}:{_compute_digest(details)}" if details else stamp


def get_segment_keys(source_cells: list[str], segments: list[Segment]) -> list[SegmentKey]:
    """Return the key under which the journal records each segment."""
    counts: Counter[str] = Counter()
    keys = []
    for segment in segments:
        cell = source_cells[segment.task_index]
        keys.append((cell, counts[cell]))
        counts[cell] += 1
    return keys


def select_pending_tasks(
    table: TableWriter, tasks: list[Task], segments: list[Segment], keys: list[SegmentKey]
) -> dict[int, Task]:
    """Load the earlier run, and return the tasks that remain, by index.

    A file that failed or was interrupted is processed again from its start, and its rows are
    dropped. A live source keeps its rows and continues after them.

    Raises
    ------
    UsageError
        If the settings differ, or a finished source has changed or is no longer in the run.
    """
    file = table.partial_table
    assert file is not None
    file.load()
    task_indices = {key: segment.task_index for key, segment in zip(keys, segments, strict=True)}
    records: dict[int, list[SegmentRecord]] = defaultdict(list)
    for record in file.journal.segments:
        task_index = task_indices.get((record.source, record.occurrence))
        if task_index is not None:
            records[task_index].append(record)
        elif not record.has_failed or record.is_live:
            raise _create_source_error(record, "is no longer a source", file.partial_path)
    segment_counts = Counter(segment.task_index for segment in segments)
    pending_tasks, kept_records = {}, set()
    for task_index, task in enumerate(tasks):
        task_records = records.get(task_index, [])
        live_records = [record for record in task_records if record.is_live]
        if live_records:
            lines = itertools.chain.from_iterable(map(file.read_segment, live_records))
            pending_tasks[task_index] = task._replace(
                continuation=table.read_continuation(lines),
                # A finished video cannot be appended to.
                overlay_path=task.overlay_path and find_unused_path(task.overlay_path),
            )
            kept_records.update(live_records)
        elif sum(not record.has_failed for record in task_records) < segment_counts[task_index]:
            pending_tasks[task_index] = task
        elif task_records[0].fingerprint != compute_fingerprint(task, table.paths):
            raise _create_source_error(task_records[0], "has changed", file.partial_path)
        else:
            kept_records.update(task_records)
    file.journal.segments = [record for record in file.journal.segments if record in kept_records]
    return pending_tasks


def _create_source_error(record: SegmentRecord, problem: str, path: Path) -> UsageError:
    return UsageError(
        f"the table has rows of {record.source}, which {problem}; resume with the same sources, "
        "or pass --overwrite without --resume to start again",
        path=path,
    )


def _describe_argument(argument: Any, paths: SourceFormatter) -> str:
    if isinstance(argument, Source):
        return format_source(argument, paths)
    if isinstance(argument, int):
        return str(argument)
    name = os.fspath(argument)
    if "://" in name:
        # Leave out the password and the query: tokens expire, and must not reach the disk.
        return name.partition("?")[0].rpartition("@")[2]
    return paths.format_path(name)


def _compute_digest(items: Iterable[Any]) -> str:
    return hashlib.sha256(ascii(list(items)).encode()).hexdigest()[:32]
