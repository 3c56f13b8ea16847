"""The rule for output files: replace an existing file only on request, and an input never."""

import errno
import itertools
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from headwise.errors import UsageError, format_cause
from headwise.files import follow_symlink, get_partial_path

# As on NFS without its lock daemon, and on some SMB and FUSE mounts.
_LOCKING_UNSUPPORTED_ERRNOS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


class Output(NamedTuple):
    """A file that a command will write.

    Attributes
    ----------
    path : path-like or None
        The file. None stands for an output that was not requested.
    suffixes : collection of str
        The lower-case suffixes that fit the content. Empty accepts any suffix.
    """

    path: str | os.PathLike[str] | None
    suffixes: Collection[str] = ()


@contextmanager
def claim_outputs(
    outputs: Iterable[Output], inputs: Iterable[object] = (), overwrite: bool = False
) -> Iterator[None]:
    """Check the outputs, and lock them against other runs until the block ends.

    Parameters
    ----------
    outputs, inputs, overwrite
        See `check_outputs`.

    Raises
    ------
    UsageError
        If `check_outputs` rejects an output, its directory is not writable, or another run has
        locked it.
    """
    outputs = list(outputs)
    paths = [Path(output.path) for output in outputs if output.path is not None]
    check_outputs(outputs, inputs, overwrite=True)
    with lock_outputs(paths):
        # Only under the lock is it certain that no other run is about to create the files.
        if not overwrite:
            check_absent(paths)
        yield


def check_outputs(
    outputs: Iterable[Output], inputs: Iterable[object] = (), overwrite: bool = False
) -> None:
    """Check that writing the outputs cannot destroy a file, without changing anything on disk.

    Parameters
    ----------
    outputs : iterable of Output
        Every file that will be written, derived names included.
    inputs : iterable
        Every file that will be read. Items that are not paths of existing files are ignored.
    overwrite : bool
        Whether an existing output or partial file may be replaced.

    Raises
    ------
    UsageError
        If an output has the wrong suffix, is not a regular file, is another output, is an input
        under any name or link, or exists while `overwrite` is false.
    """
    paths = []
    for output in outputs:
        if output.path is not None:
            paths.append(Path(output.path))
            _check_file_type(paths[-1], output.suffixes)
    written_paths = [*paths, *map(get_partial_path, paths)]
    _check_distinct(written_paths)
    for path in find_inputs(written_paths, inputs):
        raise UsageError("this output is also an input; name another file", path=path)
    if not overwrite:
        check_absent(paths)


def check_absent(paths: Iterable[Path]) -> None:
    """Raise `UsageError` if one of `paths`, or its partial file, exists."""
    for path in paths:
        if os.path.lexists(path):
            raise UsageError("the file exists; pass --overwrite to replace it", path=path)
        partial_path = get_partial_path(path)
        if os.path.lexists(partial_path):
            raise UsageError(
                "an unfinished run left this file; pass --overwrite to replace it",
                path=partial_path,
            )


@contextmanager
def lock_outputs(paths: Iterable[Path]) -> Iterator[None]:
    """Hold an exclusive lock for each output file or directory until the block ends.

    The operating system releases the locks of a killed process. On a file system without locks,
    the block runs unlocked. Missing parent directories are created, and removed
    afterwards if they are still empty.

    Parameters
    ----------
    paths : iterable of Path
        The outputs. A directory must exist: see `create_directory`.

    Raises
    ------
    UsageError
        If another run holds a lock, or a directory is not writable.
    """
    with ExitStack() as stack:
        for path in paths:
            stack.enter_context(_lock_output(path))
        yield


@contextmanager
def create_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and its parents, and afterwards remove the new ones that stayed empty.

    Raises
    ------
    UsageError
        If the directory cannot be created or is not writable.
    """
    ancestors = [directory, *directory.parents]
    missing = list(itertools.takewhile(lambda path: not os.path.lexists(path), ancestors))
    try:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError as error:
            reason = f"not a writable directory ({format_cause(error)})"
            raise UsageError(reason, path=directory) from error
        yield
    finally:
        for path in missing:
            with suppress(OSError):
                path.rmdir()


def find_unused_path[P: PurePath](path: P, is_used: Callable[[P], bool] | None = None) -> P:
    """Return the first of `path`, NAME-2, NAME-3, ... that is not used.

    By default, a path is used if it or its partial file exists.
    """
    candidate, number = path, 1
    while is_used(candidate) if is_used else _has_file_or_partial_file(Path(candidate)):
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate


def _has_file_or_partial_file(path: Path) -> bool:
    return os.path.lexists(path) or os.path.lexists(get_partial_path(path))


@contextmanager
def _lock_output(path: Path) -> Iterator[None]:
    import filelock  # Takes 15 ms, which a run that writes to standard output does not need.

    target = follow_symlink(path)
    if target.is_dir():
        lock_path = target / ".headwise.lock"
    else:
        lock_path = target.with_name(f".{target.name}.lock")
    with create_directory(lock_path.parent):
        # A marker file in place of the lock would block every run after a killed one.
        lock = filelock.FileLock(
            lock_path, blocking=False, thread_local=False, fallback_to_soft=False
        )
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError("another run is writing this output", path=path) from None
        except OSError as error:
            if error.errno not in _LOCKING_UNSUPPORTED_ERRNOS:
                raise UsageError(f"cannot be written: {format_cause(error)}", path=path) from error
        try:
            yield
        finally:
            # Unlinking before the release is free of races: filelock rejects an unlinked inode.
            # Windows rejects this call, and there the release removes the file.
            with suppress(OSError):
                lock_path.unlink()
            lock.release()


def _check_file_type(path: Path, suffixes: Collection[str]) -> None:
    # os.path returns False for a name that is too long or malformed, on every platform.
    if not path.name or (os.path.exists(path) and not os.path.isfile(path)):  # noqa: PTH110, PTH113
        raise UsageError("not a regular file; name a file to write", path=path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise UsageError(f"the suffix must be {' or '.join(suffixes)}", path=path)


def _check_distinct(paths: list[Path]) -> None:
    real_directories = {parent: parent.resolve() for parent in {path.parent for path in paths}}
    names = set()
    for path in paths:
        target = path.resolve() if path.is_symlink() else real_directories[path.parent] / path.name
        # Names that differ only in case are one file on Windows and macOS.
        name = str(target).lower()
        if name in names:
            raise UsageError("two outputs have this path; give each its own", path=path)
        names.add(name)


def find_inputs(paths: Iterable[Path], inputs: Iterable[object]) -> list[Path]:
    """Return those of `paths` that are one of `inputs`, under any name or link."""
    file_ids = {path: file_id for path in paths if (file_id := _get_file_id(path))}
    input_ids = set(map(_get_file_id, inputs)) if file_ids else set()
    return [path for path, file_id in file_ids.items() if file_id in input_ids]


def _get_file_id(path: object) -> tuple[int, ...] | None:
    """Return the device and inode, which all links to a file share, or None if there is no file."""
    if isinstance(path, str | os.PathLike):
        with suppress(OSError, ValueError):
            status = Path(path).stat()
            return status.st_dev, status.st_ino
    return None
