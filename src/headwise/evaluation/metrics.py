"""Error metrics for estimated angles. A label is NaN for each angle that it does not specify."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import ANGLE_NAMES, angles_to_300wlp, geodesic_degrees, wrap_degrees
from headwise.geometry.directions import classify_direction

type Angles = NDArray[np.float64]
"""Yaw, pitch and roll in degrees, of shape (n, 3)."""

# Published results on AFLW2000 and BIWI exclude the samples with a larger angle.
_MAX_300WLP_DEGREES = 99


class Errors(NamedTuple):
    """Mean errors, in degrees, over a set of heads."""

    head_count: int
    mae: dict[str, float]
    """The mean absolute error (the papers' MAAE) of each angle that is labelled."""
    geodesic: float | None
    """The mean rotation error, which treats unlabelled angles as correct. None without heads."""

    @property
    def mean_mae(self) -> float:
        """The mean of `mae` over the labelled angles."""
        return float(np.mean(list(self.mae.values())))

    def serialize(self) -> dict[str, Any]:
        """Return these errors as they appear in an evaluation's JSON."""
        return {"heads": self.head_count, "mae": self.mae, "geodesic": self.geodesic}


def compute_residuals(estimated: Angles, labelled: Angles) -> Angles:
    """Return `estimated - labelled`, wrapped to the interval [-180, 180)."""
    return wrap_degrees(estimated - labelled)


def compute_geodesic_errors(estimated: Angles, labelled: Angles) -> NDArray[np.float64]:
    """Return each head's rotation error, treating an angle as correct if either value is NaN."""
    is_comparable = np.isfinite(estimated) & np.isfinite(labelled)
    filled = np.nan_to_num(estimated)
    return geodesic_degrees(filled, np.where(is_comparable, labelled, filled))


def compute_errors(estimated: Angles, labelled: Angles) -> Errors:
    """Compute the mean absolute error of each labelled angle, and the mean rotation error."""
    if not len(labelled):
        return Errors(0, {}, None)
    mae = {}
    for name, residuals in zip(ANGLE_NAMES, compute_residuals(estimated, labelled).T, strict=True):
        if np.isfinite(residuals).any():
            mae[name] = float(np.nanmean(np.abs(residuals)))
    return Errors(len(labelled), mae, float(compute_geodesic_errors(estimated, labelled).mean()))


def compute_binned_errors(
    estimated: Angles, labelled: Angles, values: NDArray[np.float64], edges: Sequence[float]
) -> dict[str, Errors]:
    """Compute the errors in each non-empty bin of `values`, by the bin's name.

    `edges` are the bins' inclusive lower edges. The last bin has no upper limit.
    """
    errors = {}
    for lower, upper in itertools.pairwise([*edges, math.inf]):
        is_in_bin = (values >= lower) & (values < upper)
        if is_in_bin.any():
            name = _format_bin_name(lower, upper, is_signed=edges[0] < 0)
            errors[name] = compute_errors(estimated[is_in_bin], labelled[is_in_bin])
    return errors


def compute_direction_accuracy(estimated: Angles, labelled: Angles) -> dict[str, float]:
    """Compute the fraction of heads in the correct direction class, for yaw, pitch and both."""
    is_correct = classify_direction(estimated[:, :2]) == classify_direction(labelled[:, :2])
    accuracy = {}
    for name, columns in {"yaw": [0], "pitch": [1], "both": [0, 1]}.items():
        is_labelled = np.isfinite(labelled[:, columns]).all(axis=1)
        if is_labelled.any():
            accuracy[name] = float(is_correct[is_labelled][:, columns].all(axis=1).mean())
    return accuracy


def compute_300wlp_errors(estimated: Angles, labelled: Angles) -> Errors:
    """Compute errors as publications do on AFLW2000 and BIWI.

    The angles are converted to 300W-LP's convention, and labels beyond 99 degrees are excluded.
    """
    estimated_300wlp = _convert_to_upright_300wlp(estimated)
    labelled_300wlp = _convert_to_upright_300wlp(labelled)
    is_included = (np.abs(labelled_300wlp) <= _MAX_300WLP_DEGREES + 1e-6).all(axis=1)
    errors = compute_errors(estimated_300wlp[is_included], labelled_300wlp[is_included])
    geodesic = compute_errors(estimated[is_included], labelled[is_included]).geodesic
    return errors._replace(geodesic=geodesic)


def _convert_to_upright_300wlp(angles: Angles) -> Angles:
    """Of a rotation's two Euler angle solutions, return the one with less pitch and roll."""
    principal = angles_to_300wlp(angles)
    alternative = wrap_degrees(principal * [-1, 1, 1] + 180)
    is_more_upright = np.abs(alternative[:, 1:]).sum(axis=1) < np.abs(principal[:, 1:]).sum(axis=1)
    return np.where(is_more_upright[:, None], alternative, principal)


def _format_bin_name(lower: float, upper: float, is_signed: bool) -> str:
    if upper == math.inf:
        return f"{lower:g}+"
    if lower == -math.inf:
        return f"below {upper:g}"
    return f"{lower:g} to {upper:g}" if is_signed else f"{lower:g}-{upper:g}"
