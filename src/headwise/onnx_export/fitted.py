"""`models.fitted.FittedModel` as ONNX operators, for models trained on network features."""

import math
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from headwise.errors import UsageError
from headwise.geometry import ANGLE_NAMES, BoxTransform
from headwise.models import layers, pose_range
from headwise.models.features import FeatureExtractor, NetworkFeatures
from headwise.models.fitted import LOG_ERROR, QUATERNION, Branch, FittedModel
from headwise.onnx_export import networks
from headwise.onnx_export.builder import Tensor, concatenate
from headwise.onnx_export.networks import PoseTensors, compute_hypot, compute_norms


def predict_fitted(model: FittedModel, image: Tensor, xywh: Tensor) -> PoseTensors:
    """Mirror `FittedModel.predict`.

    Raises
    ------
    UsageError
        If the model reads a descriptor, which standard operators cannot compute.
    """
    extractors = [_check_exportable(extractor) for extractor in model.features]
    features = [_extract_features(extractor, image, xywh) for extractor in extractors]
    columns = _run_branches(model.branches, features)

    if LOG_ERROR in columns:
        own_error = columns[LOG_ERROR].apply("Exp")
    else:
        own_error = 0 * xywh.take([0], 1).astype(np.float32)
    uncertainty = compute_hypot(own_error, model.error)
    if QUATERNION[0] in columns:
        xyzw = concatenate([columns[name] for name in QUATERNION], 1)
        angles = networks.convert_axes_to_angles(*networks.convert_quaternions_to_axes(xyzw))
        return PoseTensors(angles, uncertainty)

    missing_count = sum(name not in columns for name in ANGLE_NAMES)
    if missing_count or model.pose_range:
        face_boxes = _transform_boxes(xywh, model.box_style.invert())
        reference = networks.predict_network(model.reference_network, image, face_boxes)
        columns = dict(zip(ANGLE_NAMES, reference.angles.split_columns(3), strict=True)) | columns
        reference_error = reference.uncertainty * math.sqrt(missing_count / 3)
        uncertainty = compute_hypot(uncertainty, reference_error)
    angles = concatenate([columns[name] for name in ANGLE_NAMES], 1)
    poses = PoseTensors(_wrap_degrees(angles), uncertainty)
    if not model.pose_range:
        return poses
    default = networks.predict_network(model.default_model, image, face_boxes)
    return _blend_poses(model.pose_range, poses, default, reference)


def _blend_poses(
    bounds: pose_range.PoseRange, trained: PoseTensors, default: PoseTensors, reference: PoseTensors
) -> PoseTensors:
    """Mirror `PoseRange.compute_excess` and `PoseRange.blend_poses`."""
    coordinates = concatenate(reference, 1)
    if bounds.is_mirrored:
        coordinates = coordinates.maximum(
            coordinates * np.where(pose_range.MIRRORED_COLUMNS, -1, 1)
        )
    excess = coordinates - coordinates.maximum(bounds.lower).minimum(bounds.upper)
    weight = compute_norms(excess / bounds.ramp_widths).minimum(1)
    difference = _wrap_degrees(default.angles + bounds.offset - trained.angles)
    added_error = compute_hypot(
        weight * default.uncertainty.maximum(bounds.fallback_error),
        pose_range.UNCERTAINTY_SLOPE * compute_norms(excess),
    )
    angles = _wrap_degrees(trained.angles + weight * difference)
    return PoseTensors(angles, compute_hypot(trained.uncertainty, added_error))


def _wrap_degrees(degrees: Tensor) -> Tensor:
    return degrees - 360 * ((degrees + 180) / 360).apply("Floor")


def _check_exportable(extractor: FeatureExtractor) -> NetworkFeatures:
    if isinstance(extractor, NetworkFeatures):
        return extractor
    raise UsageError(
        f"the model uses the {extractor.serialize()['name']} descriptor, which cannot be exported; "
        "export default or accurate, or a model from `headwise train --method network`"
    )


def _extract_features(extractor: NetworkFeatures, image: Tensor, xywh: Tensor) -> Tensor:
    face_boxes = _transform_boxes(xywh, extractor.to_face_box)
    outputs, feature_maps = networks.run_network(extractor.network, image, face_boxes)
    return concatenate([feature_maps, networks.decode_poses(outputs).angles], 1)


def _transform_boxes(xywh: Tensor, transform: BoxTransform) -> Tensor:
    corners, sizes = xywh.take([0, 1], 1), xywh.take([2, 3], 1)
    centres = corners + sizes / 2 + sizes * transform[:2]
    new_sizes = sizes * transform[2:]
    return concatenate([centres - new_sizes / 2, new_sizes], 1)


def _run_branches(branches: list[Branch], features: list[Tensor]) -> dict[str, Tensor]:
    columns: dict[str, Tensor] = {}
    for branch in branches:
        rows = features[branch.features]
        for layer in branch.layers:
            rows = _apply_layer(layer, rows)
        outputs = (rows * branch.weight).split_columns(len(branch.outputs))
        for name, column in zip(branch.outputs, outputs, strict=True):
            columns[name] = columns[name] + column if name in columns else column
    for name in ANGLE_NAMES:
        if f"{name}_cos" in columns:
            sine, cosine = columns.pop(f"{name}_sin"), columns.pop(f"{name}_cos")
            degrees = networks.compute_atan2_degrees(sine, cosine)
            columns[name] = columns[name] + degrees if name in columns else degrees
    return columns


def _apply_layer(layer: layers.Layer, rows: Tensor) -> Tensor:
    match layer:
        case layers.Dense(weights, bias, rectified):
            segments = rows.reshape(0, len(weights), -1).apply("Transpose", perm=[1, 0, 2])
            outputs = (segments @ weights).apply("Transpose", perm=[1, 0, 2]).reshape(0, -1) + bias
            return outputs.apply("Relu") if rectified else outputs
        case layers.Rescale(mean, factor):
            return (rows - mean) * factor
        case layers.Sketch(signs):
            return (rows.reshape(0, *signs.shape) * signs).sum(axis=1).reshape(0, -1)
        case layers.PolynomialKernel(support, gamma, offset, degree):
            return (gamma * (rows @ support.T) + offset).apply("Pow", rows.promote(degree))
        case layers.RadialKernel(support, gamma):
            return (-gamma * _compute_squared_distances(rows, support)).apply("Exp")
        case layers.Nearest(centroids, values):
            distances = _compute_squared_distances(rows, centroids)
            return rows.promote(values).take(distances.apply("ArgMin", axis=1, keepdims=0))
        case _:
            assert_never(layer)


def _compute_squared_distances(rows: Tensor, others: NDArray[np.floating]) -> Tensor:
    return (rows * rows).sum(axis=1) + np.vecdot(others, others) - 2 * (rows @ others.T)
