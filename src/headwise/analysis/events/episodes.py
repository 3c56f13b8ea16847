"""Intervals during which the nose points within, or outside, a cone."""

from collections.abc import Iterator, Sequence

import numpy as np

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.events.gestures import Gesture
from headwise.analysis.records import Interval
from headwise.analysis.signals import BoolArray, FloatArray, find_runs

NOSE = (0.0, 0.0, -1.0)


def compute_angles(vectors: FloatArray, directions: FloatArray) -> FloatArray:
    """Return the angles in degrees between unit vectors."""
    return np.degrees(np.arccos(np.einsum("...i,...i", vectors, directions).clip(-1, 1)))


def find_episodes(
    starts_s: FloatArray,
    ends_s: FloatArray,
    margins: FloatArray,
    breaks: BoolArray,
    min_duration_s: float,
    config: AnalysisConfig,
) -> list[Interval]:
    """Return the intervals from `margins` reaching 0 until it exceeds the hysteresis.

    Each sample lasts from `starts_s` to `ends_s`, and ``breaks[i]`` ends an interval after it.
    """
    run_starts, stops = find_runs(margins <= config.hysteresis, breaks)
    entries = np.append(np.flatnonzero(margins <= 0), len(margins))
    starts = entries[entries.searchsorted(run_starts)]
    start_s, end_s = starts_s[starts[starts < stops]], ends_s[stops[starts < stops] - 1]
    dropouts = np.flatnonzero(start_s[1:] - end_s[:-1] <= config.max_dropout + TIME_TOLERANCE_S)
    start_s, end_s = np.delete(start_s, dropouts + 1), np.delete(end_s, dropouts)
    is_long = end_s - start_s >= min_duration_s - TIME_TOLERANCE_S
    return list(zip(start_s[is_long].tolist(), end_s[is_long].tolist(), strict=True))


def find_away_episodes(
    starts_s: FloatArray,
    ends_s: FloatArray,
    angles: FloatArray,
    gestures: Sequence[Gesture],
    config: AnalysisConfig,
) -> Iterator[tuple[float, float, bool]]:
    """Yield the start and end of each `turned_away` episode, and whether it resembles a swing.

    `angles` are between the nose and its neutral direction. The swings of a wide nod or shake
    belong to that gesture: one brief swing, or several joined by quick passes through neutral.
    """
    margins = config.away_angle - angles
    # Detectors lose a head that turns far enough, so a gap does not show that it turned back.
    breaks = starts_s[1:] - ends_s[:-1] > config.max_away_gap + TIME_TOLERANCE_S
    spans = np.reshape([(gesture.start_s, gesture.end_s) for gesture in gestures], (-1, 2))
    for start_s, end_s in find_episodes(starts_s, ends_s, margins, breaks, config.min_away, config):
        first, last = starts_s.searchsorted([start_s, end_s])
        is_brief = end_s - start_s <= 0.5 / config.min_frequency
        is_swing = is_brief or margins[first:last].max(initial=0) > config.away_angle / 2
        slack_s = config.max_dropout
        is_covered = (spans[:, 0] - slack_s <= start_s) & (spans[:, 1] + slack_s >= end_s)
        if not (is_swing and is_covered.any()):
            yield start_s, end_s, bool(is_swing)
