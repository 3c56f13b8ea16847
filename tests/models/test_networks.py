import hashlib
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_images import create_background, paste_face

import headwise
from headwise.geometry import (
    BoxTransform,
    angles_to_rotation,
    compute_box_centres,
    geodesic_degrees,
    wrap_degrees,
)
from headwise.geometry.rotations import angles_from_rotation, mirror_angles
from headwise.models import layout, load_model
from headwise.models.network import FACE_NETWORK, NetworkModel, PoseNetworkOutput, decode_poses
from headwise.models.releases import RELEASED_NETWORKS

BOX = np.array([[127.0, 80, 66, 80]])
ANGLES = st.tuples(st.floats(-180, 180), st.floats(-85, 85), st.floats(-180, 180))


def create_outputs(angles):
    outputs = np.zeros((1, layout.POSE_OUTPUT_COUNT))
    outputs[0, layout.ROTATION_COLUMNS] = angles_to_rotation(angles).as_matrix()[:, :2].T.ravel()
    outputs[0, layout.HEAD_LOGIT_COLUMN] = 10
    return outputs


def create_portrait(roll=0):
    return paste_face(create_background(), (160, 120), 80, roll)


def test_bundled_feature_network_is_listed_as_released():
    digest = hashlib.sha256(FACE_NETWORK.read_bytes()).hexdigest()
    assert digest in RELEASED_NETWORKS, f"add {digest} to RELEASED_NETWORKS"


@given(ANGLES, st.floats(0.2, 5))
def test_decoding_recovers_any_rotation_from_scaled_columns(angles, scale):
    outputs = create_outputs(angles)
    outputs[0, :3] *= scale
    assert geodesic_degrees(decode_poses(outputs).angles[0], angles) < 1e-4


@given(ANGLES)
def test_mirror_signs_mirror_the_rotation(angles):
    mirrored = decode_poses(create_outputs(angles) * layout.MIRROR_SIGNS).angles[0]
    assert geodesic_degrees(mirrored, mirror_angles(angles)) < 1e-4


def test_rear_head_has_a_larger_uncertainty_than_a_face():
    face, rear = (decode_poses(create_outputs((yaw, 0, 0))).uncertainty[0] for yaw in (0, 180))
    assert face < 7
    assert rear > 18


@pytest.mark.parametrize("name", ["default", "accurate"])
def test_model_survives_pickling(name):
    model, image = load_model(name), create_portrait()
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(image, BOX).angles, model.predict(image, BOX).angles)


@pytest.mark.accuracy
@pytest.mark.parametrize("roll", [-90, 90])
def test_lying_face_is_detected_with_its_roll(estimator, roll):
    upright = estimator.estimate(create_portrait())
    heads = estimator.estimate(create_portrait(roll))
    assert len(heads) == 1
    assert abs((heads.roll[0] - upright.roll[0] - roll + 180) % 360 - 180) < 15


@pytest.mark.accuracy
@pytest.mark.parametrize("roll", [-90, 90, 180])
def test_rolled_face_in_a_given_box_has_its_roll(estimator, roll):
    upright = estimator.estimate(create_portrait(), BOX)
    heads = estimator.estimate(create_portrait(roll), [[122, 82, 76, 76]])
    assert abs(wrap_degrees(heads.roll[0] - upright.roll[0] - roll)) < 15


@pytest.mark.accuracy
def test_four_in_five_inverted_portraits_are_detected_with_their_roll(estimator, shared_data):
    paths = sorted((shared_data / "pointing04").glob("*/*[0-9]+0+0.jpg"))
    images = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[::-1, ::-1].copy() for path in paths)
    hits = [(np.abs(estimator.estimate(image).roll) > 160).any() for image in images]
    assert len(hits) == 30
    assert np.mean(hits) >= 0.8


@pytest.mark.accuracy
@pytest.mark.parametrize(
    "transform", [BoxTransform(0, -0.12, 1.4, 1.35), BoxTransform(0, 0.1, 0.85, 0.72)]
)
def test_box_in_another_style_gives_the_same_angles(estimator, transform):
    image = create_portrait()
    expected = estimator.estimate(image, BOX).angles
    assert np.abs(estimator.estimate(image, transform.apply(BOX)).angles - expected).mean() < 2


def draw_mask(image, x, y, w, h):
    corners = [(0.05, 0.47), (0.5, 0.42), (0.95, 0.47), (0.88, 0.8), (0.5, 0.95), (0.12, 0.8)]
    polygon = (np.array(corners) * (w, h) + (x, y)).astype(np.int32)
    return cv2.fillConvexPoly(image.copy(), polygon, 15)


def cut_in_half(image, x, y, w, h):
    return image[:, : int(x + w / 2)].copy()


def project_dots(image, x, y, w, h):
    dots = (np.random.default_rng(0).random(image.shape) < 0.015).astype(np.float32)
    return np.clip(image * (0.6 + 9 * cv2.GaussianBlur(dots, (0, 0), 1.2)), 0, 255).astype(np.uint8)


def measure_degraded_portraits(shared_data, degrade, tilt):
    estimator = headwise.Estimator()
    paths = sorted((shared_data / "pointing04").glob(f"*/*[0-9][0-9]1??+{tilt}+0.jpg"))
    errors, uncertainties, clean_uncertainties = [], [], []
    for path in paths:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        clean = estimator.estimate(image).largest()
        heads = estimator.estimate(degrade(image, *clean.xywh[0])).largest()
        if len(heads):
            errors.append(geodesic_degrees(heads.angles, clean.angles)[0])
            uncertainties.append(heads.uncertainty[0])
            clean_uncertainties.append(clean.uncertainty[0])
    return errors, uncertainties, clean_uncertainties


@pytest.mark.accuracy
def test_typical_masked_face_that_looks_steeply_up_is_within_its_uncertainty(shared_data):
    errors, uncertainties, _ = measure_degraded_portraits(shared_data, draw_mask, 60)
    assert len(errors) >= 12
    assert np.median(errors) < np.median(uncertainties)


@pytest.mark.accuracy
@pytest.mark.parametrize("degrade", [draw_mask, cut_in_half, project_dots])
def test_degraded_face_is_found_and_its_uncertainty_covers_the_error(shared_data, degrade):
    errors, uncertainties, clean_uncertainties = measure_degraded_portraits(
        shared_data, degrade, 30
    )
    assert len(errors) >= 12
    assert np.mean(uncertainties) > np.mean(clean_uncertainties)
    assert np.mean(errors) < 1.2 * np.mean(uncertainties)


@given(ANGLES)
def test_quarter_turn_rolls_the_rotation_clockwise(angles):
    turned = create_outputs(angles)[:, layout.QUARTER_TURN_ORDER] * layout.QUARTER_TURN_SIGNS
    expected = angles_to_rotation((0, 0, 90)) * angles_to_rotation(angles)
    actual = angles_to_rotation(decode_poses(turned).angles[0])
    assert (expected.inv() * actual).magnitude() < 1e-6


class ExactModel(NetworkModel):
    """Gives the exact outputs for one head in `BOX`, as it appears in each turned crop."""

    def __init__(self, angles):
        self.angles = angles

    def run_on_boxes(self, image, xywh, quarter_turns=()):
        turn_count = quarter_turns[0] if quarter_turns else 0
        turn = angles_to_rotation((0, 0, -90 * turn_count))
        outputs = create_outputs(angles_from_rotation(turn * angles_to_rotation(self.angles)))
        size = xywh[0, 2:].max()
        offset = (compute_box_centres(BOX) - compute_box_centres(xywh))[0] / size
        log_size = np.log(np.roll(BOX[0, 2:], turn_count) / size)
        outputs[0, layout.BOX_COLUMNS] = *turn.apply([*offset, 0])[:2], *log_size
        if not quarter_turns:
            # The first crop gets the box only roughly right.
            outputs[0, layout.BOX_COLUMNS] += 0.05, -0.03, 0.1, 0.02
        return PoseNetworkOutput(xywh, outputs)


@pytest.mark.parametrize("roll", [0, 90, 180, -90])
def test_second_crop_gives_the_box_and_pose_in_image_coordinates(roll):
    angles = 20, 10, roll
    output = ExactModel(angles).run_with_correction(None, np.array([[115.0, 55, 125, 125]]))
    np.testing.assert_allclose(output.corrected_boxes, BOX)
    assert geodesic_degrees(decode_poses(output.outputs).angles[0], angles) < 1e-4


class BiasedModel(NetworkModel):
    """Reads a yaw of 6 degrees in a turned crop and of 0 in an upright one, at a given roll."""

    def __init__(self, roll):
        self.roll = roll

    def run_on_boxes(self, image, xywh, quarter_turns=()):
        turn_count = quarter_turns[0] if quarter_turns else 0
        turn = angles_to_rotation((0, 0, -90 * turn_count))
        rotation = turn * angles_to_rotation((6 * bool(turn_count), 0, self.roll))
        return PoseNetworkOutput(xywh, create_outputs(angles_from_rotation(rotation)))


def test_angles_are_continuous_where_the_turned_crop_takes_over():
    rolls = np.arange(-180, 180, 0.5)
    yaws = np.array([BiasedModel(roll).predict(None, BOX).angles[0, 0] for roll in rolls])
    assert np.abs(np.diff(yaws)).max() < 0.5
    assert yaws[np.abs(rolls) < 50] == pytest.approx(0)
    assert yaws[np.abs(rolls) > 70] == pytest.approx(6)


def test_detected_poses_equal_those_for_the_detected_boxes(estimator):
    image = create_portrait()
    heads = estimator.estimate(image)
    assert len(heads) == 1
    np.testing.assert_allclose(estimator.estimate(image, heads.xywh).angles, heads.angles)
