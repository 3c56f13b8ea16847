"""Code that the loaders share: finding images by name, and parsing label files."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.errors import InputError
from headwise.files import translate_read_errors

type Directory = str | os.PathLike[str]


class Layout(NamedTuple):
    """The directory structure and the file names of a database.

    Attributes
    ----------
    name : str
    globs : tuple of str
        One pattern for each directory that a user might pass as the database's root.
    name_pattern : str
        A case-insensitive regular expression for an image's name, whose groups are its labels.
    example : str
        The relative path of one image, for error messages.
    scored_in_300wlp : bool
        See `LabelledHeads`.
    """

    name: str
    globs: tuple[str, ...]
    name_pattern: str
    example: str
    scored_in_300wlp: bool = False

    def parse(self, file_name: str) -> re.Match[str] | None:
        """Return the labels in an image's name, or None for any other file."""
        return re.fullmatch(self.name_pattern, file_name, re.IGNORECASE | re.ASCII)

    def iter_images(self, directory: Path) -> Iterator[tuple[Path, re.Match[str]]]:
        """Yield each image's path and parsed name, in no particular order."""
        with translate_read_errors(directory):
            if not directory.is_dir():
                raise InputError("no such directory", path=directory)
            for glob in self.globs:
                for path in directory.glob(glob):
                    if fields := self.parse(path.name):
                        yield path, fields

    def find_images(self, directory: Directory) -> dict[Path, re.Match[str]]:
        """Return the parsed name of each image, sorted by path; raise `InputError` if none."""
        images = dict(sorted(self.iter_images(Path(directory)), key=lambda image: image[0]))
        if not images:
            raise InputError(f"no {self.name} images, such as {self.example}", path=directory)
        return images

    def create_heads(
        self,
        paths: Collection[Path],
        angles: ArrayLike,
        subject: ArrayLike,
        *,
        xywh: ArrayLike = np.nan,
        skipped: int = 0,
    ) -> LabelledHeads:
        """Create the record of this database's images, which have one head each."""
        if not paths:
            raise InputError(f"all {skipped} {self.name} images are of kinds that the loader skips")
        return LabelledHeads(
            paths=np.array(list(paths), object),
            frame=np.zeros(len(paths), np.int64),
            xywh=np.full((len(paths), 4), xywh, np.float64),
            angles=np.array(angles, np.float64),
            subject=np.array(subject, np.int64),
            name=self.name,
            scored_in_300wlp=self.scored_in_300wlp,
            skipped=skipped,
        )


def read_text(path: Path) -> str:
    """Read a label file. Only its ASCII characters matter, and Latin-1 accepts any byte."""
    with translate_read_errors(path):
        return path.read_text(encoding="latin-1")


def parse_numbers(
    tokens: Sequence[str], count: int, path: Path, expected: str
) -> NDArray[np.float64]:
    """Parse exactly `count` finite numbers, or raise `InputError` with the `expected` content."""
    try:
        numbers = np.array([float(token) for token in tokens])
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise InputError(f"expected {expected}; got {' '.join(tokens)[:80]!r}", path=path)
    return numbers
