"""Windowed, lagged cross-correlation of two heads' speeds, compared with surrogates.

The measure is the grand average of rMEA's ``MEAccf`` (Kleinbub and Ramseyer, 2020) with ``r2Z``
and ``ABS``: the mean absolute Fisher z over consecutive windows and all lags.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import special

from headwise.analysis.config import AnalysisConfig
from headwise.analysis.records import SPEED_RATE_HZ, Person, Synchrony
from headwise.analysis.signals import FloatArray, IndexArray

SURROGATE_COUNT = 60

_MAX_CORRELATION = np.tanh(10)
# In (degrees a second) squared. A constant series has no correlation.
_MIN_VARIANCE = 1e-6


def measure_synchrony(people: Sequence[Person], config: AnalysisConfig) -> list[Synchrony]:
    """Return a result for each pair whose times overlap. It is NaN without a full window."""
    window = round(config.synchrony_window * SPEED_RATE_HZ)
    max_lag = round(config.max_lag * SPEED_RATE_HZ)
    results = []
    spans = [
        (person, person.speed.start_index, person.speed.start_index + len(person.speed.values))
        for person in people
    ]
    for (person, start, stop), (other, other_start, other_stop) in itertools.combinations(spans, 2):
        first, last = max(start, other_start), min(stop, other_stop)
        if first < last:
            speeds = person.speed.values[first - start : last - start]
            other_speeds = other.speed.values[first - other_start : last - other_start]
            result = Synchrony(person.name, other.name)
            results.append(_compare_with_surrogates(result, speeds, other_speeds, window, max_lag))
    return results


def correlate_windows(own: FloatArray, other: FloatArray, max_lag: int) -> FloatArray:
    """Return Fisher's z for one window, with a row for each row of `other`.

    The inputs hold the window and `max_lag` further samples. The columns are the lags from
    ``-max_lag`` to ``max_lag``; at a positive lag, the other series follows. NaN samples are
    omitted in pairs, and more than half of them make the result NaN.
    """
    window, indices = len(own) - max_lag, _create_pair_indices(len(own), max_lag)
    padded = np.append(own, np.nan)
    x, own_mask = np.nan_to_num(padded)[indices], np.isfinite(padded).astype(float)[indices]
    other_mask = np.isfinite(other).astype(float)
    y = np.where(other_mask, other, 0)

    count = np.maximum(other_mask @ own_mask, 1)
    sum_x, sum_y = other_mask @ x, y @ own_mask
    square_x = other_mask @ x**2 - sum_x**2 / count
    square_y = y**2 @ own_mask - sum_y**2 / count
    is_valid = (np.minimum(square_x, square_y) > _MIN_VARIANCE * count) & (count > window / 4)
    is_valid &= np.minimum(other_mask.mean(axis=1, keepdims=True), np.isfinite(own).mean()) >= 0.5
    scale = np.sqrt(np.where(is_valid, square_x * square_y, np.nan))
    correlation = (y @ x - sum_x * sum_y / count) / scale
    return np.arctanh(correlation.clip(-_MAX_CORRELATION, _MAX_CORRELATION))


@functools.lru_cache(maxsize=1)
def _create_pair_indices(span: int, max_lag: int) -> IndexArray:
    """Return the own sample that each of the other series is paired with at each lag, or -1."""
    lags, positions = np.arange(-max_lag, max_lag + 1), np.arange(span)[:, None]
    earlier = positions - lags.clip(0)
    return np.where((earlier >= 0) & (earlier < span - max_lag), positions - lags, -1)


def _compare_with_surrogates(
    result: Synchrony, speeds: FloatArray, other_speeds: FloatArray, window: int, max_lag: int
) -> Synchrony:
    """Surrogates shift the other series circularly, forwards and reversed in time.

    That keeps its distribution and autocorrelation, and removes any coupling within `max_lag`.
    """
    length, span = len(speeds), window + max_lag
    if length < span:
        return result
    min_shift = min(2 * max_lag + SPEED_RATE_HZ, length // 3)
    shifts = np.linspace(min_shift, length - min_shift, SURROGATE_COUNT // 2).astype(int)
    directions = np.concatenate([[1], np.repeat([1, -1], len(shifts))])[:, None]
    offsets = np.concatenate([[0], shifts, shifts])[:, None]

    sums, counts = np.zeros((2, len(offsets), 2 * max_lag + 1))
    signed_sums, window_count = np.zeros(2 * max_lag + 1), 0
    for start in range(0, length - span + 1, window):
        others = other_speeds.take(
            directions * np.arange(start, start + span) + offsets, mode="wrap"
        )
        fisher_z = correlate_windows(speeds[start : start + span], others, max_lag)
        is_valid = np.isfinite(fisher_z)
        if is_valid[0].any():
            fisher_z[~is_valid] = 0
            sums += np.abs(fisher_z)
            counts += is_valid
            signed_sums += fisher_z[0]
            window_count += 1
    if not window_count:
        return result
    has_values = counts.any(axis=1)
    observed, *surrogates = sums[has_values].sum(axis=1) / counts[has_values].sum(axis=1)
    lag_counts = np.maximum(counts[0], 1)
    result = result._replace(
        synchrony=observed,
        lag_s=(np.abs(signed_sums / lag_counts).argmax() - max_lag) / SPEED_RATE_HZ,
        window_count=window_count,
        profile=sums[0] / lag_counts,
    )
    if len(surrogates) < SURROGATE_COUNT // 3 or not (deviation := np.std(surrogates, ddof=1)):
        return result
    chance = float(np.mean(surrogates))
    # Shifts within one lag range of each other are not independent. A short recording has few
    # ranges, so the deviate follows Student's t, and is converted to a normal one.
    range_count = (length - 2 * min_shift) / (2 * max_lag + SPEED_RATE_HZ) + 1
    count = min(2 * range_count, len(surrogates))
    t = (observed - chance) / deviation * np.sqrt((count - 1) / (count + 1))
    z = -np.sign(t) * special.ndtri(special.stdtr(count - 1, -abs(t)))
    return result._replace(z=z, chance=chance)
