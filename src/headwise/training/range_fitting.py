"""Estimation of the range of poses in which a trained model applies."""

import numpy as np
from numpy.typing import NDArray

from headwise.evaluation.metrics import Errors, compute_errors
from headwise.geometry import wrap_degrees
from headwise.models.pose_range import MIRRORED_COLUMNS, PoseRange, compute_coordinates
from headwise.training.samples import TrainingSamples

_OUTLIER_FRACTION = 0.02
# In multiples of the span between the bounds. The last one excludes next to nothing.
_MARGINS = (-0.1, 0, 0.1, 0.25, 0.5, 1, 2, 100)
# Each bound may add the mean error of this many heads to the total validation error.
_TOLERANCE_IN_HEADS = 2
_RAMP_WIDTH_IN_SPANS = 0.25
_MIN_RAMP_WIDTHS = (5, 5, 20, 10)
# A blurred or small face stays in range: above this uncertainty, the network sees no face.
_MIN_UNCERTAINTY_BOUND = 25
# A smaller offset is more likely the bias of a few subjects than another zero pose.
_MIN_OFFSET_DEGREES = 10
_NEAR_ZERO_FRACTION = 0.3


def tune_pose_range(
    samples: TrainingSamples,
    estimated: NDArray[np.float64],
    train_masks: list[NDArray[np.bool_]],
    *,
    is_mirrored: bool,
) -> tuple[PoseRange, Errors]:
    """Fit the narrowest range that does not raise the validation error.

    The range must be wide where the network reads the images poorly, because it then misplaces
    heads that the trained model reads well.

    Parameters
    ----------
    samples : TrainingSamples
    estimated : ndarray, shape (n, 3)
        The trained model's out-of-fold angles for the original samples.
    train_masks : list of ndarray, shape (n,)
        Each fold's training heads.
    is_mirrored : bool
        Whether the model was also trained on the mirror images.

    Returns
    -------
    pose_range : PoseRange
    errors : Errors
        The validation errors with that range.
    """
    labels, default = samples.angles[samples.is_original], samples.default_poses
    trained = default._replace(angles=np.nan_to_num(estimated))
    coordinates = compute_coordinates(samples.network_poses, is_mirrored)

    def fit_range(mask: NDArray[np.bool_] | slice) -> PoseRange:
        return _fit_range(labels[mask], default.angles[mask], coordinates[mask], is_mirrored)

    fold_ranges = list(map(fit_range, train_masks))

    def validate_margins(margins: NDArray[np.float64]) -> Errors:
        blended = np.empty_like(labels)
        for train_mask, fold_range in zip(train_masks, fold_ranges, strict=True):
            widened = _widen_range(fold_range, margins)
            poses = widened.blend_poses(
                trained, default, widened.compute_excess(samples.network_poses)
            )
            blended[~train_mask] = poses.angles[~train_mask]
        return compute_errors(blended, labels)

    margins = np.full(coordinates.shape[1], _MARGINS[-1], np.float64)
    for column in range(len(margins)):
        max_error = validate_margins(margins).mean_mae * (1 + _TOLERANCE_IN_HEADS / len(labels))
        for margin in _MARGINS:
            margins[column] = margin
            errors = validate_margins(margins)
            if errors.mean_mae <= max_error:
                break
    return _widen_range(fit_range(slice(None)), margins), errors


def _fit_range(
    labels: NDArray[np.float64],
    default_angles: NDArray[np.float64],
    coordinates: NDArray[np.float64],
    is_mirrored: bool,
) -> PoseRange:
    lower, upper = np.quantile(coordinates, [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION], axis=0)
    ramp_widths = np.maximum(_RAMP_WIDTH_IN_SPANS * (upper - lower), _MIN_RAMP_WIDTHS)
    # An absolute angle's lowest quantile is never exactly 0, but so narrow a gap is only chance.
    lower[MIRRORED_COLUMNS & is_mirrored & (lower < ramp_widths)] = 0
    lower[-1], upper[-1] = 0, max(upper[-1], _MIN_UNCERTAINTY_BOUND)
    offset = np.array(list(map(_fit_zero_offset, labels.T, default_angles.T, strict=True)), float)
    fallback_error = compute_errors(default_angles + offset, labels).geodesic or 0
    return PoseRange(lower, upper, ramp_widths, is_mirrored, offset, fallback_error)


def _widen_range(pose_range: PoseRange, margins: NDArray[np.float64]) -> PoseRange:
    extension = margins * (pose_range.upper - pose_range.lower)
    # A lower bound of 0 is that of an absolute value.
    lower = np.where(pose_range.lower == 0, 0, pose_range.lower - extension)
    return pose_range._replace(lower=lower, upper=pose_range.upper + extension)


def _fit_zero_offset(labels: NDArray[np.float64], estimates: NDArray[np.float64]) -> float:
    """Return the labels' offset from the `estimates` at their zero, or 0 if that is not evident.

    Away from zero an offset cannot be told from a scale factor, which must not be extrapolated.
    """
    if not ((labels <= 0).any() and (labels >= 0).any()):
        return 0
    is_near_zero = np.abs(labels) <= np.nanquantile(np.abs(labels), _NEAR_ZERO_FRACTION)
    differences = (labels - estimates)[is_near_zero]
    offset = float(np.angle(np.exp(1j * np.radians(differences)).sum(), deg=True))
    deviation = np.abs(wrap_degrees(differences - offset)).mean()
    return offset if abs(offset) > max(_MIN_OFFSET_DEGREES, 2 * deviation) else 0
