"""The CWGDD paper's comparison with a deep network (section 4.4.5), as a learning curve."""

from functools import partial

import numpy as np

from headwise.experiments.papers.classifiers import FeatureMatrix, score_cwgdd_classifiers
from headwise.experiments.papers.context import ExperimentContext, SearchBudget
from headwise.experiments.papers.folds import ClassLabels, Fold, Indices
from headwise.experiments.papers.kernel_ridge_baselines import NETWORK_METHOD
from headwise.experiments.papers.results import FoldScores, ResultRow, create_rows
from headwise.models.network import Network

_TRAINING_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_CLASSIFIER_NAMES = ("PCA+LDA+NC", "SVM")


def run_learning_curve(
    context: ExperimentContext, cwgdd_features: FeatureMatrix
) -> list[ResultRow]:
    """Score CWGDD and the default network's features at several training set sizes."""
    features_by_method = {
        "CWGDD": cwgdd_features,
        NETWORK_METHOD: Network().extract_feature_maps(context.crops.refined),
    }
    tasks = {
        (method, size): partial(_score_training_subset, features, size)
        for method, features in features_by_method.items()
        for size in _select_training_sizes(context.folds)
    }
    scores = context.runner.run_tasks("Learning curves", tasks, context.folds)
    rows = []
    for (method, size), fold_scores in scores.items():
        rows += create_rows("8", method, fold_scores, training_images=size)
    return rows


def _select_training_sizes(folds: list[Fold]) -> list[int]:
    max_size = min(len(fold.train) for fold in folds)
    # LDA needs more samples than classes.
    min_size = 2 * max(len(np.unique(labels)) for labels in folds[0].labels.values())
    sizes = [round(fraction * max_size) for fraction in _TRAINING_FRACTIONS]
    return sorted({min(max(size, min_size), max_size) for size in sizes})


def _score_training_subset(features: FeatureMatrix, size: int, fold: Fold) -> FoldScores:
    scores: FoldScores = {}
    for axis, labels in fold.labels.items():
        subset = _sample_balanced(fold.train, labels, size)
        subset_fold = fold.select_axis(axis)._replace(train=subset)
        scores |= score_cwgdd_classifiers(features, subset_fold, SearchBudget(), _CLASSIFIER_NAMES)
    return scores


def _sample_balanced(indices: Indices, labels: ClassLabels, size: int) -> Indices:
    """Draw `size` of `indices` round-robin over the classes, so that no class is left out."""
    shuffled = np.random.default_rng(0).permutation(indices)
    rank_in_class = np.empty(len(shuffled), int)
    for label in np.unique(labels):
        is_member = labels[shuffled] == label
        rank_in_class[is_member] = np.arange(is_member.sum())
    return np.sort(shuffled[np.argsort(rank_in_class, kind="stable")[:size]])
