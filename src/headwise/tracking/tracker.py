"""The public tracker: video frames to heads with track ids."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.detection.search import FrameDetections, FullFrameSearch
from headwise.errors import InputError
from headwise.estimator import Estimator
from headwise.geometry import (
    Detections,
    Heads,
    Poses,
    angles_from_quaternions,
    angles_to_quaternions,
    parse_image,
)
from headwise.geometry.crops import Image
from headwise.geometry.kalman import stack_boxes
from headwise.tracking.scene import SceneChange, SceneChangeDetector
from headwise.tracking.track import Track
from headwise.tracking.track_set import TrackSet

# Partial occlusion inflates the appearance distance, so new ids near a hidden track are delayed.
_EMERGENCE_DELAY_S = 0.35
_MAX_CONFIRMATION_S = 0.45


class Tracker:
    """Track the heads in a video, give each person a `track_id`, and smooth their poses.

    Parameters
    ----------
    estimator : Estimator, optional
        Supplies the detector, the pose model and the camera. Defaults to ``Estimator()``.
    smooth : bool, default True
        Whether to filter boxes and angles over time. False reports each frame's raw estimate.

    Attributes
    ----------
    search : SearchStrategy
        The detector's search strategy for the current video.
    """

    def __init__(self, estimator: Estimator | None = None, smooth: bool = True) -> None:
        self.estimator = estimator or Estimator()
        self.smooth = smooth
        self.reset()

    def reset(self) -> None:
        """Discard all state, so that the next frame starts a new video."""
        self.search = self.estimator.detector.create_search()
        self.search.may_reuse_poses = self.smooth
        self._scene = SceneChangeDetector()
        self._tracks = TrackSet()
        self._frame_shape: tuple[int, ...] = ()
        self._time_s = -math.inf
        # None makes the next search cover the whole frame.
        self._search_time_s: float | None = None

    def update(
        self, image: ArrayLike, time_s: float, boxes: Any = None, box_format: str = "xywh"
    ) -> Heads:
        """Process the next frame.

        Parameters
        ----------
        image : array_like
            The frame: uint8, RGB ``(h, w, 3)`` or grey ``(h, w)``.
        time_s : float
            The frame's time in seconds, on any clock that does not run backwards.
        boxes : array_like of shape (n, 4), or an object with ``xyxy``, optional
            This frame's heads from another detector, as `Estimator.estimate` accepts them.
        box_format : {"xywh", "xyxy", "cxcywh"}, default "xywh"
            The meaning of the columns of `boxes`.

        Returns
        -------
        Heads
            The visible heads in order of `track_id`; with `boxes`, one for each box, in order.

        Raises
        ------
        InputError
            If `image` or `boxes` is invalid, or `time_s` is not finite or precedes the previous
            frame's. The tracker's state is then unchanged.
        """
        pixels = parse_image(image)
        time_s = self._check_time(time_s)
        with self.estimator.thread_limit:
            if boxes is None:
                detections, tracks = self._track_detected_heads(pixels, time_s)
            else:
                detections = self.estimator.estimate_given_boxes(pixels, boxes, box_format)
                tracks = self._track_given_boxes(pixels, time_s, detections)
            heads = self._create_heads(pixels, detections, tracks, are_given=boxes is not None)
        return heads if boxes is not None else self.estimator.select_in_region(heads, pixels.shape)

    def _check_time(self, time_s: float) -> float:
        try:
            is_finite = math.isfinite(time_s)
        except TypeError:
            is_finite = False
        if not is_finite:
            raise InputError(f"time_s must be a finite number of seconds; got {time_s!r}")
        if float(time_s) < self._time_s:
            raise InputError(
                f"time_s must not precede the previous frame's, {self._time_s}; got {time_s}. "
                "Call reset() before a new video"
            )
        return float(time_s)

    def _track_detected_heads(self, image: Image, time_s: float) -> tuple[Detections, list[Track]]:
        """Return the detections of confirmed tracks, and those tracks, in order of id."""
        interval_s = time_s - self._time_s
        is_lit = self._advance(image, time_s)
        frame = self._detect_heads(image, time_s, is_lit)
        tracks = self._tracks.update(image, frame, self.search.box_noise, is_lit)
        self._tracks.confirm(
            [
                track
                for track in tracks.values()
                if not track.is_confirmed and self._can_confirm(track, interval_s)
            ]
        )

        indices = [index for index, track in tracks.items() if track.is_confirmed]
        indices.sort(key=lambda index: tracks[index].track_id)
        confirmed_tracks = [tracks[index] for index in indices]
        detections = frame.detections
        if indices != list(range(len(detections.score))):
            detections = detections.take(np.array(indices, np.intp))
        if self.smooth:
            filtered_xywh = stack_boxes([track.box for track in confirmed_tracks])
            detections = detections._replace(xywh=filtered_xywh)
        return detections, confirmed_tracks

    def _track_given_boxes(
        self, image: Image, time_s: float, detections: Detections
    ) -> list[Track]:
        """Return a confirmed track for each of `detections`."""
        is_lit = self._advance(image, time_s)
        frame = FrameDetections.accept_all(detections)
        tracks = self._tracks.update(image, frame, FullFrameSearch.box_noise, is_lit)
        self._tracks.confirm([track for track in tracks.values() if not track.is_confirmed])
        return [tracks[index] for index in range(len(tracks))]

    def _advance(self, image: Image, time_s: float) -> bool:
        """Predict the tracks at `time_s`, and return whether the frame is lit."""
        scene_change = self._scene.classify_frame(image)
        if scene_change is SceneChange.CUT:
            self._tracks.clear()
        if scene_change in (SceneChange.CUT, SceneChange.BRIGHTER):
            self._search_time_s = None

        height, width = frame_shape = image.shape[:2]
        if self._frame_shape and frame_shape != self._frame_shape:
            previous_height, previous_width = self._frame_shape
            self._tracks.scale(width / previous_width, height / previous_height)
            self._search_time_s = None
        self._frame_shape = frame_shape

        self._tracks.predict(time_s - self._time_s)
        self._time_s = time_s
        return scene_change is not SceneChange.UNLIT

    def _detect_heads(self, image: Image, time_s: float, is_lit: bool) -> FrameDetections:
        # An unlit frame adds no search time, so that pulsed light cannot hide part of a sweep.
        elapsed_s: float | None = 0.0
        if self._search_time_s is None:
            elapsed_s, self._search_time_s = None, time_s
        elif is_lit:
            elapsed_s, self._search_time_s = time_s - self._search_time_s, time_s

        frame = self.search.detect(image, stack_boxes(self._tracks.get_search_boxes()), elapsed_s)
        if self.estimator.config.min_face is None:
            return frame
        is_large_enough = self.estimator.is_large_enough(frame.detections.xywh)
        return frame._replace(is_confident=(is_large_enough & frame.is_confident).tolist())

    def _can_confirm(self, track: Track, interval_s: float) -> bool:
        """Test whether a tentative track gets an id, `interval_s` after the previous frame."""
        is_first_frame = interval_s == math.inf
        if is_first_frame:
            return True
        if track.age_s <= _EMERGENCE_DELAY_S and self._tracks.is_near_hidden_track(track):
            return False
        if track.first_score < self.search.unambiguous_score:
            return track.age_s > 0 and track.last_observation.is_confident
        # If the next frame is too late to confirm a head, one unambiguous detection suffices.
        return track.age_s > 0 or interval_s > _MAX_CONFIRMATION_S

    def _create_heads(
        self, image: Image, detections: Detections, tracks: list[Track], are_given: bool
    ) -> Heads:
        if not tracks:
            return Heads.empty()
        estimator = self.estimator
        poses = detections.poses if are_given else None
        if poses is None:
            poses = estimator.estimate_poses(image, detections)
        if self.smooth:
            poses = poses._replace(angles=_smooth_angles(tracks, poses, self._time_s))
        # A detector that estimates poses has already corrected its boxes.
        face_sizes = None
        if are_given or detections.poses is None:
            face_sizes = estimator.measure_faces(image, detections.xywh, are_given=are_given)
        track_ids = [track.track_id for track in tracks]
        return estimator.create_heads(detections, poses, image.shape, track_ids, face_sizes)


def _smooth_angles(tracks: list[Track], poses: Poses, time_s: float) -> NDArray[np.float64]:
    quaternions = angles_to_quaternions(poses.angles)
    measurement_stds, uncertainties = poses.measurement_std.tolist(), poses.uncertainty.tolist()
    for index, track in enumerate(tracks):
        quaternions[index] = track.rotation_filter.update(
            quaternions[index], measurement_stds[index], uncertainties[index], time_s
        )
    return angles_from_quaternions(quaternions)
