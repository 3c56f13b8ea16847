"""Muon for the hidden weight matrices, and Adam for the other parameters."""

from typing import Any

import torch
from torch import Tensor, nn

from recipes.training.device import IS_GPU

_MOMENTUM = 0.95
# The quintic Newton-Schulz iteration of Jordan et al., "Muon", 2024.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315


class Optimizer:
    """Updates `network`. Unlike `torch.optim.Muon`, it takes convolutions."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._weight_decay = weight_decay
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            is_hidden_matrix = parameter.ndim > 1 and not name.startswith("output")
            (matrices if is_hidden_matrix else others).append(parameter)
        self._matrices = matrices
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This gain matches Adam's typical update size, so that both share a learning rate.
            update = direction.reshape(matrix.shape).float() * (0.2 * max(direction.shape) ** 0.5)
            matrix.sub_(update.add_(matrix, alpha=self._weight_decay).mul_(learning_rate))
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._momenta = state["momenta"]
        self._adam.load_state_dict(state["adam"])


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-7)).to(torch.bfloat16 if IS_GPU else torch.float32)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = matrix.addmm(polynomial, matrix, beta=_LINEAR)
    return matrix
