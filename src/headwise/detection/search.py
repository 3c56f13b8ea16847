"""The search strategy of a detector that has no faster way to search a video."""

from headwise.detection.base import Detector, SearchStrategy
from headwise.geometry import Detections
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box


class FullFrameSearch(SearchStrategy):
    """Run a detector on the whole of every frame, and trust its own score threshold."""

    box_noise = 0.04

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def get_min_face(self, image_shape: tuple[int, ...]) -> float | None:
        """Return the detector's own limit."""
        return self._detector.get_min_face(image_shape)

    def detect(
        self, image: Image, predicted_boxes: list[Box], elapsed_s: float | None
    ) -> Detections:
        """Detect the heads in `image`, regardless of earlier frames."""
        return self._detector.detect(image)
