"""Describe what produced a run's table, for its metadata file and its journal."""

import json
import logging
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import headwise
from headwise.errors import HeadwiseError
from headwise.files import compute_file_digest, write_atomically
from headwise.io.tables.metadata import list_metadata_paths, load_metadata_file
from headwise.models import BUNDLED
from headwise.models.sessions import WEIGHTS
from headwise.outputs import Output, check_outputs, find_inputs
from headwise.pipeline.config import OutputConfig, PipelineConfig

_logger = logging.getLogger(__name__)


def create_metadata(config: PipelineConfig, outputs: OutputConfig) -> dict[str, Any]:
    """Return the version, the weights' digests and every setting that affects results.

    The sources are omitted, and paths are as the user gave them, so that the result holds no
    password and reveals no other directory.
    """
    frame_range, input_paths = config.frame_range, config.get_input_paths()
    # Every model may use the pose networks: for missing angles, and to measure distances.
    patterns = ["*.onnx", "*.json"] if config.detector == "default" else ["pose-*.onnx"]
    if config.model in BUNDLED:
        patterns.append(f"{config.model}.headwise")
    weight_paths = {path.name: path for pattern in patterns for path in WEIGHTS.glob(pattern)}
    for field in input_paths.keys() & {"model", "detector"}:
        weight_paths[_describe_choice(getattr(config, field))] = input_paths[field]
    camera_path = input_paths.get("camera")
    return {
        "version": headwise.__version__,
        "model": _describe_choice(config.model),
        "detector": _describe_choice(config.detector),
        "weights": {name: compute_file_digest(path) for name, path in sorted(weight_paths.items())},
        "settings": {
            "smooth": config.smooth,
            "min_face": config.min_face,
            "min_score": config.min_score,
            "fov": config.fov,
            "camera": config.camera and _describe_choice(config.camera),
            "camera_sha256": camera_path and compute_file_digest(camera_path),
            "rotate": config.rotate,
            "zero": list(config.zero.angles) if config.zero.angles else config.zero.time_s,
            "region": config.region and list(config.region),
            "start": frame_range.start,
            "end": None if frame_range.end == math.inf else frame_range.end,
            "stride": frame_range.stride,
            "anonymize": outputs.anonymize,
            "format": outputs.get_table_format(),
        },
    }


def write_metadata(table_path: Path, metadata: dict[str, Any], inputs: Iterable[object]) -> None:
    """Write the metadata of a table that was just committed. A failure is only logged."""
    path, fallback_path = list_metadata_paths(table_path)
    input_paths = find_inputs([path, fallback_path], inputs)
    if fallback_path.exists() or path in input_paths or _has_other_table(path, table_path):
        path = fallback_path
    try:
        check_outputs([Output(path)], input_paths, overwrite=True)
        with write_atomically(path) as partial_path:
            # The settings are exactly as private as the table.
            with suppress(OSError):
                partial_path.chmod(table_path.stat().st_mode & 0o666 | 0o600)
            text = json.dumps({"table": table_path.name} | metadata, indent=2)
            partial_path.write_text(f"{text}\n", "utf-8")
    except HeadwiseError as error:
        # The metadata of the replaced table would misdescribe this one.
        if path not in input_paths:
            with suppress(OSError):
                path.unlink()
        _logger.warning("%s; the table has no metadata", error)


def _has_other_table(metadata_path: Path, table_path: Path) -> bool:
    """Return whether an existing table with the same stem and another suffix owns the file."""
    with suppress(OSError, ValueError):
        suffix = Path(load_metadata_file(metadata_path)["table"]).suffix
        return suffix != table_path.suffix and table_path.with_suffix(suffix).exists()
    return False


def _describe_choice(choice: object) -> str:
    if isinstance(choice, str | os.PathLike):
        return os.fsdecode(choice)
    return getattr(choice, "__qualname__", type(choice).__qualname__)
