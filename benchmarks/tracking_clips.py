"""The tracker on Intel's sample clips, against the tracks in `reference_tracks/`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import supervision
from numpy.typing import NDArray
from trackers import ByteTrackTracker

import headwise
from benchmarks.baseline import Metric
from benchmarks.peers import YoloxN
from benchmarks.tracking_metrics import (
    MIN_SIMILARITY,
    OPTIONAL_ID,
    TrackedBoxes,
    compute_similarity,
    score_clips,
)
from headwise.geometry.crops import Image

REFERENCE_DIRECTORY = Path(__file__).with_name("reference_tracks")

_CONFIDENT_PEER_SCORE = 0.7
_MIN_PEER_SCORE = 0.1


class ReferenceClip(NamedTuple):
    """A clip, of which every `stride`-th frame is labelled at `width` pixels."""

    name: str
    stride: int
    width: int
    frame_rate: float
    is_held_out: bool
    mirrored_scale: float | None = None
    """If set, the tracker sees the clip mirrored and resized by this factor."""

    @property
    def title(self) -> str:
        return self.name + (f", mirrored at {self.mirrored_scale}" if self.mirrored_scale else "")


CLIPS = (
    ReferenceClip("store-aisle-detection", 5, 720, 12, is_held_out=False),
    ReferenceClip("store-aisle-detection", 5, 720, 12, is_held_out=False, mirrored_scale=0.89),
    ReferenceClip("store-aisle-detection", 5, 720, 12, is_held_out=False, mirrored_scale=1.33),
    ReferenceClip("face-demographics-walking", 1, 768, 12, is_held_out=False),
    ReferenceClip("classroom", 3, 960, 10, is_held_out=True),
    ReferenceClip("people-detection", 1, 768, 12, is_held_out=True),
    ReferenceClip("face-demographics-walking-and-pause", 1, 768, 12, is_held_out=False),
)


def iter_frames(directory: Path, clip: ReferenceClip) -> Iterator[Image]:
    """Yield the labelled frames of `clip`, as BGR."""
    with av.open(directory / f"{clip.name}.mp4") as container:
        for index, frame in enumerate(container.decode(video=0)):
            if index % clip.stride == 0:
                width = round(clip.width * (clip.mirrored_scale or 1))
                height = frame.height * width // frame.width
                bgr = frame.reformat(width, height, "bgr24", interpolation="AREA").to_ndarray()
                yield np.asarray(cv2.flip(bgr, 1)) if clip.mirrored_scale else bgr


def track_heads(frames: Iterable[Image], frame_rate: float) -> list[TrackedBoxes]:
    """Run headwise with its default settings."""
    tracker = headwise.Tracker()
    results = (tracker.update(frame, index / frame_rate) for index, frame in enumerate(frames))
    return [TrackedBoxes(heads.track_id, heads.xywh) for heads in results]


def track_peer_heads(
    detections: Iterable[NDArray[np.float64]], frame_rate: float
) -> list[TrackedBoxes]:
    """Run ByteTrack with its default settings on each frame's rows of x, y, w, h and score."""
    tracker, results = ByteTrackTracker(frame_rate=frame_rate), []
    for rows in detections:
        xyxy = supervision.xywh_to_xyxy(rows[:, :4])
        tracked = tracker.update(supervision.Detections(xyxy, confidence=rows[:, 4]))
        has_id = tracked.tracker_id >= 0
        xywh = supervision.xyxy_to_xywh(tracked.xyxy[has_id])
        results.append(TrackedBoxes(tracked.tracker_id[has_id], xywh))
    return results


def measure_clips(directory: Path, peer: YoloxN | None = None) -> dict[str, Metric]:
    """Measure headwise on every clip, or else `peer` with ByteTrack."""
    outputs = {}
    for clip in CLIPS:
        frames = iter_frames(directory, clip)
        if peer is None:
            grey_frames = (np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)) for frame in frames)
            outputs[clip] = track_heads(grey_frames, clip.frame_rate)
        else:
            detections = (peer.detect(frame, min_score=_MIN_PEER_SCORE)[0] for frame in frames)
            outputs[clip] = track_peer_heads(detections, clip.frame_rate)
    return compute_metrics(outputs)


def load_reference(
    clip: ReferenceClip, frame_count: int
) -> tuple[list[TrackedBoxes], list[NDArray[np.float64]]]:
    """Return each frame's reference boxes, and those of them in which YOLOX-n is confident."""
    table = np.loadtxt(REFERENCE_DIRECTORY / f"{clip.name}.csv.gz", delimiter=",", skiprows=1)
    if clip.mirrored_scale:
        table[:, 2] = clip.width - table[:, 2] - table[:, 4]
        table[:, 2:6] *= clip.mirrored_scale
    frames = [table[table[:, 0] == index * clip.stride] for index in range(frame_count)]
    return (
        [TrackedBoxes(rows[:, 1].astype(np.int64), rows[:, 2:6]) for rows in frames],
        [rows[rows[:, 6] >= _CONFIDENT_PEER_SCORE, 2:6] for rows in frames],
    )


def compute_metrics(outputs: dict[ReferenceClip, list[TrackedBoxes]]) -> dict[str, Metric]:
    """Score a tracker's output for each clip, for the held-out clips, and for all of them."""
    metrics, paired_frames = {}, {}
    for clip, output in outputs.items():
        reference, confident_xywh = load_reference(clip, len(output))
        paired_frames[clip] = list(zip(reference, output, strict=True))
        is_found = [
            compute_similarity(xywh, boxes.xywh).max(axis=1, initial=0) >= MIN_SIMILARITY
            for xywh, boxes in zip(confident_xywh, output, strict=True)
        ]
        is_stray = [
            ~compute_similarity(expected.xywh, boxes.xywh).any(axis=0)
            for expected, boxes in paired_frames[clip]
        ]
        person_count, id_count = (
            len({int(track_id) for boxes in frames for track_id in boxes.track_id} - {OPTIONAL_ID})
            for frames in (reference, output)
        )
        metrics |= {
            f"{clip.title}: confident heads found": Metric(
                np.concatenate(is_found).mean(), True, 0.01
            ),
            f"{clip.title}: ids for {person_count} people": Metric(id_count, False, 1),
            f"{clip.title}: rows where nobody is": Metric(np.concatenate(is_stray).sum(), False, 2),
        }
    groups = {clip.title: [clip] for clip in outputs}
    groups["held-out clips"] = [clip for clip in outputs if clip.is_held_out]
    groups["all clips"] = [clip for clip in outputs if not clip.mirrored_scale]
    for name, clips in groups.items():
        if clips:
            metrics |= score_clips([paired_frames[clip] for clip in clips]).to_metrics(name)
    return metrics
