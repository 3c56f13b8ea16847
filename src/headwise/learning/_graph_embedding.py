"""Discriminant projections defined by graphs of neighbouring samples."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import laplacian
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.extmath import svd_flip
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from headwise.checks import check_integer, check_number
from headwise.errors import InputError


class _GraphEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    n_components: int | None
    ridge: float

    @abstractmethod
    def _create_quadratic_forms(self, centred: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        """Return sparse (n, n) matrices A and B; the projected samples p maximise p'Ap / p'Bp."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the projection.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : array_like of shape (n_samples,)
            Class labels.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter is invalid, or there is only one class.
        """
        vectors, targets = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"{type(self).__name__} needs at least 2 classes, got 1 class")
        requested = len(self.classes_) - 1 if self.n_components is None else self.n_components
        n_features = vectors.shape[1]
        self._n_features_out = min(check_integer("n_components", requested, 1), n_features)
        ridge = check_number("ridge", self.ridge, 1e-12)

        self.mean_ = vectors.mean(axis=0)
        centred = vectors - self.mean_
        numerator, denominator = (
            centred.T @ (form @ centred) / len(centred)
            for form in self._create_quadratic_forms(centred, labels)
        )
        denominator += ridge * (np.trace(denominator) / n_features or 1.0) * np.eye(n_features)
        eigenvectors = scipy.linalg.eigh(numerator, denominator)[1].T[::-1][: self._n_features_out]
        self.components_ = svd_flip(None, eigenvectors.copy(), u_based_decision=False)[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Project the samples, with the most discriminative direction first.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=np.float64, reset=False)
        return (vectors - self.mean_) @ self.components_.T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class MFA(_GraphEmbedding):
    """Marginal Fisher analysis, which compacts neighbourhoods and widens the class margins.

    An implementation of the method of Yan et al. (2007), with unweighted edges and a ridge.
    Reduce the vectors by PCA first, or pass this to `PiecewiseLDA` as its `discriminant`.

    Parameters
    ----------
    n_components : int, optional
        The output dimension, at most `n_features`. The default is `n_classes - 1`.
    n_neighbours : int, default=5
        The number of nearest same-class neighbours that each sample is connected to.
    n_margin_pairs : int, optional
        For each class, the number of closest between-class pairs that define its margin. Few pairs
        give a noisy result. The default is `n_neighbours` times the size of the class.
    ridge : float, default=1e-6
        The regularisation of the within-class scatter, as a fraction of its mean eigenvalue.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (n_components, n_features)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbours: int = 5,
        n_margin_pairs: int | None = None,
        ridge: float = 1e-6,
    ) -> None:
        self.n_components = n_components
        self.n_neighbours = n_neighbours
        self.n_margin_pairs = n_margin_pairs
        self.ridge = ridge

    def _create_quadratic_forms(self, centred: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        """Return sparse (n, n) matrices A and B; the projected samples p maximise p'Ap / p'Bp."""
        n_neighbours = check_integer("n_neighbours", self.n_neighbours, 1)
        within_class_pairs, margin_pairs = [], []
        for label in np.unique(labels):
            class_indices = np.flatnonzero(labels == label)
            other_indices = np.flatnonzero(labels != label)
            neighbour_pairs = _find_neighbour_pairs(centred[class_indices], n_neighbours)
            within_class_pairs.append(class_indices[neighbour_pairs])
            n_pairs = n_neighbours * len(class_indices)
            if self.n_margin_pairs is not None:
                n_pairs = check_integer("n_margin_pairs", self.n_margin_pairs, 1)
            distances = euclidean_distances(
                centred[class_indices], centred[other_indices], squared=True
            )
            closest = np.argpartition(distances, min(n_pairs, distances.size) - 1, axis=None)
            rows, columns = np.unravel_index(closest[:n_pairs], distances.shape)
            margin_pairs.append(np.array([class_indices[rows], other_indices[columns]]))
        return (
            laplacian(_create_adjacency_matrix(np.hstack(margin_pairs), len(labels))),
            laplacian(_create_adjacency_matrix(np.hstack(within_class_pairs), len(labels))),
        )


class LSDA(_GraphEmbedding):
    """Locality sensitive discriminant analysis, which separates neighbours of different classes.

    An implementation of the method of Cai et al. (2007), with a ridge added because a sample
    may have no same-class neighbour. Reduce the vectors by PCA first, or pass this to
    `PiecewiseLDA` as its `discriminant`.

    Parameters
    ----------
    n_components : int, optional
        The output dimension, at most `n_features`. The default is `n_classes - 1`.
    n_neighbours : int, default=5
        The number of nearest neighbours that each sample is connected to.
    alpha : float, default=0.1
        The weight of between-class separation against within-class compactness, from 0 to 1.
    ridge : float, default=1e-6
        The regularisation of the constraint matrix, as a fraction of its mean eigenvalue.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (n_components, n_features)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbours: int = 5,
        alpha: float = 0.1,
        ridge: float = 1e-6,
    ) -> None:
        self.n_components = n_components
        self.n_neighbours = n_neighbours
        self.alpha = alpha
        self.ridge = ridge

    def _create_quadratic_forms(self, centred: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        """Return sparse (n, n) matrices A and B; the projected samples p maximise p'Ap / p'Bp."""
        alpha = check_number("alpha", self.alpha, 0, 1)
        pairs = _find_neighbour_pairs(centred, check_integer("n_neighbours", self.n_neighbours, 1))
        same_class = labels[pairs[0]] == labels[pairs[1]]
        within = _create_adjacency_matrix(pairs[:, same_class], len(labels))
        between = _create_adjacency_matrix(pairs[:, ~same_class], len(labels))
        return alpha * laplacian(between) + (1 - alpha) * within, diags_array(within.sum(axis=1))


def _find_neighbour_pairs(vectors: np.ndarray, n_neighbours: int) -> NDArray[np.intp]:
    """Return the index pairs (2, n_pairs) of each sample and its nearest neighbours."""
    if len(vectors) == 1:
        return np.empty((2, 0), np.intp)
    return np.array(kneighbors_graph(vectors, min(n_neighbours, len(vectors) - 1)).nonzero())


def _create_adjacency_matrix(pairs: NDArray[np.intp], n_samples: int) -> csr_array:
    """Return the symmetric binary adjacency matrix of `pairs`, which may contain duplicates."""
    edges = csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n_samples, n_samples))
    return (edges + edges.T).sign()
