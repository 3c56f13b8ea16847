"""Build the packed dataset from the label tables and the photos that they name."""

import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from recipes.data.pack import BOX_COLUMNS, PackedDataset

FAIRFACE_SIZE = 96
# For each dataset under --photos: the stored side in pixels, and the WebP quality.
_STORAGE = {"coco": (256, 70), "fairface": (FAIRFACE_SIZE, 80), "fairface-wide": (192, 75)}
_NEGATIVE_QUALITY = 55
_MAX_DISAGREEMENT = 14.0


def build_dataset(data_directory: Path, photo_directory: Path) -> PackedDataset:
    """Read every labelled photo, and assign it to a split."""
    boxes = pd.concat(
        [
            pd.read_csv(data_directory / "heads.csv.gz", dtype={"name": str, "pose_from": str}),
            _read_fairface_table(data_directory / "fairface/train.csv"),
            _read_empty_scenes(data_directory / "scenes/train.csv"),
        ],
        ignore_index=True,
    )
    grouped = boxes.groupby(["dataset", "name"])
    boxes["image"] = grouped.ngroup()
    images = grouped.agg(aspect=("aspect", "first"), kind=("kind", "first")).reset_index()
    zipped = _read_archives(data_directory / "fairface")

    def read_image(dataset: str, name: str, kind: str) -> bytes:
        if dataset == "scenes":
            return (data_directory / "scenes" / name).read_bytes()
        if name in zipped:
            return zipped[name]
        side, quality = _STORAGE[dataset]
        path = photo_directory / dataset / f"{name}.jpg"
        return _encode_photo(path, side, _NEGATIVE_QUALITY if kind == "no_person" else quality)

    with ThreadPoolExecutor(4) as pool:
        encoded = list(pool.map(read_image, images.dataset, images.name, images.kind))
    packed = PackedDataset(encoded, images, boxes)

    images["height"] = images.dataset.map({name: side for name, (side, _) in _STORAGE.items()})
    images["width"] = images.height * images.aspect
    scenes = images.index[images.dataset == "scenes"]
    images.loc[scenes, ["height", "width"]] = [image.shape for image in packed.decode(scenes)]
    images["split"] = list(map(assign_split, images.dataset, images.name, strict=True))
    extents = images.loc[boxes.image, ["width", "height"]].to_numpy()
    boxes[BOX_COLUMNS] *= np.tile(extents, 2)
    packed.images = images.drop(columns=["aspect", "kind"])
    packed.boxes = boxes.dropna(subset="cx").drop(columns=["dataset", "name", "aspect"])
    return packed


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
    names = pd.read_csv(path).query("score.isna()").source
    return pd.DataFrame({"dataset": "scenes", "name": names, "kind": "no_person"})


def _read_archives(directory: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for path in sorted(directory.glob("train-*.zip")):
        with zipfile.ZipFile(path) as archive:
            files |= {name: archive.read(name) for name in archive.namelist()}
    return files


def _encode_photo(path: Path, side: int, quality: int) -> bytes:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise FileNotFoundError(f"cannot read the labelled photo {path}")
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".webp", image, [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()
