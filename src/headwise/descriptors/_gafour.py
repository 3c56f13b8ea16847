"""Gabor and Fourier features of image rows (GaFour)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_choice, check_integer
from headwise.descriptors._base import Descriptor, Extractor
from headwise.descriptors._gabor import compute_half_octave_wavelengths


class GaFour(Descriptor):
    """Fourier coefficients of the Gabor magnitudes of each row, which measure its asymmetry.

    A reconstruction of the method of Ma, Shan, Chen and Gao (2008) from a summary of it. Its
    accuracy does not reproduce the published results. The LBIF paper calls it GF, and GFFF after
    LDA.

    Each crop is resized to 32x32 and equalised. Each row is convolved with five 1-D Gabor filters,
    and the magnitudes are Fourier-transformed. Features are ordered by scale and row, with the real
    parts of frequencies 0 to 15 before the imaginary parts of 1 to 16: 5,120 by default. Mirroring
    the crop preserves the real parts and negates the imaginary ones.

    Parameters
    ----------
    n_scales : int, default=5
        The number of wavelengths, which start at 4 pixels and are half an octave apart.
    parts : {"both", "odd"}, default="both"
        "odd" keeps only the imaginary parts, which measure the asymmetry.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices:

    - An envelope has a standard deviation of half the wavelength, is truncated at three standard
      deviations and sums to 1. Each filter has zero mean. Borders use symmetric padding.
    - The transform is orthonormal, with its origin at the row's centre, so that a symmetric row
      has no imaginary part.
    """

    crop_size = 32

    def __init__(
        self, *, n_scales: int = 5, parts: Literal["both", "odd"] = "both", n_jobs: int | None = 1
    ) -> None:
        self.n_scales = n_scales
        self.parts = parts
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        n_scales = check_integer("n_scales", self.n_scales, 1, 8)
        filters = _create_row_filters(self.crop_size, n_scales)
        parts = check_choice("parts", self.parts, ("both", "odd"))
        fourier_basis = _create_fourier_basis(self.crop_size, parts)
        extract = functools.partial(extract_gafour, filters=filters, fourier_basis=fourier_basis)
        return Extractor(len(filters) * self.crop_size * fourier_basis.shape[1], extract)


def extract_gafour(
    images: NDArray[np.uint8],
    out: NDArray[np.float32],
    *,
    filters: NDArray[np.complex64],
    fourier_basis: NDArray[np.float32],
) -> None:
    """Fill `out` (n, n_features) from preprocessed `images` (n, size, size)."""
    magnitudes = np.abs(images[:, None].astype(np.complex64) @ filters)
    out[:] = (magnitudes @ fourier_basis).reshape(out.shape)


@functools.lru_cache(maxsize=8)
def _create_row_filters(size: int, n_scales: int) -> NDArray[np.complex64]:
    """Return the convolution matrices (n_scales, size, size), symmetric padding included."""
    matrices = []
    for wavelength in compute_half_octave_wavelengths(n_scales):
        sigma = wavelength / 2
        radius = round(3 * sigma)
        x = np.arange(-radius, radius + 1)
        envelope = np.exp(-0.5 * (x / sigma) ** 2)
        taps = envelope / envelope.sum() * np.exp(2j * np.pi * x / wavelength)
        impulses = np.pad(np.eye(size), ((0, 0), (radius, radius)), "symmetric")
        matrices.append([np.convolve(row, taps - taps.mean(), "valid") for row in impulses])
    return np.array(matrices, np.complex64)


@functools.cache
def _create_fourier_basis(size: int, parts: str) -> NDArray[np.float32]:
    """Return the matrix that maps a row to the requested `parts` of its Fourier transform."""
    phases = 2 * np.pi / size * np.outer(np.arange(size) - (size - 1) / 2, range(size // 2 + 1))
    even, odd = np.cos(phases[:, :-1]), -np.sin(phases[:, 1:])
    fourier_basis = odd if parts == "odd" else np.hstack([even, odd])
    return (fourier_basis / np.sqrt(size)).astype(np.float32)
