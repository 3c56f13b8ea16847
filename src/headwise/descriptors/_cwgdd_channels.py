"""The nine per-pixel features of CWGDD (equations 1 to 8 of the paper)."""

import functools
import math

import numpy as np
from numba import float32, float64, int64, uint8
from numpy.typing import NDArray

from headwise.descriptors._compile import (
    allocate_aligned,
    declare_input,
    declare_output,
    jit_kernel,
    jit_subroutine,
)

N_CHANNELS = 9
_X, _Y, _INTENSITY, _EXCITATION, _ORIENTATION, _XX, _YY, _LOCAL, _GLOBAL = range(N_CHANNELS)

# The polynomial in t^2 for arctan(t) / 2t on [0, 1], in degrees, highest power first (equation 4).
# This Chebyshev interpolant is accurate to float32 precision and, unlike math.atan, vectorises.
_HALF_ARCTAN_COEFFICIENTS = tuple(
    np.polynomial.Chebyshev.interpolate(
        lambda ratio_squared: (
            np.degrees(np.arctan(np.sqrt(ratio_squared))) / np.sqrt(ratio_squared) / 2
        ),
        8,
        (0, 1),
    )
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


def compute_pixel_channels(
    images: NDArray[np.uint8], grid: int, radius: int, gamma: float, out: NDArray[np.float32]
) -> None:
    """Fill `out` (9, pixels per block, n * grid * grid) from `images` (n, size, size)."""
    _pixel_channel_kernel(images, grid, radius, gamma, _compute_exp_table(gamma), out)


def compute_weber_excitation(images: NDArray[np.uint8], radius: int) -> NDArray[np.float32]:
    """Return the Weber excitation of each pixel, from 0 to 90 (equations 2 and 4)."""
    n_images, size, _ = images.shape
    channels = np.empty((N_CHANNELS, size * size, n_images), np.float32)
    compute_pixel_channels(images, grid=1, radius=radius, gamma=1.0, out=channels)
    return channels[_EXCITATION].T.reshape(images.shape)


@functools.lru_cache(maxsize=8)
def _compute_exp_table(gamma: float) -> NDArray[np.float64]:
    """Tabulate exp(-intensity / gamma), so equations 6 and 7 need no `exp` call per pixel."""
    return np.exp(-np.arange(256) / gamma)


@jit_kernel(
    declare_input(uint8, 3),
    int64,
    int64,
    float64,
    declare_input(float64, 1),
    declare_output(float32, 3),
)
def _pixel_channel_kernel(
    images: np.ndarray, grid: int, radius: int, gamma: float, exp_table: np.ndarray, out: np.ndarray
) -> None:
    block_size = images.shape[1] // grid
    n_blocks = out.shape[2]
    patches = _extract_padded_blocks(images, grid, radius)
    block_mean_exp, image_mean_exp = _compute_mean_exponentials(patches, grid, radius, gamma)
    ring_sum = allocate_aligned((n_blocks,), np.float32)
    pixel_exp = np.empty(n_blocks)
    ring_size, two = np.float32(8 * radius), np.float32(2)
    for row in range(block_size):
        for column in range(block_size):
            pixel = row * block_size + column
            y, x = row + radius, column + radius
            top, bottom, left, right = y - radius, y + radius, x - radius, x + radius
            for block in range(n_blocks):
                ring_sum[block] = -ring_size * patches[y, x, block]
            for step in range(2 * radius):
                for block in range(n_blocks):
                    ring_sum[block] += (
                        patches[top, left + step, block] + patches[top + step, right, block]
                    ) + (patches[bottom, right - step, block] + patches[bottom - step, left, block])
            # One loop per channel: LLVM vectorises only loops that need few alias checks.
            # x and y are relative to the block, because covariance is invariant to an offset.
            for block in range(n_blocks):
                out[_X, pixel, block] = column
            for block in range(n_blocks):
                out[_Y, pixel, block] = row
            for block in range(n_blocks):
                out[_INTENSITY, pixel, block] = patches[y, x, block]
            for block in range(n_blocks):
                out[_EXCITATION, pixel, block] = _compute_weber_angle(
                    ring_sum[block], patches[y, x, block]
                )
            for block in range(n_blocks):
                out[_ORIENTATION, pixel, block] = _compute_weber_angle(
                    patches[bottom, x, block] - patches[top, x, block],
                    patches[y, right, block] - patches[y, left, block],
                )
            for block in range(n_blocks):
                neighbour_sum = patches[y, x - 1, block] + patches[y, x + 1, block]
                out[_XX, pixel, block] = neighbour_sum - two * patches[y, x, block]
            for block in range(n_blocks):
                neighbour_sum = patches[y - 1, x, block] + patches[y + 1, x, block]
                out[_YY, pixel, block] = neighbour_sum - two * patches[y, x, block]
            for block in range(n_blocks):
                pixel_exp[block] = exp_table[np.uint8(patches[y, x, block])]
            for block in range(n_blocks):
                out[_LOCAL, pixel, block] = 255 / (1 + pixel_exp[block] * block_mean_exp[block])
            for block in range(n_blocks):
                out[_GLOBAL, pixel, block] = 255 / (1 + pixel_exp[block] * image_mean_exp[block])


@jit_subroutine
def _extract_padded_blocks(images: np.ndarray, grid: int, margin: int) -> np.ndarray:
    """Return each block with a margin, as (row, column, block), replicating the image border."""
    n_images, size, _ = images.shape
    block_size = size // grid
    patch_size = block_size + 2 * margin
    n_blocks = n_images * grid * grid
    padded_size = size + 2 * margin
    padded = np.empty((n_images, padded_size, padded_size), np.uint8)
    for image_index in range(n_images):
        for y in range(padded_size):
            row = min(max(y - margin, 0), size - 1)
            for x in range(margin):
                padded[image_index, y, x] = images[image_index, row, 0]
                padded[image_index, y, margin + size + x] = images[image_index, row, size - 1]
            for x in range(np.uint64(size)):
                padded[image_index, y, np.uint64(margin) + x] = images[image_index, row, x]
    pixels = padded.reshape(padded.size)
    block_offsets = np.empty(n_blocks, np.uint64)
    for block in range(n_blocks):
        image_index, grid_index = divmod(block, grid * grid)
        top, left = grid_index // grid * block_size, grid_index % grid * block_size
        block_offsets[block] = (image_index * padded_size + top) * padded_size + left
    patches = allocate_aligned((patch_size, patch_size, n_blocks), np.float32)
    for y in range(patch_size):
        for x in range(patch_size):
            offset = np.uint64(y * padded_size + x)
            for block in range(n_blocks):
                patches[y, x, block] = pixels[block_offsets[block] + offset]
    return patches


@jit_subroutine
def _compute_mean_exponentials(
    patches: np.ndarray, grid: int, margin: int, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return exp(block mean / gamma) and exp(image mean / gamma) for each block."""
    patch_size, _, n_blocks = patches.shape
    sums = np.zeros(n_blocks)
    for y in range(margin, patch_size - margin):
        for x in range(margin, patch_size - margin):
            for block in range(n_blocks):
                sums[block] += patches[y, x, block]
    scale = 1 / (gamma * (patch_size - 2 * margin) ** 2)
    block_mean_exp, image_mean_exp = np.empty(n_blocks), np.empty(n_blocks)
    blocks_per_image = grid * grid
    for first_block in range(0, n_blocks, blocks_per_image):
        total = 0.0
        for block in range(first_block, first_block + blocks_per_image):
            total += sums[block]
            block_mean_exp[block] = math.exp(sums[block] * scale)
        for block in range(first_block, first_block + blocks_per_image):
            image_mean_exp[block] = math.exp(total * scale / blocks_per_image)
    return block_mean_exp, image_mean_exp


@jit_subroutine
def _compute_weber_angle(numerator: np.float32, denominator: np.float32) -> np.float32:
    """Map arctan(numerator / denominator) of integer values to 0..90, treating 0 / 0 as 0."""
    abs_numerator, abs_denominator = abs(numerator), abs(denominator)
    ratio = min(abs_numerator, abs_denominator) / max(abs_numerator, abs_denominator, np.float32(1))
    ratio_squared = ratio * ratio
    polynomial = np.float32(0)
    for coefficient in _HALF_ARCTAN_COEFFICIENTS:
        polynomial = polynomial * ratio_squared + coefficient
    midpoint = np.float32(45)
    is_steep = abs_numerator > abs_denominator
    angle = midpoint - polynomial * ratio if is_steep else polynomial * ratio
    is_negative = (numerator < 0) != (denominator < 0)
    return midpoint - angle if is_negative else midpoint + angle
