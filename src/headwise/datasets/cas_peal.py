"""The pose subset of CAS-PEAL-R1.

Gao et al., "The CAS-PEAL Large-Scale Chinese Face Database and Baseline Evaluations", 2008.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout, parse_numbers, read_text
from headwise.datasets._yaw_sign import resolve_yaw_sign
from headwise.errors import InputError
from headwise.geometry import create_boxes

CAS_PEAL = Layout(
    "CAS-PEAL",
    ("POSE/*/*", f"{'[0-9]' * 6}/*"),
    r"[^_]+_(?P<subject>\d{6})_[^_]+_P(?P<pitch>[UMD])(?P<yaw>[+-]\d\d)(?:_.*)?\.tiff?",
    "POSE/000401/MY_000401_IEU+00_PM+15_EN_A0_D0_T0_BB_M0_R1_S0.tif",
)

_PITCHES = {"U": 30, "M": 0, "D": -30}
# A square from brow to chin, in interocular distances.
_BOX_SIDE = 2.0
_CENTRE_BELOW_EYES = 0.55


def load_cas_peal(directory: Directory, *, flip_yaw: bool | None = None) -> LabelledHeads:
    """Load CAS-PEAL's pose subset, with boxes derived from the labelled eye positions.

    An image that is not listed in its directory's `FaceFP_2.txt` has no box.

    Parameters
    ----------
    directory : str or path-like
        The `POSE` directory, or its parent.
    flip_yaw : bool, optional
        Whether a positive angle in a file name points the nose to the image's left, not its right.
        By default, yaw is negated if the default model clearly contradicts it on a few images.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, a label file is invalid, or the images contradict the sign of yaw.
    """
    images = CAS_PEAL.find_images(directory)
    subject_directories = sorted({path.parent for path in images})
    boxes = {parent: _read_boxes(parent) for parent in subject_directories}
    heads = CAS_PEAL.create_heads(
        images,
        [
            (-int(fields["yaw"]), _PITCHES[fields["pitch"].upper()], np.nan)
            for fields in images.values()
        ],
        [int(fields["subject"]) for fields in images.values()],
        xywh=[boxes[path.parent].get(path.stem, np.full(4, np.nan)) for path in images],
    )
    return resolve_yaw_sign(heads, flip_yaw)


def _read_boxes(subject_directory: Path) -> dict[str, NDArray[np.float64]]:
    path = subject_directory / "FaceFP_2.txt"
    lines = read_text(path).splitlines() if path.exists() else []
    rows = [tokens for line in lines if (tokens := line.split())]
    if not rows:
        return {}
    expected = "an image's name and then its eyes' x1 y1 x2 y2 on each line"
    eyes = np.array([parse_numbers(row[1:], 4, path, expected).reshape(2, 2) for row in rows])
    # The distance between the eyes shrinks with yaw, so its maximum sizes all of the boxes.
    distance = np.linalg.norm(eyes[:, 0] - eyes[:, 1], axis=1).max()
    if distance == 0:
        raise InputError("both eyes are at the same point in every image", path=path)
    centres = eyes.mean(axis=1) + np.array([0, _CENTRE_BELOW_EYES * distance])
    boxes = create_boxes(centres, np.full_like(centres, _BOX_SIDE * distance))
    return {row[0]: box for row, box in zip(rows, boxes, strict=True)}
