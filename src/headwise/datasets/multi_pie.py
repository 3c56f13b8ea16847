"""The CMU Multi-PIE database.

Gross, Matthews, Cohn, Kanade and Baker, "Guide to the CMU Multi-PIE Database", 2007.
"""

import numpy as np

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout
from headwise.datasets._yaw_sign import resolve_yaw_sign

MULTI_PIE = Layout(
    "Multi-PIE",
    ("data/session*/multiview/*/*/*/*", "session*/multiview/*/*/*/*", "multiview/*/*/*/*"),
    r"(?P<subject>\d{3})_(?P<session>\d\d)_(?P<recording>\d\d)_(?P<camera>\d{3})_(?P<flash>\d\d)"
    r"\.png",
    "session01/multiview/001/01/05_1/001_01_01_051_07.png",
)

# From the camera that sees the nose point to the image's left to the opposite one.
_CAMERAS = (110, 120, 90, 80, 130, 140, 51, 50, 41, 190, 200, 10, 240)
_YAWS = dict(zip(_CAMERAS, range(90, -91, -15), strict=True))


def load_multi_pie(directory: Directory, *, flip_yaw: bool | None = None) -> LabelledHeads:
    """Load the yaw of Multi-PIE's `multiview` images. There are no boxes.

    The two overhead cameras are skipped.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds `data`, the sessions or `multiview`.
    flip_yaw : bool, optional
        Whether camera 11_0 sees the nose point to the image's right, not its left.
        By default, yaw is negated if the default model clearly contradicts it on a few images.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, or the images contradict the sign of yaw.
    """
    all_images = MULTI_PIE.find_images(directory)
    images = {path: fields for path, fields in all_images.items() if int(fields["camera"]) in _YAWS}
    heads = MULTI_PIE.create_heads(
        images,
        [(_YAWS[int(fields["camera"])], np.nan, np.nan) for fields in images.values()],
        [int(fields["subject"]) for fields in images.values()],
        skipped=len(all_images) - len(images),
    )
    return resolve_yaw_sign(heads, flip_yaw)
