"""Image abstraction and local directional quaternary patterns (IA-LDQP)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from headwise.checks import check_choice, check_number
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._blocks import check_grid
from headwise.descriptors._histograms import compute_block_histograms
from headwise.descriptors._neighbours import EIGHT_NEIGHBOURS, shift_maps

_N_CODES = 4
_SIGMA_RATIO = 1.6
# Below 1, so that smooth shading is not detected as a line.
_LINE_THRESHOLD = 0.98


class IALDQP(Descriptor):
    """Histograms of quaternary patterns in a line abstraction of the head.

    A substitute for the method of Han, Lee and Yang (2014), based on its outline in the CWGDD
    paper. The pattern is not the original's, so its accuracy says little about that method.

    Each crop is resized to 32x32 and equalised, and a difference of Gaussians detects dark lines.
    For each of its 8 neighbours, a pixel has the code 2 * (pixel on a line) + (neighbour on a
    line). Features are ordered by neighbour (clockwise from top left), block (row-major) and code:
    512 by default.

    Parameters
    ----------
    grid : int, default=4
        The number of blocks per side: 1, 2, 4, 8 or 16.
    blur : float, default=1.0
        The narrower Gaussian's standard deviation, in pixels.
    foreground : {"ellipse", "all"}, default="ellipse"
        The region in which lines are detected: the inscribed ellipse, or the whole crop.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices, and differences from the original:

    - An elliptical mask replaces the original's head segmentation.
    - The crop is equalised, as for every descriptor; the original has no illumination correction.
    - A pixel is on a line if blur(s) < 0.98 blur(1.6 s). Borders use symmetric padding.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        grid: int = 4,
        blur: float = 1.0,
        foreground: Literal["ellipse", "all"] = "ellipse",
        n_jobs: int | None = 1,
    ) -> None:
        self.grid = grid
        self.blur = blur
        self.foreground = foreground
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        grid = check_grid(self.grid, self.crop_size)
        blur = check_number("blur", self.blur, 0.3, self.crop_size)
        centre_offsets = np.arange(self.crop_size) - (self.crop_size - 1) / 2
        foreground = np.hypot(centre_offsets, centre_offsets[:, None]) <= self.crop_size / 2
        if check_choice("foreground", self.foreground, ("ellipse", "all")) == "all":
            foreground[:] = True
        extract = functools.partial(extract_ialdqp, grid=grid, blur=blur, foreground=foreground)
        return Extractor(len(EIGHT_NEIGHBOURS) * grid * grid * _N_CODES, extract)


def extract_ialdqp(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    grid: int,
    blur: float,
    foreground: NDArray[np.bool_],
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    narrow_blur = gaussian_filter(images, blur, output=np.float64, axes=(1, 2))
    wide_blur = gaussian_filter(images, _SIGMA_RATIO * blur, output=np.float64, axes=(1, 2))
    line_mask = ((narrow_blur < _LINE_THRESHOLD * wide_blur) & foreground).astype(np.uint16)
    neighbour_masks = shift_maps(line_mask, EIGHT_NEIGHBOURS)
    codes = np.stack([2 * line_mask + neighbour for neighbour in neighbour_masks], axis=1)
    compute_block_histograms(codes, grid, _N_CODES, out)
