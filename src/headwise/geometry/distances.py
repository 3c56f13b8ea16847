"""Pairwise distances between feature vectors, without importing scikit-learn."""

import numpy as np
from numpy.typing import NDArray


def compute_squared_distances(
    rows: NDArray[np.floating], others: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Compute squared Euclidean distances with one matrix product.

    Parameters
    ----------
    rows : array of shape (n, d)
    others : array of shape (m, d)

    Returns
    -------
    array of shape (n, m)
        In the inputs' precision. Rounding can make a distance near zero slightly negative.
    """
    distances = compute_relative_distances(rows, others)
    distances *= 2
    distances += np.vecdot(rows, rows)[:, None]
    return distances


def compute_relative_distances(
    rows: NDArray[np.floating], others: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Compute half of `compute_squared_distances`, minus a constant for each row.

    This is cheaper, and sufficient for finding each row's nearest neighbour in `others`.
    """
    return np.einsum("ij,ij->i", others, others) / 2 - rows @ others.T
