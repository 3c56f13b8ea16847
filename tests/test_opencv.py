import cv2
import numpy as np

from headwise.geometry.calibration import Calibration
from headwise.opencv import ThreadLimit, silence_opencv


def test_overlapping_thread_limits_restore_the_count_once():
    with ThreadLimit(3):
        with ThreadLimit(1):
            pass
        assert cv2.getNumThreads() == 3


def test_log_is_silenced_with_the_api_of_opencv_4_12(monkeypatch):
    levels = []
    monkeypatch.delattr(cv2.utils, "logging")
    monkeypatch.setattr(cv2, "setLogLevel", lambda level: levels.append(level) or 3, raising=False)
    with silence_opencv():
        assert levels == [0]
    assert levels == [0, 3]


def test_points_are_undistorted_with_the_api_of_opencv_4(monkeypatch):
    calibration = Calibration((400, 400), (320, 240), distortion=(-0.3, 0.1, 0, 0))
    points = np.array([[600.0, 400.0]])
    expected = calibration.compute_rays(points, (480, 640))
    monkeypatch.setattr(cv2, "undistortPointsIter", cv2.undistortPoints, raising=False)
    monkeypatch.setattr(cv2, "undistortPoints", None)
    np.testing.assert_array_equal(calibration.compute_rays(points, (480, 640)), expected)
