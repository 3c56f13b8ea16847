"""The image pyramid, and the horizontal strips in which it is searched.

Level `k` is the image halved `k` times, and level -1 is the image doubled.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from headwise.geometry.crops import Image, halve_image, to_grey
from headwise.geometry.region import Region
from headwise.models.layout import INPUT_MULTIPLE, MAX_HEAD_SIZE

MIN_RELIABLE_FACE = 16
"""The smallest face that is found reliably, in pixels of a level."""
STRIP_PIXELS = 400_000
"""Bounds the memory and the duration of one step of a search. Each strip repeats its margins."""

# The context above and below a strip, so that a face on its boundary is seen whole. It is a
# multiple of the network's largest stride, so that scores hardly depend on the strips.
_STRIP_MARGIN = _STRIP_ALIGNMENT = INPUT_MULTIPLE
_MIN_STRIP_HEIGHT = 96
# The least context around a region. A larger head on its edge is proposed at a coarser level.
_REGION_MARGIN = 16
# The proposal network covers more than a factor of four in size. So the second level, which costs
# a quarter as much as the first, is skipped if it has more pixels than this.
_MAX_SECOND_LEVEL_PIXELS = 50_000


class Strip(NamedTuple):
    """The rows from `top` up to `bottom` of one pyramid level, which hold `pixel_count` pixels."""

    level: int
    top: int
    bottom: int
    pixel_count: int


def select_start_level(
    image_shape: tuple[int, ...], min_face: float | None, max_pixels: float
) -> int:
    """Select the finest level to search.

    It is the coarsest one that resolves `min_face` or, if that is None, the finest one with at
    most `max_pixels` pixels.
    """
    height, width = image_shape[:2]
    if min_face is None:
        return max(math.ceil(math.log(height * width / max_pixels, 4)), 0)
    # The quarter admits a face that is slightly smaller than the reliable size.
    requested_level = math.floor(math.log2(min_face / MIN_RELIABLE_FACE + 0.25))
    coarsest_level = int(math.log2(min(height, width)))
    return max(min(requested_level, coarsest_level), -1)


def compute_min_face(
    image_shape: tuple[int, ...], min_face: float | None, max_pixels: float
) -> float:
    """Compute the smallest face height, in image pixels, that the start level's search covers."""
    if min_face is not None:
        return max(min_face, MIN_RELIABLE_FACE / 2)
    return MIN_RELIABLE_FACE * 2.0 ** select_start_level(image_shape, None, max_pixels)


def plan_strips(image_shape: tuple[int, ...], start_level: int, strip_pixels: int) -> list[Strip]:
    """Divide `start_level` and the coarser levels into strips of about `strip_pixels` pixels."""
    strips: list[Strip] = []
    level = start_level
    while True:
        height, width = (int(side / 2**level) for side in image_shape[:2])
        if height == 0 or width == 0:
            return strips
        strip_count = math.ceil(height * width / strip_pixels)
        aligned_height = _STRIP_ALIGNMENT * math.ceil(height / strip_count / _STRIP_ALIGNMENT)
        strip_height = max(aligned_height, _MIN_STRIP_HEIGHT)
        for top in range(0, height, strip_height):
            bottom = min(top + strip_height, height)
            strips.append(Strip(level, top, bottom, (bottom - top) * width))
        # At this level, even a face that overflows the image is within the trained range.
        if min(height, width) < MAX_HEAD_SIZE / 1.4:
            return strips
        skips_next = level == start_level and height * width / 4 > _MAX_SECOND_LEVEL_PIXELS
        level += 2 if skips_next else 1


class Pyramid:
    """A grey image pyramid whose levels are computed on demand and cached."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._levels: dict[int, Image] = {}

    def get_level(self, level: int) -> Image:
        """Return the image at `level`."""
        if level not in self._levels:
            if level > 0:
                pixels = halve_image(self.get_level(level - 1))
            elif level == 0:
                pixels = to_grey(self._image)
            else:
                pixels = np.asarray(cv2.resize(self.get_level(0), None, fx=2, fy=2))
            self._levels[level] = pixels
        return self._levels[level]

    def get_strip(self, strip: Strip) -> tuple[Image, int]:
        """Return a strip's pixels with their margins, and the index of their first row."""
        first_row = max(strip.top - _STRIP_MARGIN, 0)
        return self.get_level(strip.level)[first_row : strip.bottom + _STRIP_MARGIN], first_row

    def get_window(self, strip: Strip, region: Region | None) -> tuple[Image, tuple[int, int]]:
        """Return the part of `get_strip` that is around `region`, and its first column and row."""
        pixels, first_row = self.get_strip(strip)
        if region is None:
            return pixels, (0, first_row)
        x, y, width, height = np.divide(region, 2.0**strip.level)
        if y >= strip.bottom or y + height <= strip.top:
            return pixels[:0], (0, first_row)
        rows, columns = _add_context(y - first_row, height), _add_context(x, width)
        return pixels[rows, columns], (columns.start, first_row + rows.start)


def _add_context(start: float, length: float) -> slice:
    """Extend an interval by `_REGION_MARGIN`, and then to multiples of the network's stride."""
    # Alignment gives a head nearly the same proposal as in a search of the whole image.
    first = max(int(start - _REGION_MARGIN) // INPUT_MULTIPLE * INPUT_MULTIPLE, 0)
    end = max(math.ceil((start + length + _REGION_MARGIN) / INPUT_MULTIPLE) * INPUT_MULTIPLE, 0)
    return slice(first, end)
