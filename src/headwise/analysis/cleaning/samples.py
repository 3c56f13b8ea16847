"""Outlier rejection and gap interpolation for one person's rows."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation, Slerp

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S, Timeline
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.records import Samples
from headwise.analysis.signals import (
    BoolArray,
    FloatArray,
    IndexArray,
    find_runs,
    integrate_rotation,
)
from headwise.geometry import ANGLE_NAMES, angles_to_rotation
from headwise.io.tables.rows import POSITION_COLUMNS

_MEDIAN_UNCERTAINTY_FACTOR = 2.0

_MIN_TURNED_YAW = 60.0
_MIN_TURNED_S = 0.3
_MAX_TURNED_MEAN_STEP = 45.0

_SPIKE_WINDOW_SIZE = 5
_MAX_SPIKE_WINDOW_S = 0.6
_SPIKE_UNCERTAINTY_FACTOR = 2.5
_SPIKE_STEP_FACTOR = 4.0
_MIN_SPIKE_DEGREES = 12.0


def clean_rows(
    table: PoseTable,
    rows: IndexArray,
    frame_indices: IndexArray,
    timeline: Timeline,
    config: AnalysisConfig,
) -> Samples:
    """Reject the outliers among one person's `rows`, and interpolate the short gaps.

    `frame_indices` gives the timeline index of each row, and must be strictly increasing.
    """
    # Only roll can be missing here.
    angles = np.nan_to_num(
        np.column_stack([table.columns.get_numbers(name)[rows] for name in ANGLE_NAMES])
    )
    rotations = angles_to_rotation(angles)
    uncertainty = table.columns.get_numbers("uncertainty")[rows]
    time_s = timeline.time_s[frame_indices]
    steps = np.linalg.norm(np.diff(integrate_rotation(rotations.as_quat()), axis=0), axis=1)

    is_turned = _find_turned_rows(time_s, angles[:, 0], steps)
    is_inlier = is_turned | ~_find_uncertain_rows(uncertainty, is_turned, config.max_uncertainty)
    if (is_usable := is_inlier & ~(uncertainty > config.max_usable_uncertainty)).any():
        is_inlier = is_usable
    is_inlier[is_inlier] = ~_find_spikes(
        time_s[is_inlier], rotations.as_quat()[is_inlier], uncertainty[is_inlier]
    )
    return _interpolate_gaps(
        table, rows[is_inlier], frame_indices[is_inlier], rotations[is_inlier], timeline, config
    )


def _find_turned_rows(time_s: FloatArray, yaw: FloatArray, steps: FloatArray) -> BoolArray:
    """Find sustained, coherent profile and rear views, whose uncertainty is always large."""
    is_turned = np.zeros(len(yaw), bool)
    is_sideways = np.cos(np.radians(yaw)) < math.cos(math.radians(_MIN_TURNED_YAW))
    starts, stops = find_runs(is_sideways)
    is_sustained = time_s[stops - 1] - time_s[starts] >= _MIN_TURNED_S
    for start, stop in zip(starts[is_sustained], stops[is_sustained], strict=True):
        is_turned[start:stop] = steps[start : stop - 1].mean() <= _MAX_TURNED_MEAN_STEP
    return is_turned


def _find_uncertain_rows(
    uncertainty: FloatArray, is_turned: BoolArray, max_uncertainty: float
) -> BoolArray:
    """Apply the uncertainty threshold, which is raised for a face that is always small or dim."""
    values = uncertainty[~is_turned & ~np.isnan(uncertainty)]
    median = np.median(values) if len(values) else 0.0
    return uncertainty > max(max_uncertainty, _MEDIAN_UNCERTAINTY_FACTOR * median)


def _find_spikes(time_s: FloatArray, quaternions: FloatArray, uncertainty: FloatArray) -> BoolArray:
    """Find jumps of one or two frames that neither uncertainty nor nearby motion explains."""
    if len(time_s) < _SPIKE_WINDOW_SIZE:
        return np.zeros(len(time_s), bool)
    motion = integrate_rotation(quaternions)
    medians = np.column_stack(
        [ndimage.median_filter(column, _SPIKE_WINDOW_SIZE, mode="mirror") for column in motion.T]
    )
    steps = np.linalg.norm(np.diff(motion, axis=0), axis=1)
    median_steps = ndimage.median_filter(np.append(steps, steps[-1]), 7, mode="mirror")
    threshold = np.fmax(
        _SPIKE_UNCERTAINTY_FACTOR * uncertainty,
        np.maximum(_SPIKE_STEP_FACTOR * median_steps, _MIN_SPIKE_DEGREES),
    )
    # At a low frame rate or beside a gap, a single frame may be a real glance.
    padded_s = np.pad(time_s, _SPIKE_WINDOW_SIZE // 2, mode="edge")
    window_s = padded_s[_SPIKE_WINDOW_SIZE - 1 :] - padded_s[: len(time_s)]
    return (np.linalg.norm(motion - medians, axis=1) > threshold) & (
        window_s <= _MAX_SPIKE_WINDOW_S
    )


def _interpolate_gaps(
    table: PoseTable,
    rows: IndexArray,
    measured_indices: IndexArray,
    rotations: Rotation,
    timeline: Timeline,
    config: AnalysisConfig,
) -> Samples:
    """Fill each gap of up to `max_gap` seconds, along the shortest rotation across it."""
    measured_s = timeline.time_s[measured_indices]
    gap_s = np.diff(measured_s) - timeline.duration_s[measured_indices[:-1]]
    is_long_gap = gap_s > config.max_gap + TIME_TOLERANCE_S
    # Each measured row stands for itself and for the frames that are interpolated after it.
    counts = np.append(np.where(is_long_gap, 1, np.diff(measured_indices)), 1)
    previous = np.repeat(np.arange(len(rows)), counts)
    offsets = np.arange(len(previous)) - (np.cumsum(counts) - counts)[previous]
    frame_indices = measured_indices[previous] + offsets
    time_s = timeline.time_s[frame_indices]

    is_filled = offsets > 0
    before = previous[is_filled]
    span_s = np.maximum(measured_s[before + 1] - measured_s[before], TIME_TOLERANCE_S)
    fractions = ((time_s[is_filled] - measured_s[before]) / span_s)[:, None]
    quaternions = rotations.as_quat()[previous]
    if len(before):
        keys = np.union1d(before, before + 1)
        quaternions[is_filled] = Slerp(keys, rotations[keys])(before + fractions[:, 0]).as_quat()

    def interpolate_column(measured: FloatArray) -> FloatArray:
        values = measured[previous]
        values[is_filled] += fractions * (measured[before + 1] - measured[before])
        return values

    get_numbers = table.columns.get_numbers
    return Samples(
        frame_indices=frame_indices,
        time_s=time_s,
        duration_s=timeline.duration_s[frame_indices],
        rotations=Rotation.from_quat(quaternions),
        xywh=interpolate_column(table.get_boxes(rows)),
        position=interpolate_column(
            np.column_stack([get_numbers(name)[rows] for name in POSITION_COLUMNS])
        ),
        uncertainty=interpolate_column(get_numbers("uncertainty")[rows, None])[:, 0],
        previous_rows=rows[previous],
        next_rows=rows[previous + is_filled],
        breaks=is_long_gap[previous[:-1]],
    )
