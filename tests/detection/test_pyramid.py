import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_images import create_background, paste_face

from headwise.detection.pyramid import Pyramid, Strip, plan_strips, select_start_level


@given(st.integers(1, 900), st.integers(1, 900), st.integers(-1, 2), st.integers(1000, 500_000))
def test_strips_cover_each_level_exactly_once(height, width, start_level, strip_pixels):
    pyramid = Pyramid(np.zeros((height, width), np.uint8))
    rows_by_level = {}
    for strip in plan_strips((height, width), start_level, strip_pixels):
        rows_by_level.setdefault(strip.level, []).extend(range(strip.top, strip.bottom))
    for level, rows in rows_by_level.items():
        assert rows == list(range(len(pyramid.get_level(level))))


@pytest.mark.parametrize(
    ("shape", "expected_level"), [((1080, 1920), 0), ((3000, 4000), 2), ((6000, 8000), 3)]
)
def test_start_level_bounds_the_pixel_count(shape, expected_level):
    assert select_start_level(shape, None, 2.2e6) == expected_level


@pytest.mark.parametrize(
    ("min_face", "expected_level"), [(8, -1), (16, 0), (20, 0), (32, 1), (70, 2)]
)
def test_min_face_overrides_the_pixel_bound(min_face, expected_level):
    assert select_start_level((6000, 8000), min_face, 2.2e6) == expected_level


@pytest.mark.accuracy
def test_face_on_a_strip_boundary_is_detected_once(estimator):
    detector, strips = estimator.detector, [Strip(0, 0, 128, 0), Strip(0, 128, 240, 0)]
    for row in range(112, 146, 4):
        image = paste_face(create_background(), (160, row), 26)
        proposals = detector.propose(image, strips)
        assert len(detector.verify_proposals(image, proposals, 0.5).score) == 1


@pytest.mark.accuracy
@pytest.mark.parametrize("row", [150, 170, 200])
def test_score_hardly_depends_on_the_division_into_strips(estimator, row):
    detector, image = estimator.detector, paste_face(create_background(), (160, row), 26)
    whole, part = (
        detector.verify_proposals(image, detector.propose(image, [Strip(0, top, 240, 0)]), 0.5)
        for top in (0, 128)
    )
    assert part.score.item() == pytest.approx(whole.score.item(), abs=0.01)
