import csv
import io
import json
import shutil
from typing import NamedTuple

import av
import cv2
import numpy as np
import pytest
from numbered_clips import write_numbered_clip
from synthetic_images import write_clip
from web.harness import (
    PORTRAIT_PATH,
    open_socket,
    receive_json,
    render_scene,
    run_server,
    send_message,
)

from headwise.web import Limits


class JobResult(NamedTuple):
    attachments: dict
    summary: dict | None
    error: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.attachments["table"].decode(), newline="")))


def upload_file(server, name, content, **query):
    attachments = {}
    with open_socket(server.port, "/file", name=name, size=len(content), **query) as socket:
        message = receive_json(socket)
        for offset in range(0, len(content), 20_000):
            socket.send(content[offset : offset + 20_000])
        for data in socket:
            if isinstance(data, bytes):
                attachments.setdefault(message["attachment"], bytearray()).extend(data)
            else:
                message = json.loads(data)
    return JobResult(attachments, message.get("summary"), message["error"])


def count_frames(video_content):
    with av.open(io.BytesIO(video_content)) as container:
        return sum(1 for _ in container.decode(video=0))


def create_limits(**fields):
    return Limits(files=Limits().files._replace(**fields))


@pytest.mark.parametrize("is_enforced", [False, True])
def test_anonymized_results_show_no_face(video_path, estimator, is_enforced):
    query = {"anonymize": "false" if is_enforced else "true"}
    with run_server(anonymize=is_enforced) as server:
        result = upload_file(server, "a.mkv", video_path.read_bytes(), **query)
    assert result.summary["head_count"] == 24
    assert b"data:image/jpeg" not in result.attachments["report"]
    with av.open(io.BytesIO(result.attachments["overlay"])) as container:
        frame = next(container.decode(video=0)).to_ndarray(format="rgb24")
    assert not len(estimator.estimate(frame))


def test_video_gives_table_overlay_and_report(server, video_path, temp_directory, command):
    shutil.copy(video_path, "my clip.mkv")
    result = upload_file(server, "my clip.mkv", video_path.read_bytes())
    assert not result.error
    assert result.attachments["table"].decode() == command("estimate", "my clip.mkv").out
    assert count_frames(result.attachments["overlay"]) == 24
    assert (result.summary["track_count"], result.summary["model"]) == (1, "default")
    report = result.attachments["report"].decode()
    assert "my clip.mkv" in report
    assert "data:image/jpeg" in report
    assert temp_directory.name + "/headwise-" not in report
    assert not list(temp_directory.iterdir())


def test_mirrored_video_matches_command(server, tmp_path, command):
    stored = [render_scene(roll=20)[:, ::-1]] * 4
    path = write_clip(
        tmp_path / "a.mp4",
        stored,
        prepare=lambda stream: stream.set_display_rotation(0, hflip=True),
    )
    result = upload_file(server, "a.mp4", path.read_bytes())
    assert result.rows == command("estimate", "a.mp4").rows
    assert float(result.rows[-1]["roll"]) > 5


@pytest.mark.parametrize("damage", ["truncated", "erased"])
def test_damaged_video_gives_rows_and_message_of_command(server, tmp_path, command, damage):
    path = write_numbered_clip(tmp_path / "a.mkv", 60)
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : None if damage == "truncated" else middle + 4000] = bytes(4000)
    path.write_bytes(content)
    result, expected = upload_file(server, "a.mkv", content), command("estimate", "a.mkv")
    assert result.error.startswith("a.mkv: ")
    assert result.error in expected.err
    assert result.rows == expected.rows
    assert 20 < count_frames(result.attachments["overlay"]) == result.summary["frame_count"] < 60
    assert "report" not in result.attachments


def test_heads_of_photo_are_numbered_in_row_order():
    boxes = np.array([[300.0, 20, 50, 60, 0.9], [20, 20, 50, 60, 0.8]])
    with run_server(detector=lambda image: boxes) as server:
        result = upload_file(server, "two.jpg", PORTRAIT_PATH.read_bytes())
    preview_rows = result.summary["rows"]
    assert [row["label"] for row in preview_rows] == ["1", "2"]
    assert [row["x"] for row in preview_rows] == [float(row["x"]) for row in result.rows]
    assert preview_rows[0]["color"] != preview_rows[1]["color"]
    assert list(result.attachments) == ["table", "overlay"]


@pytest.mark.parametrize(
    ("name", "expected_cell"),
    [
        ("=1+1.jpg", "./=1+1.jpg"),
        ('a,"b"\r=1.jpg', 'a,"b" =1.jpg'),
        ("../out.jpg", "../out.jpg"),
        ("顔", "顔"),
    ],
)
def test_file_name_is_treated_as_text(server, temp_directory, name, expected_cell):
    result = upload_file(server, name, PORTRAIT_PATH.read_bytes())
    assert [row["source"] for row in result.rows] == [expected_cell]
    assert result.attachments["overlay"].startswith(b"\xff\xd8")
    assert not list(temp_directory.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.png", b"", "the file is empty"),
        (r"a\1.jpg", b"words", "not an image"),
        ("cut.jpg", PORTRAIT_PATH.read_bytes()[:3000], "damaged or truncated"),
        ("film.mp4", b"words", "not a photo or video"),
        # The command would read the files that a table names.
        ("table.csv", f"source\n{PORTRAIT_PATH}\n".encode(), "not a photo or video"),
    ],
    ids=["empty", "image", "truncated", "video", "table"],
)
def test_error_names_file_as_user_does(server, temp_directory, name, content, reason):
    result = upload_file(server, name, content)
    assert result.error.startswith(f"{name}: {reason}")
    assert str(temp_directory) not in result.error
    assert (result.attachments, result.summary) == ({}, None)
    assert not list(temp_directory.iterdir())


def test_pixel_limit_applies_to_videos_and_later_pages(video_path, tmp_path):
    cv2.imwritemulti(tmp_path / "a.tif", [np.zeros((8, 8), np.uint8), render_scene()])
    with run_server(create_limits(max_pixels=100_000)) as server:
        for path in (video_path, tmp_path / "a.tif"):
            error = upload_file(server, path.name, path.read_bytes()).error
            assert error.startswith(f"{path.name}: 640x480 is over the limit of 0.1 megapixels")


def test_size_and_concurrency_are_limited():
    with run_server(create_limits(max_concurrent=1, max_bytes=1000)) as server:
        with open_socket(server.port, "/file", name="big.mp4", size=1001) as declared:
            assert receive_json(declared)["error"].startswith("big.mp4: over the limit")
        with open_socket(server.port, "/file", name="small.mp4", size=10) as understated:
            receive_json(understated)
            with open_socket(server.port, "/file", size=10) as second:
                assert "busy with other files" in receive_json(second)["error"]
            assert "over the limit" in send_message(understated, bytes(1001))["error"]


@pytest.mark.parametrize("sent_fraction", [0.5, 1])
def test_disconnecting_deletes_upload(video_path, temp_directory, caplog, sent_fraction):
    content = video_path.read_bytes()
    with run_server() as server, open_socket(server.port, "/file", size=len(content)) as socket:
        receive_json(socket)
        assert list(temp_directory.iterdir())
        socket.send(content[: int(sent_fraction * len(content))])
    assert not list(temp_directory.iterdir())
    assert not caplog.records
