import cv2
import numpy as np
import pytest
from tracking.scripted import Person, render_frame

from headwise.tracking.scene import SceneChange, SceneChangeDetector

SCENE = render_frame(Person(0)).image
OTHER_SCENE = render_frame(Person(0), background_seed=5).image
BLACK = np.zeros_like(SCENE)


def classify_frames(*images):
    """Classify each image after the first."""
    detector = SceneChangeDetector()
    return [detector.classify_frame(image) for image in images][1:]


@pytest.mark.parametrize(
    "image",
    [
        np.where(np.indices(SCENE.shape).sum(axis=0) % 120 < 60, SCENE, SCENE // 3),
        np.roll(SCENE, 40, axis=1),
        cv2.convertScaleAbs(SCENE, alpha=0.6),
        np.hstack([SCENE[:, :100], BLACK[:, 100:] + 90]),
        cv2.resize(SCENE, (640, 360)),
        np.dstack([SCENE] * 3),
    ],
    ids=["shadows", "pan", "light", "occlusion", "resolution", "colour"],
)
def test_same_scene_is_no_cut(image):
    assert classify_frames(SCENE, image) == [SceneChange.NONE]


def test_scenes_are_compared_across_blank_frames():
    assert classify_frames(SCENE, *[BLACK] * 9, OTHER_SCENE)[-1] is SceneChange.CUT
    assert classify_frames(SCENE, *[BLACK] * 9, SCENE)[-1] is SceneChange.BRIGHTER


def test_lasting_darkness_stops_counting_as_unlit():
    changes = classify_frames(SCENE, *[SCENE // 4] * 5)
    assert changes == [SceneChange.UNLIT] * 3 + [SceneChange.NONE] * 2


@pytest.mark.parametrize("shift", [0j, 40 + 0j, -30 + 20j])
def test_shift_measures_pan(shift):
    detector = SceneChangeDetector()
    detector.classify_frame(SCENE)
    detector.classify_frame(np.roll(SCENE, (int(shift.imag), int(shift.real)), axis=(0, 1)))
    assert detector.shift == shift
