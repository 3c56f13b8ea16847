"""Covariance of Weber, gradient and deviation descriptor (CWGDD)."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer, check_number
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid
from headwise.descriptors._compile import allocate_aligned
from headwise.descriptors._covariance import (
    BLOCK_BATCH_SIZE,
    compute_log_covariances,
    count_triangle_entries,
)
from headwise.descriptors._cwgdd_channels import N_CHANNELS, compute_pixel_channels
from headwise.errors import InputError

_FEATURES_PER_BLOCK = count_triangle_entries(N_CHANNELS)


class CWGDD(Descriptor):
    """Block-wise covariance of Weber, gradient and deviation features.

    An implementation of Dewantara and Miura, "Estimating Head Orientation Using a Combination of
    Multiple Cues", IEICE Transactions on Information and Systems, 2016,
    doi:10.1587/transinf.2015EDP7375.

    Each crop is resized to 36x36 and equalised. A pixel has nine features: x, y, intensity, Weber
    excitation and orientation, Ixx, Iyy, and its deviations from the block mean and the crop mean.
    Each block, in row-major order, contributes the 45 upper-triangular entries of the matrix
    logarithm of their covariance: 720 features by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 3, 4, 6, 9, 12 or 18.
    gamma : float, default=34.0
        The scale of the deviation features' sigmoid, in intensity levels; at least 1.
    weber_radius : int, default=3
        The radius of the square ring of neighbours, which has 8 * radius pixels.
    ridge : float, default=1.0
        The regularisation added to the diagonal of each covariance matrix; at least 1e-6.
    block_weights : list of float, optional
        One factor per block: grid * grid values in row-major order, flat or nested.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Details that the paper leaves unspecified, and differences from it:

    - The paper has no ridge, but a constant block's covariance has no logarithm without one.
    - Off-diagonal entries are multiplied by sqrt(2), which makes Euclidean distance between
      vectors equal to log-Euclidean distance between matrices.
    - The orientation is arctan((below - above) / (right - left)) across the ring. In both Weber
      angles a zero denominator gives +-90 degrees by the numerator's sign, and 0 / 0 gives 0.
    - Second derivatives use the kernel (1, -2, 1) and keep their sign.
    - Neighbourhoods extend into adjacent blocks, and the crop's border is replicated.
    - Covariances are normalised by the pixel count minus one.
    - Blocks have equal weights unless `block_weights` is given.
    """

    crop_size = 36

    def __init__(
        self,
        *,
        grid: int = 4,
        gamma: float = 34.0,
        weber_radius: int = 3,
        ridge: float = 1.0,
        block_weights: Sequence[float] | Sequence[Sequence[float]] | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.gamma = gamma
        self.weber_radius = weber_radius
        self.ridge = ridge
        self.block_weights = block_weights
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        extract = functools.partial(
            extract_cwgdd,
            grid=grid,
            gamma=check_number("gamma", self.gamma, 1),
            weber_radius=check_integer("weber_radius", self.weber_radius, 1, self.crop_size // 2),
            ridge=check_number("ridge", self.ridge, 1e-6),
            block_weights=self._check_block_weights(grid),
        )
        return Extractor(grid * grid * _FEATURES_PER_BLOCK, extract)

    def _check_block_weights(self, grid: int) -> NDArray[np.float32] | None:
        if self.block_weights is None:
            return None
        requirement = f"block_weights must be {grid * grid} finite numbers for a {grid}x{grid} grid"
        try:
            weights = np.asarray(self.block_weights, np.float32)
        except TypeError, ValueError:
            raise InputError(f"{requirement}, got {self.block_weights!r}") from None
        if weights.shape not in {(grid * grid,), (grid, grid)}:
            raise InputError(f"{requirement}, got shape {weights.shape}")
        if not np.isfinite(weights).all():
            raise InputError(f"{requirement}, got {self.block_weights!r}")
        return weights.ravel()


def extract_cwgdd(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    gamma: float,
    weber_radius: int,
    ridge: float,
    block_weights: NDArray[np.float32] | None,
) -> None:
    """Fill `out` (n, grid * grid * 45) from preprocessed `images` (n, size, size)."""
    blocks_per_image = grid * grid
    n_pixels = (images.shape[1] // grid) ** 2
    blocks = out.reshape(len(images), blocks_per_image, _FEATURES_PER_BLOCK)
    batch_size = max(BLOCK_BATCH_SIZE // blocks_per_image, 1)
    buffer = allocate_aligned((N_CHANNELS * images[:batch_size].size,), np.float32)
    for start in range(0, len(images), batch_size):
        batch = images[start : start + batch_size]
        block_features = blocks[start : start + batch_size].reshape(-1, _FEATURES_PER_BLOCK)
        channels = buffer[: N_CHANNELS * batch.size].reshape(N_CHANNELS, n_pixels, -1)
        compute_pixel_channels(batch, grid, weber_radius, gamma, channels)
        compute_log_covariances(channels, ridge, block_features)
    if block_weights is not None:
        blocks *= block_weights[:, None]
