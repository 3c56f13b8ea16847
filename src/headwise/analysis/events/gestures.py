"""Nod and shake detection.

A gesture is a regular sequence of strokes about one of the head's own axes: x for a nod and y for
a shake. Stroke sequences propose candidates, which excludes turns and glances. A fitted sinusoid
is then compared with this head's motion at the same frequency in the preceding seconds, which
excludes jitter and restlessness. Nothing depends on later samples, so it also runs live.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.quality import find_limitations
from headwise.analysis.events.strokes import Strokes, extract_strokes, find_turning_points
from headwise.analysis.records import Trace
from headwise.analysis.signals import (
    FloatArray,
    compute_moving_average,
    integrate_rotation,
    split_slices,
)

GESTURE_NAMES = ("nod", "shake")
CONTEXT_S = 8.0
MAX_MERGE_GAP_S = 0.3

_MAX_FRAME_INTERVAL_S = 0.5
# Smoothing windows in cycles of max_frequency. The longer one keeps noise from fragmenting the
# strokes of a slow gesture.
_WINDOW_CYCLES = (0.45, 1.4)
# A stroke's reversal, and a sequence's two largest strokes, in units of min_amplitude.
_MIN_REVERSAL, _MIN_STROKE = 0.75, 1.5
# Limits on neighbouring strokes: their size ratio, their interval relative to their duration,
# and their interval relative to the typical one.
_MAX_SIZE_RATIO = 4.5
_MAX_PAUSE_RATIO = 2.0
_MAX_INTERVAL_RATIO = 1.7
# The smallest first or last stroke, relative to the typical one.
_MIN_EDGE_RATIO = 0.35
# Looking around also makes a few strokes, so a sequence this slow needs two more.
_SLOW_INTERVAL_S = 0.55
# Samples in a half period. At the Nyquist limit of 1, the amplitude is undetermined.
_MIN_LAG = 1.08
_STROKES_PER_FIT = 8
_FREQUENCY_RATIOS = np.geomspace(0.75, 1.25, 21)
# Degrees of noise implied by one degree of motion on the other axes, of fit residual, and of
# uncertainty beyond the level at which the error is a constant bias.
_CROSS_AXIS_NOISE = 0.6
_RESIDUAL_NOISE = 0.5
_UNCERTAINTY_NOISE = 0.2
_BIAS_UNCERTAINTY = 9.0
# The fit removes trends, but the estimates drift in a tilt: this much for each degree in a stroke.
_TILT_NOISE = 0.15
_MIN_NOISE = 0.2
_MIN_SCORE = 5.4


class Gesture(NamedTuple):
    """A nod or shake. `amplitude` is in degrees to each side, and `score` is relative to noise."""

    name: str
    start_s: float
    end_s: float
    amplitude: float
    frequency_hz: float
    score: float

    def round_measures(self) -> tuple[float, float, float, float]:
        """Return the amplitude, frequency, cycle count and score, as the tables give them."""
        cycle_count = round((self.end_s - self.start_s) * self.frequency_hz, 1)
        score = round(self.score, 1)
        return round(self.amplitude, 1), round(self.frequency_hz, 2), cycle_count, score


def detect_gestures(
    trace: Trace, config: AnalysisConfig, after_s: float = -math.inf, axes: Sequence[int] = (0, 1)
) -> list[Gesture]:
    """Return the nods and shakes of one head that end after `after_s`."""
    gestures = []
    for segment in split_slices(trace.time_s[1:] - trace.time_s[:-1] > _MAX_FRAME_INTERVAL_S):
        part = trace.select(segment)
        if len(part.time_s) <= config.min_strokes + 1 or part.time_s[-1] < after_s:
            continue
        if candidates := list(_find_candidates(part, config, after_s, axes)):
            is_limited = np.logical_or.reduce([*find_limitations(part, config).values()])
            for gesture in merge_gestures(candidates):
                first, last = part.time_s.searchsorted([gesture.start_s, gesture.end_s])
                if is_limited[first : last + 1].mean() < 0.5:
                    gestures.append(gesture)
    return gestures


def find_active_axes(quaternions: FloatArray, config: AnalysisConfig) -> list[int]:
    """Return the axes that have enough large strokes for a gesture: a quick, necessary test."""
    axes = []
    for axis, angle in enumerate(integrate_rotation(quaternions).T[: len(GESTURE_NAMES)]):
        values = angle[find_turning_points(angle, _MIN_REVERSAL * config.min_amplitude)].tolist()
        if _is_large_enough(
            [abs(end - start) for start, end in itertools.pairwise(values)], config
        ):
            axes.append(axis)
    return axes


def merge_gestures(candidates: Iterable[Gesture]) -> list[Gesture]:
    """Merge the overlapping gestures of each kind. The best-scoring one gives the measures."""
    clusters: list[list[Gesture]] = []
    name, end_s = "", -math.inf
    for candidate in sorted(candidates):
        if candidate.name != name or candidate.start_s > end_s + MAX_MERGE_GAP_S:
            clusters.append([])
            name, end_s = candidate.name, candidate.end_s
        clusters[-1].append(candidate)
        end_s = max(end_s, candidate.end_s)
    return [_merge_cluster(cluster) for cluster in clusters]


def _merge_cluster(cluster: list[Gesture]) -> Gesture:
    best = max(cluster, key=lambda gesture: gesture.score)
    start_s, end_s = cluster[0].start_s, max(gesture.end_s for gesture in cluster)
    # A difference of less than a stroke is the other smoothing window's blur.
    return best._replace(
        start_s=start_s if (best.start_s - start_s) * best.frequency_hz > 0.5 else best.start_s,
        end_s=end_s if (end_s - best.end_s) * best.frequency_hz > 0.5 else best.end_s,
    )


def _find_candidates(
    trace: Trace, config: AnalysisConfig, after_s: float, axes: Sequence[int]
) -> Iterator[Gesture]:
    time_s, motion = trace.time_s, integrate_rotation(trace.quaternions)
    for cycles in _WINDOW_CYCLES:
        smoothed = compute_moving_average(time_s, motion, cycles / config.max_frequency)
        for axis in axes:
            strokes = extract_strokes(
                time_s, smoothed[:, axis], _MIN_REVERSAL * config.min_amplitude
            )
            for sequence in _find_regular_sequences(strokes, config, after_s):
                if sequence.midpoint_s[-1] + sequence.duration_s[-1] < after_s:
                    continue
                if gesture := _measure_sequence(trace, motion, smoothed, axis, sequence, config):
                    yield gesture


def _find_regular_sequences(
    strokes: Strokes, config: AnalysisConfig, after_s: float
) -> Iterator[Strokes]:
    """Yield the stroke sequences that have no pause and no abrupt change of size or rhythm."""
    if len(strokes.size) < config.min_strokes:
        return
    size, midpoint_s, duration_s = strokes
    intervals = midpoint_s[1:] - midpoint_s[:-1]
    longer_duration_s = np.maximum(duration_s[:-1], duration_s[1:])
    breaks = intervals > np.minimum(
        0.5 / config.min_frequency, _MAX_PAUSE_RATIO * longer_duration_s
    )
    breaks |= np.abs(np.log(size[1:] / size[:-1])) > math.log(_MAX_SIZE_RATIO)
    sizes = size.tolist()
    for run in split_slices(breaks):
        if not _is_large_enough(sizes[run], config) or midpoint_s[run.stop - 1] < after_s - 1:
            continue
        sequence = strokes.select(run)
        ratios = intervals[run.start : run.stop - 1] / _compute_typical_interval(sequence)
        for part in split_slices(np.abs(np.log(ratios)) > math.log(_MAX_INTERVAL_RATIO)):
            if _is_large_enough(sizes[run][part], config):
                regular = sequence.select(part)
                typical_size = np.sort(regular.size)[1 - config.min_strokes]
                large = (regular.size >= _MIN_EDGE_RATIO * typical_size).nonzero()[0]
                if large[-1] + 1 - large[0] >= config.min_strokes:
                    yield regular.select(slice(large[0], large[-1] + 1))


def _is_large_enough(sizes: list[float], config: AnalysisConfig) -> bool:
    return (
        len(sizes) >= config.min_strokes and sorted(sizes)[-2] >= _MIN_STROKE * config.min_amplitude
    )


def _compute_typical_interval(strokes: Strokes) -> float:
    """Return the median half period in seconds, weighted towards the large strokes."""
    # Whole periods are less affected by a low frame rate or by unequal up and down strokes.
    step = min(len(strokes.size) - 1, 2)
    intervals = (strokes.midpoint_s[step:] - strokes.midpoint_s[:-step]) / step
    order = intervals.argsort()
    weights = np.minimum(strokes.size[:-1], strokes.size[1:])
    weights = np.minimum(weights[: len(order)], weights[-len(order) :])[order].cumsum()
    return float(intervals[order[weights.searchsorted(weights[-1] / 2)]])


def _measure_sequence(
    trace: Trace,
    motion: FloatArray,
    smoothed: FloatArray,
    axis: int,
    strokes: Strokes,
    config: AnalysisConfig,
) -> Gesture | None:
    """Return the gesture of a stroke sequence, or None if it does not stand out from the noise."""
    time_s, stroke_count = trace.time_s, len(strokes.size)
    interval_s = _compute_typical_interval(strokes)
    if interval_s > _SLOW_INTERVAL_S and stroke_count < config.min_strokes + 2:
        return None
    start_s, end_s = _compute_bounds(strokes, interval_s)
    context_start, start, stop = time_s.searchsorted([start_s - CONTEXT_S, start_s, end_s])
    if stop - start < 4:
        return None

    # The rhythm drifts, so a long sequence is fitted in blocks.
    block_count = math.ceil(stroke_count / _STROKES_PER_FIT)
    bounds = [stroke_count * index // block_count for index in range(block_count + 1)]
    blocks = [strokes.select(slice(*pair)) for pair in itertools.pairwise(bounds)]
    fits = sum(_fit_sinusoid(time_s, motion, block, axis, interval_s) for block in blocks)
    amplitude, frequency_hz, residual, cross_axis = np.divide(fits, block_count).tolist()
    lag = (stop - start) / (end_s - start_s) / (2 * frequency_hz)
    if amplitude < config.min_amplitude or frequency_hz > config.max_frequency or lag < _MIN_LAG:
        return None
    background = _estimate_background(smoothed[context_start:stop], round(lag), axis)
    uncertainty = float(trace.uncertainty[start:stop].mean())
    tilt = (motion[stop - 1, 2] - motion[start, 2]) * interval_s / (end_s - start_s)
    noise = math.hypot(
        _MIN_NOISE,
        background,
        _RESIDUAL_NOISE * residual,
        _TILT_NOISE * tilt,
        _CROSS_AXIS_NOISE * cross_axis,
        _UNCERTAINTY_NOISE * max(0, uncertainty - _BIAS_UNCERTAINTY),
    )
    # A few samples fit some sinusoid whatever their values are.
    score = amplitude / noise * math.sqrt(min(stroke_count - 1, stop - start - 3.5))
    if score < _MIN_SCORE:
        return None
    # An outer stroke of half the size starts at the centre, a third as far from its midpoint.
    ratios = np.minimum(strokes.size[[0, -1]] / strokes.size[[1, -2]], 1) ** 1.5
    bounds_s = strokes.midpoint_s[[0, -1]]
    bounds_s += ratios * ([start_s, end_s] - bounds_s)
    start_s, end_s = bounds_s.clip(time_s[0], time_s[-1]).tolist()
    return Gesture(GESTURE_NAMES[axis], start_s, end_s, amplitude, frequency_hz, score)


def _compute_bounds(strokes: Strokes, interval_s: float) -> tuple[float, float]:
    return (
        float(strokes.midpoint_s[0] - min(strokes.duration_s[0], interval_s) / 2),
        float(strokes.midpoint_s[-1] + min(strokes.duration_s[-1], interval_s) / 2),
    )


def _fit_sinusoid(
    time_s: FloatArray, motion: FloatArray, strokes: Strokes, axis: int, interval_s: float
) -> FloatArray:
    """Fit a sinusoid on a linear trend, with less weight at the ends.

    Returns its amplitude and frequency, the RMS residual, and the amplitude about the other axes.
    """
    start_s, end_s = _compute_bounds(strokes, interval_s)
    start, stop = time_s.searchsorted([start_s, end_s])
    samples = slice(max(start - 1, 0), stop + 1)
    offsets_s = time_s[samples] - (start_s + end_s) / 2
    weights = np.cos(offsets_s * (math.pi / (end_s - start_s + interval_s))).clip(0.01)
    weights /= weights.sum()
    offsets_s -= offsets_s @ weights
    nyquist_hz = (len(weights) - 1) / (offsets_s[-1] - offsets_s[0]) / 2
    frequencies = np.minimum(_FREQUENCY_RATIOS / (2 * interval_s), nyquist_hz)
    phases = (2 * math.pi * offsets_s)[:, None] * frequencies
    columns = np.hstack([motion[samples], np.cos(phases), np.sin(phases)])
    columns -= weights @ columns
    columns -= offsets_s[:, None] * ((weights * offsets_s) @ columns / (weights @ offsets_s**2))
    # The cosine and the sine are nearly orthogonal, as the samples are centred.
    powers = weights @ columns**2
    coefficients = (columns[:, :3].T * weights) @ columns[:, 3:] / np.maximum(powers[3:], 0.3)
    explained = (coefficients**2 * powers[3:]).reshape(3, 2, -1).sum(axis=1)
    best = explained[axis].argmax()
    amplitudes = np.hypot(*coefficients[:, best :: len(frequencies)].T)
    # The fit's five parameters absorb part of the noise.
    variance = max(powers[axis] - explained[axis, best], 0) / max(1 - 5 / len(weights), 0.1)
    cross_axis = max(amplitudes[1 - axis], amplitudes[2])
    return np.array([amplitudes[axis], frequencies[best], math.sqrt(variance), cross_axis])


def _estimate_background(motion: FloatArray, lag: int, axis: int) -> float:
    """Return the standard deviation of the motion whose half period is near `lag` samples."""
    if len(motion) <= 2 * lag:
        return 0.0
    band = np.abs(2 * motion[lag:-lag] - motion[: -2 * lag] - motion[2 * lag :]) / 4
    levels = (1.48 * np.sort(band, axis=0)[len(band) // 2]).tolist()
    # The other axes bound it, so that continuous nodding is not taken for noise.
    return min(levels[axis], 2 * max(levels[1 - axis], levels[2]))
