"""The frame record that every reader yields, and the checks and transforms that they share."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from headwise.checks import check_integer, check_number
from headwise.errors import MediaError, UsageError, format_cause
from headwise.geometry.crops import Image

MAX_PIXELS = 256_000_000
ROTATIONS = (0, 90, 180, 270)

_ROTATE_CODES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


class DecodedFrame(NamedTuple):
    """An upright image, page or video frame.

    Attributes
    ----------
    index : int
        The frame's position in its source, from 0.
    time_s : float or None
        Seconds from the start of the source; None for an image.
    pixels : ndarray of uint8, shape (height, width) or (height, width, 3)
        Grey or RGB.
    unix_time_s : float or None
        When a live source's frame was received; None for a recording.
    is_panorama : bool
        Whether the image spans 360 degrees, so that its left and right edges join.
    """

    index: int  # type: ignore[assignment]  # It hides tuple.index, as Frame.index does.
    time_s: float | None
    pixels: Image
    unix_time_s: float | None = None
    is_panorama: bool = False

    def rotate(self, degrees: int) -> DecodedFrame:
        """Return the frame rotated clockwise by 0, 90, 180 or 270 `degrees`."""
        is_panorama = self.is_panorama and degrees % 180 == 0
        return self._replace(pixels=rotate_image(self.pixels, degrees), is_panorama=is_panorama)


@dataclass(frozen=True, init=False)
class FrameRange:
    """Every `stride`-th frame from `start` seconds up to, but not including, `end`.

    Raises
    ------
    UsageError
        If the range is empty or `stride` is not a positive integer.
    """

    start: float
    end: float
    stride: int

    def __init__(self, start: float = 0.0, end: float | None = None, stride: int = 1) -> None:
        start = check_number("start", start, 0)
        end = math.inf if end is None or end == math.inf else check_number("end", end, 0)
        if end <= start:
            raise UsageError(f"start must be before end, got {start:g} and {end:g}")
        vars(self).update(start=start, end=end, stride=check_integer("stride", stride, 1))

    def create_selector(self) -> Callable[[float], bool]:
        """Return a predicate to call with the time of each frame before `end`, in order."""
        positions = itertools.count()
        return lambda time_s: time_s >= self.start and next(positions) % self.stride == 0


def check_rotation(degrees: int) -> None:
    """Raise `UsageError` unless `degrees` is one of `ROTATIONS`."""
    if degrees not in ROTATIONS:
        raise UsageError(f"rotate must be 0, 90, 180 or 270 degrees, got {degrees!r}")


def rotate_image(pixels: Image, degrees: int) -> Image:
    """Rotate an image clockwise by 0, 90, 180 or 270 `degrees`."""
    return np.asarray(cv2.rotate(pixels, _ROTATE_CODES[degrees])) if degrees else pixels


def orient_image(pixels: Image, transpose: bool, flip_x: bool, flip_y: bool) -> Image:
    """Transpose an image if requested, and then reverse the requested axes."""
    if transpose:
        pixels = np.asarray(cv2.transpose(pixels))
    if flip_x or flip_y:
        flip_code = -1 if flip_x and flip_y else int(flip_x)
        pixels = np.asarray(cv2.flip(pixels, flip_code))
    return pixels


def check_file(path: str | Path) -> None:
    """Raise `MediaError` for a missing, unreadable or empty file, which decoders report badly."""
    try:
        with Path(path).open("rb") as file:
            is_empty = not file.read(1)
    except (OSError, ValueError) as error:
        raise MediaError(format_cause(error), path=path) from error
    if is_empty:
        raise MediaError("the file is empty", path=path)


def check_size(path: str | Path, width: int, height: int) -> None:
    """Raise `MediaError` if a frame of this size has more than `MAX_PIXELS` pixels."""
    if width * height > MAX_PIXELS:
        reason = f"{width}x{height} is over the limit of {MAX_PIXELS // 1_000_000} megapixels"
        raise MediaError(reason, path=path)
