"""Load an exported INT8 graph into a network, so that training can continue from shipped files."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

# About where weight decay holds trained weights. Before a batch norm, it sets only the step size.
_WEIGHT_RMS = 0.05


@torch.no_grad()
def load_onnx_weights(network: nn.Module, path: Path, inputs: Tensor) -> None:
    """Give `network` the function of the graph at `path`, with batch norms fitted to `inputs`.

    `network` may have further residual blocks at the end of a stage, which stay the identity.
    """
    modules = list(network.eval().modules())
    layers = [module for module in modules if isinstance(module, nn.Conv2d | nn.Linear)]
    norms = [module for module in modules if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    remaining_layers = zip(layers, [*norms, None], strict=True)
    for weight, bias in _read(path):
        weight, bias = weight.to(inputs.device), bias.to(inputs.device)
        layer, norm = next(
            (layer, norm)
            for layer, norm in remaining_layers
            if layer.weight.flatten(1).shape == weight.flatten(1).shape
        )
        if norm is None:
            layer.load_state_dict({"weight": weight, "bias": bias})
            continue
        gain = (weight.flatten(1).square().mean(dim=1).sqrt() / _WEIGHT_RMS).clamp(min=1e-9)
        layer.weight.copy_((weight.flatten(1) / gain[:, None]).reshape(layer.weight.shape))
        activations = _capture_output(layer, network, inputs).transpose(0, 1).flatten(1)
        variance, mean = torch.var_mean(activations, dim=1)
        layer_bias = 0 if layer.bias is None else layer.bias
        statistics = {"running_mean": mean, "running_var": variance}
        affine = {
            "weight": gain * (variance + norm.eps).sqrt(),
            "bias": bias + gain * (mean - layer_bias),
        }
        norm.load_state_dict(statistics | affine, strict=False)


def _capture_output(layer: nn.Module, network: nn.Module, inputs: Tensor) -> Tensor:
    outputs: list[Tensor] = []
    with layer.register_forward_hook(lambda _layer, _inputs, output: outputs.append(output)):
        network(inputs)
    return outputs[0]


def _read(path: Path) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each layer's dequantised weight and bias."""
    graph = onnx.load(path).graph
    values = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor).astype("float32"))
        for tensor in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in values:
            # Weights are symmetric, with one scale for each output channel.
            integers, scale = values[node.input[0]], values[node.input[1]]
            values[node.output[0]] = integers * scale.view(-1, *[1] * (integers.ndim - 1))
        elif node.op_type in ("Conv", "Gemm"):
            yield values[node.input[1]], values[node.input[2]]
