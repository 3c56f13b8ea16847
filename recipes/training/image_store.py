"""All training images, sampled through batched similarity transforms."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from recipes.data.pack import LEVEL_COUNT, PackedDataset
from recipes.training.device import DEVICE, to_tensor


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
        # Only the last sums have the size of an image, if `u` is a row and `v` a column.
        return (self.x + u * cos * self.sign) + v * (sin * self.sign), (self.y - u * sin) + v * cos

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
        self._dataset = dataset
        self.extents = to_tensor(dataset.images[["width", "height"]])

    def sample(self, image: Tensor, x: Tensor, y: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """Interpolate each `image` at the points `x`, `y`, which lie `step` pixels apart.

        Returns the values from 0 to 1, and each point's distance inside the image's border.
        """
        levels = (step.log2() + 0.5).floor().clamp(0, LEVEL_COUNT - 1).int().flatten().tolist()
        stored = list(map(self._dataset.get_level, image.tolist(), levels, strict=True))
        shapes = to_tensor([level.shape for level in stored]).reshape(-1, 1, 1, 1, 2)
        row_count, column_count = shapes.unbind(-1)
        width, height = self.extents[broadcast(image)].unbind(-1)
        columns = (x * (column_count / width)).sub_(0.5).numpy(force=True)
        rows = (y * (row_count / height)).sub_(0.5).numpy(force=True)
        # OpenCV interpolates several times as fast as indexing a tensor does.
        values = np.empty(columns.shape, np.uint8)
        for level, (column,), (row,), (output,) in zip(stored, columns, rows, values, strict=True):
            cv2.remap(level, column, row, cv2.INTER_LINEAR, output, cv2.BORDER_REPLICATE)
        margin = x.minimum(width - x).minimum(y.minimum(height - y))
        return torch.from_numpy(values).to(DEVICE, torch.float32).div_(255), margin
