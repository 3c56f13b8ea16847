import dataclasses
import json

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image

import headwise
from headwise.detection.verification import FEATURE_NAMES
from headwise.models import Network
from headwise.models.sessions import WEIGHTS
from recipes.__main__ import main
from recipes.config import NETWORK_FILES, TrainingConfig, compute_cache_key
from recipes.training.loop import Trainer, compute_learning_rate

SCHEDULE = TrainingConfig(10, 3, 0.05)


def test_training_continues_from_bundled_weights_and_writes_usable_models(dataset_path, tmp_path):
    short = "step_count = 2, batch_size = 8, learning_rate = 1e-6"
    config = tmp_path / "smoke.toml"
    config.write_text("\n".join(f"{name} = {{ {short} }}" for name in (*NETWORK_FILES, "cwgdd")))
    options = {"dataset": dataset_path, "config": config, "work": tmp_path, "snapshots": tmp_path}
    arguments = [f"--{name}={value}" for name, value in options.items()]
    output = tmp_path / "weights"

    for name in NETWORK_FILES:
        main(["train", name, *arguments])
    main(["export", *NETWORK_FILES, *arguments, f"--output={output}"])
    main(["train-descriptor", "cwgdd", *arguments, f"--output={output / 'cwgdd.headwise'}"])

    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        expected = headwise.Estimator().estimate(image)
        network = Network(output / "pose-head.onnx")
        rebuilt = headwise.Estimator(network).estimate(image, expected.xywh)
        descriptor = headwise.Estimator(output / "cwgdd.headwise").estimate(image, expected.xywh)
    np.testing.assert_allclose(rebuilt.angles, expected.angles, atol=5)
    assert np.isfinite(descriptor.angles).all()
    assert tuple(json.loads((output / "calibration.json").read_text())) == FEATURE_NAMES
    (log,) = tmp_path.glob("head-*/metrics.jsonl")
    assert {"rotation_loss", "fairface"} <= set(json.loads(log.read_text().splitlines()[-1]))
    assert len(list(tmp_path.glob("head-*/round-*"))) == 2
    assert len(list(tmp_path.glob("mining-*/negatives.csv"))) > 1


def test_existing_weights_are_not_overwritten_unasked(capsys):
    with pytest.raises(SystemExit):
        main(["export", "--output", str(WEIGHTS)])
    assert "weights exists; pass --overwrite" in capsys.readouterr().err


def test_cache_key_depends_on_the_contents_of_a_file_and_not_on_its_path(tmp_path):
    for name, contents in (("first", "a"), ("copy", "a"), ("changed", "b")):
        (tmp_path / name).write_text(contents)
    first, copy, changed = (
        compute_cache_key({}, tmp_path / name) for name in ("first", "copy", "changed")
    )
    assert first == copy != changed
    assert first != compute_cache_key({"seed": 1}, tmp_path / "first")


def train(directory, end_step, snapshot_directory=None, config=SCHEDULE):
    directory.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = torch.nn.Linear(3, 3)
    trainer = Trainer(network, config, directory, (snapshot_directory or directory) / "snapshot.pt")
    trainer.run(lambda: {"square": network(torch.eye(3)).square().mean()}, dict, end_step)
    return trainer


def test_interrupted_training_resumes_with_the_same_result(tmp_path):
    train(tmp_path / "interrupted", 6)
    resumed, whole = train(tmp_path / "interrupted", 10), train(tmp_path / "whole", 10)
    torch.testing.assert_close(resumed.network.weight, whole.network.weight)
    torch.testing.assert_close(resumed.average.weight, whole.average.weight)


def test_snapshot_alone_resumes_the_schedule(tmp_path):
    first = train(tmp_path / "first", 6)
    second = train(tmp_path / "second", 6, snapshot_directory=tmp_path / "first")
    assert (second.step, second.cpu_s) == (6, first.cpu_s)
    torch.testing.assert_close(second.network.weight, first.average.weight, atol=1e-3, rtol=0)


def test_snapshot_of_another_schedule_is_rejected(tmp_path):
    train(tmp_path, 6)
    with pytest.raises(ValueError, match="belongs to the schedule"):
        train(tmp_path, 10, config=dataclasses.replace(SCHEDULE, step_count=20))


def test_learning_rate_rises_once_and_decays_once():
    config = TrainingConfig(5000, 1, 0.01)
    rates = np.array([compute_learning_rate(config, step) for step in range(config.step_count)])
    assert rates.max() == config.learning_rate
    assert np.all(np.diff(rates[rates.argmax() :]) <= 0)
    assert max(rates[0], rates[-1]) < 0.02 * config.learning_rate
