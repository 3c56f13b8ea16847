"""Neighbourhood operations and gradients on feature maps of shape (..., height, width).

Borders use symmetric padding. Directions increase from +x towards +y, which points down.
"""

import numpy as np
from numpy.typing import NDArray

FOUR_NEIGHBOURS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)], np.int64)
"""Offsets (x, y), clockwise from the top."""
EIGHT_NEIGHBOURS = np.array(
    [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)], np.int64
)
"""Offsets (x, y), clockwise from the top left."""


def shift_maps(maps: np.ndarray, offsets: NDArray[np.int64]) -> list[np.ndarray]:
    """Return, for each offset (x, y), a view of `maps` that holds each pixel's neighbour there."""
    margin = int(np.abs(offsets).max())
    height, width = maps.shape[-2:]
    padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(margin, margin)] * 2, "symmetric")
    return [padded[..., y : y + height, x : x + width] for x, y in (offsets + margin).tolist()]


def compute_gradients(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y responses of floating-point `maps` to the kernel (-1, 0, 1)."""
    above, right, below, left = shift_maps(maps, FOUR_NEIGHBOURS)
    return right - left, below - above


def compute_direction_bins(
    gradient_x: np.ndarray, gradient_y: np.ndarray, n_directions: int
) -> np.ndarray:
    """Return gradient directions as fractional bins, from -n_directions / 2 to n_directions / 2."""
    return np.arctan2(gradient_y, gradient_x) * (n_directions / (2 * np.pi))


def quantize_directions(
    gradient_x: np.ndarray, gradient_y: np.ndarray, n_directions: int
) -> np.ndarray:
    """Return the nearest direction bin of each float64 gradient, rounding ties up."""
    # Integer gradients often lie exactly on a bin edge. The epsilon makes those deterministic.
    bins = compute_direction_bins(gradient_x, gradient_y, n_directions) + (0.5 + 1e-9)
    return np.floor(bins).astype(np.intp) % n_directions
