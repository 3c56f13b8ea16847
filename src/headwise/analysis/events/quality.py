"""Where a head's data can show a gesture, and where the person is walking."""

import numpy as np

from headwise.analysis.config import AnalysisConfig
from headwise.analysis.records import Interval, Samples, Trace
from headwise.analysis.signals import (
    BoolArray,
    FloatArray,
    compute_moving_average,
    find_runs,
    integrate_rotation,
)

WINDOW_S = 2.0
_MIN_FACE_HEIGHT = 20.0
_MIN_SAMPLES_PER_CYCLE = 1.5
_MAX_JITTER_DEGREES = 2.5
# The mean absolute second difference of white noise with unit standard deviation.
_SECOND_DIFFERENCE_GAIN = 1.95
# Walking speeds: across the image in face heights a second, and in depth as a relative size change.
_WALKING_SPEED = 0.75
_WALKING_SCALE_RATE = 0.12


def find_walking(time_s: FloatArray, xywh: FloatArray) -> BoolArray:
    """Return whether the head translates at each sample. Without boxes it never does."""
    log_heights = np.nan_to_num(np.log(xywh[:, 3]))
    centres = np.nan_to_num(xywh[:, :2] + xywh[:, 2:] / 2)
    means = compute_moving_average(time_s, np.column_stack([time_s, centres, log_heights]), 1.0)
    starts = time_s.searchsorted(time_s - WINDOW_S / 2)
    lasts = time_s.searchsorted(time_s + WINDOW_S / 2, "right") - 1
    elapsed_s, shift_x, shift_y, growth = (means[lasts] - means[starts]).T
    shift = np.hypot(shift_x, shift_y) / np.exp(means[:, 3])
    return np.hypot(shift / _WALKING_SPEED, growth / _WALKING_SCALE_RATE) > np.maximum(elapsed_s, 1)


def find_limited_intervals(
    samples: Samples, config: AnalysisConfig
) -> tuple[dict[str, list[Interval]], float]:
    """Return the intervals in which gestures are not measurable, and the seconds that remain.

    The intervals are keyed by reason. Where several reasons apply, only the first is given.
    """
    measured_indices = np.cumsum(~samples.is_interpolated) - 1
    is_measurable = np.ones(len(measured_indices), bool)
    intervals, end_s = {}, samples.end_s
    for reason, is_limited in find_limitations(samples.create_trace(), config).items():
        starts, stops = find_runs(is_limited[measured_indices] & is_measurable, samples.breaks)
        is_measurable &= ~is_limited[measured_indices]
        if len(starts):
            bounds = np.column_stack([samples.time_s[starts], end_s[stops - 1]]).round(3)
            intervals[reason] = list(map(tuple, bounds.tolist()))
    return intervals, float(samples.duration_s[is_measurable].sum())


def find_limitations(trace: Trace, config: AnalysisConfig) -> dict[str, BoolArray]:
    """Return the samples at which gestures are not measurable, for each reason."""
    time_s = trace.time_s
    motion = integrate_rotation(trace.quaternions)
    values = np.zeros((len(time_s), 5))
    values[:, 0] = np.fmin(np.nan_to_num(trace.uncertainty), 2 * config.max_gesture_uncertainty)
    # A dropout counts as one slow frame, however long it is.
    min_rate_hz = _MIN_SAMPLES_PER_CYCLE * config.max_frequency
    values[:, 1] = np.diff(time_s, prepend=-np.inf).clip(max=2 / min_rate_hz) * min_rate_hz
    values[1:-1, 2:] = np.abs(motion[2:] - 2 * motion[1:-1] + motion[:-2])
    uncertainty, interval, *jitter = compute_moving_average(time_s, values, WINDOW_S).T
    # Noise affects every axis, and a gesture mainly one.
    is_noisy = np.minimum.reduce(jitter) > _SECOND_DIFFERENCE_GAIN * _MAX_JITTER_DEGREES
    return {
        "too few frames a second": interval > 1,
        "face too small": trace.xywh[:, 3] < _MIN_FACE_HEIGHT,
        "pose too uncertain": (uncertainty > config.max_gesture_uncertainty) | is_noisy,
        "walking": find_walking(time_s, trace.xywh),
    }
