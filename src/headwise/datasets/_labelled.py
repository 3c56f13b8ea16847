"""The record that database loaders return."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_COLUMNS = ("paths", "frame", "xywh", "angles", "subject")


@dataclass(frozen=True, eq=False)
class LabelledHeads:
    """Labelled heads as parallel arrays. A mask, a slice or a list of indices selects a subset.

    Attributes
    ----------
    paths : ndarray of pathlib.Path, shape (n,)
        Each head's image or video file.
    frame : ndarray, shape (n,)
        The frame index in a video; 0 for a still image.
    xywh : ndarray, shape (n, 4)
        Boxes in the labels' own convention: left, top, width, height. NaN where there is none.
    angles : ndarray, shape (n, 3)
        Yaw, pitch and roll in degrees, in headwise's convention. NaN where not labelled.
    subject : ndarray, shape (n,)
        The same number for all heads of one person.
    name : str
        The name of the database or table in reports.
    scored_in_300wlp : bool
        Whether published errors on the database use the angle convention of 300W-LP.
    skipped : int
        The number of rows or images that the loader skipped.
    rotate : ndarray of shape (n,), or None
        The clockwise rotation in degrees of the image that each label refers to, if the table
        states it; NaN for an empty cell.
    """

    paths: NDArray[np.object_]
    frame: NDArray[np.int64]
    xywh: NDArray[np.float64]
    angles: NDArray[np.float64]
    subject: NDArray[np.int64]
    name: str
    scored_in_300wlp: bool = False
    skipped: int = 0
    rotate: NDArray[np.float64] | None = None

    @property
    def yaw(self) -> NDArray[np.float64]:
        """Degrees; positive when the nose points to the image's left."""
        return self.angles[:, 0]

    @property
    def pitch(self) -> NDArray[np.float64]:
        """Degrees; positive when the nose points up."""
        return self.angles[:, 1]

    @property
    def roll(self) -> NDArray[np.float64]:
        """Degrees; positive when the head tilts clockwise in the image."""
        return self.angles[:, 2]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Self:
        if isinstance(index, int | np.integer):
            raise TypeError(f"index with a mask, a slice or a list such as [{index}], got {index}")
        columns = _COLUMNS if self.rotate is None else (*_COLUMNS, "rotate")
        return replace(self, **{column: getattr(self, column)[index] for column in columns})
