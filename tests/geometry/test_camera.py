import dataclasses

import cv2
import numpy as np
import pytest

from headwise import Heads, InputError
from headwise.geometry import Camera, Detections, angles_from_rotation, angles_to_rotation
from headwise.geometry.calibration import Calibration

SHAPE = (480, 640)
MATRIX = np.array([[420.0, 0, 345], [0, 410, 222], [0, 0, 1]])
PINHOLE = Calibration((420, 410), (345, 222), (640, 480))
WIDE_ANGLE = dataclasses.replace(PINHOLE, distortion=(-0.32, 0.11, 0.002, -0.001, -0.01))
FISHEYE = dataclasses.replace(PINHOLE, distortion=(0.05, -0.02, 0, 0), distortion_model="fisheye")


def create_heads(xywh, angles=(0, 0, 0)):
    detections = Detections(np.array([xywh], float), np.ones(1))
    return Heads.from_detections(detections, np.array([angles], float), np.ones(1))


def project_points(points, calibration):
    """Project with OpenCV, and convert to box coordinates."""
    project = cv2.fisheye.projectPoints if calibration is FISHEYE else cv2.projectPoints
    distortion = np.array(calibration.distortion or [0.0] * 4)
    return project(points[:, None], np.zeros(3), np.zeros(3), MATRIX, distortion)[0][:, 0] + 0.5


def project_sphere(centre, calibration):
    """Return the bounding box of a sphere whose diameter is a face's height."""
    directions = np.random.default_rng(0).normal(size=(5000, 3))
    surface = centre + 92.5 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    pixels = project_points(surface, calibration)
    return [*pixels.min(axis=0), *np.ptp(pixels, axis=0)]


@pytest.mark.parametrize("centre", [(640, 240), (100, 50), (320, 400)])
def test_head_facing_the_lens_points_back_along_its_ray(centre):
    (head,) = Camera(fov=90).correct(create_heads([centre[0] - 20, centre[1] - 25, 40, 50]), SHAPE)
    np.testing.assert_allclose(
        head.position[:2] / head.position[2], np.subtract(centre, (320, 240)) / 320, atol=1e-12
    )
    np.testing.assert_allclose(
        head.rotation.apply([0, 0, -1]), -head.position / np.linalg.norm(head.position), atol=1e-9
    )


def test_distance_of_frontal_head_follows_from_its_height():
    (head,) = Camera(fov=90).correct(create_heads([295, 208, 50, 64]), SHAPE)
    np.testing.assert_allclose(head.position, [0, 0, 925], rtol=0.02)
    np.testing.assert_allclose(head.angles, 0, atol=1e-9)


@pytest.mark.parametrize("roll", [30, 45, 90, -120, 180])
def test_distance_is_independent_of_roll(roll):
    def compute_distance(degrees):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        size = np.hypot([50 * cos, 64 * cos], [64 * sin, 50 * sin])
        heads = create_heads([*((320, 240) - size / 2), *size], [0, 0, degrees])
        return Camera(fov=90).correct(heads, SHAPE).position[0, 2]

    assert compute_distance(roll) == pytest.approx(compute_distance(0), rel=0.01)


@pytest.mark.parametrize("calibration", [PINHOLE, WIDE_ANGLE, FISHEYE])
def test_position_is_recovered_anywhere_in_a_distorted_image(calibration):
    camera = Camera(calibration=calibration)

    def recover_position(centre):
        return camera.correct(create_heads(project_sphere(centre, calibration)), SHAPE).position[0]

    # A sphere's box is wider than a face's, which scales all distances by one factor.
    scale = recover_position([0, 0, 2000])[2] / 2000
    for centre in ([-1500, 900, 2000], [1100, -700, 2000], [0, 800, 1500]):
        np.testing.assert_allclose(recover_position(centre) / scale, centre, atol=15)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, -90])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_calibration_follows_rotated_and_resized_images(degrees, scale):
    point = np.array([-0.6, 0.3, 1])
    marker = np.zeros(SHAPE)
    column, row = project_points(point[None], WIDE_ANGLE)[0].astype(int)
    marker[row, column] = 1
    rotated = np.rot90(marker, -degrees // 90)
    position = (np.argwhere(rotated)[:, ::-1] + 0.5) * scale
    shape = tuple(int(side * scale) for side in rotated.shape)

    calibration = WIDE_ANGLE.rotate(degrees)
    calibration.check_image_shape(shape)
    (ray,) = calibration.compute_rays(position, shape)
    expected = angles_to_rotation([0, 0, degrees]).apply(point)
    np.testing.assert_allclose(ray / ray[2], expected, atol=0.003)


def test_calibration_for_another_aspect_ratio_is_rejected_even_without_heads():
    with pytest.raises(InputError, match="for 640x480 images, and this one is 1280x720"):
        Camera(calibration=PINHOLE).correct(Heads.empty(), (720, 1280))


def test_calibration_without_a_size_is_rejected_for_other_resolutions():
    calibration = dataclasses.replace(PINHOLE, sensor_size=None)
    calibration.check_image_shape(SHAPE)
    with pytest.raises(InputError, match="add image_width and image_height"):
        calibration.check_image_shape((960, 1280))


def test_zero_compensates_for_a_tilted_camera():
    tilt = [10, -25, 5]
    apparent = angles_to_rotation(tilt) * angles_to_rotation([140, 10, 0])
    heads = create_heads([0, 0, 9, 9], angles_from_rotation(apparent))
    corrected = Camera().with_zero(tilt).correct(heads, SHAPE)
    np.testing.assert_allclose(corrected.angles, [[140, 10, 0]], atol=1e-9)


@pytest.mark.parametrize("lens", [{"fov": 70}, {"calibration": WIDE_ANGLE}])
def test_apparent_rotation_inverts_the_correction(lens):
    camera, heads = Camera(zero=[10, -25, 5], **lens), create_heads([30, 40, 9, 9], [40, 10, 100])
    apparent = camera.compute_apparent_rotation(camera.correct(heads, SHAPE), SHAPE)
    assert apparent.approx_equal(heads.rotation).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fov": 0}, "fov must be"),
        ({"fov": 180}, "fov must be"),
        ({"fov": np.nan}, "fov must be"),
        ({"fov": "70"}, "fov must be"),
        ({"zero": [1, 2]}, "zero must be"),
        ({"zero": "2.5"}, "zero must be"),
        ({"zero": [0, np.nan, 0]}, "zero must be"),
        ({"calibration": 0}, "camera must be the path"),
        ({"fov": 70, "calibration": PINHOLE}, "either fov or camera"),
    ],
)
def test_invalid_camera_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        Camera(**settings)
