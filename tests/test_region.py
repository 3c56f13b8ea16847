"""`region`, and the seam of a 360-degree photo."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from synthetic_images import create_background, paste_face

import headwise
from headwise.detection.proposals import ProposalNetwork

GPANO_XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"
GPano:ProjectionType="equirectangular"/></rdf:RDF></x:xmpmeta>"""


def detect_white_rectangles(image):
    _, _, statistics, _ = cv2.connectedComponentsWithStats((image[..., 0] > 128).astype(np.uint8))
    return statistics[1:, :4]


@pytest.fixture(scope="module")
def rectangle_estimator():
    return headwise.Estimator(detector=detect_white_rectangles)


@pytest.fixture(scope="module")
def two_people():
    image = paste_face(create_background(size=(640, 360)), (150, 160), 50)
    return paste_face(image, (480, 200), 120)


@given(st.integers(90, 230), st.integers(2, 90))
def test_head_is_reported_whole_exactly_if_its_centre_is_inside(rectangle_estimator, x, radius):
    image = np.zeros((240, 400, 3), np.uint8)
    image[120 - radius : 120 + radius, x - radius : x + radius] = 255
    heads = rectangle_estimator.with_region((160, 100, 500, 40)).estimate(image)
    expected = [[x - radius, 120 - radius, 2 * radius, 2 * radius]] if x >= 160 else []
    assert heads.xywh.tolist() == expected


def test_function_detector_receives_only_the_surroundings():
    shapes = []
    estimator = headwise.Estimator(
        detector=lambda image: shapes.append(image.shape), region="0,0,960,540"
    )
    estimator.estimate(np.zeros((1080, 1920), np.uint8))
    assert shapes == [(572, 992)]


@pytest.mark.parametrize(("region", "index"), [((0, 0, 320, 360), 0), ((465, 180, 100, 100), 1)])
def test_head_has_the_pose_and_position_that_it_has_without_region(two_people, region, index):
    estimator = headwise.Estimator(fov=90)
    all_heads = estimator.estimate(two_people)
    expected = all_heads[np.argsort(all_heads.xywh[:, 0])[index]]
    (head,) = estimator.with_region(region).estimate(two_people)
    np.testing.assert_allclose(head.xywh, expected.xywh, atol=4)
    np.testing.assert_allclose(head.angles, expected.angles, atol=2)
    np.testing.assert_allclose(head.position, expected.position, rtol=0.05, atol=10)


def test_tracked_head_is_reported_while_inside_with_its_whole_frame_position():
    images = [paste_face(create_background(), (60 + 6 * index, 110), 60) for index in range(30)]
    estimator = headwise.Estimator(fov=90)
    trackers = [
        headwise.Tracker(estimator.with_region(region)) for region in (None, (0, 0, 160, 240))
    ]
    for index, image in enumerate(images):
        (expected,), heads = (tracker.update(image, index / 25) for tracker in trackers)
        centre_x = expected.xywh[0] + expected.xywh[2] / 2
        if abs(centre_x - 160) > 3:
            assert len(heads) == (centre_x < 160)
        for head in heads:
            np.testing.assert_allclose(head.angles, expected.angles, atol=2)
            np.testing.assert_allclose(head.position, expected.position, rtol=0.05, atol=10)


def test_default_detector_searches_about_a_quarter_of_the_pixels(estimator, monkeypatch):
    pixel_counts = []

    def count_pixels(_, grey, min_logit):
        pixel_counts[-1] += grey.size
        return np.empty((0, 5))

    monkeypatch.setattr(ProposalNetwork, "find_peaks", count_pixels)
    for region in (None, (0, 0, 960, 540)):
        pixel_counts.append(0)
        estimator.with_region(region).estimate(np.zeros((1080, 1920), np.uint8))
    assert pixel_counts[0] / pixel_counts[1] == pytest.approx(4, rel=0.15)


def test_detector_keeps_its_own_video_search_with_a_region(estimator):
    for whole in (estimator, headwise.Estimator(detector="viola-jones")):
        search = whole.with_region((0, 0, 99, 99)).detector.create_search()
        assert type(search) is type(whole.detector.create_search())


def test_given_boxes_keep_their_results_but_table_rows_outside_are_empty(estimator, photo):
    boxes = [[75, 80, 50, 60], [200, 80, 50, 60]]
    assert len(estimator.with_region((0, 0, 160, 240)).estimate(create_background(), boxes)) == 2
    table = photo.with_name("t.csv")
    table.write_text("source,x,y,w,h\nphoto.png,75,80,50,60\nphoto.png,200,80,50,60")
    assert [len(frame.heads) for frame in headwise.estimate(table, region="0,0,160,240")] == [1, 0]


def test_region_outside_the_frame_is_an_error_that_names_the_source(photo):
    with pytest.raises(
        headwise.InputError, match=r"photo\.png: region 320,0,9,9 is outside the 320x240"
    ):
        list(headwise.estimate(photo, region=(320, 0, 9, 9)))


@given(st.integers(0, 399), st.integers(2, 24), st.booleans())
def test_panorama_has_one_whole_head_at_any_longitude(rectangle_estimator, x, radius, has_region):
    image = np.zeros((200, 400, 3), np.uint8)
    image[80:120, : 2 * radius] = 255
    estimator = rectangle_estimator.with_region((0, 50, 400, 100) if has_region else None)
    heads = estimator.estimate_panorama(np.roll(image, x - radius, axis=1))
    assert heads.xywh.tolist() == [[x - radius, 80, 2 * radius, 40]]


def test_head_on_the_seam_of_a_tagged_photo_has_one_row_and_a_whole_crop(tmp_path):
    # In both photos, the head has the same offset from the JPEG blocks and the detector's grid.
    image = paste_face(create_background(size=(640, 320)), (341, 150), 60)
    for name, shift in [("a.jpg", -336), ("control.jpg", -80)]:
        Image.fromarray(np.roll(image, shift, axis=1)).save(tmp_path / name, xmp=GPANO_XMP)
    frame, control = headwise.estimate(
        [tmp_path / "a.jpg", tmp_path / "control.jpg"], crops=tmp_path / "crops"
    )
    (head,), (expected,) = frame.heads, control.heads
    np.testing.assert_allclose(head.xywh, expected.xywh - np.array([256, 0, 0, 0]), atol=3)
    np.testing.assert_allclose(head.angles, expected.angles, atol=3)
    with Image.open(frame.crops[0]) as crop:
        assert crop.width == pytest.approx(crop.height, abs=2)
    (tmp_path / "t.csv").write_text(f"source,x,y,w,h\na.jpg,{','.join(map(str, head.xywh))}")
    (row_frame,) = headwise.estimate(tmp_path / "t.csv")
    np.testing.assert_allclose(row_frame.heads.angles[0], head.angles, atol=3)
