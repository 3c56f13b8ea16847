"""Write structured arrays as CSV."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.io.tables.cells import escape_csv_text
from headwise.io.tables.rows import escape_csv_formula

_CHUNK_ROW_COUNT = 1 << 16
# These are floats only so that they can be NaN.
_INTEGER_COLUMNS = ("nod_count", "shake_count", "episode_count", "window_count", "rotate")


def write_csv(path: Path, table: NDArray[np.void], format_source: Callable[[str], str]) -> None:
    """Write `table`. NaN and negative integers are empty cells, and booleans are 0 and 1."""

    def format_column(name: str, values: NDArray[Any]) -> list[str]:
        """Format each distinct value once, which is several times faster."""
        if values.dtype == object:
            cells = {
                text: escape_csv_formula(format_source(text))
                if text and name in ("source", "crop")
                else escape_csv_text(text)
                for text in set(values)
            }
            return list(map(cells.__getitem__, values))
        distinct, inverse = np.unique(values, return_inverse=True)
        is_float = values.dtype == float
        format_number = repr if is_float and name not in _INTEGER_COLUMNS else "{:.0f}".format
        numbers = np.array(list(map(format_number, distinct.tolist())), object)
        numbers[np.isnan(distinct) if is_float else distinct < 0] = ""
        return numbers[inverse].tolist()

    names = table.dtype.names or ()
    # A source must keep its bytes to find its file again.
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_csv_text, names))
        for start in range(0, len(table), _CHUNK_ROW_COUNT):
            chunk = np.asarray(table[start : start + _CHUNK_ROW_COUNT])
            writer.writerows(
                zip(*(format_column(name, chunk[name]) for name in names), strict=True)
            )
