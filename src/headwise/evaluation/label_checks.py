"""Detection of common labelling mistakes, by comparing the labels with a model's estimates."""

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import ANGLE_NAMES, wrap_degrees

_SIGN_CONVENTIONS = (
    "the nose points to the image's left",
    "the nose points up",
    "the head leans clockwise",
)
_MIN_SAMPLE_COUNT = 10
_MIN_CORRELATION = 0.6
# An angle counts as swapped if another one's correlation exceeds its own by this much.
_SWAP_MARGIN = 0.3
# Estimates with a smaller standard deviation are noise, which may correlate with anything.
_MIN_ESTIMATE_STD_DEGREES = 3.0
# The ratio of standard deviations is about 57 for labels in radians, and about 1 for degrees.
_MIN_RADIAN_STD_RATIO = 15


def diagnose_labels(estimated: NDArray[np.float64], labelled: NDArray[np.float64]) -> list[str]:
    """Return a warning for each angle whose labels appear negated, swapped or in radians.

    Both arrays have shape (n, 3), and `labelled` is NaN where an angle has no label.
    """
    warnings = []
    for axis, name in enumerate(ANGLE_NAMES):
        is_labelled = np.isfinite(labelled[:, axis])
        labels, estimates = wrap_degrees(labelled[is_labelled, axis]), estimated[is_labelled]
        if len(labels) < _MIN_SAMPLE_COUNT or not np.ptp(labels):
            continue
        estimate_stds = estimates.std(axis=0)
        covariances = (labels - labels.mean()) @ (estimates - estimates.mean(axis=0)) / len(labels)
        correlations = covariances / labels.std()
        correlations /= np.maximum(estimate_stds, _MIN_ESTIMATE_STD_DEGREES)
        best_axis = int(np.abs(correlations).argmax())
        if abs(correlations[best_axis]) < _MIN_CORRELATION:
            continue

        if abs(correlations[axis]) < abs(correlations[best_axis]) - _SWAP_MARGIN:
            warnings.append(
                f"The {name} labels correlate with the estimated {ANGLE_NAMES[best_axis]}: the "
                "columns appear to be swapped."
            )
        elif correlations[axis] < 0:
            warnings.append(
                f"The {name} labels appear to be mirrored: {name} should be positive when "
                f"{_SIGN_CONVENTIONS[axis]}."
            )
        is_in_radian_range = np.abs(labels).max() <= 2 * np.pi
        if is_in_radian_range and estimate_stds[best_axis] > _MIN_RADIAN_STD_RATIO * labels.std():
            warnings.append(f"The {name} labels appear to be in radians, but must be in degrees.")
    return warnings
