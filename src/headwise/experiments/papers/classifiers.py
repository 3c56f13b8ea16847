"""Evaluation of the papers' classifiers on one fold, sharing the computations they have in common.

Every function takes the features of all samples, and fits only to the rows in `fold.train`.
"""

import itertools
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from headwise.experiments.papers.context import SearchBudget
from headwise.experiments.papers.folds import ClassLabels, Fold, Indices
from headwise.experiments.papers.results import FoldScores, Score, compute_score
from headwise.geometry.distances import compute_squared_distances
from headwise.learning import PiecewiseLDA, PiecewisePCA, make_cwgdd_classifiers, make_rbf_svm

type FeatureMatrix = NDArray[np.floating]
"""One feature vector per sample."""
type DistanceMatrix = NDArray[np.floating]


def score_classifier(classifier: Any, features: FeatureMatrix, fold: Fold, axis: str) -> Score:
    """Fit `classifier` to the fold's training set and score it on the test set."""
    labels = fold.labels[axis]
    classifier.fit(features[fold.train], labels[fold.train])
    return compute_score(classifier.predict(features[fold.test]), labels[fold.test])


def score_cwgdd_classifiers(
    features: FeatureMatrix, fold: Fold, budget: SearchBudget, names: Collection[str] | None = None
) -> FoldScores:
    """Score the classifiers of `make_cwgdd_classifiers`, or those in `names`, on each axis."""
    classifiers: dict[str, Any] = make_cwgdd_classifiers()
    classifiers["DF"].set_params(n_estimators=budget.tree_count)
    classifiers["SVM"].set_params(kernel="precomputed")
    # Three pipelines start with the same PCA. On its output, their own PCA step is cheap.
    pca_features = classifiers["PCA+ED"]["pca"].fit(features[fold.train]).transform(features)
    float64_features = features.astype(np.float64)
    linear_kernel = float64_features @ float64_features[fold.train].T
    inputs = {"SVM": linear_kernel, "DF": features}
    return {
        (axis, name): score_classifier(
            classifiers[name], inputs.get(name, pca_features), fold, axis
        )
        for axis in fold.labels
        for name in names or classifiers
    }


def compute_pca_segments(
    features: FeatureMatrix, fold: Fold, segment_count: int
) -> list[FeatureMatrix]:
    """Return the output of `PiecewisePCA`, split into its non-empty segments."""
    pca = PiecewisePCA(n_segments=segment_count).fit(features[fold.train])
    segment_ends = np.cumsum([len(components) for components in pca.components_])
    segments = np.split(pca.transform(features), segment_ends[:-1], axis=1)
    return [segment for segment in segments if segment.size]


def compute_lda_features(pca_segments: list[FeatureMatrix], fold: Fold, axis: str) -> FeatureMatrix:
    """Return the output of `PiecewiseLDA`, reusing a PCA that both axes share."""
    lda = PiecewiseLDA(n_segments=1, n_components=len(fold.train))
    labels = fold.labels[axis][fold.train]
    projections = [
        lda.fit(segment[fold.train], labels).transform(segment) for segment in pca_segments
    ]
    return np.hstack(projections)


def compute_pairwise_distances(features: FeatureMatrix) -> DistanceMatrix:
    """Return the squared Euclidean distances between all pairs of samples."""
    # Centring changes no distance, and reduces the rounding error in float32.
    centred = features - features.mean(axis=0)
    return compute_squared_distances(centred, centred)


def normalize_distances(pairwise_distances: DistanceMatrix, train: Indices) -> DistanceMatrix:
    """Return the columns `train`, divided by the training set's total variance."""
    distances = pairwise_distances[:, train]
    total_variance = distances[train].mean() / 2
    return distances / (total_variance or 1)


def score_rbf_svm(features: FeatureMatrix, fold: Fold, axis: str) -> Score:
    """Score `make_rbf_svm` with subject-disjoint inner folds, computing each kernel only once."""
    parameter_grid = make_rbf_svm().param_grid
    distances = normalize_distances(compute_pairwise_distances(features), fold.train)
    kernels = {gamma: np.exp(-gamma * distances) for gamma in parameter_grid["svm__gamma"]}
    labels = fold.labels[axis]
    inner_splits = fold.create_inner_splits()

    def fit_and_predict(
        cost: float, gamma: float, train_columns: Indices, query_rows: Indices
    ) -> ClassLabels:
        # Kernel rows index all samples, whereas its columns index `fold.train`.
        kernel, train_rows = kernels[gamma], fold.train[train_columns]
        svm = SVC(kernel="precomputed", C=cost)
        svm.fit(kernel[np.ix_(train_rows, train_columns)], labels[train_rows])
        return svm.predict(kernel[np.ix_(query_rows, train_columns)])

    def sum_inner_accuracies(parameters: tuple[float, float]) -> float:
        total = 0.0
        for inner_train, inner_test in inner_splits:
            query_rows = fold.train[inner_test]
            predictions = fit_and_predict(*parameters, inner_train, query_rows)
            total += float(np.mean(predictions == labels[query_rows]))
        return total

    candidates = itertools.product(parameter_grid["svm__C"], kernels)
    best_parameters = max(candidates, key=sum_inner_accuracies)
    predictions = fit_and_predict(*best_parameters, np.arange(len(fold.train)), fold.test)
    return compute_score(predictions, labels[fold.test])
