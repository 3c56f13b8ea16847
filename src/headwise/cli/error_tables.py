"""Formatting of evaluation errors as plain-text tables."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwise.evaluation.metrics import Errors

# Wide enough that no cell wraps, whatever the terminal's size.
_MAX_WIDTH = 200
_MIN_NUMBER_WIDTH = 8


def format_error_table(title: str, errors_by_name: dict[str, Errors]) -> str:
    """Format each angle's mean absolute error and the geodesic error, with one row per name."""
    from rich.console import Console
    from rich.table import Table

    angle_names = list(dict.fromkeys(key for row in errors_by_name.values() for key in row.mae))
    table = Table(title, box=None, pad_edge=False)
    for heading in ["heads", *angle_names, "geodesic"]:
        table.add_column(heading, justify="right", min_width=_MIN_NUMBER_WIDTH)
    for name, errors in errors_by_name.items():
        values = [*map(errors.mae.get, angle_names), errors.geodesic]
        cells = ["-" if value is None else f"{value:.2f}" for value in values]
        table.add_row(name, str(errors.head_count), *cells)
    text = io.StringIO()
    Console(file=text, width=_MAX_WIDTH, markup=False, color_system=None).print(table)
    return text.getvalue().rstrip("\n")
