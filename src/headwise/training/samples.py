"""Feature extraction for training, with mirrored and jittered copies of each labelled head."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads
from headwise.estimator import Estimator
from headwise.evaluation.matching import LabelMatch
from headwise.geometry import BoxTransform, Detections, Poses, mirror_angles, wrap_degrees
from headwise.geometry.crops import Image
from headwise.geometry.heads import NO_POSES
from headwise.models import PoseModel
from headwise.models.features import FeatureExtractor
from headwise.models.layers import Layer, run_layers
from headwise.progress import ProgressCallback

_JITTER_STD = 0.04
# Extra boxes per head help a dataset of a few hundred heads, and only slow down a large one.
_TARGET_BOX_COUNT = 1400


class FeatureSpec(NamedTuple):
    """A feature extractor, and fixed layers that reduce its dimension to save memory."""

    extractor: FeatureExtractor
    projection: list[Layer]

    def extract_with_mirror_images(self, image: Image, xywh: NDArray[np.float64]) -> np.ndarray:
        """Return the projected features of each box, with the second half of them mirrored."""
        plain, to_mirror = np.split(self.extractor.crop(image, xywh), 2)
        features = self.extractor.extract_features(np.concatenate([plain, to_mirror[..., ::-1]]))
        return run_layers(self.projection, features)


class TrainingSamples(NamedTuple):
    """The augmented samples. Each array has one row per sample unless stated otherwise."""

    features: list[NDArray[np.float16]]
    """One matrix for each `FeatureSpec`."""
    angles: NDArray[np.float64]
    label_indices: NDArray[np.intp]
    """The index of the labelled head that each sample shows."""
    is_mirrored: NDArray[np.bool_]
    is_original: NDArray[np.bool_]
    """True for each head's one unaugmented sample, on which errors are measured."""
    default_poses: Poses
    """The default model's estimate for each original sample."""
    network_poses: Poses
    """The same from the network that the trained model will carry."""
    undetected_count: int
    """The number of heads that the detector missed, with or without a labelled box."""


def extract_samples(
    heads: LabelledHeads,
    matches: Iterable[LabelMatch],
    box_transform: BoxTransform,
    feature_specs: Sequence[FeatureSpec],
    *,
    estimator: Estimator,
    network: PoseModel,
    max_boxes_per_head: int,
    progress: ProgressCallback,
) -> TrainingSamples:
    """Extract all samples from the `matches` of `heads`, which `estimator` detected.

    A head that has neither a detected nor a labelled box gets no samples.
    """
    rng = np.random.default_rng(0)
    boxes_per_head = min(max(round(_TARGET_BOX_COUNT / len(heads)), 1), max_boxes_per_head)
    samples_per_head = 2 * boxes_per_head
    # Shape (heads, samples per head, features), allocated once the last dimension is known.
    buffers: list[NDArray[np.float16]] = []
    used_indices: list[int] = []
    default_poses, network_poses = [], []
    undetected_count = 0

    for completed_count, match in enumerate(matches):
        progress("Extracting features", completed_count, len(heads))
        source_boxes = []
        if match.xywh is None:
            undetected_count += 1
        else:
            source_boxes.append(box_transform.apply(match.xywh[None])[0])
        if np.isfinite(heads.xywh[match.label_index, 0]):
            source_boxes.append(heads.xywh[match.label_index])
        if not source_boxes:
            continue

        xywh = _augment_boxes(source_boxes, samples_per_head, rng)
        face_box = box_transform.invert().apply(xywh[:1])
        detection = Detections(face_box, np.ones(1)) if match.xywh is None else match.detection
        default_poses.append(estimator.estimate_poses(match.image, detection))
        network_poses.append(network.predict(match.image, face_box))
        for spec_index, spec in enumerate(feature_specs):
            features = spec.extract_with_mirror_images(match.image, xywh)
            if not used_indices:
                buffers.append(np.empty((len(heads), *features.shape), np.float16))
            buffers[spec_index][len(used_indices)] = features
        used_indices.append(match.label_index)

    label_indices = np.repeat(np.array(used_indices, np.intp), samples_per_head)
    index_within_head = np.tile(np.arange(samples_per_head), len(used_indices))
    is_mirrored = index_within_head >= boxes_per_head
    # Labels from 0 to 360 must not look as if they covered the full circle.
    angles = heads.angles[label_indices]
    angles = np.where(np.abs(angles) > 180, wrap_degrees(angles), angles)
    angles[is_mirrored] = mirror_angles(angles[is_mirrored])
    return TrainingSamples(
        features=[buffer[: len(used_indices)].reshape(-1, buffer.shape[2]) for buffer in buffers],
        angles=angles,
        label_indices=label_indices,
        is_mirrored=is_mirrored,
        is_original=index_within_head == 0,
        default_poses=_concatenate_poses(default_poses),
        network_poses=_concatenate_poses(network_poses),
        undetected_count=undetected_count,
    )


def _concatenate_poses(poses: list[Poses]) -> Poses:
    return Poses(*map(np.concatenate, zip(NO_POSES, *poses, strict=True)))


def _augment_boxes(
    source_boxes: list[NDArray[np.float64]], count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return `count` boxes: `source_boxes` first, and then jittered copies of each in turn."""
    boxes = source_boxes[:count]
    while len(boxes) < count:
        offset_x, offset_y, scale_change = rng.normal(0, _JITTER_STD, 3)
        jitter = BoxTransform(offset_x, offset_y, 1 + scale_change, 1 + scale_change)
        source_box = source_boxes[len(boxes) % len(source_boxes)]
        boxes.append(jitter.apply(source_box[None])[0])
    return np.array(boxes)
