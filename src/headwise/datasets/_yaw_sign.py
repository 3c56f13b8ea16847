"""A check on the sign of yaw, for databases whose documentation leaves it ambiguous."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headwise.datasets._labelled import LabelledHeads
from headwise.errors import InputError, MediaError
from headwise.estimator import Estimator
from headwise.geometry import mirror_angles
from headwise.io.images import read_image

_SAMPLE_SIZE = 8
# In this range of labelled yaw the direction is unambiguous and the face is detected reliably.
_MIN_LABELLED_YAW, _MAX_LABELLED_YAW = 25, 65
_MIN_ESTIMATED_YAW = 10
# Labels are negated automatically only if disagreements outnumber agreements by this many.
_MIN_VOTE_MARGIN = 3

_logger = logging.getLogger(__name__)


def resolve_yaw_sign(heads: LabelledHeads, flip_yaw: bool | None) -> LabelledHeads:
    """Compare the sign of the yaw labels with the default model's on a few images.

    Parameters
    ----------
    heads : LabelledHeads
    flip_yaw : bool or None
        Whether to negate the labels. None negates them, with a warning, if the images clearly
        contradict them.

    Returns
    -------
    LabelledHeads

    Raises
    ------
    InputError
        If most of the sampled images contradict the resulting labels.
    """
    flipped_heads = replace(heads, angles=mirror_angles(heads.angles))
    result = flipped_heads if flip_yaw else heads
    agrees = _compare_signs(result)
    agree_count, disagree_count = int(agrees.sum()), int((~agrees).sum())
    if not len(agrees):
        _logger.warning("%s: found no turned head to check the sign of yaw on", heads.name)
    if disagree_count <= agree_count:
        return result
    finding = (
        f"{heads.name}: the sign of yaw is contradicted by {disagree_count} of {len(agrees)} images"
    )
    if flip_yaw is None and disagree_count - agree_count >= _MIN_VOTE_MARGIN:
        _logger.warning("%s, so the labels are negated", finding)
        return flipped_heads
    raise InputError(f"{finding}; call its loader from Python with flip_yaw={not flip_yaw}")


def _compare_signs(heads: LabelledHeads) -> NDArray[np.bool_]:
    """Return whether the estimate agrees with the label, for each conclusive sampled image."""
    magnitudes = np.abs(heads.yaw)
    candidates = heads[(magnitudes >= _MIN_LABELLED_YAW) & (magnitudes <= _MAX_LABELLED_YAW)]
    sample = candidates[np.random.default_rng(0).permutation(len(candidates))[:_SAMPLE_SIZE]]
    estimates = np.array(_estimate_yaws(list(sample.paths)))
    return (estimates * sample.yaw > 0)[np.abs(estimates) >= _MIN_ESTIMATED_YAW]


def _estimate_yaws(paths: list[Path]) -> list[float]:
    """Return the yaw of the largest head in each image, or NaN."""
    estimator = Estimator()
    yaws = []
    for path in paths:
        try:
            heads = estimator.estimate(read_image(path))
        except MediaError:
            # The unreadable image is reported when it is used.
            yaws.append(np.nan)
        else:
            yaws.append(heads.largest().yaw[0] if len(heads) else np.nan)
    return yaws
