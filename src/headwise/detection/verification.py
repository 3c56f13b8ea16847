"""The default detector's later stages, and the logistic regression that scores all of them."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.detection.proposals import Proposals, select_distinct_boxes
from headwise.geometry import Poses, compute_box_centres, create_boxes
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.models import NetworkEnsemble
from headwise.models.network import Network, decode_poses
from headwise.models.sessions import WEIGHTS

FEATURE_NAMES = (
    "proposal_logit",
    "verifier_logit",
    "mirrored_logit",
    "model_logit",
    "close_up",
    "close_up_model_logit",
    "close_up_log_uncertainty",
    "head_coverage",
    "body_coverage",
    "crowd",
    "search_excess",
    "rear",
    "bias",
)
"""The features of the score, which are the keys of its weights in `calibration.json`."""

# A proposal goes no further if the sum of its logits so far is below this.
_MIN_LOGIT_SUM = -2.0
# A box of over this fraction of the image's shorter side is a close-up. The verifier is least
# reliable there, because it sees no shoulders. An image has few such proposals, so all go on.
_CLOSE_UP_FRACTION = 0.2
_MAX_CLOSE_UP_COVERAGE = 0.1
_MAX_DUPLICATE_IOU = 0.6
# The networks' logits are informative only within this range.
_MAX_LOGIT = 9.0
# A box counts as a head for the others' features to the degree that its mean logit exceeds this.
_NEIGHBOUR_LOGIT = 1.5
# The region below a head in which clothes are taken for faces: its offset and size in box sizes.
_BODY_OFFSET, _BODY_SIZE = (0, 1.7), (2, 2.4)
# A 640x480 image has this many positions for a 16-pixel head.
_REFERENCE_POSITION_COUNT = 1200


class Candidates(NamedTuple):
    """The proposals that passed every stage, with their poses and their `FEATURE_NAMES`."""

    xywh: NDArray[np.float64]
    poses: Poses
    features: NDArray[np.float64]


class ProposalVerifier:
    """Passes proposals through stages that reject the false ones and correct the boxes.

    The verifier is small and also sees the shoulders, so it rejects most false proposals. It then
    runs on the mirror image of each corrected box, which makes partly independent errors. The last
    stage is the default model, so the poses are those that it would give for the final boxes.
    """

    def __init__(
        self, model: NetworkEnsemble, verifier: Path = WEIGHTS / "verifier.onnx", threads: int = 1
    ) -> None:
        self._model = model
        self.network = Network(verifier, threads)

    def evaluate(self, image: Image, proposals: Proposals) -> Candidates:
        """Run the stages on `proposals`."""
        verified = self.network.run_on_boxes(image, proposals.xywh)
        logits = np.column_stack([proposals.logit, verified.head_logit])
        is_close_up = _measure_close_up(proposals.xywh, image.shape) > 0
        passes = is_close_up | (logits.sum(axis=1) > _MIN_LOGIT_SUM)
        logits, xywh = logits[passes], verified.take(passes).corrected_boxes

        mirrored = self.network.run_on_mirrored_crops(image, xywh)
        logits, xywh = np.column_stack([logits, mirrored.head_logit]), mirrored.corrected_boxes
        total = logits.sum(axis=1)
        # Proposals for one head have converged by now, and the last stage is the costliest.
        kept = select_distinct_boxes(xywh, total, _MAX_DUPLICATE_IOU)
        kept = kept[(is_close_up[passes] | (total > _MIN_LOGIT_SUM))[kept]]
        logits, xywh = logits[kept], xywh[kept]

        output = self._model.run_with_correction(image, xywh)
        logits = np.column_stack([logits, output.head_logit]).clip(-_MAX_LOGIT, _MAX_LOGIT)
        poses = decode_poses(output.outputs)
        features = compute_features(xywh, logits, poses, image.shape)
        return Candidates(xywh, poses, features)


def compute_features(
    xywh: NDArray[np.float64],
    logits: NDArray[np.float64],
    poses: Poses,
    image_shape: tuple[int, ...],
) -> NDArray[np.float64]:
    """Return the columns `FEATURE_NAMES` for boxes ``(n, 4)`` with their logits and poses."""
    # Each further position in an image is another chance of a false positive.
    position_count = image_shape[0] * image_shape[1] / xywh[:, 2:].max(axis=1) ** 2
    excess = np.log(np.maximum(position_count / _REFERENCE_POSITION_COUNT, 1))
    context = np.zeros((len(xywh), 3))
    if len(xywh) > 1:
        context = _compute_context(xywh, logits.mean(axis=1))
    # Only a head can be a close-up, and not a part of one.
    close_up = _measure_close_up(xywh, image_shape) * (context[:, 0] < _MAX_CLOSE_UP_COVERAGE)
    is_rear = np.abs(poses.angles[:, 0]) > 90
    interactions = close_up * logits[:, -1], close_up * np.log(poses.uncertainty)
    return np.column_stack(
        [logits, close_up, *interactions, context, excess, is_rear, np.ones(len(xywh))]
    )


def _measure_close_up(
    xywh: NDArray[np.float64], image_shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """Return the logarithm of the factor by which each box exceeds the size of a close-up, or 0."""
    ratio = xywh[:, 2:].max(axis=1) / (_CLOSE_UP_FRACTION * min(image_shape[:2]))
    return np.log(ratio.clip(1, 1 / _CLOSE_UP_FRACTION))


def _compute_context(xywh: NDArray[np.float64], logit: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far a stronger head and its body cover each box, and the box's crowd.

    A cheek, neck or chest overlaps its head too little for suppression, which must keep adjacent
    heads. Conversely, a box is more probably a head among separate heads of its own size.
    """
    probability = _compute_sigmoid(2 * (logit - _NEIGHBOUR_LOGIT))
    sizes, areas = xywh[:, 2:].max(axis=1, keepdims=True), xywh[:, 2:].prod(axis=1, keepdims=True)
    bodies = create_boxes(compute_box_centres(xywh) + sizes * _BODY_OFFSET, sizes * _BODY_SIZE)
    on_head, on_body = (compute_intersection_areas(xywh, other) / areas for other in (xywh, bodies))
    stronger = probability * (logit[:, None] < logit)
    similarity = np.exp(-2 * np.log(sizes / sizes.T) ** 2) * (1 - on_head) ** 2
    crowd = np.log1p(similarity @ probability)
    return np.column_stack(
        [(on_head * stronger).max(axis=1), (on_body * stronger).max(axis=1), crowd]
    )


def compute_scores(candidates: Candidates) -> NDArray[np.float64]:
    """Return the confidence, from 0 to 1, that each box holds a head."""
    return _compute_sigmoid(candidates.features @ _load_weights())


def _compute_sigmoid(logit: NDArray[np.float64]) -> NDArray[np.float64]:
    # Importing SciPy's `expit` would take longer than searching an image.
    return 1 / (1 + np.exp(-logit))


@cache
def _load_weights() -> NDArray[np.float64]:
    weights = json.loads((WEIGHTS / "calibration.json").read_bytes())
    return np.array([weights[name] for name in FEATURE_NAMES])
