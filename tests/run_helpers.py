"""Helpers for the tests of runs and their output files."""

import csv
from pathlib import Path

from headwise.io.tables.rows import build_rows
from headwise.pipeline.table_writer import TableWriter

_WRITE_FRAME = TableWriter.write


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def read_tree(directory="."):
    """Return the content of every file below `directory`, hidden ones included."""
    paths = sorted(path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def list_visible_files(directory="."):
    return [name for name in read_tree(directory) if not Path(name).name.startswith(".")]


def collect_rows(frames):
    return [row for frame in frames for row in build_rows(frame, positions=False)]


def call_before_frame(monkeypatch, frame_count, function):
    """Call `function` once, when `frame_count` frames have been written and another is due."""
    calls = []

    def write_frame(*arguments):
        calls.append(arguments)
        if len(calls) == frame_count + 1:
            function()
        _WRITE_FRAME(*arguments)

    monkeypatch.setattr(TableWriter, "write", write_frame)


def interrupt_after(monkeypatch, frame_count):
    """Press Ctrl-C once, when `frame_count` frames have been written."""

    def interrupt():
        raise KeyboardInterrupt

    call_before_frame(monkeypatch, frame_count, interrupt)
