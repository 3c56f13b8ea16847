"""A head's apparent size, corrected for the effect of its rotation on its box.

A box's diagonal does not depend on roll, but it shrinks as the face is foreshortened. A log-linear
model of the pose and the box's aspect ratio corrects that; `benchmarks/distance.py` fits it.
"""

import math

import numpy as np
from numpy.typing import NDArray

FACE_HEIGHT_MM = 185.0
"""An adult's face from hairline to chin. People differ by about a tenth, and so do distances."""
FRONTAL_ASPECT_RATIO = 0.78
"""The width of a frontal, upright face's box as a fraction of its height."""

# One for each column of `compute_size_features`.
_COEFFICIENTS = np.array([0.03, 0.09, -0.02, 0.19])
# The model is not extrapolated to boxes whose shape no face has.
_MAX_LOG_ASPECT_ERROR = 0.35


def estimate_face_height(
    box_sizes: NDArray[np.float64],
    matrices: NDArray[np.float64],
    coefficients: NDArray[np.float64] = _COEFFICIENTS,
) -> NDArray[np.float64]:
    """Estimate the height that each box would have if its head were frontal and upright.

    Parameters
    ----------
    box_sizes : ndarray, shape (n, 2)
        Widths and heights, in any unit.
    matrices : ndarray, shape (n, 3, 3)
        The heads' rotations relative to the line of sight.
    coefficients : ndarray, shape (4,)

    Returns
    -------
    ndarray, shape (n,)
        Heights in the unit of `box_sizes`.
    """
    heights = np.hypot(*box_sizes.T) / math.hypot(1, FRONTAL_ASPECT_RATIO)
    return heights * np.exp(compute_size_features(box_sizes, matrices) @ coefficients)


def compute_size_features(
    box_sizes: NDArray[np.float64], matrices: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Compute the model's inputs ``(n, 4)``, which are all 0 for a frontal face at any roll."""
    # The direction of the line of sight in head coordinates, which roll in the image preserves.
    sideways, downwards, _ = matrices[:, 2].T
    # 1 if the head's vertical axis is vertical in the image, and -1 if it is horizontal.
    axis_x, axis_y, _ = matrices[:, :, 1].T ** 2
    uprightness = (axis_y - axis_x) / np.maximum(axis_x + axis_y, 1e-9)
    log_aspect = np.log(box_sizes[:, 0] / box_sizes[:, 1])
    aspect_error = log_aspect - uprightness * math.log(FRONTAL_ASPECT_RATIO)
    aspect_error = aspect_error.clip(-_MAX_LOG_ASPECT_ERROR, _MAX_LOG_ASPECT_ERROR)
    return np.column_stack([uprightness * aspect_error, sideways**2, downwards, downwards**2])
