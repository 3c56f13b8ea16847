"""Batched rotation matrices in headwise's convention."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def decode_rotations(columns: Tensor) -> Tensor:
    """Turn two columns ``(n, 6)`` into the nearest matrices ``(n, 3, 3)``, favouring neither."""
    first, second = functional.normalize(columns.unflatten(1, (2, 3)), dim=2, eps=1e-4).unbind(1)
    bisector = functional.normalize(first + second, eps=1e-4)
    difference = functional.normalize(first - second, eps=1e-4)
    x_axis, y_axis = (bisector + difference) * 0.5**0.5, (bisector - difference) * 0.5**0.5
    return torch.stack([x_axis, y_axis, torch.linalg.cross(x_axis, y_axis)], dim=2)


def encode_rotations(rotations: Tensor) -> Tensor:
    """Return the first two columns of each matrix as ``(n, 6)``."""
    return rotations[:, :, :2].mT.flatten(1)


def roll_rotations(rotations: Tensor, radians: Tensor) -> Tensor:
    """Return the rotations as seen after the image is turned clockwise by `radians` ``(n,)``."""
    cos, sin = radians.cos()[:, None], radians.sin()[:, None]
    x_row, y_row, z_row = rotations.unbind(1)
    return torch.stack([cos * x_row - sin * y_row, sin * x_row + cos * y_row, z_row], dim=1)


def mirror_rotations(rotations: Tensor, sign: Tensor) -> Tensor:
    """Return the rotations as seen after the image is mirrored, where `sign` ``(n,)`` is -1."""
    axes = torch.stack([sign, sign.abs(), sign.abs()], dim=1)
    return rotations * axes[:, :, None] * axes[:, None, :]


def compute_chord_degrees(first: Tensor, second: Tensor) -> Tensor:
    """Return the chordal distance, which is within 1% of the angle up to 28 degrees."""
    squared = (first - second).square().sum(dim=(1, 2)) / 2 * math.degrees(1) ** 2
    return (squared + 0.01).sqrt()


def compute_geodesic_degrees(first: Tensor, second: Tensor) -> Tensor:
    """Return the angle of the rotation between two matrices."""
    return (((first * second).sum(dim=(1, 2)) - 1) / 2).clamp(-1, 1).acos().rad2deg()
