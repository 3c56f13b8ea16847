"""Pan and tilt accuracy on Pointing'04, by the CWGDD paper's protocol.

Run as `python -m benchmarks.pointing04 DIRECTORY`. The 1,050 images at multiples of 30 degrees are
cropped at the database's boxes and classified in three folds of five subjects. By default, each
descriptor is evaluated with a linear SVM.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from headwise.datasets import load_pointing04
from headwise.descriptors import (
    BIF,
    COG,
    CWGDD,
    HOG,
    IALDQP,
    LBIF,
    LGBP,
    WLD,
    CovGa,
    GaFour,
    Pixels,
)
from headwise.errors import HeadwiseError
from headwise.experiments.papers.block_weights import (
    DEFAULT_GRID,
    evaluate_block_weights,
    search_block_weights,
)
from headwise.experiments.papers.classifiers import score_cwgdd_classifiers
from headwise.experiments.papers.context import ExperimentContext
from headwise.experiments.papers.crops import FaceCrops, append_mirrored_crops, extract_face_crops
from headwise.experiments.papers.database_specs import select_samples
from headwise.experiments.papers.folds import AXES, create_folds
from headwise.experiments.papers.kernel_ridge_baselines import run_kernel_ridge_baselines
from headwise.experiments.papers.learning_curve import run_learning_curve
from headwise.experiments.papers.online import ONLINE_GRID, run_online_experiment
from headwise.experiments.papers.results import ResultRow, create_rows, select_rows
from headwise.experiments.papers.runner import FoldRunner

DEFAULT_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "pointing04"
DESCRIPTOR_CLASSES = (CWGDD, LBIF, COG, IALDQP, CovGa, WLD, GaFour, HOG, LGBP, BIF, Pixels)

# Target accuracies, in percent.
DESCRIPTOR_TARGETS = {"CWGDD": {"pan": 80, "tilt": 70}, "LBIF": {"pan": 84, "tilt": 78}}
BLOCK_WEIGHT_TARGETS = {"pan": 80, "tilt": 71}
KERNEL_RIDGE_TARGETS = {"pan": 90, "tilt": 84}


def load_crops(directory: Path, *, tuning: bool = False) -> FaceCrops:
    """Load the protocol's crops or, with `tuning`, the 900 halfway between its pan angles."""
    try:
        heads = load_pointing04(directory)
        is_tuning = (heads.yaw % 30 == 15) & (heads.pitch % 30 == 0) & (abs(heads.pitch) <= 60)
        samples = heads[is_tuning] if tuning else select_samples(heads)
        return extract_face_crops(samples, FoldRunner())
    except HeadwiseError as error:
        raise SystemExit(str(error)) from None


def print_accuracy(label: str, rows: list[ResultRow], targets: dict[str, int]) -> None:
    """Print one method's accuracy on each axis, averaged over its classifiers."""
    for axis in AXES:
        axis_rows = select_rows(rows, axis=axis)
        accuracies = [[fold.accuracy for fold in row.folds] for row in axis_rows]
        per_fold = "  ".join(f"{mean:.1f}" for mean in np.mean(accuracies, axis=0))
        mean_and_target = f"{np.mean(accuracies):>6.1f}{targets.get(axis, ''):>8}"
        print(f"{label:<24}{axis:<6}{mean_and_target}   {per_fold}", flush=True)


def compare_descriptors(context: ExperimentContext) -> None:
    for descriptor_class in DESCRIPTOR_CLASSES:
        name = descriptor_class.__name__
        features = descriptor_class().transform(context.crops.labelled)
        scores = [
            score_cwgdd_classifiers(features, fold, context.budget, ["SVM"])
            for fold in context.folds
        ]
        print_accuracy(name, create_rows("", name, scores), DESCRIPTOR_TARGETS.get(name, {}))


def compare_block_weights(context: ExperimentContext) -> None:
    features = CWGDD().transform(append_mirrored_crops(context.crops.labelled))
    scores = [score_cwgdd_classifiers(features, fold, context.budget) for fold in context.folds]
    print_accuracy("CWGDD", create_rows("", "CWGDD", scores), {})

    start_time = time.perf_counter()
    searches = [
        evaluate_block_weights(features, DEFAULT_GRID, context.budget, fold)
        for fold in context.folds
    ]
    search_time_s = (time.perf_counter() - start_time) / (len(searches) * len(context.axes))
    for method in searches[0].scores:
        scores = [search.scores[method] for search in searches]
        print_accuracy(method, create_rows("", method, scores), BLOCK_WEIGHT_TARGETS)
    print(f"One search, including the scoring of its weights, took {search_time_s:.0f} s")


def compare_learning_curves(context: ExperimentContext) -> None:
    rows = run_learning_curve(context, CWGDD().transform(context.crops.labelled))
    for method, size in dict.fromkeys((row.method, row.details["training_images"]) for row in rows):
        svm_rows = select_rows(rows, method=method, classifier="SVM", training_images=size)
        print_accuracy(f"{method}, {size} images", svm_rows, {})


def compare_online_systems(context: ExperimentContext) -> None:
    features = CWGDD(grid=ONLINE_GRID).transform(context.crops.labelled)
    weights = [
        search_block_weights(features, fold, ONLINE_GRID**2, context.budget)
        for fold in context.folds
    ]
    rows = run_online_experiment(context, weights)
    for table, method in dict.fromkeys((row.table, row.method) for row in rows):
        method_rows = select_rows(rows, table=table, method=method)
        counts = [
            f"{method_rows[0].details[name]:g} {name}" for name in ("frames", "bodies", "heads")
        ]
        print(f"Table {table}: {', '.join(counts)}")
        print_accuracy(method, method_rows, {})


def compare_kernel_ridge(context: ExperimentContext) -> None:
    rows = run_kernel_ridge_baselines(context)
    for method in dict.fromkeys(row.method for row in rows):
        print_accuracy(method, select_rows(rows, method=method), KERNEL_RIDGE_TARGETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory",
        nargs="?",
        type=Path,
        default=DEFAULT_DIRECTORY,
        help="the Pointing'04 directory",
    )
    parser.set_defaults(compare=compare_descriptors)
    for option, compare, help_text in [
        ("--block-weights", compare_block_weights, "CWGDD's block weights, with five classifiers"),
        ("--learning-curve", compare_learning_curves, "CWGDD and the network, by training size"),
        ("--video", compare_online_systems, "the online systems, on synthetic clips"),
        ("--beyond", compare_kernel_ridge, "the kernel ridge baselines"),
    ]:
        parser.add_argument(
            option, dest="compare", action="store_const", const=compare, help=help_text
        )
    parser.add_argument("--tuning", action="store_true", help="use the images reserved for tuning")
    arguments = parser.parse_args()
    crops = load_crops(arguments.directory, tuning=arguments.tuning)
    print(f"Accuracy in % on {len(crops.heads)} images\n{'mean':>36}{'target':>8}   each fold")
    arguments.compare(ExperimentContext(crops, create_folds(crops.heads), FoldRunner()))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
