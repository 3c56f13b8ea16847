"""The project's angle convention, and conversions to and from other representations.

Angles are in degrees with shape ``(..., 3)``: yaw, pitch, roll. With x right, y down and z into
the scene, ``R = Ry(yaw) Rx(-pitch) Rz(roll)`` maps head coordinates to camera coordinates.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

ANGLE_NAMES = ("yaw", "pitch", "roll")

# Pitch is positive upwards, which is a negative rotation about x.
_AXIS_SIGNS = np.array([1.0, -1.0, 1.0])
_HALF_DEGREE = math.radians(0.5)
# Up to this many rotations, a loop over Python floats is faster than SciPy's call overhead.
_MAX_SCALAR_BATCH = 32
# Below this cosine of the pitch, yaw and roll rotate about the same axis.
_GIMBAL_LOCK_COSINE = 1e-7


def angles_to_rotation(angles: ArrayLike) -> Rotation:
    """Convert angles ``(3,)`` or ``(n, 3)`` to a SciPy head-to-camera rotation."""
    return _import_rotation().from_euler("YXZ", np.multiply(angles, _AXIS_SIGNS), degrees=True)


def quaternions_to_rotation(xyzw: ArrayLike) -> Rotation:
    """Convert quaternions ``(4,)`` or ``(n, 4)`` of any nonzero norm to a SciPy rotation."""
    return _import_rotation().from_quat(xyzw)


def angles_to_matrices(angles: ArrayLike) -> NDArray[np.float64]:
    """Convert angles ``(..., 3)`` to head-to-camera rotation matrices ``(..., 3, 3)``."""
    return angles_to_rotation(angles).as_matrix()


def angles_to_quaternions(angles: ArrayLike) -> NDArray[np.float64]:
    """Convert angles ``(..., 3)`` to unit quaternions ``(..., 4)``: x, y, z, w with w >= 0."""
    rows = np.asarray(angles)
    if _is_small_batch(rows, 3):
        return np.array([convert_angles_to_quaternion(*row) for row in rows.tolist()])
    return angles_to_rotation(rows).as_quat(canonical=True)


def angles_from_rotation(rotation: Rotation) -> NDArray[np.float64]:
    """Convert a SciPy rotation to angles. At a pitch of 90 degrees either way, roll is 0."""
    return rotation.as_euler("YXZ", degrees=True, suppress_warnings=True) * _AXIS_SIGNS


def angles_from_matrices(matrices: ArrayLike) -> NDArray[np.float64]:
    """Convert head-to-camera rotation matrices ``(..., 3, 3)`` to angles ``(..., 3)``."""
    return angles_from_rotation(_import_rotation().from_matrix(matrices))


def angles_from_quaternions(xyzw: ArrayLike) -> NDArray[np.float64]:
    """Convert quaternions ``(..., 4)``, x, y, z, w of any nonzero norm, to angles ``(..., 3)``."""
    rows = np.asarray(xyzw)
    if _is_small_batch(rows, 4):
        return np.array([convert_quaternion_to_angles(*row) for row in rows.tolist()])
    return angles_from_rotation(quaternions_to_rotation(rows))


def convert_angles_to_quaternion(yaw: float, pitch: float, roll: float) -> Sequence[float]:
    """Convert one pose to x, y, z, w: the scalar form of `angles_to_quaternions`."""
    half_yaw, half_pitch, half_roll = yaw * _HALF_DEGREE, -pitch * _HALF_DEGREE, roll * _HALF_DEGREE
    cos_y, sin_y = math.cos(half_yaw), math.sin(half_yaw)
    cos_x, sin_x = math.cos(half_pitch), math.sin(half_pitch)
    cos_z, sin_z = math.cos(half_roll), math.sin(half_roll)
    x = cos_y * sin_x * cos_z + sin_y * cos_x * sin_z
    y = sin_y * cos_x * cos_z - cos_y * sin_x * sin_z
    z = cos_y * cos_x * sin_z - sin_y * sin_x * cos_z
    w = cos_y * cos_x * cos_z + sin_y * sin_x * sin_z
    return (x, y, z, w) if w >= 0 else (-x, -y, -z, -w)


def convert_quaternion_to_angles(x: float, y: float, z: float, w: float) -> Sequence[float]:
    """Convert one quaternion to yaw, pitch, roll: the scalar form of `angles_from_quaternions`."""
    squared_norm = x * x + y * y + z * z + w * w
    if not squared_norm > 0:
        raise ValueError(f"a quaternion must have a nonzero norm; got {(x, y, z, w)}")
    # Elements of the rotation matrix, multiplied by the squared norm.
    r02, r22 = 2 * (x * z + y * w), w * w - x * x - y * y + z * z
    r10, r11 = 2 * (x * y + z * w), w * w - x * x + y * y - z * z
    pitch_cosine = math.hypot(r02, r22)
    pitch = math.degrees(math.atan2(2 * (y * z - x * w), pitch_cosine))
    if pitch_cosine < _GIMBAL_LOCK_COSINE * squared_norm:
        r20, r00 = 2 * (x * z - y * w), w * w + x * x - y * y - z * z
        return math.degrees(math.atan2(-r20, r00)), pitch, 0.0
    return math.degrees(math.atan2(r02, r22)), pitch, math.degrees(math.atan2(r10, r11))


def angles_from_300wlp(angles: ArrayLike) -> NDArray[np.float64]:
    """Convert from the convention of 300W-LP and AFLW2000, ``R = Rx(-pitch) Ry(yaw) Rz(roll)``.

    Parameters
    ----------
    angles : array_like, shape (..., 3)
        Yaw, pitch and roll in degrees. The datasets' own files store pitch, yaw, roll in radians.

    Returns
    -------
    ndarray, shape (..., 3)
        The same rotations as this project's yaw, pitch and roll.
    """
    pitch_first = np.multiply(angles, _AXIS_SIGNS)[..., [1, 0, 2]]
    return angles_from_rotation(_import_rotation().from_euler("XYZ", pitch_first, degrees=True))


def angles_to_300wlp(angles: ArrayLike, *, full_yaw: bool = False) -> NDArray[np.float64]:
    """Convert to the convention of 300W-LP and AFLW2000; the inverse of `angles_from_300wlp`.

    Parameters
    ----------
    angles : array_like, shape (..., 3)
        This project's yaw, pitch and roll in degrees.
    full_yaw : bool
        Every rotation has two decompositions. By default, return the one with yaw within
        90 degrees, in which a head that faces away has pitch and roll near 180. If True, return
        the one with pitch within 90 degrees, whose yaw covers the full circle.

    Returns
    -------
    ndarray, shape (..., 3)
        Yaw, pitch and roll in degrees.
    """
    pitch_first = angles_to_rotation(angles).as_euler("XYZ", degrees=True, suppress_warnings=True)
    converted = pitch_first[..., [1, 0, 2]] * _AXIS_SIGNS
    if not full_yaw:
        return converted
    alternative = wrap_degrees(converted * [-1, 1, 1] + 180)
    return np.where(np.abs(converted[..., 1:2]) > 90, alternative, converted)


def mirror_angles(angles: ArrayLike) -> NDArray[np.float64]:
    """Return the angles that the same heads have in an image flipped left to right."""
    return np.multiply(angles, [-1.0, 1.0, -1.0])


def wrap_degrees(degrees: ArrayLike) -> NDArray[np.float64]:
    """Wrap angles, or differences between angles, to the interval [-180, 180)."""
    return np.add(degrees, 180.0) % 360 - 180


def geodesic_degrees(angles: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Compute the angle of the smallest rotation between corresponding poses.

    Parameters
    ----------
    angles, others : array_like, shape (..., 3)
        Yaw, pitch and roll in degrees.

    Returns
    -------
    ndarray, shape (...)
        Degrees, from 0 to 180.
    """
    return np.degrees((angles_to_rotation(angles).inv() * angles_to_rotation(others)).magnitude())


@cache
def _import_rotation() -> type[Rotation]:
    # The import takes as long as the rest of a run on one photo, which does not need it.
    from scipy.spatial.transform import Rotation

    return Rotation


def _is_small_batch(rows: NDArray[np.generic], column_count: int) -> bool:
    return rows.shape[1:] == (column_count,) and 0 < len(rows) <= _MAX_SCALAR_BATCH
