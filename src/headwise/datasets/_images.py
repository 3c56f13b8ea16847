"""Decoding of the images that labelled heads refer to."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from headwise.datasets._labelled import LabelledHeads
from headwise.geometry.crops import Image
from headwise.io.reading import read_indexed_frames
from headwise.io.sources import create_file_source


def pictures_of(heads: LabelledHeads, colour: bool = False) -> Iterator[tuple[int, Image]]:
    """Decode each head's image, in the order that reads each file once.

    Parameters
    ----------
    heads : LabelledHeads
    colour : bool
        Whether RGB is required. Otherwise an image may be grey, which decodes faster.

    Yields
    ------
    index : int
        The head's index in `heads`.
    image : ndarray

    Raises
    ------
    MediaError
        If a file cannot be read, or lacks a labelled frame.
    """
    indices_by_path: dict[Path, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, path in enumerate(heads.paths):
        indices_by_path[path][int(heads.frame[index])].append(index)
    for path, indices_by_frame in indices_by_path.items():
        for frame in read_indexed_frames(create_file_source(str(path)), indices_by_frame, colour):
            for index in indices_by_frame[frame.index]:
                yield index, frame.pixels
