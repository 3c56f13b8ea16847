"""300W-LP and AFLW2000, which share one label format.

Zhu, Lei, Liu, Shi and Li, "Face Alignment Across Large Poses: A 3D Solution", 2016.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout
from headwise.errors import InputError, format_cause
from headwise.files import translate_read_errors
from headwise.geometry import angles_from_300wlp

LP_300W = Layout(
    "300W-LP",
    ("AFW*/*", "HELEN*/*", "IBUG*/*", "LFPW*/*", "300W[-_]LP/*/*"),
    r"(?P<face>(?:AFW|HELEN|IBUG|LFPW)_.+)_\d+\.jpg",
    "AFW/AFW_134212_1_0.jpg",
    scored_in_300wlp=True,
)
AFLW2000 = Layout(
    "AFLW2000",
    ("image*", "AFLW2000/image*"),
    r"(?P<face>image\d{5})\.jpg",
    "image00002.jpg",
    scored_in_300wlp=True,
)

_MAX_ANGLE = 99
_IMAGE_WIDTH = 450
_MIRRORED_SUFFIX = "_Flip"
_HIDDEN_LANDMARK = -1


def load_300wlp(directory: Directory) -> LabelledHeads:
    """Load 300W-LP, as `load_aflw2000` does. All copies of one source face share a `subject`.

    `pt2d` describes the source face before it was rotated, so boxes come from
    ``landmarks/SUBSET/NAME_pts.mat`` where that file exists.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds `AFW`, `HELEN`, `IBUG` and `LFPW`.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, or a label file is missing or invalid.
    """
    return _load_images(LP_300W, directory)


def load_aflw2000(directory: Directory) -> LabelledHeads:
    """Load AFLW2000 from the `.mat` file beside each image. Each image is its own `subject`.

    As is customary, an image is skipped if one of its stored angles exceeds 99 degrees. A box is
    the bounding box of the visible landmarks.

    Parameters
    ----------
    directory : str or path-like
        The directory that holds the images.

    Returns
    -------
    LabelledHeads
        Sorted by path.

    Raises
    ------
    HeadwiseError
        If there is no image, or a label file is missing or invalid.
    """
    return _load_images(AFLW2000, directory)


def _load_images(layout: Layout, directory: Directory) -> LabelledHeads:
    images = layout.find_images(directory)
    stored_angles, xywh = map(np.array, zip(*map(_read_labels, images), strict=True))
    # Rounding keeps a label of exactly 99 degrees, which is stored as float32 radians.
    is_kept = np.abs(stored_angles).max(axis=1).round(4) <= _MAX_ANGLE
    _, subjects = np.unique([fields["face"] for fields in images.values()], return_inverse=True)
    return layout.create_heads(
        list(compress(images, is_kept)),
        angles_from_300wlp(stored_angles)[is_kept],
        subjects[is_kept],
        xywh=xywh[is_kept],
        skipped=int(np.sum(~is_kept)),
    )


def _read_labels(image_path: Path) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return an image's yaw, pitch and roll in the database's convention, and its box."""
    label_path = image_path.with_suffix(".mat")
    with _open_variables(label_path, "Pose_Para", "pt2d") as variables:
        pitch, yaw, roll = np.ravel(variables["Pose_Para"])[:3].astype(np.float64)
        landmarks = np.array(variables.get("pt2d", ()), np.float64).reshape(2, -1).T
    angles = np.degrees([yaw, pitch, roll])
    if not np.isfinite(angles).all():
        raise InputError(f"Pose_Para's angles must be finite; got {angles}", path=label_path)

    # The mirrored subsets have no landmark files of their own.
    subset = image_path.parent.name.removesuffix(_MIRRORED_SUFFIX)
    landmark_path = image_path.parent.parent / "landmarks" / subset / f"{image_path.stem}_pts.mat"
    if not landmark_path.exists():
        return angles, _compute_bounding_box(landmarks)
    with _open_variables(landmark_path, "pts_2d") as variables:
        xywh = _compute_bounding_box(np.array(variables["pts_2d"], np.float64).reshape(-1, 2))
    if subset != image_path.parent.name:
        xywh[0] = _IMAGE_WIDTH - xywh[0] - xywh[2]
    return angles, xywh


@contextmanager
def _open_variables(path: Path, *names: str) -> Iterator[dict[str, Any]]:
    """Yield a MATLAB file's variables, and report any failure in the block as an invalid file."""
    with translate_read_errors(path):
        file = path.open("rb")
    try:
        with file:
            yield scipy.io.loadmat(file, variable_names=names)
    # The exception that SciPy raises for a damaged file depends on the damage.
    except Exception as error:
        reason = f"expected a MATLAB file with {' and '.join(names)} ({format_cause(error)})"
        raise InputError(reason, path=path) from error


def _compute_bounding_box(landmarks: NDArray[np.float64]) -> NDArray[np.float64]:
    visible = landmarks[((landmarks != _HIDDEN_LANDMARK) & np.isfinite(landmarks)).all(axis=1)]
    if not len(visible) or not np.ptp(visible, axis=0).all():
        return np.full(4, np.nan)
    return np.concatenate([visible.min(axis=0), np.ptp(visible, axis=0)])
