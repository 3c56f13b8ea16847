"""Loaders for labelled head pose databases, in their published layouts."""

from headwise.datasets._images import pictures_of
from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._recognise import load_database
from headwise.datasets.biwi import load_biwi
from headwise.datasets.cas_peal import load_cas_peal
from headwise.datasets.large_poses import load_300wlp, load_aflw2000
from headwise.datasets.multi_pie import load_multi_pie
from headwise.datasets.ncku import load_ncku
from headwise.datasets.pointing04 import load_pointing04

__all__ = [
    "LabelledHeads",
    "load_300wlp",
    "load_aflw2000",
    "load_biwi",
    "load_cas_peal",
    "load_database",
    "load_multi_pie",
    "load_ncku",
    "load_pointing04",
    "pictures_of",
]
