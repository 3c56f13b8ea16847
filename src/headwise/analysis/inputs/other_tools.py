"""OpenFace's and py-feat's tables, converted to this project's columns and angle convention."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headwise.analysis.signals import BoolArray, FloatArray
from headwise.errors import InputError
from headwise.geometry import ANGLE_NAMES, angles_from_300wlp
from headwise.io.tables.cells import NumberKind
from headwise.io.tables.chunks import Schema
from headwise.io.tables.columns import Columns
from headwise.io.tables.poses import stack_columns, validate_pose_columns
from headwise.io.tables.rows import BOX_COLUMNS, POSITION_COLUMNS

_OPENFACE_ANGLES = ("pose_Ry", "pose_Rx", "pose_Rz")
_OPENFACE_POSITION = ("pose_Tx", "pose_Ty", "pose_Tz")
_PY_FEAT_ANGLES = ("Yaw", "Pitch", "Roll")
_PY_FEAT_BOX = ("FaceRectX", "FaceRectY", "FaceRectWidth", "FaceRectHeight")
_MAX_FRAME_RATE_RATIO = 1.1

OPENFACE = Schema(
    "pose_Rx",
    dict.fromkeys(("frame", "face_id", "success"), NumberKind.INTEGER)
    | dict.fromkeys(("timestamp", *_OPENFACE_POSITION), NumberKind.GENERAL)
    | dict.fromkeys(("confidence", *_OPENFACE_ANGLES), NumberKind.SMALL),
    ("source",),
    "frame,face_id,timestamp,confidence,success,pose_Rx,pose_Ry,pose_Rz",
    keeps_other_columns=False,
)
PY_FEAT = Schema(
    "FaceRectX",
    {"frame": NumberKind.INTEGER}
    | dict.fromkeys(_PY_FEAT_BOX, NumberKind.GENERAL)
    | dict.fromkeys(("FaceScore", *_PY_FEAT_ANGLES), NumberKind.SMALL),
    ("input", "approx_time", "Identity"),
    "FaceRectX,FaceRectY,FaceRectWidth,FaceRectHeight,Pitch,Roll,Yaw,input,frame",
    keeps_other_columns=False,
)


def convert_openface(columns: Columns) -> None:
    """Convert in place. A row whose `success` is 0 becomes a frame without a head."""
    columns_by_name = {
        "source": _get_sources(columns, "source"),
        "frame": columns.get_numbers("frame") - (np.fmin.reduce(columns.get_numbers("frame")) > 0),
        "time_s": columns.get_numbers("timestamp"),
    }
    head = {"track_id": columns.get_numbers("face_id"), "score": columns.get_numbers("confidence")}
    position = stack_columns(columns, _OPENFACE_POSITION)
    if (has_position := position[:, 2] > 0).any():
        position[~has_position] = np.nan
        head |= dict(zip(POSITION_COLUMNS, position.T, strict=True))
    angles = np.degrees(stack_columns(columns, _OPENFACE_ANGLES)) * (1, -1, 1)
    _replace_columns(columns, columns_by_name, head, angles, columns.get_numbers("success") == 0)


def convert_py_feat(columns: Columns, frame_rate: float | None) -> None:
    """Convert in place. A row without a box or angles becomes a frame without a head."""
    sources, frames = _get_sources(columns, "input"), columns.get_numbers("frame")
    angles, xywh = stack_columns(columns, _PY_FEAT_ANGLES), stack_columns(columns, _PY_FEAT_BOX)
    # Current versions write radians with anticlockwise roll, and early ones degrees with clockwise.
    if not (np.abs(angles) > np.pi).any():
        angles = np.degrees(angles) * (1, 1, -1)
    time_s = frames / (frame_rate or np.nan)
    for source in set(sources) if frame_rate is None else ():
        is_own = sources == source
        time_s[is_own] = frames[is_own] / _infer_frame_rate(columns, is_own)
    head = dict(zip(BOX_COLUMNS, xywh.T, strict=True)) | {"score": columns.get_numbers("FaceScore")}
    # Identities change within one person's video, so they apply only where faces share a frame.
    if len(set(zip(sources, frames, strict=True))) < len(frames):
        identities = columns.get_texts("Identity")
        ids = {name: index for index, name in enumerate(dict.fromkeys(filter(None, identities)))}
        head = {"track_id": np.array([ids.get(name, np.nan) for name in identities])} | head
    frame_columns = {"source": sources, "frame": frames, "time_s": time_s.round(6)}
    _replace_columns(columns, frame_columns, head, angles, ~(xywh[:, 2:] > 0).all(axis=1))


def _get_sources(columns: Columns, name: str) -> NDArray[np.object_]:
    """Return a column of sources. Both tools name a table after its video, which is the default."""
    default = columns.path.stem if columns.path else "video"
    return np.array([cell or default for cell in columns.get_texts(name)], object)


def _infer_frame_rate(columns: Columns, is_selected: BoolArray) -> float:
    """Return the highest frame rate that py-feat's whole-second `approx_time` allows."""
    matches = [
        re.fullmatch(r"(\d+):(\d\d)(:00)?", cell)
        for cell in np.array(columns.get_texts("approx_time"), object)[is_selected]
    ]
    seconds = np.array(
        [60 * int(match[1]) + int(match[2]) if match else np.nan for match in matches]
    )
    frames = columns.get_numbers("frame")[is_selected]
    highest = np.fmin.reduce(frames[seconds > 0] / seconds[seconds > 0], initial=np.inf)
    if not highest <= _MAX_FRAME_RATE_RATIO * np.fmax.reduce(frames / (seconds + 1)):
        reason = "this py-feat table does not give its video's frame rate; pass it as frame_rate"
        raise InputError(f"{reason} (--frame-rate)", path=columns.path)
    return float(highest)


def _replace_columns(
    columns: Columns,
    frame_columns: dict[str, NDArray[Any]],
    head_columns: dict[str, FloatArray],
    pitch_first_angles: FloatArray,
    is_failed: BoolArray,
) -> None:
    is_failed = is_failed | np.isnan(pitch_first_angles).any(axis=1)
    angles = angles_from_300wlp(np.nan_to_num(pitch_first_angles)).round(3)
    head_columns |= dict(zip(ANGLE_NAMES, angles.T, strict=True))
    columns.arrays = frame_columns | {
        name: np.where(is_failed, np.nan, values) for name, values in head_columns.items()
    }
    validate_pose_columns(columns)
