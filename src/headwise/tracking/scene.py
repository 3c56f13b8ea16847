"""Whole-frame changes: cuts, pans, unlit frames and sudden increases of brightness."""

import enum

import cv2
import numpy as np

from headwise.geometry.crops import Image, halve_image, to_grey

_GRID_SIZE = (64, 48)
# The part of a thumbnail, at half that size, that a pan is expected to keep in view.
_CENTRE = np.s_[5:-5, 7:-7]
# Differences of intensity up to this are noise.
_NOISE_INTENSITY = 2
# After this many consecutive dark frames, the light is dim rather than pulsed.
_MAX_UNLIT_FRAME_COUNT = 3
# The mean change of intensity from which a frame may be a pan, and from twice which a cut.
_MIN_CHANGE = 8.0
_MIN_PAN_CORRELATION = 0.65
_MIN_GRADIENT_AGREEMENT = 0.6


class SceneChange(enum.Enum):
    """How a frame relates to the lit frame before it."""

    NONE = enum.auto()
    UNLIT = enum.auto()
    """The frame is under half as bright, as between the pulses of an infrared illuminator."""
    BRIGHTER = enum.auto()
    """The frame is over twice as bright, so it may show heads that were not visible."""
    CUT = enum.auto()
    """The frame changed in a way that no pan, light or occlusion explains."""


class SceneChangeDetector:
    """Classify consecutive frames by comparing a grid of their pixels, whatever their resolution.

    Attributes
    ----------
    shift : complex
        How many pixels a pan moved the scene in the last frame, or 0.
    """

    def __init__(self) -> None:
        self.shift = 0j
        self._samples: Image | None = None
        self._brightness = 0.0
        self._unlit_frame_count = 0

    def classify_frame(self, image: Image) -> SceneChange:
        """Compare `image` with the previous lit frame."""
        self.shift = 0j
        samples = to_grey(
            np.asarray(cv2.resize(image, _GRID_SIZE, interpolation=cv2.INTER_NEAREST))
        )
        mean, std = cv2.meanStdDev(samples)
        brightness = mean.item()
        if 2 * brightness < self._brightness and self._unlit_frame_count < _MAX_UNLIT_FRAME_COUNT:
            self._unlit_frame_count += 1
            return SceneChange.UNLIT

        is_brighter = brightness > 2 * self._brightness
        self._brightness = brightness
        self._unlit_frame_count = 0
        # A covered lens is no cut: the next scene is compared with the one before it.
        if std.item() > _NOISE_INTENSITY:
            previous, self._samples = self._samples, samples
            shift = 0j if previous is None else _estimate_shift(previous, samples)
            if shift is None:
                return SceneChange.CUT
            if shift:
                x_step, y_step = np.divide(image.shape[1::-1], _GRID_SIZE)
                self.shift = complex(shift.real * x_step, shift.imag * y_step)
        return SceneChange.BRIGHTER if is_brighter else SceneChange.NONE


def _estimate_shift(previous: Image, current: Image) -> complex | None:
    """Return the translation from one grid of samples to the next, or None if there is a cut."""
    change = cv2.norm(previous, current, cv2.NORM_L1) / current.size
    if change < _MIN_CHANGE:
        return 0j
    template = halve_image(current)[_CENTRE]
    if template.std() > _NOISE_INTENSITY:
        correlations = cv2.matchTemplate(halve_image(previous), template, cv2.TM_CCOEFF_NORMED)
        _, correlation, _, (column, row) = cv2.minMaxLoc(correlations)
        if correlation > _MIN_PAN_CORRELATION:
            return 2 * complex(_CENTRE[1].start - column, _CENTRE[0].start - row)
    is_cut = change > 2 * _MIN_CHANGE and not _have_same_detail(previous, current)
    return None if is_cut else 0j


def _have_same_detail(previous: Image, current: Image) -> bool:
    """Test whether the gradients' signs agree, as they mostly do under shadows or an occlusion."""
    both = np.array([previous, current], np.int16)
    gradients = np.hstack([np.diff(both, axis=axis).reshape(2, -1) for axis in (1, 2)])
    agreement = (np.sign(gradients) * (np.abs(gradients) > _NOISE_INTENSITY)).prod(axis=0)
    return bool(agreement.sum() > _MIN_GRADIENT_AGREEMENT * np.count_nonzero(agreement))
