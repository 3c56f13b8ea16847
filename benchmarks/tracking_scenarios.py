"""The tracker's ids and smoothing, on clips that are made from photos and have known results."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import headwise
from benchmarks.baseline import Metric
from benchmarks.labels import LabelledFace, load_faces
from benchmarks.tracking_metrics import OPTIONAL_ID, TrackedBoxes, score_clips
from benchmarks.video import FRAME_RATE, collect_ids, track_frames
from headwise.datasets import load_pointing04
from headwise.geometry import create_boxes
from headwise.geometry.crops import Image
from headwise.io.images import read_image
from tests.synthetic_images import create_background, paste_face

type PhotoLoader = Callable[[int, int, int], Image]
type Placement = tuple[int, float, float, float]
"""A person's index, and the x, y and height of their face."""
type Scene = Iterator[tuple[Image, list[Placement]]]

_SUBJECTS = range(1, 16)
_PANS = range(-90, 91, 15)
_TILTS = (-60, -30, -15, 0, 15, 30, 60)
_PORTRAITS = slice(300, 340)
_SCENE_FRAME_RATE = 15


def measure_cuts(data_directory: Path) -> dict[str, Metric]:
    """Count the cuts between two of Pointing'04's people after which there is a new id."""
    estimator, load_photo = headwise.Estimator(), _create_photo_loader(data_directory)
    metrics = {}
    for second_pan, frame_rate in ((0, FRAME_RATE), (30, FRAME_RATE), (15, 1)):
        new_id_count = 0
        for first, second in itertools.combinations(_SUBJECTS, 2):
            frames = [load_photo(first, 0, 0)] * 3
            frames += [load_photo(second, second_pan, 0)] * (3 + frame_rate // 2)
            results = track_frames(estimator, frames, frame_rate=frame_rate)
            ids_before, ids_after = collect_ids(results[:3]), collect_ids(results[3:])
            new_id_count += bool(ids_after) and not ids_before & ids_after
        name = f"new ids in 105 cuts, pan {second_pan}, {frame_rate} fps"
        metrics[name] = Metric(new_id_count, True, 1)
    return metrics


def measure_pose_sweeps(data_directory: Path) -> dict[str, Metric]:
    """Track uncut clips in which each of a person's Pointing'04 poses is held for half a second."""
    estimator, load_photo = headwise.Estimator(fov=50), _create_photo_loader(data_directory)
    hold_count = 8
    metrics = {}
    for axis, poses in [
        ("pan", [(pan, 0) for pan in _PANS]),
        ("tilt", [(0, tilt) for tilt in _TILTS]),
    ]:
        broken_count, distance_errors = 0, []
        for subject in _SUBJECTS:
            frames = [load_photo(subject, *pose) for pose in poses for _ in range(hold_count)]
            results = track_frames(estimator, frames, frame_rate=2 * hold_count - 1)
            broken_count += len(collect_ids(results)) > 1
            settled_heads = [heads.largest() for heads in results[hold_count - 1 :: hold_count]]
            distances = np.array(
                [heads.position[0, 2] if len(heads) else np.nan for heads in settled_heads]
            )
            distance_errors.extend(np.abs(distances / distances[poses.index((0, 0))] - 1))
        metrics[f"broken tracks in 15 {axis} sweeps"] = Metric(broken_count, False, 1)
        metrics[f"head_z within 15% of frontal over {axis}"] = Metric(
            np.less(distance_errors, 0.15).mean(), True, 0.02
        )
    return metrics


def measure_portraits(data_directory: Path) -> dict[str, Metric]:
    """Score pairs of portraits that cross, hide, are replaced, or are in a pan or shadows."""
    estimator = headwise.Estimator()
    faces = load_faces(data_directory / "scenes" / "genki-pose.csv")[_PORTRAITS]
    metrics = {}
    for name, create_scene in {
        "crossing": _create_crossing,
        "return after 4 s": functools.partial(_create_return, returning_person=0),
        "replacement after 4 s": functools.partial(_create_return, returning_person=1),
        "whip pan": _create_pan,
        "moving shadows": _create_shadows,
    }.items():
        clips = []
        for pair in itertools.batched(faces, 2, strict=True):
            frames, placements = zip(*create_scene(pair), strict=True)
            results = track_frames(estimator, list(frames), frame_rate=_SCENE_FRAME_RATE)
            outputs = [TrackedBoxes(heads.track_id, heads.xywh) for heads in results]
            clips.append(list(zip(map(_create_reference, placements), outputs, strict=True)))
        metrics |= score_clips(clips).to_metrics(name)
    return metrics


def measure_smoothing(data_directory: Path) -> dict[str, Metric]:
    """Measure jitter, lag and gain on noisy portraits that are still or rocking."""
    estimator, background = headwise.Estimator(), create_background()
    times_s = np.arange(4 * FRAME_RATE) / FRAME_RATE
    noise_frames = np.random.default_rng(0).normal(0, 5, (len(times_s), *background.shape))

    def track_angles(face: LabelledFace, rolls: np.ndarray, smooth: bool) -> np.ndarray:
        frames = [
            cv2.add(_paste(background, face, 160, 110, 80, roll), noise, dtype=cv2.CV_8U)
            for roll, noise in zip(rolls, noise_frames, strict=False)
        ]
        results = track_frames(estimator, frames, smooth, frame_rate=len(rolls) / 4)
        return np.array([heads.largest().angles[0] for heads in results])

    def measure_response(
        face: LabelledFace, amplitude: float, frequency_hz: float, frame_rate: int
    ) -> complex:
        phases = 2 * np.pi * frequency_hz * np.arange(4 * frame_rate) / frame_rate
        rolls = track_angles(face, amplitude * np.sin(phases), smooth=True)[:, 2]
        basis = np.column_stack([np.sin(phases), np.cos(phases), np.ones_like(phases)])
        return complex(*np.linalg.lstsq(basis, rolls)[0][:2]) / amplitude

    jitter_ratios, slow_responses, fast_responses = [], [], []
    for face in load_faces(data_directory / "scenes" / "genki-pose.csv")[:10]:
        smoothed_jitter, raw_jitter = (
            np.abs(np.diff(track_angles(face, 0 * times_s, smooth), axis=0)).mean()
            for smooth in (True, False)
        )
        jitter_ratios.append(smoothed_jitter / raw_jitter)
        slow_responses.append(measure_response(face, 20, 0.5, FRAME_RATE))
        fast_responses.append(measure_response(face, 2.5, 3, 12))
    lags_ms = -1e3 * np.angle(slow_responses) / np.pi
    return {
        "still head: smoothed over raw jitter": Metric(np.mean(jitter_ratios), False, 0.03),
        "20 degrees at 0.5 Hz: worst lag in ms": Metric(lags_ms.max(), False, 5),
        "20 degrees at 0.5 Hz: least gain": Metric(np.abs(slow_responses).min(), True, 0.03),
        "2.5 degrees at 3 Hz, 12 fps: least gain": Metric(np.abs(fast_responses).min(), True, 0.1),
    }


def _create_photo_loader(data_directory: Path) -> PhotoLoader:
    """Return a function from a subject, pan and tilt to that photo of the first series."""
    labels = load_pointing04(data_directory / "pointing04")

    @functools.cache
    def load_photo(subject: int, pan: int, tilt: int) -> Image:
        is_match = (labels.subject == subject) & (labels.yaw == pan) & (labels.pitch == tilt)
        return read_image(labels.paths[is_match][0], colour=True)

    return load_photo


def _paste(
    canvas: Image, face: LabelledFace, x: float, y: float, height: float, roll: float = 0
) -> Image:
    return paste_face(canvas, (x, y), height, roll, face.image, face.xywh[0])


def _create_reference(placements: list[Placement]) -> TrackedBoxes:
    rows = np.reshape(placements, (-1, 4))
    return TrackedBoxes(rows[:, 0].astype(np.int64), create_boxes(rows[:, 1:3], rows[:, [3, 3]]))


def _create_crossing(pair: tuple[LabelledFace, ...]) -> Scene:
    for step in range(0, 221, 8):
        far, near = (270 - step, 114, 52), (50 + step, 108, 56)
        far_id = OPTIONAL_ID if abs(far[0] - near[0]) < near[2] else 1
        image = _paste(_paste(create_background(), pair[1], *far), pair[0], *near)
        yield image, [(0, *near), (far_id, *far)]


def _create_return(pair: tuple[LabelledFace, ...], returning_person: int) -> Scene:
    background, before, after = create_background(), (150, 110, 56), (170, 112, 60)
    yield from [(_paste(background, pair[0], *before), [(0, *before)])] * _SCENE_FRAME_RATE
    yield from [(background, [])] * 4 * _SCENE_FRAME_RATE
    image = _paste(background, pair[returning_person], *after, roll=5)
    # A new track is allowed half a second.
    yield from [(image, [(OPTIONAL_ID, *after)])] * (_SCENE_FRAME_RATE // 2)
    yield from [(image, [(returning_person, *after)])] * _SCENE_FRAME_RATE


def _create_pan(pair: tuple[LabelledFace, ...]) -> Scene:
    """Pan, with motion blur, by twice the height of a face in each of three frames."""
    canvas = create_background(size=(660, 240))
    canvas = _paste(_paste(canvas, pair[0], 260, 100, 30), pair[1], 380, 130, 30)
    lefts = [0] * 5 + [60, 120, 180] + [180] * 12
    for previous_left, left in itertools.pairwise([0, *lefts]):
        image = cv2.blur(canvas[:, left : left + 480], ((left - previous_left) // 8 + 1, 1))
        yield np.asarray(image), [(0, 260 - left, 100, 30), (1, 380 - left, 130, 30)]


def _create_shadows(pair: tuple[LabelledFace, ...]) -> Scene:
    """Sweep the hard shadows of oblique bars over both people."""
    placements = [(0, 90, 110, 60), (1, 230, 110, 60)]
    canvas = create_background()
    for person, *position in placements:
        canvas = _paste(canvas, pair[person], *position)
    rows, columns = np.indices(canvas.shape[:2])[..., None]
    for frame_index in range(2 * _SCENE_FRAME_RATE):
        light = np.clip(6 * np.sin((columns + rows / 2) / 16 + frame_index), -1, 1)
        yield (canvas * (0.65 + 0.35 * light)).astype(np.uint8), placements
