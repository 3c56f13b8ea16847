"""The `headwise evaluate` command."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from headwise.cli.error_tables import format_error_table
from headwise.cli.messages import print_message, show_progress_bar
from headwise.cli.options import (
    Data,
    Detector,
    MinFace,
    MinScore,
    Model,
    Overwrite,
    Rotate,
    Threads,
)
from headwise.errors import InputError
from headwise.files import write_all_atomically
from headwise.outputs import Output, claim_outputs

if TYPE_CHECKING:
    from headwise.evaluation.result import Evaluation


class BoxSource(StrEnum):
    DETECTOR = "detector"
    LABELS = "labels"


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


_REPORT_SUFFIXES = {ReportFormat.TEXT: (".txt", ".log"), ReportFormat.JSON: (".json",)}


def evaluate(
    data: Data,
    model: Model = "default",
    boxes: Annotated[
        BoxSource, Option(help="Detect the labelled heads, or use the labels' own boxes.")
    ] = BoxSource.DETECTOR,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The report: .txt or .json.", show_default="standard output"),
    ] = None,
    report_format: Annotated[
        ReportFormat | None,
        Option("--format", help="The report's format.", show_default="by the suffix, or text"),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="A plot of the errors by yaw, pitch and size.")
    ] = None,
    per_image: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV table of each labelled head's error.")
    ] = None,
    contact_sheet: Annotated[
        Path | None, Option(metavar="FILE", help="An image of the 24 heads with the worst errors.")
    ] = None,
    detector: Detector = "default",
    min_face: MinFace = None,
    min_score: MinScore = None,
    rotate: Rotate = 0,
    threads: Threads = 1,
    overwrite: Overwrite = False,
) -> None:
    """Measure a model's errors on labelled heads."""
    from headwise.datasets.table import load_labels
    from headwise.evaluation import evaluator

    heads = load_labels(data)
    outputs = _list_outputs(output, report_format, per_image, [plot, contact_sheet])
    with claim_outputs(outputs, [data, model, detector, *heads.paths], overwrite):
        with show_progress_bar() as progress:
            evaluation = evaluator.evaluate(
                heads,
                model,
                detector,
                threads,
                boxes=boxes.value,
                min_face=min_face,
                min_score=min_score,
                rotate=rotate,
                progress=progress,
            )
        if evaluation.missed == len(heads):
            reason = f"the detector missed all {len(heads)} heads; try --boxes labels or --rotate"
            raise InputError(reason, path=data)
        if report_format is ReportFormat.JSON or (output and output.suffix.lower() == ".json"):
            report = json.dumps(evaluation.serialize(), indent=1)
        else:
            report = _format_text_report(evaluation)
        _write_outputs(evaluation, report, output, per_image, plot, contact_sheet)
    if not output:
        print(report)
    for warning in evaluation.warnings:
        print_message(warning)


def _list_outputs(
    report_path: Path | None,
    report_format: ReportFormat | None,
    table_path: Path | None,
    figure_paths: list[Path | None],
) -> list[Output]:
    formats = [report_format] if report_format else list(ReportFormat)
    report_suffixes = [suffix for name in formats for suffix in _REPORT_SUFFIXES[name]]
    outputs = [Output(report_path, report_suffixes), Output(table_path, [".csv"])]
    if any(figure_paths):
        from headwise.export.plot import PLOT_SUFFIXES  # Imports Matplotlib.

        outputs += [Output(path, PLOT_SUFFIXES) for path in figure_paths]
    return outputs


def _write_outputs(
    evaluation: Evaluation,
    report: str,
    report_path: Path | None,
    table_path: Path | None,
    plot_path: Path | None,
    contact_sheet_path: Path | None,
) -> None:
    """Write all requested files, or none of them if one fails."""
    from headwise.evaluation.error_table import format_error_csv

    paths = [path for path in (report_path, table_path, plot_path, contact_sheet_path) if path]
    with write_all_atomically(paths) as partial_paths:
        partials = dict(zip(paths, partial_paths, strict=True))
        if report_path:
            partials[report_path].write_text(report + "\n", "utf-8", "replace")
        if table_path:
            table = format_error_csv(evaluation, table_path.parent)
            partials[table_path].write_text(table, "utf-8", "surrogateescape")
        if plot_path or contact_sheet_path:
            from headwise.evaluation.plot import plot_errors, plot_worst_errors
            from headwise.export.plot import save_figure

            for path, plot in [(plot_path, plot_errors), (contact_sheet_path, plot_worst_errors)]:
                if path:
                    save_figure(plot(evaluation), partials[path], path.suffix)


def _format_text_report(evaluation: Evaluation) -> str:
    labels = evaluation.labels
    boxes = "the detector's boxes" if evaluation.boxes == "detector" else "the labels' own boxes"
    lines = [
        f"{labels.name}: {len(labels)} labelled heads, scored in {boxes}; "
        f"{evaluation.missed} missed."
    ]
    if labels.skipped:
        lines.append(f"{labels.skipped} rows with no usable label were skipped.")

    rows = {"all": evaluation.errors}
    rows |= {f"yaw {name}": errors for name, errors in evaluation.by_yaw.items()}
    rows |= {f"pitch {name}": errors for name, errors in evaluation.by_pitch.items()}
    rows |= {f"face {name} px": errors for name, errors in evaluation.by_size.items()}
    lines.append(format_error_table("mean error, degrees", rows))

    if accuracy := evaluation.direction_accuracy:
        fractions = ", ".join(f"{name} {fraction:.1%}" for name, fraction in accuracy.items())
        lines.append(f"Accuracy in three direction classes, split at 10 degrees: {fractions}")
    if (errors := evaluation.errors_in_300wlp) and errors.head_count:
        rows = {f"MAE {errors.mean_mae:.2f}": errors}
        lines.append(format_error_table("in 300W-LP's angles", rows))
    return "\n".join(lines)
