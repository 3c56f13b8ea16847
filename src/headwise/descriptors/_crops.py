"""Validation and preprocessing of greyscale crops."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError

type Crops = NDArray[np.uint8] | Sequence[NDArray[np.uint8]]

_EXPECTED_INPUT = "a uint8 array of shape (n, height, width) or a list of 2-D uint8 arrays"
_HINT_BY_NDIM = {2: "; pass one crop as [crop]", 4: "; convert colour to greyscale"}


def check_crops(crops: Crops) -> Crops:
    """Return `crops` as an array or a list, or raise `InputError` for the first invalid one."""
    if isinstance(crops, np.ndarray) and crops.dtype != object:
        if crops.ndim != 3 and crops.shape != (0,):
            hint = _HINT_BY_NDIM.get(crops.ndim, "")
            raise InputError(f"crops must be {_EXPECTED_INPUT}, got shape {crops.shape}{hint}")
        # All crops of an array have the shape and dtype of the first.
        if len(crops):
            _check_crop(crops[0], 0)
        return crops

    try:
        crop_list = list(crops)
    except TypeError:
        raise InputError(f"crops must be {_EXPECTED_INPUT}, got {type(crops).__name__}") from None
    for index, crop in enumerate(crop_list):
        _check_crop(crop, index)
    return crop_list


def preprocess_crops(crops: Crops, size: int) -> NDArray[np.uint8]:
    """Resize validated crops to (n, size, size), then equalise the histogram of each."""
    equalized = np.empty((len(crops), size, size), np.uint8)
    for index, crop in enumerate(crops):
        cv2.equalizeHist(_resize_crop(crop, size), equalized[index])
    return equalized


def _check_crop(crop: object, index: int) -> None:
    if not isinstance(crop, np.ndarray):
        raise InputError(f"crop {index} must be a uint8 array, got {type(crop).__name__}")
    if crop.dtype != np.uint8:
        raise InputError(f"crop {index} must be uint8 (0 to 255), got {crop.dtype}")
    if crop.ndim != 2 or crop.size == 0:
        raise InputError(
            f"crop {index} must be greyscale and not empty, of shape (height, width), "
            f"got shape {crop.shape}"
        )


def _resize_crop(crop: np.ndarray, size: int) -> np.ndarray:
    # Downsample and upsample separately: INTER_AREA stops averaging along both axes as soon as
    # one of them is enlarged.
    height, width = crop.shape
    if height > size or width > size:
        crop = cv2.resize(crop, (min(width, size), min(height, size)), interpolation=cv2.INTER_AREA)
    if height < size or width < size:
        crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_LINEAR)
    return crop
