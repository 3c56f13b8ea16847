"""The default detector's recall and false positives on held-out photos, beside YuNet."""

from collections import Counter
from collections.abc import Callable, Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

import headwise
from benchmarks.config import BenchmarkConfig, report
from benchmarks.labels import LabelledScene, iter_coco_scenes, iter_scenes
from benchmarks.peers import YuNet
from headwise.datasets import load_pointing04
from headwise.geometry import compute_iou
from headwise.geometry.crops import Image
from headwise.io.images import read_image

# Maps an RGB image to boxes, and to whether each one is reported as a rear head.
type Detector = Callable[[Image], tuple[NDArray[np.floating], NDArray[np.bool_]]]

_MIN_IOU = 0.3
_MIN_FACE_HEIGHT, _MIN_REAR_HEIGHT = 20, 24
_COCO_ZOOM = 1.75


def measure_detection(config: BenchmarkConfig) -> None:
    yunet, estimator = YuNet(config.peers), headwise.Estimator()

    def detect_with_yunet(rgb: Image) -> tuple[NDArray[np.floating], NDArray[np.bool_]]:
        xywh = yunet.detect(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)))[:, :4]
        return xywh, np.zeros(len(xywh), bool)

    for name, detect in {"default": _wrap_estimator(estimator), "YuNet": detect_with_yunet}.items():
        for collection in ("osie", "genki4k"):
            _report_scenes(f"{name}: {collection}", detect, iter_scenes(config.data, collection))
        if config.coco:
            scenes = iter_coco_scenes(config.data, config.coco, _COCO_ZOOM)
            _report_scenes(f"{name}: COCO", detect, scenes)
    if config.long:
        cascades = _wrap_estimator(headwise.Estimator(detector="viola-jones"))
        _report_scenes("viola-jones: osie", cascades, iter_scenes(config.data, "osie"))
    _report_portraits(estimator, config)


def _wrap_estimator(estimator: headwise.Estimator) -> Detector:
    def detect(rgb: Image) -> tuple[NDArray[np.floating], NDArray[np.bool_]]:
        heads = estimator.estimate(rgb)
        return heads.xywh, np.abs(heads.yaw) > 90

    return detect


def _report_scenes(title: str, detect: Detector, scenes: Iterable[LabelledScene]) -> None:
    counts: Counter[str] = Counter()
    for scene in scenes:
        xywh, reported_rear = detect(scene.image)
        overlaps = compute_iou(scene.xywh, xywh)
        is_found = overlaps.max(axis=1, initial=0) > _MIN_IOU
        is_false = ~overlaps.any(axis=0)
        height, is_rear = scene.xywh[:, 3], np.abs(scene.angles[:, 0]) > 90
        counts["images"] += 1
        for kind, is_labelled, is_reported in (
            ("faces", ~is_rear & (height >= _MIN_FACE_HEIGHT), ~reported_rear),
            ("rear heads", is_rear & (height >= _MIN_REAR_HEIGHT), reported_rear),
        ):
            counts[kind] += (scene.is_head & is_labelled).sum()
            counts[f"found {kind}"] += (scene.is_head & is_labelled & is_found).sum()
            counts[f"false {kind}"] += (is_false & is_reported).sum()
    for kind in ("faces", "rear heads"):
        if counts[kind]:
            recall = counts[f"found {kind}"] / counts[kind]
            rate = counts[f"false {kind}"] / counts["images"]
            report(
                f"{title}, {kind}", f"{recall:.1%} of {counts[kind]}, {rate:.3f} false per image"
            )


def _report_portraits(estimator: headwise.Estimator, config: BenchmarkConfig) -> None:
    portraits = load_pointing04(config.data / "pointing04")
    level = portraits[np.abs(portraits.pitch) <= 30]
    cases = {
        "any pan, tilt within 30": (level, 0),
        "any pan, tilt of 60": (portraits[np.abs(portraits.pitch) == 60], 0),
        "lying down": (level[::7], 1),
        "upside down": (level[::7], 2),
    }
    for name, (heads, quarter_turns) in cases.items():
        hits, has_extra_box = [], []
        for path, (x, y, w, h) in zip(heads.paths, heads.xywh.astype(int), strict=True):
            image = read_image(path)
            mask = np.zeros_like(image)
            mask[max(y, 0) : y + h, max(x, 0) : x + w] = 1
            image, mask = (np.rot90(array, quarter_turns).copy() for array in (image, mask))
            expected = np.array([cv2.boundingRect(mask)], np.float64)
            # The database's boxes have half the area of a face box.
            xywh = estimator.estimate(image).xywh
            hits.append(compute_iou(expected, xywh).max(initial=0) > 0.15)
            has_extra_box.append(len(xywh) > 1)
        result = f"{np.mean(hits):.1%} of {len(hits)}, {np.mean(has_extra_box):.1%} with two boxes"
        report(f"default: Pointing'04, {name}", result)
