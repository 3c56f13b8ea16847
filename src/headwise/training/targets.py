"""Regression targets for angles, including those that cover the full circle."""

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import ANGLE_NAMES

# Labels that span more degrees than this are assumed to be continuous across ±180.
_MIN_CIRCULAR_SPAN = 270
# On a circle of this radius, a small distance equals the angle in degrees.
_CIRCLE_RADIUS = 180 / np.pi


def find_circular_angles(angles: NDArray[np.float64]) -> list[str]:
    """Return the names of the columns of `angles` (n, 3) that wrap around. NaN is ignored."""
    names = []
    for name, column in zip(ANGLE_NAMES, angles.T, strict=True):
        labels = column[np.isfinite(column)]
        if len(labels) and np.ptp(labels) > _MIN_CIRCULAR_SPAN:
            names.append(name)
    return names


def encode_angle(
    name: str, degrees: NDArray[np.float64], is_circular: bool
) -> dict[str, NDArray[np.float64]]:
    """Return an angle's targets by branch output name: itself, or its cosine and sine."""
    if not is_circular:
        return {name: degrees}
    radians = np.radians(degrees)
    return {
        f"{name}_cos": _CIRCLE_RADIUS * np.cos(radians),
        f"{name}_sin": _CIRCLE_RADIUS * np.sin(radians),
    }
