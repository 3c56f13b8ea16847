"""Image descriptors: scikit-learn transformers from greyscale crops to feature vectors."""

from headwise.descriptors._base import Descriptor
from headwise.descriptors._bif import BIF
from headwise.descriptors._cog import COG
from headwise.descriptors._covga import CovGa
from headwise.descriptors._cwgdd import CWGDD
from headwise.descriptors._gafour import GaFour
from headwise.descriptors._hog import HOG
from headwise.descriptors._ialdqp import IALDQP
from headwise.descriptors._lbif import LBIF
from headwise.descriptors._lgbp import LGBP
from headwise.descriptors._pixels import Pixels
from headwise.descriptors._reduced import (
    make_fisherfaces,
    make_gfff,
    make_lbif_c2,
    make_sbif,
    make_shog,
    make_slbif,
    make_slgbp,
    with_lda,
    with_pca,
)
from headwise.descriptors._wld import WLD

__all__ = [
    "BIF",
    "COG",
    "CWGDD",
    "HOG",
    "IALDQP",
    "LBIF",
    "LGBP",
    "WLD",
    "CovGa",
    "Descriptor",
    "GaFour",
    "Pixels",
    "make_fisherfaces",
    "make_gfff",
    "make_lbif_c2",
    "make_sbif",
    "make_shog",
    "make_slbif",
    "make_slgbp",
    "with_lda",
    "with_pca",
]
