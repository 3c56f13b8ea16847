"""HOTA, IDF1 and id switches of a tracker's output against reference tracks."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from trackers.eval import compute_clear_metrics, compute_hota_metrics, compute_identity_metrics

from benchmarks.baseline import Metric
from headwise.geometry import compute_box_centres

OPTIONAL_ID = -1
"""The reference id of a box in which a head may be reported, but need not be."""
MIN_SIMILARITY = 0.5


class TrackedBoxes(NamedTuple):
    """The ids ``(n,)`` and boxes ``(n, 4)`` of one frame. `Heads` has the same attributes."""

    track_id: NDArray[np.int64]
    xywh: NDArray[np.float64]


class TrackingScores(NamedTuple):
    hota: float
    idf1: float
    id_switch_count: int

    def to_metrics(self, name: str) -> dict[str, Metric]:
        """Return the scores for the regression check, with `name` as the prefix of their keys."""
        return {
            f"{name}: HOTA": Metric(self.hota, True, 0.02),
            f"{name}: IDF1": Metric(self.idf1, True, 0.02),
            f"{name}: id switches": Metric(self.id_switch_count, False, 1),
        }


type Clip = Iterable[tuple[TrackedBoxes, TrackedBoxes]]
"""The reference and the tracker's output for each frame."""


def compute_similarity(
    reference_xywh: NDArray[np.float64], xywh: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return 1 minus the distances ``(n, m)`` between centres, in sizes of the reference box.

    Unlike intersection over union, this can compare face boxes with boxes round the whole head.
    """
    offsets = compute_box_centres(reference_xywh)[:, None] - compute_box_centres(xywh)
    sizes = reference_xywh[:, 2:].max(axis=1, keepdims=True)
    return np.maximum(1 - np.linalg.norm(offsets, axis=2) / sizes, 0)


def score_clips(clips: Sequence[Clip]) -> TrackingScores:
    """Score several clips as one sequence in which no two clips share an id."""
    reference_ids, output_ids, similarities = [], [], []
    for clip_index, clip in enumerate(clips):
        for reference, output in clip:
            similarity = compute_similarity(reference.xywh, output.xywh)
            is_required = reference.track_id != OPTIONAL_ID
            # As in MOTChallenge, an output that matches an optional box is not scored.
            is_close = similarity >= MIN_SIMILARITY
            gain = is_close * (similarity + is_required[:, None])
            rows, columns = linear_sum_assignment(gain, maximize=True)
            is_scored = np.ones(len(output.track_id), bool)
            is_scored[columns[is_close[rows, columns] & ~is_required[rows]]] = False
            reference_ids.append(reference.track_id[is_required] * len(clips) + clip_index)
            output_ids.append(output.track_id[is_scored] * len(clips) + clip_index)
            similarities.append(similarity[is_required][:, is_scored])
    frames = reference_ids, output_ids, similarities
    return TrackingScores(
        compute_hota_metrics(*frames)["HOTA"],
        compute_identity_metrics(*frames, MIN_SIMILARITY)["IDF1"],
        compute_clear_metrics(*frames, MIN_SIMILARITY)["IDSW"],
    )
