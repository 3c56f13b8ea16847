"""The calibration files of OpenCV (YAML, XML, JSON) and ROS (camera_info YAML)."""

import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError, format_cause
from headwise.geometry.calibration import Calibration, DistortionModel

# Keys in lower case without underscores. OpenCV has no fixed schema: these are the names in its
# samples and tutorials, in ROS's files and in a printed CameraInfo message.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distcoefs", "d", "dist")
_DISTORTION_MODELS: dict[str, DistortionModel] = {
    "plumb_bob": "brown-conrady",
    "rational_polynomial": "brown-conrady",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}
_COEFFICIENT_COUNTS = {"brown-conrady": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}
# OpenCV's version directive in YAML and its comments in JSON are not valid YAML.
_OPENCV_EXTENSIONS = re.compile(rb"%YAML:1\.\d|(?<=\s)// .*")

type Fields = dict[str, Any]


def read_calibration(path: str | os.PathLike[str]) -> Calibration:
    """Read a camera's intrinsic parameters.

    Parameters
    ----------
    path : str or path-like
        A file written by OpenCV's `FileStorage` or by ROS's `camera_calibration`.

    Returns
    -------
    Calibration

    Raises
    ------
    InputError
        If the file cannot be read, or holds no valid camera matrix or distortion coefficients.
    """
    try:
        fields = _parse_document(Path(path).read_bytes())
        fx, fy, cx, cy = _parse_camera_matrix(fields)
        distortion, model = _parse_distortion(fields)
        return Calibration((fx, fy), (cx, cy), _parse_image_size(fields), distortion, model)
    except (OSError, ValueError) as error:
        raise InputError(format_cause(error), path=path) from error


def _parse_document(content: bytes) -> Fields:
    """Return the top-level fields, with every scalar as a string."""
    import yaml  # Takes 15 ms, which a run without a calibration does not need.

    message = "not an OpenCV or ROS calibration in YAML, XML or JSON"
    try:
        if b"<opencv_storage" in content:
            document = _convert_element(ElementTree.fromstring(content))
        else:
            # BaseLoader reads JSON too, and ignores the tag "!!opencv-matrix".
            content = _OPENCV_EXTENSIONS.sub(b"", content).expandtabs()
            document = next(yaml.load_all(content, yaml.BaseLoader), None)
    except (yaml.YAMLError, ElementTree.ParseError) as error:
        raise ValueError(f"{message} ({format_cause(error)})") from error
    if not isinstance(document, dict):
        raise ValueError(message)
    return {key.lower().replace("_", ""): value for key, value in document.items()}


def _convert_element(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _convert_element(child) for child in element}
    words = (element.text or "").split()
    return words[0] if len(words) == 1 else words


def _find_numbers(fields: Fields, *keys: str) -> NDArray[np.float64] | None:
    """Return the flattened values of the first of `keys` that is present."""
    key = next((key for key in keys if key in fields), None)
    if key is None:
        return None
    value = fields[key]
    try:
        numbers = np.array(value["data"] if isinstance(value, dict) else value, np.float64)
    except KeyError, TypeError, ValueError:
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise ValueError(f"the field {key!r} must hold finite numbers; got {value}")
    return numbers.ravel()


def _parse_camera_matrix(fields: Fields) -> tuple[float, float, float, float]:
    matrix = _find_numbers(fields, *_MATRIX_KEYS)
    if matrix is None:
        raise ValueError("the calibration has no camera_matrix field")
    if matrix.size != 9 or min(matrix[0], matrix[4]) <= 0 or matrix[6:].tolist() != [0, 0, 1]:
        raise ValueError(
            "camera_matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1] with positive fx and fy; "
            f"got {matrix.tolist()}"
        )
    fx, _, cx, _, fy, cy = matrix[:6].tolist()
    return fx, fy, cx, cy


def _parse_distortion(fields: Fields) -> tuple[tuple[float, ...], DistortionModel]:
    model_name = str(fields.get("distortionmodel") or "plumb_bob")
    if model_name not in _DISTORTION_MODELS:
        raise ValueError(
            f"distortion_model must be one of {', '.join(_DISTORTION_MODELS)}; got {model_name!r}"
        )
    # OpenCV's calibration tutorial writes a flag in place of a model name.
    is_fisheye = fields.get("fisheyemodel") in ("1", "true")
    model = "fisheye" if is_fisheye else _DISTORTION_MODELS[model_name]
    numbers = _find_numbers(fields, *_DISTORTION_KEYS)
    if numbers is None:
        # Coefficients under an unrecognised name must not be ignored in silence.
        if unknown_keys := [key for key in fields if "dist" in key and "model" not in key]:
            raise ValueError(f"rename the field {unknown_keys[0]!r} to distortion_coefficients")
        numbers = np.empty(0)
    if len(numbers) not in _COEFFICIENT_COUNTS[model]:
        counts = " or ".join(str(count) for count in _COEFFICIENT_COUNTS[model] if count)
        raise ValueError(
            f"the {model} model needs {counts} distortion_coefficients; got {len(numbers)}"
        )
    return tuple(numbers.tolist()), model


def _parse_image_size(fields: Fields) -> tuple[int, int] | None:
    size = _find_numbers(fields, "imagesize", "cameraresolution", "resolution")
    if size is None:
        width = _find_numbers(fields, "imagewidth", "width")
        height = _find_numbers(fields, "imageheight", "height")
        if width is None or height is None:
            return None
        size = np.append(width, height)
    if size.size != 2 or size.min() < 1:
        raise ValueError(f"the image width and height must be positive; got {size.tolist()}")
    return int(size[0]), int(size[1])
