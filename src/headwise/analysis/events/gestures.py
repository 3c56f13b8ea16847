"""Nod and shake detection.

A gesture is a regular sequence of strokes about one of the head's own axes: x for a nod and y for
a shake. Those axes make the result independent of the camera and of the neutral pose. Stroke
sequences propose candidates, which excludes turns and glances. A matched filter then scores each
candidate against the local noise, which excludes jitter.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.strokes import Strokes, extract_strokes
from headwise.analysis.signals import (
    FloatArray,
    UniformSignal,
    apply_gaussian,
    apply_low_pass,
    estimate_noise,
    find_runs,
    resample_uniformly,
    upsample_signal,
)

GESTURE_NAMES = ("nod", "shake")

# Low-pass cutoffs as fractions of max_frequency. The lower ones keep noise from fragmenting the
# strokes of a slow gesture.
_CUTOFF_FRACTIONS = (1.15, 0.65, 0.36)
_BASELINE_SIGMA_CYCLES = 1.2
_MIN_SAMPLES_PER_CYCLE = 5
_DRIFT_SIGMA_S = 0.4
_DRIFT_WINDOW_S = 3.0

# Limits on neighbouring strokes: their size ratio, their interval relative to their duration,
# and their interval relative to the typical one.
_MAX_SIZE_RATIO = 3.0
_MAX_PAUSE_RATIO = 2.0
_MAX_INTERVAL_RATIO = 1.7
# Looking to each side also makes three strokes, so a sequence this slow needs one more.
_SLOW_INTERVAL_S = 0.6

# Stroke sizes in noise standard deviations: to be part of a gesture, and to start or end one.
_MIN_STROKE_SNR = 2.0
_MIN_EDGE_SNR = 5.0
# The range of the latter threshold, as fractions of the typical stroke size.
_EDGE_SIZE_RANGE = (0.3, 0.8)
# The smallest stroke that precedes a gradual onset, and the fraction of it that marks its start.
_MIN_ONSET_SIZE_RATIO = 0.15
_ONSET_LEVEL = 0.15
# Degrees of noise implied by one degree of motion on the other axes, of motion above the cutoff
# (which makes the filter ring), and of excess uncertainty.
_CROSS_AXIS_NOISE = 0.8
_OUT_OF_BAND_NOISE = 0.4
_UNCERTAINTY_NOISE = 0.8
_COHERENT_STROKE_COUNT = 10
# White noise that exceeds min_amplitude reaches this score about once in ten minutes.
_MIN_SCORE = 5.0

_MAX_MERGE_GAP_S = 0.3
_MIN_MERGE_SCORE_RATIO = 0.9


class Gesture(NamedTuple):
    """A nod or shake. `score` is the signal-to-noise ratio of its matched filter."""

    name: str
    start_s: float
    end_s: float
    score: float


class _Band(NamedTuple):
    """The head's motion below one cutoff frequency. Arrays have a column for each axis."""

    time_s: FloatArray
    bandwidth_hz: float
    low_passed: FloatArray
    band_passed: FloatArray
    rejected: FloatArray
    noise: FloatArray


def detect_gestures(
    time_s: FloatArray, rotations: Rotation, excess_uncertainty: FloatArray, config: AnalysisConfig
) -> list[Gesture]:
    """Detect the nods and shakes in one gap-free sequence of head rotations.

    `excess_uncertainty` is each sample's uncertainty minus the person's median, in degrees.
    """
    if len(time_s) <= config.min_strokes + 1:
        return []
    increments = (rotations[:-1].inv() * rotations[1:]).as_rotvec(degrees=True)
    signal = resample_uniformly(time_s, np.vstack([np.zeros(3), np.cumsum(increments, axis=0)]))
    nyquist_hz = signal.rate_hz / 2
    if nyquist_hz < 2 * config.min_frequency:
        return []
    max_frequency = min(config.max_frequency, nyquist_hz)
    factor = math.ceil(_MIN_SAMPLES_PER_CYCLE * max_frequency / signal.rate_hz)
    signal = _remove_drift(upsample_signal(signal, factor))
    noise_floor = _UNCERTAINTY_NOISE * np.interp(signal.time_s, time_s, excess_uncertainty)
    bands = list(_filter_bands(signal, max_frequency, nyquist_hz))
    gestures: list[Gesture] = []
    for axis in range(len(GESTURE_NAMES)):
        candidates = [
            _score_sequence(band, axis, sequence, noise_floor, config)
            for band in bands
            for sequence in _find_regular_sequences(band, axis, config)
        ]
        gestures += _merge_candidates([gesture for gesture in candidates if gesture is not None])
    return gestures


def _remove_drift(signal: UniformSignal) -> UniformSignal:
    """Subtract slow turns. Unlike a high-pass filter, a median velocity adds no ringing."""
    velocity = np.gradient(apply_gaussian(signal.values, signal.rate_hz, _DRIFT_SIGMA_S), axis=0)
    size = round(_DRIFT_WINDOW_S * signal.rate_hz) | 1
    drift = [ndimage.median_filter(channel, size, mode="reflect") for channel in velocity.T]
    return signal._replace(values=signal.values - np.cumsum(drift, axis=1).T)


def _filter_bands(
    signal: UniformSignal, max_frequency: float, nyquist_hz: float
) -> Iterator[_Band]:
    widest = None
    for fraction in _CUTOFF_FRACTIONS:
        cutoff_hz = fraction * max_frequency
        low_passed = apply_low_pass(signal.values, signal.rate_hz, cutoff_hz)
        baseline = apply_gaussian(low_passed, signal.rate_hz, _BASELINE_SIGMA_CYCLES / cutoff_hz)
        band_passed = low_passed - baseline
        widest = low_passed if widest is None else widest
        yield _Band(
            time_s=signal.time_s,
            bandwidth_hz=min(cutoff_hz, nyquist_hz),
            low_passed=low_passed,
            band_passed=band_passed,
            rejected=widest - low_passed,
            noise=estimate_noise(band_passed, signal.rate_hz),
        )


def _find_regular_sequences(band: _Band, axis: int, config: AnalysisConfig) -> Iterator[Strokes]:
    """Yield the stroke sequences that have no pause and no abrupt change of size or rhythm."""
    noise = band.noise[:, axis]
    min_reversal = np.maximum(0.75 * config.min_amplitude, noise)
    strokes = extract_strokes(band.time_s, band.low_passed[:, axis], min_reversal)
    if len(strokes.size) < config.min_strokes:
        return
    stroke_noise = noise[np.searchsorted(band.time_s, strokes.midpoint_s)]
    is_valid = strokes.size >= np.maximum(config.min_amplitude, _MIN_STROKE_SNR * stroke_noise)
    is_valid &= strokes.duration_s <= 0.75 / config.min_frequency
    intervals = np.diff(strokes.midpoint_s)
    longer_duration_s = np.maximum(strokes.duration_s[:-1], strokes.duration_s[1:])
    breaks = intervals > np.minimum(
        0.5 / config.min_frequency, _MAX_PAUSE_RATIO * longer_duration_s
    )
    breaks |= np.abs(np.diff(np.log(strokes.size))) > math.log(_MAX_SIZE_RATIO)
    for start, stop in zip(*find_runs(is_valid, breaks), strict=True):
        sequence = strokes.select(start, stop)
        if not _is_large_enough(sequence, config):
            continue
        ratios = intervals[start : stop - 1] / _compute_typical_interval(sequence)
        is_irregular = np.abs(np.log(ratios)) > math.log(_MAX_INTERVAL_RATIO)
        for bounds in zip(*find_runs(np.ones(stop - start, bool), is_irregular), strict=True):
            if _is_large_enough(part := sequence.select(*bounds), config):
                yield part


def _is_large_enough(strokes: Strokes, config: AnalysisConfig) -> bool:
    if len(strokes.size) < config.min_strokes:
        return False
    return bool(strokes.size.max() >= 2 * config.min_amplitude)


def _compute_typical_interval(strokes: Strokes) -> float:
    """Return the half period in seconds, weighted towards the large strokes."""
    weights = np.minimum(strokes.size[:-1], strokes.size[1:]) ** 2
    return float(np.diff(strokes.midpoint_s) @ weights / weights.sum())


def _compute_bounds(band: _Band, strokes: Strokes) -> tuple[float, float, slice]:
    """Return the start time, the end time and the samples of a stroke sequence."""
    interval_s = _compute_typical_interval(strokes)
    start_s = max(
        strokes.midpoint_s[0] - min(strokes.duration_s[0], interval_s) / 2, band.time_s[0]
    )
    end_s = min(
        strokes.midpoint_s[-1] + min(strokes.duration_s[-1], interval_s) / 2, band.time_s[-1]
    )
    first, last = np.searchsorted(band.time_s, [start_s, end_s])
    return float(start_s), float(end_s), slice(max(first - 1, 0), last + 1)


def _score_sequence(
    band: _Band, axis: int, strokes: Strokes, noise_floor: FloatArray, config: AnalysisConfig
) -> Gesture | None:
    """Trim noise from both ends of a sequence, and return its gesture if it is significant."""
    *_, samples = _compute_bounds(band, strokes)
    motion = band.band_passed[samples].std(axis=0)
    if motion[axis] < np.delete(motion, axis).max():
        return None
    noise = max(
        band.noise[samples, axis].mean(),
        _CROSS_AXIS_NOISE * (motion.sum() - motion[axis]) / 2,
        _OUT_OF_BAND_NOISE * band.rejected[samples, axis].std(),
        noise_floor[samples].mean(),
    )

    typical_size = np.sort(strokes.size)[-config.min_strokes]
    edge_size = np.clip(_MIN_EDGE_SNR * noise / typical_size, *_EDGE_SIZE_RANGE) * typical_size
    large = np.flatnonzero(strokes.size >= edge_size)
    strokes = strokes.select(large[0], large[-1] + 1)
    interval_s = _compute_typical_interval(strokes)
    if interval_s < 0.5 / config.max_frequency:
        return None
    if interval_s > _SLOW_INTERVAL_S and len(strokes.size) == config.min_strokes:
        return None

    start_s, end_s, samples = _compute_bounds(band, strokes)
    amplitude = _fit_amplitude(band, axis, strokes)
    # The sinusoid's fraction of the motion: near 1 for a gesture and lower for jitter.
    purity = min(amplitude / (math.sqrt(2) * band.band_passed[samples, axis].std()), 1)
    score = purity**2 * amplitude / noise * math.sqrt((end_s - start_s) * band.bandwidth_hz)
    if score < _MIN_SCORE:
        return None
    min_size = max(_MIN_EDGE_SNR * noise, _MIN_ONSET_SIZE_RATIO * strokes.size[:2].max())
    start_s = _refine_onset(band, axis, start_s, interval_s, min_size)
    return Gesture(GESTURE_NAMES[axis], start_s, end_s, float(score))


def _refine_onset(
    band: _Band, axis: int, start_s: float, interval_s: float, min_size: float
) -> float:
    """Move the start back over a preceding stroke that was too small to join the sequence."""
    first, last = np.searchsorted(band.time_s, [start_s - interval_s, start_s])
    displacement = np.abs(band.low_passed[first : last + 1, axis] - band.low_passed[first, axis])
    if displacement[-1] < min_size:
        return start_s
    return float(band.time_s[first + np.argmax(displacement > _ONSET_LEVEL * displacement[-1]) - 1])


def _fit_amplitude(band: _Band, axis: int, strokes: Strokes) -> float:
    """Return the amplitude of a fitted sinusoid. Blocks are fitted apart, as the rhythm drifts."""
    block_count = math.ceil(len(strokes.size) / _COHERENT_STROKE_COUNT)
    amplitudes = []
    for indices in np.array_split(np.arange(len(strokes.size)), block_count):
        block = strokes.select(indices[0], indices[-1] + 1)
        *_, samples = _compute_bounds(band, block)
        centred_indices = indices - indices.mean()
        interval_s = centred_indices @ block.midpoint_s / (centred_indices @ centred_indices)
        angle = band.band_passed[samples, axis]
        carrier = np.exp(1j * np.pi * band.time_s[samples] / interval_s)
        amplitudes.append(2 * abs((angle - angle.mean()) @ carrier) / len(angle))
    return float(np.mean(amplitudes))


def _merge_candidates(candidates: list[Gesture]) -> Iterator[Gesture]:
    """Merge overlapping candidates. The best-scoring ones determine the start and the end."""
    clusters: list[list[Gesture]] = []
    cluster_end_s = -math.inf
    for candidate in sorted(candidates, key=lambda gesture: gesture.start_s):
        if candidate.start_s > cluster_end_s + _MAX_MERGE_GAP_S:
            clusters.append([])
        clusters[-1].append(candidate)
        cluster_end_s = max(cluster_end_s, candidate.end_s)
    for cluster in clusters:
        merged, *others = sorted(cluster, key=lambda gesture: -gesture.score)
        for other in others:
            # A candidate that mostly repeats a clearly better one would only add noise to its ends.
            is_repeat = merged.start_s < (other.start_s + other.end_s) / 2 < merged.end_s
            if not is_repeat or other.score >= _MIN_MERGE_SCORE_RATIO * merged.score:
                merged = merged._replace(
                    start_s=min(merged.start_s, other.start_s), end_s=max(merged.end_s, other.end_s)
                )
        yield merged
