"""The interface and the settings that all detectors share."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Protocol, runtime_checkable

from headwise.checks import check_integer, check_number
from headwise.detection.search import SearchStrategy
from headwise.errors import UsageError
from headwise.geometry import Detections
from headwise.geometry.crops import Image
from headwise.models import PoseModel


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
