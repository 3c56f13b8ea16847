import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwise import InputError
from headwise.geometry import BoxTransform, apply_nms, compute_iou, parse_box_array, parse_boxes

positions, sides = st.floats(-500, 500), st.floats(0.01, 3000)
boxes = st.tuples(positions, positions, sides, sides)


class FakeTensor:
    """Like a PyTorch tensor on a GPU, which NumPy cannot convert."""

    def __init__(self, values):
        self._values = values

    def __array__(self, *args, **kwargs):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def tolist(self):
        return self._values


@given(boxes)
def test_all_formats_describe_the_same_box(box):
    x, y, w, h = box
    formats = {"xywh": box, "xyxy": [x, y, x + w, y + h], "cxcywh": [x + w / 2, y + h / 2, w, h]}
    for box_format, values in formats.items():
        detections = parse_boxes(values, box_format)
        np.testing.assert_allclose(detections.xywh, [box], atol=1e-9)
        assert np.isnan(detections.score).all()


def test_parsing_does_not_modify_the_input():
    xyxy = np.array([[10.0, 20, 30, 50]])
    assert parse_boxes(xyxy, "xyxy").xywh.tolist() == [[10, 20, 20, 30]]
    assert xyxy.tolist() == [[10, 20, 30, 50]]


def test_object_with_xyxy_overrides_box_format_and_keeps_scores():
    class Boxes:
        xyxy = FakeTensor([[10, 20, 30, 50]])
        conf = FakeTensor([0.75])

    detections = parse_boxes(Boxes(), "cxcywh")
    assert (detections.xywh.tolist(), detections.score.tolist()) == ([[10, 20, 20, 30]], [0.75])


@pytest.mark.parametrize(
    ("values", "box_format", "message"),
    [
        ([1, 2, 3], "xywh", r"shape \(n, 4\) as xywh; got \(1, 3\)"),
        ([[0, 0, 5, 5], [0, 0, 0, 5]], "xywh", "box 1 must be finite"),
        ([[0, 0, 5, -1]], "cxcywh", "positive width and height"),
        ([[50, 60, 20, 30]], "xyxy", r"got \[50.0, 60.0, 20.0, 30.0\] as xyxy"),
        ([[np.nan, 0, 5, 5]], "xywh", "finite"),
        ([[0, 0, 5, np.nan]], "xywh", "finite"),
        ([[np.inf, 0, np.inf, 5]], "xyxy", "finite"),
        ("box", "xywh", "array of numbers"),
        ([[0, 0, 5, 5]], "ltrb", "box_format must be"),
    ],
)
def test_invalid_boxes_are_rejected(values, box_format, message):
    with pytest.raises(InputError, match=message):
        parse_boxes(values, box_format)


def test_iou_of_overlapping_and_disjoint_boxes():
    iou = compute_iou(parse_box_array([0, 0, 2, 2]), parse_box_array([[1, 0, 2, 2], [5, 5, 1, 1]]))
    np.testing.assert_allclose(iou, [[1 / 3, 0]])


def test_nms_suppresses_box_inside_higher_scoring_one():
    xywh = parse_box_array([[10, 10, 5, 5], [0, 0, 50, 50], [60, 0, 50, 50]])
    assert apply_nms(xywh, np.array([0.5, 0.9, 0.7])).tolist() == [1, 2]


@given(boxes)
def test_box_transform_is_recovered_and_inverted(box):
    transform, xywh = BoxTransform(0.1, -0.2, 0.7, 1.3), parse_box_array(box)
    transformed = transform.apply(xywh)
    np.testing.assert_allclose(BoxTransform.fit(xywh, transformed), transform, atol=1e-6)
    np.testing.assert_allclose(transform.invert().apply(transformed), xywh, atol=1e-6)
