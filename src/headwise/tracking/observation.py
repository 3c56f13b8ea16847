"""One detection, in the form that tracks consume."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from headwise.detection.search import FrameDetections
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box
from headwise.geometry.rotations import convert_angles_to_quaternion
from headwise.tracking.appearance import Appearance

# The difference between two estimates of one pose, relative to their uncertainty.
_NOISE_PER_UNCERTAINTY = 0.75


class Observation(NamedTuple):
    """One detected head in one frame.

    Attributes
    ----------
    appearance : Appearance
    score : float
    is_confident : bool
        Whether the detection may start a track; otherwise it can only continue one for a while.
    angles : sequence of float or None
        Yaw, pitch and roll, if the detector estimated them.
    uncertainty : float
        Their expected error in degrees; 0 without angles.
    """

    appearance: Appearance
    score: float = 1.0
    is_confident: bool = True
    angles: Sequence[float] | None = None
    uncertainty: float = 0.0

    @property
    def box(self) -> Box:
        """The detected box."""
        return self.appearance.box

    def compute_rotation_from(self, other: Observation) -> float:
        """Compute the degrees of rotation that the poses' uncertainty cannot explain."""
        if self.angles is None or other.angles is None:
            return 0.0
        quaternion = convert_angles_to_quaternion(*self.angles)
        other_quaternion = convert_angles_to_quaternion(*other.angles)
        cosine = min(abs(math.sumprod(quaternion, other_quaternion)), 1.0)
        rotation = 2 * math.degrees(math.acos(cosine))
        return max(
            rotation - _NOISE_PER_UNCERTAINTY * min(self.uncertainty, other.uncertainty), 0.0
        )


def extract_observations(image: Image, frame: FrameDetections) -> list[Observation]:
    """Convert the detections in `image` to observations, in order."""
    xywh, score, poses = frame.detections
    appearances = [Appearance(image, Box.from_xywh(row)) for row in xywh.tolist()]
    columns: list[list[Any]] = [appearances, score.tolist(), frame.is_confident]
    if poses is not None:
        columns += [poses.angles.tolist(), poses.uncertainty.tolist()]
    return [Observation(*fields) for fields in zip(*columns, strict=True)]
