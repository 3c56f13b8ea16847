import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headwise.descriptors._covariance import (
    compute_covariances,
    compute_log_covariances,
    count_triangle_entries,
)


@given(
    n_channels=st.integers(1, 12),
    n_pixels=st.integers(2, 40),
    n_blocks=st.integers(1, 70),
    seed=st.integers(0, 1000),
)
def test_covariance_and_logarithm_match_lapack(n_channels, n_pixels, n_blocks, seed):
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-1, 2, (n_channels, 1, 1))
    channels = (100 + scales * rng.normal(size=(n_channels, n_pixels, n_blocks))).astype(np.float32)
    expected = np.array([np.atleast_2d(np.cov(block.T)) for block in channels.T])
    expected += 0.5 * np.eye(n_channels)
    np.testing.assert_allclose(compute_covariances(channels, 0.5), expected, atol=1e-8)

    eigenvalues, eigenvectors = np.linalg.eigh(expected)
    logarithms = (eigenvectors * np.log(eigenvalues)[:, None]) @ eigenvectors.mT
    rows, columns = np.triu_indices(n_channels)
    actual = np.empty((n_blocks, count_triangle_entries(n_channels)), np.float32)
    compute_log_covariances(channels, 0.5, actual)
    np.testing.assert_allclose(
        actual, logarithms[:, rows, columns] * np.where(rows == columns, 1, 2**0.5), atol=5e-4
    )
