"""The experiments of section 4 of the CWGDD paper."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from headwise.descriptors import COG, CWGDD, IALDQP, WLD, CovGa
from headwise.experiments.papers import published
from headwise.experiments.papers.block_weights import (
    DEFAULT_GRID,
    MIRRORED_CWGDD,
    SHRINKAGE,
    SHRUNK_CWGDD,
    WeightSearchResult,
    evaluate_block_weights,
)
from headwise.experiments.papers.classifiers import FeatureMatrix, score_cwgdd_classifiers
from headwise.experiments.papers.clips import FRAME_RATE
from headwise.experiments.papers.context import ExperimentContext
from headwise.experiments.papers.crops import append_mirrored_crops
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.learning_curve import run_learning_curve
from headwise.experiments.papers.online import ONLINE_GRID, run_online_experiment
from headwise.experiments.papers.published import WEIGHTED_CWGDD
from headwise.experiments.papers.results import (
    Claim,
    FoldScores,
    PaperResults,
    ResultRow,
    create_rows,
    evaluate_claim,
)

_BASELINES = {"COG": COG(), "IA-LDQP": IALDQP(), "CovGa": CovGa(), "WLD": WLD()}
_COMPARISON_METHODS = (*_BASELINES, "CWGDD", WEIGHTED_CWGDD, SHRUNK_CWGDD, MIRRORED_CWGDD)
_TABLE_1_METHODS = ("CWGDD", "CWGDD 6x6", WEIGHTED_CWGDD, f"{WEIGHTED_CWGDD} 6x6")
_GAMMAS = (1, 4, 16, 34, 64, 128)
_DEFAULT_GAMMA = 34
_GRIDS = (2, 3, 4, 6, 9, 12)
_TIMED_CROP_COUNT = 100

type _ScoresByMethod = dict[str, list[FoldScores]]


def run_cwgdd_experiments(context: ExperimentContext) -> PaperResults:
    """Run the descriptor comparison, parameter sweeps, weight search and online experiment."""
    crops = context.crops.labelled
    features_by_grid = {grid: CWGDD(grid=grid).transform(crops) for grid in _GRIDS}
    baseline_features = {name: baseline.transform(crops) for name, baseline in _BASELINES.items()}
    timing_rows = _measure_extraction_times(context)

    scores_by_grid = _score_features(context, "Grid sweep", features_by_grid, context.folds)
    scores = _score_features(context, "Baseline descriptors", baseline_features, context.folds)
    scores["CWGDD"] = scores_by_grid[DEFAULT_GRID]
    scores["CWGDD 6x6"] = scores_by_grid[ONLINE_GRID]

    weights_by_grid = {}
    for grid, searches in _run_weight_searches(context, features_by_grid[ONLINE_GRID]).items():
        weights_by_grid[grid] = [search.weights for search in searches]
        for method in searches[0].scores:
            scores[method] = [search.scores[method] for search in searches]

    table_1_rows = _create_comparison_rows(context, scores, _TABLE_1_METHODS)
    sections = {
        "comparison": sorted(
            _create_comparison_rows(context, scores, _COMPARISON_METHODS), key=lambda row: row.axis
        ),
        "grids_and_weights": [replace(row, table="1") for row in table_1_rows],
        "gamma_sweep": _run_gamma_sweep(context, scores["CWGDD"]),
        "grid_sweep": _create_sweep_rows("grid", scores_by_grid),
        "learning_curve": run_learning_curve(context, features_by_grid[DEFAULT_GRID]),
        "online": run_online_experiment(context, weights_by_grid[ONLINE_GRID]),
        "timing": timing_rows,
    }
    template_values = {
        "block_weights": weights_by_grid,
        "shrinkage": SHRINKAGE,
        "frame_rate": FRAME_RATE,
    }
    return PaperResults(sections, _evaluate_claims(context, sections), template_values)


def _score_features[Key](
    context: ExperimentContext, stage: str, features: Mapping[Key, FeatureMatrix], folds: list[Fold]
) -> dict[Key, list[FoldScores]]:
    """Score each feature matrix with the paper's five classifiers."""
    tasks = {
        key: partial(score_cwgdd_classifiers, matrix, budget=context.budget)
        for key, matrix in features.items()
    }
    return context.runner.run_tasks(stage, tasks, folds)


def _run_weight_searches(
    context: ExperimentContext, online_features: FeatureMatrix
) -> dict[int, list[WeightSearchResult]]:
    features_by_grid = {
        DEFAULT_GRID: CWGDD().transform(append_mirrored_crops(context.crops.labelled)),
        ONLINE_GRID: online_features,
    }
    tasks = {
        grid: partial(evaluate_block_weights, features, grid, context.budget)
        for grid, features in features_by_grid.items()
    }
    return context.runner.run_tasks("Block weight search", tasks, context.folds)


def _run_gamma_sweep(
    context: ExperimentContext, default_scores: list[FoldScores]
) -> list[ResultRow]:
    features_by_gamma = {
        gamma: CWGDD(gamma=gamma).transform(context.crops.labelled)
        for gamma in _GAMMAS
        if gamma != _DEFAULT_GAMMA
    }
    scores = _score_features(context, "Gamma sweep", features_by_gamma, context.primary_axis_folds)
    scores[_DEFAULT_GAMMA] = default_scores
    return [row for row in _create_sweep_rows("gamma", scores) if row.axis == context.primary_axis]


def _create_sweep_rows(
    parameter: str, scores_by_value: Mapping[int, list[FoldScores]]
) -> list[ResultRow]:
    rows = []
    for value in sorted(scores_by_value):
        rows += create_rows(parameter, "CWGDD", scores_by_value[value], **{parameter: value})
    return rows


def _create_comparison_rows(
    context: ExperimentContext, scores: _ScoresByMethod, methods: tuple[str, ...]
) -> list[ResultRow]:
    """Create rows with the table number and published scores of the closest table in the paper."""
    rows = []
    for method in methods:
        for row in create_rows("", method, scores[method]):
            table = published.get_comparison_table(context.database, row.axis)
            published_scores = published.get_cwgdd_scores(
                context.database, row.axis, method, row.classifier
            )
            rows.append(replace(row, table=table.number, published=published_scores))
    return rows


def _measure_extraction_times(context: ExperimentContext) -> list[ResultRow]:
    block_weights = np.linspace(0.5, 1.5, DEFAULT_GRID**2).tolist()
    descriptors = _BASELINES | {
        "CWGDD": CWGDD(),
        WEIGHTED_CWGDD: CWGDD(block_weights=block_weights),
    }
    rows = []
    for method, descriptor in descriptors.items():
        durations_s = []
        for crop in context.crops.labelled[:_TIMED_CROP_COUNT]:
            start_time = time.perf_counter()
            descriptor.transform([crop])
            durations_s.append(time.perf_counter() - start_time)
        details = {
            "ms": 1000 * statistics.median(durations_s),
            "published_ms": published.EXTRACTION_TIMES_MS[method],
        }
        rows.append(ResultRow("timing", "", method, "", details=details))
    return rows


def _evaluate_claims(
    context: ExperimentContext, sections: Mapping[str, list[ResultRow]]
) -> list[Claim]:
    primary_axis = [context.primary_axis]
    # Text, section, axes, column, the value claimed to be best, and its alternatives.
    definitions = [
        ("CWGDD beats the other descriptors", "comparison", primary_axis,
         "method", "CWGDD", tuple(_BASELINES)),
        ("Block weights improve CWGDD", "comparison", context.axes,
         "method", WEIGHTED_CWGDD, ("CWGDD",)),
        ("The best gamma is 34", "gamma_sweep", primary_axis,
         "gamma", _DEFAULT_GAMMA, _GAMMAS),
        ("The best grid is 4x4", "grid_sweep", primary_axis,
         "grid", DEFAULT_GRID, _GRIDS),
        ("In video, weighted CWGDD beats COG", "online", context.axes,
         "method", WEIGHTED_CWGDD, ("COG",)),
    ]  # fmt: skip
    return [
        evaluate_claim(text, sections[section], axis, column, claimed, alternatives)
        for text, section, axes, column, claimed, alternatives in definitions
        for axis in axes
    ]
