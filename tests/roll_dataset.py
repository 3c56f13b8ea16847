"""A synthetic dataset for the training and evaluation tests: one face at known roll angles."""

import csv

import numpy as np
from PIL import Image
from synthetic_images import create_background, paste_face

ROLLS = np.linspace(-28, 28, 36)[np.arange(36) * 7 % 36]
SMALL_BOX = {"x": 64, "y": 64, "w": 32, "h": 40}
"""A label's box in another style than the detector's, which is 56 pixels high."""


def write_images(directory, counterclockwise_turns=0):
    """Write `0.png` to `35.png` with the angles in `ROLLS`, and `empty.png` without a face."""
    for index, roll in enumerate(ROLLS):
        image = paste_face(create_background(index, (200, 160)), (80, 80), 56, roll)
        Image.fromarray(np.rot90(image, counterclockwise_turns)).save(directory / f"{index}.png")
    Image.fromarray(create_background()).save(directory / "empty.png")
    return directory


def write_labels(directory, rolls=ROLLS, extra_rows=(), **constant_columns):
    """Write `labels.csv`, which assigns the images to six subjects."""
    rows = [
        {"source": f"{index}.png", "subject": index % 6, "roll": roll, **constant_columns}
        for index, roll in enumerate(rolls)
    ]
    path = directory / "labels.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows([*rows, *extra_rows])
    return path
