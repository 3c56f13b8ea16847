"""The pixels of a head, to test whether they have changed and to find them in a later frame."""

from typing import NamedTuple

import cv2
import numpy as np

from headwise.geometry.crops import Image, to_grey
from headwise.geometry.kalman import Box

_SAMPLE_COUNT = 30
# The mean absolute change of a face's pixels, relative to their standard deviation. Below this,
# consecutive estimates of its pose differ by about the network's own jitter.
_MAX_PIXEL_CHANGE = 0.08
_MIN_CORRELATION = 0.75
# A template is replaced only below this correlation, because each replacement adds drift.
_REPLACEMENT_CORRELATION = 0.9
# The mean change of the sorted log intensities from which a template has slid off its head.
_MAX_TONE_DISTANCE = 0.22


class Template(NamedTuple):
    """A head's box and its grey pixels.

    Attributes
    ----------
    box : Box
    samples : ndarray
        The pixels that are searched for.
    detected_samples : ndarray
        The pixels of the last frame in which a detector found the head.
    """

    box: Box
    samples: Image
    detected_samples: Image

    @classmethod
    def extract(cls, image: Image, box: Box) -> Template:
        """Create the template of a detected head."""
        samples = _sample_square(image, box)
        return cls(box, samples, samples)

    def is_unchanged(self, image: Image) -> bool:
        """Test whether `image` has nearly the same pixels in `box`."""
        difference = cv2.norm(_sample_square(image, self.box), self.samples, cv2.NORM_L1)
        std = cv2.meanStdDev(self.samples)[1].item()
        return bool(difference < _MAX_PIXEL_CHANGE * std * self.samples.size)

    def locate(self, image: Image, centre: complex) -> Template | None:
        """Return this template at its position in `image`, if that is near `centre`."""
        margin = _SAMPLE_COUNT // 3
        surroundings = _sample_square(image, self.box._replace(centre=centre), margin)
        correlations = cv2.matchTemplate(surroundings, self.samples, cv2.TM_CCOEFF_NORMED)
        _, correlation, _, (column, row) = cv2.minMaxLoc(correlations)
        samples = surroundings[row : row + _SAMPLE_COUNT, column : column + _SAMPLE_COUNT]
        # The offset keeps the noise of near-black pixels from dominating their logarithms.
        tones = np.log(np.sort([samples.ravel(), self.detected_samples.ravel()]) + 16.0)
        if correlation < _MIN_CORRELATION or np.ptp(tones, axis=0).mean() > _MAX_TONE_DISTANCE:
            return None
        centre += complex(column - margin, row - margin) * self.box.size / _SAMPLE_COUNT
        # Beyond the image, the samples only repeat its border.
        if not (0 <= centre.real < image.shape[1] and 0 <= centre.imag < image.shape[0]):
            return None
        return Template(
            self.box._replace(centre=centre),
            self.samples if correlation > _REPLACEMENT_CORRELATION else samples,
            self.detected_samples,
        )


def _sample_square(image: Image, box: Box, margin: int = 0) -> Image:
    """Sample the grey square round `box`, with `margin` more samples on each side."""
    side = _SAMPLE_COUNT + 2 * margin
    step = box.size / _SAMPLE_COUNT
    origin = box.centre - step * (side - 1) / 2 * (1 + 1j)
    transform = np.array([[step, 0, origin.real], [0, step, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    samples = cv2.warpAffine(image, transform, (side, side), None, flags, cv2.BORDER_REPLICATE)
    return to_grey(np.asarray(samples))
