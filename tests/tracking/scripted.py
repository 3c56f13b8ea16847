"""Synthetic people and a detector that reports them as scripted, so no test depends on weights."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

import headwise
from headwise.detection.search import FullFrameSearch
from headwise.geometry import BoxTransform, Detections, Poses

FRAME_SIZE = (320, 240)


class Person(NamedTuple):
    """One head in one frame. `seed` selects its appearance."""

    seed: int
    x: float = 160
    y: float = 110
    height: float = 48
    angles: tuple = (0, 0, 0)
    uncertainty: float = 7
    score: float = 1
    is_detected: bool = True

    @property
    def xywh(self):
        width = 0.8 * self.height
        return [self.x - width / 2, self.y - self.height / 2, width, self.height]


class ScriptedFrame(NamedTuple):
    """One frame and the people in it."""

    image: np.ndarray
    people: tuple


@functools.cache
def create_texture(seed, grid_size, size):
    cells = np.random.default_rng(seed).integers(30, 225, grid_size[::-1], np.uint8)
    return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)


@functools.cache
def create_person_texture(seed):
    """Hair, face and collar are three bands of random tones, with random detail."""
    tones = np.random.default_rng(seed).permutation([0.3, 0.6, 1.0]).repeat(40)
    return (create_texture(1000 + seed, (9, 12), (90, 120)) * tones[:, None]).astype(np.uint8)


def render_frame(*people, background_seed=0):
    image = create_texture(background_seed, (8, 6), FRAME_SIZE).copy()
    for person in people:
        scale = person.height / 48
        transform = np.array([[scale, 0, person.x - 45 * scale], [0, scale, person.y - 46 * scale]])
        texture = create_person_texture(person.seed)
        cv2.warpAffine(texture, transform, FRAME_SIZE, image, borderMode=cv2.BORDER_TRANSPARENT)
    return ScriptedFrame(image, people)


class ScriptedDetector:
    """Both the detector and the pose model: it reports `people`."""

    needs_colour = False
    box_style = BoxTransform()

    def __init__(self):
        self.pose_model = self
        self.people = ()

    def detect(self, image):
        people = [person for person in self.people if person.is_detected]
        xywh = np.reshape([person.xywh for person in people], (-1, 4))
        score = np.array([person.score for person in people], float)
        return Detections(xywh, score, self.predict(image, xywh))

    def predict(self, image, xywh):
        people = [
            min(self.people, key=lambda person: np.abs(person.xywh - box).sum()) for box in xywh
        ]
        uncertainty = np.array([person.uncertainty for person in people], float)
        angles = np.reshape([person.angles for person in people], (-1, 3)).astype(float)
        return Poses(angles, uncertainty, uncertainty / 10)

    def get_min_face(self, image_shape):
        return None

    def create_search(self):
        return ScriptedSearch(self)


class ScriptedSearch(FullFrameSearch):
    """Like the default detector's search, it also reports detections below the threshold."""

    min_score = 0.5
    unambiguous_score = 0.9


def create_tracker(smooth=True, **settings):
    detector = ScriptedDetector()
    return headwise.Tracker(headwise.Estimator(detector, detector, **settings), smooth)


def update_tracker(tracker, frame, time_s, **arguments):
    tracker.estimator.detector.people = frame.people
    return tracker.update(frame.image, time_s, **arguments)


def track_frames(frames, frame_rate=25, **settings):
    tracker = create_tracker(**settings)
    return [
        update_tracker(tracker, frame, index / frame_rate) for index, frame in enumerate(frames)
    ]


def get_ids(results):
    return [heads.track_id.tolist() for heads in results]
