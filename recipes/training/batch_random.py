"""Random values for a batch, and weighted sampling."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from recipes.training.device import DEVICE, to_tensor


class BatchRandom:
    """Draws one value a sample, shaped ``(n, 1, 1, 1)``.

    With `is_paired`, the second half of the batch reuses the values of the first half.
    """

    def __init__(self, count: int, is_paired: bool = False) -> None:
        self._repeat_count = 2 if is_paired else 1
        self._shape = (count // self._repeat_count, 1, 1, 1)

    def apply(
        self,
        effect: Callable[..., Tensor],
        probability: float | Tensor,
        images: Tensor,
        *others: Tensor,
    ) -> Tensor:
        """Replace each of `images` in place, with its `probability`, and return which were.

        Only those are passed to ``effect(images, *others, random)``, which makes a rare effect
        cheap. Each of `others` has a row for every image, or one for all.
        """
        is_selected = self.bernoulli(probability)
        (index,) = is_selected.flatten().nonzero(as_tuple=True)
        if len(index):
            others = tuple(other[index] if len(other) > 1 else other for other in others)
            random = BatchRandom(len(index), self._repeat_count > 1)
            images[index] = effect(images[index], *others, random)
        return is_selected

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        values = torch.rand(self._shape, device=DEVICE).repeat(self._repeat_count, 1, 1, 1)
        return low + (high - low) * values

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, std: float) -> Tensor:
        return std * torch.randn(self._shape, device=DEVICE).repeat(self._repeat_count, 1, 1, 1)

    def bernoulli(self, probability: float | Tensor) -> Tensor:
        return self.uniform() < probability

    def draw_sign(self) -> Tensor:
        return torch.where(self.bernoulli(0.5), -1.0, 1.0)

    def draw_roll(self, wide_probability: float, full_probability: float) -> Tensor:
        """Draw radians: mostly near upright, at times up to 70 degrees, at times any angle."""
        angle = self.uniform(-1.2, 1.2).where(self.bernoulli(wide_probability), self.normal(0.17))
        return self.uniform(-math.pi, math.pi).where(self.bernoulli(full_probability), angle)

    def draw_field(self, x: Tensor, y: Tensor, frequency: float) -> Tensor:
        """Evaluate a smooth random function of unit variance at the points `x`, `y`."""
        first, second = (
            (x * self.normal(frequency) + y * self.normal(frequency) + self.uniform(0, 7)).sin()
            for _ in range(2)
        )
        return first + second


def combine_group_weights(
    groups: Iterable[tuple[ArrayLike, ArrayLike, float]], is_usable: ArrayLike
) -> NDArray[np.float64]:
    """Return each row's sampling weight.

    A group is a membership mask, relative weights, and the fraction of the draws that its usable
    members share.
    """
    weights = np.zeros(np.shape(is_usable))
    for is_member, relative_weight, fraction in groups:
        group_weights = np.where(np.logical_and(is_member, is_usable), relative_weight, 0)
        weights += fraction * group_weights / max(group_weights.sum(), 1e-9)
    return weights


def weigh_renders(boxes: pd.DataFrame) -> pd.Series:
    """Return relative sampling weights that favour the steep pitches, which photos lack."""
    return 1 + (boxes.pitch / 35) ** 2


class WeightedSampler:
    """Draws indices in proportion to `weights`."""

    def __init__(self, weights: ArrayLike) -> None:
        totals = np.asarray(weights, np.float64).cumsum()
        self._thresholds = to_tensor(totals / totals[-1], torch.float64)

    def draw(self, count: int) -> Tensor:
        values = torch.rand(count, device=DEVICE, dtype=torch.float64)
        return torch.searchsorted(self._thresholds, values, right=True)
