"""The interface that every pose model implements."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import BoxTransform, Poses
from headwise.geometry.crops import Image

LABEL_ERROR = 5.9
"""The mean rotation error, in degrees, of the labels that the bundled models were trained on."""


class PoseModel(Protocol):
    """Estimates head rotations in given boxes."""

    box_style: BoxTransform
    """The mapping from a detector's boxes to the boxes that the model was trained on."""

    def predict(self, image: Image, xywh: NDArray[np.float64]) -> Poses:
        """Estimate the pose in each box of `xywh` (n, 4), with `box_style` already applied."""
        ...
