"""Turn rendered heads into images and boxes like those of the photos."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recipes.data.pack import ANGLE_COLUMNS

_DEV_IDENTITY_STRIDE = 10


def create_boxes(rendered: dict[str, NDArray[Any]]) -> pd.DataFrame:
    """Return one box row for each render, with a `split` that keeps each identity on one side."""
    identities = rendered["identities"]
    is_dev = np.isin(identities, np.unique(identities)[::_DEV_IDENTITY_STRIDE])
    values = np.hstack([rendered["sizes"], rendered["angles"]])
    return pd.DataFrame(values, columns=["w", "h", *ANGLE_COLUMNS]).assign(
        dataset="render",
        name=[f"{identity}/{index}" for index, identity in enumerate(identities)],
        split=np.where(is_dev, "dev", "train"),
        aspect=1.0,
        kind="head",
        cx=0.5,
        cy=0.5,
        score=1.0,
        pose_from="render",
        weight=1.0,
        tolerance=2.0,
    )


def iter_composites(
    images: NDArray[np.uint8], backgrounds: Iterator[NDArray[np.uint8]]
) -> Iterator[NDArray[np.uint8]]:
    """Yield each premultiplied render over a part of the next background.

    A render's surfaces are smoother than a photo's, so they take on a little of a photo's detail.
    """
    random = np.random.default_rng(0)
    for image in images:
        grey, alpha = np.moveaxis(image.astype(np.float32), 2, 0)
        background, texture = (_cut_square(next(backgrounds), len(grey), random) for _ in range(2))
        detail = texture - cv2.GaussianBlur(texture, (0, 0), random.uniform(1, 4))
        grey *= random.uniform(0.55, 1.15) * np.exp(detail * random.uniform(0, 0.003))
        composite = grey + random.uniform(0, 0.1) * alpha + background * (1 - alpha / 255)
        blurred = cv2.GaussianBlur(composite, (0, 0), random.uniform(0.3, 0.8))
        yield (
            (blurred + random.normal(0, random.uniform(0, 3), grey.shape)).clip(0, 255).astype("u1")
        )


def _cut_square(
    photo: NDArray[np.uint8], size: int, random: np.random.Generator
) -> NDArray[np.float32]:
    side = random.integers(size // 3, min(photo.shape))
    top, left = random.integers(np.subtract(photo.shape, side))
    return cv2.resize(photo[top : top + side, left : left + side], (size, size)).astype(np.float32)
