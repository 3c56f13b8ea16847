"""The features that a fitted model reads from a box: a descriptor, or a pose network's maps."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.errors import ModelError
from headwise.geometry import BoxTransform, CropSpec, crop_faces
from headwise.geometry.crops import Image
from headwise.models.network import FACE_NETWORK, Network, decode_poses
from headwise.models.releases import RELEASED_NETWORKS

_MAX_CROP_SIZE = 512
_MAX_CROP_SCALE = 100
# The model file's keys for the fields of a `BoxTransform`, in order.
_BOX_TRANSFORM_KEYS = ("right", "down", "width", "height")


class DescriptorFeatures:
    """One of `headwise.descriptors`, computed on square crops.

    Parameters
    ----------
    name : str
        The descriptor's class name.
    settings : dict
        Its constructor's arguments.
    crop : CropSpec
    threads : int

    Raises
    ------
    ModelError
        If there is no such descriptor, or `crop` is out of range.
    """

    def __init__(
        self, name: str, settings: dict[str, Any], crop: CropSpec, threads: int = 1
    ) -> None:
        from headwise import descriptors  # Imports Numba and scikit-learn.

        cls = getattr(descriptors, name, None)
        if not (isinstance(cls, type) and issubclass(cls, descriptors.Descriptor)):
            raise ModelError(f"there is no descriptor named {name!r}")
        if not (0 < crop.size <= _MAX_CROP_SIZE and 0 < crop.scale < _MAX_CROP_SCALE):
            raise ModelError(f"the crop size {crop.size} or scale {crop.scale} is out of range")
        self._name, self._settings, self._crop = name, settings, crop
        self._descriptor = cls(**settings, n_jobs=threads)
        # The user's global scikit-learn configuration may ask for data frames.
        self._descriptor.set_output(transform="default")

    def crop(self, image: Image, xywh: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Cut the crop of each box."""
        return crop_faces(image, xywh, self._crop)

    def extract_features(self, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Compute one row of features for each crop."""
        return self._descriptor.transform(crops)

    def serialize(self) -> dict[str, Any]:
        """Return the entry of a model file that `parse_features` reads."""
        crop = {"size": self._crop.size, "scale": self._crop.scale}
        return {"kind": "descriptor", "name": self._name, "settings": self._settings, "crop": crop}


class NetworkFeatures:
    """A pose network's last feature maps, followed by its yaw, pitch and roll.

    Parameters
    ----------
    to_face_box : BoxTransform
        Converts the model's boxes to the face boxes that the network was trained on.
    graph : bytes, optional
        The network that a model file carries. The default is the bundled face network.
    threads : int

    Raises
    ------
    ModelError
        If no release has bundled `graph`.
    """

    def __init__(
        self, to_face_box: BoxTransform, graph: bytes | None = None, threads: int = 1
    ) -> None:
        if graph is not None:
            digest = hashlib.sha256(graph).hexdigest()
            if digest not in RELEASED_NETWORKS:
                raise ModelError(
                    f"unsupported feature network, SHA-256 {digest}; "
                    "upgrade headwise or retrain the model"
                )
        self.to_face_box = to_face_box
        self.network = Network(graph or FACE_NETWORK, threads)

    def crop(self, image: Image, xywh: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Cut the crop of each box."""
        return crop_faces(image, self.to_face_box.apply(xywh), self.network.crop)

    def extract_features(self, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Compute one row of features for each crop."""
        outputs, maps = self.network.run_on_crops(crops, ["outputs", "features"])
        return np.hstack([maps, decode_poses(outputs).angles], dtype=np.float32)

    def serialize(self) -> dict[str, Any]:
        """Return the entry of a model file that `parse_features` reads."""
        return {
            "kind": "network",
            "redraw": serialize_box_transform(self.to_face_box),
            "graph": np.frombuffer(self.network.graph, np.uint8),
        }


type FeatureExtractor = DescriptorFeatures | NetworkFeatures


def parse_features(entry: dict[str, Any], threads: int) -> FeatureExtractor:
    """Create the features that an entry of a model file describes."""
    if entry["kind"] == "network":
        to_face_box = parse_box_transform(entry["redraw"])
        return NetworkFeatures(to_face_box, entry["graph"].tobytes(), threads)
    crop = CropSpec(entry["crop"]["size"], entry["crop"]["scale"])
    return DescriptorFeatures(entry["name"], entry["settings"], crop, threads)


def serialize_box_transform(transform: BoxTransform) -> dict[str, float]:
    """Return the entry of a model file that `parse_box_transform` reads."""
    return dict(zip(_BOX_TRANSFORM_KEYS, transform, strict=True))


def parse_box_transform(entry: dict[str, float]) -> BoxTransform:
    """Create the transform that an entry of a model file describes."""
    return BoxTransform(*(entry[key] for key in _BOX_TRANSFORM_KEYS))
