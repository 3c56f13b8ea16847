"""The schedule by which the default detector searches a video for new heads."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from headwise.detection.pyramid import STRIP_PIXELS, Strip, plan_strips
from headwise.geometry.crops import Image, to_grey
from headwise.models.layout import INPUT_MULTIPLE

# From a head's appearance to its first row.
_MAX_LATENCY_S = 0.5
# Smaller strips cost too little for change detection to pay.
_MIN_GATED_PIXELS = 60_000
# A head that appeared gradually, or that one search missed, is found by the next full search.
_PASSES_PER_FULL_SEARCH = 8

# Change is detected in cells of this side, in pixels of the strip's level.
_CELL_SIZE = 16
_CHANGED_INTENSITY = 10
_CONTEXT_PIXELS = 24


class Window(NamedTuple):
    """Part of a frame to search.

    Attributes
    ----------
    pixels : ndarray
        A view of the frame.
    origin : tuple of int
        The x and y of its first pixel in the frame.
    strips : list of Strip
        The strips of its pyramid to search.
    """

    pixels: Image
    origin: tuple[int, int]
    strips: list[Strip]


class Sweep:
    """Spread the search of a pyramid over several frames, and skip parts that have not changed.

    Parameters
    ----------
    image_shape : tuple of int
    start_level : int
        The finest pyramid level to search.
    """

    def __init__(self, image_shape: tuple[int, ...], start_level: int) -> None:
        self._strips = deque(plan_strips(image_shape, start_level, STRIP_PIXELS))
        self._total_pixels = sum(strip.pixel_count for strip in self._strips)
        self._pixel_budget = 0.0
        self._pass_counts = dict.fromkeys(self._strips, 0)
        self._thumbnails: dict[Strip, Image] = {}

    def select_windows(self, image: Image, elapsed_s: float) -> list[Window]:
        """Return the windows to search in a frame that comes `elapsed_s` after the previous."""
        windows, whole_strips = [], []
        for strip in self.select_strips(elapsed_s):
            changed_cells = self._find_changed_cells(image, strip)
            if changed_cells is None:
                whole_strips.append(strip)
            elif changed_cells.any():
                windows.append(_enclose_cells(image, strip, changed_cells))
        if whole_strips:
            windows.append(Window(image, (0, 0), whole_strips))
        return windows

    def select_strips(self, elapsed_s: float) -> list[Strip]:
        """Advance the schedule by `elapsed_s` seconds, and return the strips that are due."""
        # A strip may fall due just after a frame, and a track is confirmed one frame after that.
        if 3 * elapsed_s >= _MAX_LATENCY_S:
            return list(self._strips)
        period_s = _MAX_LATENCY_S - 2 * elapsed_s
        self._pixel_budget += self._total_pixels * elapsed_s / period_s
        due_strips = []
        for strip in self._strips:
            if self._pixel_budget < strip.pixel_count:
                break
            self._pixel_budget -= strip.pixel_count
            due_strips.append(strip)
        self._strips.rotate(-len(due_strips))
        return due_strips

    def _find_changed_cells(self, image: Image, strip: Strip) -> Image | None:
        """Return a mask of the cells changed since the last pass, or None for a full search."""
        if strip.pixel_count < _MIN_GATED_PIXELS or strip.level < 0:
            return None
        rows = image[strip.top << strip.level : strip.bottom << strip.level]
        width, height = (max((side >> strip.level) // _CELL_SIZE, 1) for side in rows.shape[1::-1])
        samples = cv2.resize(rows, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
        cells = cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)
        thumbnail = to_grey(np.asarray(cells))

        previous, self._thumbnails[strip] = self._thumbnails.get(strip), thumbnail
        self._pass_counts[strip] += 1
        if previous is None or self._pass_counts[strip] % _PASSES_PER_FULL_SEARCH == 1:
            return None
        return (cv2.absdiff(previous, thumbnail) > _CHANGED_INTENSITY).view(np.uint8)


def _enclose_cells(image: Image, strip: Strip, cells: Image) -> Window:
    """Return the bounding rectangle of the nonzero `cells` of `strip`, with context."""
    level_size = np.array(image.shape[1::-1]) >> strip.level
    cell_size = np.array([level_size[0], strip.bottom - strip.top]) / cells.shape[::-1]
    column, row, column_count, row_count = cv2.boundingRect(cells)
    start = cell_size * (column, row) + (0, strip.top)
    end = start + cell_size * (column_count, row_count)

    # Alignment to the network's largest stride gives a head the same score as in a full search.
    first_block = np.floor((start - _CONTEXT_PIXELS) / INPUT_MULTIPLE).clip(0)
    end_block = np.ceil((end + _CONTEXT_PIXELS) / INPUT_MULTIPLE)
    block_size = INPUT_MULTIPLE << strip.level
    left, top, right, bottom = (int(block) * block_size for block in (*first_block, *end_block))
    pixels = image[top:bottom, left:right]
    height, width = (side >> strip.level for side in pixels.shape[:2])
    return Window(pixels, (left, top), [Strip(strip.level, 0, height, height * width)])
