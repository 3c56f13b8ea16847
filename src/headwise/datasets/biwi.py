"""The BIWI Kinect head pose database.

Fanelli, Dantone, Gall, Fossati and Van Gool, "Random Forests for Real Time 3D Face Analysis", 2013.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout, parse_numbers, read_text
from headwise.errors import InputError
from headwise.geometry import angles_from_matrices

BIWI = Layout(
    "BIWI",
    ("[0-9][0-9]/*", "hpdb/[0-9][0-9]/*", "faces_0/[0-9][0-9]/*"),
    r"(?P<frame>frame_\d{5})_rgb\.png",
    "01/frame_00003_rgb.png",
    scored_in_300wlp=True,
)

# Four people were recorded twice. This maps the second recording to the first.
_FIRST_RECORDINGS = {15: 3, 18: 5, 21: 2, 22: 7}


def load_biwi(directory: Directory) -> LabelledHeads:
    """Load BIWI from the rotation matrix beside each colour frame. There are no boxes.

    As in most published work, the rotation is used as stored: relative to the depth camera's axes,
    without the small rotation in `rgb.cal`. `subject` is the number of a person's first recording.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds the recordings `01` to `24`.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, or a label file is missing or invalid.
    """
    images = BIWI.find_images(directory)
    pose_paths = [path.with_name(f"{fields['frame']}_pose.txt") for path, fields in images.items()]
    recordings = [int(path.parent.name) for path in images]
    return BIWI.create_heads(
        images,
        angles_from_matrices([_read_rotation(path) for path in pose_paths]),
        [_FIRST_RECORDINGS.get(recording, recording) for recording in recordings],
    )


def _read_rotation(path: Path) -> NDArray[np.float64]:
    tokens = read_text(path).split()[:9]
    matrix = parse_numbers(tokens, 9, path, "three rows of a rotation matrix").reshape(3, 3)
    is_orthonormal = abs(matrix).max() < 2 and np.allclose(matrix @ matrix.T, np.eye(3), atol=0.05)
    if not is_orthonormal or np.linalg.det(matrix) < 0:
        raise InputError("the first three rows are not a rotation matrix", path=path)
    return matrix
