import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from synthetic_images import create_background, paste_face, write_clip

import headwise
from headwise.export.colours import get_track_colour
from headwise.export.drawing import draw_heads

NO_HEADS = headwise.Heads.empty()


def detect_nothing(image):
    return None


def count_faces(estimator, image):
    """Count the heads that face the camera, at the image's own size and at two smaller ones."""
    images = [
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for scale in (1, 0.4, 0.15)
    ]
    return sum((np.abs(estimator.estimate(pixels).yaw) < 90).sum() for pixels in images)


@pytest.mark.accuracy
@pytest.mark.parametrize("face_height", [24, 60, 140, 240])
def test_missed_face_is_not_detected_in_the_overlay(tmp_path, estimator, face_height):
    image = paste_face(create_background(), (160, 120), face_height)
    Image.fromarray(image).save(tmp_path / "in.png")
    options = {"detector": detect_nothing, "overlay": tmp_path / "out.png", "anonymize": True}
    list(headwise.estimate(tmp_path / "in.png", **options))
    with Image.open(tmp_path / "out.png") as overlay:
        assert count_faces(estimator, image) > 0
        assert count_faces(estimator, np.asarray(overlay)) == 0


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([(), (3,), (4,)]))
def test_background_has_at_most_eight_cells_along_its_short_side(height, width, channels):
    image = np.random.default_rng(0).integers(0, 256, (height, width, *channels), np.uint8)
    mosaic = draw_heads(image, NO_HEADS, anonymize=True)
    assert mosaic.shape == (height, width, 3)
    lines = mosaic if height <= width else mosaic.swapaxes(0, 1)
    assert (lines[1:] != lines[:-1]).any(axis=(1, 2)).sum() < 8


def test_dark_features_of_a_close_up_leave_no_trace():
    skin = np.full((240, 320), 200, np.uint8)
    face = skin.copy()
    face[70:90, 90:120] = face[70:90, 210:240] = face[160:175, 110:210] = 0
    mosaics = [draw_heads(image, NO_HEADS, anonymize=True) for image in (skin, face)]
    np.testing.assert_array_equal(*mosaics)


def test_detected_head_is_covered_under_its_drawing(heads):
    dark, light = (
        draw_heads(np.full((240, 320), level, np.uint8), heads, anonymize=True)
        for level in (0, 255)
    )
    x, y, width, height = heads.xywh[1].astype(int)
    box = slice(y, y + height), slice(x, x + width)
    np.testing.assert_array_equal(dark[box], light[box])
    assert tuple(light[150, 100]) == get_track_colour(5)


def test_overlays_hold_no_metadata_of_their_sources(tmp_path):
    def add_title(stream):
        stream.container.metadata["title"] = stream.metadata["handler_name"] = "Anna Smith"

    image, exif = create_background(), Image.Exif()
    exif[0x013B] = "Anna Smith"
    Image.fromarray(image).save(tmp_path / "a.jpg", exif=exif, comment="Anna Smith")
    sources = [tmp_path / "a.jpg", write_clip(tmp_path / "b.mp4", [image] * 2, prepare=add_title)]
    list(headwise.estimate(sources, overlay=tmp_path / "drawn", anonymize=True))
    for source in sources:
        assert b"Anna Smith" in source.read_bytes()
        assert b"Anna Smith" not in (tmp_path / "drawn" / source.name).read_bytes()
    with av.open(tmp_path / "drawn" / "b.mp4") as overlay:
        frame = next(overlay.decode()).to_ndarray(format="rgb24")
    assert np.abs(frame.astype(int) - draw_heads(image, NO_HEADS, anonymize=True)).mean() < 4
