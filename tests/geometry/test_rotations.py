import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from headwise import geometry
from headwise.geometry.directions import PITCH_CLASSES, YAW_CLASSES, classify_direction

poses = st.tuples(st.floats(-179, 179), st.floats(-85, 85), st.floats(-179, 179))
NOSE, CROWN = np.array([0, 0, -1]), np.array([0, -1, 0])


def test_positive_angles_move_nose_left_nose_up_and_crown_right():
    assert (geometry.angles_to_matrices([30, 0, 0]) @ NOSE)[0] == pytest.approx(-0.5)
    assert (geometry.angles_to_matrices([0, 30, 0]) @ NOSE)[1] == pytest.approx(-0.5)
    assert (geometry.angles_to_matrices([0, 0, 30]) @ CROWN)[0] == pytest.approx(0.5)


def test_pitch_keeps_its_meaning_at_full_profile():
    assert (geometry.angles_to_matrices([90, 30, 10]) @ NOSE)[1] == pytest.approx(-0.5)


@given(poses)
def test_conversions_round_trip(angles):
    for convert, invert in [
        (geometry.angles_to_matrices, geometry.angles_from_matrices),
        (geometry.angles_to_quaternions, geometry.angles_from_quaternions),
    ]:
        np.testing.assert_allclose(invert(convert(angles)), angles, atol=1e-6)
    for full_yaw in (False, True):
        restored = geometry.angles_from_300wlp(geometry.angles_to_300wlp(angles, full_yaw=full_yaw))
        assert geometry.geodesic_degrees(restored, angles) < 1e-4


@given(poses, st.floats(0.1, 10))
@example((30, 90, 20), 1)
@example((30, -90, 20), 2)
def test_small_batch_conversions_match_scipy(angles, norm):
    rotation = geometry.angles_to_rotation([angles])
    quaternions = geometry.angles_to_quaternions([angles])
    assert quaternions[0, 3] >= 0
    assert abs(np.vdot(quaternions, rotation.as_quat())) == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(
        geometry.angles_from_quaternions(-norm * quaternions),
        geometry.angles_from_rotation(rotation),
        atol=1e-6,
    )


def test_300wlp_composes_pitch_first():
    x, y, z = np.radians([-20, 60, 10])
    about_x = np.array([[1, 0, 0], [0, np.cos(x), -np.sin(x)], [0, np.sin(x), np.cos(x)]])
    about_y = np.array([[np.cos(y), 0, np.sin(y)], [0, 1, 0], [-np.sin(y), 0, np.cos(y)]])
    about_z = np.array([[np.cos(z), -np.sin(z), 0], [np.sin(z), np.cos(z), 0], [0, 0, 1]])
    matrix = geometry.angles_to_matrices(geometry.angles_from_300wlp([60, 20, 10]))
    np.testing.assert_allclose(matrix, about_x @ about_y @ about_z, atol=1e-12)


@pytest.mark.parametrize("angles", [[170, 0, 0], [-120, 0, 0], [0, 10, 175]])
def test_300wlp_with_full_yaw_separates_rear_from_inverted_heads(angles):
    np.testing.assert_allclose(geometry.angles_to_300wlp(angles, full_yaw=True), angles, atol=1e-9)


@given(poses)
def test_mirroring_reflects_the_rotation(angles):
    flip = np.diag([-1, 1, 1])
    mirrored = geometry.angles_to_matrices(geometry.mirror_angles(angles))
    expected = flip @ geometry.angles_to_matrices(angles) @ flip
    np.testing.assert_allclose(mirrored, expected, atol=1e-9)


def test_differences_take_the_shorter_arc():
    assert geometry.geodesic_degrees([170, 0, 0], [-170, 0, 0]) == pytest.approx(20)
    assert geometry.wrap_degrees([340, -190, 180, 5]).tolist() == [-20, 170, -180, 5]


def test_direction_classes_are_the_persons_own():
    classes = [YAW_CLASSES[index] for index in classify_direction([-11, -10, 10, 11])]
    assert classes == ["left", "ahead", "ahead", "right"]
    assert PITCH_CLASSES[classify_direction(30)] == "up"
