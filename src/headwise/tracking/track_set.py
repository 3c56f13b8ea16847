"""The life cycle of tracks: tentative, confirmed, hidden and deleted."""

import itertools
import math
from collections.abc import Iterable

from headwise.detection.base import MAX_SHORT_GAP_S
from headwise.geometry.crops import Image
from headwise.geometry.kalman import Box
from headwise.tracking.association import associate_detections
from headwise.tracking.observation import Observation
from headwise.tracking.track import Track

# A track ends this long after its last confident detection, whether it was hidden, was continued by
# weak detections, which background can also give, or had no frames at all.
_TRACK_TIMEOUT_S = 6.0
# A head that is hidden for longer is left to the search of the whole frame.
_SEARCH_TIMEOUT_S = 1.0
# If frames are further apart than this, the next one is too late to confirm a track.
_MAX_CONFIRMATION_S = 0.45


class TrackSet:
    """The live tracks of one video. Ids count from 0 and are never reused."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._track_ids = itertools.count()
        self._frame_interval_s = math.inf

    def clear(self) -> None:
        """End every track."""
        self._tracks = []

    def scale(self, x_factor: float, y_factor: float) -> None:
        """Convert every track to the coordinates of frames that were resized by these factors."""
        for track in self._tracks:
            track.scale(x_factor, y_factor)

    def predict(self, elapsed_s: float, shift: complex) -> None:
        """Delete the tracks that expire within `elapsed_s`, and predict the others."""
        self._frame_interval_s = elapsed_s
        max_age_s = _TRACK_TIMEOUT_S - elapsed_s
        self._tracks = [track for track in self._tracks if track.time_since_confident_s < max_age_s]
        for track in self._tracks:
            track.predict(elapsed_s, shift)

    def get_search_boxes(self) -> list[Box]:
        """Return the boxes in which the tracks' heads are expected."""
        return [
            box
            for track in self._tracks
            if track.is_visible or track.gap_s < _SEARCH_TIMEOUT_S
            for box in track.get_search_boxes()
        ]

    def update(
        self, image: Image, observations: list[Observation], box_noise: float, is_lit: bool
    ) -> dict[int, Track]:
        """Continue tracks with a frame's detections, and start tentative tracks for the rest.

        Parameters
        ----------
        image : ndarray
            The frame.
        observations : list of Observation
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
        matches = associate_detections(self._tracks, image, observations)
        if is_lit:
            for track in self._tracks:
                track.is_visible, track.rejected = False, None

        detected_tracks = {}
        for index, (track, appearance_distance) in matches.items():
            track.update(observations[index], appearance_distance, is_lit)
            detected_tracks[index] = track
        self._tracks = [track for track in self._tracks if track.is_visible or track.is_confirmed]

        is_dense = self._frame_interval_s <= MAX_SHORT_GAP_S
        for index, observation in enumerate(observations):
            if index not in matches and observation.is_confident:
                for track in self._tracks:
                    offset = abs(track.box.centre - observation.box.centre)
                    if is_dense and not track.is_visible and 2 * offset < track.box.size:
                        track.rejected = observation.appearance
                detected_tracks[index] = Track(observation, box_noise)
                self._tracks.append(detected_tracks[index])
        return detected_tracks

    def confirm(self, tracks: Iterable[Track], unambiguous_score: float) -> None:
        """Give ids to those of `tracks` that have had two confident detections.

        One suffices for a track that has moved, in the first frame, and after a pause that ends
        every track. If frames are too
        far apart to wait for a second, one with `unambiguous_score` suffices.
        """
        is_first_frame = self._frame_interval_s >= _TRACK_TIMEOUT_S
        is_sparse = self._frame_interval_s > _MAX_CONFIRMATION_S
        self.assign_ids(
            track
            for track in tracks
            if track.confident_count > 1
            or track.has_moved
            or is_first_frame
            or (is_sparse and track.score >= unambiguous_score)
        )

    def assign_ids(self, tracks: Iterable[Track]) -> None:
        """Give ids to the tentative ones among `tracks`, from left to right."""
        tentative_tracks = [track for track in tracks if not track.is_confirmed]
        for track in sorted(tentative_tracks, key=lambda track: track.box.centre.real):
            track.track_id = next(self._track_ids)
