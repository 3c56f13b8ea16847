"""Covariance of Gabor filter responses (CovGa)."""

import functools

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer, check_number
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid, stack_block_channels
from headwise.descriptors._covariance import compute_covariances
from headwise.descriptors._gabor import GaborBank, compute_gabor_energy, create_wiskott_bank
from headwise.descriptors._neighbours import FOUR_NEIGHBOURS, shift_maps


class CovGa(Descriptor):
    """Distances between the Gabor covariance matrices of the blocks in each row.

    A reconstruction of the method of Ma, Li, Chai and Shan (2014) from summaries of it. Its
    accuracy does not reproduce the published results.

    Each crop is resized to 32x32 and equalised. In each of 40 Gabor magnitude maps G, a pixel's
    features are x, y, its intensity, G, Gx, Gy, Gxx and Gyy. Every pair of blocks in a row
    contributes the affine-invariant distance between their covariance matrices. Features are
    ordered by scale, orientation, row and pair: 960 by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 2, 4, 8 or 16.
    n_scales : int, default=5
        The number of wavelengths, which start at 4 pixels and are half an octave apart.
    n_orientations : int, default=8
        The number of filter orientations, evenly spaced over 180 degrees.
    ridge : float, default=1.0
        The regularisation added to the diagonal of each covariance matrix; at least 1e-6.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices, and differences from the original:

    - The filter bank, the per-pixel features, the ridge and symmetric padding.
    - All pairs in a row are compared. Distances are unsigned, so mirror-image pairs alone could not
      distinguish left from right.
    - The original's supervised extension, a learned KISSME metric, is omitted.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        grid: int = 4,
        n_scales: int = 5,
        n_orientations: int = 8,
        ridge: float = 1.0,
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.n_scales = n_scales
        self.n_orientations = n_orientations
        self.ridge = ridge
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(check_integer("grid", self.grid, 2), self.crop_size)
        bank = create_wiskott_bank(
            check_integer("n_scales", self.n_scales, 1, 8),
            check_integer("n_orientations", self.n_orientations, 1, 64),
        )
        ridge = check_number("ridge", self.ridge, 1e-6)
        n_pairs = grid * (grid - 1) // 2
        extract = functools.partial(extract_covga, grid=grid, bank=bank, ridge=ridge)
        return Extractor(len(bank.radii) * bank.n_orientations * grid * n_pairs, extract)


def extract_covga(
    images: NDArray[np.uint8], out: NDArray[np.float32], *, grid: int, bank: GaborBank, ridge: float
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    energy = np.empty((len(bank.radii), bank.n_orientations, *images.shape[1:]), np.float32)
    left_blocks, right_blocks = np.triu_indices(grid, 1)
    for image, features in zip(images, out, strict=True):
        compute_gabor_energy(image, bank, energy)
        magnitude = np.sqrt(energy).reshape(-1, *image.shape)
        above, right, below, left = shift_maps(magnitude, FOUR_NEIGHBOURS)
        maps = [
            np.broadcast_to(image, magnitude.shape),
            magnitude,
            right - left,
            below - above,
            right + left - 2 * magnitude,
            below + above - 2 * magnitude,
        ]
        matrices = compute_covariances(stack_block_channels(maps, grid), ridge)
        block_rows = matrices.reshape(-1, grid, *matrices.shape[1:])
        # Whitening by one matrix reduces the generalised eigenproblem to a standard one.
        whitening = np.linalg.inv(np.linalg.cholesky(block_rows[:, :-1]))[:, left_blocks]
        eigenvalues = np.linalg.eigvalsh(whitening @ block_rows[:, right_blocks] @ whitening.mT)
        # Clip to the theoretical lower bound, which rounding can violate when `ridge` is small.
        min_eigenvalues = ridge / np.trace(block_rows, axis1=2, axis2=3)[:, left_blocks, None]
        log_eigenvalues = np.log(np.maximum(eigenvalues, min_eigenvalues))
        features[:] = np.linalg.norm(log_eigenvalues, axis=2).ravel()
