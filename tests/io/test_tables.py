import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headwise
from headwise import Frame, Heads, HeadwiseError, InputError, MediaError
from headwise.io.cells import escape_csv_text, unescape_csv_text
from headwise.io.rows import CSV, JSONLines
from headwise.io.tables import SourceFormatter, read_pose_columns, read_rows, resolve_source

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


def create_coco(categories, annotations):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 3, "file_name": "in/b.jpg"}],
            "categories": [{"id": index, "name": name} for index, name in enumerate(categories)],
            "annotations": [
                {"image_id": image_id, "category_id": category_id, "bbox": bbox}
                for image_id, category_id, bbox in annotations
            ],
        }
    )


@pytest.mark.parametrize(
    "categories", [("person", "face"), ("headphones", "Human head"), ("head", "face")]
)
def test_coco_selects_face_annotations_in_order(categories, tmp_path):
    annotations = [(3, 1, [1, 2, 3, 4]), (7, 0, [0, 0, 90, 200]), (7, 1, [5, 6, 7.5, 8])]
    rows = read_rows(write_table(tmp_path, create_coco(categories, annotations), "boxes.json"))
    assert [(row.source, row.xywh) for row in rows] == [
        (str(tmp_path / "in/b.jpg"), (1, 2, 3, 4)),
        (str(tmp_path / "a.jpg"), (5, 6, 7.5, 8)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_coco(["cat", "dog"], [(7, 0, [1] * 4), (7, 1, [1] * 4)]), "found 'cat', 'dog'"),
        (create_coco(["face"], [(9, 0, [1, 2, 3, 4])]), "annotation 1: no image has the id 9"),
        (create_coco(["face"], [(7, 0, [1, 2, 0, 4])]), "annotation 1: a box must"),
        (create_coco(["face"], []), "no face or head annotations"),
        ('{"annotations": []}', "'images' is missing"),
        ("[1, 2]", "expected COCO JSON"),
        (JSON_LINES, "must be named .jsonl"),
    ],
)
def test_invalid_coco_error_names_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        read_rows(write_table(tmp_path, content, "boxes.json"))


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
