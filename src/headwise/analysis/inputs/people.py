"""The people file, which names, merges and drops track ids."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headwise.analysis.inputs.names import SourceMatcher, read_names, require_columns
from headwise.analysis.records import Recording
from headwise.io.cells import NumberKind, escape_csv_text
from headwise.io.chunks import Schema
from headwise.io.columns import read_columns
from headwise.io.rows import format_csv

_SCHEMA = Schema(
    "track_id", {"track_id": NumberKind.INTEGER}, ("person", "source"), "track_id,person"
)

# By source index (None for every source) and track id. An empty name drops the id.
type PersonNames = dict[tuple[int | None, int], str]


def read_people(
    path: Path, matcher: SourceMatcher, tracks: set[tuple[int, int]], notices: list[str]
) -> PersonNames:
    """Read a people file. Rows that match none of `tracks` are reported in `notices`."""
    columns = read_columns(path, _SCHEMA)
    require_columns(columns, ("track_id", "person"), _SCHEMA.example_header)
    track_ids = columns.get_numbers("track_id")
    columns.check_rows(np.isnan(track_ids), lambda _: "track_id is empty")
    known_keys = tracks | {(None, track_id) for _, track_id in tracks}
    keys = zip(matcher.match_rows(columns), map(int, track_ids), strict=True)
    names: PersonNames = {}
    unmatched_lines = []
    for index, (key, name) in enumerate(zip(keys, read_names(columns, "person"), strict=True)):
        if key not in known_keys:
            unmatched_lines.append(str(columns.line_numbers[index]))
        elif names.setdefault(key, name) != name:
            reason = f"track_id {key[1]} is listed as both {names[key]!r} and {name!r}"
            raise columns.create_error(index, reason)
    if unmatched_lines:
        listed = ", ".join(unmatched_lines[:10]) + (", ..." if unmatched_lines[10:] else "")
        notices.append(f"{path.name}: line {listed}: the table has no such track_id in that source")
    return names


def get_person_name(names: PersonNames, source_index: int, track_id: int) -> str:
    """Return the name of a track id. An id that is not listed is named by its number."""
    return names.get((source_index, track_id), names.get((None, track_id), str(track_id)))


def format_people(recordings: Sequence[Recording]) -> str:
    """Return the people file that reproduces the current names."""
    rows = [
        [str(track.track_id), escape_csv_text(track.person), escape_csv_text(recording.source)]
        for recording in recordings
        for track in recording.tracks
    ]
    column_count = 3 if len(recordings) > 1 else 2
    return format_csv(row[:column_count] for row in [["track_id", "person", "source"], *rows])
