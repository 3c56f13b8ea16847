"""Relevance vector regression."""

import warnings
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_kernels
from sklearn.utils.validation import check_is_fitted, validate_data

from headwise.checks import check_choice, check_integer, check_number

# These values assume targets of unit variance and basis functions of unit mean square.
_INITIAL_PRECISION = 0.01
_PRUNING_PRECISION = 1e9
_INITIAL_NOISE_VARIANCE = 0.1
_MIN_NOISE_VARIANCE = 1e-6


class RelevanceVectorRegressor(RegressorMixin, BaseEstimator):
    """Sparse Bayesian kernel regression of one target, with predictive standard deviations.

    An implementation of Tipping's relevance vector machine (2001), using its re-estimation rules.
    The first iterations take time cubic in the sample count, which limits it to a few thousand.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly"}, default="rbf"
    gamma : float, optional
        The kernel coefficient, as in `SVR`. The default is 1 over the features' total variance.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1.0
        The constant term of the polynomial kernel.
    max_iter : int, default=3000
    tol : float, default=1e-3
        Fitting stops when no relevant weight's log precision changes by more than this.

    Attributes
    ----------
    relevance_vectors_ : ndarray of shape (n_vectors, n_features)
    dual_coef_ : ndarray of shape (n_vectors,)
    intercept_ : float
    covariance_ : ndarray of shape (n_vectors + 1, n_vectors + 1)
        The posterior covariance of the weights, with the intercept last.
    noise_std_ : float
    gamma_ : float
    n_iter_ : int

    Notes
    -----
    The target is standardised and each basis function is scaled, so that the result does not depend
    on their units. `noise_std_` is at least 0.001 of the target's standard deviation.
    """

    def __init__(
        self,
        *,
        kernel: Literal["rbf", "linear", "poly"] = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        max_iter: int = 3000,
        tol: float = 1e-3,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the posterior over the kernel weights.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : array_like of shape (n_samples,)
            Target values.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter is invalid.
        """
        max_iter = check_integer("max_iter", self.max_iter, 1)
        tol = check_number("tol", self.tol, 0)
        vectors, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if self.gamma is None:
            self.gamma_ = 1 / (float(vectors.var(axis=0).sum()) or 1.0)
        else:
            self.gamma_ = check_number("gamma", self.gamma, 0)
        basis = self._compute_basis(vectors, vectors)
        basis_scales = np.sqrt(np.mean(basis**2, axis=0))
        basis_scales[basis_scales == 0] = 1
        mean, target_std = float(targets.mean()), float(targets.std()) or 1.0
        posterior = fit_sparse_bayes(
            basis / basis_scales, (targets - mean) / target_std, max_iter, tol
        )
        if not posterior.converged:
            warnings.warn(
                f"the weights did not converge in max_iter={max_iter} iterations",
                ConvergenceWarning,
                stacklevel=2,
            )

        # The attributes include the intercept even if it was pruned.
        columns = np.union1d(posterior.active_indices, [len(vectors)])
        to_target_units = (columns[:, None] == posterior.active_indices) * (
            target_std / basis_scales[posterior.active_indices]
        )
        weights = to_target_units @ posterior.weights
        self.relevance_vectors_ = vectors[columns[:-1]]
        self.dual_coef_, self.intercept_ = weights[:-1], float(weights[-1]) + mean
        self.covariance_ = to_target_units @ posterior.covariance @ to_target_units.T
        self.noise_std_ = target_std * posterior.noise_variance**0.5
        self.n_iter_ = posterior.n_iterations
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the target of each sample.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        return_std : bool, default=False
            Whether to also return the predictive standard deviation, including the noise.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
        std : ndarray of shape (n_samples,)
            Only if `return_std` is true.
        """
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=np.float64, reset=False)
        basis = self._compute_basis(vectors, self.relevance_vectors_)
        means = basis[:, :-1] @ self.dual_coef_ + self.intercept_
        if not return_std:
            return means
        weight_variances = np.maximum(np.sum(basis @ self.covariance_ * basis, axis=1), 0)
        return means, np.sqrt(self.noise_std_**2 + weight_variances)

    def _compute_basis(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the design matrix: one kernel column per centre, and a constant column."""
        basis = np.ones((len(vectors), len(centres) + 1))
        if len(centres):
            basis[:, :-1] = pairwise_kernels(
                vectors,
                centres,
                check_choice("kernel", self.kernel, ("rbf", "linear", "poly")),
                filter_params=True,
                gamma=self.gamma_,
                degree=check_integer("degree", self.degree, 1),
                coef0=check_number("coef0", self.coef0, 0),
            )
        return basis


class SparsePosterior(NamedTuple):
    """The posterior over the weights of the basis functions that were not pruned."""

    active_indices: NDArray[np.intp]
    weights: NDArray[np.float64]
    covariance: NDArray[np.float64]
    noise_variance: float
    n_iterations: int
    converged: bool


def fit_sparse_bayes(
    basis: np.ndarray, targets: np.ndarray, max_iter: int, tol: float
) -> SparsePosterior:
    """Maximise the evidence for `targets` (n,) over one precision for each column of `basis`."""
    active_indices = np.arange(basis.shape[1])
    gram_matrix, projections = basis.T @ basis, basis.T @ targets
    precisions = np.full(len(active_indices), _INITIAL_PRECISION)
    noise_variance = _INITIAL_NOISE_VARIANCE
    n_iterations, converged = 0, False
    while True:
        inverse_factor = _invert_cholesky_factor(gram_matrix / noise_variance + np.diag(precisions))
        weights = inverse_factor.T @ (inverse_factor @ projections) / noise_variance
        if converged or n_iterations == max_iter:
            covariance = inverse_factor.T @ inverse_factor
            return SparsePosterior(
                active_indices, weights, covariance, noise_variance, n_iterations, converged
            )
        n_iterations += 1

        # Tipping's gamma: how far the data, not the prior, determine each weight, from 0 to 1.
        determinedness = 1 - precisions * np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        residuals = targets - basis @ weights
        degrees_of_freedom = max(len(targets) - determinedness.sum(), 1e-3)
        noise_variance = max(residuals @ residuals / degrees_of_freedom, _MIN_NOISE_VARIANCE)
        is_relevant = (determinedness > 0) & (determinedness < _PRUNING_PRECISION * weights**2)
        updated_precisions = determinedness[is_relevant] / weights[is_relevant] ** 2
        # Ignore nearly pruned weights, whose precisions can drift for thousands of iterations.
        log_changes = np.abs(np.log(updated_precisions / precisions[is_relevant]))
        is_changing = (log_changes >= tol) & (determinedness[is_relevant] > tol)
        converged = bool(is_relevant.all() and not is_changing.any())
        precisions = updated_precisions
        if not is_relevant.all():
            active_indices, basis = active_indices[is_relevant], basis[:, is_relevant]
            projections = projections[is_relevant]
            gram_matrix = gram_matrix[np.ix_(is_relevant, is_relevant)]


def _invert_cholesky_factor(matrix: np.ndarray) -> np.ndarray:
    """Return R such that R'R is the inverse of positive definite `matrix`, overwriting it."""
    if not len(matrix):
        return matrix
    # Duplicate samples give identical columns, so the diagonal needs a little jitter.
    matrix[np.diag_indices_from(matrix)] *= 1 + 1e-12
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
