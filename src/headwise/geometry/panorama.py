"""360-degree photos, whose left and right edges are adjacent."""

import numpy as np

from headwise.geometry.boxes import compute_box_centres, compute_iou
from headwise.geometry.crops import Image
from headwise.geometry.heads import Detections

# 45 degrees, so a head on the seam is whole if it spans less than 90.
_PADDING_FRACTION = 1 / 8
_SAME_HEAD_IOU = 0.3


def pad_panorama(image: Image) -> tuple[Image, int]:
    """Extend each side with the columns of the other, and return the width of that padding."""
    padding = max(round(image.shape[1] * _PADDING_FRACTION), 1)
    return np.hstack([image[:, -padding:], image, image[:, :padding]]), padding


def merge_seam_detections(
    detections: Detections, padded_shape: tuple[int, ...], padding: int
) -> Detections:
    """Keep one detection of each head in a padded panorama, preserving their order."""
    width = padded_shape[1] - 2 * padding
    centres = compute_box_centres(detections.xywh)[:, 0]
    edge_distances = np.minimum(centres, padded_shape[1] - centres)
    # In the outer half of the padding, a detection may be a fragment that overlaps no copy.
    is_kept = edge_distances > padding / 2
    shifted_xywh = detections.xywh + np.array([width, 0, 0, 0])
    left, right = np.nonzero(compute_iou(shifted_xywh, detections.xywh) > _SAME_HEAD_IOU)
    # Of two copies, the one that is further from the padded image's edges has more context.
    is_kept[np.where(edge_distances[left] < edge_distances[right], left, right)] = False
    return detections.take(is_kept)
