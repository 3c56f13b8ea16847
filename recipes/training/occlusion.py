"""Shapes that hide parts of a head. Coordinates are in head sizes from its box's centre."""

import torch
from torch import Tensor

from recipes.training.batch_random import BatchRandom

_EYE_HEIGHT, _EYE_DEPTH = -0.15, -0.18


def measure_silhouette(x: Tensor, y: Tensor, head_radius: Tensor, has_torso: Tensor) -> Tensor:
    """Return each point's distance inside the outline of an upright head, and of its shoulders."""
    head = head_radius - x.hypot((y + 0.08) / 1.2)
    torso = 1.15 - x.hypot((y - 2.1) / 1.45)
    return head.maximum(torso).where(has_torso, head)


def draw_neighbour_offset(random: BatchRandom) -> tuple[Tensor, Tensor]:
    """Draw the position of a head that partly hides another: beside it, or below it."""
    direction, distance = random.uniform(-2, 2), random.uniform(0.65, 1.2)
    return distance * direction.sin(), distance * direction.cos()


def add_sunglasses(
    crops: Tensor, clutter: Tensor, x: Tensor, y: Tensor, rotation: Tensor, random: BatchRandom
) -> Tensor:
    """Draw two dark lenses that reflect `clutter`."""
    radii = random.uniform(0.13, 0.17), random.uniform(0.08, 0.13)
    left, right = (
        _draw_on_head(x, y, rotation, (side, _EYE_HEIGHT, _EYE_DEPTH), *radii)
        for side in (-0.18, 0.18)
    )
    return crops.lerp(clutter * 0.2, left.maximum(right) * random.uniform(0.6, 1))


def add_mask(
    crops: Tensor, clutter: Tensor, x: Tensor, y: Tensor, rotation: Tensor, random: BatchRandom
) -> Tensor:
    """Draw a mask on the nose and mouth, or a veil that leaves only a slit for the eyes."""
    # A mask that always moved with the face would give the pitch away.
    centre = 0, 0.21 + random.normal(0.05), random.uniform(-0.25, 0.1)
    mask = _draw_on_head(
        x, y, rotation, centre, random.uniform(0.3, 0.46), random.uniform(0.18, 0.3)
    )
    slit_radii = random.uniform(0.28, 0.42), random.uniform(0.07, 0.14)
    slit = _draw_on_head(x, y, rotation, (0, _EYE_HEIGHT + 0.03, _EYE_DEPTH), *slit_radii)
    outline = measure_silhouette(x, y, random.uniform(0.55, 0.8), random.bernoulli(0.8))
    is_veil = random.bernoulli(0.25)
    opacity = ((20 * outline).clamp(0, 1) * (1 - slit)).where(is_veil, mask)
    shade = random.uniform(0.02, 0.9) ** torch.where(is_veil, 2, 1)
    return crops.lerp(shade + clutter * random.uniform(0, 0.2), opacity)


def add_obstacle(
    crops: Tensor, clutter: Tensor, x: Tensor, y: Tensor, random: BatchRandom
) -> Tensor:
    """Draw a small shape, such as a hand, or a large one below, such as a shoulder or a desk."""
    is_large = random.bernoulli(0.25)
    y_radius = random.uniform(0.6, 1.5).where(is_large, random.log_uniform(0.04, 0.35))
    centre_y = (y_radius + random.uniform(0.02, 0.4)).where(is_large, random.uniform(-0.55, 0.55))
    obstacle = _draw_superellipse(
        x - random.uniform(-0.5, 0.5),
        y - centre_y,
        random.uniform(0.8, 2.5).where(is_large, random.uniform(0.12, 0.55)),
        y_radius,
        random.normal(1) * torch.where(is_large, 0.2, 3),
    )
    skin = crops.mean(dim=(2, 3), keepdim=True) * random.uniform(0.8, 1.4)
    texture = (skin + 0.2 * (clutter - 0.5)).where(random.bernoulli(0.4), clutter)
    return crops.lerp(texture, obstacle)


def _draw_on_head(
    x: Tensor, y: Tensor, rotation: Tensor, point: tuple[float | Tensor, ...], *radii: Tensor
) -> Tensor:
    """Draw a superellipse at `point`, which is in the coordinates of a head with `rotation`."""
    rotation = rotation[..., None, None, None]
    roll = (-rotation[:, 0, 1]).atan2(rotation[:, 1, 1])
    centre = [sum(rotation[:, row, k] * point[k] for k in range(3)) for row in range(2)]
    return _draw_superellipse(x - centre[0], y - centre[1], radii[0], radii[1], roll)


def _draw_superellipse(
    x: Tensor, y: Tensor, x_radius: Tensor, y_radius: Tensor, angle: Tensor
) -> Tensor:
    """Return the opacity of a rounded rectangle about the origin, turned by `angle` radians."""
    along = (x * angle.cos() + y * angle.sin()) / x_radius
    across = (y * angle.cos() - x * angle.sin()) / y_radius
    return (5 * (1 - along.abs() ** 3 - across.abs() ** 3)).clamp(0, 1)
