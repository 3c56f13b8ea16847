"""The `headwise reproduce` command."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headwise.cli.messages import print_message, show_progress_bar
from headwise.cli.options import Data, Overwrite


class PaperName(StrEnum):
    CWGDD = "cwgdd"
    LBIF = "lbif"


def reproduce(
    paper: Annotated[PaperName, Argument(help="The paper whose experiments to run.")],
    data: Data,
    output_directory: Annotated[
        Path | None,
        Option("--output", "-o", help="The output directory.", show_default="PAPER-report"),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="The number of processes.", show_default="one per core")
    ] = None,
    quick: Annotated[
        bool,
        Option("--quick", help="Shorten cwgdd's searches, forests and clips, to test a setup."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Run a paper's experiments, and write report.html and results.csv."""
    from headwise.experiments import papers

    with show_progress_bar() as update_bar:

        def report_progress(stage: str, completed: float, total: float | None) -> None:
            update_bar(stage, completed, total)
            # A run takes minutes and a log file gets no progress bar, so print each stage's name.
            if completed == 0 and not sys.stderr.isatty():
                print_message(f"{stage} ({total} steps)")

        result = papers.reproduce(
            paper.value,
            data,
            output_directory or Path(f"{paper}-report"),
            jobs,
            report_progress,
            quick=quick,
            overwrite=overwrite,
        )
    for claim in result.claims:
        accuracies = f"{claim.claimed_better:.1f}% against {claim.claimed_worse:.1f}%"
        print(f"{claim.text}, {claim.axis}: {claim.verdict} ({accuracies})")
    print_message(f"Wrote {result.report} and {result.results}")
