"""Covariance of oriented gradients (COG)."""

import functools

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer, check_number
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid, stack_block_channels
from headwise.descriptors._covariance import compute_log_covariances, count_triangle_entries
from headwise.descriptors._neighbours import compute_direction_bins, compute_gradients


class COG(Descriptor):
    """Block-wise covariance of oriented gradients.

    A reconstruction of the method of Dong, Tao and Xu (2010) from its description in the CWGDD
    paper. Its accuracy does not reproduce the published results.

    Each crop is resized to 32x32 and equalised. A pixel's features are x, y, its intensity, and its
    gradient magnitude in each of 8 direction bins. Each block, in row-major order, contributes the
    upper triangle of the matrix logarithm of their covariance: 1,056 features by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 4, 8 or 16.
    n_directions : int, default=8
        The number of gradient directions, evenly spaced over 360 degrees.
    ridge : float, default=1.0
        The regularisation added to the diagonal of each covariance matrix; at least 1e-6.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices:

    - The per-pixel features. A gradient's magnitude is interpolated linearly between the two
      nearest direction bins. The total magnitude is omitted, because it would make the covariance
      singular.
    - Gradients use the kernel (-1, 0, 1) and symmetric padding.
    - The ridge and the off-diagonal factor sqrt(2) are those of `CWGDD`.
    """

    crop_size = 32

    def __init__(
        self, *, grid: int = 4, n_directions: int = 8, ridge: float = 1.0, n_jobs: int | None = 1
    ) -> None:
        self.grid = grid
        self.n_directions = n_directions
        self.ridge = ridge
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        n_directions = check_integer("n_directions", self.n_directions, 2, 32)
        ridge = check_number("ridge", self.ridge, 1e-6)
        extract = functools.partial(extract_cog, grid=grid, n_directions=n_directions, ridge=ridge)
        return Extractor(grid * grid * count_triangle_entries(3 + n_directions), extract)


def extract_cog(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    n_directions: int,
    ridge: float,
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    intensity = images.astype(np.float32)
    gradient_x, gradient_y = compute_gradients(intensity)
    magnitude = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
    direction_bins = compute_direction_bins(gradient_x, gradient_y, n_directions)
    maps = [intensity]
    for direction in range(n_directions):
        bin_distance = np.abs(direction_bins - direction)
        bin_distance = np.minimum(bin_distance, np.abs(n_directions - bin_distance))
        maps.append(magnitude * np.maximum(1 - bin_distance, 0))
    block_features = out.reshape(len(images) * grid * grid, -1)
    compute_log_covariances(stack_block_channels(maps, grid), ridge, block_features)
