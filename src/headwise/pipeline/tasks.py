"""Divide a run's sources into tasks, and its table into segments."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from headwise.errors import HeadwiseError, UsageError
from headwise.io.sources import Source


class Continuation(NamedTuple):
    """Where an earlier recording of a live source ended."""

    next_frame_index: int
    next_track_id: int
    time_s: float
    unix_time_s: float


class Task(NamedTuple):
    """One source to read, and the images to write for it."""

    source: Source
    overlay_path: Path | None = None
    crop_prefix: Path | None = None
    continuation: Continuation | None = None
    anonymize: bool = False

    def with_absolute_paths(self) -> Task:
        """Return a copy for a worker that has another working directory."""
        return self._replace(
            source=self.source._replace(name=str(Path(self.source.name).absolute())),
            overlay_path=self.overlay_path and self.overlay_path.absolute(),
            crop_prefix=self.crop_prefix and self.crop_prefix.absolute(),
        )


@dataclass
class TaskReport:
    """What a task produces besides its frames. It is filled in while the task runs.

    Attributes
    ----------
    errors : list of HeadwiseError
        The failures of the source and of its images.
    staged_paths : list of Path
        The images whose partial files are complete. The run commits them.
    row_indices : list of int
        For a source with table rows, the index of the row that each frame belongs to.
    image_shape : tuple of int, optional
        The height and width of the latest image.
    """

    errors: list[HeadwiseError] = field(default_factory=list)
    staged_paths: list[Path] = field(default_factory=list)
    row_indices: list[int] = field(default_factory=list)
    image_shape: tuple[int, ...] | None = None


class Segment(NamedTuple):
    """Consecutive rows of the output that come from one task.

    A task has several segments if an input table alternates between its source and others.
    """

    task_index: int
    row_indices: range | None
    """The task's table rows in this segment, or None if the segment is the whole task."""


def parse_source_arguments(source: Any) -> list[Any]:
    """Return the `source` argument of `headwise.estimate` as a list.

    Raises
    ------
    UsageError
        If an item is not a path, a URL or a camera number, such as an image in memory.
    """
    is_pixel_array = getattr(source, "ndim", 0) > 1
    is_single = isinstance(source, str | bytes | Source) or not isinstance(source, Iterable)
    arguments = [source] if is_single or is_pixel_array else list(source)
    for argument in arguments:
        if isinstance(argument, bool) or not isinstance(
            argument, str | os.PathLike | Integral | Source
        ):
            raise UsageError(
                f"source must be a path, a URL or a camera number, got {type(argument).__name__}; "
                "for an image in memory, call headwise.Estimator().estimate(image)"
            )
    return [int(item) if isinstance(item, Integral) else item for item in arguments]


def group_sources(sources: list[Source]) -> tuple[list[Source], list[Segment]]:
    """Merge the table rows that name the same file, so that each file is decoded once.

    Returns
    -------
    sources : list of Source
        One for each task, in order of first appearance.
    segments : list of Segment
        One for each of the given sources, in order.
    """
    occurrence_counts = Counter(source.name for source in sources if source.rows)
    merged_sources: list[Source] = []
    segments = []
    task_indices: dict[tuple[str, int | None], int] = {}
    merged_rows: dict[int, list[Any]] = {}
    for source in sources:
        if not source.rows or occurrence_counts[source.name] == 1:
            segments.append(Segment(len(merged_sources), None))
            merged_sources.append(source)
            continue
        task_index = task_indices.setdefault(
            (source.name, source.rows[0].rotate), len(merged_sources)
        )
        if task_index == len(merged_sources):
            merged_sources.append(source)
        rows = merged_rows.setdefault(task_index, [])
        segments.append(Segment(task_index, range(len(rows), len(rows) + len(source.rows))))
        rows.extend(source.rows)
    for task_index, rows in merged_rows.items():
        merged_sources[task_index] = merged_sources[task_index]._replace(rows=tuple(rows))
    return merged_sources, segments
