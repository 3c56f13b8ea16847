"""The accuracy of `headwise train` on Pointing'04, and its time and memory use."""

import zipfile
from pathlib import Path

import numpy as np

import headwise
from benchmarks.config import BenchmarkConfig, report, run_headwise
from headwise.datasets import LabelledHeads, load_pointing04
from headwise.io.tables.rows import format_csv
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
    _measure_training(config, "1,000 images", table, "15 s")
    _measure_training(
        config, "all of Pointing'04", config.data / "pointing04", "7.5 yaw, 8.0 pitch"
    )
    _measure_extrapolation(heads)
    if config.long:
        for archive in (config.data / "fairface").glob("train-*.zip"):
            with zipfile.ZipFile(archive) as zip_file:
                zip_file.extractall(config.scratch)
        table.write_text(
            "\n".join((config.data / "fairface" / "train.csv").read_text().splitlines()[:30_001])
        )
        _measure_training(config, "30,000 images", table, "900 s, 4,000 MB")


def _measure_extrapolation(heads: LabelledHeads) -> None:
    """Train on 40 near-frontal labels of five subjects, and test on all poses of five others."""
    subjects = np.unique(heads.subject)
    is_frontal = (np.abs(heads.angles[:, :2]) <= 15).all(axis=1)
    candidates = np.flatnonzero(is_frontal & np.isin(heads.subject, subjects[:5]))
    model = headwise.train(heads[np.random.default_rng(0).permutation(candidates)[:40]]).model
    others = heads[np.isin(heads.subject, subjects[-5:])]
    is_profile = np.abs(others.yaw) >= 75
    for name, result in {
        "default model": headwise.evaluate(others),
        "40 frontal labels": headwise.evaluate(others, model),
    }.items():
        report(
            f"{name}, on all poses",
            f"{result.errors.mae['yaw']:.1f} yaw, {result.errors.mae['pitch']:.1f} pitch; from 75 "
            f"degrees of yaw, {np.nanmean(result.geodesic_errors[is_profile]):.0f} geodesic at an "
            f"uncertainty of {np.nanmean(result.uncertainty[is_profile]):.0f}",
        )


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
