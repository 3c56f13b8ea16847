"""`headwise analyze` and `EventDetector`: accuracy in real noise, calibration, time and memory."""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import pandas

import headwise
from benchmarks.config import report, run_headwise
from headwise.geometry import ANGLE_NAMES, angles_from_rotation, angles_to_rotation
from headwise.io.tables.rows import CSV
from tests.synthetic_traces import (
    GESTURE_AXES,
    DetectionCounts,
    build_columns,
    compute_oscillation,
    count_matches,
    generate_conversation,
    generate_trace,
    get_gestures,
    get_intervals,
    write_table,
)

# The thresholds were chosen on seeds below 1000.
_FIRST_SEED = 1000
_POSE_CLIP = "head-pose-face-detection-"
# Model-labelled: when everyone in a clip nods and shakes their head, in seconds. The second value
# is the width at which the faces are 60 pixels high.
_POSE_CLIPS = {
    "female-and-male": ([("nod", 29, 37.5), ("shake", 41.5, 50.5)], 352),
    "female": ([("nod", 29, 36.5), ("shake", 40, 48)], 304),
    "male": ([("nod", 31, 38.5), ("shake", 43, 51)], 304),
}
_CLIPS_WITHOUT_GESTURES = {
    "used in tuning": ["store-aisle-detection", "face-demographics-walking-and-pause", "classroom"],
    "held out": ["face-demographics-walking", "one-by-one-person-detection", "people-detection"],
}
_INJECTION_SEED_COUNT = 6
_INJECTION_PERIOD_S = 10


class ClipTables:
    """Tracks Intel's clips on demand, and keeps the tables in `directory`."""

    def __init__(self, clip_directory: Path, directory: Path) -> None:
        self._clip_directory, self.directory = clip_directory, directory

    def get_table(self, name: str, smooth: bool = True, width: int | None = None) -> Path:
        path = self.directory / f"{name}-{width or 'full'}-{'smooth' if smooth else 'raw'}.csv"
        if not path.exists():
            tracker, table = headwise.Tracker(headwise.Estimator(), smooth=smooth), CSV(False)
            lines = [table.header]
            with av.open(self._clip_directory / f"{name}.mp4") as container:
                for index, frame in enumerate(container.decode(video=0)):
                    size = {"width": width, "height": width and width * frame.height // frame.width}
                    image = frame.to_ndarray(format="rgb24", interpolation="AREA", **size)
                    heads = tracker.update(image, frame.time)
                    lines.append(table.format_frame(headwise.Frame(name, index, frame.time, heads)))
            path.write_text("".join(lines))
        return path


def measure_synthetic_gestures(directory: Path) -> None:
    """Report precision, recall and onset accuracy in white noise, at 10 to 60 frames a second."""
    seeds = iter(range(_FIRST_SEED, 2 * _FIRST_SEED))
    for noise in (0.5, 1.0, 1.5):
        totals = np.zeros(4, int)
        for frame_rate in (10, 15, 30, 60):
            trace = generate_trace(next(seeds), frame_rate, 700, noise)
            table = write_table(directory / "trace.csv", build_columns(trace.time_s, trace.angles))
            totals += count_matches(trace.gestures, get_gestures(headwise.analyze(table)))
        report(f"gestures in white noise of {noise} degrees", _format_counts(totals), "95%")


def _format_counts(totals: np.ndarray) -> str:
    counts = DetectionCounts(*totals)
    return (
        f"recall {counts.matched / counts.expected:.1%} of {counts.expected}, "
        f"precision {counts.matched / max(counts.detected, 1):.1%}, "
        f"onset within 0.3 s {counts.on_time / max(counts.matched, 1):.0%}"
    )


def measure_real_gestures(tables: ClipTables) -> None:
    """Report the gestures of the unchanged clips, with and without the tracker's smoothing."""
    for smooth in (True, False):
        totals = np.zeros(4, int)
        for name, (expected, _) in _POSE_CLIPS.items():
            result = headwise.analyze(tables.get_table(_POSE_CLIP + name, smooth))
            totals += count_matches(len(result.movement) * expected, get_gestures(result))
        found = f"{totals[2]} of {totals[0]}, {totals[1] - totals[2]} false"
        report(f"head-pose clips, smooth={smooth}: gestures", found, "all, none false")
        for split, names in _CLIPS_WITHOUT_GESTURES.items():
            results = [headwise.analyze(tables.get_table(name, smooth)) for name in names]
            counts = [len(get_gestures(result)) for result in results]
            report(f"clips without gestures, {split}: false gestures", str(counts), "at most 1")
    result = headwise.analyze(tables.get_table(_POSE_CLIP + "female-and-male"))
    mutual_s = np.unique(get_intervals(result, "mutual_facing"), axis=0).round(1).tolist()
    report("two people: mutual facing, s", str(mutual_s), "[[123, 128]]")


def _inject_gestures(table: pandas.DataFrame, real: list, seed: int) -> Iterator[tuple]:
    """Add a gesture of 3 to 10 degrees every 10 s, whatever the head does then, and yield each."""
    rng, time_s = np.random.default_rng(seed), table.time_s.to_numpy()
    offsets = np.zeros((len(table), 3))
    for start_s in np.arange(rng.uniform(1, 9), time_s[-1] - 4, _INJECTION_PERIOD_S):
        name, frequency = str(rng.choice(list(GESTURE_AXES))), rng.uniform(1, 4)
        cycle_count = rng.integers(4, 9) / 2
        amplitude = rng.choice([-3, 3]) * np.exp(rng.uniform(0, np.log(10 / 3)))
        end_s = start_s + cycle_count / frequency
        if not any(start_s < last_s + 1 and end_s > first_s - 1 for _, first_s, last_s in real):
            burst = compute_oscillation(time_s, start_s, frequency, cycle_count, amplitude)
            offsets[:, GESTURE_AXES[name]] += burst
            yield name, start_s, end_s
    names = list(ANGLE_NAMES)
    table[names] = angles_from_rotation(
        angles_to_rotation(table[names].to_numpy()) * angles_to_rotation(offsets)
    )


def measure_injected_gestures(tables: ClipTables) -> None:
    """Report known gestures added to real traces, by `analyze` and live."""
    cases = {
        "60 px, used in tuning": [
            (_POSE_CLIP + "female-and-male", *_POSE_CLIPS["female-and-male"])
        ],
        "60 px, held out": [(_POSE_CLIP + name, *_POSE_CLIPS[name]) for name in ("female", "male")],
        "restless pupils, used in tuning": [("classroom", [], None)],
    }
    agreement, delays_s, cpu_s, frame_count = np.zeros(4, int), [], 0.0, 0
    path = tables.directory / "injected.csv"
    for title, clips in cases.items():
        totals, limited_count = np.zeros(4, int), 0
        for track, real, seed in _iter_tracks(tables, clips):
            expected = list(_inject_gestures(track, real, seed))
            track.to_csv(path, index=False)
            result = headwise.analyze(path)
            found = get_gestures(result)
            added = [
                (name, start_s, end_s)
                for name, start_s, end_s in found
                if not any(start_s < last_s and end_s > first_s for _, first_s, last_s in real)
            ]
            totals += count_matches(expected, added)
            limitations = result._recordings[0].people[0].limitations.values()
            limited = [interval for intervals in limitations for interval in intervals]
            limited_count += sum(
                any(
                    first_s <= (gesture[1] + gesture[2]) / 2 < last_s for first_s, last_s in limited
                )
                for gesture in expected
                if not count_matches([gesture], added).matched
            )

            frames, detector = headwise.read_table(path), headwise.EventDetector()
            start_cpu_s = time.process_time()
            live = [
                (event[1:4], frame.time_s)
                for frame in frames
                for event in detector.update(frame.heads, frame.time_s)
                if event.event in GESTURE_AXES
            ]
            cpu_s, frame_count = (
                cpu_s + time.process_time() - start_cpu_s,
                frame_count + len(frames),
            )
            agreement += count_matches(found, [event for event, _ in live])
            delays_s += [
                reported_s - gesture[2]
                for gesture in expected
                for event, reported_s in live
                if count_matches([gesture], [event]).matched
            ]
        report(f"added gestures, {title}", _format_counts(totals), "95%")
        totals[0] -= limited_count
        report("  without those shown as not measurable", _format_counts(totals), "95%")
    union_count = agreement[0] + agreement[1] - agreement[2]
    report("live: agreement with analyze", f"{agreement[2] / union_count:.1%}", "95%")
    delay = (
        f"median {np.median(delays_s):.2f} s, {np.mean(np.less_equal(delays_s, 1)):.1%} within 1 s"
    )
    report("live: delay after a gesture's end", delay, "1 s")
    report("live: CPU time for a frame with one head", f"{1e3 * cpu_s / frame_count:.3f} ms", "0.2")


def _iter_tracks(tables: ClipTables, clips: list) -> Iterator[tuple[pandas.DataFrame, list, int]]:
    """Yield each long track of the clips several times, with its real gestures and a seed."""
    seeds = iter(range(_FIRST_SEED, 2 * _FIRST_SEED))
    for name, real, width in clips:
        for smooth in (True, False):
            table = pandas.read_csv(tables.get_table(name, smooth, width))
            for _, track in table.groupby("track_id"):
                for _ in range(_INJECTION_SEED_COUNT * (len(track) > table.frame.max() * 0.9)):
                    yield track.copy(), real, next(seeds)


def measure_speed_agreement(tables: ClipTables) -> None:
    """Report the largest ratio between one person's mean speeds under different conditions."""
    path = tables.directory / "strided.csv"
    for name, strides in (("classroom", (1, 2, 3)), (_POSE_CLIP + "female-and-male", (1,))):
        speeds = []
        for smooth in (True, False):
            table = pandas.read_csv(tables.get_table(name, smooth))
            for stride in strides:
                table[table.frame % stride == 0].to_csv(path, index=False)
                movement = headwise.analyze(path).movement
                speeds.append(movement.mean_speed[movement.visible_s > 20])
        spread = (np.max(speeds, axis=0) / np.min(speeds, axis=0)).max() - 1
        report(f"{name}: speed by smoothing and stride", f"within {spread:.1%}", "10%")
    speeds = []
    for frame_rate in (12, 15, 30, 60):
        trace = generate_trace(_FIRST_SEED, frame_rate, 280, noise=0)
        angles = trace.angles + np.random.default_rng(0).normal(0, 0.7, trace.angles.shape)
        write_table(path, build_columns(trace.time_s, angles))
        speeds.append(headwise.analyze(path).movement.mean_speed[0])
    report(
        "white noise: speed at 12 to 60 fps", f"within {max(speeds) / min(speeds) - 1:.1%}", "10%"
    )


def measure_synchrony_calibration(directory: Path) -> None:
    """Report how often unrelated pairs exceed z = 2."""
    for duration_s in (60, 300):
        seeds = range(_FIRST_SEED + duration_s, _FIRST_SEED + duration_s + 32)
        tracks = [
            build_columns(*generate_conversation(seed, 10, duration_s), seed) for seed in seeds
        ]
        table = write_table(directory / "unrelated.csv", *tracks)
        z = headwise.analyze(table, facing_people=False).synchrony.z
        measurement = f"{np.mean(z > 2):.1%} of {len(z)}; mean {z.mean():.2f}, sd {z.std():.2f}"
        report(f"unrelated pairs of {duration_s} s above z = 2", measurement, "2.3%")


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
            "10 s CPU, 1,000 MB, 10 MB" if hour_count == 1 else "linear growth",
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
    parser.add_argument("--tables", type=Path, help="a directory that keeps the clips' pose tables")
    parser.add_argument("--long", action="store_true", help="also analyse ten hours")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        measure_synthetic_gestures(directory)
        measure_synchrony_calibration(directory)
        if options.clips:
            tables = ClipTables(options.clips, options.tables or directory)
            tables.directory.mkdir(parents=True, exist_ok=True)
            measure_real_gestures(tables)
            measure_injected_gestures(tables)
            measure_speed_agreement(tables)
        measure_scaling(directory, [1, 10] if options.long else [1])


if __name__ == "__main__":
    main()
