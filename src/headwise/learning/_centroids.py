"""Classification by the nearest of several k-means centroids per class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from headwise.checks import check_integer
from headwise.geometry.distances import compute_relative_distances


class NearestCentroids(ClassifierMixin, BaseEstimator):
    """Nearest-centroid classifier with several k-means centroids per class (the papers' NC).

    The papers do not specify the k-means initialisation. This uses one k-means++ initialisation.

    Parameters
    ----------
    n_centroids : int, default=10
        The number of centroids per class. A class with fewer samples has one per sample.
    max_iter : int, default=30
        The maximum number of k-means iterations.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    centroids_ : ndarray of shape (n_total_centroids, n_features)
    centroid_classes_ : ndarray of shape (n_total_centroids,)
    n_iter_ : int
    """

    def __init__(
        self, n_centroids: int = 10, *, max_iter: int = 30, random_state: Any = None
    ) -> None:
        self.n_centroids = n_centroids
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run k-means within each class.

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
            If a parameter is invalid.
        """
        n_centroids = check_integer("n_centroids", self.n_centroids, 1)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        vectors, targets = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        initial_indices = select_initial_centroids(
            vectors, labels, n_centroids, check_random_state(self.random_state)
        )
        self.centroids_, self.n_iter_ = fit_class_centroids(
            vectors, labels, initial_indices, max_iter
        )
        self.centroid_classes_ = self.classes_[labels[initial_indices]]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class of each sample's nearest centroid.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=np.float64, reset=False)
        return self.centroid_classes_[pairwise_distances_argmin(vectors, self.centroids_)]


def select_initial_centroids(
    vectors: np.ndarray, labels: np.ndarray, n_centroids: int, rng: np.random.RandomState
) -> NDArray[np.intp]:
    """Return the indices of up to `n_centroids` samples per class, chosen by k-means++."""
    initial_indices = []
    for label in np.unique(labels):
        class_indices = np.flatnonzero(labels == label)
        _, selected = kmeans_plusplus(
            vectors[class_indices], min(n_centroids, len(class_indices)), random_state=rng
        )
        initial_indices.append(class_indices[selected])
    return np.concatenate(initial_indices)


def fit_class_centroids(
    vectors: np.ndarray, labels: np.ndarray, initial_indices: NDArray[np.intp], max_iter: int
) -> tuple[np.ndarray, int]:
    """Run k-means within each class, and return the centroids and the iteration count.

    Each centroid has the class of its initial sample. All classes share each iteration's matrix
    products: the block weight search calls this thousands of times, and scikit-learn's `KMeans`
    would spend most of each call on setup.
    """
    centroids = vectors[initial_indices]
    other_class_penalty = np.where(labels[:, None] == labels[initial_indices], 0, np.inf).astype(
        vectors.dtype
    )
    assignments = np.full(len(vectors), -1)
    for n_iterations in range(max_iter):
        previous_assignments = assignments
        assignments = (compute_relative_distances(vectors, centroids) + other_class_penalty).argmin(
            axis=1
        )
        if np.array_equal(assignments, previous_assignments):
            return centroids, n_iterations
        membership = (np.arange(len(initial_indices))[:, None] == assignments).astype(vectors.dtype)
        counts = membership.sum(axis=1, keepdims=True)
        np.divide(membership @ vectors, counts, out=centroids, where=counts > 0)
    return centroids, max_iter
