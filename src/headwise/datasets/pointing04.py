"""The Pointing'04 head pose database.

Gourier, Hall and Crowley, "Estimating Face Orientation from Robust Detection of Salient Facial
Features", Pointing 2004.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout, parse_numbers, read_text
from headwise.errors import InputError
from headwise.geometry import create_boxes

POINTING04 = Layout(
    "Pointing'04",
    ("[Pp]erson*/*",),
    r"person(?:ne)?(?P<subject>\d\d)\d{3}(?P<tilt>[+-]\d\d?)(?P<pan>[+-]\d\d?)\.jpg",
    "Person01/person01100-90+0.jpg",
)


def load_pointing04(directory: Directory) -> LabelledHeads:
    """Load Pointing'04, without the additional frontal images in `Front`.

    The database's pan and tilt are yaw and pitch, signs included. Its boxes run from brow to chin
    and may extend past the image's edge.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds `Person01` and the others.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, or a label file is missing or invalid.
    """
    images = POINTING04.find_images(directory)
    return POINTING04.create_heads(
        images,
        [(int(fields["pan"]), int(fields["tilt"]), np.nan) for fields in images.values()],
        [int(fields["subject"]) for fields in images.values()],
        xywh=[_read_box(path.with_suffix(".txt")) for path in images],
    )


def _read_box(path: Path) -> NDArray[np.float64]:
    expected = "the face's centre x, centre y, width and height at the end"
    centre, size = parse_numbers(read_text(path).split()[-4:], 4, path, expected).reshape(2, 2)
    if size.min() <= 0:
        raise InputError(f"the face's width and height must be positive, got {size}", path=path)
    return create_boxes(centre, size)
