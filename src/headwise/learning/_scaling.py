"""Isotropic feature scaling."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data


class TotalVarianceScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Centre the features and divide them all by one factor, so that their variances sum to 1.

    Ratios of distances are preserved, so one range of kernel widths then suits every descriptor.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    scale_ : float
    """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Compute the mean and the total variance.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        vectors = validate_data(self, X, dtype=np.float64)
        self.mean_ = vectors.mean(axis=0)
        self.scale_ = float(np.sqrt(vectors.var(axis=0).sum())) or 1.0
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Centre and scale the samples.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) / self.scale_
