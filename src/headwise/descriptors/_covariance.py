"""Batched covariance matrices of image blocks, and their matrix logarithms.

Blocks lie along the last axis of every array and are processed in SIMD groups of `LANE_COUNT`.
A block's result does not depend on the other blocks of its group.
"""

import math

import numpy as np
from numba import float32, float64
from numpy.typing import NDArray

from headwise.descriptors._compile import (
    allocate_aligned,
    declare_input,
    declare_output,
    jit_kernel,
    jit_subroutine,
)
from headwise.descriptors._simd import (
    LANE_COUNT,
    any_positive,
    broadcast_scalar,
    copysign,
    load,
    sqrt,
    store,
    where_positive,
)

BLOCK_BATCH_SIZE = 128
"""Blocks per kernel call: amortises the call overhead and still fits in the CPU cache."""

# Two columns are treated as orthogonal if their squared cosine is below this value.
_SQUARED_COSINE_TOLERANCE = 1e-5**2
_MAX_SWEEPS = 30
# Each accumulator stays in registers for this many pixels.
_PIXELS_PER_PASS = 9


def count_triangle_entries(n_channels: int) -> int:
    """Return the number of independent entries of a symmetric matrix of order `n_channels`."""
    return n_channels * (n_channels + 1) // 2


def compute_covariances(channels: NDArray[np.float32], ridge: float) -> NDArray[np.float64]:
    """Return sample covariance + ridge * I, (n_blocks, d, d), of (d, n_pixels, n_blocks)."""
    n_channels, _, n_blocks = channels.shape
    matrices = np.empty((n_blocks, n_channels, n_channels))
    _covariance_kernel(_pad_blocks(channels), ridge, matrices)
    return matrices


def compute_log_covariances(
    channels: NDArray[np.float32], ridge: float, out: NDArray[np.float32]
) -> None:
    """Fill `out` (n_blocks, d(d+1)/2) from `channels` (d, n_pixels, n_blocks).

    Each row is the row-major upper triangle of log(sample covariance + ridge * I). Off-diagonal
    entries are multiplied by sqrt(2), so that Euclidean distance equals log-Euclidean distance.

    One-sided Jacobi rotations orthogonalise the columns of the Cholesky factor, which yields the
    eigenvectors scaled by the square roots of their eigenvalues. The factor's condition number is
    the square root of the matrix's, so float32 is sufficient for this step, the most expensive one.
    """
    _log_covariance_kernel(_pad_blocks(channels), ridge, out)


def _pad_blocks(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Append all-zero blocks until their number is a multiple of `LANE_COUNT`."""
    n_channels, n_pixels, n_blocks = channels.shape
    if n_blocks % LANE_COUNT == 0:
        return np.ascontiguousarray(channels)
    padded = np.zeros((n_channels, n_pixels, n_blocks + -n_blocks % LANE_COUNT), np.float32)
    padded[..., :n_blocks] = channels
    return padded


@jit_kernel(declare_input(float32, 3), float64, declare_output(float64, 3))
def _covariance_kernel(channels: np.ndarray, ridge: float, out: np.ndarray) -> None:
    for first_block in range(0, len(out), LANE_COUNT):
        upper = _accumulate_covariances(channels, first_block, ridge)
        for lane in range(min(LANE_COUNT, len(out) - first_block)):
            for i in range(len(upper)):
                for j in range(len(upper)):
                    out[first_block + lane, i, j] = upper[min(i, j), max(i, j), lane]


@jit_kernel(declare_input(float32, 3), float64, declare_output(float32, 2))
def _log_covariance_kernel(channels: np.ndarray, ridge: float, out: np.ndarray) -> None:
    for first_block in range(0, len(out), LANE_COUNT):
        columns = _compute_cholesky_columns(_accumulate_covariances(channels, first_block, ridge))
        eigenvalues = _orthogonalize_columns(columns)
        _vectorize_logarithm(columns, eigenvalues, out[first_block : first_block + LANE_COUNT])


@jit_subroutine
def _accumulate_covariances(channels: np.ndarray, first_block: int, ridge: float) -> np.ndarray:
    """Return the upper triangles (d, d, lanes) of the SIMD group starting at `first_block`."""
    n_channels, n_pixels, _ = channels.shape
    sums = allocate_aligned((n_channels, LANE_COUNT), np.float64)
    products = allocate_aligned((n_channels, n_channels, LANE_COUNT), np.float64)
    sums.fill(0)
    products.fill(0)
    # The one-pass formula is accurate here, because float32 values are accumulated in float64.
    pixels = allocate_aligned((n_channels, _PIXELS_PER_PASS, LANE_COUNT), np.float64)
    for start in range(0, n_pixels, _PIXELS_PER_PASS):
        for i in range(n_channels):
            total = load(sums, (i, 0))
            for k in range(_PIXELS_PER_PASS):
                if start + k < n_pixels:
                    value = load(channels, (i, start + k, first_block))
                else:
                    value = broadcast_scalar(np.float32(0))
                store(pixels, (i, k, 0), value)
                total += value
            store(sums, (i, 0), total)
        for i in range(n_channels):
            for j in range(i, n_channels):
                total = load(products, (i, j, 0))
                for k in range(_PIXELS_PER_PASS):
                    total += load(pixels, (i, k, 0)) * load(pixels, (j, k, 0))
                store(products, (i, j, 0), total)
    for i in range(n_channels):
        means = load(sums, (i, 0)) / n_pixels
        for j in range(i, n_channels):
            scatter = load(products, (i, j, 0)) - means * load(sums, (j, 0))
            store(products, (i, j, 0), scatter * (1 / (n_pixels - 1)) + (ridge if i == j else 0.0))
    return products


@jit_subroutine
def _compute_cholesky_columns(upper: np.ndarray) -> np.ndarray:
    """Return the Cholesky factor as (column, row, lanes), overwriting `upper`."""
    n_channels = len(upper)
    columns = allocate_aligned((n_channels, n_channels, LANE_COUNT), np.float32)
    for k in range(n_channels):
        inverse_pivot = 1 / sqrt(load(upper, (k, k, 0)))
        for i in range(k):
            store(columns, (k, i, 0), broadcast_scalar(0.0))
        for i in range(k, n_channels):
            entry = load(upper, (k, i, 0)) * inverse_pivot
            store(upper, (k, i, 0), entry)
            store(columns, (k, i, 0), entry)
        for i in range(k + 1, n_channels):
            for j in range(i, n_channels):
                outer_product = load(upper, (k, i, 0)) * load(upper, (k, j, 0))
                store(upper, (i, j, 0), load(upper, (i, j, 0)) - outer_product)
    return columns


@jit_subroutine
def _orthogonalize_columns(columns: np.ndarray) -> np.ndarray:
    """Apply Jacobi rotations to `columns` in place, and return their final squared norms."""
    n_channels = len(columns)
    squared_norms = allocate_aligned((n_channels, LANE_COUNT), np.float32)
    for _ in range(_MAX_SWEEPS):
        # Recompute the norms in each sweep: their incremental updates suffer from cancellation.
        for p in range(n_channels):
            squared_norm = broadcast_scalar(np.float32(0))
            for i in range(n_channels):
                squared_norm += load(columns, (p, i, 0)) * load(columns, (p, i, 0))
            store(squared_norms, (p, 0), squared_norm)
        converged = True
        # Pairs with equal p + q share no column, so the CPU can pipeline their rotations.
        for pair_sum in range(1, 2 * n_channels - 2):
            for p in range(max(pair_sum - n_channels + 1, 0), (pair_sum + 1) // 2):
                q = pair_sum - p
                dot = broadcast_scalar(np.float32(0))
                for i in range(n_channels):
                    dot += load(columns, (p, i, 0)) * load(columns, (q, i, 0))
                squared_norm_p, squared_norm_q = (
                    load(squared_norms, (p, 0)),
                    load(squared_norms, (q, 0)),
                )
                excess = dot * dot - _SQUARED_COSINE_TOLERANCE * squared_norm_p * squared_norm_q
                if not any_positive(excess):
                    continue
                converged = False
                half_difference = 0.5 * (squared_norm_q - squared_norm_p)
                hypotenuse = sqrt(half_difference * half_difference + dot * dot)
                tangent = dot / (half_difference + copysign(hypotenuse, half_difference))
                # Converged lanes get the exact identity rotation while other lanes still iterate.
                tangent = where_positive(excess, tangent)
                cosine = 1 / sqrt(1 + tangent * tangent)
                sine = tangent * cosine
                store(squared_norms, (p, 0), squared_norm_p - tangent * dot)
                store(squared_norms, (q, 0), squared_norm_q + tangent * dot)
                for i in range(n_channels):
                    left, right = load(columns, (p, i, 0)), load(columns, (q, i, 0))
                    store(columns, (p, i, 0), cosine * left - sine * right)
                    store(columns, (q, i, 0), sine * left + cosine * right)
        if converged:
            break
    return squared_norms


@jit_subroutine
def _vectorize_logarithm(columns: np.ndarray, eigenvalues: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (lanes, d(d+1)/2) with the upper triangles of V log(eigenvalues) V^T."""
    n_channels = len(columns)
    coefficients = np.zeros((n_channels, LANE_COUNT), np.float32)
    for k in range(n_channels):
        for lane in range(len(out)):
            coefficients[k, lane] = math.log(eigenvalues[k, lane]) / eigenvalues[k, lane]
    entries = allocate_aligned((out.shape[1], LANE_COUNT), np.float32)
    entry_index = 0
    for i in range(n_channels):
        for j in range(i, n_channels):
            entry = broadcast_scalar(np.float32(0))
            for k in range(n_channels):
                entry += (
                    load(coefficients, (k, 0)) * load(columns, (k, i, 0)) * load(columns, (k, j, 0))
                )
            store(entries, (entry_index, 0), entry * (1.0 if i == j else math.sqrt(2)))
            entry_index += 1
    for lane in range(len(out)):
        for entry_index in range(len(entries)):
            out[lane, entry_index] = entries[entry_index, lane]
