"""The exported graph's inputs, outputs and metadata."""

import numpy as np
import onnx

import headwise
from headwise.errors import UsageError
from headwise.models import PoseModel
from headwise.models.fitted import FittedModel
from headwise.models.network import NetworkModel
from headwise.onnx_export.builder import GraphBuilder, Tensor, concatenate
from headwise.onnx_export.fitted import predict_fitted
from headwise.onnx_export.networks import PoseTensors, predict_network

_DESCRIPTION = """Head pose from face boxes.
image: uint8 (height, width), grey.
boxes: float32 (count, 4): left, top, width, height in pixels.
angles: (count, 3) yaw, pitch, roll in degrees. Positive yaw turns the nose to the image's left,
positive pitch turns it up, and positive roll is clockwise.
uncertainty: (count,) the expected rotation error in degrees."""


def build_graph(model: PoseModel) -> bytes:
    """Return a serialized ONNX model that computes `model.predict` with standard operators.

    Raises
    ------
    UsageError
        If `model` is neither a pose network nor trained on one's features.
    """
    builder = GraphBuilder()
    image = builder.add_input("image", np.uint8, ["height", "width"])
    boxes = builder.add_input("boxes", np.float32, ["count", 4])
    # Loops and networks need at least one row, so an empty input is padded with a unit box.
    box_count = boxes.get_shape().take([0])
    padded = concatenate([boxes, boxes.promote([[0, 0, 1, 1]])], 0).take_first(box_count.maximum(1))
    angles, uncertainty = _predict_poses(model, image, padded.astype(np.float64))
    graph = builder.build_model(
        {
            "angles": (angles.take_first(box_count), ["count", 3]),
            "uncertainty": (uncertainty.reshape(-1).take_first(box_count), ["count"]),
        }
    )
    graph.producer_name, graph.producer_version = "headwise", headwise.__version__
    graph.doc_string = _DESCRIPTION
    onnx.helper.set_model_props(
        graph,
        {f"box_style.{name}": repr(value) for name, value in model.box_style._asdict().items()},
    )
    onnx.checker.check_model(graph, full_check=True)
    return bytes(graph.SerializeToString())


def _predict_poses(model: PoseModel, image: Tensor, xywh: Tensor) -> PoseTensors:
    # Models do not translate themselves, so that estimation never depends on `onnx`.
    match model:
        case NetworkModel():
            return predict_network(model, image, xywh)
        case FittedModel():
            return predict_fitted(model, image, xywh)
        case _:
            raise UsageError(f"a model of type {type(model).__name__} cannot be exported")
