"""The tracker's recall and ids on clips that have no reference tracks; see also `tracking`."""

from pathlib import Path

import cv2
import numpy as np

import headwise
from benchmarks.config import BenchmarkConfig, report
from benchmarks.peers import YuNet
from benchmarks.video import collect_ids, decode_frames
from headwise.geometry import compute_iou


def measure_quality(config: BenchmarkConfig) -> None:
    """Report on the short clips in the data directory, and on Intel's full-size ones."""
    for path in sorted((config.data / "videos").glob("*.*")):
        _measure_recall(path, YuNet(config.peers))
    if config.clips:
        _measure_sample_videos(config.clips)


def _measure_recall(path: Path, yunet: YuNet) -> None:
    """Report the fraction of YuNet's high-confidence faces that have a row."""
    results = [frame.heads for frame in headwise.estimate(path)]
    is_tracked = []
    for image, heads in zip(decode_frames(path), results, strict=True):
        faces = yunet.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        xywh = faces[(faces[:, 4] >= 0.8) & (faces[:, 3] >= 16), :4]
        is_tracked.extend(compute_iou(xywh, heads.xywh).max(axis=1, initial=0) > 0.3)
    result = f"{np.mean(is_tracked):.1%} of {len(is_tracked)}, {len(collect_ids(results))} ids"
    report(f"tracked in {path.name}", result, "97%")


def _measure_sample_videos(directory: Path) -> None:
    """Report on the full-size clips of github.com/intel-iot-devkit/sample-videos."""
    for name, stride, expected in [
        ("classroom", 30, "4 people"),
        ("store-aisle-detection", 1, "6 people"),
        ("face-demographics-walking-and-pause", 12, "7 entrances"),
        ("head-pose-face-detection-female", 1, "1 person"),
        ("worker-zone-detection", 1, ""),
    ]:
        frames = list(headwise.estimate(directory / f"{name}.mp4", stride=stride))
        interval_s = np.median(np.diff([frame.time_s for frame in frames]))
        person_seconds = interval_s * sum(len(frame.heads) for frame in frames)
        id_count = len(collect_ids(frame.heads for frame in frames))
        report(
            f"{name}, stride {stride}",
            f"{id_count} ids, {person_seconds:.0f} person-seconds",
            expected,
        )

    bowing = headwise.estimate(
        directory / "head-pose-face-detection-female-and-male.mp4", start=50, end=60, fov=60
    )
    # The woman on the left bows her head from 57 s and holds it still.
    heads = [frame.heads[frame.heads.xywh[:, 0].argmin()] for frame in bowing if frame.time_s >= 57]
    yaws = [head.yaw for head in heads]
    report(
        "bowed head: range of yaw, largest step",
        f"{np.ptp(yaws):.0f}, {np.abs(np.diff(yaws)).max():.0f}",
    )
