"""One specification record for each database that the papers use."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads, cas_peal, multi_pie, ncku, pointing04
from headwise.errors import InputError

# The size of the papers' largest subset, CAS-PEAL's.
MAX_SAMPLE_COUNT = 4200


@dataclass(frozen=True)
class DatabaseSpec:
    """How the papers use one database."""

    name: str
    select_subset: Callable[[LabelledHeads], NDArray[np.bool_]]
    """Returns the mask of the samples that the papers use."""
    fold_counts: Mapping[str, int] = field(default_factory=dict)
    """The number of folds, by paper name, where it differs from the paper's default."""
    table_name_pattern: str | None = None
    """For a database without a loader, a regular expression for the file name of its labels."""

    def matches_name(self, dataset_name: str) -> bool:
        """Return whether a dataset with this `LabelledHeads.name` is the database."""
        if self.table_name_pattern is None:
            return dataset_name == self.name
        return re.search(self.table_name_pattern, dataset_name, re.IGNORECASE) is not None


def _select_pointing04(heads: LabelledHeads) -> NDArray[np.bool_]:
    return (heads.yaw % 30 == 0) & (heads.pitch % 30 == 0) & (abs(heads.pitch) <= 60)


def _select_cas_peal(heads: LabelledHeads) -> NDArray[np.bool_]:
    is_used_subject = (heads.subject > 400) & (heads.subject <= 600)
    return is_used_subject & (heads.yaw % 15 == 0) & (abs(heads.yaw) <= 45)


def _select_multi_pie(heads: LabelledHeads) -> NDArray[np.bool_]:
    mask = np.zeros(len(heads), bool)
    for index, path in enumerate(heads.paths):
        if fields := multi_pie.MULTI_PIE.parse(path.name):
            mask[index] = fields.group("session", "recording", "flash") == ("01", "01", "07")
    return mask


def _select_yaw_multiples_of_30(heads: LabelledHeads) -> NDArray[np.bool_]:
    return heads.yaw % 30 == 0


def _select_all(heads: LabelledHeads) -> NDArray[np.bool_]:
    return np.ones(len(heads), bool)


POINTING04 = DatabaseSpec(pointing04.POINTING04.name, _select_pointing04)
CAS_PEAL = DatabaseSpec(cas_peal.CAS_PEAL.name, _select_cas_peal, {"cwgdd": 4})
MULTI_PIE = DatabaseSpec(multi_pie.MULTI_PIE.name, _select_multi_pie)
NCKU = DatabaseSpec(ncku.NCKU.name, _select_yaw_multiples_of_30)
# The lookahead excludes ordinary words such as "aisle".
AISL = DatabaseSpec("AISL", _select_yaw_multiples_of_30, {"cwgdd": 4}, r"aisl(?!e)")
OTHER_DATASET = DatabaseSpec("", _select_all)
"""Any dataset that neither paper uses."""


def find_database_spec(heads: LabelledHeads) -> DatabaseSpec:
    """Return the specification of the database that `heads` comes from, or `OTHER_DATASET`."""
    for database in (POINTING04, CAS_PEAL, MULTI_PIE, NCKU, AISL):
        if database.matches_name(heads.name):
            return database
    return OTHER_DATASET


def select_samples(heads: LabelledHeads) -> LabelledHeads:
    """Select the papers' subset of a dataset, subsampled to at most `MAX_SAMPLE_COUNT` heads.

    Raises
    ------
    InputError
        If the dataset has neither yaw nor pitch labels, or no sample in the subset.
    """
    labelled_angles = [angles for angles in (heads.yaw, heads.pitch) if not np.isnan(angles).all()]
    if not labelled_angles:
        raise InputError(f"{heads.name}: the papers' experiments need yaw or pitch labels")
    heads = heads[np.isfinite(labelled_angles).all(axis=0)]
    heads = heads[find_database_spec(heads).select_subset(heads)]
    if not len(heads):
        raise InputError(f"{heads.name}: no sample is in the subset that the papers use")
    shuffled_indices = np.random.default_rng(0).permutation(len(heads))
    return heads[np.sort(shuffled_indices[:MAX_SAMPLE_COUNT])]
