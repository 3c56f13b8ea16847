"""Label heads at any yaw from COCO's person keypoints.

A posterior over a grid of rotations combines the reprojection error of a rigid five-point head,
which keypoints the annotators could label at all, the order of the shoulders, and priors on pitch
and roll. Its mean is the label, and its spread is the loss's tolerance.
"""

import itertools
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from scipy.special import log_expit, softmax

from headwise.geometry import angles_from_quaternions, angles_to_quaternions

HEAD_POINTS = np.array(
    [(0, 0.01, -0.33), (0.18, -0.15, -0.18), (-0.18, -0.15, -0.18), (0.42, 0, 0.3), (-0.42, 0, 0.3)]
)
"""The nose, left eye, right eye, left ear and right ear, in box heights from the centre."""

# The direction in which each point faces, and the cosine to the camera at which it is hidden.
_NORMALS = np.array([(0, 0, -1), (0.45, 0, -0.89), (-0.45, 0, -0.89), (1, 0, 0), (-1, 0, 0)])
_HIDDEN_COSINES = np.array([-0.3, -0.1, -0.1, -0.2, -0.2])
_VISIBILITY_SLOPES = np.array([9, 9, 9, 4, 4])
_POINT_STDS = np.array([0.035, 0.025, 0.025, 0.07, 0.07])
_LEFT_SHOULDER, _RIGHT_SHOULDER = 5, 6
_HEAD_SIZE_LOG_STD = 0.35
_BOX_ASPECT = 0.76
_MAX_IMAGE_SIDE = 640
_LABEL_WEIGHT = 0.45


class HeadFit(NamedTuple):
    """A head's angles and their spread in degrees, and its box's centre and height in pixels."""

    angles: NDArray[np.float64]
    spread: float
    centre: NDArray[np.float64]
    height: float


def label_directory(directory: Path) -> pd.DataFrame:
    """Return rows in the format of `heads.csv.gz` for a directory of YOLO pose label files."""
    rows = []
    for path in sorted(directory.glob("*.txt")):
        people = np.loadtxt(path, ndmin=2)
        keypoints = people[:, 5:].reshape(-1, 17, 3)
        size = np.array([recover_image_side(keypoints[..., axis]) for axis in range(2)])
        image = {"dataset": "coco", "name": path.stem, "aspect": size[0] / size[1], "score": 0.0}
        for (x, y, width, height), points in zip(people[:, 1:5], keypoints, strict=True):
            fit = fit_head(points[:, :2] * size, points[:, 2] > 0)
            if fit is None:
                box = {"cx": x, "cy": y - height / 4, "w": width, "h": height / 2}
                rows.append(image | box | {"kind": "ignore"})
                continue
            values = [*fit.centre / size, *np.array([_BOX_ASPECT, 1]) * fit.height / size]
            names = ["cx", "cy", "w", "h", "yaw", "pitch", "roll"]
            head = dict(zip(names, [*values, *fit.angles], strict=True))
            loss = {"weight": _LABEL_WEIGHT, "tolerance": fit.spread}
            rows.append(image | head | loss | {"kind": "head", "pose_from": "keypoints"})
    return pd.DataFrame(rows)


def recover_image_side(coordinates: NDArray[np.float64]) -> int:
    """Return the longest side at which all normalised `coordinates` are whole pixels."""
    sides = np.arange(_MAX_IMAGE_SIDE, 0, -1)
    pixels = sides[:, None] * coordinates.ravel()
    return int(sides[np.argmax(np.abs(pixels - pixels.round()).max(axis=1) < 1e-3)])


def fit_head(points: NDArray[np.float64], is_labelled: NDArray[np.bool_]) -> HeadFit | None:
    """Fit a head to one person's 17 keypoints in pixels. Fewer than two head points give None."""
    on_head = is_labelled[: len(HEAD_POINTS)]
    if on_head.sum() < 2:
        return None
    matrices, log_prior = _create_rotation_grid()
    weights = _POINT_STDS[on_head] ** -2
    observed = points[: len(HEAD_POINTS)][on_head]
    observed_mean = np.average(observed, axis=0, weights=weights)
    model_mean = np.average(HEAD_POINTS[on_head], axis=0, weights=weights)
    observed, model = observed - observed_mean, HEAD_POINTS[on_head] - model_mean
    # The least-squares scale and residual follow from three second moments.
    projections = matrices[:, :2].reshape(-1, 6)
    correlation = projections @ (observed.T * weights @ model).ravel()
    covariance = np.kron(np.eye(2), model.T * weights @ model)
    model_energy = (projections @ covariance * projections).sum(axis=1)
    observed_energy = weights @ np.square(observed).sum(axis=1)
    scale = (correlation / (model_energy + 1e-6)).clip(min=0.5)
    residual = observed_energy / scale**2 - 2 * correlation / scale + model_energy
    log_posterior = log_prior - residual / 2

    visibility = _VISIBILITY_SLOPES * (-matrices[:, 2] @ _NORMALS.T - _HIDDEN_COSINES)
    log_posterior += log_expit(np.where(on_head, visibility, -visibility)).clip(min=-5).sum(axis=1)
    if is_labelled[[_LEFT_SHOULDER, _RIGHT_SHOULDER]].all():
        across = points[_LEFT_SHOULDER] - points[_RIGHT_SHOULDER]
        log_posterior += 1.5 * np.tanh(matrices[:, :2, 0] @ across / scale)
        # Shoulders are at most about two face heights apart.
        shortfall = np.log(np.maximum(np.hypot(*across) / 2 / scale, 1))
        log_posterior -= (shortfall / _HEAD_SIZE_LOG_STD) ** 2 / 2

    posterior = softmax(log_posterior)
    left, _, right = np.linalg.svd(np.tensordot(posterior, matrices, 1))
    mean = Rotation.from_matrix(left * [1, 1, np.linalg.det(left @ right)] @ right)
    cosines = (matrices.reshape(-1, 9) @ mean.as_matrix().ravel() - 1) / 2
    return HeadFit(
        angles_from_quaternions(mean.as_quat()),
        float(posterior @ np.degrees(np.arccos(cosines.clip(-1, 1)))),
        observed_mean - (posterior * scale @ projections).reshape(2, 3) @ model_mean,
        float(np.exp(posterior @ np.log(scale))),
    )


@cache
def _create_rotation_grid() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the candidate rotation matrices and their log prior."""
    axes = range(-180, 180, 6), range(-60, 61, 6), range(-64, 65, 8)
    angles = np.array(list(itertools.product(*axes)), np.float64)
    rotations = Rotation.from_quat(angles_to_quaternions(angles))
    log_prior = -np.abs(angles[:, 1] + 6) / 12 - np.abs(angles[:, 2]) / 9
    return rotations.as_matrix(), log_prior
