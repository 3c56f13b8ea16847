"""The packed dataset: encoded grey images, and one table of the boxes in them."""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

ANGLE_COLUMNS = ["yaw", "pitch", "roll"]
BOX_COLUMNS = ["cx", "cy", "w", "h"]


@dataclass
class PackedDataset:
    """Images and their labels.

    Attributes
    ----------
    encoded : list of bytes
        One WebP file for each row of `images`.
    images : DataFrame
        `dataset`, `name`, `split`, and `width` and `height` in square pixels. The stored image
        may have another aspect ratio.
    boxes : DataFrame
        `image` (a row index of `images`), `kind`, `BOX_COLUMNS` in square pixels, `score`,
        `ANGLE_COLUMNS`, `pose_from`, and the loss's `weight` and `tolerance`.
    """

    encoded: list[bytes]
    images: pd.DataFrame
    boxes: pd.DataFrame

    def save(self, path: Path) -> None:
        """Write the dataset to one uncompressed archive."""
        np.savez(
            path,
            data=np.frombuffer(b"".join(self.encoded), np.uint8),
            ends=np.cumsum([len(data) for data in self.encoded]),
            images=_serialize_table(self.images),
            boxes=_serialize_table(self.boxes),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read an archive that `save` wrote."""
        with np.load(path) as archive:
            chunks = np.split(archive["data"], archive["ends"][:-1])
            images, boxes = (_parse_table(archive[key]) for key in ("images", "boxes"))
        return cls([chunk.tobytes() for chunk in chunks], images, boxes)

    def decode_image(self, index: int) -> NDArray[np.uint8]:
        """Decode one image as it is stored."""
        data = np.frombuffer(self.encoded[index], np.uint8)
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))

    def decode(self, indices: Iterable[int]) -> list[NDArray[np.uint8]]:
        """Decode the images at `indices` in parallel."""
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.decode_image, indices))


def _serialize_table(table: pd.DataFrame) -> NDArray[np.uint8]:
    buffer = io.BytesIO()
    table.to_csv(buffer, index=False, float_format="%.2f", compression="gzip")
    return np.frombuffer(buffer.getvalue(), np.uint8)


def _parse_table(data: NDArray[np.uint8]) -> pd.DataFrame:
    buffer = io.BytesIO(data.tobytes())
    return pd.read_csv(buffer, compression="gzip", dtype={"name": str, "pose_from": str})
