"""Results as a pandas table."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING

from headwise.geometry import Frame
from headwise.io.rows import POSITION_COLUMNS, build_rows, get_columns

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
        One row for each head, or for each frame without one. The position, `crop` and
        `unix_time_s` columns are present only if some row has a value in them.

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
        for row, crop in zip_longest(frame_rows, frame.crops):
            rows.append([*row, crop, frame.unix_time_s])
    columns = [*get_columns(positions=True), "crop", "unix_time_s"]
    dtypes = dict.fromkeys(columns, "float64")
    dtypes |= {"source": "str", "frame": "int64", "track_id": "Int64", "crop": "str"}
    table = pandas.DataFrame(rows, columns=columns).astype(dtypes)
    optional_columns = [*POSITION_COLUMNS, "crop", "unix_time_s"]
    return table.drop(columns=[name for name in optional_columns if table[name].isna().all()])
