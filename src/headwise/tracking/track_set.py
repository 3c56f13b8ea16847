"""The life cycle of tracks: tentative, confirmed, hidden and deleted."""

import itertools

from headwise.detection.search import FrameDetections
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box
from headwise.tracking.association import associate_detections
from headwise.tracking.observation import Observation, extract_observations
from headwise.tracking.track import Track

# Two seconds of occlusion, plus the time that a search needs to find the head again.
_MAX_HIDDEN_S = 2.6
# Background can sustain weak detections for ever, so a track needs a confident one this often.
_MAX_WEAK_CONFIRMED_S = 5.0
_MAX_WEAK_TENTATIVE_S = 1.0
_NEAR_GATING_DISTANCE = 0.5


class TrackSet:
    """The live tracks of one video. Ids count from 0 and are never reused."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._track_ids = itertools.count()

    def clear(self) -> None:
        """End every track."""
        self._tracks = []

    def scale(self, x_factor: float, y_factor: float) -> None:
        """Convert every track to the coordinates of frames that were resized by these factors."""
        for track in self._tracks:
            track.scale(x_factor, y_factor)

    def predict(self, elapsed_s: float) -> None:
        """Advance every track by `elapsed_s` seconds, and delete those that have expired."""
        for track in self._tracks:
            track.predict(elapsed_s)
        self._tracks = [track for track in self._tracks if not _has_expired(track, elapsed_s)]

    def get_search_boxes(self) -> list[Box]:
        """Return the boxes in which the tracks' heads are expected."""
        return [box for track in self._tracks for box in track.get_search_boxes()]

    def update(
        self, image: Image, frame: FrameDetections, box_noise: float, is_lit: bool
    ) -> dict[int, Track]:
        """Continue tracks with a frame's detections, and start tentative tracks for the rest.

        Parameters
        ----------
        image : ndarray
            The frame.
        frame : FrameDetections
            The heads detected in `image`.
        box_noise : float
            Standard deviation of their centres, in box heights.
        is_lit : bool
            If False, the frame is too dark to show that a head is absent or has changed.

        Returns
        -------
        dict
            The tracks by detection index. An unmatched detection that is not confident has none.
        """
        observations = extract_observations(image, frame)
        matches = associate_detections(self._tracks, image, observations)
        if is_lit:
            for track in self._tracks:
                track.is_visible = False

        detected_tracks = {}
        for index, (track, appearance_distance) in matches.items():
            track.update(observations[index], appearance_distance, is_lit)
            detected_tracks[index] = track
        self._tracks = [track for track in self._tracks if track.is_visible or track.is_confirmed]

        for index, observation in enumerate(observations):
            if index not in matches and observation.is_confident:
                detected_tracks[index] = self._start_track(observation, box_noise)
        return detected_tracks

    def confirm(self, tracks: list[Track]) -> None:
        """Give ids to tentative `tracks`, from left to right."""
        for track in sorted(tracks, key=lambda track: track.box.centre.real):
            track.track_id = next(self._track_ids)

    def is_near_hidden_track(self, track: Track) -> bool:
        """Test whether `track` may be the head of a hidden track, emerging from an occlusion."""
        return any(
            other.compute_gating_distance(track.box) < _NEAR_GATING_DISTANCE
            for other in self._tracks
            if not (other.is_visible or other.is_replaced)
        )

    def _start_track(self, observation: Observation, box_noise: float) -> Track:
        for other in self._tracks:
            has_just_disappeared = other.is_recent and not other.is_visible
            if has_just_disappeared and other.compute_gating_distance(observation.box) < 1:
                other.is_replaced = True
        track = Track(observation, box_noise)
        self._tracks.append(track)
        return track


def _has_expired(track: Track, frame_interval_s: float) -> bool:
    if not track.is_visible and track.time_since_update_s >= _MAX_HIDDEN_S:
        return True
    max_weak_s = _MAX_WEAK_CONFIRMED_S if track.is_confirmed else _MAX_WEAK_TENTATIVE_S
    return track.time_since_confident_s - frame_interval_s > max_weak_s
