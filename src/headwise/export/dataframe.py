"""Results as a pandas table."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING

from headwise.geometry import Frame
from headwise.io.tables.rows import (
    POSITION_COLUMNS,
    ROTATE_COLUMN,
    ZERO_COLUMNS,
    build_reference_cells,
    build_rows,
    get_columns,
)

if TYPE_CHECKING:
    import pandas


# The annotation is quoted, or `inspect.signature` would fail on a name that is not imported.
def to_dataframe(frames: Iterable[Frame]) -> "pandas.DataFrame":  # noqa: UP037
    """Collect frames into the project's table.

    Parameters
    ----------
    frames : iterable of Frame
        For example, the result of `headwise.estimate`.

    Returns
    -------
    pandas.DataFrame
        One row for each head, or for each frame without one. The position, `crop`,
        `unix_time_s`, zero and `rotate` columns are present only if some row has a value in them.

    Raises
    ------
    ImportError
        If pandas is not installed.
    """
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_dataframe needs pandas: pip install pandas") from error

    rows = []
    for frame in frames:
        frame_rows = build_rows(frame, positions=True)
        reference_cells = build_reference_cells(frame.zero, frame.rotate).values()
        for row, crop in zip_longest(frame_rows, frame.crops):
            rows.append([*row, crop, frame.unix_time_s, *reference_cells])
    extra_columns = ["crop", "unix_time_s", *ZERO_COLUMNS]
    columns = [*get_columns(positions=True), *extra_columns, ROTATE_COLUMN]
    dtypes = dict.fromkeys(columns, "float64") | {ROTATE_COLUMN: "int64"}
    dtypes |= {"source": "str", "frame": "int64", "track_id": "Int64", "crop": "str"}
    table = pandas.DataFrame(rows, columns=columns).astype(dtypes)
    unused = [name for name in (*POSITION_COLUMNS, *extra_columns) if table[name].isna().all()]
    return table.drop(columns=unused if table[ROTATE_COLUMN].any() else [*unused, ROTATE_COLUMN])
