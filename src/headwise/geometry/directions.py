"""Names of directions: the angles' signs, and the CWGDD paper's three-by-three classes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

POSITIVE_DIRECTIONS = {"yaw": "image left", "pitch": "up", "roll": "clockwise"}
"""The sign of each angle, in the words of the axis labels."""
YAW_CLASSES = ("left", "ahead", "right")
"""Left and right are the person's own."""
PITCH_CLASSES = ("down", "level", "up")
CENTRE_CLASS_DEGREES = 10.0
"""The half-width of the classes "ahead" and "level"."""
AWAY_YAW_DEGREES = 90.0
"""A head whose absolute yaw exceeds this faces away from the camera."""


def classify_direction(degrees: ArrayLike) -> NDArray[np.intp]:
    """Return an index into `YAW_CLASSES` for each yaw, or into `PITCH_CLASSES` for each pitch."""
    angles = np.asarray(degrees)
    return (angles >= -CENTRE_CLASS_DEGREES).astype(np.intp) + (angles > CENTRE_CLASS_DEGREES)
