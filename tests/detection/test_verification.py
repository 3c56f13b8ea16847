import numpy as np
import pytest

import headwise
from headwise.detection.verification import _find_boxes_on_bodies, _find_head_parts
from headwise.io.images import read_image

HEAD = [100, 50, 40, 50]


@pytest.mark.parametrize(
    ("xywh", "logit", "expected"),
    [
        ([80, 110, 80, 100], 5, True),
        ([80, 110, 80, 100], 20, False),
        ([200, 110, 80, 100], 5, False),
        ([110, 130, 16, 20], 5, False),
    ],
    ids=["chest", "surer head in front", "neighbour", "small face"],
)
def test_only_a_large_weaker_box_below_a_head_is_on_its_body(xywh, logit, expected):
    is_on_body = _find_boxes_on_bodies(np.array([HEAD, xywh], float), np.array([15.0, logit]))
    assert is_on_body.tolist() == [False, expected]


@pytest.mark.parametrize(
    ("xywh", "logit", "expected"),
    [
        ([98, 78, 44, 52], 2, True),
        ([118, 56, 38, 48], 3, True),
        ([118, 56, 38, 48], 9, False),
        ([135, 50, 40, 50], 2, False),
    ],
    ids=["neck", "cheek", "clear head behind", "faint neighbour"],
)
def test_only_a_much_weaker_overlapping_box_is_part_of_a_head(xywh, logit, expected):
    is_part = _find_head_parts(np.array([HEAD, xywh], float), np.array([11.0, logit]))
    assert is_part.tolist() == [False, expected]


@pytest.mark.accuracy
def test_steeply_turned_portrait_gives_one_head(shared_data):
    estimator = headwise.Estimator()
    patterns = "*/*[+]60[+-]45.jpg", "*/*[+]30[+-]90.jpg"
    paths = [path for pattern in patterns for path in (shared_data / "pointing04").glob(pattern)]
    counts = np.array([len(estimator.estimate(read_image(path))) for path in paths])
    assert len(counts) == 120
    assert np.mean(counts == 1) >= 0.95
