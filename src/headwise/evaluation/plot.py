"""Figures of an evaluation: its error distribution, and a contact sheet of its worst errors."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from headwise.datasets import pictures_of
from headwise.evaluation.metrics import Errors
from headwise.evaluation.result import Evaluation
from headwise.files import format_for_display
from headwise.geometry import ANGLE_NAMES, CropSpec, angles_to_matrices, crop_faces

_BAR_GROUP_WIDTH = 0.8

_SHEET_COLUMN_COUNT = 6
_SHEET_CROP = CropSpec(size=192, scale=1.8)
_MAX_NAME_LENGTH = 28
_ARROW_PIXELS = 80
# Okabe and Ito's colours, which colour-blind readers can distinguish.
_LABEL_COLOUR, _ESTIMATE_COLOUR = "#56b4e9", "#e69f00"


def plot_errors(evaluation: Evaluation) -> Figure:
    """Plot estimates against labels, and the errors by yaw, pitch and face size.

    Parameters
    ----------
    evaluation : Evaluation
        It must have at least one head that was found.

    Returns
    -------
    matplotlib.figure.Figure
    """
    errors = evaluation.errors
    angle_names = list(errors.mae)
    figure = Figure(figsize=(13, 7), layout="constrained")
    title = f"{evaluation.labels.name}: {errors.head_count} heads, {evaluation.missed} missed"
    figure.suptitle(format_for_display(title), parse_math=False)
    upper_row, lower_row = figure.subfigures(2, squeeze=False)[:, 0]

    estimated, labelled = evaluation.angle_pairs
    for position, name in enumerate(angle_names, 1):
        axes, column = upper_row.add_subplot(1, len(angle_names), position), ANGLE_NAMES.index(name)
        points = labelled[:, column], estimated[:, column]
        axes.plot(*points, ".", markersize=3, alpha=0.4, rasterized=True)
        axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
        axes.set(xlabel=f"labelled {name}", ylabel=f"estimated {name}")

    binnings = {
        "absolute labelled yaw, degrees": evaluation.by_yaw,
        "labelled pitch, degrees": evaluation.by_pitch,
        "face height, pixels": evaluation.by_size,
    }
    binnings = {x_label: bins for x_label, bins in binnings.items() if bins}
    for position, (x_label, bins) in enumerate(binnings.items(), 1):
        axes = lower_row.add_subplot(1, len(binnings), position)
        _plot_binned_errors(axes, bins, angle_names)
        axes.set(xlabel=x_label, ylabel="mean absolute error, degrees")
    return figure


def plot_worst_errors(evaluation: Evaluation, count: int = 24) -> Figure:
    """Plot a contact sheet of the heads with the largest rotation errors, worst first.

    Parameters
    ----------
    evaluation : Evaluation
        It must have at least one head that was found.
    count : int
        The maximum number of heads to show.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    MediaError
        If one of the images can no longer be read.
    """
    labels, errors = evaluation.labels, evaluation.geodesic_errors
    # NaN, for a missed head, sorts last.
    worst_indices = np.argsort(-errors, kind="stable")[: min(count, evaluation.is_found.sum())]
    row_count = math.ceil(len(worst_indices) / _SHEET_COLUMN_COUNT)
    figure = Figure(figsize=(13, 2.9 * row_count + 0.5), layout="constrained")
    figure.suptitle(
        "Largest rotation errors. Angles are yaw, pitch and roll. "
        "Arrows show the nose: blue for the label, orange for the estimate."
    )
    for position, image in pictures_of(labels[worst_indices], rotate=evaluation.rotate):
        index = worst_indices[position]
        labelled, estimated = labels.angles[index], evaluation.estimated[index]
        axes = figure.add_subplot(row_count, _SHEET_COLUMN_COUNT, position + 1)
        crop = crop_faces(image, evaluation.xywh[[index]], _SHEET_CROP)[0]
        axes.imshow(crop, cmap="gray", vmin=0, vmax=255)
        _draw_nose_arrow(axes, np.where(np.isnan(labelled), estimated, labelled), _LABEL_COLOUR)
        _draw_nose_arrow(axes, estimated, _ESTIMATE_COLOUR)

        name = format_for_display(labels.paths[index].name)[-_MAX_NAME_LENGTH:]
        if labels.frame[index]:
            name += f" #{labels.frame[index]}"
        caption = (
            f"{name}\nlabel {_format_angles(labelled)}\nestimate {_format_angles(estimated)}\n"
            f"error {errors[index]:.1f}°"
        )
        axes.set_xlabel(caption, fontsize="small", parse_math=False)
        axes.set(xticks=[], yticks=[])
    return figure


def _plot_binned_errors(axes: Axes, bins: dict[str, Errors], angle_names: list[str]) -> None:
    bar_width = _BAR_GROUP_WIDTH / len(angle_names)
    for index, name in enumerate(angle_names):
        offset = (index + 0.5) * bar_width - _BAR_GROUP_WIDTH / 2
        heights = [errors.mae.get(name, np.nan) for errors in bins.values()]
        axes.bar(np.arange(len(bins)) + offset, heights, bar_width, label=name)
    tick_labels = [
        f"{bin_name.replace(' ', '\n', 1)}\n({errors.head_count})"
        for bin_name, errors in bins.items()
    ]
    axes.set_xticks(range(len(bins)), tick_labels, fontsize="small")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)


def _draw_nose_arrow(axes: Axes, angles: NDArray[np.float64], colour: str) -> None:
    direction_x, direction_y, _ = -_ARROW_PIXELS * angles_to_matrices(angles)[:, 2]
    centre = _SHEET_CROP.size / 2
    axes.arrow(centre, centre, direction_x, direction_y, color=colour, width=2)


def _format_angles(angles: NDArray[np.float64]) -> str:
    return ", ".join("n/a" if np.isnan(angle) else f"{angle:z.0f}" for angle in angles)
