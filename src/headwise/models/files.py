"""The model file format: a NumPy archive with a JSON header, which never contains a pickle."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.errors import ModelError, format_cause
from headwise.files import write_atomically

MODEL_SUFFIX = ".headwise"
FORMAT_VERSION = 2
"""Version 2 added `pose_range`, which an earlier release would silently ignore."""
MAX_UNCOMPRESSED_BYTES = 1 << 30

_HEADER_NAME = "header"
_ARRAY_KEY = "$array"


def write_model_file(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    """Write `contents` atomically. It is JSON data whose leaves may also be arrays.

    Raises
    ------
    MediaError
        If the file cannot be written.
    """
    arrays: dict[str, Any] = {}

    def replace_array_by_reference(array: NDArray[Any]) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = array
        return {_ARRAY_KEY: name}

    header = {"format": FORMAT_VERSION, **contents}
    header_text = json.dumps(header, default=replace_array_by_reference, indent=1)
    arrays[_HEADER_NAME] = np.frombuffer(header_text.encode(), np.uint8)
    with write_atomically(Path(path)) as partial_path, partial_path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_model_file(path: Path) -> dict[str, Any]:
    """Read the contents that `write_model_file` wrote.

    Raises
    ------
    ModelError
        If the file is unreadable, corrupt, too large, or in a newer format.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive)
    except ModelError as error:
        raise ModelError(error.reason, path=path) from None
    except OSError as error:
        raise ModelError(format_cause(error), path=path) from error
    # A corrupt archive, array or header can raise almost any exception type.
    except Exception as error:
        reason = f"corrupt, or not a headwise model ({format_cause(error)})"
        raise ModelError(reason, path=path) from error


def _read_archive(archive: zipfile.ZipFile) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
        raise ModelError(f"the arrays exceed the limit of {MAX_UNCOMPRESSED_BYTES >> 20} MB")
    unread_members = {member.filename: member for member in archive.infolist()}

    def read_array(name: str) -> NDArray[Any]:
        # Each member can be read once, so repeated references cannot exceed the size limit.
        with archive.open(unread_members.pop(f"{name}.npy")) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def resolve_reference(entry: dict[str, Any]) -> Any:
        return read_array(entry[_ARRAY_KEY]) if _ARRAY_KEY in entry else entry

    header_bytes = read_array(_HEADER_NAME).tobytes()
    version = json.loads(header_bytes)["format"]
    if version > FORMAT_VERSION:
        raise ModelError(f"written by a newer headwise (format {version}); upgrade to open it")
    return json.loads(header_bytes, object_hook=resolve_reference)
