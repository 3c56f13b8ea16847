import numpy as np
from scipy.spatial.transform import Rotation

from headwise import Heads
from headwise.geometry import Detections, Poses
from headwise.geometry.heads import NO_DETECTIONS, concatenate_detections

DETECTIONS = Detections(np.array([[0.0, 0, 5, 5], [9, 9, 8, 8]]), np.array([0.6, 0.9]))


def create_heads(angles):
    return Heads.from_detections(DETECTIONS, np.array(angles, float), np.ones(2))


def test_heads_support_indexing_and_iteration():
    heads = create_heads([[1, 2, 3], [4, 5, 6]])
    assert [head.pitch for head in heads] == [2, 5]
    assert heads[heads.yaw > 2].roll.tolist() == heads.largest().roll.tolist() == [6]
    assert heads[0].rotation.single
    assert len(heads.rotation) == 2
    assert not Heads.empty()
    assert len(Heads.empty().rotation) == len(Heads.empty().yaw) == 0


def test_detections_carry_their_poses():
    poses = Poses(np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([7.0, 8]), np.ones(2))
    with_poses = DETECTIONS._replace(poses=poses)
    joined = concatenate_detections([with_poses.take([1]), NO_DETECTIONS, with_poses])
    assert joined.score.tolist() == [0.9, 0.6, 0.9]
    assert joined.poses.uncertainty.tolist() == [8, 7, 8]
    assert concatenate_detections([with_poses, DETECTIONS]).poses is None


def test_ros_frame_has_x_out_of_the_face_and_z_up():
    frontal, profile = Rotation.from_quat(create_heads([[0, 0, 0], [90, 0, 0]]).ros_quaternion)
    np.testing.assert_allclose(
        frontal.apply(np.eye(3)), [[0, 0, -1], [1, 0, 0], [0, -1, 0]], atol=1e-12
    )
    np.testing.assert_allclose(profile.apply([1, 0, 0]), [-1, 0, 0], atol=1e-12)


def test_ros_frame_covers_the_full_circle():
    rear, inverted = Rotation.from_quat(create_heads([[180, 0, 0], [0, 0, 180]]).ros_quaternion)
    np.testing.assert_allclose(rear.apply([1, 0, 0]), [0, 0, 1], atol=1e-12)
    np.testing.assert_allclose(inverted.apply([0, 0, 1]), [0, 1, 0], atol=1e-12)
