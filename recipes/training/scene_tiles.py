"""Augmented square tiles of scenes, with the boxes that fall in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from headwise.models.layout import MAX_HEAD_SIZE, MIN_HEAD_SIZE
from recipes.data.pack import BOX_COLUMNS
from recipes.training import degradation, occlusion
from recipes.training.batch_random import (
    BatchRandom,
    WeightedSampler,
    combine_group_weights,
    weigh_renders,
)
from recipes.training.device import to_tensor
from recipes.training.image_store import (
    ImageStore,
    View,
    broadcast,
    make_pixel_grid,
    rotate_box_size,
)

TILE_SIZE = 128
PADDING, HEAD, IGNORED = range(3)
"""The classes of `TileBatch.label`."""

_MAX_BOX_COUNT = 47
_HEAD_FRACTION = 0.66
_PASTE_PROBABILITY = 0.85
_MIN_PATCH_PIXELS = 32
_MAX_ENLARGEMENT = 2.2
# Pasting negatives too keeps a patch's outline from signalling a head.
_PASTED_NEGATIVE_FRACTION = 0.3


class TileBatch(NamedTuple):
    """Tiles from 0 to 255. The box fields are ``(n, k, 1, 1)``, in pixels from the centre."""

    tiles: Tensor
    x: Tensor
    y: Tensor
    width: Tensor
    height: Tensor
    label: Tensor


class TileSource:
    """Draws tiles from one split: round heads, round negative boxes, and at random."""

    def __init__(
        self,
        store: ImageStore,
        images: pd.DataFrame,
        boxes: pd.DataFrame,
        split: str,
        negative_fraction: float = 0,
        render_fraction: float = 0,
    ) -> None:
        self._paste_probability = _PASTE_PROBABILITY if split == "train" else 0
        self._store = store
        padded_boxes, is_complete = _pad_boxes(boxes, len(images))
        self._boxes = to_tensor(padded_boxes)

        scenes = images[images.dataset.isin(["coco", "scenes"])]
        anchors = pd.concat([boxes, scenes.assign(image=scenes.index, kind="scene")])
        is_usable = (anchors.split == split) & is_complete[anchors.image]
        size = anchors[["w", "h"]].max(axis=1)
        is_head = (anchors.kind == "head") & (size >= MIN_HEAD_SIZE)
        is_tight, is_render = anchors.dataset == "fairface", anchors.dataset == "render"
        is_in_scene, is_negative = is_head & ~is_tight & ~is_render, anchors.kind == "negative"
        groups = [
            (is_in_scene, size.clip(0, 30), 0.96 * _HEAD_FRACTION),
            (is_head & is_tight, 1, 0.04 * _HEAD_FRACTION),
            (is_negative, anchors.score, negative_fraction),
            (anchors.kind == "scene", 1, 1 - _HEAD_FRACTION - negative_fraction),
        ]
        self._rows = WeightedSampler(combine_group_weights(groups, is_usable))
        real_fraction = 1 - _PASTED_NEGATIVE_FRACTION - render_fraction
        patch_groups = [
            (is_in_scene & (size >= _MIN_PATCH_PIXELS), 1, 0.65 * real_fraction),
            (is_head & is_tight, 1, 0.35 * real_fraction),
            (is_head & is_render, weigh_renders(anchors), render_fraction),
            (is_negative, anchors.score, _PASTED_NEGATIVE_FRACTION),
        ]
        self._patch_rows = WeightedSampler(combine_group_weights(patch_groups, is_usable))
        self._anchor_images = to_tensor(anchors.image, torch.int64)
        self._anchors = to_tensor(np.nan_to_num(np.column_stack([anchors[BOX_COLUMNS], is_head])))

    def draw(self, count: int) -> TileBatch:
        rows, patch_rows = self._rows.draw(count), self._patch_rows.draw(count)
        return self._cut(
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
        tiles, boxes = self._paste_patch(tiles, boxes, view, anchor, patch_image, patch, random)
        random.apply(degradation.defocus, 0.08, tiles)
        tiles = degradation.vary_lighting(tiles, u / 64, v / 64, random)
        random.apply(degradation.add_projector_dots, 0.025, tiles)
        degradation.add_sensor_effects(tiles, random)
        tiles = tiles.clamp_(0, 1).mul_(255).round_()
        return TileBatch(tiles, *boxes.unbind())

    def _paste_patch(
        self,
        tiles: Tensor,
        boxes: Tensor,
        tile_view: View,
        anchor: Tensor,
        image: Tensor,
        patch: Tensor,
        random: BatchRandom,
    ) -> tuple[Tensor, Tensor]:
        """Paste a head or a negative on most tiles: in front of the anchor's head, or anywhere."""
        anchor_x, anchor_y, *anchor_sides, is_anchor_head = map(broadcast, anchor.unbind(1))
        anchor_size = torch.maximum(*anchor_sides)
        is_neighbour = (is_anchor_head > 0) & random.bernoulli(0.3)
        offset_x, offset_y = occlusion.draw_neighbour_offset(random)
        anchor_size = anchor_size * random.uniform(0.85, 1.2)
        neighbour_centre = tile_view.map_from_source(
            anchor_x + offset_x * anchor_size, anchor_y + offset_y * anchor_size
        )
        x, y = (
            position.where(is_neighbour, random.uniform(-0.45, 0.45) * TILE_SIZE)
            for position in neighbour_centre
        )
        size = (anchor_size / tile_view.step).where(
            is_neighbour, random.log_uniform(MIN_HEAD_SIZE + 2, 64)
        )
        angle = tile_view.angle.where(is_neighbour, random.draw_roll(0.1, 0.2))

        source_x, source_y, width, height, is_head = map(broadcast, patch.unbind(1))
        source_size = width.maximum(height)
        view = View(source_x, source_y, source_size / size, angle, random.draw_sign())
        in_sizes = view._replace(x=0 * x, y=0 * y, step=1 / size)
        # A patch's shoulders are optional, so that a head is also found without its body.
        has_torso = is_neighbour | random.bernoulli(0.5)
        radius = random.uniform(0.48, 0.6).where(is_neighbour, random.uniform(0.55, 1.1))

        def measure_patch(u: Tensor, v: Tensor) -> Tensor:
            return occlusion.measure_silhouette(
                *in_sizes.map_to_source(u - x, v - y), radius, has_torso
            )

        box_x, box_y, box_width, box_height, label = boxes.unbind()
        is_covered = (label != PADDING) & (measure_patch(box_x, box_y) > -0.05)
        is_on_head = (box_x - x).hypot(box_y - y) < 0.5 * (box_width.maximum(box_height) + size)
        is_free = ~(is_covered | (is_on_head & (label != PADDING))).any(dim=1, keepdim=True)
        is_pasted = (is_free | is_neighbour) & random.bernoulli(self._paste_probability)
        label = torch.where(is_covered & is_pasted, IGNORED, label)

        u, v = make_pixel_grid(TILE_SIZE)
        pixels, margin = self._store.sample(image, *view.map_to_source(u - x, v - y), view.step)
        inside = measure_patch(u, v).minimum(margin / source_size)
        opacity = (inside / random.uniform(0.02, 0.12)).clamp(0, 1) * is_pasted
        pasted_size = rotate_box_size(width / view.step, height / view.step, angle)
        pasted_box = torch.stack([x, y, *pasted_size, HEAD * is_head * is_pasted])
        boxes = torch.stack([box_x, box_y, box_width, box_height, label])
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
        angle = random.draw_roll(0.1, 0.27) * random.bernoulli(0.8)
        return View(centre[0], centre[1], step, angle, random.draw_sign())


def _pad_boxes(boxes: pd.DataFrame, image_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return every image's boxes and labels as one array, and which images' boxes all fit in it."""
    boxes = boxes[boxes.kind != "negative"]
    label = np.where(boxes.kind == "head", HEAD, IGNORED)
    slot = boxes.groupby("image").cumcount().to_numpy()
    fits = slot < _MAX_BOX_COUNT
    padded = np.zeros((image_count, _MAX_BOX_COUNT, 5), np.float32)
    padded[boxes.image[fits], slot[fits]] = np.column_stack([boxes[BOX_COLUMNS], label])[fits]
    return padded, ~np.isin(np.arange(image_count), boxes.image[~fits])
