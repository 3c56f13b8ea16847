"""The bundled models and the detector on held-out photos, beside FSA-Net and YuNet."""

import csv
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import headwise
from benchmarks.peers import FSANet, YuNet
from benchmarks.setting import BenchmarkConfig, Face, labelled_faces, report, scene_labels
from headwise.datasets import load_pointing04
from headwise.evaluation.metrics import compute_binned_errors
from headwise.geometry import BoxTransform, compute_iou, geodesic_degrees
from headwise.geometry.crops import Image
from headwise.io.images import read_image

type Model = Callable[[Image, NDArray[np.float64]], NDArray[np.float64]]

_MOVES = [
    BoxTransform(0.1),
    BoxTransform(-0.1),
    BoxTransform(0, 0.1),
    BoxTransform(0, -0.1),
    BoxTransform(0, 0, 1.1, 1.1),
    BoxTransform(0, 0, 0.9, 0.9),
]


def poses(setting: BenchmarkConfig) -> None:
    default = headwise.Estimator()
    models = {name: _model(headwise.Estimator(name)) for name in ("default", "cwgdd", "lbif")}
    models["FSA-Net"] = FSANet(setting.peers).angles
    faces = labelled_faces(setting.data / "fairface" / "val.csv")
    genki = labelled_faces(setting.data / "scenes" / "genki-pose.csv")
    targets = {"default": "2.5 / - / 4.4", "cwgdd": "6.0", "lbif": "5.4"}
    for name, model in models.items():
        errors = [_errors(model, [_shrunk(it, px) for it in faces]).mean() for px in (None, 24, 16)]
        report(
            f"{name}: FairFace geodesic, full / 24 px / 16 px",
            _figures(errors),
            targets.get(name, ""),
        )
        maes = [
            _mae_without_pitch_offset(model, [_shrunk(it, px) for it in genki])
            for px in (None, 24, 16)
        ]
        report(f"{name}: GENKI MAE, full / 24 px / 16 px", _figures(maes))
    still = _answers(models["default"], genki)
    moved = np.array(
        [
            _answers(models["default"], [it._replace(xywh=move.apply(it.xywh)) for it in genki])
            for move in _MOVES
        ]
    )
    changes = [np.abs(moved - still).mean(), np.mean([geodesic_degrees(it, still) for it in moved])]
    report("box moved or scaled by 10%: an angle / the rotation", _figures(changes), "1")
    _by_kind_of_face(default, faces, setting.fairface_groups)
    _ends_of_the_range(default, setting.data / "pointing04")


def detection(setting: BenchmarkConfig) -> None:
    labels = scene_labels(setting.data / "scenes" / "val.csv")
    yunet = YuNet(setting.peers)
    default, cascades = headwise.Estimator(), headwise.Estimator(detector="viola-jones")
    detectors = {
        "default": lambda rgb: default.estimate(rgb).xywh,
        "viola-jones": lambda rgb: cascades.estimate(rgb).xywh,
        "YuNet": lambda rgb: yunet.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[:, :4],
    }
    for name, detect in detectors.items():
        for folder in ("osie", "genki4k") if name != "viola-jones" else ("osie",):
            photos = {path: rows for path, rows in labels.items() if path.parent.name == folder}
            found, false = [], 0
            for path, rows in photos.items():
                overlaps = compute_iou(rows[:, :4], detect(read_image(path, colour=True)))
                found += (overlaps.max(axis=1, initial=0) > 0.3)[
                    (rows[:, 4] >= 0.8) & (rows[:, 3] >= 20)
                ].tolist()
                false += int((~overlaps.any(axis=0)).sum())
            figure = (
                f"{np.mean(found):.1%} of {len(found)}, {false / len(photos):.3f} false a photo"
            )
            report(
                f"{name}: faces found in {folder}",
                figure,
                "90%, 0.02" if (name, folder) == ("default", "osie") else "",
            )
    heads = load_pointing04(setting.data / "pointing04")
    for name, level in [
        ("tilt within 30", np.abs(heads.pitch) <= 30),
        ("tilt of 60", np.abs(heads.pitch) == 60),
    ]:
        chosen = heads[level]
        hits = [
            compute_iou(box[None], detectors["default"](read_image(path))).max(initial=0) > 0.15
            for path, box in zip(chosen.paths, chosen.xywh, strict=True)
        ]
        report(
            f"default: Pointing'04 portraits at any yaw, {name}",
            f"{np.mean(hits):.1%} of {len(hits)}",
            "99%",
        )


def _model(estimator: headwise.Estimator) -> Model:
    return lambda image, xywh: estimator.estimate(image, xywh).angles


def _answers(model: Model, faces: list[Face]) -> NDArray[np.float64]:
    return np.concatenate([model(face.image, face.xywh) for face in faces])


def _errors(model: Model, faces: list[Face]) -> NDArray[np.float64]:
    return geodesic_degrees(_answers(model, faces), [face.angles for face in faces])


def _mae_without_pitch_offset(model: Model, faces: list[Face]) -> float:
    misses = _answers(model, faces) - [face.angles for face in faces]
    misses[:, 1] -= np.median(misses[:, 1])
    return float(np.abs(misses).mean())


def _shrunk(face: Face, height: int | None) -> Face:
    """The whole photo reduced until the face's box is `height` pixels high."""
    if height is None:
        return face
    zoom = height / face.xywh[0, 3]
    return face._replace(
        image=cv2.resize(face.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA),
        xywh=face.xywh * zoom,
    )


def _by_kind_of_face(estimator: headwise.Estimator, faces: list[Face], groups: Path | None) -> None:
    heads = headwise.Heads.concatenate([estimator.estimate(it.image, it.xywh) for it in faces])
    labels = np.array([face.angles for face in faces])
    errors = geodesic_degrees(heads.angles, labels)
    surest = errors[heads.uncertainty <= np.quantile(heads.uncertainty, 0.8)]
    report(
        "dropping the least sure fifth cuts the error by",
        f"{1 - surest.mean() / errors.mean():.0%}",
        "15%",
    )
    for band, it in compute_binned_errors(
        heads.angles, labels, np.abs(labels[:, 0]), [0, 15, 30, 45, 60]
    ).items():
        report(f"  yaw {band}", f"{it.geodesic:.2f} ({it.head_count})")
    if groups:
        people = {
            Path(row["file"]).stem: row for row in csv.DictReader(groups.read_text().splitlines())
        }
        for attribute in ("race", "gender", "age"):
            values = np.array([people[Path(face.name).stem][attribute] for face in faces])
            for value in np.unique(values):
                report(
                    f"  {value}",
                    f"{errors[values == value].mean():.2f} ({(values == value).sum()})",
                )


def _ends_of_the_range(estimator: headwise.Estimator, folder: Path) -> None:
    heads = load_pointing04(folder)
    for name, axis, end, target in [("pan", 0, 90, "68"), ("tilt", 1, 60, "30")]:
        medians = []
        for label in (-end, end):
            paths = heads.paths[heads.angles[:, axis] == label]
            seen = headwise.Heads.concatenate(
                [estimator.estimate(read_image(it)).largest() for it in paths]
            )
            medians.append(np.median(seen.angles[:, axis]))
        report(
            f"Pointing'04 median reading at a {name} of -{end} / +{end}", _figures(medians), target
        )


def _figures(values: list[float]) -> str:
    return " / ".join(f"{value:.2f}" for value in values)
