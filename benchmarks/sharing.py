"""Whether `anonymize` hides every face, what it costs, and what `region` saves."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import headwise
from benchmarks.config import BenchmarkConfig, report
from benchmarks.peers import YuNet
from headwise.geometry.crops import Image
from headwise.io.frames import FrameRange
from headwise.io.images import read_image
from headwise.io.reading import read_frames
from headwise.io.sources import create_file_source

_CLIP_NAMES = (
    "classroom.mp4",
    "store-aisle-detection.mp4",
    "face-demographics-walking-and-pause.mp4",
    "head-pose-face-detection-female-and-male.mp4",
)
_PORTRAIT_COUNT = 60
_FACE_FRACTIONS = (0.1, 0.3, 0.5, 0.75, 1.0, 1.4)
# Reducing an image undoes a mosaic, so each is searched at these heights.
_SEARCH_HEIGHTS = (20, 32, 56, 96, 180, 360)


def measure_sharing(config: BenchmarkConfig) -> None:
    _measure_anonymity(config)
    if config.clips is not None:
        _measure_costs(config.clips / _CLIP_NAMES[0], config.scratch)


def _measure_anonymity(config: BenchmarkConfig) -> None:
    yunet, estimator = YuNet(config.peers), headwise.Estimator()
    sources = {"close-ups": list(_write_close_ups(config))}
    if config.clips is not None:
        sources["clips"] = [config.clips / name for name in _CLIP_NAMES]

    def count_detections(paths: list[Path], stride: int) -> str:
        counts: Counter[str] = Counter()
        for path in paths:
            source = create_file_source(str(path))
            for frame in read_frames(source, FrameRange(stride=stride), colour=True):
                images = [_resize(frame.pixels, height) for height in _SEARCH_HEIGHTS]
                counts["frames"] += 1
                counts["YuNet"] += any(len(yunet.detect(rgb[..., ::-1].copy())) for rgb in images)
                counts["default"] += any(len(estimator.estimate(rgb)) for rgb in images)
        return ", ".join(f"{name} {count}" for name, count in counts.items())

    for name, paths in sources.items():
        report(f"{name}: frames with a detection, originals", count_detections(paths, 60))
        for label, detector in [("every head missed", lambda _: None), ("detected", "default")]:
            directory = config.scratch / f"{name} {label}"
            options = {"detector": detector, "overlay": directory, "stride": 60}
            list(headwise.estimate(paths, anonymize=True, **options))
            overlays = [path for path in directory.iterdir() if path.suffix in (".jpg", ".mp4")]
            report(f"{name}: anonymized, {label}", count_detections(overlays, 1), "0")


def _write_close_ups(config: BenchmarkConfig) -> Iterator[Path]:
    """Write FairFace and Pointing'04 faces whose height is up to 1.4 times the frame's."""
    portraits = [
        (path, 95) for path in sorted(config.data.glob("fairface/val/*.webp"))[:_PORTRAIT_COUNT]
    ]
    portraits += [
        (path, 150) for path in sorted(config.data.glob("pointing04/*/person??2*+0+0.jpg"))
    ]
    sizes = itertools.cycle([(640, 360), (480, 360), (360, 360), (360, 480), (360, 640)])
    for index, ((path, face_height), fraction) in enumerate(
        itertools.product(portraits, _FACE_FRACTIONS)
    ):
        image, size = read_image(path, colour=True), next(sizes)
        scale = fraction * min(size) / face_height
        shift = (np.array(size) - scale * np.array(image.shape[1::-1])) / 2
        transform = np.column_stack([scale * np.eye(2), shift])
        close_up = cv2.warpAffine(image, transform, size, borderValue=(90, 100, 110))
        close_up_path = config.scratch / f"{index}.jpg"
        cv2.imwrite(str(close_up_path), close_up[..., ::-1])
        yield close_up_path


def _resize(image: Image, height: int) -> Image:
    scale = height / min(image.shape[:2])
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _measure_costs(clip: Path, scratch: Path) -> None:
    def write_overlay(anonymize: bool) -> None:
        options = {"overlay": scratch / "overlay.mp4", "overwrite": True, "end": 2, "min_face": 32}
        list(headwise.estimate(clip, anonymize=anonymize, **options))

    def track_frames(images: list[Image], estimator: headwise.Estimator) -> None:
        tracker = headwise.Tracker(estimator)
        for image, frame in zip(images, frames, strict=True):
            tracker.update(image, frame.time_s or 0)

    seconds = _measure_cpu_seconds(
        {name: partial(write_overlay, name == "anonymized") for name in ("ordinary", "anonymized")}
    )
    ratio = seconds["anonymized"] / seconds["ordinary"]
    report(f"{clip.name}: CPU time, anonymized over ordinary overlay", f"{ratio:.2f}", "at most 1")

    frames = list(read_frames(create_file_source(str(clip)), FrameRange(end=2), colour=False))
    height, width = frames[0].pixels.shape
    estimator = headwise.Estimator()
    # Heads cost the same with and without a region, so the search is timed on a frame without any.
    empty_image = np.ascontiguousarray(cv2.blur(frames[0].pixels, (1, height // 2)))
    panning_images = [np.roll(empty_image, 40 * frame.index, axis=1) for frame in frames]
    regions = {"whole": None, "corner": (0, 0), "centre": (width / 4, height / 4)}
    estimators = {
        name: estimator.with_region(origin and (*origin, width / 2, height / 2))
        for name, origin in regions.items()
    }
    for label, function in [
        ("photo without heads", lambda estimator: estimator.estimate(empty_image)),
        ("panning video without heads", partial(track_frames, panning_images)),
        (clip.name, partial(track_frames, [frame.pixels for frame in frames])),
    ]:
        seconds = _measure_cpu_seconds(
            {name: partial(function, item) for name, item in estimators.items()}
        )
        speedups = [
            f"{name} {seconds['whole'] / seconds[name]:.1f}" for name in ("corner", "centre")
        ]
        report(f"{label}: speedup from a quarter of the frame", ", ".join(speedups), "about 4")


def _measure_cpu_seconds(functions: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    seconds = dict.fromkeys(functions, np.inf)
    for _, (name, function) in itertools.product(range(4), functions.items()):
        start = time.process_time()
        function()
        seconds[name] = min(seconds[name], time.process_time() - start)
    return seconds
