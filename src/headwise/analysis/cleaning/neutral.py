"""The neutral pose of a person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from headwise.analysis.records import Samples
from headwise.analysis.signals import BoolArray, FloatArray
from headwise.errors import UsageError

_MAX_WALKING_FRACTION = 1 / 3
_MIN_USABLE_FRACTION = 1 / 3
_BANDWIDTH_DEGREES = 5.0
_SUBSAMPLE_COUNT = 4000
_SEED_COUNT = 100
_MEAN_SHIFT_ITERATIONS = 12


class NeutralSpec(NamedTuple):
    """How to choose neutral poses: `method` is "auto", "none" or "range"."""

    method: str
    start_s: float = -math.inf
    end_s: float = math.inf

    def format_option(self) -> str:
        """Return the text that `parse_neutral` converts to this."""
        return f"{self.start_s:g}:{self.end_s:g}" if self.method == "range" else self.method


def parse_neutral(neutral: str | Sequence[float] | None) -> NeutralSpec:
    """Parse "auto", "none", None, "START:END" or a pair of times in seconds."""
    if neutral is None:
        return NeutralSpec("none")
    if isinstance(neutral, str) and (method := neutral.strip().lower()) in ("auto", "none"):
        return NeutralSpec(method)
    try:
        start_s, end_s = map(float, neutral.split(":") if isinstance(neutral, str) else neutral)
    except TypeError, ValueError:
        start_s = end_s = math.nan
    if not 0 <= start_s < end_s:
        raise UsageError(
            "neutral must be auto, none or START:END in seconds with START before END, "
            f"such as 2:5; got {neutral!r}"
        )
    return NeutralSpec("range", start_s, end_s)


def has_neutral(sample_count: int, walking_count: int, usable_count: int) -> bool:
    """Return whether a most common pose is meaningful: not for a walker or an unreadable head."""
    is_walker = walking_count > _MAX_WALKING_FRACTION * sample_count
    return not is_walker and usable_count > _MIN_USABLE_FRACTION * sample_count


def estimate_neutral(samples: Samples, is_selected: BoolArray) -> Rotation | None:
    """Return the mode of the selected poses, weighted by time, or None if there are none."""
    indices = np.flatnonzero(is_selected)
    if not len(indices):
        return None
    elapsed_s = np.cumsum(samples.duration_s[indices])
    instants_s = (np.arange(_SUBSAMPLE_COUNT) + 0.5) / _SUBSAMPLE_COUNT * elapsed_s[-1]
    chosen, counts = np.unique(np.searchsorted(elapsed_s, instants_s), return_counts=True)
    return find_mode(samples.rotations[indices[chosen]].as_quat(), counts)


def find_mode(quaternions: FloatArray, counts: ArrayLike = 1) -> Rotation:
    """Return the most common rotation, by mean shift on quaternions."""
    # For nearby rotations, 1 - cos^2 of the half angle is a quarter of the squared angle.
    concentration = 2 / math.radians(_BANDWIDTH_DEGREES) ** 2

    def compute_weights(cosines: np.ndarray) -> np.ndarray:
        return counts * np.exp(concentration * (cosines**2 - 1))

    seeds = quaternions[:: max(len(quaternions) // _SEED_COUNT, 1)]
    mode = seeds[compute_weights(seeds @ quaternions.T).sum(axis=1).argmax()]
    for _ in range(_MEAN_SHIFT_ITERATIONS):
        cosines = quaternions @ mode
        mode = (compute_weights(cosines) * np.sign(cosines)) @ quaternions
        mode /= np.linalg.norm(mode)
    return Rotation.from_quat(mode)
