"""Train the proposal network."""

from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from headwise.models import layout
from recipes.config import TrainingConfig
from recipes.training.device import compile_on_gpu, enable_mixed_precision
from recipes.training.image_store import ImageStore, make_pixel_grid
from recipes.training.loop import Losses, train_network
from recipes.training.networks import ProposalNetwork
from recipes.training.scene_tiles import FACE, PADDING, REAR, TILE_SIZE, TileBatch, TileSource

_HEAD_FRACTION = 0.62
_PASTE_PROBABILITY = 0.8
_VALIDATION_BATCH_COUNT = 8


def train_proposal_network(
    network: ProposalNetwork,
    store: ImageStore,
    images: pd.DataFrame,
    boxes: pd.DataFrame,
    config: TrainingConfig,
    directory: Path,
) -> None:
    """Train `network` on the `train` split, and validate its losses on fixed `dev` tiles."""
    source = TileSource(
        store, images, boxes, "train", _HEAD_FRACTION, config.negative_fraction, _PASTE_PROBABILITY
    )
    dev_source = TileSource(store, images, boxes, "dev", _HEAD_FRACTION, 0)
    dev_batches = [
        dev_source.draw(config.batch_size, is_compiled=False)
        for _ in range(_VALIDATION_BATCH_COUNT)
    ]

    def compute_batch_losses(batch: TileBatch) -> Losses:
        with enable_mixed_precision():
            maps = network(batch.tiles)
        return compute_proposal_losses(maps, batch)

    def validate() -> dict[str, float]:
        results = [compute_batch_losses(batch) for batch in dev_batches]
        means = pd.DataFrame(results).map(float).mean()
        return {f"dev_{name}_loss": mean for name, mean in means.items()}

    compiled = compile_on_gpu(compute_batch_losses)
    train_network(
        network, lambda: compiled(source.draw(config.batch_size)), validate, config, directory
    )


def compute_proposal_losses(maps: Tensor, batch: TileBatch) -> Losses:
    """Return focal losses for faces and rear heads, and an L1 loss for boxes, per labelled head."""
    cell_x, cell_y = make_pixel_grid(TILE_SIZE // layout.CELL_STRIDE)
    offset_x = batch.x - cell_x * layout.CELL_STRIDE
    offset_y = batch.y - cell_y * layout.CELL_STRIDE
    size, distance = batch.width.maximum(batch.height), offset_x.abs().maximum(offset_y.abs())
    is_trainable = (size >= layout.MIN_HEAD_SIZE) & (size <= layout.MAX_HEAD_SIZE)
    is_trainable &= batch.x.abs().maximum(batch.y.abs()) < TILE_SIZE / 2
    is_trainable &= (batch.label == FACE) | (batch.label == REAR)
    is_positive = is_trainable & (distance <= (0.2 * size).clamp(min=5))
    # Each cell regresses its nearest head, and each head has a total weight of one.
    nearest = distance.where(is_positive, 1e4).amin(dim=1, keepdim=True)
    is_assigned = is_positive & (distance <= nearest)
    weight = is_assigned / is_assigned.sum(dim=(2, 3), keepdim=True).clamp(min=1)
    head_count = weight.sum().clamp(min=1)
    is_background = _find_background(batch.label, size, distance)

    def compute_focal_loss(channel: int, label: int, is_negative: Tensor) -> Tensor:
        logit = maps[:, channel, None]
        positive_weight = (weight * (batch.label == label)).sum(dim=1, keepdim=True)
        missed = positive_weight * functional.softplus(-logit) * (1.1 - logit.sigmoid())
        false = is_negative * functional.softplus(logit) * (logit.sigmoid() + 0.002)
        return (missed + 0.25 * false).sum() / head_count

    x, y, log_width, log_height = maps[:, layout.BOX_CHANNELS].split(1, dim=1)
    unit = layout.BOX_UNIT
    box_error = ((x * unit - offset_x).abs() + (y * unit - offset_y).abs()) / size.clamp(min=1)
    box_error += (log_width - (batch.width.clamp(min=1) / unit).log()).abs()
    box_error += (log_height - (batch.height.clamp(min=1) / unit).log()).abs()
    rear_background = is_background & batch.has_rear_labels
    return {
        "face": compute_focal_loss(layout.FACE_CHANNEL, FACE, is_background),
        "rear": 0.6 * compute_focal_loss(layout.REAR_CHANNEL, REAR, rear_background),
        "box": 0.6 * (weight * box_error).sum() / head_count,
    }


def _find_background(label: Tensor, size: Tensor, distance: Tensor) -> Tensor:
    """Return the cells near no box. The parts of a very large head count as background."""
    radius = size * torch.where(size > 1.5 * layout.MAX_HEAD_SIZE, 0.15, 0.5) + 5
    return ~((label != PADDING) & (distance <= radius)).any(dim=1, keepdim=True)
