"""Read a binary glTF file whose buffers are compressed with meshoptimizer."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import meshoptimizer
import numpy as np
from numpy.typing import NDArray

_HEADER_SIZE, _CHUNK_HEADER_SIZE = 12, 8
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Glb(NamedTuple):
    """A file's JSON `document`, with the decoded data of its `bufferViews` and `accessors`."""

    document: dict[str, Any]
    views: list[bytes]
    accessors: list[NDArray[Any]]

    def get_base_texture(self, material_index: int) -> bytes:
        """Return the WebP file that holds a material's base colour."""
        material = self.document["materials"][material_index]["pbrMetallicRoughness"]
        texture = self.document["textures"][material["baseColorTexture"]["index"]]
        image = self.document["images"][texture["extensions"]["EXT_texture_webp"]["source"]]
        return self.views[image["bufferView"]]


def read_glb(path: Path) -> Glb:
    """Decode every buffer view and accessor of the file at `path`."""
    data = path.read_bytes()
    json_start = _HEADER_SIZE + _CHUNK_HEADER_SIZE
    json_end = json_start + int.from_bytes(data[_HEADER_SIZE : _HEADER_SIZE + 4], "little")
    document = json.loads(data[json_start:json_end])
    binary = data[json_end + _CHUNK_HEADER_SIZE :]
    views = [_decode_view(view, binary) for view in document["bufferViews"]]
    accessors = [_decode_accessor(item, document, views) for item in document["accessors"]]
    return Glb(document, views, accessors)


def _decode_view(view: dict[str, Any], binary: bytes) -> bytes:
    source = view.get("extensions", {}).get("EXT_meshopt_compression", view)
    start = source.get("byteOffset", 0)
    data = binary[start : start + source["byteLength"]]
    if source is view:
        return data
    layout = source["count"], source["byteStride"]
    if source["mode"] == "TRIANGLES":
        return bytes(meshoptimizer.decode_index_buffer(*layout, data))
    vertices = meshoptimizer.decode_vertex_buffer(*layout, data)
    if source.get("filter") == "OCTAHEDRAL":
        vertices = meshoptimizer.decode_filter_oct(vertices, *layout)
    return bytes(vertices)


def _decode_accessor(
    accessor: dict[str, Any], document: dict[str, Any], views: list[bytes]
) -> NDArray[Any]:
    dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
    shape = accessor["count"], _COMPONENT_COUNTS[accessor["type"]]
    view_index, offset = accessor["bufferView"], accessor.get("byteOffset", 0)
    row_stride = document["bufferViews"][view_index].get("byteStride", shape[1] * dtype.itemsize)
    values: NDArray[Any] = np.ndarray(
        shape, dtype, views[view_index], offset, (row_stride, dtype.itemsize)
    )
    return values / np.float32(np.iinfo(dtype).max) if accessor.get("normalized") else values
