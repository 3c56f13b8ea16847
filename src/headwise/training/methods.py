"""The methods that `train` offers, each defined by its features and its fitting function."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry import ANGLE_NAMES, BoxTransform, CropSpec
from headwise.models.features import DescriptorFeatures, NetworkFeatures
from headwise.models.fitted import Branch
from headwise.models.layers import Dense, Rows, Sketch
from headwise.training.paper_methods import SVR_GRID, fit_slbif_centroids, fit_weighted_svr
from headwise.training.ridge import fit_pca, fit_ridge
from headwise.training.samples import FeatureSpec

RIDGE_METHODS = ("network", "lbif", "cwgdd")
"""The ridge regression methods. The `combined` method is a weighted mean of them."""
PAPER_METHODS = ("cwgdd-svr", "slbif-nc")
METHODS = (*RIDGE_METHODS, "combined", *PAPER_METHODS)

# Descriptors are most accurate without background, on this fraction of a detector's box.
_INNER_FACE_SCALE = 0.8
_DETECTOR_BOX_ASPECT_RATIO = 0.8
# LBIF's 25,216 features are sketched to 3,152.
_LBIF_SKETCH_SHAPE = (8, 3152)

# The less linear in the angles a method's features are, the more random features it needs.
_RANDOM_FEATURE_COUNTS = {"network": 256, "lbif": 768, "cwgdd": 1536}

type FitFunction = Callable[
    [Rows, NDArray[np.intp], NDArray[np.float64], NDArray[np.int64]], list[Branch]
]
"""Takes all samples' features, the training indices, and all samples' angles and subjects."""


class Learner(NamedTuple):
    """One method, ready to be trained."""

    feature_spec: FeatureSpec
    fit: FitFunction
    fit_reduction: Callable[[Rows], Dense] | None = None
    """Fits, without labels, the layer that converts the features to the input of `fit`."""


def create_learner(method: str, box_transform: BoxTransform, threads: int) -> Learner:
    """Create any of `METHODS` except "combined".

    `box_transform` maps a detector's boxes to the labels' boxes.
    """
    if method == "network":
        network = NetworkFeatures(box_transform.invert(), threads=threads)
        return _create_ridge_learner(method, FeatureSpec(network, []))

    _, _, relative_width, relative_height = box_transform
    relative_size = max(_DETECTOR_BOX_ASPECT_RATIO * relative_width, relative_height)
    crop_scale = _INNER_FACE_SCALE / relative_size
    if method in ("cwgdd", "cwgdd-svr"):
        cwgdd = DescriptorFeatures("CWGDD", {"grid": SVR_GRID}, CropSpec(36, crop_scale), threads)
        if method == "cwgdd":
            return _create_ridge_learner(method, FeatureSpec(cwgdd, []))
        return Learner(FeatureSpec(cwgdd, []), fit_weighted_svr)

    lbif = DescriptorFeatures("LBIF", {}, CropSpec(32, crop_scale), threads)
    if method == "slbif-nc":
        return Learner(FeatureSpec(lbif, []), fit_slbif_centroids)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), _LBIF_SKETCH_SHAPE)
    return _create_ridge_learner(method, FeatureSpec(lbif, [Sketch(signs)]))


def _create_ridge_learner(method: str, feature_spec: FeatureSpec) -> Learner:
    angle_count = len(ANGLE_NAMES) if method == "network" else 0
    counts = angle_count, _RANDOM_FEATURE_COUNTS[method]
    return Learner(
        feature_spec,
        lambda features, indices, angles, _: fit_ridge(features, indices, angles, *counts),
        partial(fit_pca, angle_count=angle_count),
    )
