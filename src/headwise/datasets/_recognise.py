"""Selection of the loader for a database directory."""

from collections.abc import Callable
from pathlib import Path

from headwise.datasets._labelled import LabelledHeads
from headwise.datasets._layout import Directory, Layout
from headwise.datasets.biwi import BIWI, load_biwi
from headwise.datasets.cas_peal import CAS_PEAL, load_cas_peal
from headwise.datasets.large_poses import AFLW2000, LP_300W, load_300wlp, load_aflw2000
from headwise.datasets.multi_pie import MULTI_PIE, load_multi_pie
from headwise.datasets.ncku import NCKU, load_ncku
from headwise.datasets.pointing04 import POINTING04, load_pointing04
from headwise.errors import InputError

LOADERS: dict[Layout, Callable[[Directory], LabelledHeads]] = {
    POINTING04: load_pointing04,
    CAS_PEAL: load_cas_peal,
    MULTI_PIE: load_multi_pie,
    NCKU: load_ncku,
    LP_300W: load_300wlp,
    AFLW2000: load_aflw2000,
    BIWI: load_biwi,
}


def load_database(directory: Directory) -> LabelledHeads:
    """Recognise a database by its published layout, and load it.

    Parameters
    ----------
    directory : str or path-like

    Returns
    -------
    LabelledHeads

    Raises
    ------
    HeadwiseError
        If the layout is unknown, or the database's loader fails.
    """
    for layout, load in LOADERS.items():
        if any(layout.iter_images(Path(directory))):
            return load(directory)
    names = ", ".join(layout.name for layout in LOADERS)
    raise InputError(f"not in the layout of a known database ({names})", path=directory)
