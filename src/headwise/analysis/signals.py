"""Zero-phase filters and noise estimation for signals shaped ``(samples, channels)``."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from headwise.geometry import angles_from_quaternions

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]

_KERNEL_RADIUS_CYCLES = 2.0
_POWER_WINDOW_S = 1.0
_NOISE_WINDOW_COUNT = 41
_NOISE_PERCENTILE = 30
# The 30th percentile of one-second RMS values underestimates a standard deviation by this factor.
_NOISE_BIAS = 1.2
_MAX_NOISE_ANISOTROPY = 1.5
_MIN_NOISE_DEGREES = 0.01
# The product conj(p) q as a linear map of the outer product of p and q.
_BASIS = Rotation.from_quat(np.eye(4))
_RELATIVE_ROTATION = np.vstack([(element.inv() * _BASIS).as_quat() for element in _BASIS])


class UniformSignal(NamedTuple):
    """A signal on a uniform grid. `indices` gives the grid index of each original sample."""

    time_s: FloatArray
    values: FloatArray
    rate_hz: float
    indices: IndexArray


def resample_uniformly(time_s: FloatArray, values: FloatArray) -> UniformSignal:
    """Assign each sample to a point of a grid at the median rate, and interpolate the rest.

    Samples keep their values and timestamps, so timestamp jitter attenuates nothing.
    """
    intervals = np.diff(time_s)
    interval = max(float(np.median(intervals)), 1e-3)
    steps = np.maximum(np.rint(intervals / interval), 1).astype(np.intp)
    indices = np.concatenate([[0], np.cumsum(steps)])
    if indices[-1] >= len(indices):
        grid = np.arange(indices[-1] + 1)
        time_s = np.interp(grid, indices, time_s)
        values = np.column_stack([np.interp(grid, indices, channel) for channel in values.T])
    return UniformSignal(time_s, values, 1 / interval, indices)


@functools.lru_cache(maxsize=64)
def _create_sinc_kernel(cutoff: float) -> FloatArray:
    """Return a Lanczos kernel whose half-gain frequency is `cutoff` cycles per sample.

    This is ``scipy.signal.firwin``, whose import would take longer than a short analysis.
    """
    radius = _KERNEL_RADIUS_CYCLES / cutoff
    offsets = np.arange(-int(radius), int(radius) + 1)
    kernel = np.sinc(2 * cutoff * offsets) * np.sinc(offsets / radius)
    return kernel / kernel.sum()


def apply_low_pass(values: FloatArray, rate_hz: float, cutoff_hz: float) -> FloatArray:
    """Apply a sharp low-pass filter, with unit gain up to about 70% of `cutoff_hz`."""
    kernel = _create_sinc_kernel(round(min(cutoff_hz / rate_hz, 0.5), 4))
    return ndimage.convolve1d(values, kernel, axis=0, mode="reflect")


def apply_gaussian(values: FloatArray, rate_hz: float, sigma_s: float) -> FloatArray:
    """Apply a Gaussian filter, which never overshoots a step."""
    return ndimage.gaussian_filter1d(values, sigma_s * rate_hz, axis=0, mode="reflect", truncate=3)


def compute_moving_average(time_s: FloatArray, values: FloatArray, window_s: float) -> FloatArray:
    """Return the mean of `values` in a centred window, for any spacing of `time_s`."""
    starts = time_s.searchsorted(time_s - window_s / 2)
    stops = time_s.searchsorted(time_s + window_s / 2, "right")
    sums = np.zeros((len(values) + 1, values.shape[1]))
    values.cumsum(axis=0, out=sums[1:])
    return (sums.take(stops, axis=0) - sums.take(starts, axis=0)) / (stops - starts)[:, None]


def compute_relative_quaternions(references: FloatArray, quaternions: FloatArray) -> FloatArray:
    """Return ``references.inv() * quaternions``, several times faster than SciPy at any length."""
    if references.ndim == 1:
        return quaternions @ np.tensordot(references, _RELATIVE_ROTATION.reshape(4, 4, 4), 1)
    return np.einsum("ij,ik->ijk", references, quaternions).reshape(-1, 16) @ _RELATIVE_ROTATION


def compute_relative_angles(reference: Rotation, rotations: Rotation) -> FloatArray:
    """Return the yaw, pitch and roll of `rotations` from one `reference`."""
    return angles_from_quaternions(
        compute_relative_quaternions(reference.as_quat(), rotations.as_quat())
    )


def integrate_rotation(quaternions: FloatArray) -> FloatArray:
    """Return the cumulative rotation in degrees about the head's own x, y and z axes.

    The result does not depend on the camera's orientation or on the neutral pose.
    """
    steps = compute_relative_quaternions(quaternions[:-1], quaternions[1:])
    motion = np.zeros((len(quaternions), 3))
    sines = np.sqrt(np.einsum("ij,ij->i", steps[:, :3], steps[:, :3])) + 1e-12
    scales = np.copysign(np.arctan2(sines, np.abs(steps[:, 3])) / sines, steps[:, 3])
    (steps[:, :3] * scales[:, None]).cumsum(axis=0, out=motion[1:])
    return motion * (360 / np.pi)


def split_slices(breaks: BoolArray) -> list[slice]:
    """Return the slices of an array that is split between ``i`` and ``i + 1`` at ``breaks[i]``."""
    bounds = [0, *(breaks.nonzero()[0] + 1).tolist(), len(breaks) + 1]
    return [slice(*pair) for pair in itertools.pairwise(bounds)]


def compute_local_power(values: FloatArray, rate_hz: float, window_s: float) -> FloatArray:
    """Return the mean square of `values` in a centred window."""
    size = max(round(window_s * rate_hz), 2) | 1
    return np.maximum(ndimage.uniform_filter1d(values**2, size, axis=0, mode="reflect"), 0)


def estimate_noise(band: FloatArray, rate_hz: float) -> FloatArray:
    """Estimate the local noise level of a band-passed signal in degrees, for each channel.

    The level is measured in the quieter seconds around each sample, so it is valid whether or not
    the table was smoothed. Noise affects every axis and a gesture mainly one, so the median
    channel bounds the noisiest: a recording that is one long nod is not taken for noise.
    """
    step = max(round(_POWER_WINDOW_S * rate_hz), 1)
    rms = np.sqrt(compute_local_power(band, rate_hz, _POWER_WINDOW_S)[::step])
    noise = _NOISE_BIAS * ndimage.percentile_filter(
        rms, _NOISE_PERCENTILE, size=(min(_NOISE_WINDOW_COUNT, len(rms)), 1), mode="reflect"
    )
    noise = np.minimum(noise, _MAX_NOISE_ANISOTROPY * np.median(noise, axis=1, keepdims=True))
    return np.repeat(np.maximum(noise, _MIN_NOISE_DEGREES), step, axis=0)[: len(band)]


def find_runs(mask: BoolArray, breaks: BoolArray | None = None) -> tuple[IndexArray, IndexArray]:
    """Return the start and stop indices of each run of True in `mask`.

    ``breaks[i]`` ends a run between elements ``i`` and ``i + 1``.
    """
    joined = mask[:-1] & mask[1:]
    if breaks is not None:
        joined &= ~breaks
    starts = np.flatnonzero(mask & ~np.concatenate([[False], joined]))
    stops = np.flatnonzero(mask & ~np.concatenate([joined, [False]])) + 1
    return starts, stops


def group_indices(keys: NDArray[np.integer]) -> dict[int, IndexArray]:
    """Return the ascending indices of each distinct key, in key order."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))
