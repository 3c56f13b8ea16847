"""Local biologically inspired features (LBIF)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_choice, check_integer
from headwise.descriptors import _hmax
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._gabor import (
    GaborBank,
    compute_gabor_energy,
    compute_half_octave_wavelengths,
    create_gabor_bank,
)
from headwise.descriptors._histograms import compute_window_histograms
from headwise.descriptors._lbp import compute_binary_patterns
from headwise.descriptors._neighbours import FOUR_NEIGHBOURS

_N_PATTERNS = 2 ** len(FOUR_NEIGHBOURS)
_STRIDES = np.array(_hmax.STRIDES, np.int64)

_LITERAL_WAVELENGTHS = compute_half_octave_wavelengths(len(_hmax.FILTER_SIZES))
# The envelope's standard deviation and the wavelength for each filter size, in pixels.
_BANK_PARAMETERS = {
    "hmax": (_hmax.SIGMAS, _hmax.WAVELENGTHS),
    # With sigma = 2 pi in equation 2, the standard deviation equals the wavelength.
    "literal": (_LITERAL_WAVELENGTHS, _LITERAL_WAVELENGTHS),
}


class LBIF(Descriptor):
    """Local biologically inspired features, up to the S2 layer.

    An implementation of Ma, Chai and Wang, "A novel feature descriptor based on biologically
    inspired feature for head pose estimation", Neurocomputing, 2013.

    Each crop is resized to 32x32 and equalised. S1 holds the magnitudes of Gabor filters of 16
    sizes, and C1 their maximum over the two sizes of each of 8 bands. S2 holds histograms of
    four-neighbour local binary patterns in 197 windows. Features are ordered by band, orientation,
    window (row-major) and bin: 25,216 by default. `make_lbif_c2` and `make_slbif` add the learned
    C2 layer.

    Parameters
    ----------
    filter_bank : {"hmax", "literal"}, default="hmax"
        The source of the filters' standard deviations and wavelengths: the table that HMAX models
        use for the same sizes, or the paper's equation 3.
    n_orientations : int, default=8
        The number of filter orientations, evenly spaced over 180 degrees. Each adds 3,152
        features.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Details that the paper leaves unspecified, and differences from it:

    - Over 16 scales, equation 3 reaches a wavelength of 724 pixels, which is nearly constant within
      a kernel. The default bank keeps the kernel of equation 2 and takes each standard deviation
      and wavelength from the HMAX table.
    - The literal bank uses sigma = 2 pi, which the paper does not specify.
    - Filters and patterns both use symmetric padding.
    - A pattern's bits, least significant first, are the neighbours above, right, below and left.
    - Windows start at the top left corner and lie entirely inside the crop, which gives the counts
      of the paper's Table 2.
    """

    crop_size = 32

    def __init__(
        self,
        *,
        filter_bank: Literal["hmax", "literal"] = "hmax",
        n_orientations: int = 8,
        n_jobs: int | None = 1,
    ) -> None:
        self.filter_bank = filter_bank
        self.n_orientations = n_orientations
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        bank_name = check_choice("filter_bank", self.filter_bank, _BANK_PARAMETERS)
        n_orientations = check_integer("n_orientations", self.n_orientations, 1, 64)
        n_windows = _hmax.count_all_windows(self.crop_size)
        bank = _create_filter_bank(bank_name, n_orientations)
        extract = functools.partial(extract_lbif, bank=bank)
        return Extractor(n_orientations * n_windows * _N_PATTERNS, extract)


def extract_lbif(images: NDArray[np.uint8], out: NDArray[np.float32], *, bank: GaborBank) -> None:
    """Fill `out` (n, orientations * 3152) from preprocessed `images` (n, 32, 32)."""
    # Maxima and binary patterns depend only on order, so squared magnitudes are sufficient.
    c1_layer = np.empty((len(_STRIDES), bank.n_orientations, *images.shape[1:]), np.float32)
    for image, s2_layer in zip(images, out, strict=True):
        compute_gabor_energy(image, bank, c1_layer)
        patterns = compute_binary_patterns(c1_layer, FOUR_NEIGHBOURS)
        compute_window_histograms(
            patterns, _STRIDES, _hmax.STRIDES_PER_WINDOW, _N_PATTERNS, s2_layer
        )


@functools.lru_cache(maxsize=8)
def _create_filter_bank(bank_name: str, n_orientations: int) -> GaborBank:
    return create_gabor_bank(_hmax.FILTER_SIZES, *_BANK_PARAMETERS[bank_name], n_orientations)
