"""The table of each labelled head's error."""

import math
from pathlib import Path

import numpy as np

from headwise.evaluation.metrics import compute_residuals
from headwise.evaluation.result import Evaluation
from headwise.geometry import ANGLE_NAMES
from headwise.io.tables.paths import SourceFormatter
from headwise.io.tables.rows import BOX_COLUMNS, escape_csv_formula, format_csv

_COLUMNS = (
    "source",
    "frame",
    "subject",
    *BOX_COLUMNS,
    *ANGLE_NAMES,
    *(f"estimated_{name}" for name in ANGLE_NAMES),
    *(f"{name}_error" for name in ANGLE_NAMES),
    "geodesic_error",
    "uncertainty",
)


def format_error_csv(evaluation: Evaluation, directory: Path) -> str:
    """Format one row per label, in order, with its estimate and its errors.

    The first columns repeat the label, so the table is itself valid as labels.

    Parameters
    ----------
    evaluation : Evaluation
    directory : Path
        The directory of the file that will hold the table. Relative sources are relative to it.

    Returns
    -------
    str
        CSV text. The estimate and the errors are empty for a head that the detector missed.
    """
    labels, formatter = evaluation.labels, SourceFormatter(directory)
    measurements = np.column_stack(
        [
            labels.xywh,
            labels.angles,
            evaluation.estimated,
            compute_residuals(evaluation.estimated, labels.angles),
            evaluation.geodesic_errors,
            evaluation.uncertainty,
        ]
    )
    columns: tuple[str, ...] = _COLUMNS
    if labels.rotate is not None:
        columns, measurements = (*columns, "rotate"), np.column_stack([measurements, labels.rotate])
    rows = []
    for index, values in enumerate(measurements.tolist()):
        source = escape_csv_formula(formatter.format_source(str(labels.paths[index])))
        cells = [None if math.isnan(value) else round(value, 2) for value in values]
        rows.append([source, labels.frame[index], labels.subject[index], *cells])
    return format_csv([columns, *rows])
