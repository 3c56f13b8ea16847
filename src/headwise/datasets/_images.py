"""Decoding of the images that labelled heads refer to."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from headwise.datasets._labelled import LabelledHeads
from headwise.errors import UsageError
from headwise.geometry.crops import Image
from headwise.io.frames import check_rotation
from headwise.io.reading import read_indexed_frames
from headwise.io.sources import create_file_source


def pictures_of(
    heads: LabelledHeads, colour: bool = False, rotate: int = 0
) -> Iterator[tuple[int, Image]]:
    """Decode each head's image, in the order that reads each file once.

    Parameters
    ----------
    heads : LabelledHeads
    colour : bool
        Whether RGB is required. Otherwise an image may be grey, which decodes faster.
    rotate : {0, 90, 180, 270}
        Degrees clockwise, for the heads whose table does not state a rotation.

    Yields
    ------
    index : int
        The head's index in `heads`.
    image : ndarray
        Consecutive heads in the same image get the same array object.

    Raises
    ------
    UsageError
        If `rotate` is invalid, or contradicts the table.
    MediaError
        If a file cannot be read, or lacks a labelled frame.
    """
    check_rotation(rotate)
    rotations = np.full(len(heads), rotate) if heads.rotate is None else heads.rotate
    rotations = np.nan_to_num(rotations, nan=rotate).astype(int)
    if rotate and (other := rotations[rotations != rotate]).size:
        raise UsageError(
            f"rotate is {rotate}, but the table's rotate column has {other[0]}; omit it"
        )
    groups: dict[tuple[Path, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, key in enumerate(zip(heads.paths, rotations.tolist(), strict=True)):
        groups[key][int(heads.frame[index])].append(index)
    for (path, degrees), indices_by_frame in groups.items():
        source = create_file_source(str(path))
        for frame in read_indexed_frames(source, indices_by_frame, colour, rotate=degrees):
            for index in indices_by_frame[frame.index]:
                yield index, frame.pixels
