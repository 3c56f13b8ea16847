"""The tracker's speed, beside MediaPipe's, and the memory of a long video."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

import headwise
from benchmarks.config import BenchmarkConfig, report, run_headwise, run_python
from benchmarks.labels import load_faces
from benchmarks.timing import measure_median_seconds
from headwise.geometry.crops import Image
from tests.synthetic_images import create_background, paste_face, write_clip

FRAME_RATE = 30

_ROUND_COUNT = 5
_DECODE_SCRIPT = """
import av, sys
container = av.open(sys.argv[1])
container.streams.video[0].codec_context.thread_count = 1
for frame in container.decode(video=0):
    pass
"""


def measure_speed(config: BenchmarkConfig) -> None:
    """Report every speed and memory figure of video tracking."""
    signer_frames = decode_frames(config.data / "videos" / "book.mkv")
    _compare_with_mediapipe(config, "one person", signer_frames)
    tripled_frames = [
        np.hstack([frame[:, 213:426], frame[:, 213:427], frame[:, 213:426]])
        for frame in signer_frames
    ]
    _compare_with_mediapipe(config, "three people", tripled_frames)

    paper_system = headwise.Estimator("cwgdd", "viola-jones")
    frame_rate = 1 / _measure_frame_time(paper_system, signer_frames)
    report("viola-jones with cwgdd, frames a second", f"{frame_rate:.0f}", "45")

    _measure_command_overhead(config, signer_frames)
    _measure_crowd(config)
    if config.long:
        for minutes in (1, 60):
            clip = _write_looped_clip(config, signer_frames, minutes)
            run = run_headwise("estimate", clip, "-o", config.scratch / f"{minutes}.csv")
            report(f"{minutes} minutes of video, peak MB", f"{run.peak_mb:.0f}", "400, constant")


def decode_frames(path: Path) -> list[Image]:
    """Decode a whole clip to RGB."""
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def track_frames(
    estimator: headwise.Estimator,
    frames: list[Image],
    smooth: bool = True,
    frame_rate: float = FRAME_RATE,
) -> list[headwise.Heads]:
    """Run a new tracker on `frames`."""
    tracker = headwise.Tracker(estimator, smooth)
    return [tracker.update(frame, index / frame_rate) for index, frame in enumerate(frames)]


def collect_ids(results: Iterable[headwise.Heads]) -> set[int]:
    """Return every track id in `results`."""
    return {track_id for heads in results for track_id in heads.track_id.tolist()}


def _measure_frame_time(estimator: headwise.Estimator, frames: list[Image]) -> float:
    """Return the CPU seconds per frame of one pass, including the first frame's full search."""
    start = time.process_time()
    track_frames(estimator, frames)
    return (time.process_time() - start) / len(frames)


def _compare_with_mediapipe(config: BenchmarkConfig, name: str, frames: list[Image]) -> None:
    estimator = headwise.Estimator()
    head_count = np.mean([len(heads) for heads in track_frames(estimator, frames)])
    frames_path = config.scratch / "frames.npy"
    np.save(frames_path, frames)
    own_times, mediapipe_results = [], []
    # The tools alternate, so that a drift in the machine's speed affects both.
    for _ in range(_ROUND_COUNT):
        own_times.append(_measure_frame_time(estimator, frames))
        if config.mediapipe_python:
            mediapipe_results.append(_run_mediapipe(config.mediapipe_python, frames_path))

    own_ms = 1e3 * statistics.median(own_times)
    result = f"{own_ms:.2f} ({head_count:.1f} heads)"
    if mediapipe_results:
        mediapipe_s, face_count = np.median(mediapipe_results, axis=0)
        mediapipe_ms = 1e3 * mediapipe_s
        result += f" / {mediapipe_ms:.2f} ({face_count:.1f} faces) = {mediapipe_ms / own_ms:.1f}x"
    report(f"Tracker.update, {name}, ms: headwise / MediaPipe", result, "5x")


def _run_mediapipe(python: Path, frames_path: Path) -> tuple[float, float]:
    """Return MediaPipe's CPU seconds per frame on one core, and its mean number of faces."""
    one_core = {min(os.sched_getaffinity(0))}
    output = subprocess.check_output(
        [python, Path(__file__).with_name("mediapipe_peer.py"), frames_path],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
    )
    frame_time_s, face_count = map(float, output.split())
    return frame_time_s, face_count


def _measure_command_overhead(config: BenchmarkConfig, signer_frames: list[Image]) -> None:
    frames = 6 * [cv2.resize(frame[60:420], (1920, 1080)) for frame in signer_frames]
    clip = write_clip(config.scratch / "1080p.mp4", frames)
    # A two-frame clip measures the start-up time, which is subtracted.
    short_clip = write_clip(config.scratch / "short.mp4", frames[:2])
    times_s = measure_median_seconds(
        {
            "estimate": lambda: run_python("-m", "headwise", "estimate", clip),
            "estimate start-up": lambda: run_python("-m", "headwise", "estimate", short_clip),
            "decode": lambda: run_python("-c", _DECODE_SCRIPT, clip),
            "decode start-up": lambda: run_python("-c", _DECODE_SCRIPT, short_clip),
        },
        rounds=3,
    )
    estimate_s = times_s["estimate"] - times_s["estimate start-up"]
    decode_s = times_s["decode"] - times_s["decode start-up"]
    overhead_ms = 1e3 * (estimate_s - decode_s) / len(frames)
    report("estimate on 1080p H.264, ms a frame more than decoding", f"{overhead_ms:.2f}", "2")


def _measure_crowd(config: BenchmarkConfig) -> None:
    frame_count = 90
    canvas = create_background(size=(1920 + frame_count, 1080))
    for index, face in enumerate(load_faces(config.data / "scenes" / "genki-pose.csv")[:30]):
        row, column = divmod(index, 6)
        centre = (200 + 300 * column, 120 + 200 * row)
        canvas = paste_face(canvas, centre, 20, 0, face.image, face.xywh[0])
    # The camera pans by one pixel a frame.
    frames = [canvas[:, left : left + 1920].copy() for left in range(frame_count)]
    estimator = headwise.Estimator(min_face=20)
    head_count = np.mean([len(heads) for heads in track_frames(estimator, frames)])
    frame_time_s = statistics.median(_measure_frame_time(estimator, frames) for _ in range(3))
    result = f"{1 / frame_time_s:.0f}, {head_count:.1f} tracked"
    report("30 faces of 20 px at 1080p, frames a second", result, "60")


def _write_looped_clip(config: BenchmarkConfig, frames: list[Image], minutes: int) -> Path:
    """Write a long video by repeating the packets of a four-second clip."""
    small_frames = [cv2.resize(frame, (320, 240)) for frame in frames[:100]]
    loop_path = write_clip(config.scratch / "loop.mp4", small_frames)
    path = config.scratch / f"{minutes}.mp4"
    with av.open(path, "w") as output:
        for repeat_index in range(minutes * 15):
            with av.open(loop_path) as loop:
                loop_stream = loop.streams.video[0]
                if repeat_index == 0:
                    output_stream = output.add_stream_from_template(loop_stream)
                for packet in loop.demux():
                    if packet.size:
                        packet.pts += repeat_index * loop_stream.duration
                        packet.dts += repeat_index * loop_stream.duration
                        packet.stream = output_stream
                        output.mux(packet)
    return path
