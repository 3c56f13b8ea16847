"""The records that the experiments produce, and their CSV format."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Score(NamedTuple):
    """The classification metrics of one fold's test set."""

    accuracy: float
    """In percent."""
    maae: float
    """The mean absolute angle error, in degrees."""


type FoldScores = dict[tuple[str, str], Score]
"""One fold's scores, by axis and classifier name."""


class PublishedScore(NamedTuple):
    """A paper's metrics, and the database that they were measured on."""

    database: str
    accuracy: float = math.nan
    maae: float = math.nan


@dataclass(frozen=True)
class ResultRow:
    """One row of `results.csv`."""

    table: str
    """The number of the paper's table, or the name of a parameter sweep."""
    axis: str
    method: str
    classifier: str
    folds: Sequence[Score] = ()
    published: Sequence[PublishedScore] = ()
    """Sorted with the most comparable database first."""
    details: Mapping[str, float] = field(default_factory=dict)
    """Extra columns: a sweep's parameter value, counts or times."""

    @property
    def accuracy(self) -> float:
        """The mean accuracy over the folds, in percent."""
        return _compute_nan_mean(fold.accuracy for fold in self.folds)

    @property
    def maae(self) -> float:
        """The mean over the folds of the mean absolute angle error, in degrees."""
        return _compute_nan_mean(fold.maae for fold in self.folds)


class Claim(NamedTuple):
    """A paper's claim that one configuration is the most accurate, and the measured accuracies."""

    text: str
    axis: str
    claimed_better: float
    """The accuracy of the configuration that the paper favours, in percent."""
    claimed_worse: float
    """The highest accuracy among the alternatives, in percent."""

    @property
    def verdict(self) -> str:
        """Whether the claim holds, at the one decimal place that the report shows."""
        difference = round(self.claimed_better, 1) - round(self.claimed_worse, 1)
        if math.isnan(difference):
            return "not measured"
        if difference == 0:
            return "tie"
        return "yes" if difference > 0 else "no"


class PaperResults(NamedTuple):
    """The output of one paper's experiments."""

    sections: dict[str, list[ResultRow]]
    """The rows of each experiment, under the key that the paper's template uses."""
    claims: list[Claim]
    template_values: Mapping[str, Any]
    """Other values that the template shows, such as parameters and fitted block weights."""


def compute_score(predictions: ArrayLike, targets: ArrayLike) -> Score:
    """Compute the accuracy and mean absolute error of predicted angle classes."""
    errors = np.abs(np.subtract(predictions, targets))
    return Score(100 * float(np.mean(errors == 0)), float(np.mean(errors)))


def create_rows(
    table: str, method: str, fold_scores: Sequence[FoldScores], **details: float
) -> list[ResultRow]:
    """Create one row for each axis and classifier in `fold_scores`."""
    rows = []
    for axis, classifier in fold_scores[0]:
        scores = [fold[axis, classifier] for fold in fold_scores]
        rows.append(ResultRow(table, axis, method, classifier, scores, details=details))
    return rows


def select_rows(rows: Iterable[ResultRow], **criteria: object) -> list[ResultRow]:
    """Return the rows whose fields or details equal all of the keyword arguments."""
    return [row for row in rows if criteria.items() <= {**vars(row), **row.details}.items()]


def evaluate_claim(
    text: str,
    rows: Sequence[ResultRow],
    axis: str,
    column: str,
    claimed: object,
    alternatives: Iterable[object],
) -> Claim:
    """Compare the mean accuracy where `column` equals `claimed` with the best of the others.

    `alternatives` may include `claimed`, which is then skipped.
    """

    def compute_mean_accuracy(value: object) -> float:
        matching_rows = select_rows(rows, axis=axis, **{column: value})
        return _compute_nan_mean(row.accuracy for row in matching_rows)

    best_other = max(compute_mean_accuracy(value) for value in alternatives if value != claimed)
    return Claim(text, axis, compute_mean_accuracy(claimed), best_other)


def write_results_csv(rows: Sequence[ResultRow], path: Path) -> None:
    """Write `rows` to `path`, leaving the cells empty that do not apply to a row."""
    records = [_format_record(row) for row in rows]
    column_names = list(dict.fromkeys(name for record in records for name in record))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, column_names)
        writer.writeheader()
        writer.writerows(records)


def _format_record(row: ResultRow) -> dict[str, str]:
    published = row.published[0] if row.published else PublishedScore("")
    record: dict[str, str | float] = {
        "table": row.table,
        "axis": row.axis,
        "method": row.method,
        "classifier": row.classifier,
        "accuracy": row.accuracy,
        "maae": row.maae,
        "published": published.accuracy,
        "published_maae": published.maae,
        "published_on": published.database,
    }
    for number, fold in enumerate(row.folds, 1):
        record[f"accuracy_fold{number}"] = fold.accuracy
        record[f"maae_fold{number}"] = fold.maae
    record.update(row.details)
    return {name: _format_cell(value) for name, value in record.items()}


def _format_cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return "" if math.isnan(value) else f"{round(value, 3):g}"


def _compute_nan_mean(values: Iterable[float]) -> float:
    """Return the mean of the values that are not NaN, or NaN, without NumPy's warning."""
    valid_values = [value for value in values if not math.isnan(value)]
    return sum(valid_values) / len(valid_values) if valid_values else math.nan
