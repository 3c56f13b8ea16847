"""A fast implementation of the fitness of block weights (equation 10 of the CWGDD paper)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from headwise.geometry.distances import compute_relative_distances
from headwise.learning._centroids import fit_class_centroids, select_initial_centroids

_KMEANS_MAX_ITER = 30
# Extra directions let the leading ones converge within two steps of subspace iteration.
_OVERSAMPLING = 20


class HitRates(NamedTuple):
    """The fraction of validation samples that each classifier predicts correctly, after PCA."""

    nearest_neighbour: float
    nearest_centroid: float
    lda_nearest_centroid: float


class _Fold(NamedTuple):
    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    initial_indices: NDArray[np.intp]


class BlockFitness:
    """A deterministic fitness function, with fixed folds and fixed k-means initialisations.

    All folds share one PCA, which uses no labels. Subspace iteration refines it from the unweighted
    PCA, so the cost of a call is linear in the size of `vectors`.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        labels: NDArray[np.intp],
        splits: Iterable[tuple[NDArray[np.intp], NDArray[np.intp]]],
        *,
        n_blocks: int,
        n_components: int,
        n_centroids: int,
        rng: np.random.RandomState,
    ) -> None:
        self._centred = (vectors - vectors.mean(axis=0)).astype(np.float32)
        self._labels = labels
        self._n_components = n_components
        n_directions = min(n_components + _OVERSAMPLING, *vectors.shape)
        initial_basis = randomized_svd(self._centred, n_directions, random_state=rng)[0]
        # The first step is linear in the squared weights, so each block's term is precomputed.
        blocks = np.split(self._centred, n_blocks, axis=1)
        self._block_projections = np.array([block @ (block.T @ initial_basis) for block in blocks])
        self._folds = []
        for train, validation in splits:
            initial = select_initial_centroids(vectors[train], labels[train], n_centroids, rng)
            self._folds.append(_Fold(train, validation, initial))

    def __call__(self, weights: np.ndarray) -> float:
        """Return the product of the three hit rates."""
        return float(np.prod(self.compute_hit_rates(weights)))

    def compute_hit_rates(self, weights: np.ndarray) -> HitRates:
        """Compute each classifier's hit rate over all folds, given one weight per block."""
        scores = self._compute_pca_scores(weights)
        hits = []
        for fold in self._folds:
            labels = self._labels[fold.train]
            distances = compute_relative_distances(scores[fold.validation], scores[fold.train])
            discriminants = _compute_lda_directions(scores[fold.train], labels)
            predictions = [
                labels[distances.argmin(axis=1)],
                self._predict_nearest_centroid(scores, fold),
                self._predict_nearest_centroid(scores @ discriminants, fold),
            ]
            hits.append(np.equal(predictions, self._labels[fold.validation]))
        return HitRates(*np.hstack(hits).mean(axis=1).tolist())

    def _compute_pca_scores(self, weights: np.ndarray) -> np.ndarray:
        block_weights = weights.astype(np.float32)
        block_length = self._centred.shape[1] // len(block_weights)
        feature_weights = block_weights.repeat(block_length)[:, None]
        left_vectors = _orthonormalize_columns(
            np.tensordot(block_weights**2, self._block_projections, 1)
        )
        right_vectors = _orthonormalize_columns(feature_weights * (self._centred.T @ left_vectors))
        scores = self._centred @ (feature_weights * right_vectors)
        return _orthogonalize_columns(scores)[:, : self._n_components]

    def _predict_nearest_centroid(self, scores: np.ndarray, fold: _Fold) -> np.ndarray:
        labels = self._labels[fold.train]
        centroids, _ = fit_class_centroids(
            scores[fold.train], labels, fold.initial_indices, _KMEANS_MAX_ITER
        )
        nearest = compute_relative_distances(scores[fold.validation], centroids).argmin(axis=1)
        return labels[fold.initial_indices][nearest]


def _orthogonalize_columns(matrix: np.ndarray) -> np.ndarray:
    """Rotate the columns to be orthogonal, sort them by norm, and drop numerically zero ones."""
    float64_matrix = matrix.astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(float64_matrix.T @ float64_matrix)
    kept = np.flatnonzero(eigenvalues > 1e-11 * eigenvalues.max(initial=0))[::-1]
    return (float64_matrix @ eigenvectors[:, kept]).astype(np.float32)


def _orthonormalize_columns(matrix: np.ndarray) -> np.ndarray:
    columns = _orthogonalize_columns(matrix)
    return columns / np.linalg.norm(columns, axis=0)


def _compute_lda_directions(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return columns that span the discriminant subspace and whiten the within-class scatter."""
    classes, labels = np.unique(labels, return_inverse=True)
    # As in PiecewiseLDA, keep fewer than n_samples - n_classes components.
    n_used = min(scores.shape[1], max(len(labels) - len(classes) - 1, 1))
    used_scores = scores[:, :n_used].astype(np.float64)
    membership = np.arange(len(classes))[:, None] == labels
    means = membership @ used_scores / membership.sum(axis=1, keepdims=True)
    residuals = used_scores - means[labels]
    ridge = 1e-9 * (np.sum(used_scores**2) or 1)
    within_scatter = residuals.T @ residuals + ridge * np.eye(n_used)
    mean_differences = (means[1:] - means[0]).T
    discriminant_basis = scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(within_scatter), mean_differences
    )
    eigenvalues, eigenvectors = np.linalg.eigh(mean_differences.T @ discriminant_basis)
    kept = eigenvalues > 1e-9 * eigenvalues.max(initial=0)
    directions = np.zeros((scores.shape[1], kept.sum()), np.float32)
    directions[:n_used] = discriminant_basis @ eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
    return directions
