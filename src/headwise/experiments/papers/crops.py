"""Extraction of every face crop that the experiments need, in one pass over the images."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads, pictures_of
from headwise.errors import InputError
from headwise.estimator import Estimator
from headwise.evaluation.matching import fit_box_transform, match_detections
from headwise.experiments.papers.runner import FoldRunner
from headwise.geometry import BoxTransform, CropSpec, crop_faces
from headwise.geometry.crops import Image, to_grey
from headwise.models.network import Network

INNER_FACE_CROP = CropSpec(size=64, scale=0.85)
_BOX_REFINEMENT_STEPS = 2


class FaceCrops(NamedTuple):
    """The heads that have a labelled or detected box, and their crops."""

    heads: LabelledHeads
    labelled: list[Image]
    """The pixels inside each head's box, which are the papers' input."""
    network_input: NDArray[np.uint8]
    """The default network's crop of each box, after converting the box to a detector's shape."""
    refined: NDArray[np.uint8]
    """The network's crop after its own box regression."""
    inner_face: NDArray[np.uint8]
    """A tighter crop of the same refined box."""
    box_transform: BoxTransform
    """The mapping from a detector's boxes to the labels' boxes."""
    detected_count: int
    """The number of heads whose box came from the detector, because the labels have none."""
    missed_count: int
    """The number of heads that were dropped because the detector found no box either."""


def extract_face_crops(heads: LabelledHeads, runner: FoldRunner) -> FaceCrops:
    """Read the images and crop each head. One without a box gets the largest detection.

    Raises
    ------
    InputError
        If no head has a labelled or detected box.
    """
    network = Network()
    estimator = Estimator()
    box_transform = fit_box_transform(heads, estimator)
    boxed_heads = _fill_missing_boxes(heads, estimator, box_transform, runner)
    if not len(boxed_heads):
        raise InputError(f"{heads.name}: the labels have no boxes, and no head was detected")

    crops_by_index = {}
    images = runner.track_progress("Reading images", pictures_of(boxed_heads), len(boxed_heads))
    for index, image in images:
        detector_box = refined_box = box_transform.invert().apply(boxed_heads.xywh[[index]])
        for _ in range(_BOX_REFINEMENT_STEPS):
            refined_box = network.run_on_boxes(image, refined_box).corrected_boxes
        crops_by_index[index] = (
            crop_box(image, boxed_heads.xywh[index]),
            crop_faces(image, detector_box, network.crop)[0],
            crop_faces(image, refined_box, network.crop)[0],
            crop_faces(image, refined_box, INNER_FACE_CROP)[0],
        )
    ordered_crops = [crops_by_index[index] for index in range(len(boxed_heads))]
    labelled, network_input, refined, inner_face = zip(*ordered_crops, strict=True)
    labelled_count = int(np.isfinite(heads.xywh).all(axis=1).sum())
    return FaceCrops(
        heads=boxed_heads,
        labelled=list(labelled),
        network_input=np.array(network_input),
        refined=np.array(refined),
        inner_face=np.array(inner_face),
        box_transform=box_transform,
        detected_count=len(boxed_heads) - labelled_count,
        missed_count=len(heads) - len(boxed_heads),
    )


def crop_box(image: Image, xywh: NDArray[np.float64]) -> Image:
    """Return a greyscale copy of the box clipped to the image, at least one pixel in size."""
    x, y, width, height = np.floor(xywh).astype(int)
    image_height, image_width = image.shape[:2]
    left, top = np.clip(x, 0, image_width - 1), np.clip(y, 0, image_height - 1)
    right, bottom = max(x + width, left + 1), max(y + height, top + 1)
    return to_grey(image[top:bottom, left:right]).copy()


def append_mirrored_crops(crops: Iterable[Image]) -> list[Image]:
    """Return the crops followed by their horizontally flipped copies."""
    originals = list(crops)
    return originals + [np.ascontiguousarray(crop[:, ::-1]) for crop in originals]


def _fill_missing_boxes(
    heads: LabelledHeads, estimator: Estimator, box_transform: BoxTransform, runner: FoldRunner
) -> LabelledHeads:
    """Detect the heads that have no box, and drop those that the detector misses."""
    xywh = heads.xywh.copy()
    missing_indices = np.flatnonzero(np.isnan(xywh).any(axis=1))
    if len(missing_indices):
        matches = match_detections(heads[missing_indices], estimator)
        for match in runner.track_progress("Detecting heads", matches, len(missing_indices)):
            if match.xywh is not None:
                xywh[missing_indices[match.label_index]] = box_transform.apply(match.xywh[None])[0]
    return replace(heads, xywh=xywh)[np.isfinite(xywh).all(axis=1)]
