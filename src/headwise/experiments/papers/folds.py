"""Angle classes and subject-disjoint cross-validation folds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from headwise.datasets import LabelledHeads
from headwise.errors import InputError
from headwise.learning import bin_angles

AXES = ("pan", "tilt")
"""The papers' names for yaw and pitch, in the column order of `LabelledHeads.angles`."""

_INNER_FOLD_COUNT = 3
# The papers' finest division, which is Multi-PIE's.
_MAX_CLASS_COUNT = 13
# Leaves at least one training subject for each inner fold.
_MIN_SUBJECT_COUNT = 5

type ClassLabels = NDArray[np.int64]
"""Each sample's class, which is its angle in integer degrees."""
type Indices = NDArray[np.intp]


class Fold(NamedTuple):
    """One subject-disjoint split, together with the labels of all samples."""

    number: int
    """The fold's zero-based position among the folds."""
    train: Indices
    test: Indices
    labels: dict[str, ClassLabels]
    """The labels of each axis that can be classified: "pan", "tilt" or both."""
    subjects: NDArray[np.int64]

    @property
    def sample_count(self) -> int:
        """The number of samples in the dataset that `train` and `test` index."""
        return len(self.subjects)

    def select_axis(self, axis: str) -> Fold:
        """Return this fold with the labels of `axis` only."""
        return self._replace(labels={axis: self.labels[axis]})

    def create_inner_splits(self) -> list[tuple[Indices, Indices]]:
        """Split the training set by subject, giving indices into `train`."""
        splitter = GroupKFold(_INNER_FOLD_COUNT)
        return list(splitter.split(self.train, groups=self.subjects[self.train]))

    def add_mirrored_samples(self) -> Fold:
        """Return the fold for all samples followed by their mirror images.

        The mirror images extend the training set only, and their pan labels are negated.
        """
        labels = {
            axis: np.concatenate([original, -original if axis == "pan" else original])
            for axis, original in self.labels.items()
        }
        train = np.concatenate([self.train, self.train + self.sample_count])
        return Fold(self.number, train, self.test, labels, np.tile(self.subjects, 2))


def create_folds(heads: LabelledHeads, fold_count: int = 3) -> list[Fold]:
    """Split the subjects, in sorted order, into `fold_count` folds.

    An axis is omitted if some inner training set has too few classes or samples for LDA.

    Raises
    ------
    InputError
        If there are too few subjects, or if both axes are omitted.
    """
    subjects, subject_ranks = np.unique(heads.subject, return_inverse=True)
    if len(subjects) < _MIN_SUBJECT_COUNT:
        raise InputError(
            f"{heads.name}: subject-disjoint folds need at least {_MIN_SUBJECT_COUNT} subjects, "
            f"got {len(subjects)}"
        )
    fold_numbers = fold_count * subject_ranks // len(subjects)
    folds = []
    for number in range(fold_count):
        is_test = fold_numbers == number
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        folds.append(Fold(number, train, test, {}, heads.subject))

    labels = {}
    for axis, angles in zip(AXES, (heads.yaw, heads.pitch), strict=True):
        if np.isfinite(angles).all():
            axis_labels = bin_angles(angles, _MAX_CLASS_COUNT)
            if all(_is_classifiable(axis_labels, fold) for fold in folds):
                labels[axis] = axis_labels
    if not labels:
        raise InputError(
            f"{heads.name}: too few samples or poses; every training split must contain at least "
            "two classes of yaw or of pitch"
        )
    return [fold._replace(labels=labels) for fold in folds]


def _is_classifiable(labels: ClassLabels, fold: Fold) -> bool:
    for inner_train, _ in fold.create_inner_splits():
        class_count = len(np.unique(labels[fold.train[inner_train]]))
        if not 2 <= class_count <= len(inner_train) - 2:
            return False
    return True
