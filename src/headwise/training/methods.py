"""The methods that `train` offers, each defined by its features and its fitting function."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import BoxTransform, CropSpec
from headwise.models.features import DescriptorFeatures, NetworkFeatures
from headwise.models.fitted import Branch
from headwise.models.layers import Sketch
from headwise.training.kernel_ridge import fit_kernel_ridge
from headwise.training.paper_methods import SVR_GRID, fit_slbif_centroids, fit_weighted_svr
from headwise.training.samples import FeatureSpec

RIDGE_METHODS = ("network", "lbif", "cwgdd")
"""The kernel ridge methods. The `combined` method is a weighted mean of them."""
PAPER_METHODS = ("cwgdd-svr", "slbif-nc")
METHODS = (*RIDGE_METHODS, "combined", *PAPER_METHODS)

# Descriptors are most accurate without background, on this fraction of a detector's box.
_INNER_FACE_SCALE = 0.8
_DETECTOR_BOX_ASPECT_RATIO = 0.8
# LBIF's 25,216 features are sketched to 3,152.
_LBIF_SKETCH_SHAPE = (8, 3152)

type FitFunction = Callable[
    [NDArray[np.float16], NDArray[np.intp], NDArray[np.float64], NDArray[np.int64]], list[Branch]
]
"""Takes all samples' features, the training indices, and all samples' angles and subjects."""


class Learner(NamedTuple):
    """One method, ready to be trained."""

    feature_spec: FeatureSpec
    fit: FitFunction


def create_learner(method: str, box_transform: BoxTransform, threads: int) -> Learner:
    """Create any of `METHODS` except "combined".

    `box_transform` maps a detector's boxes to the labels' boxes.
    """
    if method == "network":
        network = NetworkFeatures(box_transform.inverse(), threads=threads)
        return Learner(FeatureSpec(network, []), _fit_network_ridge)

    _, _, relative_width, relative_height = box_transform
    relative_size = max(_DETECTOR_BOX_ASPECT_RATIO * relative_width, relative_height)
    crop_scale = _INNER_FACE_SCALE / relative_size
    if method in ("cwgdd", "cwgdd-svr"):
        cwgdd = DescriptorFeatures("CWGDD", {"grid": SVR_GRID}, CropSpec(36, crop_scale), threads)
        fit = _fit_descriptor_ridge if method == "cwgdd" else fit_weighted_svr
        return Learner(FeatureSpec(cwgdd, []), fit)

    lbif = DescriptorFeatures("LBIF", {}, CropSpec(32, crop_scale), threads)
    if method == "slbif-nc":
        return Learner(FeatureSpec(lbif, []), _fit_slbif)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), _LBIF_SKETCH_SHAPE)
    return Learner(FeatureSpec(lbif, [Sketch(signs)]), _fit_descriptor_ridge)


# Adapters to `FitFunction` for the methods that do not use the subjects.


def _fit_network_ridge(
    features: np.ndarray, train_indices: np.ndarray, angles: np.ndarray, _: np.ndarray
) -> list[Branch]:
    return fit_kernel_ridge(features, train_indices, angles, has_network_angles=True)


def _fit_descriptor_ridge(
    features: np.ndarray, train_indices: np.ndarray, angles: np.ndarray, _: np.ndarray
) -> list[Branch]:
    return fit_kernel_ridge(features, train_indices, angles)


def _fit_slbif(
    features: np.ndarray, train_indices: np.ndarray, angles: np.ndarray, _: np.ndarray
) -> list[Branch]:
    return fit_slbif_centroids(features, train_indices, angles)
