"""`geometry.crops.crop_faces` as ONNX operators.

Each step mirrors that function, including where it rounds to 8 bits: a quantised network can turn
a difference of one grey level into a few tenths of a degree. Two-element vectors are (y, x).
"""

import numpy as np

from headwise.geometry import CropSpec
from headwise.onnx_export.builder import Tensor, where

# The sampling steps, in pixels, above which the patch is halved once more.
_HALVING_THRESHOLDS = 2.0 ** np.arange(1, 24)


def crop_faces(image: Tensor, xywh: Tensor, spec: CropSpec) -> Tensor:
    """Return uint8 crops ``(n, 1, size, size)`` of a grey `image` for float64 boxes, n >= 1."""

    def crop_face(index: Tensor) -> Tensor:
        box = xywh.take(index).reshape(4)
        side = spec.scale * box.take([2]).maximum(box.take([3]))
        corner = box.take([1, 0]) + (box.take([3, 2]) - side) / 2
        return _crop_square(image, corner, side, spec.size)

    box_count = xywh.get_shape().take([0])
    return image.graph.add_loop(box_count, crop_face, [1, spec.size, spec.size])


def _crop_square(image: Tensor, corner: Tensor, side: Tensor, size: int) -> Tensor:
    sample_count = 2 * size
    step = side / sample_count
    margin = step + 2
    image_shape = image.get_shape().astype(np.float64)
    start = _floor(corner - margin).maximum(0).minimum(image_shape - 1)
    stop = _ceil(corner + side + margin).maximum(start + 1).minimum(image_shape)
    patch = image.apply("Slice", start.astype(np.int64), stop.astype(np.int64), [0, 1])

    patch_shape = stop - start
    shorter_side = patch_shape.take([0]).minimum(patch_shape.take([1]))
    is_halved = (step > _HALVING_THRESHOLDS) & (shorter_side > _HALVING_THRESHOLDS - 1)
    level = is_halved.astype(np.float32).sum(axis=0).astype(np.int64)
    patch = _halve_repeatedly(patch.astype(np.float32), level)
    reduction = step.promote(np.append(1, _HALVING_THRESHOLDS)).take(level)
    step = step / reduction
    origin = (corner - start) / reduction + (step - 1) / 2

    # The mean is taken in float64, because a float32 sum of 8-bit values is inexact above 2**24.
    mean = patch.sum(axis=1).astype(np.float64).sum(axis=0) / _count_elements(patch)
    border_value = mean.astype(np.float32).apply("Round")
    offsets = step * np.arange(sample_count)
    samples = _interpolate_linearly(patch, origin.take([1]) + offsets, border_value, axis=1)
    samples = _interpolate_linearly(samples, origin.take([0]) + offsets, border_value, axis=0)
    crop = _average_blocks(samples.apply("Round"), level.promote([2]))
    return crop.astype(np.uint8).reshape(1, size, size)


def _halve_repeatedly(patch: Tensor, count: Tensor) -> Tensor:
    # The loop must run at least once, so a count of 0 runs it with blocks of one pixel.
    block_size = count.minimum(1) + 1
    return patch.graph.add_loop(
        count.maximum(1), lambda _, level: _average_blocks(level, block_size), [None, None], patch
    )


def _average_blocks(grey: Tensor, block_size: Tensor) -> Tensor:
    """Average blocks whose side is 1 or 2 pixels, rounding halves up as `cv2.resize` does."""
    stop = grey.get_shape() / block_size * block_size
    for axis in (0, 1):
        first, last = (
            grey.apply("Slice", start, stop.take([axis]), [axis], block_size)
            for start in ([0], block_size - 1)
        )
        grey = first + last
    return _floor(grey / 4 + 0.5)


def _interpolate_linearly(
    grey: Tensor, positions: Tensor, border_value: Tensor, axis: int
) -> Tensor:
    """Sample linearly along one axis, with `border_value` outside the array."""
    shape = (1, -1) if axis else (-1, 1)
    length = grey.get_shape().take([axis]).astype(np.float64)

    def take_pixels(indices: Tensor) -> Tensor:
        is_inside = (indices > -1) & (indices < length)
        pixels = grey.take(indices.maximum(0).minimum(length - 1).astype(np.int64), axis)
        return where(is_inside.reshape(*shape), pixels, border_value)

    indices = _floor(positions)
    fraction = (positions - indices).astype(np.float32).reshape(*shape)
    before, after = take_pixels(indices), take_pixels(indices + 1)
    return before + fraction * (after - before)


def _count_elements(matrix: Tensor) -> Tensor:
    shape = matrix.get_shape().astype(np.float64)
    return shape.take([0]) * shape.take([1])


def _floor(values: Tensor) -> Tensor:
    return values.apply("Floor")


def _ceil(values: Tensor) -> Tensor:
    return values.apply("Ceil")
