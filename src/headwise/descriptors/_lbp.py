"""Local binary patterns (equations 6 and 7 of the LBIF paper)."""

import numpy as np
from numba import float32, int64, uint16
from numpy.typing import NDArray

from headwise.descriptors._compile import declare_input, declare_output, jit_kernel
from headwise.descriptors._simd import LANE_COUNT, broadcast_scalar, load, store, where_positive


def compute_binary_patterns(
    maps: NDArray[np.float32], offsets: NDArray[np.int64]
) -> NDArray[np.uint16]:
    """Return the local binary pattern of each pixel of `maps` (..., 32, 32).

    Bit k is set if the neighbour at `offsets[k]` (x, y; each -1, 0 or 1) is greater than or equal
    to the pixel. Borders are replicated.
    """
    patterns = np.empty(maps.shape, np.uint16)
    assert maps.shape[-2:] == (LANE_COUNT, LANE_COUNT)
    shape = -1, LANE_COUNT, LANE_COUNT
    _binary_pattern_kernel(maps.reshape(shape), offsets, patterns.reshape(shape))
    return patterns


@jit_kernel(declare_input(float32, 3), declare_input(int64, 2), declare_output(uint16, 3))
def _binary_pattern_kernel(maps: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    size = LANE_COUNT
    padded = np.empty((size + 2, size + 2), np.float32)
    all_bits = broadcast_scalar(np.float32((1 << len(offsets)) - 1))
    for map_index in range(len(maps)):
        for y in range(size + 2):
            row = min(max(y - 1, 0), size - 1)
            store(padded, (y, 1), load(maps, (map_index, row, 0)))
            padded[y, 0], padded[y, size + 1] = maps[map_index, row, 0], maps[map_index, row, -1]
        for y in range(size):
            centres, patterns = load(maps, (map_index, y, 0)), all_bits
            for bit in range(len(offsets)):
                neighbours = load(padded, (y + 1 + offsets[bit, 1], 1 + offsets[bit, 0]))
                bit_value = broadcast_scalar(np.float32(1 << bit))
                patterns -= where_positive(centres - neighbours, bit_value)
            store(out, (map_index, y, 0), patterns)
