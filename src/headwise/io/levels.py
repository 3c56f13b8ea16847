"""The one rule that maps samples of any bit depth and range to 8 bits."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.geometry.crops import Image

_MAX_SAMPLE_COUNT = 20_000
# Samples that span less than the first fraction of their nominal range are stretched, and those
# that span more than the second are not. The gain varies continuously between the two, so that a
# video does not flicker.
_STRETCHED_FRACTION, _UNSTRETCHED_FRACTION = 0.25, 0.6
# The brightest 0.5% of the samples may widen the window by at most this factor.
_MAX_HIGHLIGHT_RATIO = 4


class Levels(NamedTuple):
    """The sample values that map to 0 and 255."""

    black: float
    white: float


def get_nominal_levels(bit_depth: int, limited_range: bool = False) -> Levels:
    """Return the levels that a format defines: its full range, or video's limited range."""
    if limited_range:
        return Levels(16 << (bit_depth - 8), 235 << (bit_depth - 8))
    return Levels(0, (1 << bit_depth) - 1)


def select_levels(samples: NDArray[Any], nominal: Levels | None) -> Levels:
    """Choose the levels for one frame.

    Sensors store 10 to 14 bits in 16-bit formats, and thermal cameras add an offset, without
    saying so. The levels therefore depend on the range that the frame uses, outliers excluded.

    Parameters
    ----------
    samples : ndarray of shape (height, width) or (height, width, channels)
    nominal : Levels or None
        The format's own levels; None if it defines none, as for floating-point samples.

    Returns
    -------
    Levels
        `nominal` for 8-bit samples and for a frame that uses most of its nominal range.
    """
    if nominal is not None and samples.dtype == np.uint8:
        return nominal
    low, high = _measure_range(samples)
    if nominal is None:
        return Levels(low, high if high > low else low + 1)
    nominal_width = nominal.white - nominal.black
    used_fraction = (high - low) / nominal_width
    if used_fraction >= _UNSTRETCHED_FRACTION:
        return nominal
    window_fraction = np.interp(
        used_fraction, [0, _STRETCHED_FRACTION, _UNSTRETCHED_FRACTION], [0, _STRETCHED_FRACTION, 1]
    )
    # A gain above one output level per sample value would only amplify noise.
    width = max(float(window_fraction) * nominal_width, 255)
    # Split the spare width as the nominal range is split, so that a flat white frame stays white.
    fraction_below = (low - nominal.black) / (nominal_width - (high - low))
    black = low - min(max(fraction_below, 0), 1) * (width - (high - low))
    return Levels(black, black + width)


def apply_levels(samples: NDArray[Any], levels: Levels) -> Image:
    """Map `samples` linearly to uint8, saturating outside `levels`."""
    if samples.dtype == np.uint8 and levels == (0, 255):
        return samples
    gain = 255 / (levels.white - levels.black)
    offset = -gain * levels.black
    # Unlike convertScaleAbs, this saturates negative results instead of reflecting them.
    return np.asarray(cv2.addWeighted(samples, gain, samples, 0, offset, dtype=cv2.CV_8U))


def convert_to_uint8(samples: NDArray[Any], nominal: Levels | None) -> Image:
    """Map one frame to uint8 with the levels that `select_levels` chooses."""
    return apply_levels(samples, select_levels(samples, nominal))


def _measure_range(samples: NDArray[Any]) -> tuple[float, float]:
    step = math.ceil(math.sqrt(samples.size / _MAX_SAMPLE_COUNT))
    values = np.sort(samples[::step, ::step], axis=None)
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 0.0
    # Dead and saturated pixels hold the extreme values, however many of them there are.
    interior = values[(values > values[0]) & (values < values[-1])]
    values = interior if len(interior) else values
    indices = [round(quantile * (len(values) - 1)) for quantile in (0.001, 0.995, 0.999)]
    low, bulk_high, high = values[indices].astype(float).tolist()
    if bulk_high > low:
        high = min(high, low + _MAX_HIGHLIGHT_RATIO * (bulk_high - low))
    return low, high
