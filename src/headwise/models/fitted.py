"""Models stored in a model file: feature extractors, followed by layers that output angles."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from headwise.errors import ModelError, UsageError, format_cause
from headwise.geometry import (
    ANGLE_NAMES,
    BoxTransform,
    Poses,
    angles_from_quaternions,
    parse_boxes,
    wrap_degrees,
)
from headwise.geometry.crops import Image
from headwise.models.ensemble import NetworkEnsemble
from headwise.models.features import (
    FeatureExtractor,
    NetworkFeatures,
    parse_box_transform,
    parse_features,
    serialize_box_transform,
)
from headwise.models.files import MODEL_SUFFIX, read_model_file, write_model_file
from headwise.models.layers import (
    SAMPLE_LAYERS,
    Layer,
    Rows,
    parse_layer,
    run_layers,
    serialize_layer,
)
from headwise.models.network import NetworkModel
from headwise.models.pose_range import PoseRange

QUATERNION = ["qx", "qy", "qz", "qw"]
LOG_ERROR = "log_error"
FACE_FEATURES_WARNING = (
    "The model contains feature vectors of the training faces, so protect the file as you protect "
    "their images. A model that is trained with the default method contains none."
)

# The fraction of the model's own error that varies from frame to frame.
_MEASUREMENT_FRACTION = 0.4


class Branch(NamedTuple):
    """A sequence of layers on one of a model's feature vectors."""

    features: int
    """The index of the input in `FittedModel.features`."""
    layers: list[Layer]
    outputs: list[str]
    """The name of each output column: one of `QUATERNION`, an angle, an angle with the suffix
    `_cos` or `_sin`, or `LOG_ERROR`, the logarithm of the expected error in degrees."""
    weight: float | list[float] = 1.0
    """The factor for all outputs, or one factor per output."""


def run_branches(
    branches: list[Branch], features: Sequence[Rows] | Mapping[int, Rows]
) -> dict[str, NDArray[np.float64]]:
    """Run `branches` and sum their weighted outputs by name.

    An angle's `_cos` and `_sin` columns are converted to degrees, and added to that angle.
    """
    columns: dict[str, Any] = {}
    for branch in branches:
        outputs = run_layers(branch.layers, features[branch.features]).astype(np.float64)
        for name, column in zip(branch.outputs, (outputs * branch.weight).T, strict=True):
            columns[name] = columns.get(name, 0) + column
    for name in ANGLE_NAMES:
        if f"{name}_cos" in columns:
            cosines, sines = columns.pop(f"{name}_cos"), columns.pop(f"{name}_sin")
            columns[name] = columns.get(name, 0) + np.degrees(np.arctan2(sines, cosines))
    return columns


@dataclass(eq=False)
class FittedModel:
    """A trained pose model. Angles that no branch outputs come from a pose network.

    Attributes
    ----------
    features : list of FeatureExtractor
        The feature extractors.
    branches : list of Branch
    box_style : BoxTransform
        The mapping from a detector's boxes to the boxes that the model was trained on.
    error : float
        The expected error in degrees, apart from any that the branches predict.
    training : dict
        A human-readable record of the training data, method and validation error.
    threads : int
        The maximum number of cores that a call uses.
    pose_range : PoseRange, optional
        Outside it, the model falls back to the installed default model.
    """

    features: list[FeatureExtractor]
    branches: list[Branch]
    box_style: BoxTransform
    error: float
    training: dict[str, Any]
    threads: int = 1
    pose_range: PoseRange | None = None

    def predict(self, image: Image, xywh: NDArray[np.float64]) -> Poses:
        """Estimate the pose in each box of `xywh` (n, 4), with `box_style` already applied."""
        features = {
            index: self.features[index].extract_features(self.features[index].crop(image, xywh))
            for index in {branch.features for branch in self.branches}
        }
        with _get_thread_pools().limit(limits=self.threads, user_api="blas"):
            columns = run_branches(self.branches, features)

        if LOG_ERROR in columns:
            predicted_error = np.exp(columns[LOG_ERROR])
            uncertainty = np.hypot(predicted_error, self.error)
            measurement_std = _MEASUREMENT_FRACTION * predicted_error
        else:
            uncertainty = np.full(len(xywh), self.error)
            measurement_std = _MEASUREMENT_FRACTION * uncertainty / 2
        if QUATERNION[0] in columns:
            quaternions = np.column_stack([columns[name] for name in QUATERNION])
            return Poses(angles_from_quaternions(quaternions), uncertainty, measurement_std)

        missing_count = sum(name not in columns for name in ANGLE_NAMES)
        if missing_count or self.pose_range:
            face_boxes = self.box_style.invert().apply(xywh)
            reference = self.reference_network.predict(image, face_boxes)
            columns = dict(zip(ANGLE_NAMES, reference.angles.T, strict=True)) | columns
            uncertainty = np.hypot(uncertainty, reference.uncertainty * (missing_count / 3) ** 0.5)
        angles = np.column_stack([columns[name] for name in ANGLE_NAMES])
        poses = Poses(wrap_degrees(angles), uncertainty, measurement_std)
        if self.pose_range and (excess := self.pose_range.compute_excess(reference)).any():
            default = self.default_model.predict(image, face_boxes)
            return self.pose_range.blend_poses(poses, default, excess)
        return poses

    @cached_property
    def default_model(self) -> NetworkEnsemble:
        """The installed default model, which is loaded on first use."""
        return NetworkEnsemble(self.threads)

    @cached_property
    def reference_network(self) -> NetworkModel:
        """The source of the angles that no branch outputs, and of the input of `pose_range`.

        It is the network that the model carries, if any, so that upgrades do not change them.
        """
        for extractor in self.features:
            if isinstance(extractor, NetworkFeatures):
                return extractor.network
        return self.default_model

    @property
    def has_face_features(self) -> bool:
        """Whether the model holds feature vectors of individual training faces."""
        return any(
            isinstance(layer, SAMPLE_LAYERS) for branch in self.branches for layer in branch.layers
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `Estimator(model=path)` opens.

        Parameters
        ----------
        path : path-like
            An existing file is replaced only if its suffix is `.headwise`.

        Raises
        ------
        InputError
            If `path` is an existing file with another suffix.
        MediaError
            If the file cannot be written.
        """
        if Path(path).suffix.lower() != MODEL_SUFFIX and Path(path).exists():
            raise UsageError(f"the file exists, and its suffix is not {MODEL_SUFFIX}", path=path)
        contents: dict[str, Any] = {
            "features": [extractor.serialize() for extractor in self.features],
            "branches": [_serialize_branch(branch) for branch in self.branches],
            "box_style": serialize_box_transform(self.box_style),
            "error": self.error,
            "training": self.training,
        }
        contents |= {"pose_range": self.pose_range._asdict()} if self.pose_range else {"format": 1}
        write_model_file(path, contents)

    @classmethod
    def load(cls, path: Path, threads: int = 1) -> FittedModel:
        """Read a model file, and run it once so that an inconsistent file fails immediately.

        Parameters
        ----------
        path : Path
        threads : int
            The maximum number of cores that a call uses.

        Returns
        -------
        FittedModel

        Raises
        ------
        ModelError
            If the file is unreadable or inconsistent, or needs a newer headwise.
        """
        contents = read_model_file(path)
        try:
            model = cls(
                features=[parse_features(entry, threads) for entry in contents["features"]],
                branches=[_parse_branch(entry) for entry in contents["branches"]],
                box_style=parse_box_transform(contents["box_style"]),
                error=float(contents["error"]),
                training=contents["training"],
                threads=threads,
                pose_range=PoseRange(**contents["pose_range"]) if contents["format"] > 1 else None,
            )
            model._validate_outputs()
        except ModelError as error:
            raise ModelError(error.reason, path=path) from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            reason = f"the model's contents are inconsistent ({format_cause(error)})"
            raise ModelError(reason, path=path) from error
        return model

    def _validate_outputs(self) -> None:
        outputs = {name for branch in self.branches for name in branch.outputs} - {LOG_ERROR}
        names = {name.removesuffix("_cos").removesuffix("_sin") for name in outputs}
        if not names or not (names <= set(ANGLE_NAMES) or names == set(QUATERNION)):
            raise ModelError(f"the outputs must be angles or a quaternion, got {sorted(names)}")
        image = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
        with np.errstate(all="raise", under="ignore"):
            box = self.box_style.apply(np.array([[8.0, 8, 48, 48]]))
            poses = self.predict(image, parse_boxes(box).xywh)
        if not np.isfinite(np.column_stack(poses)).all():
            raise ModelError("the model contains values that are not finite")


def _serialize_branch(branch: Branch) -> dict[str, Any]:
    return {
        "features": branch.features,
        "layers": [serialize_layer(layer) for layer in branch.layers],
        "outputs": branch.outputs,
        "weight": branch.weight,
    }


def _parse_branch(entry: dict[str, Any]) -> Branch:
    layers = [parse_layer(layer_entry) for layer_entry in entry["layers"]]
    return Branch(entry["features"], layers, entry["outputs"], entry["weight"])


@cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
