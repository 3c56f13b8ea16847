import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

from headwise.errors import InputError
from headwise.learning import NearestCentroids
from headwise.learning._centroids import fit_class_centroids


@given(st.integers(0, 1000))
def test_centroids_match_per_class_kmeans(seed):
    vectors = np.random.default_rng(seed).normal(size=(120, 6))
    labels = np.arange(120) % 2
    centroids, _ = fit_class_centroids(vectors, labels, np.arange(8), 100)
    for label in (0, 1):
        class_vectors = vectors[labels == label]
        expected = (
            KMeans(4, init=class_vectors[:4], n_init=1, tol=0).fit(class_vectors).cluster_centers_
        )
        np.testing.assert_allclose(centroids[label::2], expected, atol=1e-12)


def test_two_centroids_per_class_solve_xor():
    corners = np.tile([[0, 0], [1, 1], [0, 1], [1, 0]], (40, 1))
    X = corners + np.random.default_rng(0).normal(0, 0.05, corners.shape)
    y = np.where(corners[:, 0] == corners[:, 1], "same", "different")
    assert NearestCentroids(2, random_state=0).fit(X[:80], y[:80]).score(X[80:], y[80:]) == 1
    assert NearestCentroids(1).fit(X[:80], y[:80]).score(X[80:], y[80:]) < 0.8


def test_small_classes_reduce_to_nearest_neighbour():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9, 3)).repeat(2, axis=0), np.arange(18) // 6
    queries = rng.normal(size=(50, 3))
    np.testing.assert_array_equal(
        NearestCentroids(10, random_state=0).fit(X, y).predict(queries),
        KNeighborsClassifier(1).fit(X, y).predict(queries),
    )


@pytest.mark.parametrize("name", ["n_centroids", "max_iter"])
def test_invalid_parameter_error_names_parameter(name):
    with pytest.raises(InputError, match=name):
        NearestCentroids(**{name: 0}).fit(np.eye(4), [0, 0, 1, 1])
