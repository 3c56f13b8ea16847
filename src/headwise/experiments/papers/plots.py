"""The report's plots."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from headwise.experiments.papers.block_weights import BlockWeights
from headwise.experiments.papers.results import ResultRow

_MAX_PANEL_COLUMNS = 2


def plot_parameter_sweep(rows: Sequence[ResultRow], parameter: str) -> Figure:
    """Plot accuracy against `parameter`, with one curve per classifier."""
    return _plot_accuracy_curves(rows, parameter, lambda row: (row.axis, row.classifier), "log")


def plot_learning_curves(rows: Sequence[ResultRow]) -> Figure:
    """Plot accuracy against training set size, with one curve per method and classifier."""
    return _plot_accuracy_curves(
        rows, "training_images", lambda row: (row.axis, f"{row.method}, {row.classifier}"), "log"
    )


def plot_centroid_sweep(
    rows: Sequence[ResultRow], supervised_methods: Collection[str], parameter: str | None = None
) -> Figure:
    """Plot accuracy against k, with one curve per value of `parameter`, or else per method."""

    def get_panel_and_label(row: ResultRow) -> tuple[str, str]:
        reduction = "with LDA" if row.method in supervised_methods else "without LDA"
        label = f"{row.details[parameter]} {parameter}" if parameter else row.method
        return f"{row.axis}, {reduction}", label

    return _plot_accuracy_curves(rows, "k", get_panel_and_label, "linear")


def plot_block_weights(weights_by_grid: Mapping[int, Sequence[BlockWeights]]) -> Figure:
    """Plot a heat map of the block weights for each grid, axis and fold."""
    heat_maps = {
        (grid, axis): [weights[axis].reshape(grid, grid) for weights in weights_by_fold]
        for grid, weights_by_fold in weights_by_grid.items()
        for axis in weights_by_fold[0]
    }
    fold_count = len(next(iter(heat_maps.values())))
    figure = Figure(figsize=(1.8 * len(heat_maps) + 1, 1.9 * fold_count), layout="constrained")
    subplots = figure.subplots(fold_count, len(heat_maps), squeeze=False)
    max_weight = max(np.max(fold_maps) for fold_maps in heat_maps.values())
    for column, ((grid, axis), fold_maps) in enumerate(heat_maps.items()):
        for row, heat_map in enumerate(fold_maps):
            subplot = subplots[row, column]
            image = subplot.imshow(heat_map, vmin=0, vmax=max_weight)
            subplot.set_title(f"{axis}, {grid}x{grid}, fold {row + 1}", fontsize="small")
            subplot.set_axis_off()
    figure.colorbar(image, ax=subplots, label="weight", shrink=0.6)
    return figure


def _plot_accuracy_curves(
    rows: Sequence[ResultRow],
    parameter: str,
    get_panel_and_label: Callable[[ResultRow], tuple[str, str]],
    x_scale: str,
) -> Figure:
    """Plot accuracy against `row.details[parameter]`, grouping rows into panels and curves."""
    panels: dict[str, dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        title, label = get_panel_and_label(row)
        panels[title][label].append(row)
    column_count = min(len(panels), _MAX_PANEL_COLUMNS)
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(4.8 * column_count, 3.9 * row_count), layout="constrained")
    ticks = sorted({row.details[parameter] for row in rows})
    for position, (title, curves) in enumerate(panels.items(), 1):
        subplot = figure.add_subplot(row_count, column_count, position)
        for label, curve_rows in curves.items():
            values = [row.details[parameter] for row in curve_rows]
            subplot.plot(values, [row.accuracy for row in curve_rows], marker=".", label=label)
        subplot.set(title=title, xlabel=parameter.replace("_", " "), ylabel="accuracy, %")
        subplot.set_xscale(x_scale)
        subplot.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        subplot.minorticks_off()
        subplot.grid(alpha=0.3)
        subplot.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize="small", ncols=2)
    return figure
