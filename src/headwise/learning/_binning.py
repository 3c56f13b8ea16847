"""Conversion of continuous angles to classes, for the papers' classifiers."""

import numpy as np
from numpy.typing import NDArray

_BIN_WIDTH_DEGREES = 15


def bin_angles(degrees: NDArray[np.float64], max_class_count: int) -> NDArray[np.int64]:
    """Round angles to classes.

    Parameters
    ----------
    degrees : array of shape (n,)
        Finite angles.
    max_class_count : int
        Angles are rounded to integer degrees if that gives at most this many distinct values, as
        in a database with discrete poses. Otherwise they are rounded to multiples of 15 degrees.

    Returns
    -------
    int64 array of shape (n,)
        Each angle's class, in degrees.
    """
    is_discrete = len(np.unique(degrees.round())) <= max_class_count
    bin_width = 1 if is_discrete else _BIN_WIDTH_DEGREES
    return bin_width * np.round(degrees / bin_width).astype(np.int64)
