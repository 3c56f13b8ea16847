"""Draw avatars with OpenGL. Mesa's EGL driver is enough: no GPU or display is needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import moderngl
import numpy as np
from numpy.typing import ArrayLike, NDArray

from recipes.rendering.avatars import VERTEX_LAYOUT, WIG_NAME, Avatar, load_avatar
from recipes.rendering.scenes import sample_poses, sample_scene
from recipes.rendering.textures import ATLAS_SIZE, create_atlas

IMAGE_SIZE = 112
_SUPERSAMPLING = 2
_SHADOW_MAP_SIZE = 256
_SHADOW_MAP_UNIT = 1


def render_heads(avatar_directory: Path, count: int, seed: int = 0) -> dict[str, NDArray[Any]]:
    """Render `count` heads from the files `*/*.glb` in `avatar_directory`.

    Returns
    -------
    dict
        `images` ``(n, size, size, 2)`` of premultiplied grey and alpha, the `angles` ``(n, 3)``,
        the centred boxes' `sizes` ``(n, 2)`` as fractions of the image, and the `identities`.
    """
    paths = sorted(avatar_directory.glob("*/*.glb"))
    if not paths:
        raise FileNotFoundError(f"avatar_directory={avatar_directory} has no */*.glb files")
    columns = zip(*_iter_samples(paths, count, np.random.default_rng(seed)), strict=True)
    names = "images", "angles", "sizes", "identities"
    return dict(zip(names, map(np.array, columns), strict=True))


def _iter_samples(
    paths: list[Path], count: int, random: np.random.Generator
) -> Iterator[tuple[ArrayLike, ...]]:
    renderer, poses = _Renderer(), sample_poses(count, random)
    # Long hair is what the networks miss most, so avatars with a wig get twice the renders.
    totals = np.cumsum([0, *(1 + (WIG_NAME.encode() in path.read_bytes()) for path in paths)])
    for path, sample_count in zip(paths, np.diff(totals * count // totals[-1]), strict=True):
        avatar = load_avatar(path, random)
        renderer.upload(avatar)
        # The files of one identity differ in their clothes, which the name's last part gives.
        identity = path.stem.rpartition("_")[0]
        for _ in range(sample_count):
            pose = next(poses)
            scene = sample_scene(avatar, pose, random)
            yield renderer.draw(scene.uniforms), pose.angles, scene.box_size, identity


class _Renderer:
    """Draws the uploaded avatar in two passes: its shadow map, and then its image."""

    def __init__(self) -> None:
        self._context = context = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        context.gc_mode = "auto"
        context.enable(moderngl.DEPTH_TEST)
        vertex_shader, fragment_shader = (
            Path(__file__).with_name(f"avatar.{suffix}").read_text() for suffix in ("vert", "frag")
        )
        self._programs = [
            context.program(vertex_shader, "#version 330\nvoid main() {}"),
            context.program(vertex_shader, fragment_shader),
        ]
        self._programs[1]["shadow_map"] = _SHADOW_MAP_UNIT
        self._shadow_map = context.depth_texture((_SHADOW_MAP_SIZE, _SHADOW_MAP_SIZE))
        self._shadow_map.use(_SHADOW_MAP_UNIT)
        side = IMAGE_SIZE * _SUPERSAMPLING
        self._framebuffers = [
            context.framebuffer([], self._shadow_map),
            context.simple_framebuffer((side, side)),
        ]
        self._parts: list[tuple[moderngl.Texture, list[moderngl.VertexArray]]] = []

    def upload(self, avatar: Avatar) -> None:
        """Replace the avatar that `draw` shows."""
        context, atlases = self._context, {}
        for key in {(mesh.texture, mesh.is_wig) for mesh in avatar.meshes}:
            atlases[key] = context.texture((ATLAS_SIZE, ATLAS_SIZE), 4, create_atlas(*key))
            atlases[key].build_mipmaps()
        self._parts = []
        for mesh in avatar.meshes:
            content = [(context.buffer(mesh.vertices), *VERTEX_LAYOUT)]
            arrays = [
                context.vertex_array(program, content, context.buffer(indices), skip_errors=True)
                for program, indices in zip(self._programs, mesh.pass_indices, strict=True)
            ]
            self._parts.append((atlases[mesh.texture, mesh.is_wig], arrays))

    def draw(self, uniforms: dict[str, ArrayLike]) -> NDArray[np.uint8]:
        """Return premultiplied grey and alpha ``(size, size, 2)``."""
        shadow_uniforms = uniforms | {"projection": uniforms["shadow"]}
        for index, values in enumerate((shadow_uniforms, uniforms)):
            program, framebuffer = self._programs[index], self._framebuffers[index]
            framebuffer.use()
            framebuffer.clear()
            for name in values.keys() & set(program):
                uniform = program[name]
                assert isinstance(uniform, moderngl.Uniform)
                uniform.write(np.asarray(values[name], np.float32).tobytes(order="F"))
            for atlas, arrays in self._parts:
                atlas.use()
                arrays[index].render()
        data = framebuffer.read(components=2)
        pixels = np.frombuffer(data, np.uint8).reshape(*framebuffer.size, 2)
        size = IMAGE_SIZE, IMAGE_SIZE
        return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
