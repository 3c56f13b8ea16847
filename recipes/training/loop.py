"""One schedule: its steps, its average of the weights, and the files that it resumes from."""

import copy
import json
import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from recipes.config import TrainingConfig
from recipes.training.device import DEVICE
from recipes.training.optimizer import Optimizer

type Losses = dict[str, Tensor]

_MAX_WARMUP_STEPS = 500
_MAX_AVERAGED_STEPS = 1500
_VALIDATION_COUNT = 60
_CHECKPOINT_INTERVAL_S = 120

logger = logging.getLogger(__name__)


class Trainer:
    """Trains `network`, from where its schedule last stopped.

    The checkpoint in `directory` resumes exactly. The snapshot holds only the averaged weights, so
    it is small enough to commit, and resumes the schedule on another machine.

    Attributes
    ----------
    average : Module
        A moving average of `network`, in evaluation mode. It is the result of the training, and
        is usable before the learning rate has decayed.
    step, cpu_s
        The steps taken, and the processor time that they took.
    """

    def __init__(
        self, network: nn.Module, config: TrainingConfig, directory: Path, snapshot_path: Path
    ) -> None:
        self.network, self.config = network, config
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self.step, self.cpu_s = 0, 0.0
        self._optimizer = Optimizer(network, config.weight_decay)
        self._directory, self._snapshot_path = directory, snapshot_path
        self._resume()

    def run(
        self,
        compute_losses: Callable[[], Losses],
        validate: Callable[[], dict[str, float]],
        end_step: int,
    ) -> None:
        """Minimise the sum of `compute_losses()` until `end_step`.

        The mean losses and `validate()` are appended to `metrics.jsonl` at intervals.
        """
        self.network.train()
        validation_interval = max(self.config.step_count // _VALIDATION_COUNT, 1)
        sums: Counter[str] = Counter()
        checkpoint_s, cpu_origin_s = time.monotonic(), time.process_time() - self.cpu_s
        while self.step < end_step:
            self.network.zero_grad()
            losses = compute_losses()
            torch.stack(list(losses.values())).sum().backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 50.0, foreach=True)
            self._optimizer.step(compute_learning_rate(self.config, self.step))
            sums.update({f"{name}_loss": loss.item() for name, loss in losses.items()}, count=1)
            self.step += 1
            self.cpu_s = time.process_time() - cpu_origin_s
            self._update_average()
            if self.step % validation_interval == 0:
                count = sums.pop("count")
                with torch.no_grad():
                    self._log({name: total / count for name, total in sums.items()} | validate())
                sums.clear()
            if time.monotonic() - checkpoint_s > _CHECKPOINT_INTERVAL_S:
                checkpoint_s = time.monotonic()
                self._save()
        self._save()

    def _update_average(self) -> None:
        horizon = min(_MAX_AVERAGED_STEPS, self.step / 4, self.config.step_count / 50)
        averages, values = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (self.average, self.network)
        )
        torch._foreach_lerp_(averages, values, min(1 / horizon, 1.0))

    def _resume(self) -> None:
        paths = self._directory / "checkpoint.pt", self._snapshot_path
        states = {path: torch.load(path, DEVICE) for path in paths if path.exists()}
        if not states:
            return
        path, state = max(states.items(), key=lambda item: item[1]["step"])
        if state["config"] != asdict(self.config):
            raise ValueError(
                f"{path} belongs to the schedule {state['config']}, not to {self.config}; "
                "delete it to start a new schedule"
            )
        self.step, self.cpu_s = state["step"], state["cpu_s"]
        self.average.load_state_dict(state["average"])
        self.network.load_state_dict(state.get("network", state["average"]))
        if "optimizer" in state:
            self._optimizer.load_state_dict(state["optimizer"])

    def _save(self) -> None:
        progress = {"config": asdict(self.config), "step": self.step, "cpu_s": self.cpu_s}
        average = self.average.state_dict()
        exact = {"network": self.network.state_dict(), "optimizer": self._optimizer.state_dict()}
        _save_atomically(progress | exact | {"average": average}, self._directory / "checkpoint.pt")
        # A batch norm's variance can overflow half precision.
        halved = {
            name: value.half() if value.ndim > 1 else value for name, value in average.items()
        }
        _save_atomically(progress | {"average": halved}, self._snapshot_path)

    def _log(self, metrics: dict[str, float]) -> None:
        rounded = {name: round(value, 4) for name, value in metrics.items()}
        line = json.dumps({"step": self.step, "cpu_s": round(self.cpu_s)} | rounded)
        logger.info("%s %s", self._directory.name, line)
        with (self._directory / "metrics.jsonl").open("a") as file:
            print(line, file=file)


def compute_learning_rate(config: TrainingConfig, step: int) -> float:
    """Return the learning rate at `step`, which depends on nothing else that a restart loses."""
    warmup = (step + 1) / min(_MAX_WARMUP_STEPS, config.step_count / 50)
    return config.learning_rate * min(warmup, 1, 1.3 * (1 - step / config.step_count))


def _save_atomically(state: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_suffix(".partial")
    torch.save(state, partial_path)
    partial_path.replace(path)
