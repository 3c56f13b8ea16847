"""Atomic writes, and conversion of operating system errors to errors that name their file."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from headwise.errors import HeadwiseError, MediaError, format_cause


@contextmanager
def translate_read_errors(path: str | Path) -> Iterator[None]:
    """Convert an `OSError` in the block to a `MediaError` for `path`."""
    try:
        yield
    except HeadwiseError:
        raise
    except OSError as error:
        raise MediaError(format_cause(error), path=path) from error


@contextmanager
def translate_write_errors(path: str | Path) -> Iterator[None]:
    """Convert an `OSError` in the block, such as a full disk, to a `MediaError` for `path`."""
    try:
        yield
    except HeadwiseError, BrokenPipeError:
        raise
    except OSError as error:
        raise MediaError(f"cannot be written: {format_cause(error)}", path=path) from error


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 digest of a file; raise `MediaError` if it is unreadable."""
    with translate_read_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_for_display(text: str) -> str:
    """Return `text` as valid Unicode, with U+FFFD for each undecodable byte of a file name."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def follow_symlink(path: Path) -> Path:
    """Return the target of `path` if it is a symbolic link, and otherwise `path`."""
    return path.resolve() if path.is_symlink() else path


def get_partial_path(path: Path) -> Path:
    """Return the path of the file that holds the content of `path` until it is complete."""
    target = follow_symlink(path)
    return target.with_name(f"{target.name}.partial")


def create_partial_file(path: Path) -> Path:
    """Create an empty partial file for `path`, in place of any earlier one.

    Other users get no more access to it than they have to an existing `path`.

    Returns
    -------
    Path
        The partial file.

    Raises
    ------
    MediaError
        If the file or its directory cannot be created.
    """
    partial_path = get_partial_path(path)
    with translate_write_errors(path):
        partial_path.parent.mkdir(parents=True, exist_ok=True)
        # Truncating would write through a link to some other file.
        partial_path.unlink(missing_ok=True)
        mode = 0o666
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode) | stat.S_IRUSR | stat.S_IWUSR
        partial_path.touch(mode, exist_ok=False)
    return partial_path


def commit_partial_file(path: Path) -> None:
    """Rename the partial file to `path`, keeping the permissions of a file that it replaces.

    Raises
    ------
    MediaError
        If the rename fails, as it does on Windows while a spreadsheet has `path` open. The
        message names the partial file, which is kept.
    """
    partial_path, target = get_partial_path(path), follow_symlink(path)
    try:
        if target.exists():
            _prepare_replacement(partial_path, target.stat())
        partial_path.replace(target)
    except OSError as error:
        reason = f"cannot be replaced ({format_cause(error)}); the result is in {partial_path}"
        raise MediaError(reason, path=path) from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a partial file to write, which becomes `path` only if the block succeeds.

    This replaces an existing file: call `headwise.outputs.claim_outputs` before the work starts.

    Raises
    ------
    MediaError
        If the file cannot be written.
    """
    with write_all_atomically([path]) as (partial_path,):
        yield partial_path


@contextmanager
def write_all_atomically(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a partial file for each of `paths`, and rename them only if the whole block succeeds.

    Raises
    ------
    MediaError
        If a file cannot be written.
    """
    partial_paths: list[Path] = []
    try:
        for path in paths:
            partial_paths.append(create_partial_file(path))
        with translate_write_errors(paths[0] if len(paths) == 1 else ", ".join(map(str, paths))):
            yield partial_paths
    except BaseException:
        for partial_path in partial_paths:
            partial_path.unlink(missing_ok=True)
        raise
    for path in paths:
        commit_partial_file(path)


def _prepare_replacement(partial_path: Path, replaced: os.stat_result) -> None:
    # Without this, a power failure soon after the rename can lose both versions.
    with partial_path.open("r+b") as file:
        os.fsync(file)
    if hasattr(os, "chown"):
        # Any user may keep the group if they belong to it; only root may keep another's ownership.
        with suppress(OSError):
            os.chown(partial_path, -1, replaced.st_gid)
            os.chown(partial_path, replaced.st_uid, -1)
    # FAT file systems and some network shares have no permissions to set.
    with suppress(OSError):
        partial_path.chmod(stat.S_IMODE(replaced.st_mode))
