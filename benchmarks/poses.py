"""The bundled models' errors on held-out photos, beside FSA-Net."""

import csv
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import headwise
from benchmarks.baseline import Metric
from benchmarks.config import BenchmarkConfig, report
from benchmarks.labels import LabelledFace, iter_coco_scenes, load_faces
from benchmarks.peers import FSANet
from headwise.datasets import load_pointing04
from headwise.geometry import BoxTransform, geodesic_degrees
from headwise.geometry.crops import Image
from headwise.io.images import read_image

type Model = Callable[[Image, NDArray[np.float64]], NDArray[np.float64]]

_FACE_HEIGHTS = (None, 24, 16)
_MIN_COCO_HEIGHT = 16
_TOLERANCE = 0.01
_BOX_ERRORS = {
    "a box moved or scaled by 10%": [
        *(BoxTransform(shift) for shift in (-0.1, 0.1)),
        *(BoxTransform(0, shift) for shift in (-0.1, 0.1)),
        *(BoxTransform(0, 0, scale, scale) for scale in (0.9, 1.1)),
    ],
    "a box round the whole head": [BoxTransform(0, -0.12, 1.4, 1.35)],
    "a box from brow to chin": [BoxTransform(0, 0.1, 0.85, 0.72)],
}


def measure_poses(config: BenchmarkConfig) -> None:
    fairface, genki = _load_face_sets(config.data)
    for name in ("default", "accurate"):
        estimator = headwise.Estimator(name)
        _report_metrics(name, compute_pose_metrics(estimator, config.data, config.coco))
        _report_box_sensitivity(name, _wrap_estimator(estimator), genki)
        _report_extreme_poses(name, estimator, config.data / "pointing04")
    _report_groups(headwise.Estimator(), fairface, config.fairface_groups)
    if config.long:
        models = {name: _wrap_estimator(headwise.Estimator(name)) for name in ("cwgdd", "lbif")}
        for name, model in (models | {"FSA-Net": FSANet(config.peers).estimate_angles}).items():
            _report_metrics(name, _compute_face_errors(model, fairface, genki))


def compute_pose_metrics(
    estimator: headwise.Estimator, data_directory: Path, coco_directory: Path | None
) -> dict[str, Metric]:
    """Return the mean errors in the labels' boxes, in degrees."""
    metrics = _compute_face_errors(_wrap_estimator(estimator), *_load_face_sets(data_directory))
    if coco_directory:
        metrics |= _compute_coco_errors(estimator, data_directory, coco_directory)
    return metrics


def _load_face_sets(data_directory: Path) -> tuple[list[LabelledFace], list[LabelledFace]]:
    fairface = load_faces(data_directory / "fairface" / "val.csv")
    return fairface, load_faces(data_directory / "scenes" / "genki-pose.csv")


def _report_metrics(name: str, metrics: dict[str, Metric]) -> None:
    for title, metric in metrics.items():
        report(f"{name}: {title}", f"{metric.value:.2f}")


def _compute_face_errors(
    model: Model, fairface: list[LabelledFace], genki: list[LabelledFace]
) -> dict[str, Metric]:
    errors = {}
    for height in _FACE_HEIGHTS:
        suffix = f" at {height} px" if height else ""
        angles = _predict(model, (_shrink(face, height) for face in fairface))
        geodesic = geodesic_degrees(angles, [face.angles for face in fairface])
        errors[f"FairFace geodesic error{suffix}"] = geodesic.mean()
        residuals = _predict(model, (_shrink(face, height) for face in genki))
        residuals -= [face.angles for face in genki]
        # GENKI's zero of pitch lies 7 degrees from that of every model trained on 300W-LP.
        residuals[:, 1] -= np.median(residuals[:, 1])
        errors[f"GENKI MAE{suffix}"] = np.abs(residuals).mean()
    return {title: Metric(error, False, _TOLERANCE * error) for title, error in errors.items()}


def _report_box_sensitivity(name: str, model: Model, faces: list[LabelledFace]) -> None:
    reference = _predict(model, faces)
    for description, transforms in _BOX_ERRORS.items():
        changes = []
        for transform in transforms:
            moved = (face._replace(xywh=transform.apply(face.xywh)) for face in faces)
            angles = _predict(model, moved)
            geodesic = geodesic_degrees(angles, reference).mean()
            changes.append((np.abs(angles - reference).mean(), geodesic))
        report(f"{name}: {description}, angle / rotation", _format_values(np.mean(changes, axis=0)))


def _compute_coco_errors(
    estimator: headwise.Estimator, data_directory: Path, photo_directory: Path
) -> dict[str, Metric]:
    results, all_labels = [], []
    for scene in iter_coco_scenes(data_directory, photo_directory):
        is_scored = scene.is_head & (scene.xywh[:, 3] >= _MIN_COCO_HEIGHT)
        is_scored &= np.isfinite(scene.angles[:, 0])
        results.append(estimator.estimate(scene.image, scene.xywh[is_scored]))
        all_labels.append(scene.angles[is_scored])
    heads, labels = headwise.Heads.concatenate(results), np.concatenate(all_labels)
    errors, is_rear = geodesic_degrees(heads.angles, labels), np.abs(labels[:, 0]) > 90
    metrics = {}
    for kind, rows in (("faces", ~is_rear), ("rear heads", is_rear)):
        error, uncertainty = errors[rows].mean(), heads.uncertainty[rows].mean()
        metrics[f"COCO {kind} geodesic error"] = Metric(error, False, _TOLERANCE * error)
        gap = abs(uncertainty / error - 1)
        metrics[f"COCO {kind} uncertainty's relative bias"] = Metric(gap, False, 0.1)
    return metrics


def _report_extreme_poses(name: str, estimator: headwise.Estimator, directory: Path) -> None:
    portraits = load_pointing04(directory)
    for axis, axis_name, limit in ((0, "pan", 90), (1, "tilt", 60)):
        medians = []
        for label in (-limit, limit):
            paths = portraits.paths[portraits.angles[:, axis] == label]
            heads = [estimator.estimate(read_image(path)).largest() for path in paths]
            medians.append(np.median(headwise.Heads.concatenate(heads).angles[:, axis]))
        report(f"{name}: Pointing'04 median at a {axis_name} of ±{limit}", _format_values(medians))


def _report_groups(
    estimator: headwise.Estimator, faces: list[LabelledFace], attribute_table: Path | None
) -> None:
    heads = headwise.Heads.concatenate([estimator.estimate(f.image, f.xywh) for f in faces])
    labels = np.array([face.angles for face in faces])
    errors = geodesic_degrees(heads.angles, labels)
    retained = errors[heads.uncertainty <= np.quantile(heads.uncertainty, 0.8)]
    reduction = 1 - retained.mean() / errors.mean()
    report("dropping the most uncertain fifth cuts the error by", f"{reduction:.0%}")
    groupings = {"yaw from": np.minimum(np.abs(labels[:, 0]) // 15, 3) * 15}
    if attribute_table:
        rows = csv.DictReader(attribute_table.read_text().splitlines())
        people = {Path(row["file"]).stem: row for row in rows}
        for key in ("race", "gender", "age"):
            groupings[key] = np.array([people[Path(face.name).stem][key] for face in faces])
    for key, values in groupings.items():
        for value in np.unique(values):
            group_errors = errors[values == value]
            report(f"  {key} {value}", f"{group_errors.mean():.2f} ({len(group_errors)})")


def _wrap_estimator(estimator: headwise.Estimator) -> Model:
    return lambda image, xywh: estimator.estimate(image, xywh).angles


def _predict(model: Model, faces: Iterable[LabelledFace]) -> NDArray[np.float64]:
    return np.concatenate([model(face.image, face.xywh) for face in faces])


def _shrink(face: LabelledFace, height: int | None) -> LabelledFace:
    """Reduce the whole image until the face's box is `height` pixels high."""
    if height is None:
        return face
    zoom = height / face.xywh[0, 3]
    image = cv2.resize(face.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return face._replace(image=np.asarray(image), xywh=face.xywh * zoom)


def _format_values(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.2f}" for value in values)
