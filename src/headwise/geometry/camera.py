"""The change of reference from the line of sight to a camera's axes or to a chosen zero pose."""

import dataclasses
import os
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headwise.errors import UsageError
from headwise.geometry.boxes import compute_box_centres
from headwise.geometry.calibration import Calibration
from headwise.geometry.calibration_files import read_calibration
from headwise.geometry.head_size import FACE_HEIGHT_MM, estimate_face_height
from headwise.geometry.heads import Heads
from headwise.geometry.rotations import (
    angles_from_rotation,
    angles_to_rotation,
    quaternions_to_rotation,
)

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

type CalibrationChoice = Calibration | str | os.PathLike[str]

# A box's centre, and its neighbours one pixel right and down for finite differences.
_SAMPLE_OFFSETS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


class Camera:
    """What is known about the camera, and the corrections that follow from it.

    Parameters
    ----------
    fov : float, optional
        The field of view across the upright image's width, in degrees.
    zero : array_like, shape (3,), optional
        The yaw, pitch and roll, as reported without `zero`, of a head that faces straight ahead.
    calibration : Calibration or path, optional
        The intrinsic parameters or the file that holds them, in place of `fov`.

    Raises
    ------
    InputError
        If a parameter is invalid, or both `fov` and `calibration` are given.
    """

    def __init__(
        self,
        fov: float | None = None,
        zero: ArrayLike | None = None,
        calibration: CalibrationChoice | None = None,
    ) -> None:
        if fov is not None and not (isinstance(fov, Real) and 0 < fov < 180):
            raise UsageError(f"fov must be between 0 and 180 degrees; got {fov!r}")
        if fov is not None and calibration is not None:
            raise UsageError("give either fov or camera, not both: a calibration includes the fov")
        self.fov = fov
        self.calibration = None if calibration is None else _load_calibration(calibration)
        self._zero_inverse = None if zero is None else _parse_zero(zero).inv()

    @property
    def gives_position(self) -> bool:
        """Whether heads get a `position`, which requires `fov` or `calibration`."""
        return self.fov is not None or self.calibration is not None

    def with_zero(self, zero: ArrayLike | None) -> Camera:
        """Return a camera with the same lens and another `zero`."""
        return Camera(self.fov, zero, self.calibration)

    def correct(
        self,
        heads: Heads,
        image_shape: tuple[int, ...],
        face_sizes: NDArray[np.float64] | None = None,
    ) -> Heads:
        """Convert angles from the line of sight to the configured reference, and add positions.

        Parameters
        ----------
        heads : Heads
            Heads whose angles are relative to the line of sight, as a model estimates them.
        image_shape : tuple of int
        face_sizes : ndarray, shape (n, 2), optional
            The widths and heights that determine distances, if not those of the heads' boxes.

        Returns
        -------
        Heads

        Raises
        ------
        InputError
            If the calibration does not fit `image_shape`.
        """
        if self.calibration is not None:
            self.calibration.check_image_shape(image_shape)
        if not (self.gives_position or self._zero_inverse is not None) or not len(heads):
            return heads
        rotation, position = heads.rotation, heads.position
        if self.gives_position:
            rays, pixels_per_radian = self._compute_rays(heads.xywh, image_shape)
            sizes = heads.xywh[:, 2:] if face_sizes is None else face_sizes
            angular_sizes = sizes / pixels_per_radian
            distances = FACE_HEIGHT_MM / estimate_face_height(angular_sizes, rotation.as_matrix())
            position = rays * distances[:, None]
            rotation = _rotate_axis_to(rays) * rotation
        if self._zero_inverse is not None:
            rotation = self._zero_inverse * rotation
        return dataclasses.replace(heads, angles=angles_from_rotation(rotation), position=position)

    def compute_apparent_rotation(self, heads: Heads, image_shape: tuple[int, ...]) -> Rotation:
        """Undo `correct`: return the rotations that the heads appear to have in the image."""
        rotation = heads.rotation
        if self._zero_inverse is not None:
            rotation = self._zero_inverse.inv() * rotation
        if self.gives_position and len(heads):
            rays, _ = self._compute_rays(heads.xywh, image_shape)
            rotation = _rotate_axis_to(rays).inv() * rotation
        return rotation

    def _compute_rays(
        self, xywh: NDArray[np.float64], image_shape: tuple[int, ...]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the unit ray to each box, and the pixels per radian there along x and y."""
        calibration = self.calibration or Calibration.from_fov(self.fov or 0, image_shape)
        points = compute_box_centres(xywh)[:, None] + _SAMPLE_OFFSETS
        rays = calibration.compute_rays(points.reshape(-1, 2), image_shape).reshape(-1, 3, 3)
        # Away from the axis a sphere projects to an ellipse. Its extent along x and y follows
        # from the diagonal of the inverse metric of the mapping from pixels to rays.
        derivatives = rays[:, 1:] - rays[:, :1]
        metric = derivatives @ derivatives.mT
        determinant = metric[:, 0, 0] * metric[:, 1, 1] - metric[:, 0, 1] ** 2
        # Outside a lens model's domain the rays coincide, and the scale is undefined.
        determinant[determinant <= 0] = np.nan
        return rays[:, 0], np.sqrt(metric[:, [1, 0], [1, 0]] / determinant[:, None])


def remove_zero(angles: NDArray[np.float64], zero: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the angles that the same heads have without a zero pose.

    Parameters
    ----------
    angles : ndarray, shape (n, 3)
        An angle that is NaN counts as 0 in the conversion, and stays NaN.
    zero : ndarray, shape (n, 3)
        Each row's zero pose, or NaN for a row that has none.
    """
    rows = np.isfinite(zero).all(axis=1)
    return _rotate_rows(angles, rows, angles_to_rotation(zero[rows])) if rows.any() else angles


def convert_to_line_of_sight(
    angles: NDArray[np.float64], position: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Convert angles from the camera's axes to the line of sight to each `position`, (n, 3).

    A row without a position is unchanged. Missing angles are treated as in `remove_zero`.
    """
    distances = np.linalg.norm(position, axis=1, keepdims=True)
    rows = (position[:, 2] + distances[:, 0]) > 0
    if not rows.any():
        return angles
    return _rotate_rows(angles, rows, _rotate_axis_to(position[rows] / distances[rows]).inv())


def _rotate_rows(
    angles: NDArray[np.float64], rows: NDArray[np.bool_], rotation: Rotation
) -> NDArray[np.float64]:
    rotated = angles.copy()
    rotated[rows] = angles_from_rotation(rotation * angles_to_rotation(np.nan_to_num(angles[rows])))
    return np.where(np.isnan(angles), np.nan, rotated)


def _rotate_axis_to(rays: NDArray[np.float64]) -> Rotation:
    """Return the shortest rotations from the optical axis to unit `rays`."""
    x, y, z = rays.T
    return quaternions_to_rotation(np.column_stack([-y, x, np.zeros_like(x), z + 1]))


def _parse_zero(zero: ArrayLike) -> Rotation:
    try:
        angles = np.array(zero, np.float64)
    except TypeError, ValueError:
        angles = np.empty(0)
    if angles.shape != (3,) or not np.isfinite(angles).all():
        raise UsageError(f"zero must be three angles: yaw, pitch and roll; got {zero!r}")
    return angles_to_rotation(angles)


def _load_calibration(calibration: CalibrationChoice) -> Calibration:
    if isinstance(calibration, Calibration):
        return calibration
    if not isinstance(calibration, str | os.PathLike):
        raise UsageError(f"camera must be the path of a calibration file; got {calibration!r}")
    return read_calibration(calibration)
