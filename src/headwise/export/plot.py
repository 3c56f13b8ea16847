"""Plots of each person's angles over time, with a band for the uncertainty."""

import warnings
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from headwise.export.colours import get_track_colour
from headwise.export.summary import MAX_STRIDE_RATIO
from headwise.files import format_for_display
from headwise.geometry import Frame, wrap_degrees
from headwise.geometry.directions import POSITIVE_DIRECTIONS
from headwise.geometry.heads import NO_TRACK

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

_MAX_LEGEND_ENTRIES = 10
# The uncertainty is the mean error of a whole rotation, and one axis has about half of it.
_AXIS_ERROR_FRACTION = 0.5
_ROW = np.dtype(
    [("position", float), ("x", float), ("track_id", float), ("angles", float, 3), ("error", float)]
)


class Plot:
    """Collects frames into one figure for each video, and one for all still images."""

    def __init__(self) -> None:
        # Still images have the key None. Flat arrays keep hours of video to a few megabytes.
        self._rows: dict[str | None, array[float]] = defaultdict(lambda: array("d"))
        self._frame_indices: dict[str | None, array[int]] = defaultdict(lambda: array("q"))

    def add(self, frame: Frame) -> None:
        """Add a frame with all its heads, in order of time."""
        key = None if frame.time_s is None else frame.source
        self._frame_indices[key].append(frame.index)
        position = len(self._frame_indices[key])
        heads = frame.heads
        rows = np.empty(len(heads), _ROW)
        rows["position"] = position
        rows["x"] = position if frame.time_s is None else frame.time_s
        rows["track_id"] = heads.track_id
        rows["angles"] = heads.angles
        rows["error"] = _AXIS_ERROR_FRACTION * heads.uncertainty
        self._rows[key].frombytes(rows.tobytes())

    def create_figures(self) -> dict[str | None, Figure]:
        """Return each video's figure by its source, and that of the still images under None."""
        return {
            source: _create_figure(source, np.frombuffer(rows, _ROW), self._frame_indices[source])
            for source, rows in self._rows.items()
        }


def save_figure(figure: Figure, path: Path, suffix: str | None = None) -> None:
    """Write `figure` to `path` in the format of `suffix`, which defaults to the path's own."""
    with warnings.catch_warnings():
        # A title in a script that the font lacks is drawn with placeholders.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, format=(suffix or path.suffix).lstrip(".").lower(), dpi=120)


def plot_angle(
    axes: Axes,
    time_s: NDArray[np.float64],
    degrees: NDArray[np.float64],
    is_connected: NDArray[np.bool_],
    error: NDArray[np.float64] | None = None,
    **line_style: Any,
) -> None:
    """Plot an angle as a line that leaves one edge and enters the other where it wraps.

    Parameters
    ----------
    axes : Axes
        Call `limit_angle_axis` on it after the last line.
    time_s, degrees : ndarray, shape (n,)
    is_connected : ndarray, shape (n - 1,)
        Whether each sample is joined to the next.
    error : ndarray, shape (n,), optional
        The half-width of a band around the line.
    **line_style
        Passed to `Axes.plot`.
    """
    points = np.column_stack([time_s, degrees, np.zeros(len(degrees)) if error is None else error])
    steps = np.diff(degrees)
    breaks = np.flatnonzero(~is_connected | (np.abs(steps) > 180))
    # Three points go into each break: the line's continuation past the edge, NaN, and its return.
    full_turns = np.outer((steps - wrap_degrees(steps))[breaks], [0, 1, 0])
    inserted = np.full((len(breaks), 3, 3), np.nan)
    inserted[:, 0], inserted[:, 2] = points[breaks + 1] - full_turns, points[breaks] + full_turns
    inserted[~is_connected[breaks]] = np.nan
    x, y, band = np.insert(points, np.repeat(breaks + 1, 3), inserted.reshape(-1, 3), axis=0).T
    # A sample that is joined to neither neighbour would be invisible without a marker.
    is_missing = np.pad(np.isnan(y), 1, constant_values=True)
    is_isolated = is_missing[:-2] & is_missing[2:]
    marker = "." if (is_isolated & ~np.isnan(y)).any() else None
    (line,) = axes.plot(x, y, marker=marker, markevery=is_isolated, **line_style)
    if error is not None:
        axes.fill_between(x, y - band, y + band, color=line.get_color(), alpha=0.2, linewidth=0)


def limit_angle_axis(axes: Axes) -> None:
    """Clip the automatic vertical range to the full circle, with ticks at multiples of 90."""
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, -180), min(top, 180))
    if bottom <= -180 and top >= 180:
        axes.set_yticks(range(-180, 181, 90))


def _create_figure(source: str | None, rows: NDArray[Any], frame_indices: array[int]) -> Figure:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    title = "photos" if source is None else Path(source).name
    figure.suptitle(format_for_display(title), parse_math=False)
    panels = figure.subplots(3, sharex=True)
    strides = np.diff(frame_indices, append=frame_indices[-1])
    precedes_gap = strides > MAX_STRIDE_RATIO * max(np.median(strides), 1)
    track_ids = np.unique(rows["track_id"]).astype(int).tolist()
    for track_id in track_ids:
        track = rows[rows["track_id"] == track_id]
        positions = track["position"].astype(int)
        is_connected = (np.diff(positions) == 1) & ~precedes_gap[positions[:-1] - 1]
        colour = np.divide(get_track_colour(track_id), 255)
        for panel, degrees in zip(panels, track["angles"].T, strict=True):
            if source is None or track_id == NO_TRACK:
                panel.errorbar(
                    track["x"], degrees, track["error"], fmt=".", elinewidth=0.6, color=colour
                )
            else:
                style = {"color": colour, "linewidth": 1.3, "label": f"person {track_id}"}
                plot_angle(panel, track["x"], degrees, is_connected, track["error"], **style)
    for panel, (name, direction) in zip(panels, POSITIVE_DIRECTIONS.items(), strict=True):
        panel.set_ylabel(f"{name}, degrees\n+ is {direction}")
        panel.grid(alpha=0.3)
        limit_angle_axis(panel)
    panels[-1].set_xlabel("photo" if source is None else "seconds")
    handles, labels = panels[0].get_legend_handles_labels()
    if 0 < len(labels) <= _MAX_LEGEND_ENTRIES:
        figure.legend(handles, labels, loc="outside right upper")
    return figure
