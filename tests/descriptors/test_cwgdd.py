import numpy as np
import pytest
from descriptors import reference_papers
from descriptors.synthetic_crops import CROP_PATTERNS, make_pattern_crop, make_smooth_crops
from hypothesis import given
from hypothesis.extra.numpy import arrays

from headwise.descriptors import CWGDD
from headwise.errors import InputError

# The matrix logarithm is computed in float32; entries reach about 10.
TOLERANCE = 5e-4


@pytest.mark.parametrize("pattern", CROP_PATTERNS)
def test_cwgdd_matches_reference(pattern):
    crop = make_pattern_crop(pattern, 36)
    np.testing.assert_allclose(
        CWGDD().transform([crop])[0], reference_papers.compute_cwgdd(crop), atol=TOLERANCE
    )


@pytest.mark.parametrize(
    "parameters",
    [
        *({"grid": grid} for grid in (1, 2, 3, 6, 9, 12, 18)),
        *({"gamma": gamma} for gamma in (1.0, 128.0)),
        *({"weber_radius": radius} for radius in (1, 5)),
        *({"ridge": ridge} for ridge in (0.01, 50.0)),
    ],
    ids=str,
)
def test_cwgdd_matches_reference_with_custom_parameters(parameters):
    crops = make_smooth_crops(3, 36)
    np.testing.assert_allclose(
        CWGDD(**parameters).transform(crops)[2],
        reference_papers.compute_cwgdd(crops[2], **parameters),
        atol=4 * TOLERANCE,
    )


@given(arrays(np.uint8, (36, 36)))
def test_cwgdd_matches_reference_on_arbitrary_crops(crop):
    np.testing.assert_allclose(
        CWGDD().transform([crop])[0], reference_papers.compute_cwgdd(crop), atol=TOLERANCE
    )


def test_constant_block_has_only_coordinate_variance():
    expected = np.zeros(45)
    expected[[0, 9]] = np.log(1 + np.var(np.repeat(range(9), 9), ddof=1))
    blocks = CWGDD().transform([make_pattern_crop("flat", 36)]).reshape(16, 45)
    np.testing.assert_allclose(blocks, np.tile(expected, (16, 1)), atol=1e-5)


@pytest.mark.parametrize("grid", [1, 4, 18])
def test_minimum_ridge_gives_finite_features(grid):
    crops = [make_pattern_crop(pattern, 36) for pattern in CROP_PATTERNS]
    assert np.isfinite(CWGDD(grid=grid, ridge=1e-6, gamma=1).transform(crops)).all()


@pytest.mark.parametrize("shape", [(16,), (4, 4)])
def test_block_weights_scale_blocks_in_row_major_order(shape):
    crops, weights = make_smooth_crops(2, 36), np.arange(16.0)
    weighted = CWGDD(block_weights=weights.reshape(shape).tolist()).transform(crops)
    np.testing.assert_allclose(weighted, CWGDD().transform(crops) * weights.repeat(45), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("grid", 5),
        ("grid", 36),
        ("grid", 4.0),
        ("grid", True),
        ("gamma", 0),
        ("gamma", float("nan")),
        ("weber_radius", 0),
        ("ridge", 0),
        ("block_weights", [1, 2]),
        ("block_weights", [float("inf")] * 16),
        ("block_weights", "equal"),
    ],
)
def test_invalid_parameter_error_names_parameter(name, value):
    with pytest.raises(InputError, match=name):
        CWGDD(**{name: value}).transform(make_smooth_crops(1, 36))
