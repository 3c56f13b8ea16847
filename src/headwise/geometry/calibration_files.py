"""The calibration files of OpenCV, ROS and Kalibr."""

import os
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.errors import HeadwiseError, InputError, format_cause
from headwise.geometry.calibration import Calibration, DistortionModel
from headwise.text import read_text

# Keys in lower case without separators. OpenCV has no fixed schema: these are the names in its
# samples and tutorials, in ROS's and Kalibr's files and in a printed CameraInfo message.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics")
_DISTORTION_KEYS = (
    "distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs", "d",
    "dist", "distortion",
)  # fmt: skip
_MODEL_KEYS = ("distortionmodel", "cameramodel", "lensmodel", "model", "modeltype")
_DISTORTION_MODELS: dict[str, DistortionModel] = {
    "plumbbob": "brown-conrady",
    "rationalpolynomial": "brown-conrady",
    "brownconrady": "brown-conrady",
    "radtan": "brown-conrady",
    "radialtangential": "brown-conrady",
    "none": "brown-conrady",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
    "opencvfisheye": "fisheye",
    "kannalabrandt": "fisheye",
}
_UNSUPPORTED_PROJECTIONS = ("omni", "mei", "ds", "eucm")
_COEFFICIENT_COUNTS = {"brown-conrady": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}
# Beyond either limit, four coefficients are as likely to be a fisheye's k1 to k4 as k1, k2, p1, p2.
_MAX_TANGENTIAL_COEFFICIENT = 0.005
_MAX_PINHOLE_HALF_WIDTH = 1.2  # In focal lengths: a field of view of 100 degrees.
# A principal point this near the edge, as a fraction of the size, belongs to another resolution.
_PRINCIPAL_POINT_MARGIN = 0.1

type Fields = dict[str, Any]


def read_calibration(path: str | os.PathLike[str]) -> Calibration:
    """Read a camera's intrinsic parameters.

    Parameters
    ----------
    path : str or path-like
        A file from OpenCV's `FileStorage`, ROS's `camera_calibration` (YAML or INI) or Kalibr.

    Returns
    -------
    Calibration

    Raises
    ------
    InputError
        If the file cannot be read, or its parameters are missing, invalid or ambiguous.
    """
    try:
        fields = _select_camera(_parse_document(read_text(Path(path))))
        fx, fy, cx, cy = _parse_camera_matrix(fields)
        distortion, model = _parse_distortion(fields, half_width=cx / fx)
        principal_point, size = _parse_image_region(fields, cx, cy)
        return Calibration((fx, fy), principal_point, size, distortion, model)
    except HeadwiseError as error:
        raise InputError(error.reason, path=path) from error
    except ValueError as error:
        raise InputError(format_cause(error), path=path) from error


def _parse_document(text: str) -> Fields:
    """Return the top-level fields. A number may be a string."""
    import yaml  # Takes 15 ms, which a run without a calibration does not need.

    message = "not an OpenCV or ROS calibration in YAML, XML, JSON or INI, or a Kalibr camchain"
    text = "\n".join(text.splitlines()).lstrip("\n") + "\n"
    try:
        if re.search(r"^\s*\[image\]", text, re.MULTILINE | re.IGNORECASE):
            return _parse_ros_ini(text)
        if re.search(r"opencv[-_](storage|matrix)|^%YAML:", text):
            storage = cv2.FileStorage()
            storage.open(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            document = _convert_node(storage.root())
        else:
            # BaseLoader reads JSON too, and keeps 1e-5, which YAML 1.1 does not take for a number.
            document = next(yaml.load_all(text.expandtabs(), yaml.BaseLoader), None)
    except (yaml.YAMLError, cv2.error, RecursionError) as error:
        raise ValueError(f"{message} ({format_cause(error).rpartition('error: ')[2]})") from error
    if not isinstance(document, dict):
        raise ValueError(message)
    return _fold_keys(document)


def _convert_node(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _convert_node(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_convert_node(node.at(index)) for index in range(node.size())]
    return str(node.real()).removesuffix(".0") if node.isInt() or node.isReal() else node.string()


def _parse_ros_ini(text: str) -> Fields:
    """Parse ROS's INI format, in which each name is followed by lines of numbers."""
    text = re.sub(r"[#;].*|\[.*\]", "", text)
    entries = re.findall(r"^\s*([a-z][a-z ]*?)\s+([-+.\d]\S*(?:\s+[-+.\d]\S*)*)", text, re.M | re.I)
    fields = {_fold_name(name): numbers.split() for name, numbers in entries}
    if len(fields) < len(entries):
        raise ValueError("the file describes several cameras; keep the sections of only one")
    return fields


def _fold_name(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name)).lower()


def _fold_keys(mapping: Any) -> Fields:
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {_fold_name(key): value for key, value in items}


def _select_camera(fields: Fields) -> Fields:
    """Return the fields of a Kalibr camchain's only camera, and any other file's as they are."""
    names = [key for key in fields if re.fullmatch(r"cam\d+", key)]
    if len(names) > 1:
        raise ValueError(f"the file describes several cameras; keep only one of {', '.join(names)}")
    return _fold_keys(fields[names[0]]) if names else fields


def _find_numbers(fields: Fields, *keys: str) -> NDArray[np.float64] | None:
    """Return the flattened values of the first of `keys` that is present."""
    key = next((key for key in keys if key in fields), None)
    if key is None:
        return None
    value = fields[key]
    try:
        numbers = np.array(
            _fold_keys(value)["data"] if isinstance(value, dict) else value, np.float64
        )
    except KeyError, TypeError, ValueError:
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise ValueError(f"the field {key!r} must hold finite numbers; got {value}")
    return numbers.ravel()


def _parse_camera_matrix(fields: Fields) -> tuple[float, float, float, float]:
    names = [_fold_name(fields[key]) for key in _MODEL_KEYS if key in fields]
    if "xi" in fields or set(names).intersection(_UNSUPPORTED_PROJECTIONS):
        raise ValueError("omnidirectional camera models are unsupported; use pinhole or fisheye")
    matrix = _find_numbers(fields, *_MATRIX_KEYS)
    if matrix is None:
        raise ValueError("the calibration has no camera_matrix field")
    if matrix.size == 4 and "intrinsics" in fields:
        matrix = np.array([matrix[0], 0, matrix[2], 0, matrix[1], matrix[3], 0, 0, 1])
    if matrix.size != 9 or min(matrix[0], matrix[4]) <= 0 or matrix[6:].tolist() != [0, 0, 1]:
        raise ValueError(
            "camera_matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1] with positive fx and fy; "
            f"got {matrix.tolist()}"
        )
    fx, _, cx, _, fy, cy = matrix[:6].tolist()
    return fx, fy, cx, cy


def _parse_model(fields: Fields) -> DistortionModel | None:
    """Return the distortion model that the file names, if any."""
    names = {key: _fold_name(fields[key]) for key in _MODEL_KEYS if fields.get(key)}
    # Under the other keys, an unknown name may be the camera's product name.
    if names.get("distortionmodel", "none") not in _DISTORTION_MODELS:
        raise ValueError(
            "distortion_model must be one of plumb_bob, rational_polynomial, radtan, equidistant, "
            f"fisheye; got {fields['distortionmodel']!r}"
        )
    models = {_DISTORTION_MODELS[name] for name in names.values() if name in _DISTORTION_MODELS}
    # OpenCV's calibration tutorial writes a flag in place of a model name.
    for key in fields.keys() & {"fisheyemodel", "fisheye", "isfisheye"}:
        is_set = _fold_name(fields[key]) in ("1", "1.0", "true", "yes", "on")
        models.add("fisheye" if is_set else "brown-conrady")
    if len(models) > 1:
        raise ValueError("the file names both a fisheye and a non-fisheye model; remove one")
    # A pinhole projection can have either model, so it decides only where nothing else does.
    return next(iter(models), "brown-conrady" if "pinhole" in names.values() else None)


def _parse_distortion(
    fields: Fields, half_width: float
) -> tuple[tuple[float, ...], DistortionModel]:
    model = _parse_model(fields)
    numbers = _find_numbers(fields, *_DISTORTION_KEYS)
    if numbers is None:
        # Coefficients under an unrecognised name must not be ignored in silence.
        if unknown_keys := [key for key in fields if "dist" in key and "model" not in key]:
            raise ValueError(f"rename the field {unknown_keys[0]!r} to distortion_coefficients")
        numbers = np.empty(0)
    if model is None and len(numbers) == 4 and numbers.any():
        is_tangential = np.abs(numbers[2:]).max() <= _MAX_TANGENTIAL_COEFFICIENT
        if not is_tangential or half_width > _MAX_PINHOLE_HALF_WIDTH:
            raise ValueError(
                "four distortion coefficients without a model are ambiguous; add "
                "'distortion_model: fisheye' for cv2.fisheye's k1 to k4, or "
                "'distortion_model: plumb_bob' for k1, k2, p1, p2"
            )
    model = model or "brown-conrady"
    if model == "fisheye" and not numbers[4:].any():
        numbers = numbers[:4]
    if len(numbers) not in _COEFFICIENT_COUNTS[model]:
        counts = " or ".join(str(count) for count in _COEFFICIENT_COUNTS[model] if count)
        raise ValueError(
            f"the {model} model needs {counts} distortion_coefficients; got {len(numbers)}"
        )
    return tuple(numbers.tolist()), model


def _parse_image_region(
    fields: Fields, cx: float, cy: float
) -> tuple[tuple[float, float], tuple[int, int] | None]:
    """Return the principal point and the image size, within ROS's `roi` if the file has one."""
    size = _parse_image_size(fields)
    if size and np.abs(np.divide((cx, cy), size) - 0.5).max() > 0.5 - _PRINCIPAL_POINT_MARGIN:
        raise ValueError(
            f"the principal point, ({cx:g}, {cy:g}), is outside or at the edge of a "
            f"{size[0]}x{size[1]} image; set image_width and image_height to the calibrated size"
        )
    roi = _fold_keys(fields.get("roi"))
    x, y, width, height = (
        0.0 if (value := _find_numbers(roi, key)) is None else value.item()
        for key in ("xoffset", "yoffset", "width", "height")
    )
    # A roi without a size means the whole image.
    if min(width, height) < 1:
        return (cx, cy), size
    return (cx - x, cy - y), (int(width), int(height))


def _parse_image_size(fields: Fields) -> tuple[int, int] | None:
    size = _find_numbers(fields, "imagesize", "cameraresolution", "resolution")
    if size is None:
        width = _find_numbers(fields, "imagewidth", "width")
        height = _find_numbers(fields, "imageheight", "height")
        if width is None and height is None:
            return None
        if width is None or height is None:
            raise ValueError("give both image_width and image_height, or neither")
        size = np.append(width, height)
    if size.size != 2 or size.min() < 1:
        raise ValueError(f"the image width and height must be positive; got {size.tolist()}")
    return int(size[0]), int(size[1])
