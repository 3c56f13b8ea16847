"""The frames of one source, in time order."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from headwise.analysis.signals import FloatArray, IndexArray

_LOCAL_INTERVAL_COUNT = 9
_MIN_GAP_INTERVALS = 1.5
# Timestamps are rounded to a container's clock, often to the millisecond.
TIME_TOLERANCE_S = 2e-3


class Timeline(NamedTuple):
    """Parallel arrays with an element for each frame.

    Attributes
    ----------
    frame, time_s
        The frame's number and start time.
    duration_s
        The time until the next frame. Before a long gap, it is the median frame interval.
    """

    frame: FloatArray
    time_s: FloatArray
    duration_s: FloatArray


def build_timeline(
    row_frames: FloatArray, row_times_s: FloatArray, max_gap: float
) -> tuple[Timeline, IndexArray]:
    """Return the timeline of one source's rows, and the timeline index of each row.

    Frames that the table omits for up to `max_gap` seconds are restored, so that they can be
    interpolated. Frames that a constant stride skips are not.
    """
    order = np.lexsort((row_frames, row_times_s))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(row_times_s[order]) > 0) | (np.diff(row_frames[order]) > 0)
    frames, time_s = row_frames[order][is_new], row_times_s[order][is_new]
    listed_indices = np.empty(len(order), np.intp)
    listed_indices[order] = np.cumsum(is_new) - 1
    if len(time_s) == 1:
        return Timeline(frames, time_s, np.zeros(1)), listed_indices

    intervals = np.diff(time_s)
    median_s = ndimage.median_filter(intervals, _LOCAL_INTERVAL_COUNT, mode="mirror")
    is_gap = intervals > _MIN_GAP_INTERVALS * median_s
    is_long_gap = is_gap & (intervals - median_s > max_gap + TIME_TOLERANCE_S)
    steps = np.rint(intervals / np.maximum(median_s, TIME_TOLERANCE_S))
    # Consecutive frame numbers mean that the frame rate varied and no frame is missing.
    steps = np.fmin(steps, np.diff(frames)).clip(1)
    steps = np.where(is_gap & ~is_long_gap, steps, 1).astype(np.intp)

    positions = np.concatenate([[0], np.cumsum(steps)])
    grid = np.arange(positions[-1] + 1)
    time_s = np.interp(grid, positions, time_s)
    duration_s = np.diff(time_s, append=time_s[-1])
    duration_s[positions[np.append(is_long_gap, True)]] = np.append(
        median_s[is_long_gap], median_s[-1]
    )
    frames = np.rint(np.interp(grid, positions, frames))
    return Timeline(frames, time_s, duration_s), positions[listed_indices]
