"""Random poses, cameras, lights and materials, and the face box that each pose has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from recipes.rendering.avatars import Avatar, Points, create_transform

CROP_SCALE = 2.8
"""The side of a render, in box sizes."""
MAX_PITCH = 85

# The pitch of the rig's rest pose, fitted to the face network on near-frontal renders.
_REST_PITCH = -5.7
_PITCH_BIN_WIDTH = 5
_MIN_CANDIDATE_COUNT, _CANDIDATES_PER_POSE = 20_000, 100
# Rows: the box's cx, cy, w and h. Columns: the face's bounds, the skull's bounds and the face's
# height. The frontal weights are fitted to the detector's boxes.
_FRONTAL_BOX_WEIGHTS = np.array(
    [[0.96, 0.04, 0], [1.02, -0.02, -0.07], [0.29, 0, 0.59], [0.42, 0, 0.635]]
)
_REAR_BOX_WEIGHTS = np.array([[0, 1, 0], [0, 1, -0.07], [0, 0, 0.85], [0, 0, 1.05]])


class Pose(NamedTuple):
    """A head's angles, and the rotations that compose them."""

    angles: Points
    world_to_camera: Rotation
    body_to_camera: Rotation
    head_to_body: Rotation


class Scene(NamedTuple):
    """The shaders' uniforms, and the size of the centred face box as a fraction of the image."""

    uniforms: dict[str, ArrayLike]
    box_size: Points


def sample_poses(count: int, random: np.random.Generator) -> Iterator[Pose]:
    """Yield anatomically possible poses whose pitch is uniform within `MAX_PITCH`."""
    size = _MIN_CANDIDATE_COUNT + _CANDIDATES_PER_POSE * count
    elevation, azimuth = random.uniform(-35, 60, size), random.uniform(-180, 180, size)
    camera = _compose_rotations("ZXY", random.normal(0, 5, size), elevation, azimuth)
    flexion, twist = random.uniform(-55, 55, size), random.normal(0, 25, size).clip(-65, 65)
    head = _compose_rotations("YXZ", twist, flexion, random.normal(0, 8, size))
    # The torso bends with the neck, further forwards than backwards.
    lean = flexion * random.uniform(0, np.where(flexion > 0, 0.55, 0.3)) + random.normal(0, 4, size)
    body = camera * _compose_rotations("X", lean)
    rest = Rotation.from_euler("X", -_REST_PITCH, degrees=True)
    angles = (body * head * rest).as_euler("YXZ", degrees=True) * [1, -1, 1]

    yaw, pitch, roll = angles.T
    is_behind_back = body.inv().apply([0, 0, -1]) @ [0, 0.87, 0.5] > 0.7
    weight = np.where(np.abs(roll) < 25, 1, 0.14) * np.where(np.abs(yaw) < 90, 1.6, 1)
    weight *= (np.abs(pitch) < MAX_PITCH) & ~is_behind_back
    pitch_bin = ((pitch + 90) // _PITCH_BIN_WIDTH).astype(int)
    weight /= np.bincount(pitch_bin, weight)[pitch_bin] + 1e-9
    for index in random.permutation(random.choice(size, count, False, weight / weight.sum())):
        yield Pose(angles[index], camera[index], body[index], head[index])


def sample_scene(avatar: Avatar, pose: Pose, random: np.random.Generator) -> Scene:
    """Aim a camera at the posed head, from a random distance and under a random light."""
    neck_rotation = (pose.head_to_body ** random.uniform(0.35, 0.6)).as_matrix()
    neck = create_transform(neck_rotation, avatar.joints["Neck"])
    head_linear = neck_rotation.T @ pose.head_to_body.as_matrix() * random.uniform(0.94, 1.06, 3)
    head = neck @ create_transform(head_linear, avatar.joints["Head"])

    distance = np.exp(random.uniform(np.log(0.7), np.log(4)))
    centre = head[:3] @ np.append((avatar.skull.min(axis=0) + avatar.skull.max(axis=0)) / 2, 1)
    view = create_transform(pose.body_to_camera.as_matrix(), centre, [0, 0, distance] - centre)
    # Two translations of the camera bring the box onto the optical axis.
    for _ in range(2):
        box = _compute_box(avatar, view @ head, pose.angles)
        view[:2, 3] -= box[:2] * distance
    focal_length, near, far = 2 / (CROP_SCALE * box[2:].max()), distance - 0.6, distance + 1
    projection = np.diag([focal_length, focal_length, (far + near) / (far - near), 0])
    projection[2, 3], projection[3, 2] = -2 * far * near / (far - near), 1

    up = pose.world_to_camera.apply([0, -1, 0])
    light = random.normal(0, 0.7, 3) + 0.6 * up + [0, 0, -0.6]
    to_light = np.diag([2.5, 2.5, 1]) @ Rotation.align_vectors([0, 0, -1], light)[0].as_matrix()
    blink = float(random.choice([0, random.uniform(0.2, 0.6), 1], p=[0.55, 0.33, 0.12]))
    clothes_contrast = random.uniform(0.2, 1)
    uniforms: dict[str, ArrayLike] = {
        "neck": neck,
        "head": head,
        "view": view,
        "projection": projection,
        "shadow": create_transform(to_light, translation=to_light @ [0, 0, -distance]),
        "light": light / np.linalg.norm(light),
        "up": up,
        "ambient": random.uniform(0.25, 0.95),
        "gloss": random.uniform(0, 0.15),
        "morph": [blink, random.uniform() ** 4, 0.4 * random.uniform() ** 6],
        "hair": [0.07 + 0.8 * random.uniform() ** 1.3, random.uniform(0.5, 1.1)],
        "dye": random.uniform() < 0.75,
        "clothes": [random.uniform(0, 1 - clothes_contrast), clothes_contrast],
    }
    return Scene(uniforms, box[2:] * focal_length / 2)


def _compose_rotations(axes: str, *degrees: Points) -> Rotation:
    return Rotation.from_euler(axes, np.column_stack(degrees), degrees=True)


def _compute_box(avatar: Avatar, head_to_camera: Points, angles: Points) -> Points:
    """Return cx, cy, w and h on the plane z = 1: of the face, or of the skull if it is hidden."""
    bounds = []
    for vertices in (avatar.face, avatar.skull):
        points = vertices @ head_to_camera[:3, :3].T + head_to_camera[:3, 3]
        projected = points[:, :2] / points[:, 2:]
        lower, upper = projected.min(axis=0), projected.max(axis=0)
        bounds.append(np.append((lower + upper) / 2, upper - lower))
    scale = np.linalg.norm(head_to_camera[:3, 1]) / points[:, 2].mean()
    face_height = np.full(4, scale * np.ptp(avatar.face[:, 1]))
    nose_degrees = np.degrees(np.arccos(np.cos(np.radians(angles[:2])).prod()))
    hidden = max(
        np.interp(nose_degrees, [90, 140], [0, 1]), np.interp(angles[1], [-85, -40], [1, 0])
    )
    smoothstep = hidden**2 * (3 - 2 * hidden)
    weights = _FRONTAL_BOX_WEIGHTS + smoothstep * (_REAR_BOX_WEIGHTS - _FRONTAL_BOX_WEIGHTS)
    return (np.column_stack([*bounds, face_height]) * weights).sum(axis=1)
