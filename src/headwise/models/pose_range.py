"""The range of poses that a model was trained on, outside which it falls back to the default."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import Poses, wrap_degrees

UNCERTAINTY_SLOPE = 0.35
"""Degrees of uncertainty that are added for each degree outside the range."""
MIRRORED_COLUMNS = np.array([True, False, True, False])
"""The coordinates whose sign a mirror image changes."""


class PoseRange(NamedTuple):
    """Bounds on a pose network's yaw, pitch, roll and uncertainty, in degrees.

    The network locates a head, because a trained model's own angles saturate at the edge of its
    labels. The bound on uncertainty excludes heads without a face. The field names are keys in
    model files.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    ramp_widths: NDArray[np.float64]
    """The distance beyond each bound at which only the default model applies."""
    is_mirrored: bool
    """Whether the bounds apply to absolute yaw and roll, so that they can exclude frontal heads."""
    offset: NDArray[np.float64]
    """Added to the default model's angles, if the labels have another zero pose."""
    fallback_error: float
    """The mean rotation error of those angles on the labels."""

    def compute_excess(self, network_poses: Poses) -> NDArray[np.float64]:
        """Return by how many degrees each coordinate ``(n, 4)`` is out of range, or 0."""
        coordinates = compute_coordinates(network_poses, self.is_mirrored)
        return np.abs(coordinates - np.clip(coordinates, self.lower, self.upper))

    def blend_poses(self, trained: Poses, default: Poses, excess: NDArray[np.float64]) -> Poses:
        """Move the `trained` poses towards the `default` ones, and raise their uncertainty."""
        weight = np.minimum(np.linalg.norm(excess / self.ramp_widths, axis=1), 1)
        difference = wrap_degrees(default.angles + self.offset - trained.angles)
        added_error = np.hypot(
            weight * np.maximum(default.uncertainty, self.fallback_error),
            UNCERTAINTY_SLOPE * np.linalg.norm(excess, axis=1),
        )
        return Poses(
            wrap_degrees(trained.angles + weight[:, None] * difference),
            np.hypot(trained.uncertainty, added_error),
            trained.measurement_std + weight * (default.measurement_std - trained.measurement_std),
        )


def compute_coordinates(poses: Poses, is_mirrored: bool) -> NDArray[np.float64]:
    """Return the values ``(n, 4)`` that a `PoseRange` bounds."""
    coordinates = np.column_stack([poses.angles, poses.uncertainty])
    return np.where(MIRRORED_COLUMNS & is_mirrored, np.abs(coordinates), coordinates)
