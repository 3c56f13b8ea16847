"""Images as arrays, and the square grey crops that models take as input."""

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError

type Image = NDArray[np.uint8]

# As arrays, Pillow images in these modes would be mistaken for grey, RGB or RGBA.
_CONVERTED_PILLOW_MODES = ("1", "P", "PA", "LA", "CMYK", "YCbCr", "HSV", "LAB")
# A square of this many face heights, centred on the face box, contains the hair, ears and chin.
_HEAD_CROP_SCALE = 1.6
_WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class CropSpec(NamedTuple):
    """A square around a box's centre. The field names are keys in model files.

    Attributes
    ----------
    size : int
        The side of the resampled crop in pixels.
    scale : float
        The side of the square as a multiple of the box's longer side.
    """

    size: int
    scale: float


def parse_image(image: Any) -> Image:
    """Validate a caller's image and return its pixels, without copying an array.

    Parameters
    ----------
    image : array_like or PIL.Image.Image
        A uint8 array, grey ``(h, w)``, RGB ``(h, w, 3)`` or RGBA. A Pillow image is made upright
        according to its EXIF orientation.

    Raises
    ------
    InputError
        If the dtype or shape is anything else.
    """
    pixels = image if type(image) is np.ndarray else _convert_to_array(image)
    if pixels.dtype != np.uint8:
        raise InputError(f"image must be an array of uint8, 0 to 255; got {pixels.dtype}")
    channel_shape = pixels.shape[2:]
    if not pixels.size or pixels.ndim < 2 or channel_shape not in ((3,), (), (4,), (1,)):
        raise InputError(f"image must be (h, w) grey or (h, w, 3) RGB; got shape {pixels.shape}")
    return pixels[..., 0] if channel_shape == (1,) else pixels


def _convert_to_array(image: Any) -> NDArray[Any]:
    if isinstance(image, str | os.PathLike):
        raise InputError(
            "image must be an array or a Pillow image, not a path; "
            f"to read a file, call headwise.estimate({os.fspath(image)!r})"
        )
    if hasattr(image, "getexif"):
        from PIL import ExifTags, ImageOps  # Callers who pass arrays do not need Pillow.

        # Decoders that apply the orientation themselves clear the tag when they load the pixels.
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.mode in _CONVERTED_PILLOW_MODES:
            image = image.convert("RGB")
    return np.asarray(image)


def to_grey(image: Image) -> Image:
    """Return the luma of an RGB or RGBA image, or a grey image unchanged."""
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))


def halve_image(grey: Image) -> Image:
    """Average each block of two by two pixels, dropping an odd last row or column."""
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    even = grey[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))


def crop_head(image: Image, xywh: Sequence[float], is_panorama: bool = False) -> Image:
    """Return the pixels of the whole head around a face box, without resampling.

    The square ends at the image's edges, except that it continues across a panorama's seam.
    """
    x, y, width, height = xywh
    half_side = _HEAD_CROP_SCALE * max(width, height) / 2

    def clip_interval(centre: float, size: int) -> slice:
        start = min(max(round(centre - half_side), 0), size - 1)
        return slice(start, max(math.ceil(centre + half_side), start + 1))

    rows = image[clip_interval(y + height / 2, image.shape[0])]
    if not is_panorama:
        return rows[:, clip_interval(x + width / 2, image.shape[1])]
    side = min(math.ceil(2 * half_side), image.shape[1])
    return rows[:, (round(x + (width - side) / 2) + np.arange(side)) % image.shape[1]]


def crop_faces(image: Image, xywh: NDArray[np.floating], spec: CropSpec) -> NDArray[np.uint8]:
    """Extract an anti-aliased grey crop around each box.

    Model files depend on these exact pixels, and `onnx_export.crops` reproduces them.

    Parameters
    ----------
    image : ndarray
        A validated image.
    xywh : ndarray, shape (n, 4)
    spec : CropSpec

    Returns
    -------
    ndarray, shape (n, size, size)
        Outside the image, a crop is filled with the mean of its pixels inside.
    """
    size, scale = spec
    crops = np.empty((len(xywh), size, size), np.uint8)
    for index, (x, y, width, height) in enumerate(xywh.tolist()):
        side = scale * max(width, height)
        left, top = x + (width - side) / 2, y + (height - side) / 2
        # Sampling at twice the size and halving keeps sub-pixel positions without aliasing.
        samples = _sample_square(image, left, top, side, 2 * size)
        cv2.resize(samples, (size, size), crops[index], interpolation=cv2.INTER_AREA)
    return crops


def _sample_square(image: Image, left: float, top: float, side: float, sample_count: int) -> Any:
    step = side / sample_count
    margin = step + 2
    # The patch holds every pixel that the samples touch, and at least one.
    first_row = min(max(math.floor(top - margin), 0), image.shape[0] - 1)
    first_column = min(max(math.floor(left - margin), 0), image.shape[1] - 1)
    end_row = max(math.ceil(top + side + margin), first_row + 1)
    end_column = max(math.ceil(left + side + margin), first_column + 1)
    patch = to_grey(image[first_row:end_row, first_column:end_column])
    left, top = left - first_column, top - first_row
    while step > 2 and min(patch.shape) > 1:
        patch, left, top, step = halve_image(patch), left / 2, top / 2, step / 2
    centre_offset = (step - 1) / 2
    crop_to_patch = np.array(((step, 0.0, left + centre_offset), (0.0, step, top + centre_offset)))
    return cv2.warpAffine(
        patch,
        crop_to_patch,
        (sample_count, sample_count),
        flags=_WARP_FLAGS,
        borderValue=cv2.mean(patch),
    )
