"""The transformer contract that every descriptor satisfies."""

import json
import pickle

import numpy as np
import pytest
from descriptors.synthetic_crops import (
    CROP_PATTERNS,
    make_labelled_crops,
    make_pattern_crop,
    make_smooth_crops,
)
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from headwise.descriptors import (
    BIF,
    COG,
    CWGDD,
    HOG,
    IALDQP,
    LBIF,
    LGBP,
    WLD,
    CovGa,
    GaFour,
    Pixels,
)
from headwise.errors import InputError

# The default feature count, and a non-default parameter that changes the features.
DESCRIPTORS = {
    CWGDD: (720, {"grid": 3}),
    LBIF: (25_216, {"n_orientations": 4}),
    COG: (1056, {"n_directions": 4}),
    IALDQP: (512, {"foreground": "all"}),
    CovGa: (960, {"n_scales": 1}),
    WLD: (1152, {"n_bins": 1}),
    GaFour: (5120, {"parts": "odd"}),
    HOG: (128, {"votes": "strength"}),
    LGBP: (10_240, {"bins": "uniform"}),
    BIF: (1576, {"n_orientations": 4}),
    Pixels: (1024, {}),
}
parametrize_descriptors = pytest.mark.parametrize(
    "descriptor_class", DESCRIPTORS, ids=lambda cls: cls.__name__
)


@parametrize_descriptors
def test_features_are_finite_float32_of_documented_length(descriptor_class):
    features = descriptor_class().fit_transform(
        [make_pattern_crop(name, 40) for name in CROP_PATTERNS]
    )
    assert features.shape == (len(CROP_PATTERNS), DESCRIPTORS[descriptor_class][0])
    assert features.shape[1] == descriptor_class().n_features_out
    assert features.dtype == np.float32
    assert np.isfinite(features).all()


@parametrize_descriptors
def test_empty_input_gives_empty_output(descriptor_class):
    assert descriptor_class().transform([]).shape == (0, DESCRIPTORS[descriptor_class][0])


@parametrize_descriptors
def test_set_output_names_each_feature_without_fit(descriptor_class):
    crops = make_smooth_crops(2, 32)
    descriptor = descriptor_class(**DESCRIPTORS[descriptor_class][1])
    expected = descriptor.transform(crops)
    prefix = descriptor_class.__name__.lower()
    expected_names = [f"{prefix}{index}" for index in range(expected.shape[1])]
    assert descriptor.get_feature_names_out().tolist() == expected_names

    pipeline = Pipeline([("descriptor", descriptor)]).set_output(transform="pandas")
    for dataframe in (pipeline.transform(crops), pipeline.fit_transform(list(crops))):
        assert dataframe.columns.tolist() == expected_names
        np.testing.assert_array_equal(dataframe, expected)


@parametrize_descriptors
def test_clone_pickle_and_json_round_trips_preserve_features(descriptor_class):
    crops = make_smooth_crops(2, 32)
    original = descriptor_class(**DESCRIPTORS[descriptor_class][1])
    features = original.transform(crops)
    assert np.array_equal(features, descriptor_class().transform(crops)) == (
        descriptor_class is Pixels
    )
    from_json = descriptor_class(**json.loads(json.dumps(original.get_params())))
    for copy in (clone(original), pickle.loads(pickle.dumps(original)), from_json):
        np.testing.assert_array_equal(copy.transform(crops), features)


@parametrize_descriptors
def test_descriptor_works_in_grid_search(descriptor_class):
    crops, labels = make_labelled_crops(6)
    pipeline = Pipeline(
        [("descriptor", descriptor_class()), ("classifier", KNeighborsClassifier(1))]
    )
    grid = [
        {},
        {
            f"descriptor__{name}": [value]
            for name, value in DESCRIPTORS[descriptor_class][1].items()
        },
    ]
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(crops, labels)
    assert search.score(*make_labelled_crops(4, seed=1)) > 0.9


@parametrize_descriptors
def test_features_are_independent_of_n_jobs_and_batch(descriptor_class):
    crops = make_smooth_crops(67, descriptor_class.crop_size)
    features = descriptor_class().transform(crops)
    np.testing.assert_array_equal(descriptor_class(n_jobs=3).transform(crops), features)
    for index in (0, 40, 66):
        np.testing.assert_array_equal(
            descriptor_class().transform([crops[index]])[0], features[index]
        )


@parametrize_descriptors
def test_features_are_invariant_to_brightness_and_contrast(descriptor_class):
    dark_crops = make_smooth_crops(2, descriptor_class.crop_size) // 4
    np.testing.assert_array_equal(
        descriptor_class().transform(3 * dark_crops + 20), descriptor_class().transform(dark_crops)
    )


@parametrize_descriptors
def test_transform_accepts_strided_read_only_crops(descriptor_class):
    crops = make_smooth_crops(2, descriptor_class.crop_size)
    view = crops[:, ::-1].transpose(0, 2, 1)
    expected = descriptor_class().transform(view.copy())
    view.flags.writeable = False
    np.testing.assert_array_equal(descriptor_class().transform(view), expected)


@given(
    st.sampled_from(list(DESCRIPTORS)),
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=90)),
)
def test_arbitrary_crop_shape_gives_finite_features(descriptor_class, crop):
    assert np.isfinite(descriptor_class().transform([crop])).all()


def test_large_crops_are_downsampled_by_area_averaging():
    crop = make_smooth_crops(1, 36)[0]
    enlarged = [crop.repeat(3, axis=0).repeat(2, axis=1), crop.repeat(5, axis=1)]
    np.testing.assert_array_equal(CWGDD().transform(enlarged), CWGDD().transform([crop, crop]))


@pytest.mark.parametrize(
    ("crops", "message"),
    [
        (np.zeros((36, 36), np.uint8), r"\[crop\]"),
        (np.zeros((2, 36, 36, 3), np.uint8), "colour to grey"),
        (np.zeros((2, 36, 36)), "uint8.*float64"),
        (np.zeros((2, 0, 36), np.uint8), "not empty"),
        ([np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3), np.uint8)], "crop 1 must be grey"),
        ([[[1, 2], [3, 4]]], "crop 0.*list"),
        (None, "NoneType"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "transform"])
def test_invalid_crops_error_names_cause(method, crops, message):
    with pytest.raises(InputError, match=message):
        getattr(CWGDD(), method)(crops)


@pytest.mark.parametrize("n_jobs", [None, -1, -1000])
def test_joblib_conventions_for_n_jobs_are_accepted(n_jobs):
    crops = make_smooth_crops(70, 32)
    np.testing.assert_array_equal(Pixels(n_jobs=n_jobs).transform(crops), Pixels().transform(crops))


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_invalid_n_jobs_error_names_parameter(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        CWGDD(n_jobs=n_jobs).fit(make_smooth_crops(1, 36))
