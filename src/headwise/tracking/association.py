"""Assignment of a frame's detections to tracks."""

import itertools
import math
from operator import itemgetter
from typing import NamedTuple

from headwise.geometry.crops import Image
from headwise.tracking.observation import Observation
from headwise.tracking.track import Track


class Match(NamedTuple):
    """The track that a detection continues, and their appearance distance."""

    track: Track
    appearance_distance: float


def associate_detections(
    tracks: list[Track], image: Image, observations: list[Observation]
) -> dict[int, Match]:
    """Assign each detection to at most one track.

    The cheapest pairs are matched first, so that no good pair is split to form two poor ones. As in
    ByteTrack, confident detections precede the others. Confirmed tracks precede tentative
    ones, and visible tracks precede hidden ones, so that two ids never alternate on one head.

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
    pairs = []
    for track, (index, observation) in itertools.product(tracks, enumerate(observations)):
        cost, distance = track.compute_cost(image, observation)
        if cost < math.inf:
            priority = (
                not track.is_confirmed,
                not observation.is_confident,
                not track.is_visible,
                cost,
            )
            pairs.append((priority, index, Match(track, distance)))

    matches: dict[int, Match] = {}
    matched_tracks = set()
    for _, index, match in sorted(pairs, key=itemgetter(0)):
        if index not in matches and match.track not in matched_tracks:
            matches[index] = match
            matched_tracks.add(match.track)
    return matches
