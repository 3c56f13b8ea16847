"""Lighting and sensor effects on images ``(n, 1, size, size)`` with values from 0 to 1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from recipes.training.batch_random import BatchRandom
from recipes.training.device import DEVICE


def vary_lighting(images: Tensor, x: Tensor, y: Tensor, random: BatchRandom) -> Tensor:
    """Apply gradients, hard shadows, gamma, overexposure and underexposure.

    `x` and `y` span about -1 to 1.
    """
    random.apply(_add_gradient, 0.3, images, x, y)
    random.apply(_add_shadow, 0.08, images, x, y)
    images = images.clamp_(1e-3, 1).log_().mul_(random.normal(0.27).exp()).exp_()
    is_overexposed = random.bernoulli(0.06)
    gain = random.log_uniform(1.2, 2.2).where(is_overexposed, (random.normal(0.15) - 0.04).exp())
    images = images.mul_(gain).add_(random.uniform(0, 0.15) * is_overexposed).clamp_(max=1)
    return images.mul_(random.uniform(0.1, 0.5).where(random.bernoulli(0.06), 1.0))


def _add_gradient(images: Tensor, x: Tensor, y: Tensor, random: BatchRandom) -> Tensor:
    return images * (random.draw_field(x, y, 1.5) * random.uniform(0, 0.35)).exp()


def _add_shadow(images: Tensor, x: Tensor, y: Tensor, random: BatchRandom) -> Tensor:
    shadow = (random.draw_field(x, y, 1.5) * random.uniform(2, 14)).sigmoid()
    return images * (1 - shadow * random.uniform(0, 0.6))


def add_projector_dots(images: Tensor, random: BatchRandom) -> Tensor:
    """Add the bright dots that a depth camera projects, sharp or blurred."""
    dots = (torch.rand_like(images) < random.log_uniform(0.01, 0.25)).float()
    dots = dots.lerp(2.5 * _blur(dots), random.uniform())
    reflectance = images.lerp(images.mean(dim=(2, 3), keepdim=True), random.uniform())
    lit = images * random.uniform(0.5, 1) + dots * reflectance * random.uniform(0.3, 2)
    return lit.clamp(max=1)


def defocus(images: Tensor, random: BatchRandom) -> Tensor:
    """Apply a box blur of a random width along each axis, as defocus and motion do."""
    one, width = torch.ones_like(random.uniform()), random.uniform(2, 5)
    rows, columns = (
        make_downsampling_matrix(images.shape[-1], one, 0 * one, width * random.uniform(0.5, 1))
        for _ in range(2)
    )
    return rows @ images @ columns.mT


def add_sensor_effects(images: Tensor, random: BatchRandom) -> None:
    """Blur or sharpen some of `images`, and add noise to some, in place."""
    random.apply(_vary_sharpness, 0.4, images)
    random.apply(_add_noise, 0.25, images)


def _vary_sharpness(images: Tensor, random: BatchRandom) -> Tensor:
    return images.lerp(_blur(images), random.uniform(-0.9, 0.9))


def _add_noise(images: Tensor, random: BatchRandom) -> Tensor:
    level = 0.25 * random.uniform(0.15, 1) ** 3 * images.std(dim=(2, 3), keepdim=True)
    return images.addcmul(torch.randn_like(images), level)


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
    return basis.T @ coefficients @ basis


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
    padded = functional.pad(images, (1, 1, 1, 1), "replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
