"""Train a network that reads head crops: the sampling weights, the losses and the validation."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from headwise.models import layout
from recipes.training import degradation
from recipes.training.batch_random import WeightedSampler, combine_group_weights
from recipes.training.device import enable_mixed_precision, to_tensor
from recipes.training.head_crops import CropBatch, CropSampler, HeadLabels, convert_labels
from recipes.training.image_store import ImageStore
from recipes.training.loop import Losses, Trainer
from recipes.training.networks import PoseNetwork
from recipes.training.rotations import (
    compute_chord_degrees,
    compute_geodesic_degrees,
    decode_rotations,
    encode_rotations,
    mirror_rotations,
)

MIN_HEAD_PIXELS = 12
_MIN_NEIGHBOUR_PIXELS = 24
_MIN_RENDER_PITCH, _MAX_RENDER_YAW = 40, 75
_INFERENCE_BATCH_SIZE = 256
# Recall is measured at the threshold that passes this fraction of the mined negatives.
_VALIDATION_FALSE_POSITIVE_RATE = 0.005
# With half of a face hidden, a network falls back on the data's mostly frontal poses. Its error on
# this data therefore understates its error on a steeply tilted head, so these degrees are added.
_HIDDEN_FACE_ERROR = 15.0
# The smallest cosines between a face's own z and y axes and the camera's.
_MIN_FACING_COSINE, _MIN_UPRIGHT_COSINE = -0.2, 0.35


class Domain(NamedTuple):
    """The heads that a network is trained on.

    The three fractions divide a batch's photographed heads among tight FairFace crops, other
    heads that the ensemble labelled, and those from keypoints or without angles. With
    `is_faces_only`, a head that faces away or lies on its side is a negative. `pose_weight` scales
    the rotation losses against the classification. With `is_paired`, each head is drawn twice, for
    the consistency loss.
    """

    tight_fraction: float
    ensemble_fraction: float
    scene_fraction: float
    min_size: float
    augmentation: float
    is_faces_only: bool = False
    pose_weight: float = 1
    is_paired: bool = True


# The default model runs the head network only where the face network fails, so it gets few faces.
ALL_HEADS = Domain(0.2, 0.12, 0.68, MIN_HEAD_PIXELS, augmentation=0.85, is_paired=False)
FACES = Domain(0.62, 0.26, 0.12, min_size=22, augmentation=0.45, is_faces_only=True)
PROPOSALS = Domain(0.08, 0.17, 0.75, MIN_HEAD_PIXELS, 0.8, pose_weight=0.06, is_paired=False)


def compute_sampling_weights(
    boxes: pd.DataFrame, negative_fraction: float, render_fraction: float, domain: Domain
) -> NDArray[np.float64]:
    """Return each box's probability of being drawn, which favours rare poses and sharp heads."""
    size = boxes[["w", "h"]].max(axis=1)
    is_head = (boxes.kind == "head") & (size >= domain.min_size)
    # These two sets carry no licence, and serve the proposal network only.
    is_usable = (boxes.split == "train") & ~boxes.name.str.startswith(("genki4k/", "houses/"))
    yaw, pitch = boxes.yaw.abs().fillna(0), boxes.pitch.abs().fillna(0)
    rarity = (1 + (yaw.clip(0, 60) / 40) ** 2) * (1 + (pitch.clip(0, 45) / 22) ** 2)
    rarity = rarity.where(yaw <= 90, 2 * rarity)
    is_tight, is_render = boxes.dataset == "fairface", boxes.dataset == "render"
    # Renders supply only the poses that photos lack: rendered rear heads raise the real error.
    is_steep = (pitch > _MIN_RENDER_PITCH) & (yaw < _MAX_RENDER_YAW)
    is_ensemble = boxes.pose_from == "ensemble"
    if domain.is_faces_only:
        is_head &= boxes.yaw.notna()
    real_fractions = np.multiply(domain[:3], (1 - render_fraction) * (1 - negative_fraction))
    is_in_scene = is_head & ~is_tight & ~is_ensemble & ~is_render
    groups = [
        (is_head & is_tight, rarity, real_fractions[0]),
        (is_head & ~is_tight & is_ensemble, rarity, real_fractions[1]),
        (is_in_scene, rarity**0.5 * size.clip(0, 48), real_fractions[2]),
        (is_head & is_render & is_steep, 1, render_fraction * (1 - negative_fraction)),
        (boxes.kind == "negative", boxes.score, negative_fraction),
    ]
    return combine_group_weights(groups, is_usable)


class BatchSource:
    """Draws augmented batches from a box table."""

    def __init__(
        self,
        sampler: CropSampler,
        boxes: pd.DataFrame,
        negative_fraction: float,
        render_fraction: float = 0,
        domain: Domain = ALL_HEADS,
    ) -> None:
        self._domain = domain
        self._labels = convert_labels(boxes)
        weights = compute_sampling_weights(boxes, negative_fraction, render_fraction, domain)
        self._rows = WeightedSampler(weights)
        is_clutter = (boxes.dataset == "coco") & (boxes.split == "train")
        self._clutter_rows = WeightedSampler(is_clutter & (boxes.kind == "negative"))
        is_neighbour = is_clutter & (boxes.kind == "head") & (boxes.h >= _MIN_NEIGHBOUR_PIXELS)
        self._neighbour_rows = WeightedSampler(is_neighbour)
        self._sampler = sampler

    def draw(self, count: int) -> tuple[CropBatch, HeadLabels]:
        repeat_count = 2 if self._domain.is_paired else 1
        rows, clutter_rows, neighbour_rows = (
            sampler.draw(count // repeat_count).repeat(repeat_count)
            for sampler in (self._rows, self._clutter_rows, self._neighbour_rows)
        )
        labels, neighbours = self._labels.select(rows), self._labels.select(neighbour_rows)
        clutter_image = self._labels.image[clutter_rows]
        batch = self._sampler.cut_augmented(
            labels, clutter_image, neighbours, self._domain.is_paired
        )
        if self._domain.is_faces_only:
            is_face = batch.rotation[:, 2, 2] > _MIN_FACING_COSINE
            is_face &= batch.rotation[:, 1, 1] > _MIN_UPRIGHT_COSINE
            is_head, weight = labels.is_head & is_face, labels.weight * is_face
            labels = labels._replace(is_head=is_head, weight=weight)
        return batch, labels


def train_crop_network(
    trainer: Trainer, store: ImageStore, boxes: pd.DataFrame, domain: Domain, end_step: int
) -> None:
    """Train on the `train` split of `boxes` until `end_step`, and validate on the `dev` split."""
    network, average, config = trainer.network, trainer.average, trainer.config
    assert isinstance(network, PoseNetwork)
    assert isinstance(average, PoseNetwork)
    sampler = CropSampler(store, network.crop_size, network.crop_scale, domain.augmentation)
    source = BatchSource(sampler, boxes, config.negative_fraction, config.render_fraction, domain)

    def compute_batch_losses(batch: CropBatch, labels: HeadLabels) -> Losses:
        with enable_mixed_precision():
            outputs, _ = network(batch.crops)
        return compute_pose_losses(outputs, batch, labels, domain)

    validate = _Validator(average, sampler, boxes).compute_metrics
    trainer.run(lambda: compute_batch_losses(*source.draw(config.batch_size)), validate, end_step)


def compute_pose_losses(
    outputs: Tensor, batch: CropBatch, labels: HeadLabels, domain: Domain
) -> Losses:
    """Return the mean of each loss, scaled to be summed."""
    columns = outputs[:, layout.ROTATION_COLUMNS]
    rotation = decode_rotations(columns)
    error = compute_chord_degrees(rotation, batch.rotation)
    log_error = outputs[:, layout.LOG_ERROR_COLUMN]
    # Crops that cannot be read well would otherwise dominate the gradient.
    readability = (0.35 * (1.7 - log_error.detach())).exp().clamp(0.5, 1.25)
    weight = (
        domain.pose_weight * labels.weight * readability * torch.where(batch.is_misplaced, 0.3, 1.0)
    )
    head_loss = functional.binary_cross_entropy_with_logits(
        outputs[:, layout.HEAD_LOGIT_COLUMN], labels.is_head.float(), reduction="none"
    )
    box_error = (outputs[:, layout.BOX_COLUMNS] - batch.box).abs().sum(dim=1)
    expected_error = error + _HIDDEN_FACE_ERROR * batch.is_half_hidden
    error_loss = compute_error_likelihood_loss(expected_error, log_error)
    losses = {
        "rotation": weight * (error.hypot(labels.tolerance) - labels.tolerance),
        "head": 7 * head_loss,
        "box": 4 * box_error * labels.is_head,
        "uncertainty": 0.5 * domain.pose_weight * error_loss * (labels.weight > 0),
        "norm": 0.5 * (columns - encode_rotations(rotation).detach()).square().sum(dim=1),
    }
    if domain.is_paired:
        disagreement = compute_chord_degrees(*mirror_rotations(rotation, batch.sign).chunk(2))
        losses["consistency"] = 0.3 * disagreement * torch.minimum(*weight.chunk(2))
    return {name: loss.mean() for name, loss in losses.items()}


def compute_error_likelihood_loss(error: Tensor, log_error: Tensor) -> Tensor:
    """Return a negative log-likelihood that is least where `exp(log_error)` is the mean error."""
    return error.detach() * (-log_error).exp() + log_error


@torch.no_grad()
def run_on_crops(network: PoseNetwork, crops: Tensor) -> Tensor:
    """Return the outputs for any number of crops."""
    with enable_mixed_precision():
        return torch.cat([network(chunk)[0] for chunk in crops.split(_INFERENCE_BATCH_SIZE)])


class _Validator:
    """Measures the classification, and each group's geodesic error, on the `dev` split."""

    def __init__(self, network: PoseNetwork, sampler: CropSampler, boxes: pd.DataFrame) -> None:
        self._network = network
        heads = boxes.query("split == 'dev' and kind == 'head' and h >= 16").dropna(subset="yaw")
        queries = {
            "fairface": "dataset == 'fairface'",
            "scene_ensemble": "dataset != 'fairface' and pose_from == 'ensemble'",
            "coco_face": "dataset == 'coco' and abs(yaw) <= 90",
            "coco_rear": "dataset == 'coco' and abs(yaw) > 90",
            "coco_steep": "dataset == 'coco' and abs(pitch) > 35",
            "render": "dataset == 'render'",
        }
        self._groups = {}
        for name, query in queries.items():
            labels = convert_labels(heads.query(query))
            self._groups[name] = sampler.cut_plain(labels), labels.rotation
        candidates = boxes.query("split == 'dev' and dataset == 'coco' and h >= 12")
        labels = convert_labels(candidates[candidates.kind.isin(["head", "negative"])])
        self._candidates = sampler.cut_plain(labels), labels.is_head.float()
        crops, rotation = self._groups["fairface"]
        size = network.crop_size
        factor = to_tensor([size / network.crop_scale / 16])
        resampling = degradation.make_upsampling_matrix(size, factor, 0 * factor)
        resampling @= degradation.make_downsampling_matrix(size, factor, 0 * factor, factor)
        self._groups["fairface_16px"] = resampling @ crops @ resampling.T, rotation

    def compute_metrics(self) -> dict[str, float]:
        crops, is_head = self._candidates
        logit = run_on_crops(self._network, crops)[:, layout.HEAD_LOGIT_COLUMN]
        threshold = logit[is_head == 0].quantile(1 - _VALIDATION_FALSE_POSITIVE_RATE)
        metrics = {
            "coco_log_loss": functional.binary_cross_entropy_with_logits(logit, is_head).item(),
            "coco_recall": (logit[is_head == 1] > threshold).float().mean().item(),
        }
        for name, (crops, expected) in self._groups.items():
            outputs = run_on_crops(self._network, crops)
            rotation = decode_rotations(outputs[:, layout.ROTATION_COLUMNS])
            metrics[name] = compute_geodesic_degrees(rotation, expected).mean().item()
        return metrics
