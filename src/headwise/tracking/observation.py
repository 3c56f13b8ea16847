"""One detection, in the form that tracks consume."""

from typing import NamedTuple

from headwise.geometry import Detections
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box
from headwise.tracking.appearance import Appearance


class Observation(NamedTuple):
    """One detected head in one frame.

    Attributes
    ----------
    appearance : Appearance
    score : float
    is_confident : bool
        Whether the detection may start a track; otherwise it can only continue one for a while.
    pitch, uncertainty : float
        In degrees; 0 unless the detector estimated a pose.
    """

    appearance: Appearance
    score: float = 1.0
    is_confident: bool = True
    pitch: float = 0.0
    uncertainty: float = 0.0

    @property
    def box(self) -> Box:
        """The detected box."""
        return self.appearance.box


def extract_observations(
    image: Image, detections: Detections, min_score: float
) -> list[Observation]:
    """Convert the detections in `image` to observations, in order. A NaN score is confident."""
    xywh, scores, poses = detections
    pose_columns = (
        [] if poses is None else [poses.angles[:, 1].tolist(), poses.uncertainty.tolist()]
    )
    return [
        Observation(Appearance(image, Box.from_xywh(row)), score, not score < min_score, *pose)
        for row, score, *pose in zip(xywh.tolist(), scores.tolist(), *pose_columns, strict=True)
    ]
