import dataclasses
import json

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

import headwise
from headwise.models import Network
from headwise.models.sessions import WEIGHTS
from recipes.__main__ import main
from recipes.config import RecipeConfig, TrainingConfig
from recipes.stages import Recipe
from recipes.training import loop

SMOKE_CONFIG = """
backbone = '{backbone}'
initial_detector = {{ {short}, initial_weights = '{weights}/detector.onnx' }}
teacher = {{ {short} }}
detector = {{ {short} }}
head = {{ {short}, initial_weights = '{weights}/pose-head.onnx' }}
face = {{ {short}, initial_weights = '{weights}/pose-face.onnx' }}
verifier = {{ {short}, initial_weights = '{weights}/verifier.onnx' }}
cwgdd = {{ {short} }}
"""


def test_training_continues_from_bundled_weights_and_writes_usable_models(dataset_path, tmp_path):
    tiny = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, image_size=126)
    Dinov2Model(tiny).save_pretrained(tmp_path / "backbone")
    short = "step_count = 1, batch_size = 8, learning_rate = 1e-6"
    config = tmp_path / "smoke.toml"
    config.write_text(
        SMOKE_CONFIG.format(backbone=tmp_path / "backbone", weights=WEIGHTS, short=short)
    )
    output = tmp_path / "weights"
    options = {"dataset": dataset_path, "config": config, "work": tmp_path, "output": output}
    arguments = [f"--{name}={value}" for name, value in options.items()]

    main(["train", *arguments, "--models", "networks", "cwgdd"])

    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        expected = headwise.Estimator().estimate(image)
        network = Network(output / "pose-head.onnx")
        rebuilt = headwise.Estimator(network).estimate(image, expected.xywh)
        descriptor = headwise.Estimator(output / "cwgdd.headwise").estimate(image, expected.xywh)
    np.testing.assert_allclose(rebuilt.angles, expected.angles, atol=5)
    assert np.isfinite(descriptor.angles).all()
    assert set(json.loads((output / "calibration.json").read_text())) == {"face", "rear"}
    (log,) = tmp_path.glob("head-*/metrics.jsonl")
    assert {"rotation_loss", "fairface"} <= set(json.loads(log.read_text()))


def test_existing_weights_are_not_overwritten_unasked(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--output", str(WEIGHTS)])
    assert "pose-face.onnx exists; pass --overwrite" in capsys.readouterr().err


def test_changed_setting_invalidates_only_later_stages(dataset_path, tmp_path):
    original = RecipeConfig()
    changed = dataclasses.replace(original, teacher=TrainingConfig(5, 8))
    recipes = [Recipe(config, dataset_path, tmp_path) for config in (original, changed)]
    for stage, directory_count in (("mining", 1), ("teacher", 2), ("head", 2)):
        assert len({recipe.prepare_directory(stage) for recipe in recipes}) == directory_count


def test_interrupted_training_resumes_with_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_INTERVAL_S", -1)

    def train(directory, max_step_count):
        directory.mkdir(exist_ok=True)
        torch.manual_seed(0)
        network = torch.nn.Linear(3, 3)
        remaining_steps = iter(range(max_step_count))

        def compute_losses():
            next(remaining_steps)
            return {"square": network(torch.eye(3)).square().mean()}

        loop.train_network(network, compute_losses, dict, TrainingConfig(10, 3, 0.05), directory)
        return network.weight

    with pytest.raises(StopIteration):
        train(tmp_path / "interrupted", 6)
    torch.testing.assert_close(train(tmp_path / "interrupted", 4), train(tmp_path / "whole", 10))
