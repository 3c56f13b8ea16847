"""Angular speed in a fixed frequency band, which does not depend on the frame rate."""

import math

import numpy as np

from headwise.analysis.config import AnalysisConfig
from headwise.analysis.records import SPEED_RATE_HZ, Samples, Speed
from headwise.analysis.signals import (
    FloatArray,
    apply_low_pass,
    compute_moving_average,
    compute_relative_angles,
    integrate_rotation,
    resample_uniformly,
    split_slices,
)

SPEED_CUTOFF_HZ = 1.5
MIN_MEASURED_S = 2.0

_MIN_RATE_HZ = 6.0
# The filter cannot average the noise of a segment's first and last samples.
_EDGE_S = 0.25
# Noise is measured between these frequencies, which 10 frames a second still hold.
_NOISE_BAND_HZ = (2.25, 5.0)
_NOISE_WINDOW_S = 1.0
# Speeds are reduced in quadrature by this multiple of the noise's RMS.
_NOISE_SUBTRACTION = 0.9
# The mean of a three-dimensional Gaussian's magnitude, relative to its RMS.
_MEAN_PER_RMS = math.sqrt(8 / (3 * math.pi))


def measure_speed(samples: Samples, config: AnalysisConfig) -> Speed:
    """Measure the speed of unsmoothed `samples` wherever their rate and uncertainty allow it."""
    start_index = math.ceil(samples.time_s[0] * SPEED_RATE_HZ)
    grid_s = np.arange(start_index, samples.time_s[-1] * SPEED_RATE_HZ) / SPEED_RATE_HZ
    speeds, noise = np.full((2, len(grid_s)), np.nan)
    motion = integrate_rotation(samples.rotations.as_quat())
    for segment in split_slices(samples.breaks):
        time_s = samples.time_s[segment]
        start, stop = grid_s.searchsorted([time_s[0] + _EDGE_S, time_s[-1] - _EDGE_S])
        if start >= stop or np.median(np.diff(time_s)) > 1.01 / _MIN_RATE_HZ:
            continue
        midpoints_s, *series = _measure_segment(time_s, motion[segment])
        for output, values in zip((speeds, noise), series, strict=True):
            output[start:stop] = np.interp(grid_s[start:stop], midpoints_s, values)
    uncertainty = compute_moving_average(
        samples.time_s, np.nan_to_num(samples.uncertainty)[:, None], _NOISE_WINDOW_S
    )
    speeds[np.interp(grid_s, samples.time_s, uncertainty[:, 0]) > config.max_uncertainty] = np.nan
    is_measured = np.isfinite(speeds)
    if is_measured.sum() < MIN_MEASURED_S * SPEED_RATE_HZ:
        return Speed(start_index, speeds, math.nan, math.nan)
    noise_rms = float(np.median(noise[is_measured]))
    corrected = np.sqrt((speeds[is_measured] ** 2 - (_NOISE_SUBTRACTION * noise_rms) ** 2).clip(0))
    return Speed(start_index, speeds, float(corrected.mean()), _MEAN_PER_RMS * noise_rms)


def compute_rms_angles(samples: Samples) -> FloatArray:
    """Return the RMS of yaw, pitch and roll relative to the mean rotation, in degrees."""
    weights = samples.duration_s
    if weights.sum() < MIN_MEASURED_S:
        return np.full(3, np.nan)
    angles = compute_relative_angles(samples.rotations.mean(weights), samples.rotations)
    return np.sqrt(weights @ angles**2 / weights.sum())


def _measure_segment(time_s: FloatArray, motion: FloatArray) -> tuple[FloatArray, ...]:
    """Return times, the speed in the band, and the RMS that white noise gives that speed."""
    signal = resample_uniformly(time_s, motion)

    def filter_bands(values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the squared speed within the band, and above it."""
        velocity = np.diff(values, axis=0) * signal.rate_hz
        low = apply_low_pass(velocity, signal.rate_hz, SPEED_CUTOFF_HZ)
        high = velocity - apply_low_pass(velocity, signal.rate_hz, _NOISE_BAND_HZ[0])
        high = apply_low_pass(high, signal.rate_hz, _NOISE_BAND_HZ[1])
        return low**2, high**2

    low, high = filter_bands(signal.values)
    impulse = np.pad([[1.0]], ((math.ceil(2 * signal.rate_hz),) * 2, (0, 0)))
    low_gain, high_gain = map(np.sum, filter_bands(impulse))
    midpoints_s = (signal.time_s[:-1] + signal.time_s[1:]) / 2
    power = compute_moving_average(midpoints_s, high.sum(axis=1, keepdims=True), _NOISE_WINDOW_S)
    noise_power = power[:, 0].clip(0) * low_gain / max(high_gain, low_gain)
    return midpoints_s, np.sqrt(low.sum(axis=1)), np.sqrt(noise_power)
