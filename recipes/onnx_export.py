"""Export trained networks as INT8 ONNX graphs."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

from headwise.models.layout import CROP_SCALE_KEY, PATCH_SIZE
from recipes.training.networks import PoseNetwork, ProposalNetwork


def export_pose_network(network: PoseNetwork, crops: Iterable[Tensor]) -> onnx.ModelProto:
    """Quantise `network` with activation ranges from the batches of `crops`."""
    network = _copy_to_cpu(network)
    linear, norm, activation = network.hidden
    assert isinstance(linear, nn.Linear)
    assert isinstance(norm, nn.BatchNorm1d)
    # The exporter folds batch normalisation into convolutions only.
    network.hidden = nn.Sequential(nn.utils.fuse_linear_bn_eval(linear, norm), activation)
    batches = [batch.byte().cpu() for batch in crops]
    model = _quantize(network, "crops", ["outputs", "features"], [0], batches)
    helper.set_model_props(model, {CROP_SCALE_KEY: str(network.crop_scale)})
    return model


def export_proposal_network(network: ProposalNetwork, tiles: Iterable[Tensor]) -> onnx.ModelProto:
    """Quantise `network`, with an input of uint8 patches ``(n, h/4, 4, w/4, 4)``.

    The stem becomes a 1x1 convolution on each patch's pixels, which ONNX Runtime runs several times
    as fast as a one-channel convolution, and the pixels are never converted to floating point.
    """
    network = _copy_to_cpu(network)
    stem = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    stem.weight = nn.Parameter(stem.weight.flatten(1)[..., None, None])
    stem.stride = (1, 1)
    batches = [functional.pixel_unshuffle(batch.cpu(), PATCH_SIZE) for batch in tiles]
    model = _quantize(network, "pixels", ["maps"], [0, 2, 3], batches)

    graph = model.graph
    _replace_resizes(graph)
    quantize = next(node for node in graph.node if "pixels" in node.input)
    graph.node.remove(quantize)
    rearrangement = [
        helper.make_node("Transpose", ["patches"], ["grouped"], perm=[0, 1, 3, 2, 4]),
        helper.make_node("Reshape", ["grouped", "patch_shape"], ["flattened"]),
        helper.make_node("Transpose", ["flattened"], quantize.output, perm=[0, 3, 1, 2]),
    ]
    for index, node in enumerate(rearrangement):
        graph.node.insert(index, node)
    patch_shape = np.array([0, 0, 0, PATCH_SIZE**2])
    graph.initializer.append(numpy_helper.from_array(patch_shape, "patch_shape"))
    input_shape: list[str | int] = ["count", "rows", PATCH_SIZE, "columns", PATCH_SIZE]
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("patches", onnx.TensorProto.UINT8, input_shape)
    )
    return model


def _replace_resizes(graph: onnx.GraphProto) -> None:
    """Upsample by repeating whole pixels and rows, where `Resize` would copy each byte apart.

    ONNX Runtime runs the convolutions with channels last, so it removes the transpositions.
    """
    graph.initializer.append(numpy_helper.from_array(np.array([1, 2, 2, 1]), "upsampling"))
    for resize in [node for node in graph.node if node.op_type == "Resize"]:
        dequantize = next(node for node in graph.node if resize.input[0] in node.output)
        quantize = next(node for node in graph.node if resize.output[0] in node.input)
        small, wide, tall, shape, large_shape, large = (f"{resize.name}/{i}" for i in range(6))
        replacement = [
            helper.make_node("Transpose", dequantize.input[:1], [small], perm=[0, 2, 3, 1]),
            helper.make_node("Concat", [small, small], [wide], axis=3),
            helper.make_node("Concat", [wide, wide], [tall], axis=2),
            helper.make_node("Shape", [small], [shape]),
            helper.make_node("Mul", [shape, "upsampling"], [large_shape]),
            helper.make_node("Reshape", [tall, large_shape], [large]),
            helper.make_node("Transpose", [large], quantize.output, perm=[0, 3, 1, 2]),
        ]
        for index, node in enumerate(replacement, list(graph.node).index(quantize)):
            graph.node.insert(index, node)
        for node in (dequantize, resize, quantize):
            graph.node.remove(node)


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, input_name: str, batches: list[Tensor]) -> None:
        self._feeds = ({input_name: batch.contiguous().numpy()} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _copy_to_cpu[Network: nn.Module](network: Network) -> Network:
    network = copy.deepcopy(network).cpu().eval()
    for parameter in network.parameters():
        parameter.data = parameter.data.contiguous()
    return network


def _quantize(
    network: nn.Module,
    input_name: str,
    output_names: list[str],
    dynamic_axes: list[int],
    batches: list[Tensor],
) -> onnx.ModelProto:
    """Return the graph with INT8 layers, except for the output layer."""
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        path = Path(directory, "network.onnx")
        logging.disable(logging.WARNING)
        # The tracing exporter is deprecated, but the other one emits shape arithmetic.
        torch.onnx.export(
            network,
            (batches[0],),
            path,
            input_names=[input_name],
            output_names=output_names,
            dynamic_axes=dict.fromkeys([input_name, *output_names], dynamic_axes),
            opset_version=17,
            dynamo=False,
        )
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        output_nodes = [node.name for node in onnx.load(path).graph.node if "/output/" in node.name]
        exact_pixels = {"scale": np.array(1, np.float32), "zero_point": np.array(0, np.uint8)}
        overrides = {input_name: [exact_pixels]} if batches[0].is_floating_point() else {}
        quantization.quantize_static(
            path,
            path,
            _CalibrationReader(input_name, batches),
            op_types_to_quantize=["Conv", "Gemm", "Add", "Relu", "Resize", "Flatten"],
            per_channel=True,
            # With all 8 bits of the weights, sums saturate on processors without VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=output_nodes,
            extra_options={"CalibMovingAverage": True, "TensorQuantOverrides": overrides},
        )
        logging.disable(logging.NOTSET)
        return onnx.load(path)
