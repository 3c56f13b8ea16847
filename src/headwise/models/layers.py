"""The layers of a fitted model, which map features to angles using NumPy only."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.geometry.distances import compute_relative_distances, compute_squared_distances

type Rows = NDArray[np.floating]
"""A matrix with one row per sample."""


class Dense(NamedTuple):
    """A block-diagonal affine map, with an optional ReLU.

    `weights` has shape ``(segments, inputs per segment, outputs per segment)``. One segment is an
    ordinary dense layer, and several keep the first layer on a long descriptor small.
    """

    weights: Rows
    bias: Rows
    rectified: bool = False

    def __call__(self, rows: Rows) -> Rows:
        segments = rows.reshape(len(rows), len(self.weights), -1).transpose(1, 0, 2)
        segment_outputs = segments @ self.weights
        outputs = segment_outputs.transpose(1, 0, 2).reshape(len(rows), -1) + self.bias
        return np.maximum(outputs, 0) if self.rectified else outputs


class Rescale(NamedTuple):
    """``(row - mean) * factor``, element-wise."""

    mean: Rows
    factor: Rows

    def __call__(self, rows: Rows) -> Rows:
        return (rows - self.mean) * self.factor


class Sketch(NamedTuple):
    """A count sketch, which reduces the dimension and approximately preserves distances.

    The input is split into equal segments, which are multiplied by the rows of `signs` and summed.
    """

    signs: NDArray[np.int8]

    def __call__(self, rows: Rows) -> Rows:
        segments = rows.reshape(len(rows), *self.signs.shape)
        return np.einsum("nsk,sk->nk", segments, self.signs.astype(rows.dtype))


class PolynomialKernel(NamedTuple):
    """``(gamma * row . vector + offset) ** degree`` for each vector in `support`."""

    support: Rows
    gamma: float
    offset: float
    degree: int

    def __call__(self, rows: Rows) -> Rows:
        return (self.gamma * (rows @ self.support.T) + self.offset) ** self.degree


class RadialKernel(NamedTuple):
    """The RBF kernel ``exp(-gamma * |row - vector|^2)`` for each vector in `support`."""

    support: Rows
    gamma: float

    def __call__(self, rows: Rows) -> Rows:
        return np.exp(-self.gamma * compute_squared_distances(rows, self.support))


class Nearest(NamedTuple):
    """The row of `outputs` that corresponds to the nearest row of `centroids`."""

    centroids: Rows
    outputs: Rows

    def __call__(self, rows: Rows) -> Rows:
        return self.outputs[compute_relative_distances(rows, self.centroids).argmin(axis=1)]


type Layer = Dense | Rescale | Sketch | PolynomialKernel | RadialKernel | Nearest

SAMPLE_LAYERS = (PolynomialKernel, RadialKernel, Nearest)
"""The layers whose rows can be the feature vectors of individual training samples."""

# The file format: each layer's `kind`, its class, and the keys of its fields in order.
_LAYER_FORMATS: dict[str, tuple[type[Layer], tuple[str, ...]]] = {
    "dense": (Dense, ("weights", "bias", "rectified")),
    "rescale": (Rescale, ("mean", "factor")),
    "sketch": (Sketch, ("signs",)),
    "polynomial-kernel": (PolynomialKernel, ("support", "gamma", "offset", "degree")),
    "radial-kernel": (RadialKernel, ("support", "gamma")),
    "nearest": (Nearest, ("centroids", "answers")),
}
_LAYER_KINDS = {layer_class: kind for kind, (layer_class, _) in _LAYER_FORMATS.items()}


def run_layers(layers: list[Layer], rows: Rows) -> Rows:
    """Apply `layers` to `rows` in order."""
    for layer in layers:
        rows = layer(rows)
    return rows


def serialize_layer(layer: Layer) -> dict[str, Any]:
    """Return the entry of a model file that `parse_layer` reads."""
    kind = _LAYER_KINDS[type(layer)]
    _, keys = _LAYER_FORMATS[kind]
    return {"kind": kind, **dict(zip(keys, layer, strict=True))}


def parse_layer(entry: dict[str, Any]) -> Layer:
    """Create the layer that an entry of a model file describes."""
    layer_class, keys = _LAYER_FORMATS[entry["kind"]]
    return layer_class(*(_promote_float16(entry[key]) for key in keys))


def _promote_float16(value: Any) -> Any:
    # float16 keeps files small, but CPUs multiply it slowly.
    is_float16 = isinstance(value, np.ndarray) and value.dtype == np.float16
    return value.astype(np.float32) if is_float16 else value
