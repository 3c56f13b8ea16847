import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted import (
    Person,
    ScriptedFrame,
    create_tracker,
    get_ids,
    render_frame,
    track_frames,
    update_tracker,
)

from headwise.geometry import compute_box_centres

EMPTY = render_frame()
BLANK = ScriptedFrame(np.zeros_like(EMPTY.image), ())
STILL = render_frame(Person(0))
OTHER = render_frame(Person(1))


def collect_seeds_by_id(frames, results):
    """Map each id to the people whose boxes it was reported on."""
    seeds = {}
    for frame, heads in zip(frames, results, strict=True):
        for head in heads:
            people = [person for person in frame.people if person.is_detected]
            person = min(people, key=lambda person: np.abs(person.xywh - head.xywh).sum())
            seeds.setdefault(int(head.track_id), set()).add(person.seed)
    return seeds


def test_fast_motion_keeps_id():
    positions = [60, 60, 60, 100, 145, 190, 235, 270, 240, 200, 200]
    frames = [render_frame(Person(0, x)) for x in positions]
    assert get_ids(track_frames(frames)) == [[0]] * len(frames)


def test_crossing_people_keep_ids():
    frames = [
        render_frame(Person(1, 260 - step, is_detected=abs(step - 100) > 20), Person(0, 60 + step))
        for step in range(0, 201, 5)
    ]
    results = track_frames(frames)
    assert collect_seeds_by_id(frames, results) == {0: {0}, 1: {1}}
    assert get_ids(results)[-1] == [0, 1]


@pytest.mark.parametrize("occluded_frame", [EMPTY, BLANK])
def test_hidden_head_has_no_rows_and_recovers_id(occluded_frame):
    ids = get_ids(track_frames([STILL] * 5 + [occluded_frame] * 125 + [STILL] * 3))
    assert ids == [[0]] * 5 + [[]] * 125 + [[0]] * 3


def test_long_absence_ends_track():
    assert get_ids(track_frames([STILL] * 3 + [EMPTY] * 62 + [STILL] * 2, 10))[-1] == [1]


@pytest.mark.parametrize("gap_frame_count", [1, 5, 25])
def test_other_person_in_same_position_gets_new_id(gap_frame_count):
    ids = get_ids(track_frames([STILL] * 5 + [EMPTY] * gap_frame_count + [OTHER] * 12))
    assert [0] not in ids[5:]
    assert ids[-1] == [1]


@pytest.mark.parametrize(("frame_rate", "gap_frame_count"), [(10, 20), (3, 0), (1, 0)])
def test_lookalike_with_other_pose_gets_new_id_after_gap(frame_rate, gap_frame_count):
    turned = render_frame(Person(0, angles=(40, 0, 0)))
    lookalike = turned._replace(image=cv2.addWeighted(STILL.image, 0.48, OTHER.image, 0.52, 0))
    before = [STILL] * 3 + [EMPTY] * gap_frame_count
    assert get_ids(track_frames(before + [lookalike] * 6, frame_rate))[-1] == [1]
    assert get_ids(track_frames(before + [turned] * 6, frame_rate))[-1] == [0]


@pytest.mark.parametrize("frame_rate", [10, 30, 60])
def test_cut_to_other_person_in_same_scene_starts_new_id_in_one_frame(frame_rate):
    ids = get_ids(track_frames([STILL] * 4 + [OTHER] * 4, frame_rate))
    assert ids == [[0]] * 4 + [[]] + [[1]] * 3


def test_cut_back_to_first_person_restores_id():
    assert get_ids(track_frames([STILL] * 4 + [OTHER] * 10 + [STILL] * 2))[-2:] == [[0], [0]]


def test_single_corrupt_frame_keeps_id():
    ids = get_ids(track_frames([STILL] * 4 + [OTHER] + [STILL] * 2))
    assert ids == [[0]] * 4 + [[]] + [[0]] * 2


@given(st.permutations(range(6)))
@settings(max_examples=10)
def test_rearranged_tiles_never_share_id(order):
    tiles = [(55 + 105 * column, 50 + 120 * row) for row in range(2) for column in range(3)]
    before = render_frame(*(Person(seed, *tile) for seed, tile in enumerate(tiles)))
    after = render_frame(*(Person(seed, *tile) for seed, tile in zip(order, tiles, strict=True)))
    frames = [before] * 3 + [after] * 12
    results = track_frames(frames)
    assert all(len(seeds) == 1 for seeds in collect_seeds_by_id(frames, results).values())
    assert len(results[-1]) == 6


def test_scene_cut_ends_every_track():
    ids = get_ids(track_frames([STILL] * 4 + [render_frame(Person(0), background_seed=5)] * 4))
    assert ids == [[0]] * 4 + [[]] + [[1]] * 3


@pytest.mark.parametrize("gain", [0.3, 0.6, 1.3])
def test_change_of_light_keeps_id_and_rows(gain):
    relit = STILL._replace(image=cv2.convertScaleAbs(STILL.image, alpha=gain))
    assert get_ids(track_frames([STILL] * 3 + [relit] * 8 + [STILL] * 3)) == [[0]] * 14


def test_sudden_partial_occlusion_keeps_id():
    image = STILL.image.copy()
    image[125:] = 120
    assert get_ids(track_frames([STILL] * 3 + [STILL._replace(image=image)] * 3)) == [[0]] * 6


@pytest.mark.parametrize("factor", [0.5, 1.5, 3])
def test_change_of_resolution_keeps_id_and_scales_box(factor):
    person = Person(0, 160 * factor, 110 * factor, 48 * factor)
    image = cv2.resize(STILL.image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    results = track_frames([STILL] * 3 + [ScriptedFrame(image, (person,))] * 3 + [STILL] * 3)
    assert get_ids(results) == [[0]] * 9
    np.testing.assert_allclose(results[3].xywh[0], person.xywh)


@pytest.mark.parametrize("dark_frame_count", [1, 2])
@pytest.mark.parametrize("noise_level", [0, 20])
def test_pulsed_light_is_tracked_from_second_lit_frame(dark_frame_count, noise_level):
    noise = np.random.default_rng(0).integers(0, noise_level + 1, STILL.image.shape, np.uint8)
    period = [ScriptedFrame(noise, ())] * dark_frame_count + [STILL]
    ids = get_ids(track_frames(period * 8, 30))
    assert ids[dark_frame_count :: len(period)] == [[]] + [[0]] * 7


def test_single_frame_detection_gets_no_id():
    assert not any(get_ids(track_frames([EMPTY, STILL, EMPTY, EMPTY])))


def test_sparse_frames_need_high_score_or_second_detection():
    ambiguous = render_frame(Person(1, 80, score=0.6))
    unambiguous = render_frame(Person(2, 240, score=0.95))
    frames = [EMPTY, ambiguous, EMPTY, unambiguous, ambiguous, ambiguous]
    assert get_ids(track_frames(frames, 1)) == [[], [], [], [0], [], [1]]


def test_sparse_frames_separate_people_in_same_position():
    assert get_ids(track_frames([STILL, OTHER, STILL], 1)) == [[0], [1], [0]]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.3, 0.3, 0.3], [[], [], []]),
        ([0.6, 0.3, 0.6], [[], [], [0]]),
        ([0.6, 0.6, 0.3], [[], [0], [0]]),
    ],
)
def test_new_id_needs_two_confident_detections(scores, expected):
    frames = [EMPTY] + [render_frame(Person(0, score=score)) for score in scores]
    assert get_ids(track_frames(frames))[1:] == expected


@pytest.mark.parametrize(("start_x", "expected_s"), [(160, 1), (120, 6)], ids=["still", "moved"])
def test_weak_detections_sustain_track_for_limited_time(start_x, expected_s):
    walk = [render_frame(Person(0, x)) for x in np.linspace(start_x, 160, 10)]
    ids = get_ids(track_frames(walk + [render_frame(Person(0, score=0.3))] * 70, 10))[10:]
    assert ids.count([0]) == pytest.approx(10 * expected_s, abs=1)
    assert ids[-1] == []


@pytest.mark.parametrize(("uncertainty", "expected_id"), [(7, 1), (15, 1), (35, 0)])
def test_only_an_uncertain_head_keeps_its_id_when_its_appearance_jumps(uncertainty, expected_id):
    before, after = (render_frame(Person(seed, uncertainty=uncertainty)) for seed in (0, 1))
    assert get_ids(track_frames([before] * 10 + [after] * 10))[-1] == [expected_id]


@pytest.mark.parametrize(("gap_frame_count", "expected_ids"), [(4, [0]), (30, [])])
def test_weak_detection_resumes_only_a_briefly_hidden_track(gap_frame_count, expected_ids):
    frames = [STILL] * 5 + [EMPTY] * gap_frame_count + [render_frame(Person(0, score=0.3))]
    assert get_ids(track_frames(frames))[-1] == expected_ids


def test_min_face_limits_only_new_tracks():
    frames = [
        render_frame(Person(0, 80, height=height), Person(1, 240, height=30))
        for height in range(50, 29, -1)
    ]
    results = track_frames(frames, min_face=50)
    assert get_ids(results) == [[0]] * len(frames)
    assert compute_box_centres(results[-1].xywh)[0, 0] == pytest.approx(80)


@pytest.mark.parametrize(("pause_s", "expected_ids"), [(4, [0]), (7, [1]), (60, [1])])
def test_pause_without_frames_ends_track_as_occlusion_does(pause_s, expected_ids):
    tracker = create_tracker()
    update_tracker(tracker, STILL, 0)
    marginal = render_frame(Person(0, score=0.6))
    assert update_tracker(tracker, marginal, pause_s).track_id.tolist() == expected_ids


def test_weak_detection_reports_last_confident_score():
    frames = [render_frame(Person(0, score=score)) for score in (0.9, 0.7, 0.1, 0.6)]
    assert [heads.score[0] for heads in track_frames(frames)] == [0.9, 0.7, 0.7, 0.6]


def test_weak_detection_on_background_does_not_continue_departed_head():
    walk = [render_frame(Person(0, x)) for x in range(40, 161, 20)]
    background = EMPTY._replace(people=(Person(0, 180, score=0.3),))
    assert get_ids(track_frames(walk + [background] * 5, 12)) == [[0]] * len(walk) + [[]] * 5


@pytest.mark.parametrize("slope", [0, 0.5, 3])
def test_moving_shadows_keep_id(slope):
    rows, columns = np.indices(STILL.image.shape)
    phases = (columns + slope * rows) / np.hypot(1, slope) / 10
    frames = [STILL] * 3
    for index in range(24):
        light = np.where(np.sin(phases + 1.3 * index) > 0, 1, 0.35)
        frames.append(STILL._replace(image=(STILL.image * light).astype(np.uint8)))
    ids = get_ids(track_frames(frames, 12))
    assert ids.count([0]) >= len(ids) - 2
    assert [1] not in ids


def test_pan_by_more_than_gate_radius_keeps_id():
    person = Person(0, 120, height=24)
    image = render_frame(person).image
    frames = [
        ScriptedFrame(np.roll(image, shift, axis=1), (person._replace(x=person.x + shift),))
        for shift in (0, 0, 0, 50, 100, 100, 100)
    ]
    assert get_ids(track_frames(frames)) == [[0]] * len(frames)
