from types import SimpleNamespace

import numpy as np
import pytest
from synthetic_images import create_walking_frames
from tracking.scripted import (
    Person,
    create_tracker,
    get_ids,
    render_frame,
    track_frames,
    update_tracker,
)

import headwise
from headwise.geometry import compute_box_centres, geodesic_degrees

STILL = render_frame(Person(0))
PAIR = render_frame(Person(0, 80, angles=(20, 0, 0)), Person(1, 240, angles=(-40, 0, 0)))
PAIR_XYWH = np.array([person.xywh for person in PAIR.people])
PAIR_XYXY = np.hstack([PAIR_XYWH[:, :2], PAIR_XYWH[:, :2] + PAIR_XYWH[:, 2:]])


def test_head_that_turns_full_circle_keeps_id_and_yaw_wraps():
    true_angles = np.outer((np.arange(0, 361, 4) + 180) % 360 - 180, [1, 0, 0])
    results = track_frames([render_frame(Person(0, angles=tuple(row))) for row in true_angles])
    assert get_ids(results) == [[0]] * len(true_angles)
    angles = np.vstack([heads.angles for heads in results])
    assert geodesic_degrees(angles, true_angles).max() < 2
    assert np.abs(angles[:, 0]).max() <= 180


@pytest.mark.parametrize("smooth", [True, False])
def test_smooth_selects_filtered_or_raw_angles(smooth):
    raw_angles = np.random.default_rng(0).normal(0, 1, (60, 3))
    frames = [STILL._replace(people=(Person(0, angles=tuple(row)),)) for row in raw_angles]
    angles = np.vstack([heads.angles for heads in track_frames(frames, smooth=smooth)])
    if smooth:
        assert np.diff(angles, axis=0).std() < np.diff(raw_angles, axis=0).std() / 3
    else:
        np.testing.assert_array_equal(angles, raw_angles)


@pytest.mark.parametrize(
    "arguments",
    [
        {"boxes": PAIR_XYWH},
        {"boxes": PAIR_XYXY.tolist(), "box_format": "xyxy"},
        {"boxes": SimpleNamespace(xyxy=PAIR_XYXY)},
    ],
)
def test_given_boxes_get_ids_and_poses(arguments):
    heads = update_tracker(create_tracker(), PAIR, 0, **arguments)
    assert heads.track_id.tolist() == [0, 1]
    np.testing.assert_allclose(heads.xywh, PAIR_XYWH)
    np.testing.assert_allclose(heads.yaw, [20, -40])


def test_given_boxes_keep_caller_order_and_bypass_detector():
    tracker = create_tracker()
    box_indices = [[1], [1, 0], [0, 1], [], [0]]
    results = [
        update_tracker(tracker, PAIR, frame_index / 25, boxes=PAIR_XYWH[indices])
        for frame_index, indices in enumerate(box_indices)
    ]
    assert get_ids(results) == [[0], [0, 1], [1, 0], [], [1]]


def test_detector_continues_tracks_of_given_boxes():
    tracker = create_tracker()
    update_tracker(tracker, PAIR, 0, boxes=PAIR_XYWH[1:])
    heads = update_tracker(tracker, PAIR, 0.04)
    assert heads.track_id.tolist() == [0]
    np.testing.assert_allclose(heads.xywh, PAIR_XYWH[1:])


def test_invalid_boxes_leave_state_unchanged():
    tracker = create_tracker()
    with pytest.raises(headwise.InputError, match="box"):
        update_tracker(tracker, STILL, 9, boxes=[[0, 0, -5, 5]])
    assert update_tracker(tracker, STILL, 0).track_id.tolist() == [0]


@pytest.mark.parametrize("time_s", [4, float("nan"), float("inf"), None, "6"])
def test_invalid_time_is_rejected(time_s):
    tracker = create_tracker()
    update_tracker(tracker, STILL, 5)
    with pytest.raises(headwise.InputError, match="time_s"):
        update_tracker(tracker, STILL, time_s)
    assert update_tracker(tracker, STILL, 5).track_id.tolist() == [0]


def test_reset_restarts_time_and_ids():
    tracker = create_tracker()
    update_tracker(tracker, PAIR, 5)
    tracker.reset()
    assert update_tracker(tracker, STILL, 0).track_id.tolist() == [0]


@pytest.mark.accuracy
@pytest.mark.parametrize(
    "settings", [{}, {"detector": "viola-jones", "model": "cwgdd"}, {"model": "lbif"}]
)
def test_bundled_detectors_follow_walking_portrait(settings):
    tracker = headwise.Tracker(headwise.Estimator(**settings))
    results = [
        tracker.update(image, index / 25) for index, image in enumerate(create_walking_frames())
    ]
    assert get_ids(results) == [[0]] * 20
    centre_x = [compute_box_centres(heads.xywh)[0, 0] for heads in results]
    np.testing.assert_allclose(centre_x, np.arange(20) * 3 + 100, atol=7)


@pytest.mark.accuracy
@pytest.mark.parametrize("detector", ["default", "viola-jones"])
def test_real_signer_keeps_one_id(shared_data, detector):
    frames = headwise.estimate(shared_data / "videos" / "book.mkv", detector=detector)
    ids = get_ids(frame.heads for frame in frames)
    assert sum(0 in frame_ids for frame_ids in ids) >= 0.97 * len(ids)
    if detector == "default":
        assert max(map(len, ids)) == 1


@pytest.mark.accuracy
@pytest.mark.parametrize("name", ["moving-shadow", "sudden-pan"])
def test_change_of_light_or_pan_keeps_one_id(shared_data, name):
    frames = headwise.estimate(shared_data.parent / "cases" / name / "input.mp4")
    ids = get_ids(frame.heads for frame in frames)
    assert ids.count([0]) >= len(ids) - 3
