"""The result of an evaluation, and the metrics derived from it."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads
from headwise.evaluation import metrics
from headwise.evaluation.label_checks import diagnose_labels
from headwise.evaluation.metrics import Angles, Errors
from headwise.geometry import wrap_degrees

_YAW_BIN_EDGES = (0, 15, 30, 45, 60, 75)
_REAR_YAW_BIN_EDGES = (105, 135)
_PITCH_BIN_EDGES = (-math.inf, -45, -30, -15, 0, 15, 30, 45)
_HEIGHT_BIN_EDGES = (0, 24, 32, 48, 96)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's estimate for each label. Arrays are NaN for a head that the detector missed.

    Attributes
    ----------
    labels : LabelledHeads
    boxes : {"detector", "labels"}
        The source of the boxes that the model was run on.
    estimated : ndarray, shape (n, 3)
        Yaw, pitch and roll in degrees.
    uncertainty : ndarray, shape (n,)
        The model's expected rotation error in degrees.
    xywh : ndarray, shape (n, 4)
        The detected or labelled box of each head.
    rotate : int
        The clockwise rotation, in degrees, that was applied to the images.
    """

    labels: LabelledHeads
    boxes: Literal["detector", "labels"]
    estimated: Angles
    uncertainty: NDArray[np.float64]
    xywh: NDArray[np.float64]
    rotate: int = 0

    @property
    def is_found(self) -> NDArray[np.bool_]:
        """Whether each head has an estimate."""
        return np.isfinite(self.estimated[:, 0])

    @property
    def missed(self) -> int:
        """The number of heads that the detector missed. No metric includes them."""
        return int((~self.is_found).sum())

    @property
    def angle_pairs(self) -> tuple[Angles, Angles]:
        """The estimated and the labelled angles of the heads that were found, from -180 to 180."""
        labelled = self.labels.angles[self.is_found]
        # Wrap only where needed: the arithmetic could move a label across a bin edge.
        labelled = np.where(np.abs(labelled) > 180, wrap_degrees(labelled), labelled)
        return self.estimated[self.is_found], labelled

    @property
    def geodesic_errors(self) -> NDArray[np.float64]:
        """Each head's rotation error in degrees."""
        errors = metrics.compute_geodesic_errors(self.estimated, self.labels.angles)
        return np.where(self.is_found, errors, np.nan)

    @property
    def errors(self) -> Errors:
        """The mean errors over all heads that were found."""
        return metrics.compute_errors(*self.angle_pairs)

    @property
    def by_yaw(self) -> dict[str, Errors]:
        """The errors by absolute labelled yaw. Rear bins exist only if a label is in one."""
        estimated, labelled = self.angle_pairs
        absolute_yaw = np.abs(labelled[:, 0])
        has_rear_heads = (absolute_yaw >= _REAR_YAW_BIN_EDGES[0]).any()
        edges = _YAW_BIN_EDGES + _REAR_YAW_BIN_EDGES if has_rear_heads else _YAW_BIN_EDGES
        return metrics.compute_binned_errors(estimated, labelled, absolute_yaw, edges)

    @property
    def by_pitch(self) -> dict[str, Errors]:
        """The errors by signed labelled pitch."""
        estimated, labelled = self.angle_pairs
        return metrics.compute_binned_errors(estimated, labelled, labelled[:, 1], _PITCH_BIN_EDGES)

    @property
    def by_size(self) -> dict[str, Errors]:
        """The errors by box height in pixels."""
        heights = self.xywh[self.is_found, 3]
        return metrics.compute_binned_errors(*self.angle_pairs, heights, _HEIGHT_BIN_EDGES)

    @property
    def direction_accuracy(self) -> dict[str, float]:
        """The fraction of heads in the correct direction class, for yaw, pitch and both."""
        return metrics.compute_direction_accuracy(*self.angle_pairs)

    @property
    def errors_in_300wlp(self) -> Errors | None:
        """The errors by the published protocol of AFLW2000 and BIWI, or None on other data."""
        if self.labels.scored_in_300wlp and self.is_found.any():
            return metrics.compute_300wlp_errors(*self.angle_pairs)
        return None

    @property
    def warnings(self) -> list[str]:
        """A message for each angle whose labels appear negated, swapped or in radians."""
        return diagnose_labels(*self.angle_pairs)

    def serialize(self) -> dict[str, Any]:
        """Return all metrics as the JSON data that `headwise evaluate` writes."""
        errors_in_300wlp = self.errors_in_300wlp
        return {
            "data": self.labels.name,
            "boxes": self.boxes,
            "labelled": len(self.labels),
            "missed": self.missed,
            "skipped": self.labels.skipped,
            **self.errors.serialize(),
            "by_yaw": _serialize_bins(self.by_yaw),
            "by_pitch": _serialize_bins(self.by_pitch),
            "by_size": _serialize_bins(self.by_size),
            "directions": self.direction_accuracy,
            "in_300wlp": errors_in_300wlp.serialize() if errors_in_300wlp else None,
            "missed_sources": [str(path) for path in self.labels.paths[~self.is_found]],
        }


def _serialize_bins(errors_by_bin: dict[str, Errors]) -> dict[str, Any]:
    return {name: errors.serialize() for name, errors in errors_by_bin.items()}
