"""Assignment of a frame's detections to tracks, by motion and appearance."""

import itertools
from operator import itemgetter
from typing import NamedTuple

from headwise.geometry.crops import Image
from headwise.tracking.observation import Observation
from headwise.tracking.track import Track

# A confirmed track has priority over a tentative one, and a visible track over a hidden one.
_VISIBLE_PRIORITY = 1.0
_HIDDEN_PRIORITY = 0.6
_TENTATIVE_PRIORITY = 0.01
# In box sizes from the predicted centre.
_MAX_UNCHANGED_OFFSET = 0.25


class Match(NamedTuple):
    """The track that a detection continues, and their appearance distance."""

    track: Track
    appearance_distance: float


def associate_detections(
    tracks: list[Track], image: Image, observations: list[Observation]
) -> dict[int, Match]:
    """Assign each detection to at most one track.

    Parameters
    ----------
    tracks : list of Track
        The tracks, predicted to the time of `image`.
    image : ndarray
        The current frame.
    observations : list of Observation
        One for each detection.

    Returns
    -------
    dict
        The matches by index into `observations`. Detections that continue no track are absent.
    """
    matches: dict[int, Match] = {}
    candidates = {
        index: observation
        for index, observation in enumerate(observations)
        if observation.is_confident or not _is_contested(observation, tracks)
    }
    remaining_tracks = []
    for track in tracks:
        index = _find_unchanged_detection(track, candidates)
        if index is None:
            remaining_tracks.append(track)
        else:
            matches[index] = Match(track, 0.0)
            del candidates[index]
    if remaining_tracks and candidates:
        matches |= _match_greedily(remaining_tracks, image, candidates)
    return matches


def _is_contested(observation: Observation, tracks: list[Track]) -> bool:
    """Test whether a detection touches the box of a track that is surer than its nearest one.

    Weak detections there would slide the nearest track, frame by frame, onto the other's head.
    """
    centre, size = observation.box.centre, observation.box.size
    neighbours = [
        track for track in tracks if track.is_confirmed and abs(track.box.centre - centre) < size
    ]
    if len(neighbours) < 2:
        return False
    nearest = min(neighbours, key=lambda track: abs(track.box.centre - centre))
    return any(
        track.is_recent and track.time_since_confident_s < nearest.time_since_confident_s
        for track in neighbours
    )


def _find_unchanged_detection(track: Track, candidates: dict[int, Observation]) -> int | None:
    """Handle the common case cheaply: the head is where predicted, and its pixels are the same."""
    if not (track.is_visible and track.is_confirmed):
        return None
    predicted = track.box
    max_offset = _MAX_UNCHANGED_OFFSET * predicted.size
    for index, observation in candidates.items():
        is_near = abs(observation.box.centre - predicted.centre) < max_offset
        if is_near and observation.appearance.is_unchanged_from(track.gallery.latest):
            return index
    return None


def _match_greedily(
    tracks: list[Track], image: Image, candidates: dict[int, Observation]
) -> dict[int, Match]:
    """Match the most similar pairs first, so that no good pair is split to form two poor ones."""
    pairs = []
    for track, (index, observation) in itertools.product(tracks, candidates.items()):
        gating_distance = track.compute_gating_distance(observation.box)
        if gating_distance >= 1:
            continue
        distance = track.compute_appearance_distance(image, observation.appearance)
        limit = track.compute_appearance_limit(observation, gating_distance)
        if distance < limit:
            similarity = _get_priority(track) * (2 - gating_distance - distance / limit)
            pairs.append((similarity, index, Match(track, distance)))

    matches: dict[int, Match] = {}
    matched_tracks = set()
    for _, index, match in sorted(pairs, key=itemgetter(0), reverse=True):
        if index not in matches and match.track not in matched_tracks:
            matches[index] = match
            matched_tracks.add(match.track)
    return matches


def _get_priority(track: Track) -> float:
    if not track.is_confirmed:
        return _TENTATIVE_PRIORITY
    return _VISIBLE_PRIORITY if track.is_visible else _HIDDEN_PRIORITY
