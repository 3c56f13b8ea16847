"""Localized gradient orientation histograms (HOG in the LBIF paper)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from headwise.checks import check_choice, check_integer
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid
from headwise.descriptors._neighbours import compute_gradients, quantize_directions

_SMOOTHING_KERNEL = (0.25, 0.5, 0.25)
_CLIP_VALUE = 0.2


class HOG(Descriptor):
    """A single SIFT-like histogram of gradient directions over the whole crop.

    An implementation of the localized gradient orientation histogram of Murphy-Chutorian, Doshi and
    Trivedi (2007), which the LBIF paper calls HOG. It is not Dalal and Triggs's descriptor.

    Each crop is resized to 32x32 and equalised. Pixels are binned by block (row-major) and gradient
    direction: 128 features by default. The histogram is smoothed along all three axes,
    L2-normalized, clipped at 0.2 and normalised again.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 4, 8 or 16.
    n_directions : int, default=8
        The number of gradient directions, evenly spaced over 360 degrees.
    votes : {"equal", "strength"}, default="equal"
        Whether each pixel has unit weight, or is weighted by its gradient magnitude.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices, which may differ from the original paper:

    - Gradients use the kernel (-1, 0, 1) and symmetric padding, and go to the nearest bin.
    - A pixel with zero gradient is not counted, so a constant crop gives zeros.
    - The smoothing kernel is (1, 2, 1) / 4, reflected at the grid's edge and circular over
      directions.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        grid: int = 4,
        n_directions: int = 8,
        votes: Literal["equal", "strength"] = "equal",
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.n_directions = n_directions
        self.votes = votes
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        n_directions = check_integer("n_directions", self.n_directions, 2, 64)
        votes = check_choice("votes", self.votes, ("equal", "strength"))
        extract = functools.partial(
            extract_hog,
            grid=grid,
            n_directions=n_directions,
            weight_by_magnitude=votes == "strength",
        )
        return Extractor(grid * grid * n_directions, extract)


def extract_hog(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    n_directions: int,
    weight_by_magnitude: bool,
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    gradient_x, gradient_y = compute_gradients(images.astype(np.float64))
    magnitude = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
    block_size = images.shape[1] // grid
    block_indices = np.arange(len(images) * grid * grid).reshape(-1, grid, grid)
    bins = n_directions * block_indices.repeat(block_size, axis=1).repeat(block_size, axis=2)
    bins += quantize_directions(gradient_x, gradient_y, n_directions)
    weights = magnitude if weight_by_magnitude else np.sign(magnitude)
    histograms = np.bincount(bins.ravel(), weights.ravel(), out.size)
    histograms = histograms.reshape(*block_indices.shape, n_directions)
    for axis, padding_mode in ((1, "reflect"), (2, "reflect"), (3, "wrap")):
        histograms = convolve1d(histograms, _SMOOTHING_KERNEL, axis, mode=padding_mode)
    normalized = _normalize_rows(histograms.reshape(out.shape))
    out[:] = _normalize_rows(np.minimum(normalized, _CLIP_VALUE))


def _normalize_rows(rows: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)
