"""The default detector: a small proposal network, whose boxes a cascade verifies."""

import numpy as np
from numpy.typing import NDArray

from headwise.detection.base import DEFAULT_CONFIG, DetectorConfig
from headwise.detection.network_search import NetworkSearch
from headwise.detection.proposals import ProposalNetwork, Proposals
from headwise.detection.pyramid import (
    STRIP_PIXELS,
    Strip,
    compute_min_face,
    plan_strips,
    select_start_level,
)
from headwise.detection.verification import ProposalVerifier, compute_scores
from headwise.geometry import Detections, apply_nms
from headwise.geometry.crops import Image, to_grey
from headwise.geometry.heads import NO_DETECTIONS
from headwise.geometry.region import Region
from headwise.models import NetworkEnsemble

SCORE_THRESHOLD = 0.5
"""The default `min_score`. `recipes.calibration` fits the false positive rate at it."""

# Larger images are halved until they fit. This admits 12 megapixels, or 50 after one halving.
_MAX_IMAGE_PIXELS = 13e6


class DefaultDetector:
    """Detects heads from 16 pixels high to the size of the image.

    Parameters
    ----------
    network : NetworkEnsemble
        The default model. It is the last stage.
    config : DetectorConfig
    """

    needs_colour = False
    region: Region | None = None

    def __init__(self, network: NetworkEnsemble, config: DetectorConfig = DEFAULT_CONFIG) -> None:
        self.network = self.pose_model = network
        self.min_face = config.min_face
        self.min_score = SCORE_THRESHOLD if config.min_score is None else config.min_score
        self._proposal_network = ProposalNetwork(threads=config.threads)
        self._verifier = ProposalVerifier(network, threads=config.threads)

    def detect(self, image: Image) -> Detections:
        """Find the heads in a still image, by descending score."""
        # Otherwise the pyramid and every crop would each convert their own pixels.
        image = to_grey(image)
        level = select_start_level(image.shape, self.min_face, _MAX_IMAGE_PIXELS)
        # Only the region's columns are searched, so its strips can be taller.
        width_ratio = max(image.shape[1] / self.region.width, 1) if self.region else 1
        strips = plan_strips(image.shape, level, round(STRIP_PIXELS * width_ratio))
        proposals = self.propose(image, strips)
        return self.verify_proposals(image, proposals, self.min_score)

    def create_search(self) -> NetworkSearch:
        """Create the search strategy for one video."""
        return NetworkSearch(self)

    def get_min_face(self, image_shape: tuple[int, ...]) -> float:
        """Return the height in pixels of the smallest face that `detect` searches for."""
        return compute_min_face(image_shape, self.min_face, _MAX_IMAGE_PIXELS)

    def propose_near_boxes(self, image: Image, xywh: NDArray[np.float64]) -> Proposals:
        """Run only the first stage, for heads of about these boxes' sizes in their surroundings."""
        return self._proposal_network.propose_near_boxes(image, xywh)

    def propose(
        self, image: Image, strips: list[Strip], origin: tuple[int, int] = (0, 0)
    ) -> Proposals:
        """Run only the first stage, on some strips of the image pyramid."""
        region = self.region and self.region.shift(-origin[0], -origin[1])
        return self._proposal_network.propose_in_strips(image, strips, region)

    def classify_boxes(self, image: Image, xywh: NDArray[np.float64]) -> NDArray[np.float64]:
        """Run only the second stage, and return its log odds that each box holds a head."""
        return self._verifier.network.run_on_boxes(image, xywh).head_logit

    def verify_proposals(self, image: Image, proposals: Proposals, min_score: float) -> Detections:
        """Return the proposals, with boxes and poses, whose joint score reaches `min_score`."""
        if not len(proposals.xywh):
            return NO_DETECTIONS
        candidates = self._verifier.evaluate(image, proposals)
        score = compute_scores(candidates)
        detections = Detections(candidates.xywh, score, candidates.poses).take(score >= min_score)
        return detections.take(apply_nms(detections.xywh, detections.score))
