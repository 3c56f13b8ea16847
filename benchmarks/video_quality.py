"""The tracker's ids, smoothing and distances, on clips whose answers are known."""

import functools
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

import headwise
from benchmarks.config import BenchmarkConfig, report
from benchmarks.labels import LabelledFace, load_faces
from benchmarks.peers import YuNet
from benchmarks.video import FRAME_RATE, decode_frames, track_frames
from headwise.datasets import load_pointing04
from headwise.geometry import compute_iou
from headwise.geometry.crops import Image
from headwise.io.images import read_image
from tests.synthetic_images import create_background, paste_face

type PhotoLoader = Callable[[int, int, int], Image]

_SUBJECTS = range(1, 16)
# The appearance thresholds were chosen on other subjects of Pointing'04 and other portraits.
_HELD_OUT_SUBJECTS = range(9, 16)
_HELD_OUT_PORTRAITS = slice(300, 400)
_PANS = range(-90, 91, 15)
_TILTS = (-60, -30, -15, 0, 15, 30, 60)


def measure_quality(config: BenchmarkConfig) -> None:
    """Report every accuracy figure of video tracking."""
    estimator = headwise.Estimator()
    load_photo = _create_photo_loader(config.data / "pointing04")
    _measure_cuts(estimator, load_photo)
    _measure_pose_sweeps(load_photo)

    faces = load_faces(config.data / "scenes" / "genki-pose.csv")
    _measure_smoothing(estimator, faces[:10])
    _measure_occlusions(
        estimator, list(itertools.batched(faces[_HELD_OUT_PORTRAITS], 2, strict=True))
    )

    for path in sorted((config.data / "videos").glob("*.*")):
        _measure_recall(path, YuNet(config.peers))
    if config.clips:
        _measure_sample_videos(config.clips)


def _collect_ids(results: Iterable[headwise.Heads]) -> set[int]:
    return {track_id for heads in results for track_id in heads.track_id.tolist()}


def _create_photo_loader(directory: Path) -> PhotoLoader:
    """Return a function from a subject, pan and tilt to that photo of the first series."""
    labels = load_pointing04(directory)

    @functools.cache
    def load_photo(subject: int, pan: int, tilt: int) -> Image:
        is_match = (labels.subject == subject) & (labels.yaw == pan) & (labels.pitch == tilt)
        return read_image(labels.paths[is_match][0], colour=True)

    return load_photo


def _measure_cuts(estimator: headwise.Estimator, load_photo: PhotoLoader) -> None:
    for second_pan, frame_rate in ((0, FRAME_RATE), (30, FRAME_RATE), (15, 1)):
        has_new_id = {}
        for first, second in itertools.combinations(_SUBJECTS, 2):
            frames = [load_photo(first, 0, 0)] * 3
            frames += [load_photo(second, second_pan, 0)] * (3 + frame_rate // 2)
            results = track_frames(estimator, frames, frame_rate=frame_rate)
            ids_before, ids_after = _collect_ids(results[:3]), _collect_ids(results[3:])
            has_new_id[first, second] = bool(ids_after) and not ids_before & ids_after
        held_out = [has_new_id[pair] for pair in itertools.combinations(_HELD_OUT_SUBJECTS, 2)]
        report(
            f"cuts to another person at pan {second_pan}, {frame_rate} fps, with a new id",
            f"{sum(has_new_id.values())} of {len(has_new_id)}; "
            f"held-out subjects {sum(held_out)} of {len(held_out)}",
            "95%",
        )


def _measure_pose_sweeps(load_photo: PhotoLoader) -> None:
    """Track uncut clips in which each pose is held for half a second."""
    estimator = headwise.Estimator(fov=50)
    hold_count = 8
    for axis, poses in [
        ("pan", [(pan, 0) for pan in _PANS]),
        ("tilt", [(0, tilt) for tilt in _TILTS]),
    ]:
        broken_count, distance_errors = 0, []
        for subject in _HELD_OUT_SUBJECTS:
            frames = [load_photo(subject, *pose) for pose in poses for _ in range(hold_count)]
            results = track_frames(estimator, frames, frame_rate=15)
            broken_count += len(_collect_ids(results)) > 1
            settled_heads = [heads.largest() for heads in results[hold_count - 1 :: hold_count]]
            distances = np.array(
                [heads.position[0, 2] if len(heads) else np.nan for heads in settled_heads]
            )
            distance_errors.extend(np.abs(distances / distances[poses.index((0, 0))] - 1))
        report(f"{axis} sweeps with a broken track", f"{broken_count} of {len(_HELD_OUT_SUBJECTS)}")
        report(
            f"head_z over {axis}: within 15% of frontal, worst error",
            f"{np.mean(np.less(distance_errors, 0.15)):.0%}, {np.nanmax(distance_errors):.0%}",
            "100%, 15%",
        )


def _paste(
    canvas: Image, face: LabelledFace, centre: tuple[float, float], height: float, roll: float = 0
) -> Image:
    return paste_face(canvas, centre, height, roll, face.image, face.xywh[0])


def _measure_smoothing(estimator: headwise.Estimator, faces: list[LabelledFace]) -> None:
    background, rng = create_background(), np.random.default_rng(0)
    phases = np.pi * np.arange(4 * FRAME_RATE) / FRAME_RATE
    noise_frames = [rng.normal(0, 5, background.shape).astype(np.float32) for _ in phases]
    basis = np.column_stack([np.sin(phases), np.cos(phases), np.ones_like(phases)])

    def track_angles(face: LabelledFace, rolls: np.ndarray, smooth: bool) -> np.ndarray:
        frames = [
            cv2.add(_paste(background, face, (160, 110), 80, roll), noise, dtype=cv2.CV_8U)
            for roll, noise in zip(rolls, noise_frames, strict=True)
        ]
        return np.array(
            [heads.largest().angles[0] for heads in track_frames(estimator, frames, smooth)]
        )

    jitter_ratios, gains, lags_ms = [], [], []
    for face in faces:
        smoothed_jitter, raw_jitter = (
            np.abs(np.diff(track_angles(face, 0 * phases, smooth), axis=0)).mean()
            for smooth in (True, False)
        )
        jitter_ratios.append(smoothed_jitter / raw_jitter)
        rolls = track_angles(face, 20 * np.sin(phases), smooth=True)[:, 2]
        in_phase, quadrature, _ = np.linalg.lstsq(basis, rolls)[0]
        gains.append(np.hypot(in_phase, quadrature) / 20)
        lags_ms.append(-1e3 * np.arctan2(quadrature, in_phase) / np.pi)
    report(
        "noisy still head, smoothed over raw jitter: mean, worst",
        f"{np.mean(jitter_ratios):.2f}, {max(jitter_ratios):.2f}",
        "0.33",
    )
    report(
        "roll of 20 degrees at 0.5 Hz: gain, worst lag in ms",
        f"{min(gains):.2f} to {max(gains):.2f}, {max(lags_ms):.0f}",
        "0.9 to 1.15, 35",
    )


def _measure_occlusions(
    estimator: headwise.Estimator, pairs: list[tuple[LabelledFace, ...]]
) -> None:
    background = create_background()
    crossing_count = return_count = replacement_count = 0
    for face, other_face in pairs:
        frames = [
            _paste(_paste(background, other_face, (270 - x, 114), 52), face, (50 + x, 108), 56)
            for x in range(0, 221, 4)
        ]
        first, *_, last = track_frames(estimator, frames)
        first_ids = first.track_id[first.xywh[:, 0].argsort()]
        last_ids = last.track_id[last.xywh[:, 0].argsort()]
        crossing_count += first_ids.tolist() == last_ids[::-1].tolist()

        hidden = [_paste(background, face, (150, 110), 56)] * 10 + [background] * 2 * FRAME_RATE
        same_ids, other_ids = (
            _collect_ids(
                track_frames(
                    estimator, hidden + [_paste(background, returning, (170, 112), 60, 5)] * 25
                )
            )
            for returning in (face, other_face)
        )
        return_count += same_ids == {0}
        replacement_count += other_ids == {0, 1}
    for name, count in [
        ("pairs who cross and keep their ids", crossing_count),
        ("people who return after 2 s and keep their id", return_count),
        ("other people who appear there instead and get a new id", replacement_count),
    ]:
        report(name, f"{count} of {len(pairs)}", "all")


def _measure_recall(path: Path, yunet: YuNet) -> None:
    """Report the fraction of YuNet's high-confidence faces that have a row."""
    results = [frame.heads for frame in headwise.estimate(path)]
    is_tracked = []
    for image, heads in zip(decode_frames(path), results, strict=True):
        faces = yunet.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        xywh = faces[(faces[:, 4] >= 0.8) & (faces[:, 3] >= 16), :4]
        is_tracked.extend(compute_iou(xywh, heads.xywh).max(axis=1, initial=0) > 0.3)
    result = f"{np.mean(is_tracked):.1%} of {len(is_tracked)}, {len(_collect_ids(results))} ids"
    report(f"tracked in {path.name}", result, "97%")


def _measure_sample_videos(directory: Path) -> None:
    """Report on the full-size clips of github.com/intel-iot-devkit/sample-videos."""
    for name, stride, expected in [
        ("classroom", 30, "4 people"),
        ("store-aisle-detection", 1, ""),
        ("face-demographics-walking-and-pause", 1, "7 entrances"),
        ("face-demographics-walking-and-pause", 12, "7 entrances"),
        ("head-pose-face-detection-female", 1, "1 person"),
        ("worker-zone-detection", 1, ""),
    ]:
        frames = list(headwise.estimate(directory / f"{name}.mp4", stride=stride))
        interval_s = np.median(np.diff([frame.time_s for frame in frames]))
        person_seconds = interval_s * sum(len(frame.heads) for frame in frames)
        id_count = len(_collect_ids(frame.heads for frame in frames))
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
