"""Plan a run: find its sources, derive every output path, and check them before any work."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headwise.errors import HeadwiseError, UsageError
from headwise.io.sources import Source, Sources, find_sources
from headwise.outputs import Output, check_outputs, create_directory, lock_outputs
from headwise.pipeline.config import OutputConfig, PipelineConfig
from headwise.pipeline.image_paths import create_tasks, find_derived_paths, is_overlay_directory
from headwise.pipeline.tasks import Segment, Task, group_sources


@dataclass(frozen=True)
class Plan:
    """The work of a run.

    Attributes
    ----------
    tasks : list of Task
    segments : list of Segment
        The order of the tasks' frames in the output.
    errors : list of HeadwiseError
        The arguments that could not be expanded to sources.
    input_paths : list
        Every file that the run reads.
    """

    tasks: list[Task]
    segments: list[Segment]
    errors: list[HeadwiseError]
    input_paths: list[str | Path]


def create_plan(arguments: list[Any], config: PipelineConfig, outputs: OutputConfig) -> Plan:
    """Expand the source arguments into tasks.

    Raises
    ------
    UsageError
        If the overlay's path does not fit the sources.
    """
    if all(isinstance(argument, Source) for argument in arguments):
        expanded = Sources(arguments, [], [])
    else:
        expanded = find_sources(arguments)
    sources, segments = group_sources(expanded.items)
    tasks = create_tasks(sources, outputs)
    input_paths: list[str | Path] = [*config.get_input_paths().values(), *expanded.iter_files()]
    return Plan(tasks, segments, expanded.failures, input_paths)


def list_image_paths(tasks: Iterable[Task]) -> list[Path]:
    """Return the tasks' overlays, and those of their pages and crops that already exist."""
    tasks = list(tasks)
    overlay_paths = [task.overlay_path for task in tasks if task.overlay_path is not None]
    return [*overlay_paths, *find_derived_paths(tasks)]


@contextmanager
def claim_run_outputs(plan: Plan, outputs: OutputConfig, files: list[Output]) -> Iterator[None]:
    """Check that no output is an input or another output, and lock them until the block ends.

    Whether the outputs may already exist depends on the journal, which is read under the lock.

    Parameters
    ----------
    plan : Plan
    outputs : OutputConfig
    files : list of Output
        The table, plots and summary.

    Raises
    ------
    UsageError
        If an output is rejected, or another run holds it.
    """
    images = [Output(path) for path in list_image_paths(plan.tasks)]
    check_outputs([*files, *images], plan.input_paths, overwrite=True)
    file_paths = [Path(file.path) for file in files if file.path is not None]
    directories = [] if outputs.crops is None else [Path(outputs.crops)]
    if outputs.overlay is not None:
        is_directory = is_overlay_directory(outputs.overlay)
        (directories if is_directory else file_paths).append(Path(outputs.overlay))
    distinct_directories = {directory.resolve(): directory for directory in directories}
    for path in file_paths:
        if path.resolve() in distinct_directories:
            raise UsageError("two outputs have this path; give each its own", path=path)
    with ExitStack() as stack:
        for directory in distinct_directories.values():
            stack.enter_context(create_directory(directory))
        stack.enter_context(lock_outputs([*file_paths, *distinct_directories.values()]))
        yield
