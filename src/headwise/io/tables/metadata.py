"""A table's metadata file: the version, weights and settings that produced the table."""

import json
import logging
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from headwise.errors import format_cause

METADATA_SUFFIX = ".meta.json"

_logger = logging.getLogger(__name__)


def list_metadata_paths(table_path: Path) -> tuple[Path, Path]:
    """Return the default path, ``poses.meta.json``, and the fallback, ``poses.csv.meta.json``.

    The fallback is for a table whose default path belongs to another file, such as poses.jsonl.
    """
    return (
        table_path.with_name(table_path.stem + METADATA_SUFFIX),
        table_path.with_name(table_path.name + METADATA_SUFFIX),
    )


def read_metadata(table_path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """Read the metadata of a table.

    Returns
    -------
    dict or None
        The keys `version`, `table`, `model`, `detector`, `weights` and `settings`. None if the
        table has no metadata file, or an invalid one, which is logged as a warning.
    """
    table_path = Path(table_path)
    for path in reversed(list_metadata_paths(table_path)):
        try:
            metadata = load_metadata_file(path)
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            _logger.warning("%s: ignored: %s", path, format_cause(error))
            return None
        # Only the suffix is compared, because a user may rename both files.
        if Path(metadata["table"]).suffix.lower() == table_path.suffix.lower():
            return metadata
    return None


def load_metadata_file(path: Path) -> dict[str, Any]:
    """Parse one metadata file; raise `OSError` or `ValueError` if it is unreadable or invalid."""
    metadata = json.loads(path.read_bytes())
    match metadata:
        case {
            "version": str(),
            "table": str(),
            "model": str(),
            "detector": str(),
            "weights": dict(),
            "settings": dict(),
        }:
            return dict(metadata)
    raise ValueError("not the metadata of a headwise table")


def get_weights_key(metadata: Mapping[str, Any]) -> Hashable:
    """Return a value that is equal for tables made by the same model, detector and weights.

    A model or detector file is identified by its digest, whatever its path.
    """
    weights = metadata["weights"]
    names = [metadata[key] for key in ("model", "detector") if metadata[key] not in weights]
    return *names, frozenset(map(str, weights.values()))
