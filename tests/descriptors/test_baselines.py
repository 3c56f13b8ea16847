import numpy as np
import pytest
from descriptors import reference_baselines
from descriptors.synthetic_crops import CROP_PATTERNS, make_pattern_crop, make_smooth_crops

from headwise.descriptors import BIF, COG, HOG, IALDQP, LGBP, WLD, CovGa, GaFour, Pixels
from headwise.errors import InputError

# The absolute tolerance that float32 requires, and a non-default value for every parameter.
BASELINES = {
    COG: (1e-3, {"grid": 2, "n_directions": 5, "ridge": 0.1}),
    IALDQP: (0, {"grid": 8, "blur": 1.7, "foreground": "all"}),
    CovGa: (2e-3, {"grid": 8, "n_scales": 2, "n_orientations": 3, "ridge": 5.0}),
    WLD: (0, {"grid": 2, "n_directions": 8, "n_segments": 4, "n_bins": 20}),
    GaFour: (1e-3, {"n_scales": 7, "parts": "odd"}),
    HOG: (1e-6, {"grid": 8, "n_directions": 12, "votes": "strength"}),
    BIF: (2e-3, {"n_orientations": 3}),
    Pixels: (0, {}),
}
parametrize_baselines = pytest.mark.parametrize(
    "descriptor_class", BASELINES, ids=lambda cls: cls.__name__
)


def compute_actual_and_expected(descriptor_class, crop, **parameters):
    reference = getattr(reference_baselines, f"compute_{descriptor_class.__name__.lower()}")
    # The crop is second in its batch, so that an indexing error cannot go unnoticed.
    batch = [make_smooth_crops(1, 32, seed=5)[0], crop]
    actual = descriptor_class(**parameters).transform(batch)[1]
    return actual, np.ravel(reference(crop, **parameters))


@parametrize_baselines
@pytest.mark.parametrize("pattern", ["smooth", "noise", "flat", "black", "saturated", "dot"])
def test_baseline_matches_reference(descriptor_class, pattern):
    actual, expected = compute_actual_and_expected(descriptor_class, make_pattern_crop(pattern, 32))
    np.testing.assert_allclose(actual, expected, atol=BASELINES[descriptor_class][0])


@parametrize_baselines
def test_baseline_matches_reference_with_custom_parameters(descriptor_class):
    tolerance, parameters = BASELINES[descriptor_class]
    actual, expected = compute_actual_and_expected(
        descriptor_class, make_pattern_crop("smooth", 32), **parameters
    )
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize(
    "parameters", [{}, {"grid": 2, "n_scales": 3, "n_orientations": 5, "bins": "uniform"}], ids=str
)
def test_lgbp_matches_reference(parameters):
    actual, expected = compute_actual_and_expected(
        LGBP, make_pattern_crop("smooth", 32), **parameters
    )
    # Rounding can flip the comparison of two nearly equal magnitudes.
    assert np.mean(actual != expected) < 0.002


def test_lgbp_sets_all_bits_in_constant_crop():
    histograms = LGBP().transform([make_pattern_crop("flat", 32)]).reshape(-1, 16)
    np.testing.assert_array_equal(histograms[:, 15], np.ones(640))


def test_mirroring_negates_only_imaginary_part_of_gafour():
    crop = make_pattern_crop("smooth", 32)
    original, mirrored = GaFour().transform([crop, crop[:, ::-1]]).reshape(2, -1, 2, 16)
    assert np.abs(original[:, 1]).max() > 10
    np.testing.assert_allclose(mirrored, original * [[1], [-1]], atol=1e-3)


def test_covga_distinguishes_crop_from_mirror_image():
    crop = make_pattern_crop("smooth", 32)
    original, mirrored = CovGa().transform([crop, crop[:, ::-1]])
    assert np.abs(original - mirrored).mean() > 0.1 * original.mean()


@pytest.mark.parametrize("descriptor_class", [COG, CovGa])
def test_minimum_ridge_gives_finite_features(descriptor_class):
    crops = [make_pattern_crop(name, 32) for name in CROP_PATTERNS]
    assert np.isfinite(descriptor_class(grid=8, ridge=1e-6).transform(crops)).all()


@pytest.mark.parametrize(
    ("descriptor_class", "name"),
    [
        (descriptor_class, name)
        for descriptor_class in [*BASELINES, LGBP]
        for name in descriptor_class().get_params()
    ],
)
@pytest.mark.parametrize("value", [0, "many"])
def test_invalid_parameter_error_names_parameter(descriptor_class, name, value):
    with pytest.raises(InputError, match=name):
        descriptor_class(**{name: value}).transform(make_smooth_crops(1, 32))
