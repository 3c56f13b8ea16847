"""Synthetic videos made from one subject's images, so that every frame has a known pose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads, pictures_of
from headwise.geometry import BoxTransform, CropSpec, compute_box_centres, create_boxes, crop_faces
from headwise.geometry.crops import Image, to_grey

FRAME_RATE = 15
_FRAMES_PER_POSE = 6
_POSES_PER_CLIP = 7
_FRAME_SIZE = (320, 240)
_NOISE_STD = 2.0
_ILLUMINATION_HZ = 0.4

# The face oscillates in x and y around a fixed point, as in walking.
_FACE_CENTRE = np.array([160, 80])
_SWAY_AMPLITUDE_PIXELS = np.array([20, 3])
_SWAY_HZ = np.array([0.3, 1.8])

# Frame grabbers leave a dark border, which would otherwise be replicated across the frame.
_BORDER_PIXELS = 2

# The torso is an ellipse below the face. Its offset and semi-axes are in face heights.
_TORSO_OFFSET = 2.0
_TORSO_SEMI_AXES = np.array([1.45, 1.25])
_TORSO_INTENSITY = 50

_DEGRADED_CROP_PIXELS = 38
_BOX_JITTER_STD = 0.06


class SceneSpec(NamedTuple):
    """The imaging conditions of a clip."""

    face_height: float
    """In pixels."""
    illumination_amplitude: float
    """The amplitude of the brightness oscillation, as a fraction of the brightness."""


class ClipFrame(NamedTuple):
    """One frame and its ground truth."""

    image: Image
    time_s: float
    xywh: NDArray[np.float64]
    """The face box, in a detector's shape."""
    angles: NDArray[np.float64]


def generate_clip(
    subject_heads: LabelledHeads, box_transform: BoxTransform, scene: SceneSpec, seed: int
) -> Iterator[ClipFrame]:
    """Yield the frames of a subject who turns from one side to the other, nods and sways.

    `box_transform` maps a detector's boxes to those of `subject_heads`.
    """
    rng = np.random.default_rng(seed)
    poses = subject_heads[_select_pose_sequence(subject_heads, rng)]
    face_boxes = box_transform.invert().apply(poses.xywh)
    # One scale for the whole clip: a box's size changes with the pose, but the head's does not.
    scale = scene.face_height / np.median(face_boxes[:, 3])
    images = dict(pictures_of(poses))
    for pose_index, face_box in enumerate(face_boxes * scale):
        source = _rescale_image(to_grey(images[pose_index]), scale)
        for step in range(_FRAMES_PER_POSE):
            time_s = (pose_index * _FRAMES_PER_POSE + step) / FRAME_RATE
            centre = _FACE_CENTRE + _SWAY_AMPLITUDE_PIXELS * np.sin(math.tau * _SWAY_HZ * time_s)
            translation = np.column_stack([np.eye(2), centre - compute_box_centres(face_box)])
            frame = cv2.warpAffine(
                source, translation, _FRAME_SIZE, borderMode=cv2.BORDER_REPLICATE
            )
            _draw_torso(frame, centre, scene.face_height)
            gain = 1 + scene.illumination_amplitude * math.sin(math.tau * _ILLUMINATION_HZ * time_s)
            xywh = create_boxes(centre, face_box[2:])
            yield ClipFrame(_add_noise(gain * frame, rng), time_s, xywh, poses.angles[pose_index])


def degrade_crops(crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Give square crops the low resolution, noise and box jitter of crops from a clip."""
    rng = np.random.default_rng(0)
    crop_spec = CropSpec(size=crops.shape[1], scale=1)
    degraded = []
    for crop in crops:
        small = cv2.resize(crop, (_DEGRADED_CROP_PIXELS,) * 2, interpolation=cv2.INTER_AREA)
        centre = _DEGRADED_CROP_PIXELS * rng.normal(0.5, _BOX_JITTER_STD, (1, 2))
        size = np.full((1, 2), _DEGRADED_CROP_PIXELS * rng.lognormal(0, _BOX_JITTER_STD))
        degraded.append(crop_faces(_add_noise(small, rng), create_boxes(centre, size), crop_spec))
    return np.concatenate(degraded)


def _rescale_image(image: Image, scale: float) -> np.ndarray:
    """Resize `image` and replace its border by replicating the pixels inside it."""
    size = [max(round(scale * length), 1) for length in image.shape[::-1]]
    resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    if min(resized.shape) <= 4 * _BORDER_PIXELS:
        return resized
    interior = resized[_BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
    return np.pad(interior, _BORDER_PIXELS, "edge")


def _add_noise(image: np.ndarray, rng: np.random.Generator) -> Image:
    noisy = image + rng.normal(0, _NOISE_STD, image.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def _draw_torso(image: np.ndarray, face_centre: NDArray[np.float64], face_height: float) -> None:
    """Draw shoulders for the upper-body cascade, because the databases' images end at the neck."""
    x, y = (face_centre + np.array([0, _TORSO_OFFSET * face_height])).astype(int).tolist()
    half_width, half_height = (face_height * _TORSO_SEMI_AXES).astype(int).tolist()
    semi_axes = (half_width, half_height)
    cv2.ellipse(image, (x, y), semi_axes, 0, 0, 360, _TORSO_INTENSITY, cv2.FILLED, cv2.LINE_AA)
    image[y:, max(x - half_width, 0) : x + half_width] = _TORSO_INTENSITY


def _select_pose_sequence(heads: LabelledHeads, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return the indices of the samples nearest to a linear yaw sweep with sinusoidal pitch."""
    poses = np.nan_to_num(heads.angles[:, :2])
    direction = rng.choice([-1, 1])
    yaw_fractions = np.linspace(0, 1, _POSES_PER_CLIP)[::direction]
    pitch_fractions = (1 + np.sin(math.tau * (yaw_fractions + rng.uniform())) * 0.75) / 2
    fractions = np.column_stack([yaw_fractions, pitch_fractions])
    target_poses = poses.min(axis=0) + np.ptp(poses, axis=0) * fractions
    return np.linalg.norm(target_poses[:, None] - poses, axis=2).argmin(axis=1)
