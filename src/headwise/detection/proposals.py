"""The default detector's first stage: a small convolutional network on an image pyramid."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.detection.pyramid import Pyramid, Strip
from headwise.geometry import CropSpec, compute_box_centres, create_boxes, crop_faces
from headwise.geometry.crops import Image
from headwise.geometry.region import Region
from headwise.models import layout
from headwise.models.sessions import WEIGHTS, open_session

# Few proposals below the first threshold are accepted, and each one costs an evaluation. A small
# level has few proposals, so it can afford the second threshold, which admits more lying faces.
_MIN_LOGIT, _SMALL_LEVEL_MIN_LOGIT = -0.25, -0.8
_SMALL_LEVEL_PIXELS = 40_000
_MAX_IOU = 0.4
# Verification moves a box by up to about this many box sizes.
_REGION_SLACK = 0.3
_MAX_PEAKS_PER_STRIP = 1000
_PEAK_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
# Shows a head 24 pixels high, with room to have moved by one and a half times that.
_SURROUNDINGS = CropSpec(size=96, scale=4)


class Proposals(NamedTuple):
    """Boxes ``(n, 4)`` that may hold a head, and the first stage's log odds ``(n,)`` for each."""

    xywh: NDArray[np.float64]
    logit: NDArray[np.float64]


class ProposalNetwork:
    """Proposes head boxes with high recall, and leaves false positives to the second stage."""

    def __init__(self, graph: Path = WEIGHTS / "detector.onnx", threads: int = 1) -> None:
        self._session = open_session(graph, threads, many_shapes=True)

    def propose_in_strips(
        self, image: Image, strips: Iterable[Strip], region: Region | None = None
    ) -> Proposals:
        """Propose boxes in these pyramid strips, and only around `region`, by descending logit."""
        pyramid = Pyramid(image)
        all_peaks = []
        for strip in strips:
            pixels, origin = pyramid.get_window(strip, region)
            if not pixels.size:
                continue
            is_small = image.shape[0] * image.shape[1] / 4**strip.level < _SMALL_LEVEL_PIXELS
            peaks = self.find_peaks(pixels, _SMALL_LEVEL_MIN_LOGIT if is_small else _MIN_LOGIT)
            if not len(peaks):
                continue
            peaks[:, 1:3] += origin
            # Both strips at a boundary may place the same head just across it.
            top, bottom = strip.top - layout.CELL_STRIDE, strip.bottom + layout.CELL_STRIDE
            peaks = peaks[(peaks[:, 2] > top) & (peaks[:, 2] < bottom)]
            peaks[:, 1:] *= 2.0**strip.level
            if region is not None:
                xywh = create_boxes(peaks[:, 1:3], peaks[:, 3:])
                peaks = peaks[region.contains_centres(xywh, _REGION_SLACK)]
            all_peaks.append(peaks)
        return _remove_duplicates(all_peaks)

    def propose_near_boxes(self, image: Image, xywh: NDArray[np.float64]) -> Proposals:
        """Propose boxes of about these boxes' sizes in their surroundings."""
        crops = crop_faces(image, xywh, _SURROUNDINGS)
        steps = xywh[:, 2:].max(axis=1) * _SURROUNDINGS.scale / _SURROUNDINGS.size
        all_peaks = []
        for crop, centre, step in zip(crops, compute_box_centres(xywh), steps, strict=True):
            peaks = self.find_peaks(crop, _SMALL_LEVEL_MIN_LOGIT)
            peaks[:, 1:3] -= _SURROUNDINGS.size / 2
            peaks[:, 1:] *= step
            peaks[:, 1:3] += centre
            all_peaks.append(peaks)
        return _remove_duplicates(all_peaks)

    def find_peaks(self, grey: Image, min_logit: float) -> NDArray[np.float64]:
        """Return the local maxima of the head logit, as rows of logit, centre and size."""
        bottom, right = (-side % layout.INPUT_MULTIPLE for side in grey.shape)
        padded = cv2.copyMakeBorder(grey, 0, bottom, 0, right, cv2.BORDER_CONSTANT)
        patch = layout.PATCH_SIZE
        patches = padded.reshape(1, len(padded) // patch, patch, -1, patch)
        ((maps,),) = self._session.run(None, {"patches": patches})
        logits = maps[layout.HEAD_CHANNEL]
        local_max = cv2.dilate(logits, _PEAK_NEIGHBOURHOOD)
        rows, columns = np.nonzero(logits >= np.maximum(local_max, min_logit))
        peaks = np.empty((len(rows), 5))
        if not len(peaks):
            return peaks
        offset_x, offset_y, *log_size = maps[layout.BOX_CHANNELS, rows, columns]
        peaks[:, 0] = logits[rows, columns]
        peaks[:, 1] = offset_x * layout.BOX_UNIT + (columns + 0.5) * layout.CELL_STRIDE
        peaks[:, 2] = offset_y * layout.BOX_UNIT + (rows + 0.5) * layout.CELL_STRIDE
        peaks[:, 3:] = np.exp(log_size).T * layout.BOX_UNIT
        return peaks[np.argsort(-peaks[:, 0])[:_MAX_PEAKS_PER_STRIP]]


def _remove_duplicates(all_peaks: list[NDArray[np.float64]]) -> Proposals:
    peaks = np.concatenate([np.empty((0, 5)), *all_peaks])
    xywh, logit = create_boxes(peaks[:, 1:3], peaks[:, 3:]), peaks[:, 0]
    kept = select_distinct_boxes(xywh, logit, _MAX_IOU)
    return Proposals(xywh[kept], logit[kept])


def select_distinct_boxes(
    xywh: NDArray[np.float64], logit: NDArray[np.float64], max_iou: float
) -> NDArray[np.intp]:
    """Return the indices, by descending `logit`, of the boxes that duplicate no better one.

    Unlike `apply_nms`, this keeps a small box inside a large one: either may be the head.
    """
    return np.array(cv2.dnn.NMSBoxes(xywh.tolist(), np.exp(logit).tolist(), 0, max_iou), np.intp)
