"""The results that the two papers report.

Dewantara and Miura, "Estimating Head Orientation Using a Combination of Multiple Cues", 2016.
Ma, Chai and Wang, "A novel feature descriptor based on biologically inspired feature for head pose
estimation", 2013.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from headwise.experiments.papers.database_specs import (
    AISL,
    CAS_PEAL,
    MULTI_PIE,
    POINTING04,
    DatabaseSpec,
)
from headwise.experiments.papers.folds import AXES
from headwise.experiments.papers.results import PublishedScore

WEIGHTED_CWGDD = "CWGDD+BIF-GA"
CWGDD_CLASSIFIERS = ("PCA+ED", "PCA+NC", "PCA+LDA+NC", "SVM", "DF")


class ComparisonTable(NamedTuple):
    """The CWGDD paper's comparison of descriptors on one database and axis."""

    number: str
    database: DatabaseSpec
    axis: str
    values: Mapping[str, tuple[float, ...]]
    """For each method, the accuracy with each of `CWGDD_CLASSIFIERS`, then any MAAEs likewise."""


_TABLE_4 = {
    "COG": (70.30, 90.00, 95.10, 85.52, 90.62, 5.46, 1.61, 0.74, 1.89, 1.41),
    "IA-LDQP": (47.50, 70.00, 38.00, 78.52, 44.30, 13.26, 5.72, 18.69, 3.09, 17.57),
    "CovGa": (math.nan, math.nan, 94.20, math.nan, math.nan),
    "WLD": (73.10, 82.50, 85.80, 83.33, 60.30, 4.75, 2.86, 2.24, 2.87, 7.69),
    "CWGDD": (74.86, 91.10, 95.71, 91.19, 93.00, 4.41, 1.29, 0.70, 1.34, 1.05),
}
_TABLES_1_AND_5 = {
    "COG": (63.10, 65.40, 69.70, 69.14, 75.71, 15.26, 13.29, 12.26, 14.49, 9.00),
    "IA-LDQP": (42.90, 41.10, 54.60, 59.43, 43.10, 38.29, 40.29, 25.49, 16.43, 37.54),
    "WLD": (45.10, 50.60, 67.40, 66.57, 48.90, 21.77, 31.80, 11.57, 11.13, 21.69),
    "CWGDD": (68.57, 79.14, 77.43, 75.71, 79.43, 12.09, 7.20, 7.37, 7.80, 8.06),
    WEIGHTED_CWGDD: (69.43, 80.00, 77.14, 78.57, 78.57, 11.74, 7.20, 7.80, 6.94, 7.97),
    "CWGDD 6x6": (73.14, 77.43, 74.29, 81.14, 77.14, 9.00, 8.66, 9.26, 6.69, 8.06),
    f"{WEIGHTED_CWGDD} 6x6": (70.00, 72.86, 75.14, 79.14, 77.43, 10.63, 9.43, 8.49, 6.86, 8.14),
}
_TABLES_1_AND_6 = {
    "COG": (61.14, 65.14, 65.43, 71.71, 72.00, 13.89, 11.40, 11.23, 8.66, 9.43),
    "IA-LDQP": (43.40, 44.00, 47.10, 52.86, 20.00, 25.29, 23.40, 25.49, 13.25, 36.00),
    "WLD": (57.70, 55.40, 56.60, 57.00, 46.00, 14.23, 14.23, 13.63, 19.60, 20.06),
    "CWGDD": (58.67, 63.29, 65.29, 65.71, 74.57, 13.49, 11.57, 11.20, 10.34, 7.80),
    WEIGHTED_CWGDD: (62.86, 66.00, 67.14, 70.40, 76.00, 12.06, 10.94, 10.11, 9.37, 7.37),
    "CWGDD 6x6": (60.86, 66.86, 67.14, 64.00, 77.14, 14.83, 12.09, 11.49, 12.17, 6.94),
    f"{WEIGHTED_CWGDD} 6x6": (63.14, 68.00, 70.86, 65.71, 75.29, 13.20, 10.63, 9.34, 11.14, 7.29),
}
_TABLE_7_PAN = {
    "COG": (67.62, 77.78, 79.05, 80.63, 77.46),
    "IA-LDQP": (17.46, 19.68, 16.83, 47.62, 53.65),
    "WLD": (34.29, 60.95, 67.30, 65.08, 58.73),
    "CWGDD": (66.35, 79.37, 83.49, 85.40, 80.63),
    WEIGHTED_CWGDD: (73.65, 79.05, 81.59, 90.48, 83.49),
}
_TABLE_7_TILT = {
    "COG": (65.40, 64.76, 41.59, 77.14, 71.75),
    "IA-LDQP": (34.92, 33.65, 35.24, 63.81, 64.76),
    "WLD": (56.51, 54.60, 33.97, 66.44, 61.90),
    "CWGDD": (67.94, 73.02, 70.79, 73.97, 67.94),
    WEIGHTED_CWGDD: (72.70, 73.65, 73.97, 74.29, 68.25),
}
_COMPARISON_TABLES = (
    ComparisonTable("4", CAS_PEAL, "pan", _TABLE_4),
    ComparisonTable("5", POINTING04, "pan", _TABLES_1_AND_5),
    ComparisonTable("6", POINTING04, "tilt", _TABLES_1_AND_6),
    ComparisonTable("7", AISL, "pan", _TABLE_7_PAN),
    ComparisonTable("7", AISL, "tilt", _TABLE_7_TILT),
)

# The counts of frames, bodies and heads, then the pan and tilt accuracies.
_TABLES_9_AND_10 = {
    ("9", "COG"): (460, 357, 309, 59.52, 39.46),
    ("9", WEIGHTED_CWGDD): (460, 357, 305, 52.96, 61.90),
    ("10", "COG"): (345, 273, 260, 68.56, 62.33),
    ("10", WEIGHTED_CWGDD): (345, 270, 255, 74.33, 78.43),
}

EXTRACTION_TIMES_MS = {
    "COG": 0.69,
    "IA-LDQP": 32.44,
    "WLD": 0.98,
    "CovGa": 96.79,
    "CWGDD": 0.79,
    WEIGHTED_CWGDD: 0.79,
}
"""The CWGDD paper's feature extraction time per crop. CovGa's is a lower bound."""

# The LBIF paper's pan accuracy: Table 3 on CAS-PEAL and Multi-PIE, then Table 4 on both.
_LBIF_TABLES_3_AND_4 = {
    "PCA": (80.39, 83.27, 90.97, 95.42),
    "GF": (87.63, 93.82, 92.12, 97.75),
    "HOG": (87.82, 93.23, 92.62, 97.27),
    "LGBP": (80.30, 94.56, 93.06, 97.94),
    "BIF": (88.13, 92.26, 93.73, 97.70),
    "LBIF": (89.86, 95.48, 94.57, 98.74),
    "LDA": (84.36, 91.83, 87.36, 92.42),
    "GFFF": (90.97, 96.97, 90.73, 96.68),
    "sHOG": (88.42, 97.03, 90.65, 97.16),
    "sLGBP": (92.74, 98.02, 92.53, 97.94),
    "sBIF": (93.37, 97.59, 93.25, 97.67),
    "sLBIF": (94.55, 98.53, 92.72, 98.45),
}


def get_comparison_table(database: DatabaseSpec, axis: str) -> ComparisonTable:
    """Return the CWGDD paper's table for `database` and `axis`, or else Pointing'04's."""
    tables = {table.database.name: table for table in _COMPARISON_TABLES if table.axis == axis}
    return tables.get(database.name, tables[POINTING04.name])


def get_cwgdd_scores(
    database: DatabaseSpec, axis: str, method: str, classifier: str
) -> list[PublishedScore]:
    """Return the most comparable score in the CWGDD paper's Tables 1 and 4 to 7, if any."""
    for table in (get_comparison_table(database, axis), get_comparison_table(POINTING04, axis)):
        if values := table.values.get(method):
            metrics = values[CWGDD_CLASSIFIERS.index(classifier) :: len(CWGDD_CLASSIFIERS)]
            return [PublishedScore(table.database.name, *metrics)]
    return []


def get_online_results(
    table: str, axis: str, method: str
) -> tuple[list[PublishedScore], dict[str, float]]:
    """Return the score and the counts in the CWGDD paper's Table 9 or 10, if it has `method`."""
    if (table, method) not in _TABLES_9_AND_10:
        return [], {}
    frame_count, body_count, head_count, *accuracies = _TABLES_9_AND_10[table, method]
    counts: dict[str, float] = {
        "published_frames": frame_count,
        "published_bodies": body_count,
        "published_heads": head_count,
    }
    return [PublishedScore("the paper's video", accuracies[AXES.index(axis)])], counts


def get_lbif_scores(
    database: DatabaseSpec, table: str, axis: str, method: str
) -> list[PublishedScore]:
    """Return the pan scores in the LBIF paper's Table 3 or 4, with those on `database` first."""
    if axis != "pan":
        return []
    values = _LBIF_TABLES_3_AND_4[method]
    cas_peal_accuracy, multi_pie_accuracy = values[:2] if table == "3" else values[2:]
    scores = [
        PublishedScore(CAS_PEAL.name, cas_peal_accuracy),
        PublishedScore(MULTI_PIE.name, multi_pie_accuracy),
    ]
    return sorted(scores, key=lambda score: score.database != database.name)
