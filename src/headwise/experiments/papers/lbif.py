"""The experiments of section 3 of the LBIF paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from headwise.descriptors import BIF, HOG, LBIF, LGBP, GaFour, Pixels
from headwise.experiments.papers.classifiers import (
    FeatureMatrix,
    compute_lda_features,
    compute_pca_segments,
    score_classifier,
    score_rbf_svm,
)
from headwise.experiments.papers.context import ExperimentContext
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.published import get_lbif_scores
from headwise.experiments.papers.results import (
    Claim,
    PaperResults,
    ResultRow,
    Score,
    evaluate_claim,
    select_rows,
)
from headwise.learning import NearestCentroids


class _MethodNames(NamedTuple):
    """The paper's names for one descriptor after PCA, and after PCA and LDA."""

    unsupervised: str
    supervised: str


class _Configuration(NamedTuple):
    axis: str
    method: str
    centroid_count: int | None
    """Centroids per class (the paper's k), or None for the SVM."""


_LBIF_NAMES = _MethodNames("LBIF", "sLBIF")
_BASELINES = {
    _MethodNames("PCA", "LDA"): Pixels(),
    _MethodNames("GF", "GFFF"): GaFour(),
    _MethodNames("HOG", "sHOG"): HOG(),
    _MethodNames("LGBP", "sLGBP"): LGBP(),
    _MethodNames("BIF", "sBIF"): BIF(),
}
_UNSUPERVISED_METHODS = [names.unsupervised for names in (*_BASELINES, _LBIF_NAMES)]
_SUPERVISED_METHODS = [names.supervised for names in (*_BASELINES, _LBIF_NAMES)]
_ALL_METHODS = _UNSUPERVISED_METHODS + _SUPERVISED_METHODS

_CENTROID_COUNTS = range(1, 11)
_TABLE_3_CENTROID_COUNT = 9
_DEFAULT_SEGMENT_COUNT = 4
_OTHER_SEGMENT_COUNTS = (8, 16)
_DEFAULT_ORIENTATION_COUNT = 8
_OTHER_ORIENTATION_COUNTS = (4, 16)

type _ConfigurationScores = dict[_Configuration, Score]


def run_lbif_experiments(context: ExperimentContext) -> PaperResults:
    """Run Tables 3 and 4, and the sweeps over centroids, segments and orientations."""
    crops = context.crops.labelled
    lbif_features = LBIF().transform(crops)
    rows = _compare_methods(context, lbif_features)
    centroid_rows = select_rows(rows, classifier="NC")
    default_rows = [
        row for row in select_rows(centroid_rows, axis=context.primary_axis)
        if row.method in _LBIF_NAMES
    ]  # fmt: skip

    segment_variants = {count: (lbif_features, count) for count in _OTHER_SEGMENT_COUNTS}
    orientation_variants = {
        count: (LBIF(n_orientations=count).transform(crops), _DEFAULT_SEGMENT_COUNT)
        for count in _OTHER_ORIENTATION_COUNTS
    }
    sections = {
        "nearest_centroids": _add_published_scores(
            context, "3", select_rows(centroid_rows, k=_TABLE_3_CENTROID_COUNT)
        ),
        "svm": _add_published_scores(context, "4", select_rows(rows, classifier="SVM")),
        "centroid_sweep": centroid_rows,
        "segment_sweep": _run_sweep(
            context, "segments", segment_variants, _DEFAULT_SEGMENT_COUNT, default_rows
        ),
        "orientation_sweep": _run_sweep(
            context, "orientations", orientation_variants, _DEFAULT_ORIENTATION_COUNT, default_rows
        ),
    }
    template_values = {
        "centroid_count": _TABLE_3_CENTROID_COUNT,
        "supervised_methods": _SUPERVISED_METHODS,
    }
    return PaperResults(sections, _evaluate_claims(context.primary_axis, sections), template_values)


def _compare_methods(context: ExperimentContext, lbif_features: FeatureMatrix) -> list[ResultRow]:
    """Score all twelve methods with both classifiers."""
    tasks = {}
    for names, descriptor in _BASELINES.items():
        features = descriptor.transform(context.crops.labelled)
        tasks[names] = partial(_score_reductions, names, features, 1, include_svm=True)
    tasks[_LBIF_NAMES] = partial(
        _score_reductions, _LBIF_NAMES, lbif_features, _DEFAULT_SEGMENT_COUNT, include_svm=True
    )
    scores = context.runner.run_tasks("Method comparison", tasks, context.folds)
    rows = [row for fold_scores in scores.values() for row in _create_rows(fold_scores)]
    return sorted(rows, key=lambda row: (row.axis, _ALL_METHODS.index(row.method)))


def _run_sweep(
    context: ExperimentContext,
    parameter: str,
    variants: Mapping[int, tuple[FeatureMatrix, int]],
    default_value: int,
    default_rows: list[ResultRow],
) -> list[ResultRow]:
    """Score LBIF at each value of `parameter`; `variants` has its features and segment count."""
    tasks = {
        value: partial(_score_reductions, _LBIF_NAMES, features, segment_count, include_svm=False)
        for value, (features, segment_count) in variants.items()
    }
    scores = context.runner.run_tasks(f"Sweep of {parameter}", tasks, context.primary_axis_folds)
    rows_by_value = {value: _create_rows(fold_scores) for value, fold_scores in scores.items()}
    rows_by_value[default_value] = default_rows
    return [
        replace(row, table=parameter, details={parameter: value, **row.details})
        for value in sorted(rows_by_value)
        for row in rows_by_value[value]
    ]


def _score_reductions(
    names: _MethodNames,
    features: FeatureMatrix,
    segment_count: int,
    fold: Fold,
    *,
    include_svm: bool,
) -> _ConfigurationScores:
    """Score one descriptor after PCA, and after PCA and LDA."""
    pca_segments = compute_pca_segments(features, fold, segment_count)
    scores = {}
    for axis in fold.labels:
        reduced_features = {
            names.unsupervised: np.hstack(pca_segments),
            names.supervised: compute_lda_features(pca_segments, fold, axis),
        }
        for method, reduced in reduced_features.items():
            for centroid_count in _CENTROID_COUNTS:
                classifier = NearestCentroids(centroid_count, random_state=0)
                configuration = _Configuration(axis, method, centroid_count)
                scores[configuration] = score_classifier(classifier, reduced, fold, axis)
            if include_svm:
                scores[_Configuration(axis, method, None)] = score_rbf_svm(reduced, fold, axis)
    return scores


def _create_rows(fold_scores: list[_ConfigurationScores]) -> list[ResultRow]:
    rows = []
    for configuration in fold_scores[0]:
        axis, method, centroid_count = configuration
        scores = [fold[configuration] for fold in fold_scores]
        if centroid_count is None:
            rows.append(ResultRow("k", axis, method, "SVM", scores))
        else:
            rows.append(ResultRow("k", axis, method, "NC", scores, details={"k": centroid_count}))
    return rows


def _add_published_scores(
    context: ExperimentContext, table: str, rows: list[ResultRow]
) -> list[ResultRow]:
    get_scores = partial(get_lbif_scores, context.database, table)
    return [replace(row, table=table, published=get_scores(row.axis, row.method)) for row in rows]


def _evaluate_claims(axis: str, sections: Mapping[str, list[ResultRow]]) -> list[Claim]:
    centroid_rows, svm_rows = sections["nearest_centroids"], sections["svm"]
    segment_rows = select_rows(sections["segment_sweep"], method="sLBIF")
    orientation_rows = select_rows(sections["orientation_sweep"], method="sLBIF")
    # Text, rows, column, the value claimed to be best, and its alternatives.
    definitions: list[tuple[str, list[ResultRow], str, object, Sequence[object]]] = [
        ("Under NC, LBIF is the best without LDA", centroid_rows,
         "method", "LBIF", _UNSUPERVISED_METHODS),
        ("Under NC, sLBIF is the best with LDA", centroid_rows,
         "method", "sLBIF", _SUPERVISED_METHODS),
        ("Under NC, LDA improves LBIF", centroid_rows,
         "method", "sLBIF", ["LBIF"]),
        ("Under the SVM, LBIF is the best", svm_rows,
         "method", "LBIF", _ALL_METHODS),
        ("sLBIF is better with 4 segments than with 16", segment_rows,
         "segments", 4, [16]),
        ("sLBIF is better with 8 orientations than with 4", orientation_rows,
         "orientations", 8, [4]),
    ]  # fmt: skip
    return [
        evaluate_claim(text, rows, axis, column, claimed, alternatives)
        for text, rows, column, claimed, alternatives in definitions
    ]
