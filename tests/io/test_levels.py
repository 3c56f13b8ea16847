"""One rule maps deep samples to 8 bits, in images, stacks and video."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numbered_clips import read_all
from synthetic_images import create_walking_frames, write_clip

from headwise.io.levels import convert_to_uint8, get_nominal_levels

GREY = cv2.normalize(
    cv2.cvtColor(create_walking_frames()[0], cv2.COLOR_RGB2GRAY), None, 0, 255, cv2.NORM_MINMAX
).astype(np.uint16)
NOMINAL_16_BIT = get_nominal_levels(16)


def assert_resembles_grey(pixels, mask=...):
    """The contrast may differ, since the rule clips the extreme 0.1% of the samples."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    assert np.corrcoef(grey[mask].ravel(), GREY[mask].ravel())[0, 1] > 0.995
    assert 0.9 < grey[mask].std() / GREY[mask].std() < 1.3


@given(st.integers(8, 14), st.integers(0, 40_000))
def test_any_bit_depth_and_offset_is_stretched(bit_depth, offset):
    assert_resembles_grey(convert_to_uint8((GREY << (bit_depth - 8)) + offset, NOMINAL_16_BIT))


@pytest.mark.parametrize(
    "glint",
    [np.full((7, 7), 65535), np.full((40, 40), 65535), np.linspace(20e3, 65535, 49).reshape(7, 7)],
    ids=["few", "many", "bloom"],
)
def test_glints_do_not_darken_the_image(glint):
    samples = GREY * 4
    samples[: len(glint), : len(glint)] = glint
    assert_resembles_grey(convert_to_uint8(samples, NOMINAL_16_BIT), np.s_[40:])


def test_full_range_samples_equal_their_8_bit_version():
    np.testing.assert_array_equal(convert_to_uint8(GREY * 257, NOMINAL_16_BIT), GREY)


def test_gain_is_continuous_in_exposure():
    exposures = np.geomspace(20, 257, 200)
    frames = (np.uint16(GREY * exposure) for exposure in exposures)
    means = [convert_to_uint8(frame, NOMINAL_16_BIT).mean() for frame in frames]
    assert np.abs(np.diff(means)).max() < 4


@pytest.mark.parametrize(("value", "expected"), [(64, 0), (940, 255), (0, 0), (1023, 255)])
def test_flat_frame_keeps_its_brightness(value, expected):
    samples = np.full((8, 8), value, np.uint16)
    assert (convert_to_uint8(samples, get_nominal_levels(10, limited_range=True)) == expected).all()


def test_floating_point_samples_may_be_nan_or_infinite():
    samples = np.float32(GREY / 255)
    samples[0, :3] = np.nan, np.inf, -np.inf
    assert_resembles_grey(convert_to_uint8(samples, None), np.s_[1:])


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("pix_fmt", ["gray16le", "gbrp16le", "yuv444p16le"])
def test_10_bit_data_in_16_bit_video(tmp_path, pix_fmt, colour):
    path = write_clip(tmp_path / "a.mkv", [np.dstack([GREY * 4] * 3)] * 2, None, "ffv1", pix_fmt)
    assert_resembles_grey(read_all(path, colour)[0][1].pixels)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_every_page_of_deep_stack_matches_single_image(tmp_path, channel_count):
    samples = np.dstack([GREY * 4] * channel_count)
    cv2.imwrite(tmp_path / "image.png", samples)
    cv2.imwritemulti(tmp_path / "stack.tif", [samples[::-1], samples, samples])
    (image,), (_, second_page, _) = (
        read_all(tmp_path / name)[0] for name in ("image.png", "stack.tif")
    )
    assert_resembles_grey(image.pixels)
    np.testing.assert_array_equal(second_page.pixels, image.pixels)
