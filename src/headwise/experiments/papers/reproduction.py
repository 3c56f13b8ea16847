"""The entry point: from a labelled dataset to a paper's result table and report."""

import os
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count
from sklearn import config_context
from threadpoolctl import threadpool_limits

from headwise.checks import check_choice, check_integer
from headwise.datasets import LabelledHeads
from headwise.datasets.table import load_labels
from headwise.estimator import Estimator
from headwise.experiments.papers.context import ExperimentContext, SearchBudget
from headwise.experiments.papers.crops import extract_face_crops
from headwise.experiments.papers.database_specs import find_database_spec, select_samples
from headwise.experiments.papers.folds import create_folds
from headwise.experiments.papers.kernel_ridge_baselines import run_kernel_ridge_baselines
from headwise.experiments.papers.paper_specs import PAPERS
from headwise.experiments.papers.report import render_report
from headwise.experiments.papers.results import Claim, ResultRow, write_results_csv
from headwise.experiments.papers.runner import FoldRunner
from headwise.files import format_for_display, write_all_atomically
from headwise.opencv import limit_threads
from headwise.outputs import Output, claim_outputs
from headwise.progress import ProgressCallback, ignore_progress


class Reproduction(NamedTuple):
    """The results of `reproduce`, and the paths of the two files that it wrote."""

    rows: list[ResultRow]
    claims: list[Claim]
    results: Path
    """The path of `results.csv`."""
    report: Path
    """The path of `report.html`."""


def reproduce(
    paper: str,
    heads: LabelledHeads | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
    *,
    quick: bool = False,
    overwrite: bool = False,
) -> Reproduction:
    """Run a paper's experiments, and write `results.csv` and `report.html`.

    Parameters
    ----------
    paper : {"cwgdd", "lbif"}
        The paper whose experiments to run.
    heads : LabelledHeads or path-like
        The dataset, or the path of a label table or database directory. Of a database that the
        papers use, only their subset is evaluated.
    folder : path-like
        The output directory, which is created if necessary.
    jobs : int, optional
        The number of processes; by default one per core. The results do not depend on it.
    progress : callable, optional
        Called with a stage's name, its completed step count and its total step count.
    quick : bool, default=False
        Whether to shorten the CWGDD paper's searches, forests and clips, to test a setup.
    overwrite : bool, default=False
        Whether to replace existing output files. An input is never replaced.

    Returns
    -------
    Reproduction
        The result rows, the evaluated claims and the output paths.

    Raises
    ------
    InputError
        If a parameter or output path is invalid, or if the dataset has too few subjects or poses.
    MediaError
        If an image cannot be read or an output cannot be written.
    ModelError
        If `paper` is "cwgdd" and OpenCV lacks the Haar cascades.
    """
    paper_spec = PAPERS[check_choice("paper", paper, PAPERS)]
    runner = FoldRunner(cpu_count() if jobs is None else check_integer("jobs", jobs, 1), progress)
    budget = paper_spec.quick_budget if quick else SearchBudget()
    dataset = load_labels(heads)
    samples = select_samples(dataset)
    fold_count = paper_spec.get_fold_count(find_database_spec(dataset))

    # Raise now for unusable labels or a missing detector, not after minutes of computation.
    create_folds(samples, fold_count)
    for detector in paper_spec.detectors:
        Estimator(detector=detector)

    results_path, report_path = Path(folder, "results.csv"), Path(folder, "report.html")
    outputs = [Output(results_path), Output(report_path)]
    with claim_outputs(outputs, inputs=[heads, *dataset.paths], overwrite=overwrite):
        with threadpool_limits(1), limit_threads(1), config_context(transform_output="default"):
            crops = extract_face_crops(samples, runner)
            folds = create_folds(crops.heads, fold_count)
            context = ExperimentContext(crops, folds, runner, budget)
            results = paper_spec.run_experiments(context)
            results.sections["kernel_ridge"] = run_kernel_ridge_baselines(context)

        rows = [row for section_rows in results.sections.values() for row in section_rows]
        html = render_report(paper_spec.template, context, results, len(dataset))
        with write_all_atomically([results_path, report_path]) as (partial_csv, partial_html):
            write_results_csv(rows, partial_csv)
            partial_html.write_text(format_for_display(html), encoding="utf-8")
    return Reproduction(rows, results.claims, results_path, report_path)
