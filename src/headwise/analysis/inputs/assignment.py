"""Assign a recording's tracks to a known number of people, by time, position and appearance."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headwise.analysis.inputs.table import PoseTable
from headwise.analysis.inputs.tracks import read_views, select_view
from headwise.analysis.records import TrackSummary
from headwise.analysis.signals import BoolArray, FloatArray, group_indices
from headwise.errors import HeadwiseError
from headwise.geometry import ANGLE_NAMES, compute_box_centres

_VIEW_COUNT = 3
# Beyond this distance in face heights, two locations are simply different.
_MAX_DISTANCE = 2.0
_DISTANCE_PER_LOG_SIZE = 3.0
# A track that starts this soon after another ends is also compared with where that one ended.
_MAX_CONTINUATION_S = 2.0
_APPEARANCE_WEIGHT = 0.7
# A head whose angles vary less is probably a poster, and counts as this fraction of its time.
_MIN_ANGLE_STD, _STATIC_WEIGHT = 0.7, 0.01
# An assignment is doubtful above this distance, or above this fraction of the next best one.
_DOUBTFUL_DISTANCE, _DOUBTFUL_RATIO = 0.5, 0.6
# The distance of simultaneous tracks. Averaged over two clusters, it still exceeds every other.
_SIMULTANEOUS_DISTANCE = 1e12


def assign_tracks(
    table: PoseTable,
    source_index: int,
    tracks: list[TrackSummary],
    person_count: int,
    notices: list[str],
) -> list[TrackSummary]:
    """Name the tracks "person 1" and so on from left to right, and drop those that fit nobody.

    Tracks are clustered by average linkage, and those that share a frame never merge. If more than
    `person_count` clusters remain, the ones that are in view longest are kept.
    """
    from scipy.cluster import hierarchy  # It loads slowly.
    from scipy.spatial.distance import squareform

    if not tracks:
        return []
    source = table.source_names[source_index]
    is_simultaneous = _find_simultaneous_tracks(table, tracks)
    locations = np.array([_locate_track(table, track) for track in tracks])
    distances = _compute_position_distances(tracks, locations)
    if table.source_exists[source_index] and len(tracks) > person_count:
        try:
            appearance = _compute_appearance_distances(table, source_index, tracks, is_simultaneous)
            blended = distances + _APPEARANCE_WEIGHT * (appearance - distances)
            distances = np.where(np.isnan(appearance), distances, blended)
        except HeadwiseError as error:
            notices.append(f"tracks are assigned without their appearance: {error}")

    labels = np.arange(len(tracks))
    if len(tracks) > person_count:
        constrained = np.where(is_simultaneous, _SIMULTANEOUS_DISTANCE, distances)
        merges = hierarchy.linkage(squareform(constrained, checks=False), "average")
        for index, (*pair, distance, _) in enumerate(merges[: len(tracks) - person_count]):
            if distance < 1000:
                labels[np.isin(labels, pair)] = len(tracks) + index
    weights = np.array([_compute_weight(table, track) for track in tracks])
    clusters = sorted(group_indices(labels).values(), key=lambda members: -weights[members].sum())
    clusters = clusters[:person_count]
    clusters.sort(
        key=lambda members: np.average(locations[members, 0, 0], weights=weights[members])
    )

    assigned = [track._replace(person="", is_doubtful=True) for track in tracks]
    for number, members in enumerate(clusters, 1):
        for index in members:
            is_doubtful = False
            if index != members[weights[members].argmax()]:
                means = [
                    np.average(distances[index, others], weights=weights[others])
                    for others in (cluster[cluster != index] for cluster in clusters)
                ]
                own = means.pop(number - 1)
                is_doubtful = own > min([_DOUBTFUL_DISTANCE, *np.multiply(_DOUBTFUL_RATIO, means)])
            name = f"person {number}"
            assigned[index] = tracks[index]._replace(person=name, is_doubtful=bool(is_doubtful))
    notices += _describe_assignment(source, assigned, person_count)
    return assigned


def _describe_assignment(
    source: str, tracks: Sequence[TrackSummary], person_count: int
) -> list[str]:
    notices = []
    if len(tracks) < person_count:
        notices.append(
            f"{source}: person_count is {person_count}, but the track count is {len(tracks)}"
        )
    for is_dropped, outcome in (
        (False, "have a doubtful person"),
        (True, "fit nobody and are dropped"),
    ):
        ids = [
            str(track.track_id)
            for track in tracks
            if track.is_doubtful and (not track.person) == is_dropped
        ]
        if ids:
            listed = ", ".join(ids[:20]) + (", ..." if ids[20:] else "")
            notices.append(f"{source}: track ids {listed} {outcome}; check them in people.csv")
    return notices


def _find_simultaneous_tracks(table: PoseTable, tracks: Sequence[TrackSummary]) -> BoolArray:
    from scipy import sparse

    rows = np.concatenate([track.rows for track in tracks])
    _, frames = np.unique(table.columns.get_numbers("time_s")[rows], return_inverse=True)
    owners = np.repeat(np.arange(len(tracks)), [len(track.rows) for track in tracks])
    presence = sparse.csr_array((np.ones(len(rows)), (owners, frames)))
    return ((presence @ presence.T).toarray() > 0) & ~np.eye(len(tracks), dtype=bool)


def _locate_track(table: PoseTable, track: TrackSummary) -> FloatArray:
    """Return the median, first and last centre and face height. They are 1 without boxes."""
    xywh = table.get_boxes(track.rows)
    points = np.nan_to_num(np.column_stack([compute_box_centres(xywh), xywh[:, 3]]), nan=1)
    return np.array([np.median(points, axis=0), points[0], points[-1]])


def _compute_position_distances(
    tracks: Sequence[TrackSummary], locations: FloatArray
) -> FloatArray:
    """Return distances from 0, for the same seat or a continued path, to 1."""

    def compare_locations(first: FloatArray, second: FloatArray) -> FloatArray:
        (x, y, height), (other_x, other_y, other_height) = first.T[..., None], second.T
        shift = np.hypot(x - other_x, y - other_y) / np.sqrt(height * other_height)
        return np.hypot(shift, _DISTANCE_PER_LOG_SIZE * np.log(height / other_height))

    medians, firsts, lasts = locations.transpose(1, 0, 2)
    starts_s, ends_s = np.array([(track.start_s, track.end_s) for track in tracks]).T
    gaps_s = starts_s - ends_s[:, None]
    steps = np.where(
        (gaps_s > 0) & (gaps_s < _MAX_CONTINUATION_S), compare_locations(lasts, firsts), np.inf
    )
    distances = np.minimum.reduce([compare_locations(medians, medians), steps, steps.T])
    return np.minimum(distances / _MAX_DISTANCE, 1)


def _compute_appearance_distances(
    table: PoseTable, source_index: int, tracks: Sequence[TrackSummary], is_simultaneous: BoolArray
) -> FloatArray:
    """Return distances that are about 1 between different people, or NaN without a frame."""
    from scipy.spatial.distance import cdist

    from headwise.tracking.appearance import extract_descriptors

    owners, views = [], []
    for index, track in enumerate(tracks):
        for rows in np.array_split(track.rows, min(_VIEW_COUNT, len(track.rows))):
            owners.append(index)
            views.append(select_view(table.columns, rows))
    descriptors: dict[int, list[FloatArray]] = {}
    for index, frame in read_views(Path(table.sources[source_index]), views):
        (descriptor,) = extract_descriptors(frame, views[index].xywh[None])
        descriptors.setdefault(owners[index], []).append(descriptor)
    distances = np.full(is_simultaneous.shape, np.nan)
    if len(descriptors) > 1:
        medians = [np.median(samples, axis=0) for samples in descriptors.values()]
        distances[np.ix_([*descriptors], [*descriptors])] = cdist(medians, medians, "cityblock")
        # Tracks that share a frame are known to be different people.
        different = distances[is_simultaneous & np.isfinite(distances)]
        scale = np.median(different) if len(different) else np.nanmax(distances)
        distances /= max(scale, 1e-9)
    return distances.clip(max=2)


def _compute_weight(table: PoseTable, track: TrackSummary) -> float:
    angles = np.column_stack([table.columns.get_numbers(name)[track.rows] for name in ANGLE_NAMES])
    is_static = np.nan_to_num(angles).std(axis=0).max() < _MIN_ANGLE_STD
    return len(track.rows) * (_STATIC_WEIGHT if is_static else 1)
