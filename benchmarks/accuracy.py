"""Measure the bundled networks on held-out photos, and fail if a stored figure got worse."""

import argparse
import sys
from pathlib import Path

import headwise
from benchmarks.baseline import check_metrics
from benchmarks.detection import compute_scene_metrics, create_detector
from benchmarks.portraits import compute_portrait_metrics
from benchmarks.poses import compute_pose_metrics


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the labelled photos")
    parser.add_argument("--coco", type=Path, required=True, help="COCO's train2017 photos")
    parser.add_argument("--store", action="store_true", help="replace the stored figures")
    options = parser.parse_args()
    metrics = compute_scene_metrics(
        "default", create_detector("default"), options.data, options.coco
    )
    metrics |= compute_portrait_metrics(options.data / "pointing04")
    metrics |= compute_pose_metrics(headwise.Estimator(), options.data, options.coco)
    sys.exit(not check_metrics("accuracy", metrics, store=options.store))


if __name__ == "__main__":
    main()
