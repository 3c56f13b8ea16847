"""Find the proposal network's false positives in whole photos, as inference would."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from headwise.detection.proposals import ProposalNetwork
from headwise.geometry.boxes import compute_intersection_areas, create_boxes
from headwise.models import Network
from recipes.config import MiningConfig
from recipes.data.pack import BOX_COLUMNS, PackedDataset

_ZOOM_RANGE = 0.8, 1.9
_COARSE_FACTOR = 3
# Negatives are drawn in proportion to their score: the verifier's probability, plus a minimum.
_VERIFIER_LOGIT_OFFSET = 0.5
_MIN_PROPOSAL_SCORE, _MIN_BODY_SCORE = 0.03, 0.13
_PERSON_CLASS = 0
# A proposal is near a labelled box if they share this fraction of the smaller one's area.
_MAX_OVERLAP = 0.15
# A proposal is a negative, wherever it is, if its area and a head's differ by more than this ratio.
_MIN_AREA_RATIO = 0.1


def mine_negatives(
    graph: Path, dataset: PackedDataset, config: MiningConfig, seed: int
) -> pd.DataFrame:
    """Return `negative` box rows, each with a `score` that grows with its difficulty."""
    proposals = _find_false_proposals(graph, dataset, config, seed)
    if config.coco_boxes:
        proposals = drop_possible_heads(proposals, dataset.images, Path(config.coco_boxes))
    bodies = _create_body_boxes(dataset, seed)
    negatives = pd.concat(
        [proposals.assign(score=_MIN_PROPOSAL_SCORE), bodies.assign(score=_MIN_BODY_SCORE)],
        ignore_index=True,
    )
    verifier = Network(Path(config.verifier))
    xywh = create_boxes(negatives[["cx", "cy"]].to_numpy(), negatives[["w", "h"]].to_numpy())
    sizes = dataset.images[["width", "height"]].round().to_numpy(int).tolist()
    logit = np.empty(len(negatives))
    for index, rows in negatives.groupby("image").indices.items():
        pixels = np.asarray(cv2.resize(dataset.decode_image(index), sizes[index]), np.uint8)
        logit[rows] = verifier.run_on_boxes(pixels, xywh[rows]).head_logit
    score = negatives.score + expit(logit + _VERIFIER_LOGIT_OFFSET)
    return negatives.assign(kind="negative", score=score)


def drop_possible_heads(
    proposals: pd.DataFrame, images: pd.DataFrame, label_directory: Path
) -> pd.DataFrame:
    """Return `proposals` without those that lie where a COCO person's head could be."""
    people = pd.DataFrame(
        [
            (index, *np.multiply(box, [image.width, image.height] * 2))
            for index, image in images.query("dataset == 'coco'").iterrows()
            if (path := label_directory / f"{image['name']}.txt").exists()
            for category, *box in np.loadtxt(path, ndmin=2)
            if category == _PERSON_CLASS
        ],
        columns=["image", *BOX_COLUMNS],
    )
    if people.empty:
        raise FileNotFoundError(f"coco_boxes={label_directory} has no people of the COCO photos")
    pairs = proposals.reset_index().merge(people, on="image", suffixes=("", "_person"))
    is_at_top = (pairs.cy - pairs.cy_person + pairs.h_person / 2).between(0, 1.1 * pairs.h)
    is_at_top &= (pairs.cx - pairs.cx_person).abs() < pairs.w_person / 2
    is_head_sized = (pairs.w < 1.6 * pairs.w_person) & (pairs.h < 1.6 * pairs.h_person)
    is_head_sized &= pairs.h > 0.06 * np.maximum(pairs.w_person, pairs.h_person)
    return proposals.drop(pairs["index"][is_at_top & is_head_sized])


def _find_false_proposals(
    graph: Path, dataset: PackedDataset, config: MiningConfig, seed: int
) -> pd.DataFrame:
    """Return the proposals that lie away from every labelled box."""
    network = ProposalNetwork(graph)
    images = dataset.images.query("split != 'test' and dataset in ('coco', 'scenes')")
    boxes = dataset.boxes[dataset.boxes.kind != "no_person"]
    all_xywh = create_boxes(boxes[["cx", "cy"]].to_numpy(), boxes[["w", "h"]].to_numpy())
    rows_by_image = boxes.groupby("image").indices

    def mine_image(index: int, width: float, height: float) -> NDArray[np.float64]:
        stored = dataset.decode_image(index)
        zoom = np.random.default_rng([seed, index]).uniform(*_ZOOM_RANGE)
        found = []
        for scale in (zoom, zoom / _COARSE_FACTOR):
            size = round(width * scale), round(height * scale)
            interpolation = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
            pixels = np.asarray(cv2.resize(stored, size, interpolation=interpolation), np.uint8)
            found.append(network.find_peaks(pixels, config.min_logit) / (1, *[scale] * 4))
        peaks = np.concatenate(found)
        labelled = all_xywh[rows_by_image.get(index, [])]
        peaks = peaks[_is_background(create_boxes(peaks[:, 1:3], peaks[:, 3:]), labelled)]
        peaks = peaks[np.argsort(-peaks[:, 0])[: config.max_per_image]]
        return np.column_stack([np.full(len(peaks), index), peaks[:, 1:]])

    with ThreadPoolExecutor() as pool:
        rows = np.concatenate(list(pool.map(mine_image, images.index, images.width, images.height)))
    return pd.DataFrame(rows, columns=["image", *BOX_COLUMNS]).astype({"image": int})


def _create_body_boxes(dataset: PackedDataset, seed: int) -> pd.DataFrame:
    """Return boxes on the neck or chest below each large, upright face.

    Those are common false positives in portraits, and too near a head for mining to keep them.
    """
    boxes = dataset.boxes.join(dataset.images[["dataset", "height"]], on="image")
    faces = boxes.query("dataset != 'fairface' and h >= 24 and abs(yaw) < 90 and abs(roll) < 25")
    random = np.random.default_rng(seed)
    scale = np.exp(random.uniform(-0.2, 0.8, len(faces)))
    bodies = faces.assign(
        cx=faces.cx + faces.h * random.normal(0, 0.12, len(faces)),
        cy=faces.cy + faces.h * (0.3 + scale * random.uniform(0.45, 0.9, len(faces))),
        w=0.82 * scale * faces.h,
        h=scale * faces.h,
    )
    pairs = bodies.reset_index().merge(dataset.boxes, on="image", suffixes=("", "_label"))
    distance = np.hypot(pairs.cx - pairs.cx_label, pairs.cy - pairs.cy_label)
    on_other_head = pairs["index"][distance < 0.6 * pairs.h]
    bodies = bodies.drop(on_other_head).query("cy < height")
    return bodies[["image", *BOX_COLUMNS]]


def _is_background(xywh: NDArray[np.float64], labelled: NDArray[np.float64]) -> NDArray[np.bool_]:
    area, labelled_area = xywh[:, 2:].prod(axis=1)[:, None], labelled[:, 2:].prod(axis=1)
    overlap = compute_intersection_areas(xywh, labelled) / np.minimum(area, labelled_area)
    area_ratio = np.minimum(area, labelled_area) / np.maximum(area, labelled_area)
    return ((overlap < _MAX_OVERLAP) | (area_ratio < _MIN_AREA_RATIO)).all(axis=1)
