"""Fit the detector's score on the `dev` split."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from headwise.detection.proposals import ProposalNetwork
from headwise.detection.pyramid import plan_strips
from headwise.detection.verification import Cascade
from headwise.geometry import apply_nms, compute_iou, create_boxes
from headwise.models import NetworkEnsemble
from recipes.data.pack import PackedDataset

FALSE_POSITIVES_PER_IMAGE = {"face": 0.02, "rear": 0.02}

# The budgets are for an image of this size, and scale with the area searched.
_REFERENCE_PIXELS = 640 * 480
# COCO's photos are stored 256 pixels high. The first zoom is as sharp as a user's photo, which
# gives more false positives, and the second restores about the original size of the heads.
_COCO_ZOOMS = 1.0, 1.75
_MIN_MATCH_IOU = 0.35


class Candidates(NamedTuple):
    """The proposals in one image, with their score features and their ground truth."""

    xywh: NDArray[np.float64]
    features: NDArray[np.float64]
    is_rear: NDArray[np.bool_]
    is_head: NDArray[np.bool_]
    is_false: NDArray[np.bool_]
    pixel_count: int


def fit_score_weights(candidates: list[Candidates]) -> dict[str, list[float]]:
    """Return each class's weights, with a bias that puts its false positive budget at zero."""
    _, *columns, pixel_counts = zip(*candidates, strict=True)
    features, is_rear, is_head, is_false = map(np.concatenate, columns)
    image_count = sum(pixel_counts) / _REFERENCE_PIXELS
    # Rear heads share the faces' weights, plus a regularised difference.
    design = np.hstack([features, features * is_rear[:, None]])[is_head | is_false]
    regression = LogisticRegression(fit_intercept=False, max_iter=1000)
    shared, difference = regression.fit(design, is_head[is_head | is_false]).coef_.reshape(2, -1)
    calibration = {}
    for name, rear in (("face", False), ("rear", True)):
        *weights, bias = shared + rear * difference
        false_logits: list[float] = []
        for image in candidates:
            logit = image.features[:, :-1] @ weights
            kept = apply_nms(image.xywh, logit)
            false_logits += logit[kept][(image.is_false & (image.is_rear == rear))[kept]].tolist()
        allowed_count = round(FALSE_POSITIVES_PER_IMAGE[name] * image_count)
        if len(false_logits) > allowed_count:
            bias = -sorted(false_logits, reverse=True)[allowed_count]
        calibration[name] = np.append(weights, bias).round(4).tolist()
    return calibration


def collect_candidates(dataset: PackedDataset, directory: Path) -> Iterator[Candidates]:
    """Run the exported networks in `directory` on each COCO photo of the `dev` split."""
    proposal_network = ProposalNetwork(directory / "detector.onnx")
    cascade = Cascade(NetworkEnsemble(directory=directory), directory / "verifier.onnx")
    images = dataset.images.query("split == 'dev' and dataset == 'coco'")
    for (index, image), zoom in itertools.product(images.iterrows(), _COCO_ZOOMS):
        stored = dataset.decode_image(index)
        size = round(image.width * zoom), round(image.height * zoom)
        pixels = np.asarray(cv2.resize(stored, size, interpolation=cv2.INTER_CUBIC), np.uint8)
        labels = dataset.boxes[dataset.boxes.image == index]
        centres, sizes = labels[["cx", "cy"]].to_numpy(), labels[["w", "h"]].to_numpy()
        labelled_xywh = create_boxes(centres, sizes) * zoom
        strips = plan_strips(pixels.shape, 0, pixels.size)
        proposals = proposal_network.propose_in_strips(pixels, strips)
        evidence = cascade.gather_evidence(pixels, proposals)
        overlaps = compute_iou(evidence.xywh, labelled_xywh)
        yield Candidates(
            evidence.xywh,
            evidence.features,
            evidence.is_rear,
            (overlaps[:, labels.kind == "head"] > _MIN_MATCH_IOU).any(axis=1),
            ~overlaps[:, labels.kind != "no_person"].any(axis=1),
            pixels.size,
        )
