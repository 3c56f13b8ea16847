"""The NCKU face database.

Chen and Lien, "Multi-View Face Detection and Pose Estimation", 2005.
"""

import numpy as np

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout
from headwise.datasets._yaw_sign import resolve_yaw_sign

NCKU = Layout(
    "NCKU",
    ("[Ss]ubject*/*",),
    r"(?P<kind>[AB])_(?P<subject>\d\d)_(?P<yaw>[+-]?\d\d?)\.jpg",
    "Subject01/A_01_+05.Jpg",
)


def load_ncku(directory: Directory, *, flip_yaw: bool | None = None) -> LabelledHeads:
    """Load the yaw of NCKU's `A_` images. There are no boxes.

    The synthetic `B_` images are skipped.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds `Subject01` and the others.
    flip_yaw : bool, optional
        Whether a positive angle in a file name points the nose to the image's right, not its left.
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
    all_images = NCKU.find_images(directory)
    images = {path: fields for path, fields in all_images.items() if fields["kind"].upper() == "A"}
    heads = NCKU.create_heads(
        images,
        [(int(fields["yaw"]), np.nan, np.nan) for fields in images.values()],
        [int(fields["subject"]) for fields in images.values()],
        skipped=len(all_images) - len(images),
    )
    return resolve_yaw_sign(heads, flip_yaw)
