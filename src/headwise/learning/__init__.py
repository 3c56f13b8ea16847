"""The papers' learners: estimators that scikit-learn lacks, and presets of those that it has."""

from headwise.learning._binning import bin_angles
from headwise.learning._block_weights import GeneticBlockWeights, shrink_weights, weigh_blocks
from headwise.learning._centroids import NearestCentroids
from headwise.learning._graph_embedding import LSDA, MFA
from headwise.learning._piecewise import PiecewiseLDA, PiecewisePCA
from headwise.learning._presets import (
    make_cwgdd_classifiers,
    make_forest,
    make_linear_svm,
    make_nearest_neighbour,
    make_rbf_svm,
    make_svr,
)
from headwise.learning._relevance import RelevanceVectorRegressor
from headwise.learning._scaling import TotalVarianceScaler

__all__ = [
    "LSDA",
    "MFA",
    "GeneticBlockWeights",
    "NearestCentroids",
    "PiecewiseLDA",
    "PiecewisePCA",
    "RelevanceVectorRegressor",
    "TotalVarianceScaler",
    "bin_angles",
    "make_cwgdd_classifiers",
    "make_forest",
    "make_linear_svm",
    "make_nearest_neighbour",
    "make_rbf_svm",
    "make_svr",
    "shrink_weights",
    "weigh_blocks",
]
