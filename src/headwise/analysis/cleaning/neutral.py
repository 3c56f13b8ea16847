"""The neutral pose of a person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from headwise.analysis.records import Samples
from headwise.errors import UsageError

_BANDWIDTH_DEGREES = 5.0
_SUBSAMPLE_COUNT = 4000
_SEED_COUNT = 200
_MEAN_SHIFT_ITERATIONS = 20


class NeutralSpec(NamedTuple):
    """How to choose neutral poses: `method` is "auto", "none" or "range"."""

    method: str
    start_s: float = -math.inf
    end_s: float = math.inf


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


def estimate_neutral(samples: Samples, spec: NeutralSpec) -> Rotation | None:
    """Return the mode of the poses in the range of `spec`, or None if there are none.

    The mode is found by mean shift on quaternions, and is weighted by time rather than by frames.
    """
    if spec.method == "none":
        return Rotation.identity()
    end_times_s = samples.time_s + samples.duration_s
    indices = np.flatnonzero((end_times_s > spec.start_s) & (samples.time_s < spec.end_s))
    if not len(indices):
        return None
    elapsed_s = np.cumsum(samples.duration_s[indices])
    instants_s = (np.arange(_SUBSAMPLE_COUNT) + 0.5) / _SUBSAMPLE_COUNT * elapsed_s[-1]
    chosen, counts = np.unique(np.searchsorted(elapsed_s, instants_s), return_counts=True)
    quaternions = samples.rotations[indices[chosen]].as_quat()
    # For nearby rotations, 1 - cos^2 of the half angle is a quarter of the squared angle.
    concentration = 2 / math.radians(_BANDWIDTH_DEGREES) ** 2

    def compute_weights(cosines: np.ndarray) -> np.ndarray:
        return counts * np.exp(concentration * (cosines**2 - 1))

    seeds = quaternions[:: max(len(chosen) // _SEED_COUNT, 1)]
    mode = seeds[compute_weights(seeds @ quaternions.T).sum(axis=1).argmax()]
    for _ in range(_MEAN_SHIFT_ITERATIONS):
        cosines = quaternions @ mode
        mode = (compute_weights(cosines) * np.sign(cosines)) @ quaternions
        mode /= np.linalg.norm(mode)
    return Rotation.from_quat(mode)
