import pytest
from synthetic_traces import write_table

import headwise


@pytest.fixture
def analyze_tracks(tmp_path):
    """Return a function that analyses tracks. `people` and `targets` are the files' contents."""

    def analyze(*tracks, **arguments):
        for name in {"people", "targets"} & arguments.keys():
            path = tmp_path / f"{name}.csv"
            path.write_text(arguments[name], "utf-8", "surrogateescape")
            arguments[name] = path
        return headwise.analyze(write_table(tmp_path / "table.csv", *tracks), **arguments)

    return analyze
