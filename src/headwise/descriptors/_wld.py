"""Weber local descriptor (WLD)."""

import functools

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid
from headwise.descriptors._cwgdd_channels import compute_weber_excitation
from headwise.descriptors._histograms import compute_block_histograms
from headwise.descriptors._neighbours import compute_gradients, quantize_directions


class WLD(Descriptor):
    """Block-wise joint histograms of Weber excitation and gradient direction.

    An implementation of the method of Chen et al. (2010), from the CWGDD paper's equations and the
    standard histogram layout.

    Each crop is resized to 32x32 and equalised. A pixel's excitation is the arctangent of the
    summed differences from its 8 neighbours divided by its intensity. Features are ordered by block
    (row-major), excitation segment, direction and bin within the segment: 1,152 by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 4, 8 or 16.
    n_directions : int, default=4
        The number of gradient directions, evenly spaced over 360 degrees (the original's T).
    n_segments : int, default=6
        The number of equal segments of the excitation range (M).
    n_bins : int, default=3
        The number of bins per segment (S).
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices:

    - Bins are fixed between -90 and 90 degrees, and segments have equal weights.
    - The excitation at zero intensity is the limit: 90 degrees, or 0 if all neighbours are zero.
    - A pixel with zero gradient goes to the first direction bin. Borders use symmetric padding.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        grid: int = 4,
        n_directions: int = 4,
        n_segments: int = 6,
        n_bins: int = 3,
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.n_directions = n_directions
        self.n_segments = n_segments
        self.n_bins = n_bins
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        n_directions = check_integer("n_directions", self.n_directions, 1, 32)
        n_segments = check_integer("n_segments", self.n_segments, 1, 32)
        n_bins = check_integer("n_bins", self.n_bins, 1, 32)
        extract = functools.partial(
            extract_wld, grid=grid, n_directions=n_directions, n_segments=n_segments, n_bins=n_bins
        )
        return Extractor(grid * grid * n_segments * n_directions * n_bins, extract)


def extract_wld(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    n_directions: int,
    n_segments: int,
    n_bins: int,
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    n_levels = n_segments * n_bins
    excitation = compute_weber_excitation(images, radius=1).astype(np.float64)
    # At 0 and +-45 degrees a ratio of integers can lie on a bin edge. The epsilon rounds it up.
    level = np.minimum((excitation + 1e-5) * (n_levels / 90), n_levels - 1).astype(np.intp)
    segment, segment_bin = np.divmod(level, n_bins)
    direction = quantize_directions(*compute_gradients(images.astype(np.float64)), n_directions)
    labels = (segment * n_directions + direction) * n_bins + segment_bin
    compute_block_histograms(labels, grid, n_levels * n_directions, out)
