"""Find the proposal network's false positives in whole photos, as inference would."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from headwise.detection.proposals import ProposalNetwork
from headwise.geometry.boxes import compute_intersection_areas, create_boxes
from headwise.models import Network
from recipes.config import MiningConfig
from recipes.data.pack import BOX_COLUMNS, PackedDataset, get_xywh

_ZOOM_RANGE = 0.8, 1.9
_COARSE_FACTOR = 3
# Negatives are drawn in proportion to their score: the verifier's probability, plus a minimum.
_VERIFIER_LOGIT_OFFSET = 0.5
_MIN_PROPOSAL_SCORE, _MIN_BODY_SCORE = 0.03, 0.13
# A proposal is near a labelled box if they share this fraction of the smaller one's area.
_MAX_OVERLAP = 0.15
# A proposal is a negative, wherever it is, if its area and a head's differ by more than this ratio.
_MIN_AREA_RATIO = 0.1


def mine_negatives(
    detector: Path, verifier: Path, dataset: PackedDataset, config: MiningConfig, seed: int
) -> pd.DataFrame:
    """Return `negative` box rows, each with a `score` that grows with its difficulty.

    `detector` and `verifier` are the paths of exported graphs.
    """
    random = np.random.default_rng(seed)
    labels = dataset.boxes[dataset.boxes.kind.isin(["head", "ignore"])]
    proposals = _find_false_proposals(detector, dataset, labels, config, random)
    proposals = drop_possible_heads(proposals, dataset.boxes[dataset.boxes.kind == "person"])
    bodies = _create_body_boxes(dataset.images, labels, random)
    negatives = pd.concat(
        [proposals.assign(score=_MIN_PROPOSAL_SCORE), bodies.assign(score=_MIN_BODY_SCORE)],
        ignore_index=True,
    )
    network, xywh, logit = Network(verifier), get_xywh(negatives), np.empty(len(negatives))
    for index, rows in negatives.groupby("image").indices.items():
        logit[rows] = network.run_on_boxes(dataset.get_image(index), xywh[rows]).head_logit
    score = negatives.score + expit(logit + _VERIFIER_LOGIT_OFFSET)
    return negatives.assign(kind="negative", score=score)


def drop_possible_heads(proposals: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Return `proposals` without those that lie where the head of one of `people` could be."""
    pairs = proposals.reset_index().merge(people, on="image", suffixes=("", "_person"))
    is_at_top = (pairs.cy - pairs.cy_person + pairs.h_person / 2).between(0, 1.1 * pairs.h)
    is_at_top &= (pairs.cx - pairs.cx_person).abs() < pairs.w_person / 2
    is_head_sized = (pairs.w < 1.6 * pairs.w_person) & (pairs.h < 1.6 * pairs.h_person)
    is_head_sized &= pairs.h > 0.06 * np.maximum(pairs.w_person, pairs.h_person)
    return proposals.drop(pairs["index"][is_at_top & is_head_sized])


def _find_false_proposals(
    graph: Path,
    dataset: PackedDataset,
    labels: pd.DataFrame,
    config: MiningConfig,
    random: np.random.Generator,
) -> pd.DataFrame:
    """Return the proposals that lie away from every box of `labels`."""
    network = ProposalNetwork(graph)
    photos = dataset.images.query("split != 'test' and dataset in ('coco', 'scenes')")
    all_xywh, rows_by_image = get_xywh(labels), labels.groupby("image").indices

    def mine_image(index: int) -> NDArray[np.float64]:
        zoom = random.uniform(*_ZOOM_RANGE)
        found = [
            network.find_peaks(dataset.get_image(index, scale), config.min_logit)
            / (1, *[scale] * 4)
            for scale in (zoom, zoom / _COARSE_FACTOR)
        ]
        peaks = np.concatenate(found)
        labelled = all_xywh[rows_by_image.get(index, [])]
        peaks = peaks[_is_background(create_boxes(peaks[:, 1:3], peaks[:, 3:]), labelled)]
        peaks = peaks[np.argsort(-peaks[:, 0])[: config.max_per_image]]
        return np.column_stack([np.full(len(peaks), index), peaks[:, 1:]])

    indices = np.sort(random.permutation(photos.index)[: config.image_count])
    rows = np.concatenate([mine_image(index) for index in indices])
    return pd.DataFrame(rows, columns=["image", *BOX_COLUMNS]).astype({"image": int})


def _create_body_boxes(
    images: pd.DataFrame, labels: pd.DataFrame, random: np.random.Generator
) -> pd.DataFrame:
    """Return boxes on the neck or chest below each large, upright face.

    Those are common false positives in portraits, and too near a head for mining to keep them.
    """
    boxes = labels.join(images[["dataset", "height"]], on="image")
    faces = boxes.query("dataset != 'fairface' and h >= 24 and abs(yaw) < 90 and abs(roll) < 25")
    scale = np.exp(random.uniform(-0.2, 0.8, len(faces)))
    bodies = faces.assign(
        cx=faces.cx + faces.h * random.normal(0, 0.12, len(faces)),
        cy=faces.cy + faces.h * (0.3 + scale * random.uniform(0.45, 0.9, len(faces))),
        w=0.82 * scale * faces.h,
        h=scale * faces.h,
    )
    pairs = bodies.reset_index().merge(labels, on="image", suffixes=("", "_label"))
    distance = np.hypot(pairs.cx - pairs.cx_label, pairs.cy - pairs.cy_label)
    on_other_head = pairs["index"][distance < 0.6 * pairs.h]
    bodies = bodies.drop(on_other_head).query("cy < height")
    return bodies[["image", *BOX_COLUMNS]]


def _is_background(xywh: NDArray[np.float64], labelled: NDArray[np.float64]) -> NDArray[np.bool_]:
    area, labelled_area = xywh[:, 2:].prod(axis=1)[:, None], labelled[:, 2:].prod(axis=1)
    overlap = compute_intersection_areas(xywh, labelled) / np.minimum(area, labelled_area)
    area_ratio = np.minimum(area, labelled_area) / np.maximum(area, labelled_area)
    return ((overlap < _MAX_OVERLAP) | (area_ratio < _MIN_AREA_RATIO)).all(axis=1)
