"""Single-thread timings of CWGDD and LBIF against vectorised NumPy, then of every descriptor.

Run as `python -m benchmarks.descriptors DIRECTORY`. Both implementations equalise with OpenCV, use
float32 and precompute their constant tables. Their outputs are compared before they are timed.
"""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import scipy.fft
from threadpoolctl import threadpool_limits

from benchmarks.pointing04 import DEFAULT_DIRECTORY, DESCRIPTOR_CLASSES, load_crops
from benchmarks.timing import measure_median_seconds
from headwise.descriptors import CWGDD, LBIF, Descriptor
from headwise.descriptors._hmax import FILTER_SIZES, SIGMAS, STRIDES, WAVELENGTHS

# Section 4.6 of the CWGDD paper: C++ on a 3.6 GHz Core i7.
PUBLISHED_MS = {"CWGDD": 0.79, "COG": 0.69, "IALDQP": 32.44, "WLD": 0.98, "CovGa": 96.79}

UPPER_INDICES = np.triu_indices(9)
UPPER_SCALE = np.where(UPPER_INDICES[0] == UPPER_INDICES[1], 1, np.sqrt(2)).astype(np.float32)
PIXEL_COORDINATES = np.mgrid[:36, :36].astype(np.float32)


def equalize_crops(crops: np.ndarray) -> np.ndarray:
    return np.array([cv2.equalizeHist(crop) for crop in crops], np.float32)


def compute_weber_angle(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    signed = np.where(denominator < 0, -numerator, numerator)
    return np.arctan2(signed, np.abs(denominator)) * np.float32(90 / np.pi) + 45


def compute_cwgdd_with_numpy(crops: np.ndarray) -> np.ndarray:
    """Compute CWGDD with whole-batch array operations and one `eigh` call for all blocks."""
    intensity = equalize_crops(crops)
    padded = np.pad(intensity, ((0, 0), (3, 3), (3, 3)), "edge")

    def shift(dx: int, dy: int) -> np.ndarray:
        return padded[:, 3 + dy : 39 + dy, 3 + dx : 39 + dx]

    def compute_deviation(difference: np.ndarray) -> np.ndarray:
        return 255 / (1 + np.exp(difference / -34))

    rows = sum(padded[:, :, k : k + 36] for k in range(7))
    columns = sum(padded[:, k : k + 36] for k in range(1, 6))
    ring = rows[:, :36] + rows[:, 6:] + columns[:, :, :36] + columns[:, :, 6:]
    tiles = intensity.reshape(-1, 4, 9, 4, 9)
    channels = np.stack(
        np.broadcast_arrays(
            PIXEL_COORDINATES[1],
            PIXEL_COORDINATES[0],
            intensity,
            compute_weber_angle(ring - 24 * intensity, intensity),
            compute_weber_angle(shift(0, 3) - shift(0, -3), shift(3, 0) - shift(-3, 0)),
            shift(-1, 0) + shift(1, 0) - 2 * intensity,
            shift(0, -1) + shift(0, 1) - 2 * intensity,
            compute_deviation(tiles - tiles.mean(axis=(2, 4), keepdims=True)).reshape(
                intensity.shape
            ),
            compute_deviation(intensity - intensity.mean(axis=(1, 2), keepdims=True)),
        ),
        axis=1,
    )
    blocks = channels.reshape(-1, 9, 4, 9, 4, 9).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 9, 81)
    blocks -= blocks.mean(axis=2, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(blocks @ blocks.mT / 80 + np.eye(9, dtype=np.float32))
    logarithms = (vectors * np.log(eigenvalues)[:, None]) @ vectors.mT
    return (logarithms[:, *UPPER_INDICES] * UPPER_SCALE).reshape(len(crops), -1)


@functools.cache
def compute_gabor_spectra() -> np.ndarray:
    """Return the spectra (16, 8, 64, 64); a symmetrically padded crop has period 64."""
    offsets = np.fft.fftfreq(64, 1 / 64)
    y, x = offsets[:, None], offsets
    angles = np.pi * np.arange(8)[:, None, None] / 8
    kernels = []
    for size, sigma, wavelength in zip(FILTER_SIZES, SIGMAS, WAVELENGTHS, strict=True):
        k = 2 * np.pi / wavelength
        support = np.maximum(abs(x), abs(y)) <= size // 2
        envelope = support * np.exp(-(x * x + y * y) / (2 * sigma**2)) / sigma**2
        wave = np.exp(1j * k * (x * np.cos(angles) + y * np.sin(angles)))
        kernels.append(envelope * (wave - np.exp(-((k * sigma) ** 2) / 2)))
    return np.fft.fft2(kernels).astype(np.complex64)


@functools.cache
def compute_bin_offsets(cell_size: int) -> np.ndarray:
    """Return, for each orientation and pixel, the index of its cell's first histogram bin."""
    n_cells = 32 // cell_size
    cells = np.arange(8 * n_cells**2).reshape(8, n_cells, n_cells)
    return 16 * cells.repeat(cell_size, axis=1).repeat(cell_size, axis=2)


def compute_lbif_with_numpy(crops: np.ndarray) -> np.ndarray:
    """Compute LBIF with one FFT and 128 inverse FFTs per crop, skipping the unused columns.

    The FFTs are SciPy's, which are faster than NumPy's.
    """
    features = []
    for intensity in equalize_crops(crops):
        spectra = scipy.fft.fft2(np.pad(intensity, (0, 32), "symmetric")) * compute_gabor_spectra()
        rows = scipy.fft.ifft(spectra, axis=3, overwrite_x=True)[..., :32]
        s1 = np.abs(scipy.fft.ifft(rows, axis=2, overwrite_x=True)[:, :, :32])
        c1 = np.maximum(s1[::2], s1[1::2])
        padded = np.pad(c1, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
        patterns = np.zeros(c1.shape, np.uint8)
        for bit, (top, left) in enumerate([(0, 1), (1, 2), (2, 1), (1, 0)]):
            patterns += (padded[..., top : top + 32, left : left + 32] >= c1) * np.uint8(2**bit)
        for band, cell_size in zip(patterns, STRIDES, strict=True):
            bin_offsets = compute_bin_offsets(cell_size)
            covered_size, n_cells = bin_offsets.shape[1], 32 // cell_size
            bins = bin_offsets + band[:, :covered_size, :covered_size]
            cells = np.bincount(bins.ravel(), minlength=8 * n_cells**2 * 16)
            cells = cells.reshape(8, n_cells, n_cells, 16)
            pairs = cells[:, 1:] + cells[:, :-1]
            features.append((pairs[:, :, 1:] + pairs[:, :, :-1]).ravel() / (2 * cell_size) ** 2)
    return np.concatenate(features, dtype=np.float32).reshape(len(crops), -1)


def resize_crops(source_crops: list[np.ndarray], size: int) -> np.ndarray:
    return np.array(
        [cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA) for crop in source_crops]
    )


def compare_with_numpy(
    descriptor: Descriptor,
    baseline: Callable[[np.ndarray], np.ndarray],
    source_crops: list[np.ndarray],
    calls: int,
    target_speedup: int,
) -> None:
    crops = resize_crops(source_crops, descriptor.crop_size)
    name = type(descriptor).__name__
    difference = np.abs(descriptor.transform(crops) - baseline(crops)).mean()
    if not difference < 1e-3:
        raise SystemExit(f"{name} and its NumPy version differ by {difference:.2g} on average")
    seconds = measure_median_seconds(
        {"numpy": lambda: baseline(crops), "headwise": lambda: descriptor.transform(crops)},
        calls=calls,
    )
    numpy_ms, headwise_ms = (1000 * seconds[side] / len(crops) for side in ("numpy", "headwise"))
    print(
        f"{name:<6}{len(crops):>6}{numpy_ms:>10.3f}{headwise_ms:>10.3f}"
        f"{numpy_ms / headwise_ms:>9.1f}x{target_speedup:>7}x"
    )


def time_descriptor(descriptor: Descriptor, source_crops: list[np.ndarray]) -> None:
    crops = resize_crops(source_crops, descriptor.crop_size)
    name = type(descriptor).__name__
    batch_seconds = measure_median_seconds({name: lambda: descriptor.transform(crops)}, rounds=7)[
        name
    ]
    single_seconds = measure_median_seconds(
        {name: lambda: descriptor.transform(crops[:1])}, calls=5
    )[name]
    print(
        f"{name:<8}{descriptor.n_features_out:>7}{1000 * batch_seconds / len(crops):>10.3f}"
        f"{1000 * single_seconds:>10.3f}{PUBLISHED_MS.get(name, ''):>11}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory",
        nargs="?",
        type=Path,
        default=DEFAULT_DIRECTORY,
        help="the Pointing'04 directory",
    )
    source_crops = load_crops(parser.parse_args().directory).labelled[::4][:256]
    cv2.setNumThreads(1)
    print("Milliseconds per crop")
    print(f"{'crops':>12}{'NumPy':>10}{'headwise':>10}{'speed-up':>10}{'target':>8}")
    with threadpool_limits(1):
        compare_with_numpy(
            CWGDD(), compute_cwgdd_with_numpy, source_crops, calls=1, target_speedup=10
        )
        compare_with_numpy(
            CWGDD(), compute_cwgdd_with_numpy, source_crops[:1], calls=100, target_speedup=4
        )
        compare_with_numpy(
            LBIF(), compute_lbif_with_numpy, source_crops[::4], calls=1, target_speedup=12
        )
        compare_with_numpy(
            LBIF(), compute_lbif_with_numpy, source_crops[:1], calls=20, target_speedup=12
        )
        print(f"\n{'features':>15}{'64 crops':>10}{'1 crop':>10}{'published':>11}")
        for descriptor_class in DESCRIPTOR_CLASSES:
            time_descriptor(descriptor_class(), source_crops[::4])


if __name__ == "__main__":
    main()
