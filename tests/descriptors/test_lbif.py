import numpy as np
import pytest
from descriptors import reference_papers
from descriptors.synthetic_crops import CROP_PATTERNS, make_pattern_crop, make_smooth_crops

from headwise.descriptors import LBIF
from headwise.errors import InputError

WINDOW_COUNT_BY_SIZE = {6: 81, 8: 49, 10: 25, 12: 16, 14: 9, 16: 9, 18: 4, 20: 4}


def count_differing_pixels(actual, expected, n_orientations=8):
    """Return, for each window, the minimum number of pixels whose binary pattern differs."""
    window_counts = n_orientations * np.array(list(WINDOW_COUNT_BY_SIZE.values()))
    window_sizes = np.repeat(list(WINDOW_COUNT_BY_SIZE), window_counts)
    return np.abs(actual - expected).reshape(-1, 16).sum(axis=1) * window_sizes**2 / 2


@pytest.mark.parametrize(
    ("pattern", "parameters"),
    [
        ("smooth", {}),
        ("noise", {}),
        ("saturated", {}),
        ("black", {}),
        ("smooth", {"filter_bank": "literal"}),
        *(("smooth", {"n_orientations": n}) for n in (1, 3, 4, 16)),
    ],
    ids=str,
)
def test_lbif_matches_reference(pattern, parameters):
    crop = make_pattern_crop(pattern, 32)
    differing_counts = count_differing_pixels(
        LBIF(**parameters).transform([crop])[0],
        reference_papers.compute_lbif(crop, **parameters),
        parameters.get("n_orientations", 8),
    )
    # Rounding can flip the comparison of two nearly equal magnitudes.
    assert differing_counts.mean() < 0.05
    assert np.mean(differing_counts > 0.01) < 0.03


@pytest.mark.parametrize("pattern", ["flat", "black", "white"])
def test_lbif_sets_all_bits_in_constant_crop(pattern):
    histograms = LBIF().transform([make_pattern_crop(pattern, 32)]).reshape(-1, 16)
    np.testing.assert_array_equal(histograms, np.tile(np.eye(16)[15], (197 * 8, 1)))


def test_each_histogram_sums_to_one():
    features = LBIF().transform([make_pattern_crop(pattern, 32) for pattern in CROP_PATTERNS])
    assert features.shape == (len(CROP_PATTERNS), 25_216)
    np.testing.assert_allclose(features.reshape(-1, 16).sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [("filter_bank", "wiskott"), ("filter_bank", ["hmax"]), ("n_orientations", 0)],
)
def test_invalid_parameter_error_names_parameter(name, value):
    with pytest.raises(InputError, match=name):
        LBIF(**{name: value}).transform(make_smooth_crops(1, 32))
