import numpy as np
import pytest
import scipy.linalg
from sklearn.decomposition import PCA

from headwise.errors import InputError
from headwise.learning import PiecewiseLDA, PiecewisePCA


@pytest.fixture
def dataset():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    noise = rng.normal(size=(90, 22)) * rng.uniform(0.1, 3, 22)
    return noise + 2 * rng.normal(size=(3, 22))[labels] + 7, labels


def compute_pca_scores(segment, variance_fraction):
    centred = segment - segment.mean(axis=0)
    variances, eigenvectors = np.linalg.eigh(centred.T @ centred)
    n_kept = np.count_nonzero(np.cumsum(variances[::-1]) < variance_fraction * variances.sum()) + 1
    return centred @ eigenvectors[:, ::-1][:, :n_kept]


def test_pca_keeps_variance_fraction_per_segment(dataset):
    X, _ = dataset
    segments = [X[:, :6], X[:, 6:12], X[:, 12:17], X[:, 17:]]
    expected = np.hstack([compute_pca_scores(segment, 0.95) for segment in segments])
    assert expected.shape[1] < 22
    np.testing.assert_allclose(abs(PiecewisePCA().fit_transform(X)), abs(expected), atol=1e-9)


@pytest.mark.parametrize("n_components", [0.9, 5])
def test_gram_matrix_pca_matches_sklearn(n_components, dataset):
    X = dataset[0][:15]
    actual = PiecewisePCA(n_segments=1, n_components=n_components).fit(X).components_[0]
    np.testing.assert_allclose(
        actual, PCA(n_components, svd_solver="full").fit(X).components_, atol=1e-9
    )


def test_lda_matches_reference_per_segment(dataset):
    X, labels = dataset
    expected = []
    for segment in (X[:, :11], X[:, 11:]):
        scores = compute_pca_scores(segment, 0.95)
        means = np.array([scores[labels == label].mean(axis=0) for label in labels])
        within = (scores - means).T @ (scores - means)
        expected.append(scores @ scipy.linalg.eigh(means.T @ means, within)[1][:, :-3:-1])
    expected = np.hstack(expected)
    actual = PiecewiseLDA(n_segments=2).fit_transform(X, labels)
    np.testing.assert_allclose(
        abs(actual / actual.std()), abs(expected / expected.std()), atol=1e-8
    )


def test_lda_supports_more_features_than_samples():
    rng = np.random.default_rng(0)
    labels = np.arange(24) % 3
    X = rng.normal(size=(24, 400)) + 2 * rng.normal(size=(3, 400))[labels]
    reduced = PiecewiseLDA(n_components=1000).fit(X[:12], labels[:12]).transform(X)
    assert reduced.shape == (24, 8)
    nearest = np.linalg.norm(reduced[12:, None] - reduced[:12], axis=2).argmin(axis=1)
    np.testing.assert_array_equal(labels[nearest], labels[12:])


@pytest.mark.parametrize("estimator_class", [PiecewisePCA, PiecewiseLDA])
def test_constant_segment_has_no_outputs(estimator_class, dataset):
    X, labels = dataset
    X[:, :11] = 0.1
    np.testing.assert_allclose(
        estimator_class(n_segments=2).fit_transform(X, labels),
        estimator_class(n_segments=1).fit_transform(X[:, 11:], labels),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_segments", 0), ("n_segments", 23), ("n_components", 1.0), ("n_components", "all")],
)
def test_invalid_parameter_error_names_parameter(name, value, dataset):
    with pytest.raises(InputError, match=name):
        PiecewisePCA(**{name: value}).fit(dataset[0])


def test_lda_rejects_single_class(dataset):
    with pytest.raises(InputError, match="2 classes"):
        PiecewiseLDA().fit(dataset[0], np.zeros(90))
