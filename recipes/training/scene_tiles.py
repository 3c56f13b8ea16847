"""Augmented square tiles of scenes, with the boxes that fall in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from headwise.models.layout import MAX_HEAD_SIZE, MIN_HEAD_SIZE
from recipes.data.pack import BOX_COLUMNS
from recipes.training import degradation
from recipes.training.batch_random import BatchRandom, WeightedSampler, combine_group_weights
from recipes.training.device import compile_on_gpu, to_tensor
from recipes.training.image_store import (
    ImageStore,
    View,
    broadcast,
    make_pixel_grid,
    rotate_box_size,
)

TILE_SIZE = 128
PADDING, FACE, REAR, IGNORED = range(4)
"""The classes of `TileBatch.label`."""

_MAX_BOX_COUNT = 24
_MIN_REAR_YAW = 100
_MAX_ENLARGEMENT = 2.2
# Pasting negatives too keeps a patch's outline from signalling a face.
_PASTED_NEGATIVE_FRACTION = 0.3


class TileBatch(NamedTuple):
    """Tiles from 0 to 255. The box fields are ``(n, k, 1, 1)``, in pixels from the centre."""

    tiles: Tensor
    x: Tensor
    y: Tensor
    width: Tensor
    height: Tensor
    label: Tensor
    has_rear_labels: Tensor


class TileSource:
    """Draws tiles from one split: round heads, round negative boxes, and at random."""

    def __init__(
        self,
        store: ImageStore,
        images: pd.DataFrame,
        boxes: pd.DataFrame,
        split: str,
        head_fraction: float,
        negative_fraction: float,
        paste_probability: float = 0,
    ) -> None:
        self._paste_probability = paste_probability
        self._store = store
        padded_boxes, is_complete = _pad_boxes(boxes, len(images))
        self._boxes = to_tensor(padded_boxes)
        self._has_rear_labels = to_tensor(images.dataset == "coco", torch.bool)

        scenes = images[~images.dataset.str.startswith("fairface")]
        anchors = pd.concat([boxes, scenes.assign(image=scenes.index, kind="scene")])
        is_usable = (anchors.split == split) & is_complete[anchors.image]
        size = anchors[["w", "h"]].max(axis=1)
        is_head = (anchors.kind == "head") & (size >= MIN_HEAD_SIZE)
        is_tight = anchors.dataset == "fairface"
        groups = [
            (is_head & ~is_tight, size.clip(0, 30), 0.94 * head_fraction),
            (is_head & is_tight, 1, 0.06 * head_fraction),
            (anchors.kind == "negative", anchors.score, negative_fraction),
            (anchors.kind == "scene", 1, 1 - head_fraction - negative_fraction),
        ]
        self._rows = WeightedSampler(combine_group_weights(groups, is_usable))
        is_face = is_usable & is_head & (size >= 40) & (anchors.yaw.abs() < _MIN_REAR_YAW)
        is_negative = is_usable & (anchors.kind == "negative")
        negative_weight = _PASTED_NEGATIVE_FRACTION / max(is_negative.sum(), 1)
        face_weight = (1 - _PASTED_NEGATIVE_FRACTION) / max(is_face.sum(), 1)
        self._patch_rows = WeightedSampler(is_face * face_weight + is_negative * negative_weight)
        self._anchor_images = to_tensor(anchors.image, torch.int64)
        self._anchors = to_tensor(np.nan_to_num(np.column_stack([anchors[BOX_COLUMNS], is_head])))
        self._compiled_cut = compile_on_gpu(self._cut)

    def draw(self, count: int, is_compiled: bool = True) -> TileBatch:
        rows, patch_rows = self._rows.draw(count), self._patch_rows.draw(count)
        cut = self._compiled_cut if is_compiled else self._cut
        return cut(
            self._anchor_images[rows],
            self._anchors[rows],
            self._anchor_images[patch_rows],
            self._anchors[patch_rows],
        )

    def _cut(self, image: Tensor, anchor: Tensor, patch_image: Tensor, patch: Tensor) -> TileBatch:
        random = BatchRandom(len(image))
        view = self._choose_view(image, anchor, random)
        u, v = make_pixel_grid(TILE_SIZE)
        tiles, margin = self._store.sample(image, *view.map_to_source(u, v), view.step)
        x, y, width, height, label = self._boxes[image][..., None, None].unbind(2)
        x, y = view.map_from_source(x, y)
        width, height = rotate_box_size(width / view.step, height / view.step, view.angle)
        boxes = torch.stack([x, y, width, height, label])
        tiles = tiles.where(margin > 0, random.uniform() * random.bernoulli(0.5))
        tiles, boxes = self._paste_patch(tiles, boxes, patch_image, patch, random)
        tiles = degradation.vary_lighting(tiles, u / 64, v / 64, random)
        tiles = degradation.add_projector_dots(tiles, random, 0.025)
        tiles = degradation.add_noise(degradation.vary_sharpness(tiles, random), random)
        tiles = (tiles.clamp(0, 1) * 255).round()
        x, y, width, height, label = boxes.unbind()
        has_rear_labels = broadcast(self._has_rear_labels[image])
        return TileBatch(tiles, x, y, width, height, label, has_rear_labels)

    def _paste_patch(
        self, tiles: Tensor, boxes: Tensor, image: Tensor, patch: Tensor, random: BatchRandom
    ) -> tuple[Tensor, Tensor]:
        """Paste a face or a negative on most tiles, so that a face is found without its body."""
        source_x, source_y, width, height, is_face = map(broadcast, patch.unbind(1))
        size = random.log_uniform(MIN_HEAD_SIZE + 2, 56)
        x, y = (random.uniform(-0.42, 0.42) * TILE_SIZE for _ in range(2))
        step = width.maximum(height) / size
        view = View(source_x, source_y, step, random.roll(0.1, 0.25), random.sign())
        u, v = make_pixel_grid(TILE_SIZE)
        pixels, margin = self._store.sample(image, *view.map_to_source(u - x, v - y), step)
        inside = (margin / step).minimum(size * random.uniform(0.55, 1.3) - (u - x).hypot(v - y))
        box_x, box_y, box_width, box_height, label = boxes.unbind()
        clearance = (box_x - x).hypot(box_y - y) - 0.5 * box_width.maximum(box_height) - size
        is_free = ((clearance > 0) | (label == PADDING)).all(dim=1, keepdim=True)
        is_pasted = is_free & random.bernoulli(self._paste_probability)
        opacity = (inside / (size * random.uniform(0.02, 0.12))).clamp(0, 1) * is_pasted
        pasted_size = rotate_box_size(width / step, height / step, view.angle)
        pasted_box = torch.stack([x, y, *pasted_size, FACE * is_face * is_pasted])
        return tiles.lerp(pixels, opacity), torch.cat([boxes, pasted_box], dim=2)

    def _choose_view(self, image: Tensor, anchor: Tensor, random: BatchRandom) -> View:
        """Show the anchor box at a random trainable size. A zero size means no anchor."""
        x, y, width, height, _ = map(broadcast, anchor.unbind(1))
        size = width.maximum(height)
        has_anchor = size > 0
        max_size = (size * _MAX_ENLARGEMENT).clamp(MIN_HEAD_SIZE + 1, MAX_HEAD_SIZE)
        # Most tiles avoid the sizes at which the whole image would fill little of them.
        filling_size = size * 0.8 * TILE_SIZE / broadcast(self._store.extents[image].amax(dim=1))
        min_size = filling_size * torch.where(random.bernoulli(0.75), 1, 0.3)
        min_size = min_size.minimum(0.7 * max_size).clamp(min=MIN_HEAD_SIZE + 1)
        shown_size = min_size * (max_size / min_size) ** random.uniform()
        step = (size / shown_size).where(has_anchor, random.log_uniform(0.45, 2.0))
        centre = []
        for position, extent in zip((x, y), self._store.extents[image].unbind(1), strict=True):
            extent = broadcast(extent)
            offset = random.uniform(-0.45, 0.45) * TILE_SIZE * step
            position = (position + offset).where(has_anchor, extent * random.uniform())
            inset = (0.4 * TILE_SIZE * step).minimum(extent / 2)
            centre.append(position.clamp(inset, extent - inset))
        angle = random.roll(0.1, 0.27) * random.bernoulli(0.8)
        return View(centre[0], centre[1], step, angle, random.sign())


def _pad_boxes(boxes: pd.DataFrame, image_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every image's boxes and labels as one array, and which images' boxes all fit in it."""
    boxes = boxes[boxes.kind != "negative"]
    label = np.select(
        [boxes.kind != "head", boxes.yaw.abs() > _MIN_REAR_YAW], [IGNORED, REAR], FACE
    )
    slot = boxes.groupby("image").cumcount().to_numpy()
    fits = slot < _MAX_BOX_COUNT
    padded = np.zeros((image_count, _MAX_BOX_COUNT, 5), np.float32)
    padded[boxes.image[fits], slot[fits]] = np.column_stack([boxes[BOX_COLUMNS], label])[fits]
    return padded, ~np.isin(np.arange(image_count), boxes.image[~fits])
