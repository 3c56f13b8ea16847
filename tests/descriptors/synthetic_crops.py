"""Seeded synthetic crops for the descriptor tests."""

import numpy as np
from scipy.ndimage import gaussian_filter

CROP_PATTERNS = ["smooth", "noise", "flat", "black", "white", "saturated", "step", "dot"]


def make_smooth_crops(count, size, seed=0):
    """Return low-pass noise with a little white noise, which resembles a face's spectrum."""
    rng = np.random.default_rng(seed)
    blobs = gaussian_filter(rng.normal(size=(count, size, size)), (0, 2, 2))
    return np.clip(128 + 300 * blobs + rng.normal(0, 3, blobs.shape), 0, 255).astype(np.uint8)


def make_pattern_crop(pattern, size):
    smooth = make_smooth_crops(1, size)[0]
    y, x = np.mgrid[:size, :size]
    return {
        "smooth": smooth,
        "noise": np.random.default_rng(1).integers(0, 256, (size, size)),
        "flat": np.full((size, size), 93),
        "black": np.zeros((size, size)),
        "white": np.full((size, size), 255),
        "saturated": np.clip(4 * (smooth.astype(int) - 96), 0, 255),
        "step": np.where(x < 13, 0, 255),
        "dot": np.where((x == 11) & (y == 6), 255, 0),
    }[pattern].astype(np.uint8)


def make_labelled_crops(count_per_class, seed=0):
    """Return crops of three classes and their labels. Each blends a class template with noise."""
    labels = np.tile([0, 1, 2], count_per_class)
    templates = make_smooth_crops(3, 32, seed=100)[labels]
    crops = 0.8 * templates + 0.2 * make_smooth_crops(len(labels), 32, seed)
    return crops.astype(np.uint8), labels
