"""COCO's person boxes, which tell where a photo may hold a head that has no label."""

from pathlib import Path

import pandas as pd

from recipes.data.pack import BOX_COLUMNS

ASPECT = 4 / 3
"""The commonest width over height, for the photos whose own is unknown."""

_PERSON_CLASS = "0"


def read_people(label_directory: Path) -> pd.DataFrame:
    """Return a `person` box row for each person in a directory of YOLO label files."""
    rows = [
        (path.stem, *map(float, box))
        for path in sorted(label_directory.glob("*.txt"))
        for category, *box in map(str.split, path.read_text().splitlines())
        if category == _PERSON_CLASS
    ]
    if not rows:
        raise FileNotFoundError(f"label_directory={label_directory} has no person boxes")
    return pd.DataFrame(rows, columns=["name", *BOX_COLUMNS]).assign(dataset="coco", kind="person")


def list_images_without_people(
    image_directory: Path, people: pd.DataFrame, heads: pd.DataFrame
) -> list[str]:
    """Return the names of the photos that are in neither `people` nor `heads`."""
    names = {path.stem for path in image_directory.glob("*.jpg")}
    return sorted(names - set(people.name) - set(heads.name))
