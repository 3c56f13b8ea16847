"""The people file, which names, merges and drops track ids."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from headwise.analysis.inputs.names import SourceMatcher, read_names, require_columns
from headwise.analysis.records import Recording, TrackSummary
from headwise.io.tables.cells import NumberKind, escape_csv_text
from headwise.io.tables.chunks import Schema
from headwise.io.tables.columns import read_columns
from headwise.io.tables.rows import format_csv

_SCHEMA = Schema(
    "track_id", {"track_id": NumberKind.INTEGER}, ("person", "source"), "track_id,person"
)

# By source index (None for every source) and track id. An empty name drops the id.
type PersonNames = dict[tuple[int | None, int], str]


def read_people(
    path: Path, matcher: SourceMatcher, tracks: set[tuple[int, int]], notices: list[str]
) -> PersonNames:
    """Read a people file. Rows that match none of `tracks` are reported in `notices`.

    Names that differ only in case are one person, with the first spelling.
    """
    columns = read_columns(path, _SCHEMA)
    require_columns(columns, ("track_id", "person"), _SCHEMA.example_header)
    track_ids = columns.get_numbers("track_id")
    columns.check_rows(np.isnan(track_ids), lambda _: "track_id is empty")
    known_keys = tracks | {(None, track_id) for _, track_id in tracks}
    keys = zip(matcher.match_rows(columns), map(int, track_ids), strict=True)
    if not len(columns):
        notices.append(f"{path.name} has no rows, so no track is named")
    names: PersonNames = {}
    spellings: dict[str, str] = {}
    unmatched_lines = []
    for index, (key, name) in enumerate(zip(keys, read_names(columns, "person"), strict=True)):
        name = spellings.setdefault(name.casefold(), name)
        if key not in known_keys:
            unmatched_lines.append(str(columns.line_numbers[index]))
        elif names.setdefault(key, name) != name:
            reason = f"track_id {key[1]} is listed as both {names[key]!r} and {name!r}"
            raise columns.create_error(index, reason)
    if unmatched_lines:
        listed = ", ".join(unmatched_lines[:10]) + (", ..." if unmatched_lines[10:] else "")
        notices.append(f"{path.name}: line {listed}: the table has no such track_id in that source")
    if names and not any(names.values()):
        notices.append(f"{path.name}: every listed person is empty, which drops those tracks")
    return names


def apply_names(
    names: PersonNames, source_index: int, tracks: Sequence[TrackSummary]
) -> list[TrackSummary]:
    """Name one source's tracks. An unlisted id keeps its number, unless that is a listed name."""
    listed = [
        names.get((source_index, track.track_id), names.get((None, track.track_id)))
        for track in tracks
    ]
    taken_names = set(listed)
    named_tracks = []
    for track, name in zip(tracks, listed, strict=True):
        default = f"id {track.track_id}" if track.person in taken_names else track.person
        named_tracks.append(track._replace(person=default if name is None else name))
    return named_tracks


def format_people(
    recordings: Sequence[Recording],
    format_source: Callable[[str], str] = str,
    has_doubtful: bool = False,
) -> str:
    """Return the people file that reproduces the current names."""
    rows = [["track_id", "person", "source", "doubtful"]] + [
        [
            str(track.track_id),
            escape_csv_text(track.person),
            escape_csv_text(format_source(recording.source)),
            str(int(track.is_doubtful)),
        ]
        for recording in recordings
        for track in recording.tracks
    ]
    is_included = (True, True, len(recordings) > 1, has_doubtful)
    return format_csv(itertools.compress(row, is_included) for row in rows)
