"""Muon for the hidden weight matrices, and AdamW for the other parameters."""

from typing import Any

import torch
from torch import Tensor, nn

from recipes.training.device import DEVICE, IS_GPU

_MOMENTUM = 0.95
# The quintic Newton-Schulz iteration of Jordan et al., "Muon", 2024.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315


class Optimizer:
    """Updates `network`. Unlike `torch.optim.Muon`, it takes convolutions and a CUDA graph.

    `learning_rate` is a device scalar that the caller fills. With `use_muon` off, as suits a
    pretrained transformer, AdamW updates every parameter.
    """

    def __init__(self, network: nn.Module, weight_decay: float, use_muon: bool) -> None:
        self.learning_rate = torch.zeros((), device=DEVICE)
        self._weight_decay = weight_decay
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            is_hidden_matrix = parameter.ndim > 1 and not name.startswith("output")
            (matrices if is_hidden_matrix else others).append(parameter)
        self._matrices = matrices if use_muon else []
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        groups: list[dict[str, Any]] = [{"params": others, "weight_decay": 0.0}]
        if not use_muon:
            groups.append({"params": matrices, "weight_decay": weight_decay})
        self._adam = torch.optim.AdamW(
            groups, self.learning_rate, (0.9, 0.99), fused=True, capturable=IS_GPU
        )

    @torch.no_grad()
    def step(self) -> None:
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This gain matches AdamW's typical update size, so that both share a learning rate.
            update = direction.reshape(matrix.shape).float() * (0.2 * max(direction.shape) ** 0.5)
            matrix.sub_(update.add_(matrix, alpha=self._weight_decay).mul_(self.learning_rate))
        self._adam.step()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._momenta = state["momenta"]
        self._adam.load_state_dict(state["adam"])
        for group in self._adam.param_groups:
            group["lr"] = self.learning_rate


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-7)).to(torch.bfloat16 if IS_GPU else torch.float32)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = matrix.addmm(polynomial, matrix, beta=_LINEAR)
    return matrix
