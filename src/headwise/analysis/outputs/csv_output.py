"""Write structured arrays as CSV."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.io.cells import escape_csv_text
from headwise.io.rows import escape_csv_formula, format_csv

_CHUNK_ROW_COUNT = 1 << 16


def write_csv(path: Path, table: NDArray[np.void], format_source: Callable[[str], str]) -> None:
    """Write `table`. NaN and negative integers are empty cells, and booleans are 0 and 1."""

    def format_source_cell(source: str) -> str:
        return escape_csv_formula(format_source(source))

    names = table.dtype.names or ()
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(format_csv([map(escape_csv_text, names)]))
        for start in range(0, len(table), _CHUNK_ROW_COUNT):
            chunk = np.asarray(table[start : start + _CHUNK_ROW_COUNT])
            columns = [
                _format_column(
                    chunk[name],
                    format_source_cell if name in ("source", "crop") else escape_csv_text,
                )
                for name in names
            ]
            file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def _format_column(values: NDArray[Any], escape: Callable[[str], str]) -> list[str]:
    """Format each distinct value once, which is several times faster than the csv module."""
    if values.dtype == object:
        texts = values.tolist()
        cells = {text: text and format_csv([[escape(text)]])[:-1] for text in set(texts)}
        return [cells[text] for text in texts]
    if values.dtype == bool:
        values = values.astype(int)
    distinct, inverse = np.unique(values, return_inverse=True)
    numbers = np.array(list(map(repr, distinct.tolist())), object)
    numbers[np.isnan(distinct) if values.dtype == float else distinct < 0] = ""
    return numbers[inverse].tolist()
