"""Commit a run's partial files under the rule that a failed run replaces no earlier output."""

import functools
import glob
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from headwise.errors import HeadwiseError, MediaError
from headwise.files import commit_partial_file, get_partial_path, translate_write_errors
from headwise.outputs import record_generated_file, record_group_member, remove_stale_outputs
from headwise.pipeline.journal import get_file_stamp
from headwise.pipeline.partial_table import PartialTable


class FileCommitter:
    """Commits a new file at once, and defers a replacement until the run has succeeded.

    Parameters
    ----------
    table : PartialTable or None
        Its journal records the files, so that a resumed run recognises its own.
    source_arguments : list
        The run's sources as given. A file that one of these directories or patterns would match
        is listed as generated, so that the next run does not take it for a source.
    errors : list of HeadwiseError
        Receives the failures.

    Attributes
    ----------
    deferred_paths : dict
        As keys, the existing files whose replacements wait in partial files.
    """

    def __init__(
        self,
        table: PartialTable | None,
        source_arguments: list[Any],
        errors: list[HeadwiseError],
    ) -> None:
        self._table = table
        self._added_paths: set[Path] = set()
        self._source_arguments = source_arguments
        self._errors = errors
        self.deferred_paths: dict[Path, None] = {}

    def is_earlier_output(self, path: Path) -> bool:
        """Return whether `path` exists and was not written by this run or the one it resumes."""
        return os.path.lexists(path) and not self._is_recorded(path, path)

    def restore_deferred(self, paths: Iterable[Path]) -> None:
        """Take over those of `paths` whose partial files the resumed run had completed."""
        for path in paths:
            if self._is_recorded(path, get_partial_path(path)):
                self.deferred_paths[path] = None

    def add(self, paths: list[Path], get_group: Callable[[Path], str | None]) -> None:
        """Commit or defer each of `paths`, whose partial files are complete, and empty the list.

        `get_group` names the group of a path whose existence depends on the run's results.
        """
        if not paths:
            return
        earlier_paths = set(filter(self.is_earlier_output, paths))
        if self._table is not None:
            self._table.record_files(
                [self._describe_version(path, get_partial_path(path)) for path in paths]
            )
        paths.reverse()
        while paths:
            path = paths.pop()
            self._added_paths.add(path.absolute())
            if (group := get_group(path)) is not None:
                with self.collect_errors():
                    record_group_member(path, group, get_partial_path(path))
            if path in earlier_paths:
                self.deferred_paths[path] = None
            else:
                self._commit_file(path)

    def commit_deferred(self) -> None:
        """Replace the earlier files."""
        for path in list(self.deferred_paths):
            self._commit_file(path)

    def remove_stale(
        self, groups: Iterable[tuple[Path, str]], inputs: list[Any], overwrite: bool
    ) -> None:
        """Compact each directory's record; if `overwrite`, remove its groups' earlier files."""
        groups_by_directory = defaultdict(set)
        for directory, group in groups:
            groups_by_directory[directory].add(group)

        def is_current(path: Path) -> bool:
            return (
                not overwrite
                or path.absolute() in self._added_paths
                or self._is_recorded(path, path)
            )

        for directory, names in groups_by_directory.items():
            with self.collect_errors():
                remove_stale_outputs(directory, names, is_current, inputs)

    def _commit_file(self, path: Path) -> None:
        self.deferred_paths.pop(path, None)
        with self.collect_errors():
            if self._is_in_sources(path):
                with translate_write_errors(path):
                    record_generated_file(path, get_partial_path(path).stat().st_size)
            commit_partial_file(path)

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Add a `MediaError` in the block to the run's failures, instead of raising it."""
        try:
            yield
        except MediaError as error:
            self._errors.append(error)

    @functools.cached_property
    def _source_patterns(self) -> list[Path]:
        """The directories and glob patterns among the sources, as absolute glob patterns."""
        patterns = []
        for argument in self._source_arguments:
            if isinstance(argument, str | os.PathLike) and "://" not in os.fspath(argument):
                path = Path(argument)
                if path.is_dir():
                    patterns.append(Path(glob.escape(str(path.resolve()))))
                elif not os.path.lexists(path):
                    patterns.append(path.resolve())
        return patterns

    def _is_in_sources(self, path: Path) -> bool:
        if not self._source_patterns:
            return False
        real_path = path.parent.resolve() / path.name
        return any(
            real_path.full_match(pattern) or real_path.full_match(pattern / "**")
            for pattern in self._source_patterns
        )

    def _is_recorded(self, path: Path, content_path: Path) -> bool:
        """Return whether the journal has `content_path` as a version of the output `path`."""
        if self._table is None:
            return False
        return self._describe_version(path, content_path) in self._table.journal.file_versions

    def _describe_version(self, path: Path, content_path: Path) -> str:
        return f"{get_file_stamp(content_path)} {path.name}"
