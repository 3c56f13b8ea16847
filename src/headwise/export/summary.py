"""The fraction of time for which each person faced each direction."""

import statistics
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import Frame, Heads
from headwise.geometry.directions import (
    AWAY_YAW_DEGREES,
    PITCH_CLASSES,
    YAW_CLASSES,
    classify_direction,
)
from headwise.geometry.heads import NO_TRACK
from headwise.io.tables.rows import escape_csv_formula, format_csv

MAX_STRIDE_RATIO = 3
"""Frames whose indices differ by more than this multiple of the median stride bound a gap."""

_CLASSES = (*YAW_CLASSES, *PITCH_CLASSES, "away")
_PITCH_COLUMNS = slice(len(YAW_CLASSES), -1)
_AWAY_COLUMN = len(_CLASSES) - 1


class Summary:
    """Accumulates the direction classes of each track.

    A frame lasts until the next one of its source, so a variable frame rate causes no bias. A gap
    in the frame indices, as in a table that omits the frames without heads, is not counted.
    """

    def __init__(self) -> None:
        self._sources: dict[str, _SourceSummary] = defaultdict(_SourceSummary)

    def add(self, frame: Frame) -> None:
        """Add a frame with all its heads, in order of time. Still images are ignored."""
        if frame.time_s is not None:
            self._sources[frame.source].add(frame)

    def compute_rows(self) -> list[dict[str, Any]]:
        """Return, for each track, the seconds that it was visible and each class's fraction.

        Heads that have no track share one row, whose `track_id` is None.
        """
        rows = []
        for source, summary in self._sources.items():
            for track_id, class_seconds in summary.compute_seconds().items():
                seconds = float(class_seconds[_PITCH_COLUMNS].sum())
                fractions = (class_seconds / (seconds or 1)).round(4).tolist()
                row = {
                    "source": source,
                    "track_id": None if track_id == NO_TRACK else track_id,
                    "seconds": round(seconds, 3),
                }
                rows.append(row | dict(zip(_CLASSES, fractions, strict=True)))
        return rows

    def format_csv(self) -> str:
        """Return the rows as CSV text with a header."""
        rows = [row | {"source": escape_csv_formula(row["source"])} for row in self.compute_rows()]
        header = ["source", "track_id", "seconds", *_CLASSES]
        return format_csv([header, *(row.values() for row in rows)])


class _SourceSummary:
    """The seconds per class in one video, by track and by the stride to the next frame."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[int, int], NDArray[np.float64]] = defaultdict(_create_totals)
        self._stride_counts: Counter[int] = Counter()
        self._last_frame: Frame | None = None
        self._last_stride = 0
        self._last_duration_s = 0.0

    def add(self, frame: Frame) -> None:
        previous, self._last_frame = self._last_frame, frame
        if previous is None:
            return
        self._last_stride = frame.index - previous.index
        self._last_duration_s = (frame.time_s or 0) - (previous.time_s or 0)
        self._stride_counts[self._last_stride] += 1
        self._add_seconds(self._seconds, previous.heads)

    def compute_seconds(self) -> dict[int, NDArray[np.float64]]:
        seconds = defaultdict(_create_totals, {key: +row for key, row in self._seconds.items()})
        # The last frame is taken to last as long as the one before it.
        if self._last_frame is not None:
            self._add_seconds(seconds, self._last_frame.heads)
        median_stride = max(statistics.median_low([*self._stride_counts.elements()] or [1]), 1)
        totals: dict[int, NDArray[np.float64]] = defaultdict(_create_totals)
        for (track_id, stride), class_seconds in seconds.items():
            is_gap = stride > MAX_STRIDE_RATIO * median_stride
            totals[track_id] += class_seconds * (median_stride / stride if is_gap else 1)
        return totals

    def _add_seconds(self, seconds: dict[tuple[int, int], Any], heads: Heads) -> None:
        columns = classify_direction(heads.angles[:, :2]) + np.array([0, len(YAW_CLASSES)])
        columns[np.abs(heads.yaw) > AWAY_YAW_DEGREES, 0] = _AWAY_COLUMN
        for track_id, head_columns in zip(heads.track_id.tolist(), columns, strict=True):
            seconds[track_id, self._last_stride][head_columns] += self._last_duration_s


def _create_totals() -> NDArray[np.float64]:
    return np.zeros(len(_CLASSES))
