import math
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from web.harness import (
    HEIGHT,
    WIDTH,
    ScriptedModel,
    encode_frame,
    open_socket,
    receive_json,
    render_scene,
    run_server,
    send_message,
)

from headwise.geometry import angles_to_matrices
from headwise.web import Limits
from headwise.web.camera_endpoint import FRAME_HEADER

SCENE = render_scene(roll=20)
INITIAL_STATE = {"model": "default", "zero": None, "region": None, "needs_color": False}


@contextmanager
def open_session(server):
    with open_socket(server.port, "/live") as socket:
        assert "model" in receive_json(socket)
        yield socket


def track_head(socket, image, time_s):
    response = send_message(socket, encode_frame(image, time_s))
    assert response["time_s"] == time_s
    (head,) = response["heads"]
    return head


def get_angles(head):
    return [head["yaw"], head["pitch"], head["roll"]]


def test_head_keeps_its_id_and_axes_match_angles(server):
    with open_session(server) as socket:
        heads = [track_head(socket, render_scene(20, 4 * index), index / 30) for index in range(5)]
    assert {(head["track_id"], head["label"]) for head in heads} == {(0, "#0")}
    expected_axes = angles_to_matrices(get_angles(heads[-1])).T
    np.testing.assert_allclose(heads[-1]["axes"], expected_axes, atol=0.01)


def test_each_session_has_its_own_clock_and_zero(server):
    with open_session(server) as first, open_session(server) as second:
        original = track_head(first, SCENE, 500.0)
        zero = send_message(first, {"zero": True})["zero"]
        assert zero == pytest.approx(get_angles(original), abs=0.01)
        assert track_head(second, SCENE, 1.0) == original
        zeroed = track_head(first, SCENE, 500.03)
        assert get_angles(zeroed) == pytest.approx([0, 0, 0], abs=5)
        np.testing.assert_allclose(zeroed["axes"], original["axes"], atol=0.1)
        assert send_message(first, {"zero": False})["zero"] is None
        assert get_angles(track_head(first, SCENE, 500.06)) == pytest.approx(zero, abs=5)


def test_changing_model_clears_zero(model_path):
    with run_server(model=model_path) as server, open_session(server) as socket:
        track_head(socket, SCENE, 0)
        assert send_message(socket, {"zero": True})["zero"][0] == pytest.approx(142)
        assert send_message(socket, {"model": "default"}) == INITIAL_STATE


def test_calibration_changes_angles_but_not_axes(server, calibration_path):
    image = render_scene(x_offset=200)
    with (
        run_server(camera=calibration_path) as calibrated_server,
        open_session(calibrated_server) as calibrated_socket,
        open_session(server) as socket,
    ):
        calibrated, plain = track_head(calibrated_socket, image, 0), track_head(socket, image, 0)
    # The face is 200 pixels off the axis, at a focal length of 400.
    assert calibrated["yaw"] - plain["yaw"] == pytest.approx(math.degrees(math.atan(0.5)), abs=3)
    np.testing.assert_allclose(calibrated["axes"], plain["axes"], atol=0.01)


def test_failed_command_leaves_state_unchanged(server, model_path):
    with open_session(server) as socket:
        for command, reason in [
            ({"zero": True}, "no head is in view"),
            ({"model": model_path}, "no such model"),
            (["zero"], "must set model"),
            ({"region": "1,2,3"}, "region must be"),
        ]:
            response = send_message(socket, command)
            assert reason in response.pop("notice")
            assert response == INITIAL_STATE


@pytest.mark.parametrize(("gesture", "axis"), [("shake", [1, 0, 0]), ("nod", [0, 1, 0])])
def test_gesture_is_sent_once_within_a_second_of_its_end(gesture, axis):
    model, rng, events = ScriptedModel(), np.random.default_rng(0), []
    with (
        run_server(model=model, detector=lambda _: [[250, 130, 140, 170]]) as server,
        open_session(server) as socket,
    ):
        for time_s in np.arange(0, 6, 1 / 15):
            degrees = 10 * np.sin(4 * np.pi * time_s) * (3 <= time_s < 4.5)
            model.angles = degrees * np.array(axis) + rng.normal(0, 0.2, 3)
            response = send_message(socket, encode_frame(SCENE, time_s))
            events += [(time_s, item["label"], item["event"]) for item in response["gestures"]]
    assert events == [(pytest.approx(5, abs=0.5), "#0", gesture)]


def test_region_excludes_heads_and_survives_model_change(server):
    with open_socket(server.port, "/live", region="0,0,150,480") as socket:
        assert receive_json(socket)["region"] == [0, 0, 150, 480]
        assert send_message(socket, {"model": "default"})["region"] == [0, 0, 150, 480]
        assert send_message(socket, encode_frame(SCENE, 0))["heads"] == []
        assert "outside the 640x480" in send_message(socket, {"region": "700,0,50,50"})["notice"]
        assert send_message(socket, {"region": ""}) == INITIAL_STATE
        track_head(socket, SCENE, 0.1)


def test_colour_detector_receives_rgb():
    images = []
    frame = FRAME_HEADER.pack(0, WIDTH, HEIGHT) + cv2.cvtColor(SCENE, cv2.COLOR_RGB2RGBA).tobytes()
    with run_server(detector=images.append) as server, open_socket(server.port, "/live") as socket:
        assert receive_json(socket)["needs_color"]
        assert send_message(socket, frame)["heads"] == []
    np.testing.assert_array_equal(images[0], SCENE)


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (b"short", "got 5 bytes"),
        (FRAME_HEADER.pack(0, 0, 0), "got 12 bytes"),
        (FRAME_HEADER.pack(0, 4, 4) + bytes(17), "got 29 bytes"),
        (FRAME_HEADER.pack(math.nan, 4, 4) + bytes(16), "finite"),
    ],
)
def test_invalid_frame_is_rejected(server, frame, reason):
    with open_session(server) as socket:
        assert reason in send_message(socket, frame)["error"]


def test_session_count_is_limited_and_slot_is_released():
    with run_server(Limits(max_cameras=1)) as server, open_session(server) as first:
        with open_socket(server.port, "/live") as second:
            assert "busy with other cameras (at most 1)" in receive_json(second)["error"]
        assert "error" in send_message(first, b"invalid")
        with open_socket(server.port, "/live") as third:
            assert receive_json(third) == INITIAL_STATE


def test_unexpected_exception_reaches_client_and_log(caplog):
    with run_server(detector=lambda image: 1 / 0) as server, open_session(server) as socket:
        assert "the server failed" in send_message(socket, encode_frame(SCENE, 0))["error"]
    assert "ZeroDivisionError" in caplog.text
