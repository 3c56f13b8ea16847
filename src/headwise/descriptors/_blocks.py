"""Division of square feature maps into a grid of blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer
from headwise.errors import InputError


def check_grid(grid: Any, size: int) -> int:
    """Return `grid` if it divides `size` into blocks of at least 2x2 pixels, or raise."""
    blocks_per_side = check_integer("grid", grid, 1, size // 2)
    if size % blocks_per_side:
        raise InputError(f"grid must divide the crop size of {size} pixels, got {grid}")
    return blocks_per_side


def stack_block_channels(maps: list[np.ndarray], grid: int) -> NDArray[np.float32]:
    """Rearrange feature maps into the input layout of `compute_covariances`.

    Each map has shape (n, size, size). The result has shape (2 + len(maps), pixels per block,
    n * grid * grid), and its first two channels are each pixel's x and y within its block.
    """
    n_images, size, _ = maps[0].shape
    block_size = size // grid
    channels = np.empty((2 + len(maps), block_size, block_size, n_images, grid, grid), np.float32)
    channels[0] = np.arange(block_size).reshape(block_size, 1, 1, 1)
    channels[1] = np.arange(block_size).reshape(block_size, 1, 1, 1, 1)
    for channel, values in zip(channels[2:], maps, strict=True):
        channel[:] = values.reshape(n_images, grid, block_size, grid, block_size).transpose(
            2, 4, 0, 1, 3
        )
    return channels.reshape(len(channels), block_size * block_size, -1)
