"""Whole-frame changes: cuts, unlit frames and sudden increases of brightness."""

import enum

import cv2
import numpy as np

from headwise.geometry.crops import Image, to_grey

_THUMBNAIL_SIZE = (32, 24)
_SAMPLE_GRID_SIZE = (64, 48)
_BLANK_STD = 2.0
_UNLIT_BRIGHTNESS_RATIO = 0.5
# After this many consecutive dark frames, the light is dim rather than pulsed.
_MAX_UNLIT_FRAME_COUNT = 3
_CHANGED_INTENSITY = 12
_MIN_CHANGED_FRACTION = 0.45
_SAME_SCENE_CORRELATION = 0.65
_SAME_BORDER_CORRELATION = 0.97
_CENTRE = np.s_[5:-5, 7:-7]
_BORDERS = (np.s_[:, :8], np.s_[:, -8:], np.s_[:6], np.s_[-6:])


class SceneChange(enum.Enum):
    """How a frame relates to the lit frame before it."""

    NONE = enum.auto()
    UNLIT = enum.auto()
    """The frame is much darker, as between the pulses of an infrared illuminator."""
    BRIGHTER = enum.auto()
    """The frame is much brighter, so it may show heads that were not visible."""
    CUT = enum.auto()
    """Most of the frame changed in a way that no pan, light or occlusion explains."""


class SceneChangeDetector:
    """Classify consecutive frames by comparing their thumbnails, whatever their resolution."""

    def __init__(self) -> None:
        self._thumbnail: Image | None = None
        self._brightness = 0.0
        self._unlit_frame_count = 0

    def classify_frame(self, image: Image) -> SceneChange:
        """Compare `image` with the previous lit frame."""
        thumbnail = _create_thumbnail(image)
        mean, std = cv2.meanStdDev(thumbnail)
        brightness = mean.item()
        is_dark = brightness < _UNLIT_BRIGHTNESS_RATIO * self._brightness
        if is_dark and self._unlit_frame_count < _MAX_UNLIT_FRAME_COUNT:
            self._unlit_frame_count += 1
            return SceneChange.UNLIT

        is_brighter = _UNLIT_BRIGHTNESS_RATIO * brightness > self._brightness
        self._brightness = brightness
        self._unlit_frame_count = 0
        # A covered lens is no cut: the next scene is compared with the one before it.
        if std.item() >= _BLANK_STD:
            previous, self._thumbnail = self._thumbnail, thumbnail
            if previous is not None and _is_cut(previous, thumbnail):
                return SceneChange.CUT
        return SceneChange.BRIGHTER if is_brighter else SceneChange.NONE


def _create_thumbnail(image: Image) -> Image:
    samples = cv2.resize(image, _SAMPLE_GRID_SIZE, interpolation=cv2.INTER_NEAREST)
    grey_samples = to_grey(np.asarray(samples))
    return np.asarray(cv2.resize(grey_samples, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA))


def _is_cut(previous: Image, current: Image) -> bool:
    changed_count = np.count_nonzero(cv2.absdiff(previous, current) > _CHANGED_INTENSITY)
    if changed_count < _MIN_CHANGED_FRACTION * current.size:
        return False
    if _compute_best_correlation(previous, current[_CENTRE]) > _SAME_SCENE_CORRELATION:
        return False
    # If one border is unchanged, a large object has occluded the rest of the same scene.
    return all(
        _compute_best_correlation(previous[border], current[border]) < _SAME_BORDER_CORRELATION
        for border in _BORDERS
    )


def _compute_best_correlation(image: Image, template: Image) -> float:
    if template.std() < _BLANK_STD:
        return 0.0
    return float(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED).max())
