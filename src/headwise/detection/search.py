"""The interface between a detector and the tracker."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import Detections
from headwise.geometry.crops import Image

if TYPE_CHECKING:
    from headwise.detection.base import Detector

type Boxes = NDArray[np.float64]

SPARSE_INTERVAL_S = 0.22
"""Frames further apart than this are sparse: one says little about where a head is in the next."""


class FrameDetections(NamedTuple):
    """The heads detected in one frame, without duplicates.

    Attributes
    ----------
    detections : Detections
        Boxes and scores, and poses if the search computed them.
    is_confident : list of bool
        Whether each detection may start a track. The others can only continue one.
    """

    detections: Detections
    is_confident: list[bool]

    @classmethod
    def accept_all(cls, detections: Detections) -> FrameDetections:
        """Mark every detection as confident."""
        return cls(detections, [True] * len(detections.score))


class SearchStrategy(Protocol):
    """How one detector searches the consecutive frames of one video.

    Attributes
    ----------
    box_noise : float
        Standard deviation of a detected box's centre between frames, in box heights.
    unambiguous_score : float
        The score from which one detection suffices for an id when no next frame is near.
    may_reuse_poses : bool
        Whether a head whose pixels have not changed may keep its pose from a recent frame.
    """

    box_noise: float
    unambiguous_score: float
    may_reuse_poses: bool = False

    @property
    def body_boxes(self) -> Boxes | None:
        """The tracked upper bodies ``(n, 4)``, or None if the strategy tracks no bodies."""
        return None

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the height in pixels of the smallest face that can start a track, if known."""
        return None

    def detect(
        self, image: Image, predicted_xywh: Boxes, elapsed_s: float | None
    ) -> FrameDetections:
        """Detect the heads in the next frame.

        Parameters
        ----------
        image : ndarray
            The frame, uint8.
        predicted_xywh : ndarray of shape (n, 4)
            Where the tracker expects its heads.
        elapsed_s : float or None
            Seconds since the previous frame. None requests a search of the whole frame.

        Returns
        -------
        FrameDetections
        """
        ...


class FullFrameSearch(SearchStrategy):
    """Run a detector on the whole of every frame."""

    box_noise = 0.04
    # The scale of another detector's scores is unknown, so its own threshold is trusted.
    unambiguous_score = -np.inf

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the detector's own limit."""
        return self._detector.get_min_face(image_shape)

    def detect(
        self, image: Image, predicted_xywh: Boxes, elapsed_s: float | None
    ) -> FrameDetections:
        """Detect the heads in `image`, regardless of earlier frames."""
        return FrameDetections.accept_all(self._detector.detect(image))
