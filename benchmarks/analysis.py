"""`headwise analyze`: gesture accuracy on seeded traces and real clips, and time and memory."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import headwise
from benchmarks.config import report, run_headwise
from tests.synthetic_traces import (
    DetectionCounts,
    build_columns,
    count_matches,
    generate_trace,
    get_gestures,
    get_intervals,
    write_table,
)

# The thresholds were chosen on seeds below 1000.
_FIRST_SEED = 1000
_FRAME_RATES = (10, 15, 30, 60)
_TRACE_DURATION_S = 1400
_CLIP_NAME = "head-pose-face-detection-{}.mp4"
# Model-labelled. Both people nod, then shake their heads, and later face each other.
_PAIR_GESTURES = [("nod", 31, 36), ("shake", 43, 49)]
_PAIR_MUTUAL_S = (123, 128)


def measure_gestures(directory: Path) -> None:
    """Report precision, recall and onset accuracy for each noise level and amplitude range."""
    conditions = [(noise, (3, 12)) for noise in (0.3, 0.5, 1.0, 1.5)] + [
        (0.5, (3, 3)),
        (1.0, (3, 3)),
    ]
    seeds = iter(range(_FIRST_SEED, 2 * _FIRST_SEED))
    for noise, amplitudes in conditions:
        for frame_rate in _FRAME_RATES:
            trace = generate_trace(next(seeds), frame_rate, _TRACE_DURATION_S, noise, amplitudes)
            table = write_table(directory / "trace.csv", build_columns(trace.time_s, trace.angles))
            counts = count_matches(trace.gestures, get_gestures(headwise.analyze(table)))
            name = f"amplitude {amplitudes[0]} to {amplitudes[1]}, noise {noise}, {frame_rate} fps"
            report(name, _format_counts(counts), "95%")


def _format_counts(counts: DetectionCounts) -> str:
    return (
        f"precision {counts.matched / max(counts.detected, 1):.0%}, "
        f"recall {counts.matched / counts.expected:.0%}, "
        f"onset within 0.3 s {counts.on_time / max(counts.matched, 1):.0%}"
    )


def measure_clips(clip_directory: Path) -> None:
    """Report the events of Intel's clips. The one-person clips played no part in tuning."""
    result = headwise.analyze(
        headwise.estimate(clip_directory / _CLIP_NAME.format("female-and-male"))
    )
    counts = count_matches(2 * _PAIR_GESTURES, get_gestures(result))
    false_count = counts.detected - counts.matched
    report("two people: gestures", f"{counts.matched} of 4, {false_count} false", "4, at most 2")
    mutual_s = np.unique(get_intervals(result, "mutual_facing"), axis=0).round(1).tolist()
    report("two people: mutual facing, s", str(mutual_s), str(list(_PAIR_MUTUAL_S)))
    for name in ("female", "male"):
        result = headwise.analyze(headwise.estimate(clip_directory / _CLIP_NAME.format(name)))
        gestures = [f"{kind} {start:.1f}-{end:.1f} s" for kind, start, end in get_gestures(result)]
        report(f"{name} only: gestures", ", ".join(gestures), "one nod, one shake")


def measure_scaling(directory: Path, hours: list[int]) -> None:
    """Report the whole command's time and memory for four people at 30 fps."""
    for hour_count in hours:
        tracks = [_generate_track(track_id, 3600 * hour_count) for track_id in range(4)]
        table = write_table(directory / "long.csv", *tracks)
        run = run_headwise("analyze", table, "-o", directory / "results", "--overwrite")
        report_mb = (directory / "results" / "report.html").stat().st_size / 1e6
        report(
            f"{hour_count} h of four people at 30 fps",
            f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} s CPU), {run.peak_mb:.0f} MB, "
            f"report {report_mb:.1f} MB",
            "15 s, 1,000 MB, 10 MB" if hour_count == 1 else "linear growth",
        )


def _generate_track(track_id: int, duration_s: int) -> dict[str, np.ndarray]:
    """Return a track with a jittering box, and an occlusion of up to 1.5 s every 30 s."""
    trace = generate_trace(_FIRST_SEED + track_id, 30, duration_s, noise=0.5)
    rng, frame_count = np.random.default_rng(track_id), len(trace.time_s)
    is_visible = np.ones(frame_count, bool)
    for start in rng.integers(frame_count, size=duration_s // 30):
        is_visible[start : start + rng.integers(1, 45)] = False
    means = {"x": 100 + 300 * track_id, "y": 100, "w": 80, "h": 100, "uncertainty": 6.5}
    columns = {
        name: (mean * rng.uniform(0.97, 1.03, frame_count)).round(2) for name, mean in means.items()
    }
    return build_columns(trace.time_s, trace.angles, track_id, keep=is_visible, **columns)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.analysis", description=__doc__)
    parser.add_argument(
        "--clips", type=Path, help="a copy of github.com/intel-iot-devkit/sample-videos"
    )
    parser.add_argument("--long", action="store_true", help="also analyse ten hours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        measure_gestures(Path(directory))
        if options.clips:
            measure_clips(options.clips)
        measure_scaling(Path(directory), [1, 10] if options.long else [1])


if __name__ == "__main__":
    main()
