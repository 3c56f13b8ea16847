"""The hidden files in which headwise records the outputs that it wrote beside them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from headwise.errors import MediaError, format_cause
from headwise.files import compute_file_digest, get_partial_path, translate_write_errors
from headwise.outputs.claims import find_inputs

GENERATED_LIST_NAME = ".headwise-generated"
"""Lists, as ``SIZE NAME`` lines, the images that must not be taken for sources."""
GROUP_LIST_NAME = ".headwise-outputs"
"""Lists, as ``DIGEST/GROUP/NAME`` lines, the outputs whose number varies between runs.

A group, such as the crops of one video, is replaced as a whole.
"""


def record_generated_file(path: Path, size: int) -> None:
    """Record that headwise wrote `size` bytes to `path`, for `drop_generated_files`."""
    _append_line(path.with_name(GENERATED_LIST_NAME), f"{size} {path.name}")


def drop_generated_files(paths: list[str]) -> list[str]:
    """Remove headwise's own overlays, crops and plots from the files found in a directory.

    Parameters
    ----------
    paths : list of str
        The files that one directory or pattern expands to.

    Returns
    -------
    list of str
        The other files, in order. If there are none, the user has asked for the generated files
        themselves, such as a directory of crops, and `paths` is returned.
    """
    paths_by_directory = defaultdict(list)
    for path in paths:
        paths_by_directory[os.path.dirname(path)].append(path)  # noqa: PTH120  # Path is slow.
    generated_paths = set()
    for directory, siblings in paths_by_directory.items():
        with suppress(OSError):
            lines = set(Path(directory, GENERATED_LIST_NAME).read_bytes().splitlines())
            for path in siblings:
                with suppress(OSError):
                    # The size tells a generated file from a user's later file of the same name.
                    if os.fsencode(f"{Path(path).stat().st_size} {Path(path).name}") in lines:
                        generated_paths.add(path)
    return [path for path in paths if path not in generated_paths] or paths


def record_group_member(path: Path, group: str, content_path: Path) -> None:
    """Record that headwise wrote `path` in `group`, with the bytes of `content_path`."""
    digest = _compute_digest(content_path)
    _append_line(path.with_name(GROUP_LIST_NAME), f"{digest}/{group}/{path.name}")


def remove_stale_outputs(
    directory: Path,
    groups: Collection[str],
    is_current: Callable[[Path], bool],
    inputs: Iterable[object],
) -> None:
    """Remove the recorded members of `groups`, and their partial files, that are not current.

    A file that was modified since it was recorded, is a link or is one of `inputs` is kept.

    Raises
    ------
    MediaError
        If a file cannot be removed.
    """
    list_path = directory / GROUP_LIST_NAME
    try:
        lines = os.fsdecode(list_path.read_bytes()).split("\n")
    except OSError:
        return
    kept_lines, stale_digests = {}, defaultdict(set)
    for line in lines:
        match line.split("/"):
            case [digest, group, name] if name == Path(name).name != "":
                if group not in groups:
                    kept_lines[line] = line
                elif is_current(directory / name):
                    kept_lines[f"{group}/{name}"] = line
                else:
                    stale_digests[directory / name].add(digest)
    stale_paths = {
        candidate
        for path, digests in stale_digests.items()
        if not path.is_symlink()
        for candidate in (path, get_partial_path(path))
        if candidate.is_file() and _compute_digest(candidate) in digests
    }
    for path in sorted(stale_paths.difference(find_inputs(stale_paths, inputs))):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            reason = f"this earlier output cannot be removed: {format_cause(error)}"
            raise MediaError(reason, path=path) from error
    with translate_write_errors(list_path):
        if kept_lines:
            list_path.write_bytes(os.fsencode("\n".join([*sorted(kept_lines.values()), ""])))
        else:
            list_path.unlink(missing_ok=True)


def replace_output_group(
    directory: Path, group: str, paths: Collection[Path], inputs: Iterable[object], overwrite: bool
) -> None:
    """Record the files `paths` of `directory` as `group`; if `overwrite`, remove its other files.

    Raises
    ------
    MediaError
        If the record cannot be written, or a file cannot be removed.
    """
    for path in paths:
        record_group_member(path, group, path)
    if overwrite:
        names = {path.name for path in paths}
        remove_stale_outputs(directory, [group], lambda path: path.name in names, inputs)


def _append_line(list_path: Path, line: str) -> None:
    with translate_write_errors(list_path), list_path.open("ab") as file:
        file.write(os.fsencode(f"{line}\n"))


def _compute_digest(path: Path) -> str:
    return compute_file_digest(path)[:16]
