import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from headwise.errors import InputError
from headwise.learning import RelevanceVectorRegressor


def make_noisy_sinc(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-10, 10, (n, 1))
    return x, np.sinc(x[:, 0] / np.pi) + rng.normal(0, 0.1, n)


@pytest.fixture(scope="module")
def model():
    return RelevanceVectorRegressor(gamma=0.1).fit(*make_noisy_sinc(100))


def test_sparse_model_recovers_curve_and_noise(model):
    x = np.linspace(-9, 9, 200)
    assert 3 <= len(model.relevance_vectors_) <= 10
    assert np.sqrt(np.mean((model.predict(x[:, None]) - np.sinc(x / np.pi)) ** 2)) < 0.05
    assert model.noise_std_ == pytest.approx(0.1, rel=0.15)


def test_predictive_std_is_calibrated(model):
    x, y = make_noisy_sinc(2000, seed=1)
    means, stds = model.predict(x, return_std=True)
    assert np.std((y - means) / stds) == pytest.approx(1, rel=0.15)
    assert stds.min() > model.noise_std_


def test_predictions_are_equivariant_to_target_scale(model):
    x, y = make_noisy_sinc(100)
    means, stds = model.predict(x, return_std=True)
    rescaled = RelevanceVectorRegressor(gamma=0.1).fit(x, 1000 * y + 50)
    np.testing.assert_allclose(
        rescaled.predict(x, return_std=True), [1000 * means + 50, 1000 * stds], atol=0.01
    )


@pytest.mark.parametrize(("kernel", "power"), [("linear", 1), ("poly", 3)])
def test_noiseless_duplicate_samples_are_fitted(kernel, power):
    x = np.linspace(-2, 3, 20).repeat(2)[:, None]
    fitted = RelevanceVectorRegressor(kernel=kernel).fit(x, 2 * x[:, 0] ** power + 1)
    assert fitted.predict([[0.7]])[0] == pytest.approx(2 * 0.7**power + 1, abs=0.02)


def test_constant_target_gives_no_relevance_vectors():
    fitted = RelevanceVectorRegressor().fit(make_noisy_sinc(20)[0], np.full(20, 7.0))
    assert len(fitted.relevance_vectors_) == 0
    assert fitted.predict([[1.0]], return_std=True)[0] == 7


def test_max_iter_gives_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        RelevanceVectorRegressor(max_iter=2).fit(*make_noisy_sinc(30))


@pytest.mark.parametrize("name", RelevanceVectorRegressor().get_params())
def test_invalid_parameter_error_names_parameter(name):
    with pytest.raises(InputError, match=name):
        RelevanceVectorRegressor(**{name: -1}).fit(*make_noisy_sinc(10))
