import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwise.detection.sweep import Sweep

BACKGROUND = np.full((700, 1270), 100, np.uint8)


def start_sweep(level=0):
    sweep = Sweep(BACKGROUND.shape, level)
    (window,) = sweep.select_windows(BACKGROUND, math.inf)
    return sweep, window.strips


def count_pixels(windows):
    return sum(strip.pixel_count for window in windows for strip in window.strips)


@pytest.mark.parametrize("frame_rate", [4, 10, 12, 25, 30, 60])
def test_sweep_covers_frame_in_time_to_confirm_track_within_500_ms(frame_rate):
    sweep, strips = start_sweep()
    last_index_by_strip = dict.fromkeys(strips, 0)
    for frame_index in range(1, 3 * frame_rate):
        last_index_by_strip.update(dict.fromkeys(sweep.select_strips(1 / frame_rate), frame_index))
        assert (frame_index + 1 - min(last_index_by_strip.values())) / frame_rate <= 0.5


def test_unchanged_frame_is_searched_in_full_on_every_eighth_pass():
    sweep, strips = start_sweep()
    total_pixels = sum(strip.pixel_count for strip in strips)
    fractions = [count_pixels(sweep.select_windows(BACKGROUND, 1)) / total_pixels for _ in range(8)]
    assert max(fractions[:7]) < 0.2
    assert fractions[7] == 1


@given(st.integers(0, 1), st.integers(0, 1200), st.integers(0, 660))
def test_new_16_px_object_lies_within_small_searched_window(level, left, top):
    sweep, _ = start_sweep(level)
    image, size = BACKGROUND.copy(), 16 << level
    image[top : top + size, left : left + size] = 180
    windows = sweep.select_windows(image, 1)
    window = next(window for window in windows if window.strips[0].level == level)
    assert np.count_nonzero(window.pixels == 180) == size**2
    assert window.pixels.size < image.size / 8
    window_left, window_top = window.origin
    assert window.pixels[top - window_top, left - window_left] == 180
