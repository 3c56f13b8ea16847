"""Build the packed dataset from the label tables and the photos that they name."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recipes.data import coco, renders
from recipes.data.pack import BOX_COLUMNS, read_table, write_dataset

FAIRFACE_SIZE = 96
# The stored side in pixels of each dataset under --photos.
_STORED_SIZES = {"coco": 256, "fairface": FAIRFACE_SIZE, "fairface-wide": 192}
_MAX_DISAGREEMENT = 14.0
_IMAGE_KEY = ["dataset", "name"]


def build_dataset(
    data_directory: Path, image_directory: Path, render_path: Path, output_directory: Path
) -> None:
    """Pack every labelled photo and every render, each assigned to a split."""
    heads = read_table(data_directory / "heads.csv.gz")
    people = coco.read_people(image_directory / "coco-boxes")
    unused_names = coco.list_images_without_people(image_directory / "coco", people, heads)
    background_names = [name for name in unused_names if assign_split("coco", name) == "train"]
    boxes = pd.concat(
        [
            merge_heads(heads, read_table(data_directory / "more-heads.csv.gz")),
            people[people.name.isin(heads.name[heads.dataset == "coco"])],
            pd.DataFrame({"dataset": "coco", "name": background_names, "aspect": coco.ASPECT}),
            _read_fairface_table(data_directory / "fairface/train.csv"),
            _read_empty_scenes(data_directory / "scenes/train.csv"),
        ],
        ignore_index=True,
    )
    photos = boxes.groupby(_IMAGE_KEY, as_index=False).aspect.first()
    photos["split"] = list(map(assign_split, photos.dataset, photos.name, strict=True))

    with np.load(render_path) as archive:
        rendered = dict(archive)
    render_boxes = renders.create_boxes(rendered)
    images = pd.concat([photos, render_boxes[photos.columns]], ignore_index=True)
    boxes = pd.concat([boxes.dropna(subset="cx"), render_boxes.drop(columns="split")])
    boxes = boxes.merge(images[_IMAGE_KEY].reset_index(names="image"))
    backgrounds = (
        _read_image(image_directory, "coco", name) for name in itertools.cycle(background_names)
    )
    pixels = itertools.chain(
        _iter_images(photos, data_directory, image_directory),
        renders.iter_composites(rendered["images"], backgrounds),
    )
    write_dataset(output_directory, pixels, images, boxes.drop(columns=[*_IMAGE_KEY, "aspect"]))


def merge_heads(heads: pd.DataFrame, more_heads: pd.DataFrame) -> pd.DataFrame:
    """Join two box tables. A head of the second replaces the first's uncertain boxes on it."""
    uncertain = heads[heads.kind != "head"].reset_index()
    pairs = uncertain.merge(more_heads[more_heads.kind == "head"], on=_IMAGE_KEY)
    old, new = (pairs[[f"{name}_{side}" for name in BOX_COLUMNS]].to_numpy() for side in "xy")
    is_same_position = (np.abs(old[:, :2] - new[:, :2]) < 0.5 * new[:, 2:]).all(axis=1)
    # A much larger box stands for a whole person or a crowd.
    is_replaced = is_same_position & (old[:, 3] < 2 * new[:, 3])
    return pd.concat([heads.drop(pairs["index"][is_replaced]), more_heads], ignore_index=True)


def assign_split(dataset: str, name: str) -> str:
    """Return `train`, `dev` (for validation and calibration) or `test` (for reports only)."""
    if dataset == "coco":
        if int(name) % 20 == 0:
            return "test"
        return "dev" if int(name) % 20 == 1 else "train"
    return "dev" if zlib.crc32(name.encode()) % 32 == 0 else "train"


def _read_fairface_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    is_reliable = table.disagreement <= _MAX_DISAGREEMENT
    return pd.DataFrame(
        {
            "dataset": "fairface",
            "name": table.source,
            "aspect": 1.0,
            "kind": "head",
            "cx": (table.x + table.w / 2) / FAIRFACE_SIZE,
            "cy": (table.y + table.h / 2) / FAIRFACE_SIZE,
            "w": table.w / FAIRFACE_SIZE,
            "h": table.h / FAIRFACE_SIZE,
            "score": 1.0,
            **{name: table[name].where(is_reliable) for name in ("yaw", "pitch", "roll")},
            "pose_from": "ensemble",
            "weight": 1 / (1 + (table.disagreement / 9) ** 2),
            "tolerance": np.maximum(0.4 * table.disagreement, 1),
        }
    )


def _read_empty_scenes(path: Path) -> pd.DataFrame:
    return pd.DataFrame(
        {"dataset": "scenes", "name": pd.read_csv(path).query("score.isna()").source}
    )


def _iter_images(
    photos: pd.DataFrame, data_directory: Path, image_directory: Path
) -> Iterator[NDArray[np.uint8]]:
    zipped: dict[str, bytes] = {}
    for path in sorted(data_directory.glob("fairface/train-*.zip")):
        with zipfile.ZipFile(path) as archive:
            zipped |= {name: archive.read(name) for name in archive.namelist()}
    for dataset, name in zip(photos.dataset, photos.name, strict=True):
        if dataset == "scenes":
            yield _decode_grey((data_directory / "scenes" / name).read_bytes(), name)
        elif name in zipped:
            yield _decode_grey(zipped[name], name)
        else:
            yield _read_image(image_directory, dataset, name)


def _read_image(image_directory: Path, dataset: str, name: str) -> NDArray[np.uint8]:
    image = _decode_grey(
        (image_directory / dataset / f"{name}.jpg").read_bytes(), f"{dataset}/{name}"
    )
    side = _STORED_SIZES[dataset]
    return np.asarray(cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA))


def _decode_grey(data: bytes, name: str) -> NDArray[np.uint8]:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise ValueError(f"cannot decode {name}; check the commit that the photos came from")
    return np.asarray(image)
