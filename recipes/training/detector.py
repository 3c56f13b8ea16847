"""Train the proposal network."""

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from headwise.models import layout
from recipes.training.device import enable_mixed_precision
from recipes.training.image_store import ImageStore, make_pixel_grid
from recipes.training.loop import Losses, Trainer
from recipes.training.scene_tiles import HEAD, PADDING, TILE_SIZE, TileBatch, TileSource

_VALIDATION_BATCH_COUNT = 32


def train_proposal_network(
    trainer: Trainer, store: ImageStore, images: pd.DataFrame, boxes: pd.DataFrame, end_step: int
) -> None:
    """Train on the `train` split until `end_step`, and validate the losses on fixed `dev` tiles."""
    config = trainer.config
    source = TileSource(
        store, images, boxes, "train", config.negative_fraction, config.render_fraction
    )
    dev_source = TileSource(store, images, boxes, "dev")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        dev_batches = [dev_source.draw(config.batch_size) for _ in range(_VALIDATION_BATCH_COUNT)]

    def compute_batch_losses(batch: TileBatch) -> Losses:
        with enable_mixed_precision():
            maps = trainer.network(batch.tiles)
        return compute_proposal_losses(maps, batch)

    def validate() -> dict[str, float]:
        results = [compute_proposal_losses(trainer.average(b.tiles), b) for b in dev_batches]
        means = pd.DataFrame(results).map(float).mean()
        return {f"dev_{name}_loss": mean for name, mean in means.items()}

    trainer.run(lambda: compute_batch_losses(source.draw(config.batch_size)), validate, end_step)


def compute_proposal_losses(maps: Tensor, batch: TileBatch) -> Losses:
    """Return a focal loss for heads and an L1 loss for their boxes, per labelled head."""
    cell_x, cell_y = make_pixel_grid(TILE_SIZE // layout.CELL_STRIDE)
    offset_x = batch.x - cell_x * layout.CELL_STRIDE
    offset_y = batch.y - cell_y * layout.CELL_STRIDE
    size, distance = batch.width.maximum(batch.height), offset_x.abs().maximum(offset_y.abs())
    is_trainable = (size >= layout.MIN_HEAD_SIZE) & (size <= layout.MAX_HEAD_SIZE)
    is_trainable &= batch.x.abs().maximum(batch.y.abs()) < TILE_SIZE / 2
    is_trainable &= batch.label == HEAD
    is_positive = is_trainable & (distance <= (0.2 * size).clamp(min=5))
    # Each cell regresses its nearest head, and each head has a total weight of one.
    nearest = distance.where(is_positive, 1e4).amin(dim=1, keepdim=True)
    is_assigned = is_positive & (distance <= nearest)
    weight = is_assigned / is_assigned.sum(dim=(2, 3), keepdim=True).clamp(min=1)
    head_count = weight.sum().clamp(min=1)
    is_background = _find_background(batch.label, size, distance)

    logit = maps[:, layout.HEAD_CHANNEL, None]
    missed = weight.sum(dim=1, keepdim=True) * functional.softplus(-logit) * (1.1 - logit.sigmoid())
    false = is_background * functional.softplus(logit) * (logit.sigmoid() + 0.002)

    x, y, log_width, log_height = maps[:, layout.BOX_CHANNELS].split(1, dim=1)
    unit = layout.BOX_UNIT
    box_error = ((x * unit - offset_x).abs() + (y * unit - offset_y).abs()) / size.clamp(min=1)
    box_error += (log_width - (batch.width.clamp(min=1) / unit).log()).abs()
    box_error += (log_height - (batch.height.clamp(min=1) / unit).log()).abs()
    return {
        "head": (missed + 0.25 * false).sum() / head_count,
        "box": 0.6 * (weight * box_error).sum() / head_count,
    }


def _find_background(label: Tensor, size: Tensor, distance: Tensor) -> Tensor:
    """Return the cells near no box. The parts of a very large head count as background."""
    radius = size * torch.where(size > 1.5 * layout.MAX_HEAD_SIZE, 0.15, 0.5) + 5
    return ~((label != PADDING) & (distance <= radius)).any(dim=1, keepdim=True)
