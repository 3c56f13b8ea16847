"""All training images in one device buffer, sampled through batched similarity transforms."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recipes.data.pack import PackedDataset
from recipes.training.device import DEVICE, to_tensor

_LEVEL_COUNT = 4
_CHUNK_SIZE = 4096


def broadcast(values: Tensor) -> Tensor:
    """Reshape one value a sample to broadcast against images ``(n, 1, h, w)``."""
    return values.reshape(-1, 1, 1, 1)


class View(NamedTuple):
    """A square window on each of `n` images: mirrored first, and then turned clockwise.

    Every field has the shape ``(n, 1, 1, 1)``. `step` is source pixels per output pixel, `angle`
    is in radians, and `sign` is -1 for a mirrored view.
    """

    x: Tensor
    y: Tensor
    step: Tensor
    angle: Tensor
    sign: Tensor

    def map_to_source(self, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Convert offsets from the window's centre, in its pixels, to source coordinates."""
        cos, sin = self.angle.cos() * self.step, self.angle.sin() * self.step
        return self.x + (u * cos + v * sin) * self.sign, self.y + v * cos - u * sin

    def map_from_source(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Invert `map_to_source`."""
        cos, sin = self.angle.cos() / self.step, self.angle.sin() / self.step
        right, down = (x - self.x) * self.sign, y - self.y
        return right * cos - down * sin, right * sin + down * cos


def rotate_box_size(width: Tensor, height: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Return the size of the box round an ellipse of this size, once it is turned by `angle`."""
    cos, sin = angle.cos(), angle.sin()
    return (width * cos).hypot(height * sin), (height * cos).hypot(width * sin)


def make_pixel_grid(size: int) -> tuple[Tensor, Tensor]:
    """Return the horizontal and vertical offsets of pixel centres from a window's centre."""
    offsets = torch.arange(size, device=DEVICE) + (0.5 - size / 2)
    return offsets[None, None, None, :], offsets[None, None, :, None]


class ImageStore:
    """Grey images with their mipmaps. `extents` ``(n, 2)`` are their sizes in square pixels."""

    def __init__(self, dataset: PackedDataset) -> None:
        buffers, shapes = [], []
        indices = range(len(dataset.images))
        with ThreadPoolExecutor() as pool:
            for start in indices[::_CHUNK_SIZE]:
                images = dataset.decode(indices[start : start + _CHUNK_SIZE])
                levels = [level for mipmap in pool.map(_build_mipmap, images) for level in mipmap]
                shapes += [level.shape for level in levels]
                pixels = np.concatenate([level.ravel() for level in levels])
                buffers.append(torch.from_numpy(pixels).to(DEVICE))
        # Unlike `torch.cat`, this releases each buffer once it is copied.
        sizes = [len(buffer) for buffer in buffers]
        self._pixels = torch.empty(sum(sizes), dtype=torch.uint8, device=DEVICE)
        for chunk in self._pixels.split(sizes):
            chunk.copy_(buffers.pop(0))
        self._shapes = to_tensor(shapes, torch.int64)
        areas = self._shapes.prod(dim=1)
        self._offsets = areas.cumsum(0) - areas
        self.extents = to_tensor(dataset.images[["width", "height"]])

    def sample(self, image: Tensor, x: Tensor, y: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """Interpolate each `image` at the points `x`, `y`, which lie `step` pixels apart.

        Returns the values from 0 to 1, and each point's distance inside the image's border.
        """
        level = (step.log2() + 0.5).floor().clamp(0, _LEVEL_COUNT - 1).long()
        entry = broadcast(image) * _LEVEL_COUNT + level
        row_count, column_count = self._shapes[entry].unbind(-1)
        width, height = self.extents[broadcast(image)].unbind(-1)
        column = (x / width * column_count - 0.5).clamp(min=0).minimum(column_count - 1.001)
        row = (y / height * row_count - 0.5).clamp(min=0).minimum(row_count - 1.001)
        top_left = self._offsets[entry] + row.long() * column_count + column.long()

        def interpolate_row(index: Tensor) -> Tensor:
            return self._pixels[index].float().lerp(self._pixels[index + 1].float(), column.frac())

        upper, lower = interpolate_row(top_left), interpolate_row(top_left + column_count)
        margin = x.minimum(width - x).minimum(y.minimum(height - y))
        return upper.lerp(lower, row.frac()) / 255, margin


def _build_mipmap(image: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    levels = [image]
    while len(levels) < _LEVEL_COUNT:
        height, width = levels[-1].shape
        size = max(width // 2, 2), max(height // 2, 2)
        levels.append(np.asarray(cv2.resize(levels[-1], size, interpolation=cv2.INTER_AREA)))
    return levels
