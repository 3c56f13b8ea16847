"""The recipe's configuration, and the cache key that each stage derives from it."""

import hashlib
import json
import tomllib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class TrainingConfig:
    """One training run.

    Attributes
    ----------
    step_count, batch_size, learning_rate, weight_decay
        The learning rate warms up, and then decays linearly to zero.
    time_limit_s
        The schedule is compressed to end within this time. Zero means no limit.
    negative_fraction
        The fraction of each batch that is drawn from the negative boxes.
    initial_weights
        A `.pt` state dictionary or an exported `.onnx` file to start from.
    """

    step_count: int
    batch_size: int
    learning_rate: float = 2e-3
    weight_decay: float = 0.04
    time_limit_s: float = 0
    negative_fraction: float = 0.2
    initial_weights: str = ""


@dataclass(frozen=True)
class MiningConfig:
    """The search for hard negatives: each photo's strongest false proposals.

    Attributes
    ----------
    max_per_image, min_logit
        The number of proposals that a photo gives, and their smallest logit.
    verifier
        An exported verifier. The negatives that it mistakes for heads are drawn most often.
    coco_boxes
        A directory of COCO's object boxes as YOLO labels. They include the people who have no
        keypoints, whose heads would otherwise become negatives. Empty means none.
    """

    max_per_image: int = 12
    min_logit: float = -1.2
    verifier: str = "src/headwise/models/weights/verifier.onnx"
    coco_boxes: str = ""


@dataclass(frozen=True)
class RecipeConfig:
    """Every setting that affects the weights. `backbone` is a Hugging Face name or directory."""

    seed: int = 0
    backbone: str = "facebook/dinov2-small"
    initial_detector: TrainingConfig = TrainingConfig(5000, 256, negative_fraction=0)
    mining: MiningConfig = field(default_factory=MiningConfig)
    teacher: TrainingConfig = TrainingConfig(10_000, 384, 1.5e-4, 0.05)
    detector: TrainingConfig = TrainingConfig(80_000, 256, weight_decay=0.03)
    verifier: TrainingConfig = TrainingConfig(100_000, 1024, negative_fraction=0.55)
    head: TrainingConfig = TrainingConfig(100_000, 1024, negative_fraction=0.12)
    face: TrainingConfig = TrainingConfig(60_000, 1024, negative_fraction=0.06)
    cwgdd: TrainingConfig = TrainingConfig(3000, 512, weight_decay=0.2, negative_fraction=0)
    lbif: TrainingConfig = TrainingConfig(1500, 512, weight_decay=0.2, negative_fraction=0)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a TOML file whose values override the defaults."""
        config = cls()
        for name, value in tomllib.loads(path.read_text()).items():
            override = replace(getattr(config, name), **value) if isinstance(value, dict) else value
            config = replace(config, **{name: override})
        return config

    def select(self, *names: str) -> dict[str, Any]:
        """Return the seed and the named settings as JSON values."""
        values = asdict(self)
        return {name: values[name] for name in ("seed", *names)}


def compute_cache_key(settings: dict[str, Any]) -> str:
    """Return a short digest of `settings`."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:10]
