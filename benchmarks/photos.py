"""The speed of photos: single calls, start-up, large batches and large images."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import headwise
from benchmarks.config import BenchmarkConfig, report, run_headwise, run_python
from benchmarks.labels import iter_scenes
from benchmarks.peers import FSANet, YoloxN, YuNet
from benchmarks.timing import measure_median_seconds


def measure_calls(config: BenchmarkConfig) -> None:
    estimator, fsanet, yunet = headwise.Estimator(), FSANet(config.peers), YuNet(config.peers)
    rgb_photos = [cv2.resize(photo, (640, 480)) for photo in _load_photos(config, 100)]
    bgr_photos = [cv2.cvtColor(photo, cv2.COLOR_RGB2BGR) for photo in rgb_photos]
    face_boxes = [yunet.detect(photo)[:, :4].astype(np.float64) for photo in bgr_photos]

    with_faces = [index for index, boxes in enumerate(face_boxes) if len(boxes)]
    for box_count in (1, 32):
        boxes = [face_boxes[index][[0] * box_count] for index in with_faces]
        rgb, bgr = ([photos[i] for i in with_faces] for photos in (rgb_photos, bgr_photos))
        names = ("default", "accurate", "cwgdd", "lbif") if box_count == 1 else ("default",)
        calls = {
            name: partial(_call_each, headwise.Estimator(name).estimate, rgb, boxes)
            for name in names
        }
        calls["FSA-Net"] = partial(_call_each, fsanet.predict, bgr, boxes)
        seconds = measure_median_seconds(calls, rounds=15 if box_count == 1 else 3)
        for name in names:
            title = f"{box_count} given boxes, ms per face: {name} / FSA-Net"
            _report_ratio(title, seconds[name], seconds["FSA-Net"], len(boxes) * box_count)

    calls = {
        "headwise": partial(_call_each, estimator.estimate, rgb_photos),
        "OpenCV": partial(_call_each, yunet.detect, bgr_photos),
        "ONNX Runtime": partial(_call_each, yunet.run_in_onnxruntime, bgr_photos),
        "FSA-Net": partial(_call_each, fsanet.predict, bgr_photos, face_boxes),
        "YOLOX-n": partial(_call_each, YoloxN(config.peers).detect, bgr_photos),
    }
    seconds = measure_median_seconds(calls, rounds=5)
    seconds["ONNX Runtime"] *= 480 / 640
    for runtime in ("OpenCV", "ONNX Runtime"):
        title = f"640x480 photo, ms: headwise / YuNet in {runtime} + FSA-Net"
        peer_seconds = seconds[runtime] + seconds["FSA-Net"]
        _report_ratio(title, seconds["headwise"], peer_seconds, len(rgb_photos))
    title = "640x480 photo, ms: headwise / YOLOX-n's boxes alone"
    _report_ratio(title, seconds["headwise"], seconds["YOLOX-n"], len(rgb_photos))


def measure_start_up(config: BenchmarkConfig) -> None:
    photo = config.scratch / "one.jpg"
    Image.fromarray(_load_photos(config, 1)[0]).save(photo)
    commands = {
        "import headwise": ("-c", "import headwise"),
        "headwise --help": ("-m", "headwise", "--help"),
        "headwise estimate one.jpg": ("-m", "headwise", "estimate", photo),
        "importing OpenCV and SciPy's rotations": ("-c", "import cv2, scipy.spatial.transform"),
    }
    calls = {name: partial(run_python, *arguments) for name, arguments in commands.items()}
    for name, seconds in measure_median_seconds(calls, rounds=7).items():
        report(f"{name}, s", f"{seconds:.2f}")


def measure_batches(config: BenchmarkConfig) -> None:
    photos = sorted((config.data / "scenes" / "osie").iterdir())
    album = _link_photos(config.scratch / "album", photos, 4000)
    one, two = (run_headwise("estimate", album, "--jobs", jobs) for jobs in (1, 2))
    report("4,000 photos, s: one job / two", f"{one.seconds:.1f} / {two.seconds:.1f}")
    report("cores used by one job", f"{one.cpu_seconds / one.seconds:.2f}")
    thumbnails = sorted((config.data / "fairface" / "val").iterdir())
    for count in (10_000, 100_000) if config.long else ():
        album = _link_photos(config.scratch / str(count), thumbnails, count)
        run = run_headwise("estimate", album, "-o", config.scratch / f"{count}.csv")
        figures = f"{1e3 * run.seconds / count:.2f}, {run.peak_mb:.0f}"
        report(f"{count:,} thumbnails: ms each, peak MB", figures)


def measure_large_photos(config: BenchmarkConfig) -> None:
    directory = config.scratch / "large"
    directory.mkdir()
    photos = _load_photos(config, 12)
    noise = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)).astype(np.float32)
    for index, photo in enumerate(photos):
        pixels = np.clip(cv2.resize(photo, (4000, 3000)) + noise, 0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(directory / f"{index}.jpg", quality=92)
    calls = {
        "by default": lambda: list(headwise.estimate(directory)),
        "with min_face=64": lambda: list(headwise.estimate(directory, min_face=64)),
        "decoded by Pillow": lambda: [Image.open(path).load() for path in directory.iterdir()],
    }
    for name, seconds in measure_median_seconds(calls, rounds=3).items():
        report(f"12-megapixel JPEG {name}, ms", f"{1e3 * seconds / len(photos):.0f}")


def _call_each(function: Callable[..., object], *argument_lists: Sequence[object]) -> None:
    for arguments in zip(*argument_lists, strict=True):
        function(*arguments)


def _report_ratio(title: str, seconds: float, peer_seconds: float, count: int) -> None:
    own_ms, peer_ms = 1e3 * seconds / count, 1e3 * peer_seconds / count
    report(title, f"{own_ms:.3f} / {peer_ms:.3f} = {peer_ms / own_ms:.1f}x")


def _load_photos(config: BenchmarkConfig, count: int) -> list[np.ndarray]:
    return [scene.image for scene in itertools.islice(iter_scenes(config.data, "osie"), count)]


def _link_photos(directory: Path, photos: list[Path], count: int) -> Path:
    directory.mkdir()
    for index, photo in zip(range(count), itertools.cycle(photos)):
        (directory / f"{index}{photo.suffix}").symlink_to(photo.resolve())
    return directory
