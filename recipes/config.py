"""The configuration that the shipped networks are trained with, and the cache's keys."""

import hashlib
import json
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

NETWORK_FILES = {
    "detector": "detector.onnx",
    "verifier": "verifier.onnx",
    "head": "pose-head.onnx",
    "face": "pose-face.onnx",
}
DESCRIPTOR_MODELS = "cwgdd", "lbif"


@dataclass(frozen=True)
class TrainingConfig:
    """One schedule.

    Attributes
    ----------
    step_count, batch_size, learning_rate, weight_decay
        The learning rate warms up, holds, and decays linearly to zero at `step_count`.
    negative_fraction, render_fraction
        The fraction of each batch that is drawn from the negative boxes, and the fraction of its
        heads that are rendered.
    round_count
        The number of equal parts of the schedule. Negatives are mined again before each.
    """

    step_count: int
    batch_size: int
    learning_rate: float = 1e-3
    weight_decay: float = 0.03
    negative_fraction: float = 0
    render_fraction: float = 0
    round_count: int = 1


@dataclass(frozen=True)
class MiningConfig:
    """The search for hard negatives: each photo's strongest false proposals.

    Attributes
    ----------
    image_count
        The size of the random sample of photos that one round searches.
    max_per_image, min_logit
        The number of proposals that a photo gives, and their smallest logit.
    """

    image_count: int = 60_000
    max_per_image: int = 8
    min_logit: float = -1.0


@dataclass(frozen=True)
class RecipeConfig:
    """Every setting that affects the weights."""

    seed: int = 0
    mining: MiningConfig = field(default_factory=MiningConfig)
    detector: TrainingConfig = TrainingConfig(200_000, 64, 1e-3, 0.03, 0.12, 0.06, round_count=6)
    verifier: TrainingConfig = TrainingConfig(90_000, 256, 1e-3, 0.04, 0.55, 0.03, round_count=6)
    head: TrainingConfig = TrainingConfig(36_000, 256, 1e-3, 0.04, 0.15, 0.03, round_count=3)
    face: TrainingConfig = TrainingConfig(30_000, 128, 2.5e-4, 0.02, 0.06)
    cwgdd: TrainingConfig = TrainingConfig(3000, 512, 2e-3, 0.2)
    lbif: TrainingConfig = TrainingConfig(1500, 512, 2e-3, 0.2)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a TOML file whose values override the defaults."""
        config = cls()
        for name, value in tomllib.loads(path.read_text()).items():
            override = replace(getattr(config, name), **value) if isinstance(value, dict) else value
            config = replace(config, **{name: override})
        return config


def compute_cache_key(settings: dict[str, Any], *input_paths: Path) -> str:
    """Return a short digest of `settings` and of the contents of the files at `input_paths`."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for path in input_paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:10]
