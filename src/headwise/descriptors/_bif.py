"""Biologically inspired features (BIF)."""

import functools

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headwise.checks import check_integer
from headwise.descriptors import _hmax
from headwise.descriptors._base import Descriptor, Extractor

_ASPECT_RATIO = 0.3


class BIF(Descriptor):
    """Biologically inspired features, pooled by maximum and standard deviation.

    An implementation of the method of Guo, Mu, Fu and Huang (2009), with the filter sizes and
    pooling windows of the LBIF paper.

    Each crop is resized to 32x32, equalised, and convolved with real, anisotropic Gabor filters of
    16 sizes. Each of 8 bands takes the maximum over its two sizes, then the standard deviation in
    half-overlapping windows. Features are ordered by band, orientation and window (row-major):
    1,576 by default.

    Parameters
    ----------
    n_orientations : int, default=8
        The number of filter orientations, evenly spaced over 180 degrees. Each adds 197 features.
    n_jobs : int, default=1
        The number of threads; -1 uses all cores. The result does not depend on it.

    Notes
    -----
    Implementation choices, which differ from OpenCV's `face.BIF`:

    - Each filter has zero mean and unit L2 norm, and the absolute value of its response is used.
    - Windows lie entirely inside the crop. Borders use symmetric padding.
    """

    crop_size = 32

    def __init__(self, *, n_orientations: int = 8, n_jobs: int | None = 1) -> None:
        self.n_orientations = n_orientations
        self.n_jobs = n_jobs

    def _create_extractor(self) -> Extractor:
        n_orientations = check_integer("n_orientations", self.n_orientations, 1, 64)
        extract = functools.partial(
            extract_bif, spectra=_compute_filter_spectra(self.crop_size, n_orientations)
        )
        return Extractor(n_orientations * _hmax.count_all_windows(self.crop_size), extract)


def extract_bif(
    images: NDArray[np.uint8], out: NDArray[np.float32], *, spectra: NDArray[np.float32]
) -> None:
    """Fill `out` (n, orientations * 197) from preprocessed `images` (n, 32, 32)."""
    # Anisotropic filters are not separable. A symmetrically padded crop has period 2 * size, so
    # circular convolution by an FFT of that length is exact.
    size = images.shape[1]
    for image, features in zip(images, out, strict=True):
        spectrum = scipy.fft.rfft2(np.pad(image.astype(np.float32), (0, size), "symmetric"))
        rows = scipy.fft.ifft(spectrum * spectra, axis=2, overwrite_x=True)[:, :, :size]
        s1_layer = np.abs(scipy.fft.irfft(rows)[..., :size])
        c1_layer = np.maximum(s1_layer[::2], s1_layer[1::2])
        bands = zip(c1_layer, _hmax.STRIDES, strict=True)
        pooled = [_compute_window_std(maps, stride) for maps, stride in bands]
        features[:] = np.concatenate(pooled)


def _compute_window_std(maps: np.ndarray, stride: int) -> np.ndarray:
    window_size = _hmax.STRIDES_PER_WINDOW * stride
    windows = sliding_window_view(maps, (window_size, window_size), axis=(1, 2))
    return windows[:, ::stride, ::stride].reshape(-1, window_size**2).std(axis=1)


@functools.lru_cache(maxsize=8)
def _compute_filter_spectra(size: int, n_orientations: int) -> NDArray[np.float32]:
    """Return the spectra (16, n_orientations, 2 * size, size + 1); even filters make them real."""
    x = np.fft.ifftshift(np.arange(-size, size))
    y = x[:, None]
    angles = np.pi / n_orientations * np.arange(n_orientations)[:, None, None]
    parallel = x * np.cos(angles) + y * np.sin(angles)
    normal = y * np.cos(angles) - x * np.sin(angles)
    filters = []
    for filter_size, sigma, wavelength in zip(
        _hmax.FILTER_SIZES, _hmax.SIGMAS, _hmax.WAVELENGTHS, strict=True
    ):
        support = np.maximum(abs(x), abs(y)) <= filter_size // 2
        envelope = np.exp(-(parallel**2 + (_ASPECT_RATIO * normal) ** 2) / (2 * sigma**2))
        taps = envelope * np.cos(2 * np.pi * parallel / wavelength)
        taps = support * (taps - taps.mean(axis=(1, 2), keepdims=True, where=support))
        filters.append(taps / np.linalg.norm(taps, axis=(1, 2), keepdims=True))
    return np.fft.rfft2(filters).real.astype(np.float32)
