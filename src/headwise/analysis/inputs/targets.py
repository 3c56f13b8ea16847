"""The target file, which names directions relative to the neutral pose."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headwise.analysis.inputs.names import SourceMatcher, read_names, require_columns
from headwise.io.tables.cells import NumberKind
from headwise.io.tables.chunks import Schema
from headwise.io.tables.columns import read_columns

_RANGES = {"yaw": (-360, 360), "pitch": (-90, 90), "radius": (0.1, 180)}
_SCHEMA = Schema(
    "target",
    dict.fromkeys(_RANGES, NumberKind.SMALL),
    ("target", "person", "source"),
    "target,yaw,pitch,radius",
)


class Target(NamedTuple):
    """A cone of directions in degrees. `person` and `source_index` may restrict it."""

    name: str
    yaw: float
    pitch: float
    radius: float
    person: str
    source_index: int | None

    def applies_to(self, source_index: int, person: str) -> bool:
        return self.person.casefold() in ("", person.casefold()) and self.source_index in (
            None,
            source_index,
        )


def read_targets(path: Path, matcher: SourceMatcher, notices: list[str]) -> list[Target]:
    """Read a target file."""
    columns = read_columns(path, _SCHEMA)
    require_columns(columns, ("target", *_RANGES), _SCHEMA.example_header)
    if not len(columns):
        notices.append(f"{path.name} has no rows, so no target is listed")
    for name, (lowest, highest) in _RANGES.items():
        values = columns.get_numbers(name)
        for index in np.flatnonzero(~((values >= lowest) & (values <= highest))).tolist():
            value = "an empty cell" if np.isnan(values[index]) else f"{values[index]:g}"
            reason = f"{name} must be from {lowest} to {highest} degrees, got {value}"
            raise columns.create_error(index, reason)
    fields = (
        read_names(columns, "target"),
        *(columns.get_numbers(name).tolist() for name in _RANGES),
        read_names(columns, "person"),
        matcher.match_rows(columns),
    )
    targets = [Target(*row) for row in zip(*fields, strict=True)]
    seen_keys = set()
    for index, target in enumerate(targets):
        key = (target.name, target.person.casefold(), target.source_index)
        if not target.name:
            raise columns.create_error(index, "target is empty")
        if key in seen_keys and target.source_index != -1:
            raise columns.create_error(index, f"target {target.name!r} is listed twice")
        seen_keys.add(key)
    return targets


def select_targets(targets: Sequence[Target], source_index: int, person: str) -> list[Target]:
    """Return the targets of one person. Of rows with one name, the most specific applies."""
    selected = {}
    for target in sorted(targets, key=lambda row: (bool(row.person), row.source_index is not None)):
        if target.applies_to(source_index, person):
            selected[target.name] = target
    return list(selected.values())
