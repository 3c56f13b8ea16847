"""The default detector's recall and false positives on held-out photos, beside its peers."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import headwise
from benchmarks.baseline import Metric
from benchmarks.config import BenchmarkConfig, report
from benchmarks.labels import LabelledScene, iter_coco_scenes, iter_scenes
from benchmarks.peers import YoloxN, YuNet
from headwise.geometry import BoxTransform, compute_iou
from headwise.geometry.crops import Image

# Maps an RGB image to rows of x, y, w, h and score, and the yaw if it is estimated.
type Detector = Callable[[Image], NDArray[np.floating]]

COCO_ZOOM = 1.75
_MIN_IOU = 0.3
_MIN_FACE_HEIGHT, _MIN_HEAD_HEIGHT = 20, 24
_MIN_CROWD_SIZE, _CROWD_PRECISION = 4, 0.94
# The threshold of each detector's own default, and the lowest that the precision may select.
_DEFAULT_SCORES = {"default": 0.5, "YuNet": 0.6, "YOLOX-n": 0.55, "viola-jones": 0.0}
_MIN_SCORE = 0.02
# From YOLOX-n's boxes to the labels', fitted on the `dev` split.
_HEAD_TO_FACE = BoxTransform(0.01, 0.11, 0.61, 0.64)


def measure_detection(config: BenchmarkConfig) -> None:
    yunet, yolox = YuNet(config.peers), YoloxN(config.peers)
    to_bgr = partial(cv2.cvtColor, code=cv2.COLOR_RGB2BGR)

    def detect_with_yolox(rgb: Image) -> NDArray[np.floating]:
        (rows,) = yolox.detect(to_bgr(rgb))
        return np.column_stack([_HEAD_TO_FACE.apply(rows[:, :4]), rows[:, 4]])

    detectors: dict[str, Detector] = {
        "default": create_detector("default"),
        "YuNet": lambda rgb: yunet.detect(to_bgr(rgb)),
        "YOLOX-n": detect_with_yolox,
    }
    for name, detect in detectors.items():
        for title, metric in compute_scene_metrics(name, detect, config.data, config.coco).items():
            report(f"{name}: {title}", f"{metric.value:.3f}")
    if config.long:
        scenes = iter_scenes(config.data, "osie")
        for title, metric in _score_scenes(create_detector("viola-jones"), 0, scenes).items():
            report(f"viola-jones: OSIE {title}", f"{metric.value:.3f}")


def create_detector(name: str) -> Detector:
    """Return one of headwise's detectors, with a threshold low enough to trace its recall."""
    estimator = headwise.Estimator(detector=name, min_score=_MIN_SCORE)

    def detect(rgb: Image) -> NDArray[np.floating]:
        heads = estimator.estimate(rgb)
        return np.column_stack([heads.xywh, heads.score, heads.yaw])

    return detect


def compute_scene_metrics(
    name: str, detect: Detector, data_directory: Path, coco_directory: Path | None
) -> dict[str, Metric]:
    """Return the recalls and the false positives of the detector `name` in each collection."""
    collections = {
        "OSIE": iter_scenes(data_directory, "osie"),
        "GENKI": iter_scenes(data_directory, "genki4k"),
    }
    if coco_directory:
        collections["COCO"] = iter_coco_scenes(data_directory, coco_directory, COCO_ZOOM)
    return {
        f"{collection} {title}": metric
        for collection, scenes in collections.items()
        for title, metric in _score_scenes(detect, _DEFAULT_SCORES[name], scenes).items()
    }


def _score_scenes(
    detect: Detector, min_score: float, scenes: Iterable[LabelledScene]
) -> dict[str, Metric]:
    totals: Counter[str] = Counter()
    found: Counter[str] = Counter()
    image_count = false_count = 0
    crowd_results = []
    for scene in scenes:
        rows = detect(scene.image)
        overlaps, is_reported = compute_iou(scene.xywh, rows[:, :4]), rows[:, 4] >= min_score
        is_found = overlaps[:, is_reported].max(axis=1, initial=0) > _MIN_IOU
        image_count += 1
        is_unlabelled_kind = (not scene.has_rear_labels) & (np.abs(rows[:, 5:]) > 90).any(axis=1)
        false_count += np.sum(is_reported & ~is_unlabelled_kind & ~overlaps.any(axis=0))
        height, yaw = scene.xywh[:, 3], np.abs(scene.angles[:, 0])
        is_large = scene.is_head & (height >= _MIN_HEAD_HEIGHT)
        is_crowd = is_large.sum() >= _MIN_CROWD_SIZE and scene.has_rear_labels
        for kind, is_member in (
            ("faces", scene.is_head & (yaw <= 90) & (height >= _MIN_FACE_HEIGHT)),
            ("rear heads", is_large & (yaw > 90)),
            ("heads in crowds", is_large & is_crowd),
        ):
            totals[kind] += is_member.sum()
            found[kind] += is_found[is_member].sum()
        if is_crowd:
            crowd_results.append(_match_detections(overlaps, is_large, rows[:, 4]))

    # A tolerance is about the noise of retraining: a few heads, or a standard deviation.
    metrics = {
        f"{kind} found": Metric(found[kind] / total, True, max(0.003, 2 / total))
        for kind, total in totals.items()
        if total
    }
    tolerance = max(false_count, 1) ** 0.5 / image_count
    metrics["false positives per image"] = Metric(false_count / image_count, False, tolerance)
    if crowd_results:
        score, is_true = np.concatenate(crowd_results).T
        hits = is_true[np.argsort(-score)].cumsum()
        is_precise = hits >= _CROWD_PRECISION * np.arange(1, len(hits) + 1)
        recall = hits[is_precise].max(initial=0) / totals["heads in crowds"]
        metrics["heads in crowds found at 94% precision"] = Metric(recall, True, 0.005)
    return metrics


def _match_detections(
    overlaps: NDArray[np.floating], is_counted: NDArray[np.bool_], score: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Return rows of a detection's score and whether it is true. A head's second box is false.

    A detection on a label that is not counted is left out.
    """
    results, is_available = [], is_counted.copy()
    for index in np.argsort(-score):
        best = np.argmax(overlaps[:, index] * is_available)
        if is_available[best] and overlaps[best, index] > _MIN_IOU:
            is_available[best] = False
            results.append((score[index], True))
        elif overlaps[~is_counted, index].max(initial=0) < _MIN_IOU / 3:
            results.append((score[index], False))
    return np.array(results, np.float64).reshape(-1, 2)
