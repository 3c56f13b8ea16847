"""Pipelines of a descriptor and a dimensionality reduction, as compared in the LBIF paper."""

from sklearn.pipeline import Pipeline

from headwise.descriptors._base import Descriptor
from headwise.descriptors._bif import BIF
from headwise.descriptors._gafour import GaFour
from headwise.descriptors._hog import HOG
from headwise.descriptors._lbif import LBIF
from headwise.descriptors._lgbp import LGBP
from headwise.descriptors._pixels import Pixels
from headwise.learning import PiecewiseLDA, PiecewisePCA


def make_lbif_c2(
    lbif: LBIF | None = None, *, n_segments: int = 4, n_components: float = 0.95
) -> Pipeline:
    """Create LBIF with its C2 layer, which applies PCA to each segment of the S2 vector.

    Parameters
    ----------
    lbif : LBIF, optional
        The descriptor. The default is `LBIF()`.
    n_segments : int, default=4
        The number of equal segments.
    n_components : float or int, default=0.95
        The fraction of the variance, or the number of components, that PCA keeps per segment.

    Returns
    -------
    Pipeline
        The steps `lbif` and `c2`, a `PiecewisePCA`.
    """
    reduction = PiecewisePCA(n_segments=n_segments, n_components=n_components)
    return Pipeline([("lbif", lbif or LBIF()), ("c2", reduction)])


def make_slbif(
    lbif: LBIF | None = None, *, n_segments: int = 4, n_components: float = 0.95
) -> Pipeline:
    """Create supervised LBIF, which applies PCA and then LDA to each segment of the S2 vector.

    Parameters
    ----------
    lbif : LBIF, optional
        The descriptor. The default is `LBIF()`.
    n_segments : int, default=4
        The number of equal segments.
    n_components : float or int, default=0.95
        The fraction of the variance, or the number of components, that PCA keeps per segment.

    Returns
    -------
    Pipeline
        The steps `lbif` and `c2`, a `PiecewiseLDA`. Fit it with class labels.
    """
    reduction = PiecewiseLDA(n_segments=n_segments, n_components=n_components)
    return Pipeline([("lbif", lbif or LBIF()), ("c2", reduction)])


def with_pca(descriptor: Descriptor, *, n_components: float = 0.95) -> Pipeline:
    """Append PCA to a descriptor.

    Parameters
    ----------
    descriptor : Descriptor
        The first step.
    n_components : float or int, default=0.95
        The fraction of the variance, or the number of components, to keep.

    Returns
    -------
    Pipeline
        The steps `descriptor` and `pca`.
    """
    reduction = PiecewisePCA(n_segments=1, n_components=n_components)
    return Pipeline([("descriptor", descriptor), ("pca", reduction)])


def with_lda(descriptor: Descriptor, *, n_components: float = 0.95) -> Pipeline:
    """Append PCA and then linear discriminant analysis to a descriptor.

    Parameters
    ----------
    descriptor : Descriptor
        The first step.
    n_components : float or int, default=0.95
        The fraction of the variance, or the number of components, that PCA keeps.

    Returns
    -------
    Pipeline
        The steps `descriptor` and `lda`. Fit it with class labels.
    """
    reduction = PiecewiseLDA(n_segments=1, n_components=n_components)
    return Pipeline([("descriptor", descriptor), ("lda", reduction)])


def make_fisherfaces() -> Pipeline:
    """Create Fisherfaces, the LBIF paper's LDA baseline.

    Returns
    -------
    Pipeline
        `with_lda(Pixels())`.
    """
    return with_lda(Pixels())


def make_gfff() -> Pipeline:
    """Create the LBIF paper's GFFF baseline, which is a reconstruction like `GaFour`.

    Returns
    -------
    Pipeline
        `with_lda(GaFour())`.
    """
    return with_lda(GaFour())


def make_shog() -> Pipeline:
    """Create the LBIF paper's supervised HOG baseline.

    Returns
    -------
    Pipeline
        `with_lda(HOG())`.
    """
    return with_lda(HOG())


def make_slgbp() -> Pipeline:
    """Create the LBIF paper's supervised LGBP baseline.

    Returns
    -------
    Pipeline
        `with_lda(LGBP())`.
    """
    return with_lda(LGBP())


def make_sbif() -> Pipeline:
    """Create the LBIF paper's supervised BIF baseline.

    Returns
    -------
    Pipeline
        `with_lda(BIF())`.
    """
    return with_lda(BIF())
