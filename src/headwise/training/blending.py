"""Stacking of several methods, with one convex combination per angle."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from headwise.geometry import ANGLE_NAMES
from headwise.models.fitted import Branch

type BlendWeights = dict[str, NDArray[np.float64]]
"""For each method, its weights for yaw, pitch and roll."""


def fit_blend_weights(
    residuals: dict[str, NDArray[np.float64]], circular_angles: Collection[str] = ()
) -> BlendWeights:
    """Find the non-negative weights, summing to 1, that minimise each angle's squared error.

    `residuals` has each method's validation residuals (n, 3), which are NaN without a label. An
    angle in `circular_angles` uses only its best method, because a weighted mean of degrees is
    wrong across ±180.
    """
    method_count = len(residuals)
    # Shape (angles, samples, methods).
    stacked = np.transpose(list(residuals.values()))
    weights_by_angle = []
    for name, angle_residuals in zip(ANGLE_NAMES, stacked, strict=True):
        valid = angle_residuals[np.isfinite(angle_residuals).all(axis=1)]
        if name in circular_angles:
            weights = np.eye(method_count)[np.abs(valid).sum(axis=0).argmin()]
        else:
            # The residual is linear in the weights, so one extra equation for their sum excludes
            # the zero solution, and normalising afterwards enforces the constraint exactly.
            matrix = np.vstack([valid / (np.linalg.norm(valid) or 1), np.ones(method_count)])
            weights, _ = nnls(matrix, np.append(np.zeros(len(valid)), 1))
        weights_by_angle.append(weights / weights.sum())
    return dict(zip(residuals, np.transpose(weights_by_angle), strict=True))


def blend_branches(weights: BlendWeights, branches: dict[str, list[Branch]]) -> list[Branch]:
    """Merge the methods' branches into one model, whose features are in the order of `weights`."""
    blended = []
    for feature_index, (method, method_weights) in enumerate(weights.items()):
        weight_by_angle = dict(zip(ANGLE_NAMES, method_weights.tolist(), strict=True))
        for branch in branches[method]:
            # An output is named after its angle, with an optional suffix such as "_cos".
            output_weights = [weight_by_angle[name.partition("_")[0]] for name in branch.outputs]
            blended.append(branch._replace(features=feature_index, weight=output_weights))
    return blended
