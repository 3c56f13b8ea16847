"""Augmented crops of heads and negatives, with their labels transformed to match."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from recipes.data.pack import ANGLE_COLUMNS, BOX_COLUMNS
from recipes.training import degradation, occlusion
from recipes.training.batch_random import BatchRandom
from recipes.training.device import to_tensor
from recipes.training.image_store import (
    ImageStore,
    View,
    broadcast,
    make_pixel_grid,
    rotate_box_size,
)
from recipes.training.rotations import mirror_rotations, roll_rotations

# A head may be inverted if the cosine between its nose and the camera is below this.
_MAX_INVERTED_COSINE = -0.4
_HAIR_PROBABILITY = 0.06


class HeadLabels(NamedTuple):
    """Rows of the box table as tensors. `is_tight` marks images that show only the face."""

    image: Tensor
    box: Tensor
    rotation: Tensor
    is_head: Tensor
    is_tight: Tensor
    weight: Tensor
    tolerance: Tensor

    def select(self, index: Tensor) -> Self:
        return type(self)(*(column[index] for column in self))


class CropBatch(NamedTuple):
    """Crops from 0 to 255, their targets, and the `View.sign` of each."""

    crops: Tensor
    rotation: Tensor
    box: Tensor
    sign: Tensor
    is_misplaced: Tensor
    is_half_hidden: Tensor


def convert_labels(boxes: pd.DataFrame) -> HeadLabels:
    """Copy a box table, joined with its images' columns, to the device."""
    angles = np.nan_to_num(boxes[ANGLE_COLUMNS].to_numpy()) * [1, -1, 1]
    return HeadLabels(
        to_tensor(boxes.image, torch.int64),
        to_tensor(boxes[BOX_COLUMNS]),
        to_tensor(Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()),
        to_tensor(boxes.kind == "head", torch.bool),
        to_tensor(boxes.dataset == "fairface", torch.bool),
        to_tensor(boxes.weight.where(boxes.yaw.notna(), 0)),
        to_tensor(boxes.tolerance.fillna(1)),
    )


class CropSampler:
    """Cuts square crops of `size` pixels that span `scale` times a box's longer side.

    `augmentation` scales the probability of occlusion, extreme roll and misplaced boxes.
    """

    def __init__(self, store: ImageStore, size: int, scale: float, augmentation: float = 1) -> None:
        self._store, self._size, self._scale = store, size, scale
        self._augmentation = augmentation

    def cut_plain(self, labels: HeadLabels) -> Tensor:
        """Return the crops that inference would cut."""
        x, y, width, height = map(broadcast, labels.box.unbind(1))
        step = width.maximum(height) * (self._scale / self._size)
        view = View(x, y, step, torch.zeros_like(x), torch.ones_like(x))
        points = view.map_to_source(*make_pixel_grid(self._size))
        crops, margin = self._store.sample(labels.image, *points, step)
        return _fill_with_mean(crops, margin > 0) * 255

    def cut_augmented(
        self,
        labels: HeadLabels,
        clutter_image: Tensor,
        neighbours: HeadLabels,
        is_paired: bool = True,
    ) -> CropBatch:
        """Return augmented crops.

        `clutter_image` supplies backgrounds and obstacles, and `neighbours` the heads in front.
        With `is_paired`, the batch's two halves hold the same labels. The two crops of a head share
        their roll, lighting and occlusion, and differ in box jitter, mirroring and sensor noise.
        """
        count = len(labels.image)
        shared, separate = BatchRandom(count, is_paired), BatchRandom(count)
        centre_x, centre_y, width, height = map(broadcast, labels.box.unbind(1))
        head_size = width.maximum(height)
        sign = separate.draw_sign()
        angle = shared.draw_roll(0.08 * self._augmentation, 0.16 * self._augmentation**2) * sign
        # Users also pass tight crops, which are upright and have nothing round them.
        is_tight = broadcast(labels.is_tight)
        is_pasted = is_tight & shared.bernoulli(0.78)
        angle = angle * (is_pasted | ~is_tight)
        width, height = rotate_box_size(width, height, angle)

        # A misplaced box imitates another labelling style, or a head that has moved.
        is_misplaced = separate.bernoulli(0.07 * self._augmentation) & broadcast(labels.is_head)
        zoom = separate.log_uniform(0.6, 1.75).where(is_misplaced, separate.normal(0.085).exp())
        side = self._scale * width.maximum(height) * zoom
        shift_std = torch.where(is_misplaced, 0.13, 0.06) / self._scale
        rotation = mirror_rotations(labels.rotation, sign.flatten())
        rotation = roll_rotations(rotation, angle.flatten())
        # A box on the hair of a head in profile would otherwise be taken for a rear head.
        is_on_hair = separate.bernoulli(_HAIR_PROBABILITY) & broadcast(labels.is_head) & ~is_tight
        depth = separate.uniform(0.2, 0.6) * is_on_hair / self._scale
        shift_x, shift_y = (
            separate.normal(1) * shift_std - depth * broadcast(rotation[:, axis, 2])
            for axis in range(2)
        )
        view = View(centre_x, centre_y, side / self._size, angle, sign)
        u, v = make_pixel_grid(self._size)
        x, y = view.map_to_source(u - shift_x * self._size, v - shift_y * self._size)
        crops, margin = self._store.sample(labels.image, x, y, view.step)

        # Effects are placed in head sizes from the head's centre, so both crops see the same ones.
        x, y = (x - centre_x) / head_size, (y - centre_y) / head_size
        clutter = self._sample_clutter(clutter_image, x, y, shared)
        shared.apply(_paste_on_clutter, is_pasted, crops, clutter, margin / head_size, x, y)
        strength = self._augmentation
        shows_face = broadcast((labels.weight > 0) & (labels.rotation[:, 2, 2] > 0.4))
        on_face = crops, clutter, x, y, labels.rotation
        shared.apply(occlusion.add_sunglasses, 0.03 * strength * shows_face, *on_face)
        has_mask = shared.apply(occlusion.add_mask, 0.065 * strength**0.5 * shows_face, *on_face)
        shared.apply(occlusion.add_obstacle, 0.17 * strength, crops, clutter, x, y)
        shared.apply(
            self._paste_neighbour, 0.14 * strength**2, crops, neighbours.image, neighbours.box, x, y
        )
        # Most rear heads in the data have dark hair. Inverted, they resemble fair hair.
        may_invert = broadcast((labels.rotation[:, 2, 2] < _MAX_INVERTED_COSINE) | ~labels.is_head)
        shared.apply(lambda images, _: 1 - images, 0.14 * may_invert, crops)
        crops = degradation.vary_lighting(crops, 1.5 * x, 1.5 * y, shared)
        shared.apply(degradation.add_projector_dots, 0.025 * strength, crops)
        in_frame, is_halved = self._cut_by_frame(
            (u / self._size - shift_x) * sign * zoom,
            (v / self._size - shift_y) * zoom,
            is_pasted,
            shared,
        )
        crops = _fill_with_mean(crops, in_frame & (is_pasted | (margin > 0)))
        crops = self._degrade(crops, head_size, shared, separate)

        offset = torch.cat([shift_x, shift_y], dim=1) * self._scale
        log_size = (torch.cat([width, height], dim=1) * self._scale / side).log()
        return CropBatch(
            (crops.clamp(0, 1) * 255).round(),
            rotation,
            torch.cat([offset, log_size], dim=1).flatten(1),
            sign.flatten(),
            is_misplaced.flatten(),
            (has_mask | is_halved).flatten(),
        )

    def _sample_clutter(self, image: Tensor, x: Tensor, y: Tensor, random: BatchRandom) -> Tensor:
        span, angle = random.uniform(20, 100), random.normal(0.5)
        view = View(
            random.uniform(80, 180), random.uniform(80, 180), span, angle, random.draw_sign()
        )
        step = span * (self._scale / self._size)
        clutter, _ = self._store.sample(image, *view.map_to_source(x, y), step)
        return clutter.lerp(random.uniform() ** 1.5, random.uniform(-0.6, 1.1).clamp(0, 1))

    def _paste_neighbour(
        self, crops: Tensor, image: Tensor, box: Tensor, x: Tensor, y: Tensor, random: BatchRandom
    ) -> Tensor:
        """Put another person's head and shoulders in front, on heads and on negatives alike."""
        centre_x, centre_y, width, height = map(broadcast, box.unbind(1))
        offset_x, offset_y = occlusion.draw_neighbour_offset(random)
        zoom, size = random.uniform(0.85, 1.2), width.maximum(height)
        x, y = x / zoom - offset_x, y / zoom - offset_y
        step = size * (self._scale / self._size)
        pixels, margin = self._store.sample(image, centre_x + x * size, centre_y + y * size, step)
        inside = occlusion.measure_silhouette(
            x, y, random.uniform(0.48, 0.6), random.bernoulli(0.9)
        )
        opacity = (inside.minimum(margin / size) / random.uniform(0.03, 0.1)).clamp(0, 1)
        return crops.lerp(pixels, opacity)

    def _cut_by_frame(
        self, u: Tensor, v: Tensor, is_pasted: Tensor, random: BatchRandom
    ) -> tuple[Tensor, Tensor]:
        """Return the pixels inside an upright frame, and whether it cuts the head in half."""
        # The frame is a tight crop, or a close-up that leaves out the shoulders.
        extent = torch.where(random.bernoulli(0.5), 0.62, 1.1)
        left, right, top, bottom = (
            (0.36 + (extent - 0.36) * random.uniform()) / self._scale for _ in range(4)
        )
        inside = (u > -left) & (u < right) & (v > -top) & (v < bottom)
        is_framed = random.uniform() < torch.where(is_pasted, 0.35, 0.1)
        across = u.where(random.bernoulli(0.6), v) * random.draw_sign()
        is_halved = random.bernoulli(0.05 * self._augmentation**0.5)
        edge = random.uniform(-0.3, 0.06) / self._scale
        is_inside = (inside | ~is_framed) & ((across > edge) | ~is_halved)
        return is_inside, is_halved & (edge > -0.17 / self._scale)

    def _degrade(
        self, crops: Tensor, head_size: Tensor, shared: BatchRandom, separate: BatchRandom
    ) -> Tensor:
        """Resample to a small or blurred face, and add noise and compression at that resolution."""
        face_size = shared.log_uniform(12, 44)
        is_reduced = shared.bernoulli(0.4) & (1.4 * face_size < head_size)
        factor = (self._size / self._scale / face_size).clamp(min=1).where(is_reduced, 1.0)
        phase = separate.uniform(0, 0.5) * is_reduced
        aperture = (factor * shared.uniform(0.7, 1.3)).clamp(min=1).where(is_reduced, 1.0)
        is_blurred = shared.bernoulli(0.04 + 0.08 * self._augmentation) & ~is_reduced
        blur = is_blurred * (self._size / self._scale / 50)
        rows, columns = (
            degradation.make_downsampling_matrix(
                self._size, factor, phase, aperture + blur * shared.uniform(0, 6)
            )
            for _ in range(2)
        )
        crops = rows @ crops @ columns.mT
        degradation.add_sensor_effects(crops, shared)
        shared.apply(degradation.quantize_blocks, 0.2, crops)
        upsampling = degradation.make_upsampling_matrix(self._size, factor, phase)
        return upsampling @ crops @ upsampling.mT


def _paste_on_clutter(
    crops: Tensor, clutter: Tensor, margin: Tensor, x: Tensor, y: Tensor, random: BatchRandom
) -> Tensor:
    # Tight images are roll-aligned, so a straight outline would give the roll away.
    inside = margin.minimum(random.uniform(0.5, 0.72) - x.hypot(y))
    inside = inside - 0.02 * (1 + random.draw_field(x, y, 7))
    return clutter.lerp(crops, (0.5 + inside / random.uniform(0.02, 0.08)).clamp(0, 1))


def _fill_with_mean(crops: Tensor, is_inside: Tensor) -> Tensor:
    total = (crops * is_inside).sum(dim=(2, 3), keepdim=True)
    return crops.where(is_inside, total / is_inside.sum(dim=(2, 3), keepdim=True).clamp(min=1))
