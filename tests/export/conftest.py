import numpy as np
import pytest

from headwise import Frame, Heads


@pytest.fixture
def heads():
    return Heads(
        xywh=np.array([[10.0, 20, 30, 40], [100, 60, 80, 100]]),
        score=np.array([0.9, 0.8]),
        angles=np.array([[60.0, 20, 10], [-30, -15, 0]]),
        uncertainty=np.array([6.0, 7]),
        track_id=np.array([3, 5]),
        position=np.array([[100.0, 50, 900], [-10, -20, 600]]),
    )


@pytest.fixture
def create_frame(heads):
    """Return a function that builds a frame of a 10 fps video from a yaw for each track id."""

    def create(index, yaws, time_s=None, source="clip.mp4"):
        frame_heads = heads[[0] * len(yaws)]
        frame_heads.track_id[:] = list(yaws)
        frame_heads.yaw[:] = list(yaws.values())
        return Frame(source, index, index / 10 if time_s is None else time_s, frame_heads)

    return create
