import cv2
import numpy as np
import pytest

from headwise.export.colours import get_track_colour
from headwise.export.drawing import draw_heads, format_label
from headwise.geometry import compute_iou

BLANK = np.zeros((240, 320), np.uint8)
NOSE_COLOUR = (50, 130, 255)


def find_pixels(image, colour):
    return (image == colour).all(axis=2)


def test_nose_axis_points_where_the_nose_does(heads):
    rows, columns = np.nonzero(find_pixels(draw_heads(BLANK, heads[1:]), NOSE_COLOUR))
    assert columns.mean() > 140 + 10
    assert rows.mean() > 110 + 5


@pytest.mark.parametrize(("yaw", "expected_ring"), [(30, False), (150, True), (-150, True)])
def test_nose_axis_ends_in_a_ring_if_the_head_faces_away(heads, yaw, expected_ring):
    heads.angles[1] = yaw, 0, 0
    mask = find_pixels(draw_heads(BLANK, heads[1:]), NOSE_COLOUR).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    assert (len(contours) > 1) == expected_ring


def test_box_has_the_track_colour(heads):
    assert tuple(draw_heads(BLANK, heads)[150, 100]) == get_track_colour(5)


def test_small_head_label_separates_its_numbers(heads):
    heads.xywh[0, 3], heads.angles[0] = 20, (-168, -2, 3)
    assert format_label(heads[0], "#17:") == "#17: -168, -2, +3"


def test_labels_of_adjacent_heads_cover_neither_each_other_nor_a_head(heads, monkeypatch):
    crowd = heads[[0, 0, 0, 0]]
    crowd.xywh[:] = [[60 + 22 * index, 110, 20, 20] for index in range(4)]
    text_boxes = []

    def record_text(_, text, origin, font, scale, _colour, thickness, _line_type):
        (width, height), _ = cv2.getTextSize(text, font, scale, thickness)
        text_boxes.append([origin[0], origin[1] - height, width, height])

    monkeypatch.setattr(cv2, "putText", record_text)
    draw_heads(BLANK, crowd)
    boxes = np.vstack([text_boxes, crowd.xywh])
    np.testing.assert_array_equal(compute_iou(boxes, boxes), np.eye(8))


def test_untracked_heads_are_numbered_from_one(heads):
    heads.track_id[:] = -1
    numbered = draw_heads(BLANK, heads, labels=["1:", "2:"])
    np.testing.assert_array_equal(draw_heads(BLANK, heads), numbered)
    assert (draw_heads(BLANK, heads, labels=["", ""]) != numbered).any()
