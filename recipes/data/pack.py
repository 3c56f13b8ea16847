"""The packed dataset: grey mipmaps in one memory-mapped file, and a table of the boxes in them.

Training processes share the file's pages, and start without decoding anything.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from headwise.geometry import create_boxes

ANGLE_COLUMNS = ["yaw", "pitch", "roll"]
BOX_COLUMNS = ["cx", "cy", "w", "h"]
LEVEL_COUNT = 4

_TEXT_COLUMNS = {"name": str, "pose_from": str}


class PackedDataset:
    """The images and labels that `write_dataset` wrote to `directory`.

    Attributes
    ----------
    images : DataFrame
        `dataset`, `name`, `split`, and `width` and `height` in square pixels. The stored image
        may have another aspect ratio.
    boxes : DataFrame
        `image` (a row index of `images`), `kind`, `BOX_COLUMNS` in square pixels, `score`,
        `ANGLE_COLUMNS`, `pose_from`, and the loss's `weight` and `tolerance`.
    digest : str
        The SHA-256 of the pixels and the tables.
    """

    def __init__(self, directory: Path) -> None:
        self.digest = (directory / "sha256.txt").read_text()
        self.images = read_table(directory / "images.csv")
        self.boxes = read_table(directory / "boxes.csv")
        self._pixels = np.asarray(np.memmap(directory / "pixels.bin", np.uint8, "r"))
        self._shapes = np.load(directory / "shapes.npy")
        areas = self._shapes.prod(axis=1)
        self._offsets = areas.cumsum() - areas

    def get_level(self, index: int, level: int) -> NDArray[np.uint8]:
        """Return one image as it is stored, halved `level` times."""
        entry = index * LEVEL_COUNT + level
        (row_count, column_count), offset = self._shapes[entry].tolist(), self._offsets[entry]
        return self._pixels[offset : offset + row_count * column_count].reshape(row_count, -1)

    def get_image(self, index: int, zoom: float = 1) -> NDArray[np.uint8]:
        """Return one image at its true aspect ratio, `zoom` times its stored height."""
        stored = self.get_level(index, 0)
        size = [round(zoom * self.images.at[index, name]) for name in ("width", "height")]
        interpolation = cv2.INTER_CUBIC if zoom >= 1 else cv2.INTER_AREA
        return np.asarray(cv2.resize(stored, size, interpolation=interpolation), np.uint8)


def get_xywh(boxes: pd.DataFrame) -> NDArray[np.float64]:
    """Return a box table's boxes as the library's rows of x, y, w and h."""
    return create_boxes(boxes[["cx", "cy"]].to_numpy(), boxes[["w", "h"]].to_numpy())


def read_table(path: Path) -> pd.DataFrame:
    """Read a table of images or boxes."""
    return pd.read_csv(path, dtype=_TEXT_COLUMNS)


def write_dataset(
    directory: Path, pixels: Iterable[NDArray[np.uint8]], images: pd.DataFrame, boxes: pd.DataFrame
) -> None:
    """Write the files of a `PackedDataset`.

    `images` has each one's `aspect` in place of its size, and `boxes` are fractions of that size.
    """
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "sha256.txt").unlink(missing_ok=True)
    digest, shapes = hashlib.sha256(), []
    with (directory / "pixels.bin").open("wb") as file:
        for level in pixels:
            for _ in range(LEVEL_COUNT):
                file.write(level.data)
                digest.update(level.data)
                shapes.append(level.shape)
                size = [max(side // 2, 2) for side in level.shape[::-1]]
                level = np.asarray(cv2.resize(level, size, interpolation=cv2.INTER_AREA))
    np.save(directory / "shapes.npy", shapes)

    row_count, column_count = np.transpose(shapes[::LEVEL_COUNT])
    width = (images.aspect * row_count).fillna(pd.Series(column_count))
    images = images.drop(columns="aspect").assign(width=width, height=row_count)
    boxes = boxes.copy()
    boxes[BOX_COLUMNS] *= np.tile(images.loc[boxes.image, ["width", "height"]], 2)
    for name, table in (("images", images), ("boxes", boxes)):
        text = table.to_csv(index=False, float_format="%.2f").encode()
        (directory / f"{name}.csv").write_bytes(text)
        digest.update(text)
    (directory / "sha256.txt").write_text(digest.hexdigest())
