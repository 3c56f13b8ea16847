import tempfile

import numpy as np
import pytest
from synthetic_images import write_clip
from web.harness import find_chromium, launch_chromium, render_oscillation, render_scene, run_server
from web.page_helpers import SCENE

from headwise.geometry import BoxTransform
from headwise.models.features import NetworkFeatures
from headwise.models.fitted import Branch, FittedModel
from headwise.models.layers import Dense


@pytest.fixture(scope="module")
def server():
    with run_server() as running_server:
        yield running_server


@pytest.fixture
def temp_directory(tmp_path, monkeypatch):
    """The directory in which the server creates its temporary files."""
    directory = tmp_path / "temp"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture(scope="session")
def video_path(tmp_path_factory):
    """A clip of one person, with 24 frames."""
    return write_clip(tmp_path_factory.mktemp("clips") / "one.mkv", render_oscillation(24))


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    """A model file, custom.headwise, that gives every head a yaw of 142 degrees."""
    features = NetworkFeatures(BoxTransform())
    crops = features.crop(render_scene(), np.array([[250.0, 130, 140, 170]]))
    weights = np.zeros((1, features.extract_features(crops).shape[1], 1), np.float32)
    branch = Branch(0, [Dense(weights, np.float32([142]))], ["yaw"])
    path = tmp_path_factory.mktemp("models") / "custom.headwise"
    FittedModel([features], [branch], BoxTransform(), 5.0, {}).save(path)
    return str(path)


@pytest.fixture(scope="session")
def calibration_path(tmp_path_factory):
    """A ROS calibration of a 1280x960 camera."""
    path = tmp_path_factory.mktemp("calibrations") / "camera.yaml"
    path.write_text(
        "image_width: 1280\nimage_height: 960\n"
        "camera_matrix: {rows: 3, cols: 3, data: [800, 0, 640, 0, 800, 480, 0, 0, 1]}\n"
        "distortion_model: plumb_bob\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}\n"
    )
    return path


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not find_chromium():
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    clip_path = tmp_path_factory.mktemp("camera") / "scene.y4m"
    # A low frame rate saves CPU time.
    write_clip(clip_path, [SCENE] * 2, codec="rawvideo", rate=8)
    with launch_chromium(clip_path) as running_browser:
        yield running_browser
