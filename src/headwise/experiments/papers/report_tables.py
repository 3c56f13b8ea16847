"""Layout of result rows as the report's tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from headwise.experiments.papers.results import ResultRow

_METRIC_LABELS = {"accuracy": "accuracy, %", "maae": "MAAE, degrees"}


class TableCell(NamedTuple):
    """A formatted value, and the paper's corresponding value if there is one."""

    measured: str
    published: str = ""


class ReportTable(NamedTuple):
    """The text of one HTML table."""

    caption: str
    published_databases: list[str]
    """The databases that the published values were measured on."""
    header: list[str]
    rows: list[list[TableCell]]


def build_tables(rows: Sequence[ResultRow]) -> list[ReportTable]:
    """Build the tables of each axis: pivot tables for a classifier comparison, or else a list."""
    tables = []
    for axis, axis_rows in _group_rows(rows, "axis").items():
        classifier_count = len({row.classifier for row in axis_rows})
        if classifier_count > 1 and not axis_rows[0].details:
            tables += [_pivot_by_classifier(axis, axis_rows, metric) for metric in _METRIC_LABELS]
            tables.append(_pivot_by_fold(axis, axis_rows))
        else:
            tables.append(_list_rows(axis, axis_rows))
    return tables


def format_metric(value: float) -> str:
    """Format `value` with one decimal place, or NaN as an empty string."""
    return "" if math.isnan(value) else f"{value:.1f}"


def _pivot_by_classifier(axis: str, rows: list[ResultRow], metric: str) -> ReportTable:
    table_rows = []
    for method, method_rows in _group_rows(rows, "method").items():
        # Shape (classifiers, 2): the measured and the published value.
        values = [
            (getattr(row, metric), getattr(row.published[0], metric) if row.published else math.nan)
            for row in method_rows
        ]
        cells = [TableCell(method)]
        for measured, published in np.vstack([values, np.mean(values, axis=0)]):
            cells.append(TableCell(format_metric(measured), format_metric(published)))
        table_rows.append(cells)
    databases = _list_unique(row.published[0].database for row in rows if row.published)
    header = ["", *_list_unique(row.classifier for row in rows), "mean"]
    return ReportTable(f"{axis}: {_METRIC_LABELS[metric]}", databases, header, table_rows)


def _pivot_by_fold(axis: str, rows: list[ResultRow]) -> ReportTable:
    table_rows = []
    for method, method_rows in _group_rows(rows, "method").items():
        accuracies = [[fold.accuracy for fold in row.folds] for row in method_rows]
        cells = [TableCell(format_metric(mean)) for mean in np.mean(accuracies, axis=0)]
        table_rows.append([TableCell(method), *cells])
    header = ["", *(f"fold {index + 1}" for index in range(len(rows[0].folds)))]
    return ReportTable(f"{axis}: the classifiers' mean accuracy, %", [], header, table_rows)


def _list_rows(axis: str, rows: list[ResultRow]) -> ReportTable:
    records = [_format_row(row) for row in rows]
    databases = _list_unique(score.database for row in rows for score in row.published)
    table_rows = [list(record.values()) for record in records]
    return ReportTable(axis, databases, list(records[0]), table_rows)


def _format_row(row: ResultRow) -> dict[str, TableCell]:
    """Return the row's cells by column heading."""
    cells = {"": TableCell(row.method)}
    if row.folds:
        cells["classifier"] = TableCell(row.classifier)
    for name, value in row.details.items():
        if not name.startswith("published_"):
            published_value = row.details.get(f"published_{name}", math.nan)
            heading = name.replace("_", " ")
            cells[heading] = TableCell(_format_detail(value), _format_detail(published_value))
    if row.folds:
        published = " / ".join(format_metric(score.accuracy) for score in row.published)
        per_fold = ", ".join(format_metric(fold.accuracy) for fold in row.folds)
        cells[_METRIC_LABELS["accuracy"]] = TableCell(format_metric(row.accuracy), published)
        cells[_METRIC_LABELS["maae"]] = TableCell(format_metric(row.maae))
        cells["each fold, %"] = TableCell(per_fold)
    return cells


def _format_detail(value: float) -> str:
    return "" if math.isnan(value) else f"{round(value, 2):g}"


def _group_rows(rows: Sequence[ResultRow], field_name: str) -> dict[str, list[ResultRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, field_name)].append(row)
    return groups


def _list_unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
