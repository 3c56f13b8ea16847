"""Normalised histograms of pixel labels in square windows."""

import numpy as np
from numba import float32, int64, uint16
from numpy.typing import NDArray

from headwise.descriptors._compile import declare_input, declare_output, jit_kernel


def count_windows(size: int, cell_size: int, cells_per_window: int) -> int:
    """Return the number of windows, at a stride of one cell, that fit in a square map."""
    return (size // cell_size - cells_per_window + 1) ** 2


def compute_block_histograms(
    labels: np.ndarray, grid: int, n_bins: int, out: NDArray[np.float32]
) -> None:
    """Fill contiguous `out` with one histogram per block of `labels` (..., size, size)."""
    size = labels.shape[-1]
    maps = np.ascontiguousarray(labels, np.uint16).reshape(1, -1, size, size)
    cell_sizes = np.array([size // grid], np.int64)
    compute_window_histograms(maps, cell_sizes, 1, n_bins, out.reshape(-1))


@jit_kernel(
    declare_input(uint16, 4), declare_input(int64, 1), int64, int64, declare_output(float32, 1)
)
def compute_window_histograms(
    labels: np.ndarray, cell_sizes: np.ndarray, cells_per_window: int, n_bins: int, out: np.ndarray
) -> None:
    """Fill `out` from `labels` (n_bands, n_maps, size, size), whose values are below `n_bins`.

    A window has `cells_per_window` cells per side, and `cell_sizes` gives each band's cell size in
    pixels. `out` is ordered by band, map, window (row-major) and bin. Each histogram sums to 1.
    """
    n_bands, n_maps, size, _ = labels.shape
    out_offset = 0
    for band in range(n_bands):
        cell_size = cell_sizes[band]
        n_cells = size // cell_size
        n_windows = n_cells - cells_per_window + 1
        area = np.float32((cells_per_window * cell_size) ** 2)
        cell_counts = np.empty((n_cells, n_cells * n_bins), np.int32)
        window_counts = np.empty(n_windows * n_bins, np.int32)
        for map_index in range(n_maps):
            # Count each pixel once, in its cell, and then sum the cells of each window.
            cell_counts.fill(0)
            for y in range(n_cells * cell_size):
                row_counts, row_labels = cell_counts[y // cell_size], labels[band, map_index, y]
                for x in range(cell_size):
                    # Adjacent pixels often share a bin. Interleaving the cells avoids a
                    # store-to-load dependency on it.
                    for column in range(n_cells):
                        label = row_labels[np.uint64(column * cell_size + x)]
                        row_counts[np.uint64(column * n_bins + label)] += 1
            for top in range(n_windows):
                window_counts.fill(0)
                for row_offset in range(cells_per_window):
                    for column_offset in range(cells_per_window):
                        for k in range(len(window_counts)):
                            cell_bin = np.uint64(column_offset * n_bins + k)
                            window_counts[k] += cell_counts[top + row_offset, cell_bin]
                for k in range(len(window_counts)):
                    out[np.uint64(out_offset + k)] = np.float32(window_counts[k]) / area
                out_offset += len(window_counts)
