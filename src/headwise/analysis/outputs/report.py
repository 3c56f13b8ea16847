"""The self-contained HTML report."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

import headwise
from headwise.analysis.inputs.people import format_people
from headwise.analysis.measures.movement import SPEED_CUTOFF_HZ
from headwise.analysis.measures.synchrony import SURROGATE_COUNT
from headwise.analysis.outputs import chart
from headwise.analysis.outputs.thumbnails import create_thumbnails
from headwise.analysis.records import Person, Recording
from headwise.analysis.signals import BoolArray, FloatArray
from headwise.files import format_for_display
from headwise.geometry.directions import POSITIVE_DIRECTIONS

# Budgets for the whole page, which keep it small however long the recordings are.
_MAX_POINT_COUNT = 400_000
_MAX_THUMBNAIL_COUNT = 400
_MAX_LISTED_EVENT_COUNT = 3000

_MAX_TIME_STEP_COUNT = 12
_TIME_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1800, 3600)
_VALUE_STEPS = (5, 10, 20, 30, 45, 60, 90, 200, 500, 1000)
_MAX_VALUE_STEP_COUNT = 6
# Paths use integer coordinates: hundredths of a second and tenths of a degree, y downwards.
_PATH_SCALE = np.array([100, -10])
# Browsers rasterise short paths much faster, and skip those that are out of view.
_MAX_PATH_SEGMENT_COUNT = 128


class _TimeAxis(NamedTuple):
    start_s: float
    step_s: float
    step_count: int

    @property
    def span_s(self) -> float:
        return self.step_s * self.step_count


class _Panel(NamedTuple):
    """A plot over time. `ticks` runs from top to bottom, and `paths` is (colour, SVG paths)."""

    name: str
    caption: str
    ticks: range
    paths: list[tuple[str, list[str]]]


def render_report(
    recordings: Sequence[Recording],
    videos: Mapping[str, str | os.PathLike[str]],
    rotate: int,
    *,
    summary: np.recarray,
    **context: Any,
) -> str:
    """Return the report's HTML. Thumbnails are read from `videos`, which is keyed by source.

    `context` gives the template its `movement`, `notices`, `provenance` and `command`.
    """
    charted = [chart.select_people(recording) for recording in recordings]
    visible_s = sum(person.visible_s for people in charted for person in people)
    resolution_s = max(2 * (len(POSITIVE_DIRECTIONS) + 1) * visible_s / _MAX_POINT_COUNT, 0.01)
    summary_rows: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in summary:
        summary_rows[row.source][row.person].append(row)

    sections = []
    has_distinct_names = len({Path(item.source).name for item in recordings}) == len(recordings)
    thumbnail_count = max(_MAX_THUMBNAIL_COUNT // len(recordings), chart.MAX_CHART_PEOPLE)
    for recording, people in zip(recordings, charted, strict=True):
        kept = [track for track in recording.tracks if track.person]
        longest = sorted(kept, key=lambda track: track.start_s - track.end_s)
        video = None if recording.is_anonymized else videos.get(recording.source)
        sections.append(
            {
                "recording": recording,
                "title": Path(recording.source).name if has_distinct_names else recording.source,
                "pairs": sorted(
                    (pair for pair in recording.synchrony if pair.window_count),
                    key=lambda pair: -pair.window_count,
                )[: chart.MAX_CHART_PEOPLE],
                "people": people,
                "colours": {
                    person.name: chart.get_colour(person.track_ids[0])
                    for person in recording.people
                },
                "thumbnails": create_thumbnails(Path(video), longest[:thumbnail_count], rotate)
                if video
                else {},
                "summary": summary_rows[recording.source],
                "time_axis": _create_time_axis(recording),
                "lanes": chart.build_lanes(recording, people),
                "panels": _create_panels(people, resolution_s) if people else [],
            }
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("headwise.analysis.outputs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": _format_clock,
        "person": chart.format_person,
        "number": _format_number,
    }
    page = environment.get_template("report.html.jinja").render(
        sections=sections,
        people_csv=format_people(recordings),
        format_event=chart.format_event,
        get_colour=chart.get_colour,
        time_steps=_TIME_STEPS_S,
        listed_event_count=_MAX_LISTED_EVENT_COUNT // len(recordings),
        version=headwise.__version__,
        speed_cutoff_hz=SPEED_CUTOFF_HZ,
        surrogate_count=SURROGATE_COUNT,
        **context,
    )
    return format_for_display(page)


def _format_number(value: float, decimals: int = 1, unit: str = "") -> str:
    return "\N{EN DASH}" if math.isnan(value) else f"{value:z.{decimals}f}{unit}"


def _format_clock(time_s: float, decimals: int = 0) -> str:
    """Format a time as a video player does: m:ss, or h:mm:ss from one hour."""
    minutes, seconds = divmod(round(max(time_s, 0), decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    prefix = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{prefix}:{seconds:0{decimals + 3 if decimals else 2}.{decimals}f}"


def _create_time_axis(recording: Recording) -> _TimeAxis:
    """Return an axis with round ticks that ends within one step of the recording."""
    hours_s = 3600 * math.ceil(
        (recording.end_s - recording.start_s) / 3600 / (_MAX_TIME_STEP_COUNT - 1)
    )
    for step_s in (*_TIME_STEPS_S, hours_s):
        start_s = recording.start_s // step_s * step_s
        step_count = max(math.ceil((recording.end_s - 0.01 - start_s) / step_s), 1)
        if step_count <= _MAX_TIME_STEP_COUNT:
            break
    return _TimeAxis(start_s, step_s, step_count)


def _create_panels(people: list[Person], resolution_s: float) -> list[_Panel]:
    lines_by_title = {
        (name, f"+ is {direction}"): [
            chart.decimate_angle(person, axis, resolution_s) for person in people
        ]
        for axis, (name, direction) in enumerate(POSITIVE_DIRECTIONS.items())
    }
    lines_by_title["speed", "degrees a second"] = [
        chart.decimate_speed(person, resolution_s) for person in people
    ]
    panels = []
    for title, lines in lines_by_title.items():
        values = np.concatenate([[0, 1], *(line[1] for line in lines)])
        for step in _VALUE_STEPS:
            top, bottom = math.ceil(values.max() / step), math.floor(values.min() / step)
            if top - bottom <= _MAX_VALUE_STEP_COUNT:
                break
        paths = [
            (chart.get_colour(person.track_ids[0]), _format_paths(*line))
            for person, line in zip(people, lines, strict=True)
            if len(line[0])
        ]
        panels.append(_Panel(*title, range(top * step, bottom * step - 1, -step), paths))
    return panels


def _format_paths(time_s: FloatArray, values: FloatArray, is_connected: BoolArray) -> list[str]:
    """Return a line as SVG path data, in relative coordinates because those are short."""
    paths = []
    all_points = np.rint(np.column_stack([time_s, values]) * _PATH_SCALE).astype(np.int64)
    for line in np.split(all_points, np.flatnonzero(~is_connected) + 1):
        for start in range(0, max(len(line) - 1, 1), _MAX_PATH_SEGMENT_COUNT):
            points = line[start : start + _MAX_PATH_SEGMENT_COUNT + 1]
            offsets = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())) or "0 0"
            paths.append(f"M{points[0, 0]} {points[0, 1]}l{offsets}")
    return paths
