"""Ridge regression on principal components, and on random nonlinear features of the leading ones.

Unlike a kernel machine, the result holds no feature vector of any training face.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd

from headwise.geometry import ANGLE_NAMES, wrap_degrees
from headwise.models.fitted import Branch
from headwise.models.layers import Dense, Rows
from headwise.training.targets import encode_angle, find_circular_angles

_COMPONENT_COUNT = 384
_MAX_PCA_SAMPLES = 2000
_MAX_LEADING_COMPONENTS = 24
# The leading components are stored. They must be too few to span the training faces, each of which
# has up to 8 samples.
_MIN_SAMPLES_PER_LEADING_COMPONENT = 32
# These two apply to features with a total variance of 1.
_RANDOM_FEATURE_GAIN = 6.0
_RIDGE_ALPHA = 1.0
# The network's angle is the baseline of a circular angle only if the labels follow it this closely.
# The RMS is sensitive to 180-degree flips, which the regression cannot correct.
_MAX_RMS_RESIDUAL_DEGREES = 20


class _LinearFit(NamedTuple):
    """One output's linear baseline, and what remains for the ridge regression to fit."""

    coefficients: NDArray[np.float64]
    """The weights of the network's angles, followed by the intercept."""
    residuals: NDArray[np.float64]
    """NaN for a sample without a label."""


def fit_pca(features: Rows, angle_count: int = 0) -> Dense:
    """Fit the layer that reduces `features` (n, d) to the input of `fit_ridge`.

    It outputs principal components, followed by the last `angle_count` features, unchanged. The
    input is scaled to a total variance of 1, of which those features, a network's angles, get half.
    """
    indices = np.random.default_rng(0).permutation(len(features))[:_MAX_PCA_SAMPLES]
    rows = features[indices].astype(np.float32)
    mean, feature_count = rows.mean(axis=0), rows.shape[1]
    groups = [
        group for group in np.split(rows.var(axis=0), [feature_count - angle_count]) if len(group)
    ]
    factors = np.concatenate(
        [np.full_like(group, (len(groups) * group.sum() or 1) ** -0.5) for group in groups]
    )
    *_, axes = randomized_svd((rows - mean) * factors, _COMPONENT_COUNT, n_iter=1, random_state=0)
    weights = (axes * factors).T
    identity = np.eye(feature_count, angle_count, angle_count - feature_count, np.float32)
    bias = np.append(-mean @ weights, np.zeros(angle_count, np.float32))
    return Dense(np.hstack([weights, identity])[None], bias)


def fit_ridge(
    features: Rows,
    train_indices: NDArray[np.intp],
    angles: NDArray[np.float64],
    angle_count: int = 0,
    random_feature_count: int = 1024,
) -> list[Branch]:
    """Fit a linear and a nonlinear branch, whose sum predicts each labelled angle.

    Parameters
    ----------
    features : ndarray, shape (n, d)
        The output of the layer from `fit_pca`.
    train_indices : ndarray
        The rows to train on.
    angles : ndarray, shape (n, 3)
        The labels, which are NaN where an angle is unknown.
    angle_count : {0, 3}
        How many of the last features are a pose network's angles. They usually need only a
        correction, so a linear regression on them is fitted first, and the rest fits its residuals.
    random_feature_count : int
    """
    components, network_angles = np.hsplit(
        features[train_indices], [features.shape[1] - angle_count]
    )
    baselines = _fit_linear_baselines(network_angles.astype(np.float64), angles, train_indices)
    coefficients = np.column_stack([fit.coefficients for fit in baselines.values()])
    residuals = np.column_stack([fit.residuals for fit in baselines.values()])

    reduction = _fit_leading_components(components)
    expansion = _create_random_features(len(reduction.bias), random_feature_count)
    inputs = np.hstack([components, expansion(reduction(components))])
    mean = inputs.mean(axis=0)
    weights = _solve_ridge(inputs - mean, residuals)
    linear_weights, output_weights = np.split(weights, [components.shape[1]])

    linear = Dense(
        np.vstack([linear_weights, coefficients[:-1]])[None], coefficients[-1] - mean @ weights
    )
    reduction = reduction._replace(
        weights=np.pad(reduction.weights, [(0, 0), (0, angle_count), (0, 0)])
    )
    output = Dense(output_weights[None], np.zeros(len(baselines)))
    return [
        Branch(0, [linear], list(baselines)),
        Branch(0, [reduction, expansion, output], list(baselines)),
    ]


def merge_layers(first: Dense, second: Dense) -> Dense:
    """Return the layer that equals two affine layers of one segment, applied in order."""
    weights = (first.weights @ second.weights).astype(np.float32)
    return Dense(weights, second(first.bias[None])[0].astype(np.float32))


def _fit_linear_baselines(
    network_angles: NDArray[np.float64],
    angles: NDArray[np.float64],
    train_indices: NDArray[np.intp],
) -> dict[str, _LinearFit]:
    """Fit each output's baseline. Without network angles (zero columns) it is the mean."""
    design_matrix = np.column_stack([network_angles, np.ones(len(train_indices))])
    circular_angles = find_circular_angles(angles)
    fits = {}
    for axis, name in enumerate(ANGLE_NAMES):
        if np.isnan(angles[:, axis]).all():
            continue
        labels, is_circular = angles[train_indices, axis], name in circular_angles
        if is_circular and (offset_fit := _fit_circular_offset(network_angles, labels, axis)):
            fits[name] = offset_fit
            continue
        for output_name, targets in encode_angle(name, labels, is_circular).items():
            is_labelled = np.isfinite(targets)
            coefficients = np.zeros(design_matrix.shape[1])
            if is_labelled.any():
                coefficients = linalg.lstsq(design_matrix[is_labelled], targets[is_labelled])[0]
            fits[output_name] = _LinearFit(coefficients, targets - design_matrix @ coefficients)
    return fits


def _fit_circular_offset(
    network_angles: NDArray[np.float64], labels: NDArray[np.float64], axis: int
) -> _LinearFit | None:
    """Fit `label = network angle + offset`, modulo 360, or return None if it fits poorly.

    A slope of exactly 1 keeps the prediction continuous where the network's angle wraps.
    """
    if not network_angles.size or np.isnan(labels).all():
        return None
    differences = labels - network_angles[:, axis]
    offset = np.angle(np.nansum(np.exp(1j * np.radians(differences))), deg=True)
    residuals = wrap_degrees(differences - offset)
    if np.sqrt(np.nanmean(residuals**2)) > _MAX_RMS_RESIDUAL_DEGREES:
        return None
    return _LinearFit(np.append(np.eye(len(ANGLE_NAMES))[axis], offset), residuals)


def _fit_leading_components(rows: Rows) -> Dense:
    """Fit a projection on the first principal axes of `rows`, with a total variance of 1."""
    count = min(max(len(rows) // _MIN_SAMPLES_PER_LEADING_COMPONENT, 2), _MAX_LEADING_COMPONENTS)
    mean = rows.mean(axis=0)
    variances, axes = np.linalg.eigh((rows - mean).T @ (rows - mean) / len(rows))
    weights = axes[:, -count:] / np.sqrt(variances[-count:].sum() or 1)
    return Dense(weights[None], -mean @ weights)


def _create_random_features(input_count: int, output_count: int) -> Dense:
    rng = np.random.default_rng(0)
    scale = _RANDOM_FEATURE_GAIN / output_count**0.5
    weights = scale * rng.standard_normal((1, input_count, output_count), np.float32)
    bias = scale * rng.standard_normal(output_count, np.float32)
    return Dense(weights, bias, rectified=True)


def _solve_ridge(inputs: Rows, targets: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the weights (inputs, outputs). Outputs with the same labelled rows share a solve."""
    weights = np.zeros((inputs.shape[1], targets.shape[1]))
    is_labelled = np.isfinite(targets)
    for mask in {column.tobytes(): column for column in is_labelled.T}.values():
        columns = (mask == is_labelled.T).all(axis=1)
        # In a fold, an angle may have no label.
        if mask.any():
            labels = targets[mask][:, columns]
            solution = ridge_regression(inputs[mask], labels, _RIDGE_ALPHA, solver="cholesky")
            weights[:, columns] = np.atleast_2d(solution).T
    return weights
