import io
import json
import socket
import struct

import numpy as np
import pandas
import pytest
from scipy.spatial.transform import Rotation

import headwise
from headwise import Frame, Heads
from headwise.export.openface import OpenFace
from headwise.export.opentrack import OpentrackSender
from headwise.io.tables.rows import CSV, JSONLines

POSE_COLUMNS = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]


@pytest.fixture
def frames(heads):
    return [Frame("a, b.mp4", 7, 0.28, heads), Frame("a, b.mp4", 8, 0.32, Heads.empty())]


def format_table(row_format, frames):
    return row_format.header + "".join(map(row_format.format_frame, frames))


def test_csv_has_a_row_for_each_head_and_each_empty_frame(frames):
    assert format_table(CSV(positions=False), frames).splitlines() == [
        "source,frame,time_s,track_id,x,y,w,h,score,yaw,pitch,roll,uncertainty",
        '"a, b.mp4",7,0.28,3,10.0,20.0,30.0,40.0,0.9,60.0,20.0,10.0,6.0',
        '"a, b.mp4",7,0.28,5,100.0,60.0,80.0,100.0,0.8,-30.0,-15.0,0.0,7.0',
        '"a, b.mp4",8,0.32,,,,,,,,,,',
    ]


def test_json_lines_and_dataframe_hold_the_same_cells(frames):
    lines = format_table(JSONLines(positions=True), frames).splitlines()
    rows = [json.loads(line) for line in lines]
    cells = [(row["track_id"], row["yaw"], row["head_z"]) for row in rows]
    assert cells == [(3, 60, 900), (5, -30, 600), (None, None, None)]
    assert json.loads(headwise.to_dataframe(frames).to_json(orient="records")) == rows


def test_dataframe_has_optional_columns_only_if_they_hold_values(frames):
    assert list(headwise.to_dataframe(frames[1:]))[-1] == "uncertainty"
    frames[0] = frames[0]._replace(crops=("1.jpg", "2.jpg"), unix_time_s=5.5)
    table = headwise.to_dataframe(frames)
    assert table["crop"].dropna().tolist() == ["1.jpg", "2.jpg"]
    assert table["unix_time_s"].dropna().tolist() == [5.5, 5.5]


def test_openface_table_has_its_columns_units_and_rotation_order(frames, heads):
    text = format_table(OpenFace(is_still=False, has_source_column=False), frames)
    table = pandas.read_csv(io.StringIO(text))
    assert " " not in text
    assert list(table) == ["frame", "face_id", "timestamp", "confidence", "success", *POSE_COLUMNS]
    assert table.iloc[0, :8].tolist() == [8, 3, 0.28, 0.9, 1, 100, 50, 900]
    rotation = Rotation.from_euler("XYZ", table.iloc[0, 8:].tolist())
    assert rotation.approx_equal(heads[0].rotation, atol=2e-3)
    assert table.iloc[2].tolist() == [9, 0, 0.32, *[0] * 8]


def test_openface_table_of_stills_names_each_source(frames):
    text = format_table(OpenFace(is_still=True, has_source_column=True), frames[:1])
    table = pandas.read_csv(io.StringIO(text))
    assert list(table) == ["face", "confidence", *POSE_COLUMNS, "source"]
    assert table["source"].tolist() == ["a, b.mp4"] * 2


def test_openface_yaw_covers_the_full_circle(frames, heads):
    heads.angles[:] = [[170, 0, 0], [0, 0, -170]]
    table = pandas.read_csv(io.StringIO(format_table(OpenFace(False, False), frames[:1])))
    degrees = np.degrees(table[POSE_COLUMNS[3:]])
    np.testing.assert_allclose(degrees, [[0, 170, 0], [0, 0, -170]], atol=0.05)


def test_opentrack_receives_centimetres_and_degrees_of_one_track(heads):
    heads.angles[1] = -170, -15, 120
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        sender = OpentrackSender(f"127.0.0.1:{receiver.getsockname()[1]}")
        for frame_heads in (heads[:1], heads[:0], heads, heads[1:]):
            sender.send(frame_heads)
        sender.close()
        packets = [struct.unpack("<6d", receiver.recv(99)) for _ in range(3)]
    assert packets == [(10, -5, 90, 60, 20, 10)] * 2 + [(-1, 2, 60, -170, -15, 120)]


def test_opentrack_rejects_a_malformed_address():
    with pytest.raises(headwise.InputError, match="not an address"):
        OpentrackSender("127.0.0.1:port")
