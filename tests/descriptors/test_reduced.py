import pickle

import numpy as np
import pytest
from descriptors.synthetic_crops import make_labelled_crops
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from headwise import descriptors
from headwise.learning import LSDA, MFA, NearestCentroids


@pytest.mark.parametrize(
    ("reducer", "n_features"),
    [
        (descriptors.make_fisherfaces(), 2),
        (descriptors.make_gfff(), 2),
        (descriptors.make_shog(), 2),
        (descriptors.make_slgbp(), 2),
        (descriptors.make_sbif(), 2),
        (descriptors.make_slbif(), 4 * 2),
        (descriptors.make_slbif(descriptors.LBIF(n_orientations=4), n_segments=8), 8 * 2),
        (descriptors.make_slbif().set_params(c2__discriminant=MFA(3)), 4 * 3),
        (descriptors.make_slbif(n_components=5).set_params(c2__discriminant=LSDA()), 4 * 2),
        (descriptors.make_lbif_c2(n_components=5), 4 * 5),
        (descriptors.with_pca(descriptors.Pixels(), n_components=7), 7),
    ],
)
def test_reduced_features_have_expected_shape_and_separate_classes(reducer, n_features):
    model = Pipeline([("reduce", clone(reducer)), ("classify", NearestCentroids(1))])
    model = pickle.loads(pickle.dumps(model.fit(*make_labelled_crops(12))))
    crops, labels = make_labelled_crops(4, seed=1)
    assert model["reduce"].transform(crops).shape == (12, n_features)
    assert np.mean(model.predict(crops) == labels) > 0.9


def test_grid_search_sets_descriptor_and_reduction_parameters():
    model = Pipeline([("slbif", descriptors.make_slbif()), ("classify", NearestCentroids(1))])
    grid = {"slbif__lbif__n_orientations": [4], "slbif__c2__n_segments": [2, 3]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*make_labelled_crops(6))
    reduction = search.best_estimator_["slbif"]["c2"]
    assert reduction.n_features_in_ == 4 * 3152
    assert len(reduction.components_) == search.best_params_["slbif__c2__n_segments"]


@pytest.mark.parametrize(
    "reducer", [descriptors.make_shog(), descriptors.with_pca(descriptors.Pixels())]
)
def test_reduced_pipeline_supports_pandas_output(reducer):
    crops, labels = make_labelled_crops(6)
    expected = clone(reducer).fit_transform(crops, labels)
    pipeline = clone(reducer).set_output(transform="pandas").fit(crops, labels)
    actual = pipeline.transform(crops)
    assert list(actual.columns) == list(pipeline.get_feature_names_out())
    np.testing.assert_allclose(actual, expected, atol=1e-2)
