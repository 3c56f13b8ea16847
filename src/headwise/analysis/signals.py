"""Zero-phase filters and noise estimation for signals shaped ``(samples, channels)``."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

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
    """Return a Lanczos kernel whose half-gain frequency is `cutoff` cycles per sample."""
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


def upsample_signal(signal: UniformSignal, factor: int) -> UniformSignal:
    """Multiply the rate by `factor`, with the band-limited interpolation that recovers peaks."""
    if factor == 1:
        return signal
    padding = int(2 * _KERNEL_RADIUS_CYCLES)
    padded = np.pad(signal.values, ((padding, padding), (0, 0)), mode="edge")
    # Each output phase has its own normalised kernel, so a constant signal stays constant.
    offsets = np.arange(-padding + 1, padding + 1) - np.arange(factor)[:, None] / factor
    kernels = np.sinc(offsets) * np.sinc(offsets / padding)
    kernels /= kernels.sum(axis=1, keepdims=True)
    windows = np.lib.stride_tricks.sliding_window_view(padded[1:], 2 * padding, axis=0)
    values = (windows @ kernels.T).transpose(0, 2, 1).reshape(-1, padded.shape[1])
    sample_count = len(signal.time_s)
    positions = np.arange((sample_count - 1) * factor + 1) / factor
    time_s = np.interp(positions, np.arange(sample_count), signal.time_s)
    return UniformSignal(
        time_s, values[: len(time_s)], signal.rate_hz * factor, signal.indices * factor
    )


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
