"""Measure the tracker's quality, and exit with 1 if a figure is worse than the stored one."""

import argparse
import sys
from pathlib import Path

import cv2

from benchmarks import tracking_scenarios
from benchmarks.baseline import check_metrics
from benchmarks.peers import YoloxN
from benchmarks.tracking_clips import measure_clips


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tracking", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the labelled photos")
    parser.add_argument("--clips", type=Path, help="a clone of intel-iot-devkit/sample-videos")
    parser.add_argument("--peers", type=Path, help="also measure YOLOX-n with ByteTrack on --clips")
    parser.add_argument("--only", nargs="+", help="the names of the parts to measure")
    parser.add_argument("--store", action="store_true", help="replace the stored figures")
    options = parser.parse_args()

    parts = {
        "cuts": lambda: tracking_scenarios.measure_cuts(options.data),
        "sweeps": lambda: tracking_scenarios.measure_pose_sweeps(options.data),
        "portraits": lambda: tracking_scenarios.measure_portraits(options.data),
        "smoothing": lambda: tracking_scenarios.measure_smoothing(options.data),
    }
    if options.clips:
        parts["clips"] = lambda: measure_clips(options.clips)
    if options.clips and options.peers:
        parts["peer"] = lambda: measure_clips(options.clips, YoloxN(options.peers))
    if set(options.only or ()) - set(parts):
        parser.error(f"with these options, --only takes {', '.join(parts)}")

    cv2.setNumThreads(1)
    results = [
        check_metrics(f"tracking-{name}", parts[name](), store=options.store)
        for name in options.only or parts
    ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
