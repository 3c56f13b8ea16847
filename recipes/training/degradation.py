"""Lighting and sensor effects on images ``(n, 1, size, size)`` with values from 0 to 1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from recipes.training.batch_random import BatchRandom
from recipes.training.device import DEVICE


def vary_lighting(images: Tensor, x: Tensor, y: Tensor, random: BatchRandom) -> Tensor:
    """Apply gradients, hard shadows, gamma and exposure. `x` and `y` span about -1 to 1."""
    field = random.field(x, y, 1.5)
    gain = (field * random.uniform(0, 0.35) * random.bernoulli(0.3)).exp()
    shadow = (field * random.uniform(2, 14)).sigmoid() * random.uniform(0, 0.6)
    images = images * gain * (1 - shadow * random.bernoulli(0.08))
    images = images.clamp(1e-3, 1) ** random.normal(0.27).exp() * (random.normal(0.15) - 0.04).exp()
    return images.clamp(max=1) * random.uniform(0.1, 0.5).where(random.bernoulli(0.06), 1.0)


def invert_intensities(images: Tensor, is_allowed: Tensor, random: BatchRandom) -> Tensor:
    """Invert a few of the allowed images.

    Most rear heads in the data have dark hair. Inverted, they resemble fair hair on dark clothes.
    """
    return (1 - images).where(is_allowed & random.bernoulli(0.14), images)


def add_projector_dots(images: Tensor, random: BatchRandom, probability: float) -> Tensor:
    """Add the bright dots that a depth camera projects, sharp or blurred."""
    dots = (torch.rand_like(images) < random.log_uniform(0.01, 0.25)).float()
    dots = dots.lerp(2.5 * _blur(dots), random.uniform())
    reflectance = images.lerp(images.mean(dim=(2, 3), keepdim=True), random.uniform())
    lit = images * random.uniform(0.5, 1) + dots * reflectance * random.uniform(0.3, 2)
    return lit.clamp(max=1).where(random.bernoulli(probability), images)


def vary_sharpness(images: Tensor, random: BatchRandom) -> Tensor:
    """Blur or sharpen, as lenses and resampling filters do."""
    return images.lerp(_blur(images), random.uniform(-0.9, 0.9) * random.bernoulli(0.4))


def add_noise(images: Tensor, random: BatchRandom) -> Tensor:
    """Add Gaussian noise in proportion to each image's contrast."""
    level = 0.25 * random.uniform() ** 3 * random.bernoulli(0.3)
    return images + torch.randn_like(images) * level * images.std(dim=(2, 3), keepdim=True)


def quantize_blocks(images: Tensor, random: BatchRandom) -> Tensor:
    """Quantise the DCT of each 8x8 block, as JPEG does. Partial blocks at the edge are skipped."""
    size = images.shape[-1]
    index = torch.arange(size, device=DEVICE)
    frequency, block = index % 8, index // 8
    basis = ((frequency + 0.5) * frequency[:, None] * (math.pi / 8)).cos()
    basis = basis * torch.where(frequency[:, None] == 0, 8**-0.5, 0.5) * (block == block[:, None])
    is_whole = block < size // 8
    basis = basis.where(is_whole, (index == index[:, None]).float())
    quantum = (12 + 6 * (frequency + frequency[:, None])) / 255 * random.uniform(0.1, 1) ** 2
    coefficients = (basis @ images @ basis.T / quantum).round() * quantum
    return (basis.T @ coefficients @ basis).where(random.bernoulli(0.2), images)


def make_downsampling_matrix(size: int, factor: Tensor, phase: Tensor, width: Tensor) -> Tensor:
    """Return matrices that average `width` pixels round every `factor`-th position."""
    centres = torch.arange(size, device=DEVICE) + 0.5
    positions = ((centres[:, None] - phase) * factor).clamp(0.5, size - 0.5)
    weights = (0.5 + width / 2 - (positions - centres).abs()).clamp(0, 1)
    return weights / weights.sum(dim=-1, keepdim=True)


def make_upsampling_matrix(size: int, factor: Tensor, phase: Tensor) -> Tensor:
    """Return matrices that interpolate a downsampled image linearly back to `size`."""
    centres = torch.arange(size, device=DEVICE) + 0.5
    weights = (1 - (centres[:, None] / factor + phase - centres).abs()).clamp(min=0)
    return weights / weights.sum(dim=-1, keepdim=True)


def _blur(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
