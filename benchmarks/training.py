"""The accuracy of `headwise train` on Pointing'04, and its time and memory use."""

import zipfile
from pathlib import Path

from benchmarks.config import BenchmarkConfig, report, run_headwise
from headwise.datasets import load_pointing04
from headwise.io.rows import format_csv
from headwise.models.files import read_model_file


def measure_training(config: BenchmarkConfig) -> None:
    heads = load_pointing04(config.data.resolve() / "pointing04")
    subset = heads[[index * len(heads) // 1000 for index in range(1000)]]
    rows = [
        [path, *box, yaw, pitch, subject]
        for path, box, yaw, pitch, subject in zip(
            subset.paths, subset.xywh, subset.yaw, subset.pitch, subset.subject, strict=True
        )
    ]
    table = config.scratch / "labels.csv"
    table.write_text(format_csv([["source", *"xywh", "yaw", "pitch", "subject"], *rows]))
    _measure_training(config, "1,000 images", table, "60 s")
    _measure_training(
        config, "all of Pointing'04", config.data / "pointing04", "7.5 yaw, 8.0 pitch"
    )
    if config.long:
        for archive in (config.data / "fairface").glob("train-*.zip"):
            with zipfile.ZipFile(archive) as zip_file:
                zip_file.extractall(config.scratch)
        table.write_text(
            "\n".join((config.data / "fairface" / "train.csv").read_text().splitlines()[:30_001])
        )
        _measure_training(config, "30,000 images", table, "900 s, 4,000 MB")


def _measure_training(config: BenchmarkConfig, name: str, data: Path, target: str) -> None:
    model = config.scratch / "trained.headwise"
    run = run_headwise("train", data, "-o", model, "--overwrite")
    training_record = read_model_file(model)["training"]
    errors = ", ".join(
        f"{error:.2f} {axis}" for axis, error in training_record["held_out_mae"].items()
    )
    report(
        f"train on {name}",
        f"{run.seconds:.0f} s, {run.peak_mb:.0f} MB; {training_record['method']}: {errors}",
        target,
    )
