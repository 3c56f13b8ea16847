import itertools

import cv2
import numpy as np
import pytest

from headwise.datasets import LabelledHeads


@pytest.fixture(scope="session")
def make_heads():
    def create_heads(angles, subjects, name="synthetic", paths=None, xywh=np.nan):
        count = len(subjects)
        return LabelledHeads(
            paths=np.array([None] * count if paths is None else paths, object),
            frame=np.zeros(count, np.int64),
            xywh=np.full((count, 4), xywh, float),
            angles=np.array(angles, float),
            subject=np.array(subjects),
            name=name,
        )

    return create_heads


@pytest.fixture(scope="session")
def synthetic_heads(make_heads, tmp_path_factory):
    """Six subjects drawn as discs, with a dark spot whose position encodes the pose."""
    directory, rng = tmp_path_factory.mktemp("synthetic"), np.random.default_rng(0)
    paths, angles, subjects = [], [], []
    for subject, yaw, pitch, _ in itertools.product(range(6), (-30, 0, 30), (-30, 30), range(2)):
        image = np.full((64, 64), 90, np.uint8)
        cv2.circle(image, (32, 32), 22, 170 + 8 * subject, cv2.FILLED)
        cv2.circle(image, (32 - yaw // 3, 32 - pitch // 3), 7, 30, cv2.FILLED)
        path = directory / f"{len(paths)}.png"
        cv2.imwrite(str(path), image + rng.integers(0, 8, image.shape, np.uint8))
        paths.append(path)
        angles.append((yaw, pitch, np.nan))
        subjects.append(subject)
    return make_heads(angles, subjects, paths=paths, xywh=[10, 10, 44, 44])
