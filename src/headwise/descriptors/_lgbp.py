"""Local Gabor binary patterns (LGBP)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_choice, check_integer
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid
from headwise.descriptors._gabor import GaborBank, compute_gabor_energy, create_wiskott_bank
from headwise.descriptors._histograms import compute_block_histograms
from headwise.descriptors._lbp import compute_binary_patterns
from headwise.descriptors._neighbours import EIGHT_NEIGHBOURS

_PATTERNS = np.arange(256, dtype=np.uint8)
_IS_UNIFORM = np.bitwise_count(_PATTERNS ^ (_PATTERNS << 1 | _PATTERNS >> 7)) <= 2
_BIN_LOOKUP_TABLES = {
    "coarse": (_PATTERNS // 16).astype(np.uint16),
    "uniform": np.where(_IS_UNIFORM, _IS_UNIFORM.cumsum() - 1, _IS_UNIFORM.sum()).astype(np.uint16),
}


class LGBP(Descriptor):
    """Block-wise histograms of eight-neighbour local binary patterns in Gabor magnitude maps.

    An implementation of the general method that Ma, Zhang, Shan, Chen and Gao (2006) applied to
    head pose.

    Each crop is resized to 32x32, equalised, and convolved with 40 filters. Features are ordered by
    scale, orientation, block (row-major) and bin: 10,240 by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 4, 8 or 16.
    n_scales : int, default=5
        The number of wavelengths, which start at 4 pixels and are half an octave apart.
    n_orientations : int, default=8
        The number of filter orientations, evenly spaced over 180 degrees.
    bins : {"coarse", "uniform"}, default="coarse"
        "coarse" keeps a pattern's four most significant bits. "uniform" has a bin for each of the
        58 patterns with at most two bit transitions, and one bin for all other patterns.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices, which may differ from the original paper:

    - The grid, the bins and symmetric padding.
    - An envelope's standard deviation equals its wavelength, and it is truncated at three of them.
    - A pattern's bits, least significant first, run clockwise from the top left neighbour.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        grid: int = 4,
        n_scales: int = 5,
        n_orientations: int = 8,
        bins: Literal["coarse", "uniform"] = "coarse",
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.n_scales = n_scales
        self.n_orientations = n_orientations
        self.bins = bins
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        bank = create_wiskott_bank(
            check_integer("n_scales", self.n_scales, 1, 8),
            check_integer("n_orientations", self.n_orientations, 1, 64),
        )
        bin_lookup = _BIN_LOOKUP_TABLES[check_choice("bins", self.bins, _BIN_LOOKUP_TABLES)]
        n_bins = int(bin_lookup.max()) + 1
        extract = functools.partial(
            extract_lgbp, grid=grid, bank=bank, bin_lookup=bin_lookup, n_bins=n_bins
        )
        return Extractor(len(bank.radii) * bank.n_orientations * grid * grid * n_bins, extract)


def extract_lgbp(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    bank: GaborBank,
    bin_lookup: NDArray[np.uint16],
    n_bins: int,
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    # Binary patterns depend only on order, so squared magnitudes are sufficient.
    energy = np.empty((len(bank.radii), bank.n_orientations, *images.shape[1:]), np.float32)
    for image, features in zip(images, out, strict=True):
        compute_gabor_energy(image, bank, energy)
        labels = bin_lookup.take(compute_binary_patterns(energy, EIGHT_NEIGHBOURS))
        compute_block_histograms(labels, grid, n_bins, features)
