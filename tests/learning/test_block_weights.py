import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline

from headwise.errors import InputError
from headwise.learning import GeneticBlockWeights, NearestCentroids, make_nearest_neighbour
from headwise.learning._block_fitness import BlockFitness

IS_NOISE_BLOCK = np.array([False, True, False, False, True, True])


def make_block_dataset(n, seed):
    """Return six blocks of five features, half of them noise, with 4 classes and 9 subjects."""
    labels = np.arange(n) % 4
    means = np.random.default_rng(0).normal(0, 0.7, (4, 6, 5)) * ~IS_NOISE_BLOCK[:, None]
    noise = (
        np.random.default_rng(seed).normal(size=(n, 6, 5)) * np.where(IS_NOISE_BLOCK, 4, 1)[:, None]
    )
    return (means[labels] + noise).reshape(n, -1), labels, np.arange(n) * 9 // n


def make_small_search(**parameters):
    defaults = {"population": 6, "generations": 2, "n_components": 8, "n_centroids": 2}
    return GeneticBlockWeights(**{"n_blocks": 6, "random_state": 0, **defaults, **parameters})


def test_search_downweights_noise_blocks():
    X, y, subjects = make_block_dataset(216, seed=1)
    search = make_small_search(population=16, generations=20).fit(X, y, subjects)
    assert search.weights_[IS_NOISE_BLOCK].max() < 0.5 * search.weights_[~IS_NOISE_BLOCK].min()
    assert np.mean(search.weights_**2) == pytest.approx(1)
    assert search.fitness_ > 2 * search.equal_fitness_

    new_X, new_y, _ = make_block_dataset(400, seed=2)
    equal = make_nearest_neighbour().fit(X, y).score(new_X, new_y)
    weighted = make_nearest_neighbour().fit(search.transform(X), y)
    assert weighted.score(search.transform(new_X), new_y) > equal + 0.2


def test_fitness_equals_product_of_sklearn_accuracies():
    X, y, subjects = make_block_dataset(216, seed=1)
    weights = np.array([1, 0.1, 0.8, 0.6, 0.3, 0.05])
    splits = list(GroupKFold(3).split(X, groups=subjects))
    fitness = BlockFitness(
        X, y, splits, n_blocks=6, n_components=8, n_centroids=1, rng=np.random.RandomState(0)
    )
    scores = PCA(8, svd_solver="full").fit_transform(X * weights.repeat(5))
    classifiers = [
        make_nearest_neighbour(),
        NearestCentroids(1),
        make_pipeline(LinearDiscriminantAnalysis(), NearestCentroids(1)),
    ]
    expected = [
        cross_val_score(classifier, scores, y, cv=splits).mean() for classifier in classifiers
    ]
    np.testing.assert_allclose(fitness.compute_hit_rates(weights), expected, atol=0.005)
    assert fitness(weights) == pytest.approx(np.prod(expected), abs=0.01)


def test_groups_prevent_subject_leakage():
    rng = np.random.default_rng(0)
    subjects = np.arange(240) // 8
    X = rng.normal(size=(30, 30))[subjects] + rng.normal(0, 0.01, (240, 30))
    assert (
        make_small_search(n_components=30, n_centroids=15).fit(X, subjects % 2).equal_fitness_ > 0.9
    )
    assert make_small_search().fit(X, subjects % 2, subjects).equal_fitness_ < 0.4


def test_shrinkage_interpolates_towards_uniform_weights():
    data = make_block_dataset(72, seed=1)
    unshrunk, half, equal = (
        make_small_search(shrinkage=shrinkage).fit(*data).weights_ for shrinkage in (0, 0.5, 1)
    )
    assert unshrunk.std() > 0.1
    np.testing.assert_allclose(half / half.mean(), (unshrunk + 1) / (unshrunk + 1).mean())
    np.testing.assert_allclose(equal, 1)


def test_random_state_determines_weights():
    data = make_block_dataset(72, seed=1)
    first, repeated, other = (make_small_search(random_state=seed).fit(*data) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.weights_, repeated.weights_)
    assert not np.array_equal(first.weights_, other.weights_)


@pytest.mark.parametrize("use_routing", [False, True])
def test_grid_search_forwards_groups(use_routing):
    X, y, subjects = make_block_dataset(72, seed=1)
    model = Pipeline([("weights", make_small_search()), ("classify", NearestCentroids(1))])
    search = GridSearchCV(model, {"weights__generations": [2]}, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=use_routing):
        search.fit(X, y, groups=subjects, **({} if use_routing else {"weights__groups": subjects}))
    actual, expected = search.best_estimator_["weights"], make_small_search().fit(X, y, subjects)
    assert actual.fitness_ == expected.fitness_
    np.testing.assert_array_equal(actual.weights_, expected.weights_)


def test_constant_vectors_give_finite_weights_and_no_gain():
    _, y, subjects = make_block_dataset(72, seed=1)
    search = make_small_search().fit(np.ones((72, 30)), y, subjects)
    assert search.fitness_ == search.equal_fitness_
    assert np.isfinite(search.weights_).all()


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"n_blocks": 7}, None, "n_blocks must divide"),
        ({"population": 2}, None, "population"),
        ({"shrinkage": 1.5}, None, "shrinkage"),
        ({"generations": 0}, None, "generations"),
        ({}, np.arange(72) % 2, "as many groups, got 2"),
        ({}, np.arange(5), "groups must have shape"),
    ],
)
def test_invalid_input_error_names_cause(parameters, groups, message):
    X, y, _ = make_block_dataset(72, seed=1)
    with pytest.raises(InputError, match=message):
        make_small_search(**parameters).fit(X, y, groups)


def test_package_import_does_not_import_pygad():
    script = "import sys, headwise.learning; sys.exit('pygad' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
