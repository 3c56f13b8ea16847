import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from headwise import InputError
from headwise.geometry import CropSpec, crop_faces, parse_box_array, parse_image

positions, sides = st.floats(-500, 500), st.floats(0.01, 3000)

# For each EXIF orientation, how a camera stores an upright image.
STORED_LAYOUTS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).T,
    8: lambda pixels: np.rot90(pixels, -1),
}


@pytest.mark.parametrize("side", [12.5, 40, 150])
def test_crop_samples_the_expected_positions(side):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    (crop,) = crop_faces(ramp, parse_box_array([50.3, 40, side, side]), CropSpec(16, 1))
    np.testing.assert_allclose(crop[8], 50.3 + (np.arange(16) + 0.5) * side / 16 - 0.5, atol=1.5)


def test_crop_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (1000, 500))
    assert np.ptp(crop_faces(stripes, parse_box_array([100, 100, 777, 777]), CropSpec(32, 1))) < 5


@given(st.tuples(positions, positions, sides, sides), st.integers(1, 40), st.integers(1, 40))
def test_any_box_in_uniform_image_gives_uniform_crop(box, height, width):
    crops = crop_faces(
        np.full((height, width, 3), 77, np.uint8), parse_box_array(box), CropSpec(8, 1.1)
    )
    np.testing.assert_array_equal(crops, np.full((1, 8, 8), 77))


@pytest.mark.parametrize("image_format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED_LAYOUTS)
def test_pillow_image_is_made_upright_exactly_once(orientation, image_format):
    upright = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(STORED_LAYOUTS[orientation](upright)).convert("RGB")
    stored.save(file, image_format, exif=exif, lossless=True)
    with Image.open(file) as image:
        for _ in range(2):
            np.testing.assert_array_equal(parse_image(image)[..., 0], upright)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((9, 9)), "uint8, 0 to 255; got float64"),
        (np.zeros((3, 9, 9), np.uint8), r"got shape \(3, 9, 9\)"),
        (np.zeros((0, 9), np.uint8), r"got shape \(0, 9\)"),
        (np.zeros(9, np.uint8), r"got shape \(9,\)"),
        (None, "got object"),
        ("photo.jpg", r"call headwise.estimate\('photo.jpg'\)"),
    ],
)
def test_invalid_images_are_rejected(image, message):
    with pytest.raises(InputError, match=message):
        parse_image(image)
