"""The figure of one recording: angles over time above a timeline of events."""

from matplotlib.figure import Figure

from headwise.analysis.outputs.chart import (
    build_lanes,
    decimate_angle,
    format_person,
    get_colour,
    select_people,
)
from headwise.analysis.records import Recording
from headwise.export.plot import limit_angle_axis, plot_angle
from headwise.geometry.directions import POSITIVE_DIRECTIONS

_WIDTH_INCHES = 7.2
_PANEL_INCHES = 1.15
_LANE_INCHES = 0.18
_MARGIN_INCHES = 0.7
_BIN_COUNT = 2000
_MAX_LABEL_LENGTH = 28
_FONT_SIZE = 8


def create_figure(recording: Recording) -> Figure:
    """Create the figure at the width of a two-column page."""
    people = select_people(recording)
    lanes = build_lanes(recording, people)
    heights = [_PANEL_INCHES] * len(POSITIVE_DIRECTIONS) + [_LANE_INCHES * max(len(lanes), 1)]
    figure = Figure(figsize=(_WIDTH_INCHES, sum(heights) + _MARGIN_INCHES), layout="constrained")
    *angle_axes, timeline_axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)

    resolution_s = (recording.end_s - recording.start_s) / _BIN_COUNT
    for axis, (name, direction) in enumerate(POSITIVE_DIRECTIONS.items()):
        for person in people:
            points = decimate_angle(person, axis, resolution_s)
            colour = get_colour(person.track_ids[0])
            plot_angle(angle_axes[axis], *points, color=colour, linewidth=0.9)
        limit_angle_axis(angle_axes[axis])
        angle_axes[axis].set_ylabel(f"{name} (°)\n+ is {direction}", fontsize=_FONT_SIZE)

    labels = []
    for index, lane in enumerate(lanes):
        spans = [(event.start_s, event.end_s - event.start_s) for event in lane.events]
        timeline_axes.broken_barh(spans, (index - 0.35, 0.7), color=lane.colour, linewidth=0.2)
        name = format_person(lane.person.name)[:_MAX_LABEL_LENGTH]
        labels.append(f"{name}: {lane.label[:_MAX_LABEL_LENGTH]}")
    timeline_axes.set_yticks(range(len(lanes)), labels, parse_math=False)
    timeline_axes.set_ylim(max(len(lanes), 1) - 0.5, -0.5)
    timeline_axes.set_xlim(recording.start_s, recording.end_s)
    timeline_axes.set_xlabel("time (s)", fontsize=_FONT_SIZE)

    for axes in figure.axes:
        axes.tick_params(labelsize=_FONT_SIZE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(color="0.9", linewidth=0.5)
    figure.align_ylabels(angle_axes)
    legend = figure.legend(
        angle_axes[0].lines,
        [format_person(person.name)[:_MAX_LABEL_LENGTH] for person in people],
        loc="outside upper right",
        ncols=6,
        frameon=False,
        fontsize=_FONT_SIZE,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
