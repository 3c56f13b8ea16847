"""Baselines that neither paper has: kernel ridge regression on network features and on LBIF."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.kernel_ridge import KernelRidge

from headwise.descriptors import LBIF
from headwise.experiments.papers.classifiers import (
    DistanceMatrix,
    compute_pairwise_distances,
    normalize_distances,
)
from headwise.experiments.papers.context import ExperimentContext
from headwise.experiments.papers.crops import append_mirrored_crops
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.results import FoldScores, ResultRow, compute_score, create_rows
from headwise.models.network import Network

NETWORK_METHOD = "network"
_CLASSIFIER_NAME = "kernel ridge"

# Tuned on the Pointing'04 images that lie between the papers' pan angles.
_RBF_GAMMA = 0.25
_RIDGE_ALPHA = 0.03
_REGRESSION_WEIGHT = 0.25
_CLASS_WIDTH_DEGREES = 30
# Lighting and background are not symmetric, so the kernel between an original and a mirrored
# sample is scaled down.
_MIRROR_KERNEL_SCALE = 0.8


def run_kernel_ridge_baselines(context: ExperimentContext) -> list[ResultRow]:
    """Score network features, LBIF and their combination, each from two crops per face."""
    crops, network = context.crops, Network()
    network_distances = [
        compute_pairwise_distances(
            network.extract_feature_maps(np.array(append_mirrored_crops(stack)))
        )
        for stack in (crops.network_input, crops.refined)
    ]
    lbif_distances = [
        compute_pairwise_distances(LBIF().transform(append_mirrored_crops(stack)))
        for stack in (crops.labelled, crops.inner_face)
    ]
    tasks = {
        NETWORK_METHOD: partial(score_kernel_ridge, network_distances),
        "LBIF": partial(score_kernel_ridge, lbif_distances),
        f"{NETWORK_METHOD}+LBIF": partial(score_kernel_ridge, network_distances + lbif_distances),
    }
    scores = context.runner.run_tasks("Kernel ridge baselines", tasks, context.folds)
    return [row for method in tasks for row in create_rows("beyond", method, scores[method])]


def score_kernel_ridge(distance_matrices: Sequence[DistanceMatrix], fold: Fold) -> FoldScores:
    """Regress each axis's angle and one-hot class, and combine the two into a class prediction.

    Each matrix holds the pairwise squared distances, in one feature space, of all samples followed
    by their mirror images. A test sample's outputs are averaged with those of its mirror image.
    """
    mirrored_fold = fold.add_mirrored_samples()
    train = mirrored_fold.train
    kernel = _compute_kernel(distance_matrices, mirrored_fold)

    classes, targets = {}, {}
    for axis, labels in mirrored_fold.labels.items():
        classes[axis] = np.unique(labels[train])
        targets[axis] = np.column_stack([labels[train], labels[train, None] == classes[axis]])
    # One fit serves both axes. `KernelRidge` has no intercept, so the targets are centred.
    all_targets = np.hstack(list(targets.values()))
    target_means = all_targets.mean(axis=0)
    regressor = KernelRidge(alpha=_RIDGE_ALPHA, kernel="precomputed")
    regressor.fit(kernel[train], all_targets - target_means)
    all_outputs = regressor.predict(kernel) + target_means
    column_ends = np.cumsum([axis_targets.shape[1] for axis_targets in targets.values()])

    scores = {}
    for axis, outputs in zip(targets, np.hsplit(all_outputs, column_ends[:-1]), strict=True):
        original, mirrored = outputs[fold.test], outputs[fold.test + fold.sample_count]
        if axis == "pan":
            # The augmented classes are symmetric about zero, so reversing them negates the angle.
            mirrored = np.column_stack([-mirrored[:, 0], mirrored[:, :0:-1]])
        angles, class_scores = np.hsplit((original + mirrored) / 2, [1])
        penalties = _REGRESSION_WEIGHT * ((angles - classes[axis]) / _CLASS_WIDTH_DEGREES) ** 2
        predictions = classes[axis][(class_scores - penalties).argmax(axis=1)]
        scores[axis, _CLASSIFIER_NAME] = compute_score(predictions, fold.labels[axis][fold.test])
    return scores


def _compute_kernel(
    distance_matrices: Sequence[DistanceMatrix], mirrored_fold: Fold
) -> NDArray[np.float64]:
    """Return the RBF kernel between all samples and the training samples."""
    train, sample_count = mirrored_fold.train, mirrored_fold.sample_count
    normalized = [normalize_distances(matrix, train) for matrix in distance_matrices]
    is_mirrored = np.arange(sample_count) >= sample_count // 2
    scales = np.where(is_mirrored[:, None] == is_mirrored[train], 1, _MIRROR_KERNEL_SCALE)
    return scales * np.exp(-_RBF_GAMMA * np.mean(normalized, axis=0))
