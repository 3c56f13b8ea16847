"""Local binary patterns (equations 6 and 7 of the LBIF paper)."""

import numpy as np
from numba import float32, int64, uint16
from numpy.typing import NDArray

from headwise.descriptors._compile import declare_input, declare_output, jit_kernel


def compute_binary_patterns(
    maps: NDArray[np.float32], offsets: NDArray[np.int64]
) -> NDArray[np.uint16]:
    """Return the local binary pattern of each pixel of `maps` (..., size, size).

    Bit k is set if the neighbour at `offsets[k]` (x, y; each -1, 0 or 1) is greater than or equal
    to the pixel. Borders are replicated.
    """
    patterns = np.empty(maps.shape, np.uint16)
    size = maps.shape[-1]
    _binary_pattern_kernel(maps.reshape(-1, size, size), offsets, patterns.reshape(-1, size, size))
    return patterns


@jit_kernel(declare_input(float32, 3), declare_input(int64, 2), declare_output(uint16, 3))
def _binary_pattern_kernel(maps: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    size = maps.shape[1]
    padded_size = size + 2
    # Padding turns the comparisons with each neighbour into one flat, vectorisable loop.
    padded = np.empty((padded_size, padded_size), np.float32)
    values = padded.reshape(padded_size * padded_size)
    patterns = np.empty(size * padded_size - 2, np.uint16)
    centres = values[padded_size + 1 :]
    for map_index in range(len(maps)):
        for y in range(padded_size):
            row = min(max(y - 1, 0), size - 1)
            for x in range(size):
                padded[y, x + 1] = maps[map_index, row, x]
            padded[y, 0], padded[y, size + 1] = padded[y, 1], padded[y, size]
        patterns.fill(0)
        for k in range(len(offsets)):
            neighbours = values[(1 + offsets[k, 1]) * padded_size + 1 + offsets[k, 0] :]
            bit = np.uint16(1 << k)
            for pixel in range(len(patterns)):
                patterns[pixel] |= bit if neighbours[pixel] >= centres[pixel] else np.uint16(0)
        for y in range(size):
            for x in range(size):
                out[map_index, y, x] = patterns[np.uint64(y * padded_size + x)]
