import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tracking.scripted import Person, render_frame

from headwise.geometry.kalman import Box
from headwise.tracking.appearance import Appearance, extract_descriptors
from headwise.tracking.association import associate_detections
from headwise.tracking.observation import Observation
from headwise.tracking.track import Track


def extract_appearance(person):
    return Appearance(render_frame(person).image, Box.from_xywh(person.xywh))


def create_track(person, track_id=None):
    track = Track(Observation(extract_appearance(person)), box_noise=0.02)
    if track_id is not None:
        track.track_id = track_id
    return track


def associate_people(tracks, *people):
    image = render_frame(*people).image
    appearances = [Appearance(image, Box.from_xywh(person.xywh)) for person in people]
    matches = associate_detections(tracks, image, list(map(Observation, appearances)))
    return {index: match.track for index, match in matches.items()}


def test_confirmed_track_has_priority_over_nearer_tentative_track():
    confirmed, tentative = create_track(Person(0, 135), track_id=0), create_track(Person(0))
    assert associate_people([tentative, confirmed], Person(0)) == {0: confirmed}


def test_visible_track_has_priority_over_nearer_hidden_track():
    visible, hidden = create_track(Person(0, 140), track_id=0), create_track(Person(0), track_id=1)
    hidden.is_visible = False
    assert associate_people([hidden, visible], Person(0)) == {0: visible}


def test_appearance_outweighs_position():
    near, far = create_track(Person(1), track_id=0), create_track(Person(0, 130), track_id=1)
    assert associate_people([near, far], Person(0)) == {0: far}


@pytest.mark.parametrize("person", [Person(0, 240), Person(0, height=90)], ids=["far", "large"])
def test_same_appearance_outside_gate_is_not_matched(person):
    assert associate_people([create_track(Person(0), track_id=0)], person) == {}


@given(st.integers(0, 99), st.floats(60, 260), st.floats(30, 70))
def test_appearance_distance_separates_people_at_any_position_and_size(seed, x, height):
    templates = [extract_appearance(Person(seed))]
    same, other = (extract_appearance(Person(seed + step, x, height=height)) for step in (0, 100))
    assert same.compute_distance(templates) < 0.5
    assert other.compute_distance(templates) > 1


@pytest.mark.parametrize("centre", [-500 - 500j, 0j, 1e6 + 50j])
def test_appearance_distance_is_finite_outside_image(centre):
    appearance = Appearance(render_frame().image, Box(centre, 40, 50))
    assert np.isfinite(appearance.compute_distance([extract_appearance(Person(0))]))


def test_descriptors_separate_people_and_ignore_mirroring():
    people = Person(0, 80), Person(1, 240)
    image, xywh = render_frame(*people).image, np.array([person.xywh for person in people])
    first, second = extract_descriptors(image, xywh)
    _, mirrored_first = extract_descriptors(image[:, ::-1].copy(), xywh)
    assert np.abs(first - mirrored_first).mean() < np.abs(first - second).mean() / 5
    assert extract_descriptors(image, xywh[:0]).shape == (0, len(first))
