import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist

from headwise.errors import InputError
from headwise.learning import LSDA, MFA


def make_classes_along_first_axis(n, n_features=4):
    """Return three classes that differ along axis 0; the other axes are noise of equal variance."""
    labels = np.arange(n) % 3
    X = np.random.default_rng(0).normal(size=(n, n_features)) * 3
    X[:, 0] = X[:, 0] / 4 + 3 * labels
    return X, labels


def create_adjacency_matrix(pairs, n):
    graph = np.zeros((n, n))
    for i, j in pairs:
        graph[i, j] = graph[j, i] = 1
    return graph


def compute_laplacian(graph):
    return np.diag(graph.sum(axis=1)) - graph


def assert_solves_eigenproblem(model, X, numerator, denominator):
    centred = X - X.mean(axis=0)
    eigenvectors = scipy.linalg.eigh(
        centred.T @ numerator @ centred, centred.T @ denominator @ centred / len(X)
    )[1]
    np.testing.assert_allclose(
        abs(model.transform(X)), abs(centred @ eigenvectors[:, :-4:-1]), atol=1e-6
    )


def test_mfa_matches_reference():
    X, y = make_classes_along_first_axis(45)
    distances, rows = cdist(X, X), range(45)
    within_class_pairs = [
        (i, j) for i in rows for j in [j for j in distances[i].argsort() if y[j] == y[i]][1:4]
    ]
    margins = []
    for label in range(3):
        between_class_pairs = [(i, j) for i in rows for j in rows if y[i] == label != y[j]]
        margins += sorted(between_class_pairs, key=lambda pair: distances[pair])[:20]
    model = MFA(3, n_neighbours=3, n_margin_pairs=20, ridge=1e-12).fit(X, y)
    assert_solves_eigenproblem(
        model,
        X,
        compute_laplacian(create_adjacency_matrix(margins, 45)),
        compute_laplacian(create_adjacency_matrix(within_class_pairs, 45)),
    )


def test_lsda_matches_reference():
    X, y = make_classes_along_first_axis(45)
    adjacency = create_adjacency_matrix(
        [(i, j) for i, row in enumerate(cdist(X, X)) for j in row.argsort()[1:5]], 45
    )
    within = adjacency * (y[:, None] == y)
    model = LSDA(3, n_neighbours=4, alpha=0.3, ridge=1e-12).fit(X, y)
    numerator = 0.3 * compute_laplacian(adjacency - within) + 0.7 * within
    assert_solves_eigenproblem(model, X, numerator, np.diag(within.sum(axis=1)))


@pytest.mark.parametrize("estimator_class", [MFA, LSDA])
def test_first_component_is_discriminative_axis(estimator_class):
    best = estimator_class().fit(*make_classes_along_first_axis(300)).components_[0]
    assert abs(best[0]) / np.linalg.norm(best) > 0.95


@pytest.mark.parametrize("estimator_class", [MFA, LSDA])
def test_singleton_classes_and_wide_data_give_finite_output(estimator_class):
    X = np.random.default_rng(0).normal(size=(5, 20))
    projected = estimator_class().fit_transform(X, [0, 0, 0, 1, 2])
    assert projected.shape == (5, 2)
    assert np.isfinite(projected).all()


@pytest.mark.parametrize(
    ("estimator_class", "name"),
    [
        (estimator_class, name)
        for estimator_class in (MFA, LSDA)
        for name in estimator_class().get_params()
    ],
)
def test_invalid_parameter_error_names_parameter(estimator_class, name):
    with pytest.raises(InputError, match=name):
        estimator_class(**{name: -1}).fit(*make_classes_along_first_axis(12))
