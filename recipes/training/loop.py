"""The training loop: named losses, periodic validation, and checkpoints to resume from."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from recipes.config import TrainingConfig
from recipes.training.device import DEVICE, IS_GPU, capture_graph
from recipes.training.optimizer import Optimizer

type Losses = dict[str, Tensor]

_WARMUP_FRACTION = 0.02
_VALIDATION_COUNT = 12
_CHECKPOINT_INTERVAL_S = 120
_STEPS_PER_SYNC = 20 if IS_GPU else 1

logger = logging.getLogger(__name__)


def train_network(
    network: nn.Module,
    compute_losses: Callable[[], Losses],
    validate: Callable[[], dict[str, float]],
    config: TrainingConfig,
    directory: Path,
    use_muon: bool = True,
) -> None:
    """Minimise the sum of `compute_losses()`, resuming from the checkpoint in `directory`.

    Each validation appends a line to `metrics.jsonl` there. `network` ends in evaluation mode.
    """
    optimizer = Optimizer(network, config.weight_decay, use_muon)
    checkpoint_path = directory / "checkpoint.pt"
    step, elapsed_s = 0, 0.0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, DEVICE)
        network.load_state_dict(checkpoint["network"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        step, elapsed_s = checkpoint["step"], checkpoint["elapsed_s"]
        # Otherwise a resumed run would draw its first batches again.
        torch.manual_seed(torch.initial_seed() + step)

    def run_step() -> Losses:
        network.zero_grad()
        losses = compute_losses()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 50.0)
        optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}

    def compute_progress() -> float:
        time_fraction = elapsed_s / config.time_limit_s if config.time_limit_s else 0
        return max(step / config.step_count, time_fraction)

    network.train()
    recorded_step = capture_graph(run_step)
    checkpoint_s, start_s = elapsed_s, time.monotonic() - elapsed_s
    while (progress := compute_progress()) < 1:
        warmup = (progress + 1 / config.step_count) / _WARMUP_FRACTION
        optimizer.learning_rate.fill_(config.learning_rate * min(warmup, 1.3 * (1 - progress), 1))
        for _ in range(_STEPS_PER_SYNC):
            losses = recorded_step()
        metrics = {f"{name}_loss": loss.item() for name, loss in losses.items()}
        step, elapsed_s = step + _STEPS_PER_SYNC, time.monotonic() - start_s
        if int(compute_progress() * _VALIDATION_COUNT) > int(progress * _VALIDATION_COUNT):
            network.eval()
            with torch.no_grad():
                metrics |= validate()
            network.train()
            _log_metrics({"step": step, "elapsed_s": elapsed_s} | metrics, directory)
        if elapsed_s - checkpoint_s > _CHECKPOINT_INTERVAL_S:
            checkpoint_s = elapsed_s
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            save_atomically(state | {"step": step, "elapsed_s": elapsed_s}, checkpoint_path)
    network.eval()


def save_atomically(state: dict[str, Any], path: Path) -> None:
    """Save tensors so that an interruption leaves the previous file intact."""
    partial_path = path.with_suffix(".partial")
    torch.save(state, partial_path)
    partial_path.replace(path)


def _log_metrics(metrics: dict[str, float], directory: Path) -> None:
    line = json.dumps({name: round(value, 3) for name, value in metrics.items()})
    logger.info("%s %s", directory.name, line)
    with (directory / "metrics.jsonl").open("a") as file:
        print(line, file=file)
