"""Measure every feature, beside its peers where it has any. Use a quiet Linux machine."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from benchmarks import detection, photos, poses, sharing, training, video, video_quality
from benchmarks.config import BenchmarkConfig

_BENCHMARKS = {
    "poses": poses.measure_poses,
    "detection": detection.measure_detection,
    "calls": photos.measure_calls,
    "start-up": photos.measure_start_up,
    "batches": photos.measure_batches,
    "large-photos": photos.measure_large_photos,
    "video-speed": video.measure_speed,
    "video-quality": video_quality.measure_quality,
    "sharing": sharing.measure_sharing,
    "train": training.measure_training,
}
# These also run on their own, with their own options. Each maps to the data that it takes.
_SCRIPTS = {
    "analysis": [],
    "descriptors": [],
    "distance": ["pointing04"],
    "pointing04": ["pointing04"],
    "serve": [],
}


def main() -> None:
    names = [*_BENCHMARKS, *_SCRIPTS]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--data", type=Path, required=True, help="the labelled photos")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' ONNX files")
    parser.add_argument("--coco", type=Path, help="COCO's train2017 photos, 256 pixels square")
    parser.add_argument("--clips", type=Path, help="a clone of intel-iot-devkit/sample-videos")
    parser.add_argument("--mediapipe-python", type=Path, help="a Python with mediapipe 0.10.21")
    parser.add_argument("--fairface-groups", type=Path, help="FairFace's fairface_label_val.csv")
    parser.add_argument("--long", action="store_true", help="add the runs that take many minutes")
    options = vars(parser.parse_args())
    cv2.setNumThreads(1)
    for name in options.pop("only"):
        print(f"\n# {name}", flush=True)
        if name in _SCRIPTS:
            arguments = [options["data"] / directory for directory in _SCRIPTS[name]]
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
            continue
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            _BENCHMARKS[name](BenchmarkConfig(Path(scratch), **options))


if __name__ == "__main__":
    main()
