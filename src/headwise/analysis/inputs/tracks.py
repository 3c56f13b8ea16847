"""The tracks of one source, and their frames in its video."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.records import TrackSummary, View
from headwise.analysis.signals import IndexArray, group_indices
from headwise.geometry.heads import NO_TRACK
from headwise.io.tables.columns import Columns
from headwise.io.tables.rows import BOX_COLUMNS, ROTATE_COLUMN

# A track's view is from its start, so that little of the video has to be read.
_VIEW_SEARCH_S = 10.0


def list_tracks(table: PoseTable, rows: IndexArray) -> list[TrackSummary]:
    """Return the tracks in one source's `rows`, each named by its id."""
    times_s = table.columns.get_numbers("time_s")
    rows = rows[np.argsort(times_s[rows], kind="stable")]
    tracks = []
    for track_id, indices in group_indices(table.track_ids[rows]).items():
        if track_id != NO_TRACK:
            own_rows = rows[indices]
            time_s = times_s[own_rows]
            view = select_view(table.columns, own_rows[time_s <= time_s[0] + _VIEW_SEARCH_S])
            tracks.append(
                TrackSummary(track_id, str(track_id), own_rows, time_s[0], time_s[-1], view)
            )
    return tracks


def select_view(columns: Columns, rows: IndexArray) -> View:
    """Return the most frontal and certain of `rows`, which shows best who it is."""
    costs = sum(
        weight * np.abs(np.nan_to_num(columns.get_numbers(name)[rows]))
        for name, weight in (("uncertainty", 5), ("yaw", 1), ("pitch", 1), ("roll", 1))
    )
    row = rows[np.argmin(costs)]
    time_s, rotate, *xywh = (
        columns.get_numbers(name)[row] for name in ("time_s", ROTATE_COLUMN, *BOX_COLUMNS)
    )
    return View(time_s, np.array(xywh), None if np.isnan(rotate) else int(rotate))


def read_views(
    video: Path, views: Sequence[View], rotate: int = 0
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Yield the index and the frame of each view that has a box, in time order.

    `rotate` applies to the views that state none. Raises `MediaError` for an unreadable video.
    """
    from headwise.io.frames import rotate_image  # These load slowly.
    from headwise.io.reading import read_frames_at
    from headwise.io.sources import Source, SourceKind

    indices = [index for index, view in enumerate(views) if np.isfinite(view.xywh).all()]
    indices.sort(key=lambda index: views[index].time_s)
    times_s = [views[index].time_s for index in indices]
    with closing(read_frames_at(Source(str(video), SourceKind.VIDEO), times_s)) as frames:
        for index, frame in zip(indices, frames, strict=False):
            own_rotate = views[index].rotate
            yield index, rotate_image(frame.pixels, rotate if own_rotate is None else own_rotate)
