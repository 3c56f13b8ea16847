"""Decompose an angle signal into strokes: one-way movements between turning points."""

import math
from typing import NamedTuple

import numpy as np

from headwise.analysis.signals import FloatArray, IndexArray

# A stroke is timed between this fraction of its size and one minus it.
_TIMING_LEVEL = 0.35
# The fraction of its duration that half a cosine spends between those levels.
_TIMED_FRACTION = 2 * math.asin(1 - 2 * _TIMING_LEVEL) / math.pi


class Strokes(NamedTuple):
    """Consecutive strokes in alternating directions, as parallel arrays."""

    size: FloatArray
    midpoint_s: FloatArray
    duration_s: FloatArray

    def select(self, index: slice) -> Strokes:
        """Return the strokes in a slice."""
        return Strokes(self.size[index], self.midpoint_s[index], self.duration_s[index])


def extract_strokes(time_s: FloatArray, angle: FloatArray, min_reversal: float) -> Strokes:
    """Return the strokes of `angle`. A reversal smaller than `min_reversal` does not end one.

    Strokes are timed by level crossings, because on a plateau the position of an extremum
    depends only on noise.
    """
    points = find_turning_points(angle, min_reversal)
    if len(points) < 3:
        return Strokes(*np.empty((3, 0)))
    first, last = points[0], points[-1]
    steps = angle[points[1:]] - angle[points[:-1]]
    stroke_indices = np.arange(len(steps)).repeat(points[1:] - points[:-1])
    progress = (angle[first:last] - angle[points[stroke_indices]]) / steps[stroke_indices]
    # Adding each stroke's index to its progress gives one non-decreasing curve to invert.
    curve = np.maximum.accumulate(np.append(stroke_indices + progress.clip(0, 1), len(steps)))
    levels = np.arange(len(steps)) + np.array([[_TIMING_LEVEL], [0.5], [1 - _TIMING_LEVEL]])
    early_s, midpoint_s, late_s = np.interp(levels, curve, time_s[first : last + 1])
    return Strokes(np.abs(steps), midpoint_s, (late_s - early_s) / _TIMED_FRACTION)


def find_turning_points(angle: FloatArray, min_reversal: float) -> IndexArray:
    """Return the indices of alternating minima and maxima, with hysteresis."""
    is_rising = angle[1:] > angle[:-1]
    interior = (is_rising[1:] != is_rising[:-1]).nonzero()[0] + 1
    extrema = np.concatenate([[0], interior, [len(angle) - 1]])
    values = angle[extrema].tolist()
    points = []
    direction = lowest = highest = 0
    for index, value in enumerate(values):
        if value >= values[highest]:
            highest = index
        if value <= values[lowest]:
            lowest = index
        if direction >= 0 and values[highest] - value >= min_reversal:
            points.append(highest)
            direction, lowest = -1, index
        elif direction <= 0 and value - values[lowest] >= min_reversal:
            points.append(lowest)
            direction, highest = 1, index
    points.append(highest if direction > 0 else lowest)
    return extrema[points]
