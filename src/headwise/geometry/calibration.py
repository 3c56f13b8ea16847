"""A camera's intrinsic calibration: the mapping from pixels to rays."""

import dataclasses
import math
from typing import Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from headwise.errors import InputError

type DistortionModel = Literal["brown-conrady", "fisheye"]

# Resizing rounds an image's sides, which changes its aspect ratio slightly.
_ASPECT_RATIO_TOLERANCE = 0.01
# OpenCV's default of 5 iterations leaves errors of many pixels with a wide-angle lens.
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-10)
# The angles from the optical axis at which the fisheye model is tabulated for inversion.
_FISHEYE_ANGLES = np.radians(np.linspace(0, 135, 1081))
# The clockwise rotations of image coordinates, in which y points down.
_IMAGE_ROTATIONS = {
    90 * count: np.linalg.matrix_power([[0.0, -1.0], [1.0, 0.0]], count) for count in range(4)
}


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Intrinsic parameters in OpenCV's convention, where (0, 0) is the first pixel's centre.

    Attributes
    ----------
    focal_length : (float, float)
        fx and fy in pixels.
    principal_point : (float, float)
        cx and cy in pixels.
    sensor_size : (int, int) or None
        The width and height of the calibrated images. If None, images are assumed to match.
    distortion : tuple of float
        The coefficients in OpenCV's order; empty for an ideal lens.
    distortion_model : {"brown-conrady", "fisheye"}
    rotation_degrees : int
        The clockwise rotation that images have undergone since they left the sensor.
    """

    focal_length: tuple[float, float]
    principal_point: tuple[float, float]
    sensor_size: tuple[int, int] | None = None
    distortion: tuple[float, ...] = ()
    distortion_model: DistortionModel = "brown-conrady"
    rotation_degrees: int = 0

    @classmethod
    def from_fov(cls, fov: float, image_shape: tuple[int, ...]) -> Self:
        """Create an ideal pinhole camera that sees `fov` degrees across the image's width."""
        height, width = image_shape[:2]
        focal_length = width / 2 / math.tan(math.radians(fov) / 2)
        return cls((focal_length, focal_length), ((width - 1) / 2, (height - 1) / 2))

    @property
    def image_size(self) -> tuple[int, int] | None:
        """The calibrated width and height after the rotation, or None if they are unknown."""
        if self.sensor_size is None or self.rotation_degrees % 180 == 0:
            return self.sensor_size
        return self.sensor_size[::-1]

    def rotate(self, degrees: int) -> Self:
        """Return the calibration of images rotated clockwise by a multiple of 90 `degrees`."""
        if degrees % 90:
            raise InputError(f"the rotation must be a multiple of 90 degrees; got {degrees}")
        return dataclasses.replace(self, rotation_degrees=(self.rotation_degrees + degrees) % 360)

    def check_image_shape(self, image_shape: tuple[int, ...]) -> None:
        """Check that images of this shape can be resized copies of the calibrated ones.

        Raises
        ------
        InputError
            If their aspect ratio differs or, when the calibrated size is unknown, if the
            principal point is outside the middle third of the image.
        """
        height, width = image_shape[:2]
        if self.image_size is None:
            sensor_size = (height, width) if self.rotation_degrees % 180 else (width, height)
            if (np.abs(np.divide(self.principal_point, sensor_size) - 0.5) > 1 / 6).any():
                raise InputError(
                    f"the calibration's principal point, {self.principal_point}, is far from the "
                    f"centre of a {width}x{height} image; add image_width and image_height to it"
                )
            return
        calibrated_width, calibrated_height = self.image_size
        ratio = width * calibrated_height / (height * calibrated_width)
        if abs(ratio - 1) > _ASPECT_RATIO_TOLERANCE:
            raise InputError(
                f"the calibration is for {calibrated_width}x{calibrated_height} images, and this "
                f"one is {width}x{height}; calibrate the camera at that aspect ratio"
            )

    def compute_rays(
        self, points: NDArray[np.float64], image_shape: tuple[int, ...]
    ) -> NDArray[np.float64]:
        """Compute the unit vector from the lens towards each image point.

        Parameters
        ----------
        points : ndarray, shape (n, 2)
            x and y in the coordinates of boxes, where (0, 0) is the first pixel's corner.
        image_shape : tuple of int
            The shape of the image, which may have been resized since calibration.

        Returns
        -------
        ndarray, shape (n, 3)
            Directions in the frame of the rotated image: x right, y down, z into the scene.
        """
        size = np.array(image_shape[1::-1])
        calibrated_size = np.array(self.image_size or size)
        sensor_to_image = _IMAGE_ROTATIONS[self.rotation_degrees]
        from_centre = (points / size - 0.5) * calibrated_size @ sensor_to_image
        sensor_points = from_centre + (np.abs(calibrated_size @ sensor_to_image) - 1) / 2
        normalized = (sensor_points - self.principal_point) / self.focal_length
        if self.distortion_model == "fisheye":
            rays = _unproject_fisheye(normalized, self.distortion)
        else:
            rays = _unproject_brown_conrady(normalized, self.distortion)
        rays[:, :2] = rays[:, :2] @ sensor_to_image.T
        return rays


def _unproject_brown_conrady(
    points: NDArray[np.float64], coefficients: tuple[float, ...]
) -> NDArray[np.float64]:
    if any(coefficients):
        undistorted = cv2.undistortPoints(
            points[:, None], np.eye(3), np.array(coefficients), criteria=_UNDISTORT_CRITERIA
        )
        points = np.asarray(undistorted, np.float64).reshape(-1, 2)
    rays = np.column_stack([points, np.ones(len(points))])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _unproject_fisheye(
    points: NDArray[np.float64], coefficients: tuple[float, ...]
) -> NDArray[np.float64]:
    # `cv2.fisheye.undistortPoints` stops at 90 degrees from the axis, which such lenses exceed.
    radii = _FISHEYE_ANGLES * np.polyval([*coefficients[::-1], 1], _FISHEYE_ANGLES**2)
    point_radii = np.linalg.norm(points, axis=1)
    angles = np.interp(point_radii, np.maximum.accumulate(radii), _FISHEYE_ANGLES)
    scale = np.sin(angles) / np.maximum(point_radii, np.finfo(float).tiny)
    return np.column_stack([points * scale[:, None], np.cos(angles)])
