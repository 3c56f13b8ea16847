"""The held-out photos and labels that the accuracy benchmarks read."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.geometry import ANGLE_NAMES, create_boxes
from headwise.geometry.crops import Image
from headwise.io.images import read_image
from headwise.io.tables.poses import read_rows

_MIN_FACE_SCORE = 0.8
_COCO_STORED_SIZE = 256


class LabelledFace(NamedTuple):
    """An image, one box ``(1, 4)`` in it, and that head's angles ``(3,)``."""

    name: str
    image: Image
    xywh: NDArray[np.float64]
    angles: NDArray[np.float64]


class LabelledScene(NamedTuple):
    """An RGB image and its boxes. Boxes where `is_head` is false are neither right nor wrong."""

    name: str
    image: Image
    xywh: NDArray[np.float64]
    is_head: NDArray[np.bool_]
    angles: NDArray[np.float64]
    has_rear_labels: bool = False


def load_faces(table: Path) -> list[LabelledFace]:
    """Load every row of a pose table with its image."""
    return [
        LabelledFace(
            row.source, read_image(row.source, True), np.array([row.xywh]), np.array(row.angles)
        )
        for row in read_rows(table)
    ]


def iter_scenes(data_directory: Path, collection: str) -> Iterator[LabelledScene]:
    """Yield the validation photos of one collection of `scenes/`, which has no angles."""
    directory = data_directory / "scenes"
    rows_by_source: dict[str, list[list[str]]] = defaultdict(list)
    for row in csv.DictReader((directory / "val.csv").read_text().splitlines()):
        if row["source"].startswith(collection):
            values = [row[name] for name in (*"xywh", "score")]
            rows_by_source[row["source"]] += [values] if row["x"] else []
    for source, rows in rows_by_source.items():
        boxes = np.array(rows, np.float64).reshape(-1, 5)
        image = read_image(directory / source, True)
        is_head = boxes[:, 4] >= _MIN_FACE_SCORE
        yield LabelledScene(source, image, boxes[:, :4], is_head, np.zeros((len(boxes), 3)))


def iter_coco_scenes(
    data_directory: Path, photo_directory: Path, zoom: float = 1
) -> Iterator[LabelledScene]:
    """Yield COCO's held-out photos at their true aspect ratio, `zoom` times 256 pixels high.

    The heads of `more-heads.csv.gz` have NaN angles.
    """
    rows_by_name = defaultdict(list)
    for table_name in ("heads.csv.gz", "more-heads.csv.gz"):
        with gzip.open(data_directory / table_name, "rt") as file:
            for row in csv.DictReader(file):
                if row["dataset"] == "coco" and int(row["name"]) % 20 == 0:
                    rows_by_name[row["name"]].append(row)
    for name, rows in sorted(rows_by_name.items()):
        height = round(zoom * _COCO_STORED_SIZE)
        size = round(height * float(rows[0]["aspect"])), height
        image = read_image(photo_directory / f"{name}.jpg", True)
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
        rows = [row for row in rows if row["kind"] != "no_person"]
        columns = "cx", "cy", "w", "h", *ANGLE_NAMES
        values = np.array([[row.get(key) or "nan" for key in columns] for row in rows], np.float64)
        centres, sizes, angles = np.split(values.reshape(-1, 7), [2, 4], axis=1)
        is_head = np.array([row["kind"] == "head" for row in rows], bool)
        yield LabelledScene(
            name, image, create_boxes(centres * size, sizes * size), is_head, angles, True
        )
