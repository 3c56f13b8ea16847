"""The interfaces and the settings that all detectors share."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from headwise.checks import check_integer, check_number
from headwise.errors import UsageError
from headwise.geometry import Detections
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box
from headwise.models import PoseModel

type Boxes = NDArray[np.float64]

MAX_SHORT_GAP_S = 0.22
"""After a longer time, a head's last detection no longer shows its position and appearance."""


@dataclass(frozen=True)
class DetectorConfig:
    """The validated settings of a detector; `Estimator` describes them."""

    threads: int = 1
    min_face: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        check_integer("threads", self.threads, 1)
        if self.min_score is not None:
            check_number("min_score", self.min_score, 0, 1)
        min_face = self.min_face
        if min_face is not None and not (isinstance(min_face, Real) and 0 < min_face < math.inf):
            raise UsageError(f"min_face must be a positive number of pixels; got {min_face!r}")


DEFAULT_CONFIG = DetectorConfig()


@runtime_checkable
class Detector(Protocol):
    """Finds face boxes, from hairline to chin."""

    @property
    def needs_colour(self) -> bool:
        """Whether images should be decoded as RGB; grey is faster."""
        ...

    @property
    def pose_model(self) -> PoseModel | None:
        """The model whose poses this detector's detections can carry, if any."""
        ...

    def detect(self, image: Image) -> Detections:
        """Find the faces in a validated image."""
        ...

    def create_search(self) -> SearchStrategy:
        """Create the search strategy for one video."""
        ...

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the height in pixels of the smallest face that `detect` searches for, if known."""
        ...


class SearchStrategy(Protocol):
    """How one detector searches the consecutive frames of one video.

    Attributes
    ----------
    box_noise : float
        Standard deviation of a detected box's centre between frames, in box heights.
    min_score : float
        The score from which a detection is confident. Any other can only continue a track.
    unambiguous_score : float
        The score from which one detection suffices for an id when no next frame is near.
    may_reuse_poses : bool
        Whether a head whose pixels have not changed may keep its pose from a recent frame.
    """

    box_noise: float
    min_score: float = -math.inf
    unambiguous_score: float = -math.inf
    may_reuse_poses: bool = False

    @property
    def body_boxes(self) -> Boxes | None:
        """The tracked upper bodies ``(n, 4)``, or None if the strategy tracks no bodies."""
        return None

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the height in pixels of the smallest face that can start a track, if known."""
        return None

    def detect(
        self, image: Image, predicted_boxes: list[Box], elapsed_s: float | None
    ) -> Detections:
        """Detect the heads in the next frame.

        Parameters
        ----------
        image : ndarray
            The frame, uint8.
        predicted_boxes : list of Box
            Where the tracker expects its heads.
        elapsed_s : float or None
            Seconds since the previous frame. None requests a search of the whole frame.

        Returns
        -------
        Detections
            One for each head, with poses if the search computed them.
        """
        ...
