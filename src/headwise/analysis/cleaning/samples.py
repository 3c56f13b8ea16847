"""Outlier rejection and gap interpolation for one person's rows."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from headwise.analysis.cleaning.frames import TIME_TOLERANCE_S, Timeline
from headwise.analysis.config import AnalysisConfig
from headwise.analysis.records import Samples
from headwise.analysis.signals import BoolArray, FloatArray, IndexArray, find_runs
from headwise.geometry import ANGLE_NAMES, angles_to_rotation
from headwise.io.columns import Columns
from headwise.io.rows import BOX_COLUMNS, POSITION_COLUMNS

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
    table: Columns,
    rows: IndexArray,
    frame_indices: IndexArray,
    timeline: Timeline,
    config: AnalysisConfig,
) -> Samples:
    """Reject the outliers among one person's `rows`, and interpolate the short gaps.

    `frame_indices` gives the timeline index of each row, and must be strictly increasing.
    """
    # Only roll can be missing here.
    angles = np.nan_to_num(np.column_stack([table.get_numbers(name)[rows] for name in ANGLE_NAMES]))
    rotations = angles_to_rotation(angles)
    uncertainty = table.get_numbers("uncertainty")[rows]
    time_s = timeline.time_s[frame_indices]
    matrices = rotations.as_matrix().reshape(-1, 9)

    is_turned = _find_turned_rows(time_s, angles[:, 0], matrices)
    is_inlier = is_turned | ~_find_uncertain_rows(uncertainty, is_turned, config.max_uncertainty)
    if (is_usable := is_inlier & ~(uncertainty > config.max_usable_uncertainty)).any():
        is_inlier = is_usable
    is_inlier[is_inlier] = ~_find_spikes(
        time_s[is_inlier], matrices[is_inlier], uncertainty[is_inlier]
    )
    return _interpolate_gaps(
        table, rows[is_inlier], frame_indices[is_inlier], rotations[is_inlier], timeline, config
    )


def _compute_distances(matrices: FloatArray, other_matrices: FloatArray) -> FloatArray:
    """Return the rotation angles in degrees between flattened rotation matrices."""
    chords = np.linalg.norm(matrices - other_matrices, axis=1) / math.sqrt(8)
    return np.degrees(2 * np.arcsin(np.minimum(chords, 1)))


def _find_turned_rows(time_s: FloatArray, yaw: FloatArray, matrices: FloatArray) -> BoolArray:
    """Find sustained, coherent profile and rear views, whose uncertainty is always large."""
    is_turned = np.zeros(len(yaw), bool)
    steps = _compute_distances(matrices[:-1], matrices[1:])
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
    usual = uncertainty[~is_turned & ~np.isnan(uncertainty)]
    median = np.median(usual) if len(usual) else 0.0
    return uncertainty > max(max_uncertainty, _MEDIAN_UNCERTAINTY_FACTOR * median)


def _find_spikes(time_s: FloatArray, matrices: FloatArray, uncertainty: FloatArray) -> BoolArray:
    """Find jumps of one or two frames that neither uncertainty nor nearby motion explains."""
    if len(time_s) < _SPIKE_WINDOW_SIZE:
        return np.zeros(len(time_s), bool)
    medians = np.column_stack(
        [ndimage.median_filter(column, _SPIKE_WINDOW_SIZE, mode="mirror") for column in matrices.T]
    )
    steps = _compute_distances(matrices[:-1], matrices[1:])
    usual_steps = ndimage.median_filter(np.append(steps, steps[-1]), 7, mode="mirror")
    threshold = np.fmax(
        _SPIKE_UNCERTAINTY_FACTOR * uncertainty,
        np.maximum(_SPIKE_STEP_FACTOR * usual_steps, _MIN_SPIKE_DEGREES),
    )
    # At a low frame rate or beside a gap, a single frame may be a real glance.
    padded_s = np.pad(time_s, _SPIKE_WINDOW_SIZE // 2, mode="edge")
    window_s = padded_s[_SPIKE_WINDOW_SIZE - 1 :] - padded_s[: len(time_s)]
    return (_compute_distances(matrices, medians) > threshold) & (window_s <= _MAX_SPIKE_WINDOW_S)


def _interpolate_gaps(
    table: Columns,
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
        turns = (rotations[before].inv() * rotations[before + 1]).as_rotvec()
        filled = rotations[before] * Rotation.from_rotvec(fractions * turns)
        quaternions[is_filled] = filled.as_quat()

    def interpolate_columns(*names: str) -> FloatArray:
        measured = np.column_stack([table.get_numbers(name)[rows] for name in names])
        values = measured[previous]
        values[is_filled] += fractions * (measured[before + 1] - measured[before])
        return values

    return Samples(
        frame_indices=frame_indices,
        time_s=time_s,
        duration_s=timeline.duration_s[frame_indices],
        rotations=Rotation.from_quat(quaternions),
        xywh=interpolate_columns(*BOX_COLUMNS),
        position=interpolate_columns(*POSITION_COLUMNS),
        uncertainty=interpolate_columns("uncertainty")[:, 0],
        previous_rows=rows[previous],
        next_rows=rows[previous + is_filled],
        breaks=is_long_gap[previous[:-1]],
    )
