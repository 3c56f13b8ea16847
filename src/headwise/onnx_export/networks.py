"""The pose networks as ONNX operators: the crop, the graph and the decoding."""

import math
from typing import NamedTuple

import numpy as np

from headwise.models import Network, NetworkEnsemble, ensemble, layout, releases
from headwise.models import network as constants
from headwise.models.base import LABEL_ERROR
from headwise.models.network import NetworkModel
from headwise.onnx_export.builder import Tensor, concatenate, where
from headwise.onnx_export.crops import crop_faces

_COLUMN_INDICES = np.arange(layout.POSE_OUTPUT_COUNT)


class PoseTensors(NamedTuple):
    """Angles ``(n, 3)`` and uncertainty ``(n, 1)`` in degrees, as float32."""

    angles: Tensor
    uncertainty: Tensor


def predict_network(model: NetworkModel, image: Tensor, xywh: Tensor) -> PoseTensors:
    """Mirror `NetworkModel.predict`."""
    outputs = _run_on_boxes(model, image, xywh)
    if model.corrects_boxes:
        outputs = _run_second_pass(model, image, xywh, outputs)
    return decode_poses(outputs)


def run_network(network: Network, image: Tensor, xywh: Tensor) -> tuple[Tensor, Tensor]:
    """Return the columns of `layout` and the flattened feature maps, from one pass."""
    results = image.graph.add_model(network.graph, crop_faces(image, xywh, network.crop))
    outputs = results["outputs"]
    if network.has_quaternion_layout:
        outputs = _convert_quaternion_outputs(outputs)
    return outputs, results["features"]


def decode_poses(outputs: Tensor) -> PoseTensors:
    """Mirror `models.network.decode_poses`."""
    rotation_columns = _COLUMN_INDICES[layout.ROTATION_COLUMNS]
    angles = convert_axes_to_angles(
        outputs.take(rotation_columns[:3], 1), outputs.take(rotation_columns[3:], 1)
    )
    own_error = outputs.take([layout.LOG_ERROR_COLUMN], 1).apply("Exp")
    head_logit = outputs.take([layout.HEAD_LOGIT_COLUMN], 1) + constants.HEAD_PRIOR_LOGIT
    error = own_error + constants.ERROR_WITHOUT_HEAD * (-1 * head_logit).apply("Sigmoid")
    cos_yaw, cos_pitch, _ = (angles * math.radians(1)).apply("Cos").split_columns(3)
    rear_fraction = (constants.REAR_ONSET - cos_yaw * cos_pitch).maximum(0).minimum(1)
    label_error = LABEL_ERROR + constants.REAR_LABEL_ERROR * rear_fraction
    return PoseTensors(angles, compute_hypot(error, label_error))


def convert_axes_to_angles(x_axes: Tensor, y_axes: Tensor) -> Tensor:
    """Convert a rotation matrix's first two columns, not yet orthonormal, to angles."""
    first, second = x_axes / compute_norms(x_axes), y_axes / compute_norms(y_axes)
    shift, reverse_shift = [1, 2, 0], [2, 0, 1]
    z_axes = first.take(shift, 1) * second.take(reverse_shift, 1)
    z_axes = z_axes - first.take(reverse_shift, 1) * second.take(shift, 1)
    z_x, z_y, z_z = z_axes.split_columns(3)
    bisector, difference = first + second, first - second
    bisector_y = bisector.take([1], 1) * compute_norms(difference)
    difference_y = difference.take([1], 1) * compute_norms(bisector)
    sines = concatenate([z_x, z_y, bisector_y + difference_y], 1)
    cosines = concatenate([z_z, compute_hypot(z_x, z_z), bisector_y - difference_y], 1)
    return compute_atan2_degrees(sines, cosines)


def convert_quaternions_to_axes(xyzw: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first two columns of each rotation matrix, scaled by the squared norm."""
    x, y, z, w = xyzw.split_columns(4)
    x_axes = [w * w + x * x - y * y - z * z, 2 * (x * y + z * w), 2 * (x * z - y * w)]
    y_axes = [2 * (x * y - z * w), w * w - x * x + y * y - z * z, 2 * (y * z + x * w)]
    return concatenate(x_axes, 1), concatenate(y_axes, 1)


def compute_atan2_degrees(y: Tensor, x: Tensor) -> Tensor:
    """Compute the angle of each point (x, y); ONNX has only the one-argument arctangent."""
    reference_angle = (y.apply("Abs") / x.apply("Abs").maximum(1e-30)).apply("Atan")
    degrees = reference_angle * math.degrees(1)
    degrees = where(x < 0, 180 - degrees, degrees)
    return where(y < 0, -1 * degrees, degrees)


def compute_hypot(first: Tensor, second: Tensor | float) -> Tensor:
    """Compute the root of the sum of squares."""
    return (first * first + second * second).apply("Sqrt")


def compute_norms(rows: Tensor) -> Tensor:
    """Compute each row's Euclidean norm, with shape ``(n, 1)``."""
    return (rows * rows).sum(axis=1).apply("Sqrt")


def _run_on_boxes(
    model: NetworkModel, image: Tensor, xywh: Tensor, quarter_turns: Tensor | None = None
) -> Tensor:
    """Mirror `run_on_boxes`, except that an ensemble runs both networks on every box."""
    if isinstance(model, NetworkEnsemble):
        face = _run_on_boxes(model.face_network, image, xywh, quarter_turns)
        head = _run_on_boxes(model.head_network, image, xywh, quarter_turns)
        weight = _apply_ramp(face.take([layout.HEAD_LOGIT_COLUMN], 1), *ensemble.LOGIT_RAMP)
        x, _, width, _ = xywh.split_columns(4)
        image_width = image.get_shape().take([1]).astype(np.float64)
        outside = ((-1 * x).maximum(x + width - image_width) / width).astype(np.float32)
        is_error_column = _COLUMN_INDICES == layout.LOG_ERROR_COLUMN
        truncation = _apply_ramp(outside, *ensemble.TRUNCATION_RAMP) @ is_error_column[None]
        return head + model.max_face_weight * weight * (face - head) + truncation
    assert isinstance(model, Network)
    if model.has_quaternion_layout:
        return run_network(model, image, xywh)[0]
    crops = crop_faces(image, xywh, model.crop)
    if quarter_turns is not None:
        crops = _turn_crops(crops, model.crop.size, quarter_turns)
    if not model.averages_mirror:
        return image.graph.add_model(model.graph, crops)["outputs"]
    mirrored_crops = crops.take(np.arange(model.crop.size)[::-1], 3)
    plain, mirrored = (
        image.graph.add_model(model.graph, batch)["outputs"] for batch in (crops, mirrored_crops)
    )
    return (plain + mirrored * layout.MIRROR_SIGNS) / 2


def _turn_crops(crops: Tensor, size: int, quarter_turns: Tensor) -> Tensor:
    """Turn each crop anticlockwise by its number of `quarter_turns`."""
    pixels = crops.astype(np.float32).reshape(-1, size * size)
    source_indices = np.rot90(np.arange(size * size).reshape(size, size)).ravel()
    for turn in range(3):
        pixels = where(quarter_turns > turn + 0.5, pixels.take(source_indices, 1), pixels)
    return pixels.reshape(-1, 1, size, size).astype(np.uint8)


def _get_down_axis(outputs: Tensor) -> list[Tensor]:
    return outputs.take(_COLUMN_INDICES[layout.ROTATION_COLUMNS][3:5], 1).split_columns(2)


def _count_quarter_turns(outputs: Tensor) -> Tensor:
    """Mirror `count_quarter_turns`."""
    down_x, down_y = _get_down_axis(outputs)
    is_lying = down_x.apply("Abs") > down_y.apply("Abs") + constants.MIN_ROLL_MARGIN
    is_inverted = down_y < -constants.MIN_ROLL_MARGIN
    return where(
        is_lying, 3 - 2 * (down_x < 0).astype(np.float32), 2 * is_inverted.astype(np.float32)
    )


def _turn_outputs_back(outputs: Tensor, quarter_turns: Tensor) -> Tensor:
    """Turn each row's rotation clockwise by its number of `quarter_turns`."""
    order, signs = layout.QUARTER_TURN_ORDER, layout.QUARTER_TURN_SIGNS
    for turn in range(3):
        outputs = where(quarter_turns > turn + 0.5, outputs.take(order, 1) * signs, outputs)
    return outputs


def _apply_ramp(
    values: Tensor, inputs: tuple[float, float], outputs: tuple[float, float]
) -> Tensor:
    fraction = ((values - inputs[0]) / (inputs[1] - inputs[0])).maximum(0).minimum(1)
    return outputs[0] + fraction * (outputs[1] - outputs[0])


def _run_second_pass(model: NetworkModel, image: Tensor, xywh: Tensor, outputs: Tensor) -> Tensor:
    """Blend a second pass into the rows whose box is misplaced or whose head is rolled."""
    corrections = outputs.take(_COLUMN_INDICES[layout.BOX_COLUMNS], 1).astype(np.float64)
    offsets, log_sizes = corrections.take([0, 1], 1), corrections.take([2, 3], 1)
    log_scale = _compute_row_maximum(log_sizes)
    is_far = _compute_row_maximum(offsets.apply("Abs")) > constants.MAX_BOX_OFFSET
    is_resized = log_scale.apply("Abs") > constants.MAX_BOX_LOG_SCALE
    is_head = outputs.take([layout.HEAD_LOGIT_COLUMN], 1) > -constants.HEAD_PRIOR_LOGIT
    quarter_turns = _count_quarter_turns(outputs)
    is_misplaced = is_head & (is_far | is_resized | (quarter_turns > 0.5))

    corners, sizes = xywh.take([0, 1], 1), xywh.take([2, 3], 1)
    # Both columns hold the side, because OpenCV 5.1 miscomputes a broadcast product here.
    box_size = sizes.maximum(sizes.take([1, 0], 1))
    corrected_sizes = box_size * log_sizes.apply("Exp")
    corrected_corners = corners + (sizes - corrected_sizes) / 2 + box_size * offsets
    corrected = concatenate([corrected_corners, corrected_sizes], 1)

    # The second pass needs at least one box, so it takes the first if none is misplaced.
    flags = is_misplaced.astype(np.float32).reshape(-1)
    pass_size = flags.sum(axis=0).maximum(1).astype(np.int64)
    indices = flags.find_largest(pass_size)
    turns = quarter_turns.take(indices)
    second_outputs = _run_on_boxes(model, image, corrected.take(indices), turns)
    second_outputs = _turn_outputs_back(second_outputs, turns)
    replaced = outputs.apply("ScatterND", indices.reshape(-1, 1), second_outputs)
    down_x, down_y = _get_down_axis(outputs)
    excess = (down_x.apply("Abs") - down_y.maximum(0)).maximum(-1 * down_y)
    weight = ((excess - constants.MIN_ROLL_MARGIN) / constants.ROLL_RAMP_WIDTH).minimum(1)
    weight = where(is_far | is_resized, 0 * weight + 1, weight)
    is_rotation_column = layout.ROTATION_COLUMNS.stop > _COLUMN_INDICES
    first_weights = (1 - weight) @ is_rotation_column[None]
    return where(is_misplaced, replaced + first_weights * (outputs - replaced), outputs)


def _compute_row_maximum(pairs: Tensor) -> Tensor:
    first, second = pairs.split_columns(2)
    return first.maximum(second)


def _convert_quaternion_outputs(outputs: Tensor) -> Tensor:
    """Mirror `releases.convert_quaternion_outputs`, except for the box, which is not used."""
    x_axes, y_axes = convert_quaternions_to_axes(outputs.take([0, 1, 2, 3], 1))
    weights = np.array(releases.QUATERNION_ERROR_WEIGHTS)[:, None]
    log_error = outputs.take([9, 10], 1) @ weights + releases.QUATERNION_ERROR_BIAS
    return concatenate([x_axes, y_axes, outputs.take([4, 5, 6, 7, 8], 1), log_error], 1)
