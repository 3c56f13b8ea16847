"""`headwise estimate`."""

import signal
import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import headwise
from headwise.cli.messages import print_message, show_progress_bar
from headwise.cli.options import (
    Camera,
    Detector,
    MinFace,
    MinScore,
    Model,
    Overwrite,
    Region,
    Rotate,
    Threads,
)

if TYPE_CHECKING:
    from headwise.pipeline import OutputConfig, Run

_INTERRUPTED_STATUS = 130


class TableFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    OPENFACE = "openface"


def estimate(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Photos, videos, directories, glob patterns, tables of boxes (CSV, JSON Lines or "
            "COCO JSON), camera numbers or stream URLs.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The table to write.", show_default="standard output"),
    ] = None,
    table_format: Annotated[
        TableFormat | None,
        Option("--format", help="The table's format.", show_default="by the suffix, or csv"),
    ] = None,
    model: Model = "default",
    detector: Detector = "default",
    min_face: MinFace = None,
    min_score: MinScore = None,
    smooth: Annotated[bool, Option(help="Filter a video's angles over time.")] = True,
    start: Annotated[float, Option(metavar="SECONDS", help="Start each video at this time.")] = 0.0,
    end: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop each video at this time.")
    ] = None,
    stride: Annotated[int, Option(min=1, help="Process one frame in this many.")] = 1,
    rotate: Rotate = 0,
    region: Region = None,
    fov: Annotated[
        float | None,
        Option(
            metavar="DEGREES",
            help="The horizontal field of view. It gives angles relative to the camera's axes, "
            "and positions.",
        ),
    ] = None,
    camera: Camera = None,
    zero: Annotated[
        str | None,
        Option(
            metavar="SECONDS|YAW,PITCH,ROLL", help="A time or a pose to report as straight ahead."
        ),
    ] = None,
    overlay: Annotated[
        Path | None,
        Option(help="Draw the heads on this image or .mp4; for several sources, a directory."),
    ] = None,
    anonymize: Annotated[
        bool,
        Option("--anonymize", help="Draw the overlay on frames in which nobody can be recognised."),
    ] = False,
    crops: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="Save an image of each head, named in a crop column."),
    ] = None,
    plot: Annotated[Path | None, Option(help="A figure of each person's angles over time.")] = None,
    summary: Annotated[
        Path | None, Option(help="A table of how long each person faced each direction.")
    ] = None,
    events: Annotated[
        Path | None,
        Option(help="A table of nods, shakes and turning away, written as they happen."),
    ] = None,
    opentrack: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Send one person's pose to opentrack.")
    ] = None,
    threads: Threads = 1,
    jobs: Annotated[int, Option(min=1, help="The number of processes that share the files.")] = 1,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Process the files on a Dask cluster.")
    ] = None,
    resume: Annotated[
        bool,
        Option("--resume", help="Continue an unfinished table, or append to a live recording."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a table with a row for each head in each photo or frame."""
    from headwise.pipeline import ExecutorConfig, OutputConfig, PipelineConfig, Run

    config = PipelineConfig.from_options(locals())
    outputs = OutputConfig(
        table=output or "-",
        table_format=table_format and table_format.value,
        overlay=overlay,
        anonymize=anonymize,
        crops=crops,
        plot=plot,
        summary=summary,
        events=events,
        opentrack=opentrack,
        overwrite=overwrite,
        resume=resume,
    )
    # A request to terminate closes the files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    event_detector = None if events is None else headwise.EventDetector()
    run = Run(
        sources, config, outputs, ExecutorConfig(jobs, cluster), event_detector=event_detector
    )
    is_table_on_terminal = outputs.table_path is None and sys.stdout.isatty()
    try:
        _consume_frames(run, start, sys.stderr.isatty() and not is_table_on_terminal)
    except KeyboardInterrupt:
        for error in run.errors:
            print_message(f"headwise: {error}")
        raise SystemExit(_INTERRUPTED_STATUS) from None
    finally:
        _print_result(run, outputs)


def _consume_frames(run: Run, start_s: float, shows_progress: bool) -> None:
    duration_s = run.get_duration_s() if shows_progress else None
    with show_progress_bar(shows_progress) as update_bar, closing(run.__iter__()) as frames:
        for frame in frames:
            if run.task_count == 1:
                update_bar(f"frame {frame.index}", (frame.time_s or 0) - start_s, duration_s)
            else:
                finished_count, task_count = run.finished_task_count, run.task_count
                update_bar(f"{finished_count} of {task_count} files", finished_count, task_count)


def _print_result(run: Run, outputs: OutputConfig) -> None:
    written_paths, kept_paths = run.writer.written_paths, run.writer.kept_paths
    if written_paths:
        names = ", ".join(map(str, written_paths))
        print_message(f"Wrote {names} (frames: {run.frame_count}, heads: {run.head_count})")
    if not kept_paths:
        return
    names = str(kept_paths[0])
    if len(kept_paths) > 1:
        names += f" and other .partial files ({len(kept_paths)} in all)"
    state = "The run had failures, so it replaced no earlier file" if run.is_finished else "Stopped"
    message = f"{state}. The results so far are in {names}."
    if outputs.table_path is not None and outputs.table_path not in written_paths:
        flags = "--resume --overwrite" if outputs.overwrite else "--resume"
        options = " or ".join(outputs.whole_run_options)
        exception = options and f", without {options}"
        action = "To retry the failures" if run.is_finished else "To continue"
        message += f" {action}, repeat the command with {flags}{exception}."
    print_message(message)
