import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles
from sklearn.model_selection import GroupKFold

from headwise.learning import make_cwgdd_classifiers, make_rbf_svm, make_svr


@pytest.mark.parametrize("name", ["PCA+ED", "PCA+NC", "PCA+LDA+NC", "SVM", "DF"])
@pytest.mark.parametrize("n_features", [8, 150])
def test_cwgdd_classifiers_accept_any_feature_count(name, n_features):
    X, y = make_blobs(240, n_features, random_state=0)
    model = clone(make_cwgdd_classifiers()[name]).fit(X[:180], y[:180])
    assert model.score(X[180:], y[180:]) > 0.95
    if name in ("PCA+ED", "PCA+NC"):
        assert model[-1].n_features_in_ == min(n_features, 100)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_rbf_svm_is_invariant_to_feature_scale(unit):
    X, y = make_circles(150, noise=0.08, factor=0.4, random_state=0)
    X = unit * (X + 5)
    model = make_rbf_svm(cv=GroupKFold(3)).fit(X[:90], y[:90], groups=np.arange(90) // 10)
    assert model.score(X[90:], y[90:]) > 0.95


def test_svr_fits_cubic_in_degrees():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    angles = 60 * X[:, 0] ** 3 - 30 * X.prod(axis=1)
    predicted = make_svr().fit(X[:150], angles[:150]).predict(X[150:])
    assert np.abs(predicted - angles[150:]).mean() < 1.5
