"""The two papers' learners, fitted with scikit-learn and converted to a model's layers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError
from headwise.geometry import ANGLE_NAMES
from headwise.learning import (
    GeneticBlockWeights,
    NearestCentroids,
    PiecewiseLDA,
    bin_angles,
    make_svr,
)
from headwise.models.fitted import Branch
from headwise.models.layers import Dense, Layer, Nearest, PolynomialKernel, Rescale, Rows
from headwise.training.targets import encode_angle, find_circular_angles

SVR_GRID = 6

# These learners' training time is superlinear in the sample count, so they use a random subset.
_MAX_SEARCH_SAMPLES = 600
_MAX_FIT_SAMPLES = 4000
_MAX_CLASS_COUNT = 25
_MIN_SAMPLES_PER_CLASS = 4
_WEIGHT_SHRINKAGE = 0.75


def fit_weighted_svr(
    features: Rows,
    train_indices: NDArray[np.intp],
    angles: NDArray[np.float64],
    subjects: NDArray[np.int64],
) -> list[Branch]:
    """Fit the CWGDD paper's online model: genetic block weights and a cubic SVR per angle."""
    circular_angles = find_circular_angles(angles)
    branches = []
    for name, indices, labels in _iter_labelled_angles(train_indices, angles):
        train_features = features[indices].astype(np.float32)
        classes = _create_classes(name, labels)
        weights = _search_feature_weights(train_features, classes, subjects[indices])
        train_features *= weights
        gamma = 1 / (train_features.shape[1] * float(train_features.var()) or 1)
        for output_name, targets in encode_angle(name, labels, name in circular_angles).items():
            svr = make_svr().set_params(gamma=gamma).fit(train_features, targets)
            support = svr.support_vectors_.astype(np.float32)
            layers: list[Layer] = [
                Rescale(np.zeros_like(weights), weights),
                PolynomialKernel(support, gamma, svr.coef0, svr.degree),
                Dense(svr.dual_coef_.T[None], svr.intercept_),
            ]
            branches.append(Branch(0, layers, [output_name]))
    return branches


def fit_slbif_centroids(
    features: Rows,
    train_indices: NDArray[np.intp],
    angles: NDArray[np.float64],
    _subjects: NDArray[np.int64],
) -> list[Branch]:
    """Fit the LBIF paper's model: piecewise PCA and LDA, and nearest centroids per angle."""
    branches = []
    for name, indices, labels in _iter_labelled_angles(train_indices, angles):
        train_features = features[indices].astype(np.float32)
        classes = _create_classes(name, labels)
        lda = PiecewiseLDA().fit(train_features, classes)
        centring = Rescale(lda.mean_, np.ones_like(lda.mean_))
        projection = _convert_to_dense(lda.components_)
        classifier = NearestCentroids(random_state=0)
        classifier.fit(projection(centring(train_features)), classes)
        class_means = [[labels[classes == label].mean()] for label in classifier.centroid_classes_]
        lookup = Nearest(classifier.centroids_, np.array(class_means))
        branches.append(Branch(0, [centring, projection, lookup], [name]))
    return branches


def _search_feature_weights(
    features: NDArray[np.float32], classes: NDArray[np.int64], subjects: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Search for block weights, and repeat each one for the features of its block."""
    block_count = SVR_GRID**2
    subset = _sample_indices(len(features), _MAX_SEARCH_SAMPLES)
    search = GeneticBlockWeights(block_count, shrinkage=_WEIGHT_SHRINKAGE, random_state=0)
    has_enough_subjects = len(np.unique(subjects[subset])) >= search.n_splits
    search.fit(features[subset], classes[subset], subjects[subset] if has_enough_subjects else None)
    return np.repeat(search.weights_, features.shape[1] // block_count)


def _convert_to_dense(projections: list[NDArray[np.float32]]) -> Dense:
    """Stack the segments' projections into one layer, zero-padding them to equal widths."""
    width = max(map(len, projections))
    padded = [np.pad(matrix, [(0, width - len(matrix)), (0, 0)]).T for matrix in projections]
    return Dense(np.stack(padded), np.zeros(len(projections) * width, np.float32))


def _iter_labelled_angles(
    train_indices: NDArray[np.intp], angles: NDArray[np.float64]
) -> Iterator[tuple[str, NDArray[np.intp], NDArray[np.float64]]]:
    """Yield the name, sample indices and labels of each angle that has training labels."""
    for name, column in zip(ANGLE_NAMES, angles.T, strict=True):
        indices = train_indices[np.isfinite(column[train_indices])]
        indices = indices[_sample_indices(len(indices), _MAX_FIT_SAMPLES)]
        if len(indices):
            yield name, indices, column[indices]


def _create_classes(name: str, labels: NDArray[np.float64]) -> NDArray[np.int64]:
    classes = bin_angles(labels, min(_MAX_CLASS_COUNT, len(labels) // _MIN_SAMPLES_PER_CLASS))
    if len(np.unique(classes)) < 2:
        raise InputError(
            f"this method needs at least 2 classes, but the {name} labels are nearly constant; "
            f"remove the {name} column"
        )
    return classes


def _sample_indices(count: int, max_count: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).permutation(count)[:max_count])
