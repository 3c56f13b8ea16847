"""Dimensionality reduction of a long vector by segments (equations 12 to 16 of the LBIF paper)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.extmath import svd_flip
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from headwise.errors import InputError

_FLOAT_DTYPES = [np.float64, np.float32]
# A component with less than this fraction of the largest variance is rounding error.
_RANK_TOLERANCE = 1e-10


def _compute_components_from_gram(centred: np.ndarray, n_components: float) -> np.ndarray:
    """Compute PCA from the Gram matrix, which is much faster if n_samples < n_features."""
    float64_samples = centred.astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(float64_samples @ float64_samples.T)
    eigenvalues, eigenvectors = eigenvalues[::-1], eigenvectors[:, ::-1]
    if not isinstance(n_components, Integral):
        explained_fractions = np.cumsum(eigenvalues) / eigenvalues.sum()
        n_components = int(np.searchsorted(explained_fractions, n_components, "right")) + 1
    count = min(int(n_components), int(np.sum(eigenvalues > _RANK_TOLERANCE * eigenvalues[0])))
    components = (eigenvectors[:, :count] / np.sqrt(eigenvalues[:count])).T @ float64_samples
    return svd_flip(None, components, u_based_decision=False)[1].astype(centred.dtype)


class _Piecewise(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    def __init__(self, *, n_segments: int = 4, n_components: float = 0.95) -> None:
        self.n_segments = n_segments
        self.n_components = n_components

    @abstractmethod
    def _fit_projection(self, centred: np.ndarray, y: Any) -> np.ndarray:
        """Return one segment's projection matrix, of shape (n_components, n_segment_features)."""

    def _fit_segments(self, X: np.ndarray, y: Any) -> Self:
        self._check_parameters(X.shape[1])
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        self.components_ = [
            self._fit_projection(segment, y) for segment in self._iter_centred_segments(X)
        ]
        self._n_features_out = sum(len(projection) for projection in self.components_)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Project each segment, and concatenate the results.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
        """
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=_FLOAT_DTYPES, reset=False, ensure_min_samples=0)
        segments_and_projections = zip(
            self._iter_centred_segments(vectors), self.components_, strict=True
        )
        return np.hstack(
            [segment @ projection.T for segment, projection in segments_and_projections]
        )

    def _iter_centred_segments(self, X: np.ndarray) -> Iterator[np.ndarray]:
        # Lazily, to avoid a second copy of the whole matrix.
        segments = np.array_split(X, self.n_segments, axis=1)
        return map(np.subtract, segments, np.array_split(self.mean_, self.n_segments), strict=True)

    def _compute_pca_components(self, centred: np.ndarray) -> np.ndarray:
        if not np.ptp(centred, axis=0).any():
            return centred[:0].copy()
        is_count = isinstance(self.n_components, Integral)
        n_components = min(self.n_components, *centred.shape) if is_count else self.n_components
        if len(centred) < centred.shape[1]:
            return _compute_components_from_gram(centred, n_components)
        return PCA(n_components, svd_solver="full").fit(centred).components_

    def _check_parameters(self, n_features: int) -> None:
        if not isinstance(self.n_segments, Integral) or not 1 <= self.n_segments <= n_features:
            raise InputError(
                f"n_segments must be an integer from 1 to n_features = {n_features}, "
                f"got {self.n_segments!r}"
            )
        n_components: Any = self.n_components
        is_count = isinstance(n_components, Integral) and int(n_components) >= 1
        is_fraction = isinstance(n_components, Real) and 0 < float(n_components) < 1
        if not (is_count or is_fraction):
            raise InputError(
                "n_components must be a fraction of the variance between 0 and 1, or a positive "
                f"integer, got {n_components!r}"
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PiecewisePCA(_Piecewise):
    """A separate PCA for each of several equal segments of the features: LBIF's C2 layer.

    Parameters
    ----------
    n_segments : int, default=4
        If it does not divide `n_features`, the first segments have one more feature.
    n_components : float or int, default=0.95
        The fraction of the variance, or the maximum number of components, to keep per segment.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : list of ndarray
        Each segment's projection matrix, with one row per component. A constant segment has none.
    """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit PCA to each segment.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter is invalid.
        """
        return self._fit_segments(
            validate_data(self, X, dtype=_FLOAT_DTYPES, ensure_min_samples=2), None
        )

    def _fit_projection(self, centred: np.ndarray, y: Any) -> np.ndarray:
        return self._compute_pca_components(centred)


class PiecewiseLDA(_Piecewise):
    """`PiecewisePCA` followed by linear discriminant analysis per segment: sLBIF's last layer.

    Each segment gives at most `n_classes - 1` outputs. Its PCA keeps fewer than
    `n_samples - n_classes` components, so that the within-class scatter is not singular.

    Parameters
    ----------
    n_segments, n_components
        As for `PiecewisePCA`.
    discriminant : MFA or LSDA, optional
        Replaces LDA, and determines the number of outputs per segment.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    mean_ : ndarray of shape (n_features,)
    components_ : list of ndarray
        Each segment's projection matrix, which combines both steps.
    """

    def __init__(
        self, *, n_segments: int = 4, n_components: float = 0.95, discriminant: Any = None
    ) -> None:
        super().__init__(n_segments=n_segments, n_components=n_components)
        self.discriminant = discriminant

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit PCA and LDA to each segment.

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
            If a parameter is invalid, or there are too few classes or samples.
        """
        vectors, labels = validate_data(self, X, y, dtype=_FLOAT_DTYPES, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if not 2 <= len(self.classes_) <= len(labels) - 2:
            raise InputError(
                "LDA needs at least 2 classes and 2 more samples than classes, "
                f"got {len(self.classes_)} classes in {len(labels)} samples"
            )
        return self._fit_segments(vectors, labels)

    def _fit_projection(self, centred: np.ndarray, y: Any) -> np.ndarray:
        components = self._compute_pca_components(centred)[: len(y) - len(self.classes_) - 1]
        if len(components) == 0:
            return components
        scores = centred @ components.T
        if self.discriminant is None:
            lda = LinearDiscriminantAnalysis().fit(scores, y)
            directions = lda.scalings_.T[: len(self.classes_) - 1]
        else:
            directions = clone(self.discriminant).fit(scores, y).components_
        return (directions @ components).astype(centred.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
