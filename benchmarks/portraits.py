"""How often Pointing'04's portraits are found and read, as they are and made more difficult."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import headwise
from benchmarks.baseline import Metric
from headwise.datasets import load_pointing04
from headwise.geometry import compute_box_centres
from headwise.geometry.crops import Image
from headwise.io.images import read_image

# Maps a portrait and its labelled box to the image to search, and the box's centre in it.
type Transform = Callable[[Image, NDArray[np.float64]], tuple[Image, NDArray[np.floating]]]

_MIN_READ_PITCH = 15


def compute_portrait_metrics(directory: Path) -> dict[str, Metric]:
    """Return the fraction of the portraits of each case that give the expected result."""
    portraits, estimator = load_pointing04(directory), headwise.Estimator()
    level = portraits[np.abs(portraits.pitch) <= 30]
    frontal = portraits[(portraits.pitch == 0) & (np.abs(portraits.yaw) <= 15)]
    bowed = portraits[(portraits.pitch == -60) & (np.abs(portraits.yaw) <= 15)]

    def is_found(head: headwise.Heads, tilt: float) -> bool:
        return True

    def is_tilted(head: headwise.Heads, tilt: float) -> bool:
        return abs(head.yaw[0]) < 90 and np.sign(tilt) * head.pitch[0] > _MIN_READ_PITCH

    def is_frontal(head: headwise.Heads, tilt: float) -> bool:
        return abs(head.yaw[0]) < 30

    cases = {
        "tilt within 30, found": (level, _keep, is_found),
        "tilt of 60, found": (portraits[np.abs(portraits.pitch) == 60], _keep, is_found),
        "tilt of -90, read as down": (portraits[portraits.pitch == -90], _keep, is_tilted),
        "tilt of +90, read as up": (portraits[portraits.pitch == 90], _keep, is_tilted),
        "close-up, found": (level[::7], _crop_close_up, is_found),
        "lying down, found": (level[::7], _create_rotation(90), is_found),
        "upside down, found": (level[::7], _create_rotation(180), is_found),
        "slumped, read as down": (bowed, _create_rotation(-35), is_tilted),
        "behind a shoulder, found": (frontal, _hide_mouth, is_found),
        "veiled, read as frontal": (frontal, _draw_veil, is_frontal),
    }
    metrics, has_extra_box = {}, []
    for name, (heads, transform, is_expected) in cases.items():
        hits = []
        for tilt, (found, head) in zip(
            heads.pitch, _iter_results(estimator, heads, transform), strict=True
        ):
            hits.append(len(head) > 0 and is_expected(head, tilt))
            has_extra_box.append(len(found) > 1)
        metrics[f"Pointing'04 {name}"] = Metric(np.mean(hits), True, max(0.002, 2 / len(hits)))
    metrics["Pointing'04 with a second box"] = Metric(np.mean(has_extra_box), False, 0.003)
    return metrics


def _iter_results(
    estimator: headwise.Estimator, portraits: headwise.datasets.LabelledHeads, transform: Transform
) -> Iterator[tuple[headwise.Heads, headwise.Heads]]:
    """Yield each portrait's heads, and the largest one whose box holds the labelled centre."""
    for path, xywh in zip(portraits.paths, portraits.xywh, strict=True):
        image, centre = transform(read_image(path), xywh)
        heads = estimator.estimate(image)
        # The margin admits a bowed head, whose labelled box is on what remains of the face.
        offsets = np.abs(compute_box_centres(heads.xywh) - centre) / heads.xywh[:, 2:]
        yield heads, heads[offsets.max(axis=1) < 0.75].largest()


def _keep(image: Image, xywh: NDArray[np.float64]) -> tuple[Image, NDArray[np.floating]]:
    return image, compute_box_centres(xywh)


def _crop_close_up(image: Image, xywh: NDArray[np.float64]) -> tuple[Image, NDArray[np.floating]]:
    centre, margin = compute_box_centres(xywh), 0.95 * xywh[2:].max()
    left, top = (centre - margin).clip(0).astype(int)
    right, bottom = (centre + margin).astype(int)
    return image[top:bottom, left:right], centre - (left, top)


def _create_rotation(degrees: float) -> Transform:
    def rotate(image: Image, xywh: NDArray[np.float64]) -> tuple[Image, NDArray[np.floating]]:
        centre, side = compute_box_centres(xywh), len(image)
        matrix = cv2.getRotationMatrix2D(centre.tolist(), degrees, 1)
        matrix[:, 2] += side / 2 - centre
        rotated = cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        return rotated, np.full(2, side / 2)

    return rotate


def _hide_mouth(image: Image, xywh: NDArray[np.float64]) -> tuple[Image, NDArray[np.floating]]:
    (x, y), height = compute_box_centres(xywh), xywh[3]
    cv2.ellipse(
        image := image.copy(), ((x, y + 1.1 * height), (5 * height, 2 * height), 5), 110, -1
    )
    return _keep(image, xywh)


def _draw_veil(image: Image, xywh: NDArray[np.float64]) -> tuple[Image, NDArray[np.floating]]:
    (x, y), height = compute_box_centres(xywh), xywh[3]
    is_cloth = np.zeros_like(image)
    cv2.ellipse(is_cloth, ((x, y - 0.25 * height), (1.7 * height, 2.1 * height), 0), 1, -1)
    cv2.ellipse(is_cloth, ((x, y + 1.6 * height), (3.2 * height, 2.2 * height), 0), 1, -1)
    cv2.ellipse(is_cloth, ((x, y - 0.28 * height), (0.95 * height, 0.3 * height), 0), 0, -1)
    return _keep(np.where(is_cloth, np.uint8(25), image), xywh)
