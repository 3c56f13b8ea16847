import dataclasses
import json

import cv2
import numpy as np
import pytest

from headwise import InputError
from headwise.geometry.calibration import Calibration
from headwise.geometry.calibration_files import read_calibration

EXPECTED = Calibration((420.5, 410), (345, 222), (640, 480), (-0.3, 0.1, 2e-05, 0, 0))
ROS_FILE = """\
image_width: 640
image_height: 480
camera_name: caméra
camera_matrix:
  rows: 3
  cols: 3
  data: [420.5, 0. , 345.,
         0. , 410, 222, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.3, 0.1, 2e-05, 0, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [380, 0, 340, 0, 0, 390, 220, 0, 0, 0, 1, 0]
"""
CAMERA_INFO_MESSAGE = """\
header:
  frame_id: camera
height: 480
width: 640
distortion_model: "plumb_bob"
D: [-0.3, 0.1, 2.0e-05, 0.0, 0.0]
K: [420.5, 0.0, 345.0, 0.0, 410.0, 222.0, 0.0, 0.0, 1.0]
---
"""
OPENCV_4_FILE = """\
%YAML:1.0
---
calibration_time: "Mon Jan  5 10:00:00 2026"
cameraResolution: [ 640, 480 ]
cameraMatrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 4.205e+02, 0., 345., 0., 410.,
       222., 0., 0., 1. ]
dist_coeffs: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -3.0e-01, 0.1, 2.e-05, 0., 0. ]
"""
ROS_INI_FILE = """\
# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo/left]

camera matrix
420.5 0 345
0 410 222
0 0 1

distortion
-0.3 0.1 2e-05 0 0

projection
380 0 340 0
0 390 220 0
0 0 1 0
"""
KALIBR_FILE = """\
cam0:
  camera_model: pinhole
  distortion_coeffs: [-0.3, 0.1, 2e-05, 0, 0]
  distortion_model: radtan
  intrinsics: [420.5, 410, 345, 222]
  resolution: [640, 480]
"""
UNLABELLED_FILE = "K: [420, 0, 320, 0, 420, 240, 0, 0, 1]\nD: [-0.03, 0.05, -0.04, 0.01]\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calibration.yaml"


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize("flags", [cv2.FILE_STORAGE_WRITE, cv2.FILE_STORAGE_WRITE_BASE64])
def test_files_written_by_opencv_are_read(tmp_path, suffix, flags):
    path = tmp_path / f"calibration{suffix}"
    storage = cv2.FileStorage(str(path), flags)
    storage.write("camera_name", "Ann's camera")
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.writeComment("flags: +fix_aspectRatio")
    storage.write("camera_matrix", np.array([[420.5, 0, 345], [0, 410, 222], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([EXPECTED.distortion]))
    storage.release()
    assert read_calibration(path) == EXPECTED


@pytest.mark.parametrize(
    "text", [ROS_FILE, CAMERA_INFO_MESSAGE, OPENCV_4_FILE, ROS_INI_FILE, KALIBR_FILE]
)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_each_format_gives_the_same_calibration(path, text, encoding, newline):
    path.write_text(text, encoding, newline=newline)
    assert read_calibration(path) == EXPECTED


def test_json_indented_with_tabs_is_read(path):
    fields = {"mtx": [[420.5, 0, 345], [0, 410, 222], [0, 0, 1]], "dist": [EXPECTED.distortion]}
    path.write_text(json.dumps(fields | {"image_size": [640, 480]}, indent="\t"))
    assert read_calibration(path) == EXPECTED


@pytest.mark.parametrize("ending", ["0, 0]", "0, 0, 0]"])
def test_equidistant_model_is_read_as_fisheye(path, ending):
    text = ROS_FILE.replace("plumb_bob", "equidistant").replace("2e-05, 0, 0]", ending)
    path.write_text(text, "utf-8")
    changes = {"distortion": (-0.3, 0.1, 0, 0), "distortion_model": "fisheye"}
    assert read_calibration(path) == dataclasses.replace(EXPECTED, **changes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("camera_matrix", "matrix", "no camera_matrix"),
        ("420.5", "0", "positive fx and fy"),
        ("420.5", "420,5", r"must be \[fx, 0, cx"),
        ("420.5", "nan", "finite numbers"),
        ("plumb_bob", "fov", "distortion_model must be one of"),
        ("2e-05, 0, 0]", "0]", "needs 4 or 5 or 8 or 12 or 14 distortion_coefficients; got 3"),
        ("image_width: 640", "image_width: 320", r"principal point, \(345, 222\), is outside"),
        ("image_width: 640", "", "both image_width and image_height"),
        ("camera_name", "model: fisheye\nname", "both a fisheye and a non-fisheye model"),
        (ROS_FILE, UNLABELLED_FILE, "without a model are ambiguous"),
        (ROS_FILE, "K: [190, 0, 256, 0, 190, 256, 0, 0, 1]\nD: [0.003, 0, -0.002, 0]", "ambiguous"),
        (ROS_FILE, KALIBR_FILE + KALIBR_FILE.replace("cam0", "cam1"), "only one of cam0, cam1"),
        (ROS_FILE, KALIBR_FILE.replace("pinhole", "omni"), "unsupported"),
        (ROS_FILE, ROS_INI_FILE * 2, "several cameras"),
        (ROS_FILE, OPENCV_4_FILE.replace("]", ""), "not an OpenCV or ROS calibration"),
        ("distortion_coefficients", "lens_distortion", "rename the field"),
        ("image_width: 640", "image_width: 0", "width and height must be positive"),
        ("rows: 3", "rows: [3", "not an OpenCV or ROS calibration"),
        (ROS_FILE, "", "not an OpenCV or ROS calibration"),
    ],
)
def test_invalid_file_is_reported_with_its_path_and_cause(path, old, new, message):
    path.write_text(ROS_FILE.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message) as caught:
        read_calibration(path)
    assert str(caught.value).startswith(str(path))


def test_missing_file_is_reported(path):
    with pytest.raises(InputError, match="no such file"):
        read_calibration(path)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("model: fisheye", "fisheye"),
        ("camera_model: Fisheye", "fisheye"),
        ("fisheye_model: True", "fisheye"),
        ("camera_model: pinhole\ndistortion_model: equidistant", "fisheye"),
        ("fisheye_model: 0", "brown-conrady"),
        ("model: C920\ndistortion_model: plumb_bob", "brown-conrady"),
    ],
)
@pytest.mark.parametrize("directive", ["", "%YAML:1.0\n"])
def test_label_decides_the_model_of_four_coefficients(path, directive, label, expected):
    path.write_text(directive + UNLABELLED_FILE + label)
    assert read_calibration(path).distortion_model == expected


def test_four_unlabelled_coefficients_with_small_tangential_terms_are_a_pinhole(path):
    path.write_text(UNLABELLED_FILE.replace("-0.04, 0.01", "0.001, -0.0005"))
    assert read_calibration(path).distortion_model == "brown-conrady"


def test_roi_gives_the_rays_of_the_same_sensor_pixels(path):
    roi = "roi: {x_offset: 400, y_offset: 100, width: 200, height: 200}\n"
    path.write_text(roi + CAMERA_INFO_MESSAGE)
    rays = read_calibration(path).compute_rays(np.array([[10.0, 20]]), (200, 200))
    np.testing.assert_allclose(rays, EXPECTED.compute_rays(np.array([[410.0, 120]]), (480, 640)))
    path.write_text("roi: {x_offset: 0, y_offset: 0, width: 0, height: 0}\n" + CAMERA_INFO_MESSAGE)
    assert read_calibration(path) == EXPECTED
