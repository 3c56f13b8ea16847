import socket
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from web.harness import PORTRAIT_PATH, TIMEOUT_S, render_scene, run_server, send_request

from headwise.geometry.region import Region
from headwise.io.images import read_image
from headwise.models import BUNDLED
from headwise.web import Limits

JPEG = PORTRAIT_PATH.read_bytes()
DOCUMENTED_FIELDS = ["track_id", "x", "y", "w", "h", "score", "yaw", "pitch", "roll", "uncertainty"]


def post_image(server, body, query="", headers=None):
    return send_request(server.port, f"/api/estimate{query}", body, headers)


def encode_png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def create_limits(upload_timeout_s=TIMEOUT_S, **fields):
    return Limits(images=Limits().images._replace(**fields), upload_timeout_s=upload_timeout_s)


def assert_matches_command(heads, command_result):
    expected = [
        {name: float(cell) if cell else None for name, cell in list(row.items())[3:]}
        for row in command_result.rows
    ]
    assert heads == expected


def test_response_has_documented_fields_and_matches_command(server, temp_directory, command):
    curl_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    result = post_image(server, JPEG, headers=curl_headers).json()
    heads = result.pop("heads")
    assert result == {"width": 512, "height": 600}
    assert [list(head) for head in heads] == [DOCUMENTED_FIELDS]
    assert_matches_command(heads, command("estimate", PORTRAIT_PATH))
    assert not list(temp_directory.iterdir())


def test_deep_image_with_glint_matches_command(server, tmp_path, command):
    samples = read_image(PORTRAIT_PATH).astype(np.uint16) * 4
    samples[:7, :7] = 65535
    (tmp_path / "deep.png").write_bytes(encode_png(samples))
    heads = post_image(server, encode_png(samples)).json()["heads"]
    assert len(heads) == 1
    assert_matches_command(heads, command("estimate", "deep.png"))


def test_calibration_matches_command(calibration_path, tmp_path, command):
    png = encode_png(render_scene(x_offset=200))
    (tmp_path / "scene.png").write_bytes(png)
    with run_server(camera=calibration_path) as server:
        heads = post_image(server, png).json()["heads"]
        other_shape = post_image(server, JPEG)
    assert heads[0]["head_z"] > 0
    assert_matches_command(heads, command("estimate", "scene.png", "--camera", calibration_path))
    assert other_shape.status == 400
    assert "the calibration is for 1280x960" in other_shape.json()["error"]


def test_image_without_heads_gives_empty_list(server):
    result = post_image(server, encode_png(np.zeros((60, 80), np.uint8))).json()
    assert result == {"width": 80, "height": 60, "heads": []}


def test_concurrent_requests_get_equal_responses(server):
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(post_image, [server] * 6, [JPEG] * 6))
    assert {(item.status, item.body) for item in responses} == {(200, responses[0].body)}


@pytest.mark.parametrize(
    ("body", "headers", "message"),
    [
        (b"", {}, "the body: the file is empty"),
        (b"some words", {}, "the body: not an image"),
        (JPEG[:3000], {}, "the body: damaged or truncated"),
        (b"--a--", {"Content-Type": "multipart/form-data; boundary=a"}, "send the image as"),
    ],
    ids=["empty", "text", "truncated", "form"],
)
def test_invalid_body_is_rejected_and_deleted(server, temp_directory, body, headers, message):
    response = post_image(server, body, headers=headers)
    assert response.status == 400
    assert response.json()["error"].startswith(message)
    assert not list(temp_directory.iterdir())


def test_huge_image_is_rejected_before_decoding(server):
    # Only the header is huge, so decoding would give "damaged or truncated".
    png = bytearray(encode_png(np.zeros((8, 8, 3), np.uint8)))
    png[16:24] = struct.pack(">2I", 15_900, 15_900)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    response = post_image(server, bytes(png))
    assert response.status == 413
    assert "15900x15900 is over the limit of 110 megapixels" in response.json()["error"]


def test_image_whose_format_needs_too_much_memory_is_rejected():
    pixels = np.zeros((1000, 1000, 3), np.uint8)
    with run_server(create_limits(max_decoding_bytes=9_000_000)) as server:
        assert post_image(server, encode_png(pixels)).status == 200
        response = post_image(server, cv2.imencode(".webp", pixels)[1].tobytes())
    assert response.status == 413
    assert "over the limit of 9 MB" in response.json()["error"]


def test_request_can_replace_servers_region():
    with run_server(region=Region(0, 0, 100, 600)) as server:
        responses = [post_image(server, JPEG, query) for query in ("", "?region=", "?region=1,2")]
    assert [len(response.json()["heads"]) for response in responses[:2]] == [0, 1]
    assert responses[2].status == 400


def test_model_is_chosen_by_name_and_never_by_path(model_path):
    with run_server(model=model_path) as server:
        names = send_request(server.port, "/api/models").json()["models"]
        custom, default, by_path = (
            post_image(server, JPEG, query)
            for query in ("", "?model=default", f"?model={model_path}")
        )
    assert names == ["custom.headwise", *BUNDLED]
    assert custom.json()["heads"][0]["yaw"] == 142
    assert abs(default.json()["heads"][0]["yaw"]) < 45
    assert by_path.status == 400
    assert "no such model" in by_path.json()["error"]


def test_size_limit_applies_with_and_without_content_length(temp_directory):
    with run_server(create_limits(max_bytes=1000)) as server:
        declared = post_image(server, b"", headers={"Content-Length": "1001"})
        chunked = post_image(server, iter([bytes(600)] * 2))
        at_limit = post_image(server, bytes(1000))
    assert (declared.status, chunked.status, at_limit.status) == (413, 413, 400)
    assert not list(temp_directory.iterdir())


def start_upload(port):
    """Return a connection whose request the server has accepted, and whose body it awaits."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT_S)
    connection.sendall(
        b"POST /api/estimate HTTP/1.1\r\nHost: localhost\r\n"
        b"Content-Length: 500\r\nExpect: 100-continue\r\n\r\n"
    )
    assert connection.recv(len(b"HTTP/1.1 100 Continue\r\n\r\n")).startswith(b"HTTP/1.1 100")
    return connection


def test_concurrency_is_limited_and_abandoned_upload_is_deleted(temp_directory, caplog):
    with run_server(create_limits(max_concurrent=1)) as server, start_upload(server.port):
        assert post_image(server, b"x").status == 503
        assert list(temp_directory.iterdir())
    assert not list(temp_directory.iterdir())
    assert not caplog.records


def test_stalled_upload_times_out_and_releases_its_slot():
    with run_server(create_limits(upload_timeout_s=0.05, max_concurrent=1)) as server:
        with start_upload(server.port) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 408")
        assert post_image(server, b"").status == 400
