"""Fit the detector's score on the `dev` split, through the functions that inference calls."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from headwise.detection.proposals import ProposalNetwork
from headwise.detection.pyramid import plan_strips
from headwise.detection.verification import FEATURE_NAMES, Candidates, ProposalVerifier
from headwise.geometry import apply_nms, compute_box_centres, compute_iou
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.models import NetworkEnsemble
from recipes.data.pack import PackedDataset, get_xywh

FALSE_POSITIVES_PER_IMAGE = 0.035
"""The budget at a score of 0.5, for a 640x480 image."""

_REFERENCE_PIXELS = 640 * 480
# COCO's photos are stored 256 pixels high. The first zoom is as sharp as a user's photo, which
# gives more false positives, and the second restores about the original size of the heads.
_ZOOMS = 1.0, 1.75
_CLOSE_UP_SIZE = 256
_MIN_CLOSE_UP_HEAD_PIXELS = 40
# A missed portrait, a close-up whose pose is readable, costs a user more than one head of a scene.
_PORTRAIT_WEIGHT, _MAX_PORTRAIT_UNCERTAINTY = 10, 20
# The labels omit rear heads more often than faces, so many false rear heads are real.
_REAR_WEIGHT = 2
# No `dev` photo is large enough to fit this weight. At -1, any image would get the budget of a
# 640x480 one, and at 0 its budget would grow with its area.
_SEARCH_EXCESS_WEIGHT = -0.4
_MIN_MATCH_IOU = 0.3
_MIN_IGNORED_COVERAGE = 0.3


class LabelledImage(NamedTuple):
    """An image, and its boxes. Those where `is_head` is false are neither right nor wrong."""

    pixels: Image
    xywh: NDArray[np.float64]
    is_head: NDArray[np.bool_]
    is_close_up: bool


class Sample(NamedTuple):
    """The candidates in one image, and the image's labels."""

    candidates: Candidates
    image: LabelledImage


def collect_samples(dataset: PackedDataset, directory: Path) -> Iterator[Sample]:
    """Run the exported networks in `directory` on the `dev` split."""
    proposal_network = ProposalNetwork(directory / "detector.onnx")
    cascade = ProposalVerifier(NetworkEnsemble(directory=directory), directory / "verifier.onnx")
    for image in _iter_dev_images(dataset):
        strips = plan_strips(image.pixels.shape, 0, image.pixels.size)
        proposals = proposal_network.propose_in_strips(image.pixels, strips)
        yield Sample(cascade.evaluate(image.pixels, proposals), image)


def fit_score_weights(samples: list[Sample]) -> dict[str, float]:
    """Return each feature's weight, with a bias that puts the false positive budget at zero."""
    # Suppression depends on the score, so the first fit orders the boxes for the second.
    weights = np.array([float(name == "verifier_logit") for name in FEATURE_NAMES])
    is_fitted = np.array(FEATURE_NAMES) != "search_excess"
    for _ in range(2):
        matches = [_match(sample, weights) for sample in samples]
        features, is_true = map(np.concatenate, zip(*matches, strict=True))
        is_close_up = np.repeat(
            [sample.image.is_close_up for sample in samples], [len(rows) for rows, _ in matches]
        )
        columns = dict(zip(FEATURE_NAMES, features.T, strict=True))
        max_log_uncertainty = columns["close_up"] * np.log(_MAX_PORTRAIT_UNCERTAINTY)
        is_portrait = is_close_up & (columns["close_up_log_uncertainty"] < max_log_uncertainty)
        miss_cost = np.select(
            [is_portrait, columns["rear"] > 0], [_PORTRAIT_WEIGHT, _REAR_WEIGHT], 1
        )
        regression = LogisticRegression(fit_intercept=False, max_iter=5000)
        regression.fit(features[:, is_fitted], is_true, np.where(is_true, miss_cost, 1))
        weights[is_fitted], weights[~is_fitted] = regression.coef_[0], _SEARCH_EXCESS_WEIGHT

    scenes = [sample for sample in samples if not sample.image.is_close_up]
    matches = [_match(sample, weights, is_stray_only=True) for sample in scenes]
    false_logits = np.concatenate([rows[~is_true] @ weights for rows, is_true in matches])
    image_count = sum(sample.image.pixels.size for sample in scenes) / _REFERENCE_PIXELS
    allowed_count = round(FALSE_POSITIVES_PER_IMAGE * image_count)
    if len(false_logits) > allowed_count:
        weights[FEATURE_NAMES.index("bias")] -= np.sort(false_logits)[-1 - allowed_count]
    return dict(zip(FEATURE_NAMES, weights.round(4).tolist(), strict=True))


def _match(
    sample: Sample, weights: NDArray[np.float64], is_stray_only: bool = False
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the features of the boxes that survive suppression, and which of them are heads.

    A head's second box is false, unless `is_stray_only` leaves out all that touch a label.
    """
    candidates, image = sample
    kept = apply_nms(candidates.xywh, candidates.features @ weights)
    xywh, is_true = candidates.xywh[kept], np.zeros(len(kept), bool)
    for overlaps in compute_iou(image.xywh[image.is_head], xywh):
        is_true[np.flatnonzero((overlaps > _MIN_MATCH_IOU) & ~is_true)[:1]] = True
    coverage = compute_intersection_areas(xywh, image.xywh) / xywh[:, 2:].prod(axis=1)[:, None]
    is_ignored = (coverage[:, ~image.is_head] > _MIN_IGNORED_COVERAGE).any(axis=1)
    if is_stray_only:
        is_ignored = coverage.any(axis=1)
    is_scored = is_true | ~is_ignored
    return candidates.features[kept][is_scored], is_true[is_scored]


def _iter_dev_images(dataset: PackedDataset) -> Iterator[LabelledImage]:
    """Yield COCO's photos at each zoom, and a close-up of each photo that has a large head."""
    random = np.random.default_rng(0)
    boxes = dataset.boxes[dataset.boxes.kind.isin(["head", "ignore"])]
    all_xywh, all_is_head = get_xywh(boxes), (boxes.kind == "head").to_numpy()
    rows_by_image = boxes.groupby("image").indices
    images = dataset.images.query(
        "split == 'dev' and dataset in ('coco', 'scenes', 'fairface-wide')"
    )
    for index, name in images.dataset.items():
        rows = rows_by_image.get(index, [])
        xywh, is_head = all_xywh[rows], all_is_head[rows]
        for zoom in _ZOOMS if name == "coco" else ():
            yield LabelledImage(dataset.get_image(index, zoom), xywh * zoom, is_head, False)

        pixels = dataset.get_image(index)
        sizes = xywh[:, 2:].max(axis=1) * is_head
        if not len(xywh):
            # The smallest windows are as smooth as a portrait's defocused background.
            side = min(pixels.shape) * 0.8 * 0.1 ** random.uniform()
            centre = random.uniform(0, pixels.shape[::-1])
        elif sizes.max() >= _MIN_CLOSE_UP_HEAD_PIXELS:
            side = min(sizes.max() * random.uniform(1.2, 3), *pixels.shape)
            centre = compute_box_centres(xywh[sizes.argmax()]) + random.normal(0, 0.05 * side, 2)
        else:
            continue
        left, top = (centre - side / 2).clip(0, np.subtract(pixels.shape[::-1], side)).astype(int)
        window = pixels[top : top + int(side), left : left + int(side)]
        close_up = np.asarray(cv2.resize(window, (_CLOSE_UP_SIZE, _CLOSE_UP_SIZE)), np.uint8)
        xywh = (xywh - (left, top, 0, 0)) * (_CLOSE_UP_SIZE / len(window))
        yield LabelledImage(close_up, xywh, is_head, True)
