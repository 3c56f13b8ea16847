"""The public tracker: video frames to heads with track ids."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from headwise.detection.search import FullFrameSearch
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
from headwise.tracking.observation import extract_observations
from headwise.tracking.scene import SceneChange, SceneChangeDetector
from headwise.tracking.track import Track
from headwise.tracking.track_set import TrackSet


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
        is_lit = self._predict_tracks(image, time_s)
        detections = self._detect_heads(image, time_s, is_lit)
        observations = extract_observations(image, detections, self.search.min_score)
        if self.estimator.config.min_face is not None:
            for index in np.flatnonzero(~self.estimator.is_large_enough(detections.xywh)):
                observations[index] = observations[index]._replace(is_confident=False)
        tracks = self._tracks.update(image, observations, self.search.box_noise, is_lit)
        self._tracks.confirm(tracks.values(), self.search.unambiguous_score)

        indices = [index for index, track in tracks.items() if track.is_confirmed]
        indices.sort(key=lambda index: tracks[index].track_id)
        confirmed_tracks = [tracks[index] for index in indices]
        if indices != list(range(len(detections.score))):
            detections = detections.take(np.array(indices, np.intp))
        xywh, _, poses = detections
        if self.smooth:
            xywh = stack_boxes([track.box for track in confirmed_tracks])
        score = np.array([track.score for track in confirmed_tracks])
        return Detections(xywh, score, poses), confirmed_tracks

    def _track_given_boxes(
        self, image: Image, time_s: float, detections: Detections
    ) -> list[Track]:
        """Return a confirmed track for each of `detections`."""
        is_lit = self._predict_tracks(image, time_s)
        observations = extract_observations(image, detections, -math.inf)
        tracks = self._tracks.update(image, observations, FullFrameSearch.box_noise, is_lit)
        self._tracks.assign_ids(tracks.values())
        return [tracks[index] for index in range(len(tracks))]

    def _predict_tracks(self, image: Image, time_s: float) -> bool:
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

        self._tracks.predict(time_s - self._time_s, self._scene.shift)
        self._time_s = time_s
        return scene_change is not SceneChange.UNLIT

    def _detect_heads(self, image: Image, time_s: float, is_lit: bool) -> Detections:
        # An unlit frame adds no search time, so that pulsed light cannot hide part of a sweep.
        elapsed_s: float | None = 0.0
        if self._search_time_s is None:
            elapsed_s, self._search_time_s = None, time_s
        elif is_lit:
            elapsed_s, self._search_time_s = time_s - self._search_time_s, time_s

        return self.search.detect(image, self._tracks.get_search_boxes(), elapsed_s)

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
            poses = _smooth_poses(tracks, poses, self._time_s)
        # A detector that estimates poses has already corrected its boxes.
        face_sizes = None
        if are_given or detections.poses is None:
            face_sizes = estimator.measure_faces(image, detections.xywh, are_given=are_given)
        track_ids = [track.track_id for track in tracks]
        return estimator.create_heads(detections, poses, image.shape, track_ids, face_sizes)


def _smooth_poses(tracks: list[Track], poses: Poses, time_s: float) -> Poses:
    quaternions = angles_to_quaternions(poses.angles)
    measurement_stds, uncertainties = poses.measurement_std.tolist(), poses.uncertainty.tolist()
    for index, track in enumerate(tracks):
        quaternions[index], uncertainties[index] = track.rotation_filter.update(
            quaternions[index], measurement_stds[index], uncertainties[index], time_s
        )
    angles = angles_from_quaternions(quaternions)
    return Poses(angles, np.array(uncertainties), poses.measurement_std)
