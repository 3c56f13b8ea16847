"""The frame record that every reader yields, and the checks and transforms that they share."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from headwise.checks import check_integer
from headwise.errors import MediaError, UsageError, format_cause
from headwise.geometry.crops import Image

MAX_PIXELS = 256_000_000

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
    """

    index: int  # type: ignore[assignment]  # It hides tuple.index, as Frame.index does.
    time_s: float | None
    pixels: Image
    unix_time_s: float | None = None


@dataclass(frozen=True)
class FrameRange:
    """Every `stride`-th frame from `start` seconds up to, but not including, `end`.

    Raises
    ------
    UsageError
        If the range is empty or `stride` is not a positive integer.
    """

    start: float = 0.0
    end: float = math.inf
    stride: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise UsageError(
                f"start must be at least 0 and less than end; got {self.start}, {self.end}"
            )
        check_integer("stride", self.stride, 1)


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
