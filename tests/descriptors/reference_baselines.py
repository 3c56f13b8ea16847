"""Float64 reference implementations of the baselines, which share no code with the package.

Each function takes one 32x32 crop.
"""

import itertools
import math

import numpy as np
import scipy.linalg
from descriptors.reference_papers import (
    HMAX_SIGMA_AND_WAVELENGTH,
    compute_weber_angle,
    equalize_histogram,
)
from scipy.signal import convolve2d, fftconvolve

NEIGHBOUR_OFFSETS = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]


def get_pixel(image, x, y):
    return image[min(max(y, 0), 31), min(max(x, 0), 31)]


def compute_gradient(image, x, y):
    return get_pixel(image, x + 1, y) - get_pixel(image, x - 1, y), get_pixel(
        image, x, y + 1
    ) - get_pixel(image, x, y - 1)


def quantize_direction(dx, dy, n_directions):
    degrees = round(math.degrees(math.atan2(dy, dx)), 8)
    return math.floor(degrees * n_directions / 360 + 0.5) % n_directions


def iter_block_pixels(grid):
    """Yield the pixel coordinates (x, y) of each block."""
    block_size = 32 // grid
    for top, left in itertools.product(range(0, 32, block_size), repeat=2):
        yield [(left + x, top + y) for y in range(block_size) for x in range(block_size)]


def compute_histogram(labels, n_bins):
    return np.bincount(labels, minlength=n_bins) / len(labels)


def iter_gabor_magnitudes(image, n_scales, n_orientations):
    sigma = 2 * math.pi
    for scale, orientation in itertools.product(range(n_scales), range(n_orientations)):
        k, angle = math.pi / 2 / math.sqrt(2) ** scale, math.pi * orientation / n_orientations
        radius = round(3 * sigma / k)
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        envelope = k**2 / sigma**2 * np.exp(-(k**2) * (x**2 + y**2) / (2 * sigma**2))
        wave = np.exp(1j * k * (x * math.cos(angle) + y * math.sin(angle)))
        kernel = envelope * (wave - math.exp(-(sigma**2) / 2))
        yield np.abs(fftconvolve(np.pad(image, radius, "symmetric"), kernel, "valid"))


def compute_pixels(crop):
    return equalize_histogram(crop).ravel()


def compute_cog(crop, grid=4, n_directions=8, ridge=1.0):
    image, n_channels = equalize_histogram(crop), 3 + n_directions

    def compute_pixel_features(x, y):
        dx, dy = compute_gradient(image, x, y)
        lower_bin, fraction = divmod(math.atan2(dy, dx) * n_directions / (2 * math.pi), 1)
        magnitudes = np.zeros(n_directions)
        magnitudes[int(lower_bin) % n_directions] += (1 - fraction) * math.hypot(dx, dy)
        magnitudes[int(lower_bin + 1) % n_directions] += fraction * math.hypot(dx, dy)
        return [x, y, image[y, x], *magnitudes]

    features = []
    for block in iter_block_pixels(grid):
        covariance = np.cov([compute_pixel_features(*pixel) for pixel in block], rowvar=False)
        eigenvalues, vectors = np.linalg.eigh(covariance + ridge * np.eye(n_channels))
        log = vectors @ np.diag(np.log(eigenvalues)) @ vectors.T
        features += [
            log[i, j] * (1 if i == j else 2**0.5)
            for i in range(n_channels)
            for j in range(i, n_channels)
        ]
    return features


def compute_ialdqp(crop, grid=4, blur=1.0, foreground="ellipse"):
    def blur_crop(sigma):
        radius = int(4 * sigma + 0.5)
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        gaussian = np.exp(-(x**2 + y**2) / (2 * sigma**2))
        return convolve2d(
            np.pad(equalize_histogram(crop), radius, "symmetric"),
            gaussian / gaussian.sum(),
            "valid",
        )

    lines = blur_crop(blur) - 0.98 * blur_crop(1.6 * blur) < 0
    if foreground == "ellipse":
        y, x = np.mgrid[:32, :32]
        lines &= (x - 15.5) ** 2 + (y - 15.5) ** 2 <= 16**2
    return [
        compute_histogram([2 * lines[y, x] + get_pixel(lines, x + dx, y + dy) for x, y in block], 4)
        for dx, dy in NEIGHBOUR_OFFSETS
        for block in iter_block_pixels(grid)
    ]


def compute_covga(crop, grid=4, n_scales=5, n_orientations=8, ridge=1.0):
    image, features = equalize_histogram(crop), []
    for magnitude in iter_gabor_magnitudes(image, n_scales, n_orientations):
        padded = np.pad(magnitude, 1, "edge")
        left, right = padded[1:-1, :-2], padded[1:-1, 2:]
        above, below = padded[:-2, 1:-1], padded[2:, 1:-1]
        first_order = [right - left, below - above]
        maps = np.dstack(
            [
                image,
                magnitude,
                *first_order,
                left - 2 * magnitude + right,
                above - 2 * magnitude + below,
            ]
        )
        matrices = [
            np.cov([[x, y, *maps[y, x]] for x, y in block], rowvar=False) + ridge * np.eye(8)
            for block in iter_block_pixels(grid)
        ]
        for row in range(grid):
            for a, b in itertools.combinations(matrices[row * grid : (row + 1) * grid], 2):
                features.append(math.sqrt(sum(np.log(scipy.linalg.eigvalsh(a, b)) ** 2)))
    return features


def compute_wld(crop, grid=4, n_directions=4, n_segments=6, n_bins=3):
    image, n_levels = equalize_histogram(crop), n_segments * n_bins
    counts = np.zeros((grid * grid, n_segments, n_directions, n_bins))
    for index, block in enumerate(iter_block_pixels(grid)):
        for x, y in block:
            differences = sum(
                get_pixel(image, x + dx, y + dy) - image[y, x] for dx, dy in NEIGHBOUR_OFFSETS
            )
            fraction = compute_weber_angle(differences, image[y, x]) / 90
            level = min(int(round(fraction * n_levels, 9)), n_levels - 1)
            direction = quantize_direction(*compute_gradient(image, x, y), n_directions)
            counts[index, level // n_bins, direction, level % n_bins] += 1 / len(block)
    return counts


def compute_gafour(crop, n_scales=5, parts="both"):
    features = []
    for scale in range(n_scales):
        k = math.pi / 2 / math.sqrt(2) ** scale
        radius = round(3 * math.pi / k)
        x = np.arange(-radius, radius + 1)
        gaussian = np.exp(-(x**2) / (2 * (math.pi / k) ** 2))
        taps = gaussian / gaussian.sum() * np.exp(1j * k * x)
        for row in equalize_histogram(crop):
            compute_response = np.convolve(
                np.pad(row, radius, "symmetric"), taps - taps.mean(), "valid"
            )
            phase_shift = np.exp(2j * math.pi * np.arange(32) * 31 / 64)
            spectrum = np.fft.fft(abs(compute_response), norm="ortho") * phase_shift
            if parts == "both":
                features.extend(spectrum.real[:16])
            features.extend(spectrum.imag[1:17])
    return features


def compute_hog(crop, grid=4, n_directions=8, votes="equal"):
    image = equalize_histogram(crop)
    counts = np.zeros((grid, grid, n_directions))
    for y, x in itertools.product(range(32), repeat=2):
        dx, dy = compute_gradient(image, x, y)
        if dx or dy:
            cell = y * grid // 32, x * grid // 32, quantize_direction(dx, dy, n_directions)
            counts[cell] += 1 if votes == "equal" else math.hypot(dx, dy)
    if not counts.any():
        return counts
    padded = np.pad(
        np.pad(counts, [(1, 1), (1, 1), (0, 0)], "edge"), [(0, 0), (0, 0), (1, 1)], "wrap"
    )
    smooth = sum(
        2 ** (i, j, k).count(1) * padded[i : i + grid, j : j + grid, k : k + n_directions]
        for i, j, k in itertools.product(range(3), repeat=3)
    )
    clipped = np.minimum(smooth / np.linalg.norm(smooth), 0.2)
    return clipped / np.linalg.norm(clipped)


def compute_lgbp(crop, grid=4, n_scales=5, n_orientations=8, bins="coarse"):
    def count_transitions(pattern):
        bits = f"{pattern:08b}"
        return sum(bits[k] != bits[k - 1] for k in range(8))

    uniform = [pattern for pattern in range(256) if count_transitions(pattern) <= 2]
    if bins == "coarse":
        bin_lookup = [pattern // 16 for pattern in range(256)]
    else:
        bin_lookup = [
            uniform.index(pattern) if pattern in uniform else 58 for pattern in range(256)
        ]
    features = []
    for magnitude in iter_gabor_magnitudes(equalize_histogram(crop), n_scales, n_orientations):
        padded = np.pad(magnitude, 1, "edge")
        patterns = sum(
            2**bit * (padded[1 + dy : 33 + dy, 1 + dx : 33 + dx] >= magnitude)
            for bit, (dx, dy) in enumerate(NEIGHBOUR_OFFSETS)
        )
        for block in iter_block_pixels(grid):
            features.append(
                compute_histogram(
                    [bin_lookup[patterns[y, x]] for x, y in block], max(bin_lookup) + 1
                )
            )
    return features


def compute_bif(crop, n_orientations=8):
    def compute_response(size, angle):
        sigma, wavelength = HMAX_SIGMA_AND_WAVELENGTH[size]
        radius = size // 2
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        u, v = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
        kernel = np.exp(-(u**2 + 0.09 * v**2) / (2 * sigma**2)) * np.cos(2 * np.pi * u / wavelength)
        kernel -= kernel.mean()
        padded = np.pad(equalize_histogram(crop), radius, "symmetric")
        return np.abs(fftconvolve(padded, kernel / np.linalg.norm(kernel), "valid"))

    features = []
    for band, orientation in itertools.product(range(8), range(n_orientations)):
        angle, window = math.pi * orientation / n_orientations, 6 + 2 * band
        c1 = np.maximum(
            compute_response(5 + 4 * band, angle), compute_response(7 + 4 * band, angle)
        )
        for top, left in itertools.product(range(0, 33 - window, window // 2), repeat=2):
            features.append(c1[top : top + window, left : left + window].std())
    return features
