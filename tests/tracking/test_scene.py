import cv2
import numpy as np
import pytest
from tracking.scripted import Person, render_shot

from headwise.tracking.scene import SceneChange, SceneChangeDetector

ROOM = render_shot(Person(0)).image
OTHER_ROOM = render_shot(Person(0), room=5).image
BLACK = np.zeros_like(ROOM)


def classify_frames(*images):
    """Classify each image after the first."""
    detector = SceneChangeDetector()
    return [detector.classify_frame(image) for image in images][1:]


@pytest.mark.parametrize(
    "image",
    [
        np.roll(ROOM, 40, axis=1),
        cv2.convertScaleAbs(ROOM, alpha=0.6),
        np.hstack([ROOM[:, :100], BLACK[:, 100:] + 90]),
        cv2.resize(ROOM, (640, 360)),
        np.dstack([ROOM] * 3),
    ],
    ids=["pan", "light", "occlusion", "resolution", "colour"],
)
def test_same_scene_is_no_cut(image):
    assert classify_frames(ROOM, image) == [SceneChange.NONE]


def test_scenes_are_compared_across_blank_frames():
    assert classify_frames(ROOM, *[BLACK] * 9, OTHER_ROOM)[-1] is SceneChange.CUT
    assert classify_frames(ROOM, *[BLACK] * 9, ROOM)[-1] is SceneChange.BRIGHTER


def test_lasting_darkness_stops_counting_as_unlit():
    changes = classify_frames(ROOM, *[ROOM // 4] * 5)
    assert changes == [SceneChange.UNLIT] * 3 + [SceneChange.NONE] * 2
