"""Zero-phase smoothing of rotations, which adapts to the noise that is present."""

import numpy as np
from scipy.spatial.transform import Rotation

from headwise.analysis.signals import (
    BoolArray,
    FloatArray,
    apply_gaussian,
    apply_low_pass,
    compute_local_power,
    compute_relative_quaternions,
    estimate_noise,
    resample_uniformly,
)

_MIN_SAMPLE_COUNT = 5
_CUTOFF_FACTOR = 1.5
_TREND_SIGMA_S = 0.12
_POWER_WINDOW_S = 0.6
# Over-subtraction: the local power of pure noise often exceeds its mean.
_NOISE_POWER_FACTOR = 2.0


def smooth_rotations(
    time_s: FloatArray, rotations: Rotation, is_gesture: BoolArray, max_frequency: float
) -> Rotation:
    """Smooth one gap-free sequence of rotations without delaying or flattening its movements.

    A low-pass filter removes what is faster than any gesture. The remaining detail around the
    slow trend passes through a local Wiener filter, so a head at rest follows the trend while a
    moving one keeps its detail. Samples where `is_gesture` is true keep all of it.
    """
    if len(time_s) < _MIN_SAMPLE_COUNT:
        return rotations
    quaternions = rotations.as_quat()
    # q and -q are one rotation: choose the signs that make the sequence continuous.
    is_flipped = np.einsum("ij,ij->i", quaternions[:-1], quaternions[1:]) < 0
    quaternions[1:] *= np.cumprod(np.where(is_flipped, -1.0, 1.0))[:, None]
    signal = resample_uniformly(time_s, quaternions)
    rate_hz = signal.rate_hz

    low_passed = apply_low_pass(signal.values, rate_hz, _CUTOFF_FACTOR * max_frequency)
    trend = apply_gaussian(low_passed, rate_hz, _TREND_SIGMA_S)
    relative = compute_relative_quaternions(trend, low_passed)
    detail = Rotation.from_quat(relative).as_rotvec(degrees=True)
    noise_power = _NOISE_POWER_FACTOR * estimate_noise(detail, rate_hz) ** 2
    power = np.maximum(compute_local_power(detail, rate_hz, _POWER_WINDOW_S), noise_power)
    gain = (1 - noise_power / power)[signal.indices]
    gain[is_gesture] = 1
    kept = Rotation.from_rotvec(gain * detail[signal.indices], degrees=True).as_quat()
    inverse_trend = trend[signal.indices] * (-1, -1, -1, 1)
    return Rotation.from_quat(compute_relative_quaternions(inverse_trend, kept))
