"""Float64 reference implementations of CWGDD and LBIF, which share no code with the package.

Each function takes one crop of the descriptor's input size.
"""

import math

import numpy as np
from scipy.signal import convolve2d

HMAX_SIGMA_AND_WAVELENGTH = {
    5: (2.0, 2.5), 7: (2.8, 3.5), 9: (3.6, 4.6), 11: (4.5, 5.6),
    13: (5.4, 6.8), 15: (6.3, 7.9), 17: (7.3, 9.1), 19: (8.2, 10.3),
    21: (9.2, 11.5), 23: (10.2, 12.7), 25: (11.3, 14.1), 27: (12.3, 15.4),
    29: (13.4, 16.8), 31: (14.6, 18.2), 33: (15.8, 19.7), 35: (17.0, 21.2),
}  # fmt: skip


def equalize_histogram(crop):
    cumulative_counts = np.cumsum(np.bincount(crop.ravel(), minlength=256))
    min_value_count = cumulative_counts[crop.min()]
    if min_value_count == crop.size:
        return crop.astype(float)
    # OpenCV uses float32 here, which determines how exact halves are rounded.
    scale = np.float32(255) / np.float32(crop.size - min_value_count)
    return np.rint((cumulative_counts[crop] - min_value_count).astype(np.float32) * scale).astype(
        float
    )


def compute_weber_angle(numerator, denominator):
    if denominator == 0:
        return 45 + 45 * np.sign(numerator)
    return math.degrees(math.atan(numerator / denominator)) / 2 + 45


def compute_cwgdd(crop, grid=4, gamma=34.0, weber_radius=3, ridge=1.0):
    image = equalize_histogram(crop)
    radius, block_size, image_mean = weber_radius, 36 // grid, image.mean()
    offsets = range(-radius, radius + 1)
    ring = [(dx, dy) for dx in offsets for dy in offsets if max(abs(dx), abs(dy)) == radius]

    def get_intensity(x, y):
        return image[min(max(y, 0), 35), min(max(x, 0), 35)]

    def compute_pixel_features(x, y, block_mean):
        centre = get_intensity(x, y)
        return [
            x,
            y,
            centre,
            compute_weber_angle(
                sum(get_intensity(x + dx, y + dy) - centre for dx, dy in ring), centre
            ),
            compute_weber_angle(
                get_intensity(x, y + radius) - get_intensity(x, y - radius),
                get_intensity(x + radius, y) - get_intensity(x - radius, y),
            ),
            get_intensity(x - 1, y) - 2 * centre + get_intensity(x + 1, y),
            get_intensity(x, y - 1) - 2 * centre + get_intensity(x, y + 1),
            255 / (1 + math.exp(-(centre - block_mean) / gamma)),
            255 / (1 + math.exp(-(centre - image_mean) / gamma)),
        ]

    features = []
    for top in range(0, 36, block_size):
        for left in range(0, 36, block_size):
            mean = image[top : top + block_size, left : left + block_size].mean()
            pixels = [
                compute_pixel_features(x, y, mean)
                for y in range(top, top + block_size)
                for x in range(left, left + block_size)
            ]
            eigenvalues, vectors = np.linalg.eigh(np.cov(pixels, rowvar=False) + ridge * np.eye(9))
            log = vectors @ np.diag(np.log(eigenvalues)) @ vectors.T
            features += [
                log[i, j] * (1 if i == j else math.sqrt(2)) for i in range(9) for j in range(i, 9)
            ]
    return np.array(features)


def compute_gabor_magnitude(image, size, angle, filter_bank):
    if filter_bank == "hmax":
        envelope_sigma, wavelength = HMAX_SIGMA_AND_WAVELENGTH[size]
        k = 2 * math.pi / wavelength
        sigma = k * envelope_sigma
    else:
        scale = (size - 5) // 2
        k = 2 ** (-(scale + 2) / 2) * math.pi
        sigma = 2 * math.pi
    radius = size // 2
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    envelope = k**2 / sigma**2 * np.exp(-(k**2) * (x**2 + y**2) / (2 * sigma**2))
    wave = np.exp(1j * k * (x * math.cos(angle) + y * math.sin(angle))) - math.exp(-(sigma**2) / 2)
    return np.abs(convolve2d(np.pad(image, radius, "symmetric"), envelope * wave, "valid"))


def compute_lbif(crop, filter_bank="hmax", n_orientations=8):
    image = equalize_histogram(crop)
    features = []
    for band in range(8):
        window = 6 + 2 * band
        for orientation in range(n_orientations):
            angle = orientation * math.pi / n_orientations
            c1 = np.maximum(
                compute_gabor_magnitude(image, 5 + 4 * band, angle, filter_bank),
                compute_gabor_magnitude(image, 7 + 4 * band, angle, filter_bank),
            )
            padded = np.pad(c1, 1, "symmetric")
            neighbours = [padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]]
            patterns = sum((neighbour >= c1) * 2**bit for bit, neighbour in enumerate(neighbours))
            for top in range(0, 32 - window + 1, window // 2):
                for left in range(0, 32 - window + 1, window // 2):
                    window_patterns = patterns[top : top + window, left : left + window]
                    features.extend(np.bincount(window_patterns.ravel(), minlength=16) / window**2)
    return np.array(features)
