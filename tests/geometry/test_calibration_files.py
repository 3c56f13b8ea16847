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


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calibration.yaml"


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_files_written_by_opencv_are_read(tmp_path, suffix):
    path = tmp_path / f"calibration{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.writeComment("flags: +fix_aspectRatio")
    storage.write("camera_matrix", np.array([[420.5, 0, 345], [0, 410, 222], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([EXPECTED.distortion]))
    storage.release()
    assert read_calibration(path) == EXPECTED


@pytest.mark.parametrize("text", [ROS_FILE, CAMERA_INFO_MESSAGE, OPENCV_4_FILE])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_yaml_variants_give_the_same_calibration(path, text, encoding, newline):
    path.write_text(text, encoding, newline=newline)
    assert read_calibration(path) == EXPECTED


def test_json_indented_with_tabs_is_read(path):
    fields = {"mtx": [[420.5, 0, 345], [0, 410, 222], [0, 0, 1]], "dist": [EXPECTED.distortion]}
    path.write_text(json.dumps(fields | {"image_size": [640, 480]}, indent="\t"))
    assert read_calibration(path) == EXPECTED


def test_equidistant_model_is_read_as_fisheye(path):
    text = ROS_FILE.replace("plumb_bob", "equidistant").replace("2e-05, 0, 0]", "0, 0]")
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
        ("plumb_bob", "omni", "distortion_model must be one of"),
        ("plumb_bob", "equidistant", "fisheye model needs 4 distortion_coefficients; got 5"),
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
