"""The default detector's later stages, and the logistic regression that scores all of them."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.detection.proposals import Proposals, select_distinct_boxes
from headwise.geometry import Poses, compute_box_centres
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.models import NetworkEnsemble
from headwise.models.network import Network, decode_poses
from headwise.models.sessions import WEIGHTS

# A proposal goes no further if the sum of its logits so far is below the stage's threshold. Few of
# those would be accepted.
_MIN_SUM_AFTER_VERIFIER = -1.5
_MIN_SUM_AFTER_MIRRORED_PASS = -2.0
_MAX_DUPLICATE_IOU = 0.6
# The networks' logits are informative only within this range.
_MAX_LOGIT = 9.0
_MIN_REAR_YAW = 105.0
# The region below a head, in its box sizes, in which clothes and necks are taken for faces.
_BODY_HALF_WIDTH, _BODY_TOP, _BODY_BOTTOM = 0.8, 0.4, 3.0
_MIN_BODY_SIZE = 0.75
_MIN_BODY_OWNER_LOGIT = 14.0
# A box is a cheek, chin or neck if another covers this fraction of it, with this much more logit.
_MIN_PART_COVERAGE, _MIN_PART_LOGIT_MARGIN = 0.25, 4.0
# A 640x480 image has this many positions for a 16-pixel head. Each further position is another
# chance of a false positive, so a head that is smaller relative to its image needs more evidence.
_REFERENCE_POSITION_COUNT = 1200
_POSITION_PENALTY = 0.6


class Evidence(NamedTuple):
    """The proposals that passed every stage: their boxes, poses, and `features` to score.

    The features are the logits of the proposal network, the verifier's two passes and the default
    model, whether the box lies on the body of a surer head, and a constant.
    """

    xywh: NDArray[np.float64]
    poses: Poses
    features: NDArray[np.float64]

    @property
    def is_rear(self) -> NDArray[np.bool_]:
        """Whether each head is seen from behind."""
        return np.abs(self.poses.angles[:, 0]) > _MIN_REAR_YAW


class Cascade:
    """Passes proposals through stages that reject the false ones and correct the boxes.

    The verifier is small and also sees the shoulders, so it rejects most false proposals. It then
    runs on the mirror image of each corrected box, which makes partly independent errors. The last
    stage is the default model, so the poses are those that it would give for the final boxes.
    """

    def __init__(
        self, model: NetworkEnsemble, verifier: Path = WEIGHTS / "verifier.onnx", threads: int = 1
    ) -> None:
        self._model = model
        self._verifier = Network(verifier, threads)

    def gather_evidence(self, image: Image, proposals: Proposals) -> Evidence:
        """Run the stages on `proposals`."""
        verified = self._verifier.run_on_boxes(image, proposals.xywh)
        logits = np.column_stack([proposals.logit, verified.head_logit])
        passes = logits.sum(axis=1) > _MIN_SUM_AFTER_VERIFIER
        logits, xywh = logits[passes], verified.take(passes).corrected_boxes

        mirrored = self._verifier.run_on_mirrored_crops(image, xywh)
        logits, xywh = np.column_stack([logits, mirrored.head_logit]), mirrored.corrected_boxes
        total = logits.sum(axis=1)
        # Proposals for one head have converged by now, and the last stage is the costliest.
        kept = select_distinct_boxes(xywh, total, _MAX_DUPLICATE_IOU)
        kept = kept[total[kept] > _MIN_SUM_AFTER_MIRRORED_PASS]
        logits, xywh = logits[kept], xywh[kept]

        output = self._model.run_with_correction(image, xywh)
        logits = np.column_stack([logits, output.head_logit]).clip(-_MAX_LOGIT, _MAX_LOGIT)
        is_on_body = _find_boxes_on_bodies(xywh, logits.sum(axis=1))
        features = np.column_stack([logits, is_on_body, np.ones(len(xywh))])
        return Evidence(xywh, decode_poses(output.outputs), features)


def _find_boxes_on_bodies(
    xywh: NDArray[np.float64], logit: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return whether each box is on the neck or chest of a head that has a higher `logit`."""
    is_on_body = np.zeros(len(xywh), bool)
    if len(xywh) < 2:
        return is_on_body
    centres, sizes = compute_box_centres(xywh), xywh[:, 2:].max(axis=1)
    for index in np.flatnonzero(logit > _MIN_BODY_OWNER_LOGIT):
        across, down = ((centres - centres[index]) / sizes[index]).T
        is_below = (np.abs(across) < _BODY_HALF_WIDTH) & (down > _BODY_TOP) & (down < _BODY_BOTTOM)
        is_on_body |= is_below & (sizes > _MIN_BODY_SIZE * sizes[index]) & (logit < logit[index])
    return is_on_body


def _find_head_parts(xywh: NDArray[np.float64], logit: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return whether each box partly covers a head that has a much higher `logit`.

    Such a box overlaps too little for non-maximum suppression, which must keep adjacent heads.
    """
    if len(xywh) < 2:
        return np.zeros(len(xywh), bool)
    coverage = compute_intersection_areas(xywh, xywh) / xywh[:, 2:].prod(axis=1, keepdims=True)
    is_weaker = logit[:, None] < logit - _MIN_PART_LOGIT_MARGIN
    return ((coverage > _MIN_PART_COVERAGE) & is_weaker).any(axis=1)


def compute_scores(evidence: Evidence, image_shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the confidence, from 0 to 1, that each box holds a head."""
    weights = _load_weights()[evidence.is_rear.astype(np.intp)]
    position_count = image_shape[0] * image_shape[1] / evidence.xywh[:, 2:].max(axis=1) ** 2
    excess = np.log(np.maximum(position_count / _REFERENCE_POSITION_COUNT, 1))
    logit = (evidence.features * weights).sum(axis=1) - _POSITION_PENALTY * excess
    logit[_find_head_parts(evidence.xywh, logit)] = -np.inf
    # The logistic function, without the start-up cost of importing `scipy.special`.
    return (1 + np.tanh(logit / 2)) / 2


@cache
def _load_weights() -> NDArray[np.float64]:
    """Load the weights for faces and for rear heads, which have separate false positive budgets."""
    calibration = json.loads((WEIGHTS / "calibration.json").read_bytes())
    return np.array([calibration["face"], calibration["rear"]])
