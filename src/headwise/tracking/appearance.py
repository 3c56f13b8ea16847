"""Appearance features that distinguish a person from the others in one video.

This is not face recognition: the features describe hair, face and clothes as they look under one
camera and light, at 16 samples per face height.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headwise.geometry.crops import Image, to_grey
from headwise.geometry.kalman import Box

type FloatArray = NDArray[np.floating]

# The patch is two faces wide, and reaches from the hair to the chest. The head is at its top.
_PATCH_SHAPE = (56, 32)
_HEAD_ROW_COUNT = 40
# The offset keeps the noise of near-black pixels from dominating their logarithms.
_LOG_INTENSITY = np.log(np.arange(256, dtype=np.float32) + 16)

_MAX_SHIFT = 3
_MIN_CONTRAST = 0.02
_TEXTURE_FLOOR, _TONE_FLOOR = 0.005, 0.02
# Scales distances so that about 99% of pairs of different people in one room exceed 1.
_DISTANCE_UNIT = 0.072
# No pair of different people in the development data exceeded 0.94.
_UNCHANGED_CORRELATION = 0.97


def _create_window_indices() -> NDArray[np.intp]:
    """Index the flattened head as ``(block, shift, pixel)``.

    The six blocks are the left and right of the hair, the face and the collar.
    """
    indices = np.arange(_HEAD_ROW_COUNT * _PATCH_SHAPE[1]).reshape(_HEAD_ROW_COUNT, -1)
    shift_count = 2 * _MAX_SHIFT + 1
    windows = sliding_window_view(indices, (12, 14))
    blocks = sliding_window_view(windows, (shift_count, shift_count), axis=(0, 1))[::11, ::12]
    return blocks.reshape(6, -1, shift_count**2).transpose(0, 2, 1).copy()


_WINDOW_INDICES = _create_window_indices()
_BLOCK_INDICES = _WINDOW_INDICES[:, _WINDOW_INDICES.shape[1] // 2].copy()


class Appearance:
    """A grey patch from the hair to the chest of one person. Features are computed on demand.

    Parameters
    ----------
    image : ndarray
        The frame, uint8.
    box : Box
        The face box.
    """

    def __init__(self, image: Image, box: Box) -> None:
        self.box = box
        height, width = _PATCH_SHAPE
        # Sampling at twice the resolution and halving reduces aliasing.
        step = box.size / width
        origin = box.centre - box.size * (1 + 1j)
        samples = cv2.warpAffine(
            image,
            np.array([[step, 0, origin.real], [0, step, origin.imag]]),
            (2 * width, 2 * height),
            # Rounding the positions of distant samples is harmless, and twice as fast.
            flags=(cv2.INTER_NEAREST if step > 1.5 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        patch = cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)
        self._patch = to_grey(np.asarray(patch))
        self._head = self._patch[:_HEAD_ROW_COUNT]
        mean, std = cv2.meanStdDev(self._head)
        self._mean, self._std = mean.item(), std.item()

    def is_unchanged_from(self, other: Appearance) -> bool:
        """Test cheaply whether the heads are nearly equal, apart from brightness and contrast."""
        mean_square = cv2.norm(self._head, other._head, cv2.NORM_L2SQR) / self._head.size
        # This is 2 * std * other_std * (1 - correlation).
        residual = mean_square - (self._mean - other._mean) ** 2 - (self._std - other._std) ** 2
        return residual <= 2 * self._std * other._std * (1 - _UNCHANGED_CORRELATION)

    @cached_property
    def tones(self) -> FloatArray:
        """The sorted log intensities of each strip of four rows, which tolerate a change of yaw."""
        strips = _LOG_INTENSITY.take(self._patch[:, _MAX_SHIFT:-_MAX_SHIFT])
        tones = np.sort(strips.reshape(len(strips) // 4, -1)).ravel()
        return tones - tones.mean()

    @cached_property
    def texture(self) -> FloatArray:
        """The head's high-pass filtered log intensities, normalised by their local contrast."""
        log_head = _LOG_INTENSITY.take(self._head)
        detail = log_head - cv2.blur(log_head, (5, 5))
        return detail / np.sqrt(cv2.blur(detail * detail, (7, 7)) + _MIN_CONTRAST**2)

    @cached_property
    def blocks(self) -> FloatArray:
        """The blocks of `texture` as unit vectors, shaped ``(block, pixel)``."""
        blocks = self.texture.take(_BLOCK_INDICES)
        return blocks / _compute_norms(blocks)

    def compute_distance(self, templates: Sequence[Appearance]) -> float:
        """Compute the distance to the most similar of `templates`.

        The distance is the product of a texture term and a tone term, so it is small if either
        matches well. Texture survives a change of light, and tones survive a rotation.

        Returns
        -------
        float
            0 for equal patches, and nearly always over 1 for different people.
        """
        if self.is_unchanged_from(templates[-1]):
            return 0.0
        windows = self.texture.take(_WINDOW_INDICES, mode="clip")
        template_blocks = np.array([template.blocks for template in templates]).transpose(1, 2, 0)
        correlations = (windows @ template_blocks / _compute_norms(windows)).max(axis=1)
        # In a geometric mean, an unchanged block outweighs an occluded one.
        texture_distances = (1 + _TEXTURE_FLOOR - correlations).prod(axis=0) ** (
            1 / len(correlations)
        )
        template_tones = np.array([template.tones for template in templates])
        tone_distances = np.abs(template_tones - self.tones).mean(axis=1) + _TONE_FLOOR
        return float((texture_distances * tone_distances**0.75).min()) / _DISTANCE_UNIT


def _compute_norms(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.vecdot(vectors, vectors) + 1e-6)[..., None]


def extract_descriptors(image: Image, xywh: NDArray[np.float64]) -> NDArray[np.float32]:
    """Describe the hair, face and clothes of the person in each face box.

    Returns
    -------
    ndarray of shape (n, d)
        Quantiles of the log intensity in horizontal strips, less their mean. Compare descriptors by
        their mean absolute difference. Those of one person may be averaged.
    """
    tones = [Appearance(image, Box.from_xywh(row)).tones for row in xywh.tolist()]
    length = _PATCH_SHAPE[0] * (_PATCH_SHAPE[1] - 2 * _MAX_SHIFT)
    return np.array(tones, np.float32).reshape(len(tones), length // 8, 8).mean(axis=2)
