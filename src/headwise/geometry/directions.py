"""The CWGDD paper's three-by-three direction classes. Left and right are the person's own."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

YAW_CLASSES = ("left", "ahead", "right")
PITCH_CLASSES = ("down", "level", "up")
CENTRE_CLASS_DEGREES = 10.0
"""The half-width of the classes "ahead" and "level"."""
AWAY_YAW_DEGREES = 90.0
"""A head whose absolute yaw exceeds this faces away from the camera."""


def classify_direction(degrees: ArrayLike) -> NDArray[np.intp]:
    """Return an index into `YAW_CLASSES` for each yaw, or into `PITCH_CLASSES` for each pitch."""
    angles = np.asarray(degrees)
    return (angles >= -CENTRE_CLASS_DEGREES).astype(np.intp) + (angles > CENTRE_CLASS_DEGREES)
