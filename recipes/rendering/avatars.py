"""Load an avatar's upper body. Coordinates are metres: x right, y down and z into the scene."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import meshoptimizer
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from recipes.rendering.glb import Glb, read_glb
from recipes.rendering.textures import FACE_CENTRE_U

WIG_NAME = "h_wig"
VERTEX_LAYOUT = "3f 3f 3f 3f 3f 2f 2f", "position", "normal", "blink", "smile", "jaw", "uv", "skin"

# The simplification error of the shadow pass and of the colour pass.
_MESH_TOLERANCES = 0.002, 0.0005
_HIDDEN_MESHES = "gland|trans|Teeth"
_MORPH_NAMES = "eyeClose", "smileClose", "MouthOpen"
_BONE_GROUPS = (
    "Neck",
    "Head|.*Eye",
    "Left(Arm|ForeArm|Hand|Finger)",
    "Right(Arm|ForeArm|Hand|Finger)",
)
_UPPER_BODY_HEIGHT = 0.65

type Points = NDArray[np.float64]


class Mesh(NamedTuple):
    """`vertices` in `VERTEX_LAYOUT`, each pass's triangle indices, and an encoded texture."""

    vertices: NDArray[np.float32]
    pass_indices: list[NDArray[np.uint32]]
    texture: bytes
    is_wig: bool


class Avatar(NamedTuple):
    """The meshes, the joints' positions by name, and vertices that outline the face and skull."""

    meshes: list[Mesh]
    joints: dict[str, Points]
    face: Points
    skull: Points


def create_transform(linear: Points, pivot: ArrayLike = 0, translation: ArrayLike = 0) -> Points:
    """Return the 4x4 matrix that applies `linear` about `pivot`, and then `translation`."""
    centre = np.broadcast_to(pivot, 3)
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = linear, centre - linear @ centre + np.asarray(translation)
    return transform


def load_avatar(path: Path, random: np.random.Generator) -> Avatar:
    """Load the avatar at `path`, with its arms lowered by random angles."""
    glb = read_glb(path)
    meshes = []
    for node in glb.document["nodes"]:
        if "mesh" not in node or re.search(_HIDDEN_MESHES, node["name"]):
            continue
        mesh, joints = _load_mesh(glb, node, random)
        meshes.append(mesh)
        if not mesh.is_wig and not node["name"].endswith("eye"):
            position = mesh.vertices[::3, :3].astype(np.float64)
            u, v, _, head_weight = mesh.vertices[::3, -4:].T
            is_skull = (head_weight > 0.6) & (u < 0.65) & (v < 0.46)
            is_skull &= position[:, 2] < joints["LeftEye"][2] + 0.17
            is_face = is_skull & (np.abs(u - FACE_CENTRE_U) < 0.15) & (v > 0.14)
            outlines = position[is_face], position[is_skull]
    return Avatar(meshes, joints, *outlines)


def _load_mesh(
    glb: Glb, node: dict[str, Any], random: np.random.Generator
) -> tuple[Mesh, dict[str, Points]]:
    mesh = glb.document["meshes"][node["mesh"]]
    (primitive,) = mesh["primitives"]
    attributes = {name: glb.accessors[index] for name, index in primitive["attributes"].items()}
    bind, joints = _read_skeleton(glb, glb.document["skins"][node["skin"]])
    linear = bind[:3, :3].T
    position = attributes["POSITION"] @ linear + bind[:3, 3]
    normal = attributes["NORMAL"] @ linear / np.linalg.norm(linear[:, 0])
    is_member = np.array(
        [[bool(re.match(group, name)) for name in joints] for group in _BONE_GROUPS]
    )
    neck, head, *arms = (is_member[:, attributes["JOINTS_0"]] * attributes["WEIGHTS_0"]).sum(axis=2)

    for weight, joint, sign in zip(arms, ("LeftArm", "RightArm"), (1, -1), strict=True):
        degrees = sign * random.uniform(62, 78), random.uniform(-30, 5)
        arm = Rotation.from_euler("zx", degrees, degrees=True)
        relative = position - joints[joint]
        position += weight[:, None] * (arm.apply(relative) - relative)
        normal += weight[:, None] * (arm.apply(normal) - normal)

    morphs = np.zeros((len(_MORPH_NAMES), *position.shape))
    target_names = mesh.get("extras", {}).get("targetNames", [])
    for target_name, target in zip(target_names, primitive.get("targets", []), strict=True):
        is_used = [name in target_name for name in _MORPH_NAMES]
        morphs[is_used] += glb.accessors[target["POSITION"]] @ linear
    is_wig = node["name"] == WIG_NAME
    if is_wig:
        # Below the ears, long hair progressively follows the torso.
        hanging = np.interp(position[:, 1] - joints["Head"][1], [-0.02, 0.18], [0, 0.9])
        neck, head = np.zeros_like(neck), 1 - hanging
    elif node["name"].endswith("eye"):
        # The gaze lowers as the eyelids close.
        relative = position - joints["LeftEye" if "_L_" in node["name"] else "RightEye"]
        morphs[0] = Rotation.from_euler("X", 40, degrees=True).apply(relative) - relative

    triangles = glb.accessors[primitive["indices"]].reshape(-1, 3)
    is_upper = position[triangles, 1].min(axis=1) < joints["Head"][1] + _UPPER_BODY_HEIGHT
    indices = [_simplify_mesh(triangles[is_upper], position, error) for error in _MESH_TOLERANCES]
    vertices = np.column_stack([position, normal, *morphs, attributes["TEXCOORD_0"], neck, head])
    texture = glb.get_base_texture(primitive["material"])
    return Mesh(vertices.astype(np.float32, order="C"), indices, texture, is_wig), joints


def _read_skeleton(glb: Glb, skin: dict[str, Any]) -> tuple[Points, dict[str, Points]]:
    """Return the transform from a skin's vertices to the scene, and its joints in their order."""
    bones = [glb.document["nodes"][index] for index in skin["joints"]]
    inverse_binds = glb.accessors[skin["inverseBindMatrices"]].reshape(-1, 4, 4).mT
    root_linear = Rotation.from_quat(bones[0]["rotation"]).as_matrix() * bones[0]["scale"]
    root = create_transform(root_linear, translation=bones[0]["translation"])
    # In glTF, y points up and z out of the scene.
    bind = np.diag([1, -1, -1, 1]) @ root @ inverse_binds[0]
    positions = (bind @ np.linalg.inv(inverse_binds))[:, :3, 3]
    return bind, {bone["name"]: point for bone, point in zip(bones, positions, strict=True)}


def _simplify_mesh(triangles: NDArray[Any], position: Points, error: float) -> NDArray[np.uint32]:
    indices = triangles.astype(np.uint32).ravel()
    simplified = np.zeros_like(indices)
    index_count = meshoptimizer.simplify(
        simplified,
        indices,
        position.astype(np.float32),
        target_index_count=3,
        target_error=error,
        options=meshoptimizer.SIMPLIFY_ERROR_ABSOLUTE,
    )
    return simplified[:index_count]
