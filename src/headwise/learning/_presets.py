"""scikit-learn estimators with the hyperparameters of the two papers."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR

from headwise.learning._centroids import NearestCentroids
from headwise.learning._piecewise import PiecewiseLDA, PiecewisePCA
from headwise.learning._scaling import TotalVarianceScaler


def make_nearest_neighbour() -> KNeighborsClassifier:
    """Create the CWGDD paper's "ED" classifier.

    Returns
    -------
    KNeighborsClassifier
        With one neighbour and the Euclidean distance.
    """
    return KNeighborsClassifier(n_neighbors=1, algorithm="brute")


def make_linear_svm() -> SVC:
    """Create the CWGDD paper's multi-class C-SVC.

    Returns
    -------
    SVC
        With a linear kernel and C = 1.
    """
    return SVC(kernel="linear", C=1.0)


def make_forest(*, random_state: Any = 0) -> RandomForestClassifier:
    """Create the CWGDD paper's decision forest.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0

    Returns
    -------
    RandomForestClassifier
        With 500 trees and 5 candidate features per split.
    """
    return RandomForestClassifier(n_estimators=500, max_features=5, random_state=random_state)


def make_cwgdd_classifiers(*, random_state: Any = 0) -> dict[str, BaseEstimator]:
    """Create the five classifiers of the CWGDD paper's Table 3.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0

    Returns
    -------
    dict of str to estimator
        By the paper's names: "PCA+ED", "PCA+NC", "PCA+LDA+NC", "SVM" and "DF".
    """

    def create_nearest_centroids() -> NearestCentroids:
        return NearestCentroids(n_centroids=10, max_iter=30, random_state=random_state)

    reduction = {"n_segments": 1, "n_components": 100}
    return {
        "PCA+ED": Pipeline([("pca", PiecewisePCA(**reduction)), ("ed", make_nearest_neighbour())]),
        "PCA+NC": Pipeline(
            [("pca", PiecewisePCA(**reduction)), ("nc", create_nearest_centroids())]
        ),
        "PCA+LDA+NC": Pipeline(
            [("lda", PiecewiseLDA(**reduction)), ("nc", create_nearest_centroids())]
        ),
        "SVM": make_linear_svm(),
        "DF": make_forest(random_state=random_state),
    }


def make_rbf_svm(*, cv: Any = 3) -> GridSearchCV:
    """Create the LBIF paper's RBF SVM, which is tuned by inner cross-validation.

    The paper specifies no grid. This one has 3 values of C, and 4 values of gamma relative to the
    features' total variance.

    Parameters
    ----------
    cv : int or cross-validation splitter, default=3
        For subject-disjoint tuning, pass `GroupKFold(3)`, and pass `groups` to `fit`.

    Returns
    -------
    GridSearchCV
    """
    pipeline = Pipeline([("scale", TotalVarianceScaler()), ("svm", SVC(kernel="rbf"))])
    grid = {"svm__C": [1, 10, 100], "svm__gamma": [1 / 32, 1 / 8, 1 / 2, 2]}
    return GridSearchCV(pipeline, grid, cv=cv, error_score="raise")


def make_svr(*, C: float = 100.0, epsilon: float = 1.0) -> SVR:
    """Create the CWGDD paper's online epsilon-SVR for one angle.

    Parameters
    ----------
    C : float, default=100.0
    epsilon : float, default=1.0
        The paper specifies neither value. The defaults suit targets in degrees.

    Returns
    -------
    SVR
        With a homogeneous cubic kernel.
    """
    return SVR(kernel="poly", degree=3, coef0=0.0, tol=1e-3, C=C, epsilon=epsilon)
