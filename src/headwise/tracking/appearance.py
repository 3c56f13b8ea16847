"""Appearance features that distinguish a person from the others in one video.

This is not face recognition: the features describe hair, face and collar as they look under one
camera and light, at 16 samples per face height.
"""

import cmath
import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headwise.geometry.crops import Image, to_grey
from headwise.geometry.kalman import Box

type Features = NDArray[np.floating]

_PATCH_WIDTH, _PATCH_HEIGHT = 32, 40
_SAMPLES_PER_FACE = 16
# With samples this many pixels apart, rounding their positions is harmless and twice as fast.
_MIN_NEAREST_STEP = 1.5
# From the centre of the face down to the centre of the patch, in face heights.
_PATCH_OFFSET = 0.3
# The offset keeps the noise of near-black pixels from dominating their logarithms.
_LOG_INTENSITY = np.log(np.arange(256, dtype=np.float32) + 16)

# Texture is compared in six blocks: the left and right of the hair, the face and the collar.
_BLOCK_SHAPE = (12, 14)
_BLOCK_STEPS = (11, 12)
_MAX_SHIFT = 3
_CONTRAST_KERNEL = (7, 7)
_MIN_CONTRAST = 0.03
# The other blocks may be occluded, or changed by a rotation of the head.
_MATCHED_BLOCK_COUNT = 3
_TEXTURE_FLOOR = 0.003
_TONE_STRIP_COUNT = 10
_TONE_FLOOR = 0.02
_TONE_EXPONENT = 0.75
# Scales distances so that about 98% of pairs of different people in one room exceed 1.
_DISTANCE_UNIT = 0.040
# No pair of different people in the development data exceeded 0.94.
_UNCHANGED_CORRELATION = 0.97

_GALLERY_SIZE = 24
_GALLERY_INTERVAL_S = 0.25
# In box sizes: a detection this near the latest box may be the same head, badly localised.
_MAX_BOX_ERROR = 0.75
_ROLL_STEP_DEGREES = 10.0


def _create_window_indices() -> NDArray[np.intp]:
    """Index a flattened patch as ``(block, shift, pixel)``."""
    indices = np.arange(_PATCH_HEIGHT * _PATCH_WIDTH).reshape(_PATCH_HEIGHT, _PATCH_WIDTH)
    shift_count = 2 * _MAX_SHIFT + 1
    windows = sliding_window_view(indices, _BLOCK_SHAPE)
    shifted = sliding_window_view(windows, (shift_count, shift_count), axis=(0, 1))
    blocks = shifted[:: _BLOCK_STEPS[0], :: _BLOCK_STEPS[1]]
    return blocks.reshape(-1, math.prod(_BLOCK_SHAPE), shift_count**2).transpose(0, 2, 1).copy()


_WINDOW_INDICES = _create_window_indices()
_BLOCK_INDICES = _WINDOW_INDICES[:, _WINDOW_INDICES.shape[1] // 2].copy()


class Appearance:
    """A grey patch from the hair to the collar of one head. Features are computed on demand.

    Parameters
    ----------
    image : ndarray
        The frame, uint8.
    box : Box
        The face box.
    roll_degrees : float
        Clockwise rotation of the patch about the centre of `box`.
    """

    def __init__(self, image: Image, box: Box, roll_degrees: float = 0.0) -> None:
        self.box = box
        # Sampling at twice the resolution and halving reduces aliasing.
        step = cmath.rect(box.size / (2 * _SAMPLES_PER_FACE), math.radians(roll_degrees))
        face_centre = complex(_PATCH_WIDTH, _PATCH_HEIGHT - 2 * _SAMPLES_PER_FACE * _PATCH_OFFSET)
        origin = box.centre - step * face_centre
        interpolation = cv2.INTER_NEAREST if abs(step) >= _MIN_NEAREST_STEP else cv2.INTER_LINEAR
        samples = cv2.warpAffine(
            image,
            np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]]),
            (2 * _PATCH_WIDTH, 2 * _PATCH_HEIGHT),
            flags=interpolation | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        patch = cv2.resize(samples, (_PATCH_WIDTH, _PATCH_HEIGHT), interpolation=cv2.INTER_AREA)
        self.patch = to_grey(np.asarray(patch))
        mean, std = cv2.meanStdDev(self.patch)
        self._mean, self._std = mean.item(), std.item()

    def is_unchanged_from(self, other: Appearance) -> bool:
        """Test cheaply whether the patches are nearly equal, apart from brightness and contrast."""
        mean_square = cv2.norm(self.patch, other.patch, cv2.NORM_L2SQR) / self.patch.size
        # This is 2 * std * other_std * (1 - correlation).
        residual = mean_square - (self._mean - other._mean) ** 2 - (self._std - other._std) ** 2
        return residual <= 2 * self._std * other._std * (1 - _UNCHANGED_CORRELATION)

    @cached_property
    def tones(self) -> Features:
        """The sorted log intensities of each horizontal strip, which tolerate a change of yaw."""
        strips = _LOG_INTENSITY.take(self.patch[:, _MAX_SHIFT:-_MAX_SHIFT])
        tones = np.sort(strips.reshape(_TONE_STRIP_COUNT, -1)).ravel()
        return tones - tones.mean()

    @cached_property
    def texture(self) -> Features:
        """The high-pass filtered log intensities, normalised by their local contrast."""
        log_patch = _LOG_INTENSITY.take(self.patch)
        detail = log_patch - cv2.blur(log_patch, _CONTRAST_KERNEL)
        return detail / np.sqrt(cv2.blur(detail * detail, _CONTRAST_KERNEL) + _MIN_CONTRAST**2)

    @cached_property
    def blocks(self) -> Features:
        """The blocks of `texture` as unit vectors, shaped ``(block, pixel)``."""
        blocks = self.texture.take(_BLOCK_INDICES)
        return blocks / _compute_norms(blocks)


def _compute_norms(vectors: Features) -> Features:
    return np.sqrt(np.vecdot(vectors, vectors) + 1e-6)[..., None]


def compute_appearance_distance(
    appearance: Appearance, templates: Sequence[Appearance], uses_all_blocks: bool = False
) -> float:
    """Compute the distance from `appearance` to the most similar of `templates`.

    The distance is the product of a texture term and a tone term, so it is small if either
    matches well. Texture survives a change of light, and tones survive a rotation. Unless
    `uses_all_blocks`, only the best-matching blocks of texture count, which tolerates occlusion.

    Returns
    -------
    float
        0 for equal patches, and nearly always over 1 for different people.
    """
    windows = appearance.texture.take(_WINDOW_INDICES, mode="clip")
    template_blocks = np.array([template.blocks for template in templates]).transpose(1, 2, 0)
    correlations = (windows @ template_blocks / _compute_norms(windows)).max(axis=1)
    if not uses_all_blocks:
        correlations = np.sort(correlations, axis=0)[-_MATCHED_BLOCK_COUNT:]
    # In a geometric mean, an unchanged block outweighs an occluded one.
    block_distances = 1 + _TEXTURE_FLOOR - correlations
    texture_distances = block_distances.prod(axis=0) ** (1 / len(correlations))

    template_tones = np.array([template.tones for template in templates])
    tone_distances = np.abs(template_tones - appearance.tones).mean(axis=1)

    distances = texture_distances * (tone_distances + _TONE_FLOOR) ** _TONE_EXPONENT
    return float(distances.min()) / _DISTANCE_UNIT


class Gallery:
    """The appearances of one track: the latest, and samples from the last six seconds in view.

    Attributes
    ----------
    latest : Appearance
    latest_box : Box
        The box of `latest` in the coordinates of the current frame.
    """

    def __init__(self, appearance: Appearance) -> None:
        self.latest = appearance
        self.latest_box = appearance.box
        self._samples = deque([appearance], _GALLERY_SIZE)
        self._time_since_sample_s = 0.0

    def add(self, appearance: Appearance, elapsed_s: float) -> None:
        """Store an appearance observed `elapsed_s` seconds after the latest."""
        self.latest = appearance
        self.latest_box = appearance.box
        self._time_since_sample_s += elapsed_s
        if self._time_since_sample_s >= _GALLERY_INTERVAL_S:
            self._samples.append(appearance)
            self._time_since_sample_s = 0.0

    def compute_distance(
        self, image: Image, appearance: Appearance, latest_only: bool, uses_all_blocks: bool
    ) -> float:
        """Compute the distance to a head in `image`, under the best alignment tried."""
        templates = [self.latest] if latest_only else [self.latest, *self._samples]
        distance = math.inf
        for aligned in self._iter_alignments(image, appearance):
            aligned_distance = compute_appearance_distance(aligned, templates, uses_all_blocks)
            distance = min(distance, aligned_distance)
            # This is a match under any limit, so further alignments would only cost time.
            if distance < 0.5:
                break
        return distance

    def _iter_alignments(self, image: Image, appearance: Appearance) -> Iterator[Appearance]:
        yield appearance
        # A turning head moves its box but not its shoulders, and a detector's box may be off.
        offset = abs(appearance.box.centre - self.latest_box.centre)
        if offset < _MAX_BOX_ERROR * self.latest_box.size:
            yield Appearance(image, self.latest_box)
        yield Appearance(image, self.latest_box._replace(centre=appearance.box.centre))
        yield Appearance(image, appearance.box, roll_degrees=_ROLL_STEP_DEGREES)
        yield Appearance(image, appearance.box, roll_degrees=-_ROLL_STEP_DEGREES)


def extract_descriptors(image: Image, xywh: NDArray[np.float64]) -> NDArray[np.float32]:
    """Describe the hair, face and clothes of the person in each face box.

    Returns
    -------
    ndarray of shape (n, d)
        Quantiles of the log intensity in horizontal strips, less their mean. Compare descriptors by
        their mean absolute difference. Those of one person may be averaged.
    """
    tones = [Appearance(image, Box.from_xywh(row)).tones for row in xywh.tolist()]
    length = _PATCH_HEIGHT * (_PATCH_WIDTH - 2 * _MAX_SHIFT)
    return np.array(tones, np.float32).reshape(len(tones), length // 8, 8).mean(axis=2)
