import math
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headwise
from headwise import Frame, Heads, HeadwiseError, InputError, MediaError
from headwise.io.tables.cells import NumberKind, escape_csv_text, unescape_csv_text
from headwise.io.tables.chunks import Schema
from headwise.io.tables.paths import SourceFormatter, resolve_source
from headwise.io.tables.poses import convert_frames, read_pose_columns, read_rows
from headwise.io.tables.rows import CSV, JSONLines

CLEAN = (
    "source,x,y,w,h,yaw,pitch,roll,subject\n"
    "in/é.jpg,1200.5,2,30,40,-12.5,3,0,p1\n"
    "in/b.jpg,,,,,7,8,9,p2\n"
)
EUROPEAN = re.sub(r"(\d)\.(\d)", r"\1,\2", CLEAN.replace(",", ";"))
CORNERS = CLEAN.replace("2,30,40", "2,1230.5,42")
JSON_LINES = (
    '{"source": "in/é.jpg", "x": 1200.5, "y": 2, "w": 30, "h": 40, "yaw": -12.5, "pitch": 3, '
    '"roll": 0, "subject": "p1"}\n\n'
    '{"source": "in/b.jpg", "x": null, "yaw": 7, "pitch": "8", "roll": 9, "subject": "p2"}\n'
)

VARIANTS = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": EUROPEAN,
    "thousands separator": EUROPEAN.replace("1200", "1.200"),
    "quoted decimal comma": CLEAN.replace("-12.5", '"-12,5"'),
    "header case": CLEAN.replace("source,x", " Source , X").replace("yaw", "YAW"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "title": 'sep=,\nLabels, "second" try\n\n' + CLEAN,
    "extra columns": "".join(f"note,{line},\n" for line in CLEAN.splitlines()),
    "backslashes": CLEAN.replace("/", "\\"),
    "typographic": CLEAN.replace("-12.5", "\N{MINUS SIGN}12.5°").replace(",,,,,", ",NA,NA,NA,NA,"),
    "repeated header": CLEAN + CLEAN.splitlines()[0],
    "total row": CLEAN + "Total,,,,,-5.5,1100,9,\n",
    "total label in another column": CLEAN + ",,,,Grand total:,-5.5,11,9,\n",
    "x1 corners": CORNERS.replace("x,y,w,h", "x1,y1,x2,y2"),
    "xmin corners": CORNERS.replace("x,y,w,h", "XMin,YMin,XMax,YMax"),
    "left corners": CORNERS.replace("x,y,w,h", "left,top,right,bottom"),
    "width and height": CLEAN.replace("x,y,w,h", "x,y,width,height"),
    "json lines": JSON_LINES,
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "markdown fence": f"Here it is:\n```csv\n{CLEAN}```\nAsk, if in doubt.\n",
    "comment": CLEAN + "# The end",
    "markdown table": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in CLEAN.replace(
            "subject\n", "subject\n" + ",".join(["---"] * 9) + "\n"
        ).splitlines()
    ),
}


def write_table(directory, content, name="table.csv"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def test_read_rows_parses_clean_table(tmp_path):
    assert read_rows(write_table(tmp_path, CLEAN)) == [
        (str(tmp_path / "in/é.jpg"), 0, (1200.5, 2, 30, 40), (-12.5, 3, 0), None, "p1", None),
        (str(tmp_path / "in/b.jpg"), 0, None, (7, 8, 9), None, "p2", None),
    ]


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_equals_clean_table(name, tmp_path):
    expected = read_rows(write_table(tmp_path, CLEAN))
    assert read_rows(write_table(tmp_path, VARIANTS[name])) == expected


def test_image_size_columns_are_not_a_box(tmp_path):
    content = "source,width,height,xmin,ymin,xmax,ymax\na.jpg,640,480,10,20,40,60"
    assert read_rows(write_table(tmp_path, content))[0].xywh == (10, 20, 30, 40)
    assert read_rows(write_table(tmp_path, "source,width,height\na.jpg,640,480"))[0].xywh is None


def test_file_named_total_is_a_source(tmp_path):
    (tmp_path / "total").touch()
    assert len(read_rows(write_table(tmp_path, "source,yaw\na.jpg,1\ntotal,2\n"))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("file,yaw\na,1", "no header with a 'source'"),
        ("source,yaw\n", "no rows"),
        ("source,yaw,Yaw\na,1,2", "line 1: there are two yaw"),
        ("source,x,y,yaw\na,1,2,3", "missing: w, h"),
        ("source,x1,y1,x2\na,1,2,3", "missing: y2"),
        ("source,xmin,yaw\na,1,2", "missing: ymin, xmax, ymax"),
        ("source,x1,y1,x2,y2\na,5,5,4,9", "line 2: a box must"),
        ("source,x1,y1,x2,y2\na,5,5,wide,9", "line 2: x2 is 'wide'"),
        ("source,yaw\na,1\nb,12,5", "line 3: 3 cells under 2"),
        ('source,note\na,x\nb,"looks up\nc,x\nd,x\n', "line 3: a quote"),
        ('source,note\na,"looks up\nb,x\nc,"looks down\n', "line 2: a quote"),
        ('source,note\na,"looks up\nb,x\nc,tall 6"\nd,x', "line 2: a quote"),
        ("source;frame\na;1.000", "line 2: frame is 1.000, which may be thousands"),
        ("source,frame\na,1.200", "line 2: frame is 1.2,"),
        ('source,x,y,w,h\na,"1,2.3",1,1,1', "line 2: x is '1,2.3'"),
        ("source,time_s\na.mp4,4.5", "line 2: frame is missing"),
        ("source,rotate\na,45", "line 2: rotate is 45"),
        ("source,zero_yaw\na,45", "line 2: give all of zero_yaw"),
        ("source,yaw\na,left", "line 2: yaw is 'left'"),
        ("source,yaw\na,inf", "line 2: yaw is 'inf'"),
        ("source,yaw\na,1250", "line 2: yaw is 1250"),
        ("source,yaw\n,5", "line 2: the source is empty"),
        ("source,frame\na,1.5", "line 2: frame is 1.5"),
        ("source,frame\na,-2", "line 2: frame is -2"),
        ("source,x,y,w,h\na,1,2,0,4", "line 2: a box must"),
        ("source,x,y,w,h\na,1,,3,4", "line 2: a box must"),
        ("source;x;y;w;h\na;1,234;2;3;4", "line 2: x is 1,234, which may be thousands"),
        ('{"source": "a"}\n{"source": "b", "ya', "line 2: expected one JSON object"),
        ('{"source": "a", "yaw": [1]}', "line 1: yaw is '[1]'"),
    ],
)
def test_invalid_table_error_names_file_and_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=rf"table\.csv: .*{re.escape(message)}"):
        read_rows(write_table(tmp_path, content))


def test_missing_table_raises_media_error(tmp_path):
    with pytest.raises(MediaError, match=r"absent\.csv: no such file"):
        read_rows(tmp_path / "absent.csv")


def test_error_in_later_chunk_names_its_line(tmp_path):
    content = "title\nsource,yaw\n" + "a,1.5\n" * 9000 + "a,oops\n"
    with pytest.raises(InputError, match="line 9003: yaw is 'oops'"):
        read_rows(write_table(tmp_path, content))


def test_european_times_and_frame_numbers(tmp_path):
    content = "source;frame;time_s;yaw\na;1.200;40,125;1,5\n"
    arrays = read_pose_columns(write_table(tmp_path, content)).arrays
    assert (arrays["frame"][0], arrays["time_s"][0], arrays["yaw"][0]) == (1200, 40.125, 1.5)


@pytest.mark.parametrize(
    "content",
    [
        "source,Frame,Track ID\na,1200.000,1.000\n",
        "source,frame,track-id\na,1200,1.000\n",
        "source;frame;TrackID;yaw\na;1200.000;1.000;2.500\n",
        "source;frame;track_id;yaw\na;1.200;1,000;2,500\n",
        'source,frame,track_id,yaw\na,"1,200",1.000,2.500\n',
        "source;frame;track_id\na;1.200;1\n",
    ],
)
def test_integers_follow_the_decimal_mark_of_the_file(content, tmp_path):
    (row,) = read_rows(write_table(tmp_path, content))
    assert (row.frame, row.track_id) == (1200, 1)


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans())
def test_number_round_trips_in_each_locale(tmp_path_factory, thousandths, marks, is_grouped):
    text = f"{thousandths / 1000:{',' if is_grouped else ''}.3f}".translate(
        str.maketrans(",.", marks)
    )
    content = f"source;time_s;yaw\na;{text};0{marks[1]}5\n"
    columns = read_pose_columns(write_table(tmp_path_factory.getbasetemp(), content))
    assert columns.arrays["time_s"][0] == thousandths / 1000


def test_video_given_as_table_names_the_command_to_run(tmp_path):
    with pytest.raises(InputError, match="run headwise estimate"):
        read_pose_columns(write_table(tmp_path, b"\0\0\0 ftypisom", "clip.mp4"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names of any bytes")
@pytest.mark.parametrize("raw_name", [b"caf\xe9.jpg", b"\x83\x81.jpg"])
def test_file_name_that_is_not_utf_8_finds_its_file(raw_name, tmp_path):
    paths = [tmp_path / os.fsdecode(raw_name), tmp_path / "é.jpg"]
    for path in paths:
        path.touch()
    rows = read_rows(write_table(tmp_path, b"source\n" + raw_name + "\né.jpg\n".encode()))
    assert [row.source for row in rows] == list(map(str, paths))


def test_other_schema_is_preferred_and_skips_unlisted_columns(tmp_path):
    schema = Schema("pose_Rx", {"pose_Rx": NumberKind.SMALL}, (), "pose_Rx", False)
    columns = read_pose_columns(write_table(tmp_path, "source, pose_rx\na, 0.5\n"), schema)
    assert columns.schema is schema
    assert {name: array.tolist() for name, array in columns.arrays.items()} == {"pose_Rx": [0.5]}


def test_extra_columns_keep_order_spelling_and_text(tmp_path):
    content = 'Trial,source,note,note,\n007,a,"x, ""y""\nz",NA,1\n'
    arrays = read_pose_columns(write_table(tmp_path, content)).arrays
    assert [(name, column[0]) for name, column in arrays.items()] == [
        ("Trial", "007"),
        ("source", "a"),
        ("note", 'x, "y"\nz'),
        ("note_4", "NA"),
        ("column_5", "1"),
    ]


@given(
    st.sampled_from([CLEAN, JSON_LINES]),
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.binary(max_size=9) | st.text(',;"\n\t.e-19', max_size=9).map(str.encode),
)
def test_corrupted_table_gives_rows_or_one_line_error(
    tmp_path_factory, content, start, length, inserted
):
    data = content.encode()
    corrupted = data[:start] + inserted + data[start + length :]
    try:
        outcome = read_rows(write_table(tmp_path_factory.getbasetemp(), corrupted))
    except HeadwiseError as error:
        outcome = str(error).split("\n")
        assert len(outcome) == 1
    assert outcome


def create_frames():
    values = np.arange(1, 25, dtype=float).reshape(2, 12) / 2
    heads = Heads(
        xywh=values[:, :4],
        score=np.array([0.5, np.nan]),
        angles=values[:, 5:8],
        uncertainty=values[:, 8],
        track_id=np.array([0, 4]),
        position=values[:, 9:],
    )
    return [
        Frame("=clip.mp4", 0, 0.0, heads),
        Frame("=clip.mp4", 2, 0.066667, Heads.empty()),
        Frame("=clip.mp4", 4, 0.133333, heads[:1]),
        Frame("rtsp://camera/live", 0, 0.0, heads[1:]),
        Frame("photo.jpg", 0, None, Heads.empty()),
    ]


def assert_frames_equal(actual, expected):
    assert [frame[:3] for frame in actual] == [frame[:3] for frame in expected]
    for actual_frame, expected_frame in zip(actual, expected, strict=True):
        for name in ("xywh", "score", "angles", "uncertainty", "track_id", "position"):
            np.testing.assert_array_equal(
                getattr(actual_frame.heads, name), getattr(expected_frame.heads, name), strict=True
            )


@pytest.mark.parametrize("row_format", [CSV(positions=True), JSONLines(positions=True)])
def test_read_table_returns_written_frames(row_format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = create_frames()
    Path("table.txt").write_text(row_format.header + "".join(map(row_format.format_frame, frames)))
    assert_frames_equal(headwise.read_table("table.txt"), frames)


def test_read_table_restores_crops_and_wall_clock(tmp_path):
    content = "source,frame,yaw,crop,unix_time_s\ncamera 0,0,1,a.png,9.5\ncamera 0,1,,,10\n"
    frames = headwise.read_table(write_table(tmp_path, content))
    assert [(frame.source, frame.crops, frame.unix_time_s) for frame in frames] == [
        ("camera 0", (str(tmp_path / "a.png"),), 9.5),
        ("camera 0", (), 10),
    ]


def test_read_table_regroups_rows_sorted_by_track(tmp_path):
    content = "source,frame,track_id,yaw\na,0,0,1\na,1,0,2\na,0,1,3\na,1,1,4\n"
    frames = headwise.read_table(write_table(tmp_path, content))
    assert [frame.heads.yaw.tolist() for frame in frames] == [[1, 3], [2, 4]]
    assert math.isnan(frames[0].heads.pitch[0])


def test_extra_columns_take_per_head_or_per_frame_values():
    row_format = CSV(positions=False, extra_columns=("crop", "unix_time_s"))
    with_heads, without_heads = create_frames()[:2]
    text = row_format.format_frame(with_heads, {"crop": ["a.png", "=b.png"], "unix_time_s": 9.5})
    text += row_format.format_frame(without_heads, {"crop": [], "unix_time_s": 10.0})
    assert [line.split(",")[-2:] for line in (row_format.header + text).splitlines()] == [
        ["crop", "unix_time_s"],
        ["a.png", "9.5"],
        ["./=b.png", "9.5"],
        ["", "10.0"],
    ]


def test_source_round_trips_through_table_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("clip.mp4").touch()
    cell = SourceFormatter(Path("out")).format_source("clip.mp4")
    assert cell == "../clip.mp4"
    assert resolve_source(cell, Path("out")) == "clip.mp4"


@pytest.mark.parametrize(
    ("text", "expected"), [("=1+1", "'=1+1"), ("@x", "'@x"), ("-3.5", "-3.5"), ("Ann", "Ann")]
)
def test_formula_escape_round_trips(text, expected):
    assert escape_csv_text(text) == expected
    assert unescape_csv_text(expected) == text


@pytest.mark.parametrize(("encoding", "is_reported"), [("utf-8", False), ("cp1252", True)])
@pytest.mark.parametrize("name", ["Ann", "Zoë", "Iñigo"])
def test_only_legacy_encoding_is_reported(name, encoding, is_reported, tmp_path, caplog):
    (row,) = read_rows(write_table(tmp_path, f"source,subject\na,{name}\n".encode(encoding)))
    assert row.subject == name
    assert ("not UTF-8" in caplog.text) == (is_reported and not name.isascii())


def test_truncated_last_row_is_reported(tmp_path, caplog):
    read_rows(write_table(tmp_path, "source,yaw,pitch\na,1\nb,2\n"))
    assert not caplog.text
    read_rows(write_table(tmp_path, "source,yaw,pitch\na,10,5\nb,1"))
    assert "line 3 has fewer cells than the header; the file may be truncated" in caplog.text


def test_zero_and_rotate_round_trip_through_frames(tmp_path):
    content = "source,yaw,zero_yaw,zero_pitch,zero_roll,rotate\na,1,0,-15,2.5,90\nb,1,,,,\n"
    frames = headwise.read_table(write_table(tmp_path, content))
    assert [(frame.zero, frame.rotate) for frame in frames] == [((0, -15, 2.5), 90), (None, 0)]
    arrays = convert_frames(frames).arrays
    np.testing.assert_array_equal(
        [arrays["zero_pitch"], arrays["rotate"]], [[-15, np.nan], [90, 0]]
    )
    assert list(convert_frames(frames[1:]).arrays)[-1] == "uncertainty"
