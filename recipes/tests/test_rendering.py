import numpy as np

from headwise.geometry import angles_to_rotation
from recipes.data.renders import iter_composites
from recipes.rendering.scenes import MAX_PITCH, sample_poses


def test_sampled_pitch_covers_its_range_evenly():
    pitch = [pose.angles[1] for pose in sample_poses(1000, np.random.default_rng(0))]
    counts, _ = np.histogram(pitch, 6, (-MAX_PITCH, MAX_PITCH))
    assert counts.sum() == 1000
    assert counts.min() > 100


def test_angles_describe_the_posed_head():
    for pose in sample_poses(20, np.random.default_rng(0)):
        posed = pose.body_to_camera * pose.head_to_body
        difference = (posed.inv() * angles_to_rotation(pose.angles)).as_rotvec(degrees=True)
        np.testing.assert_allclose(difference, [5.7, 0, 0], atol=1e-6)


def test_composite_shows_the_background_only_where_the_render_is_transparent():
    render = np.zeros((1, 32, 32, 2), np.uint8)
    render[0, :, 16:] = 20, 255
    backgrounds = iter([np.full((64, 64), 200, np.uint8)] * 2)

    (composite,) = iter_composites(render, backgrounds)

    assert abs(composite[:, :12].mean() - 200) < 2
    assert composite[:, 20:].mean() < 60
