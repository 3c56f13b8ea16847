"""What `headwise estimate` and `headwise demo` write."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from run_helpers import list_visible_files, read_csv, read_tree
from synthetic_images import create_background, create_walking_frames, paste_face, write_clip

from headwise.pipeline import reports


def test_demo_draws_on_the_portrait_and_can_run_twice(command):
    first, second = command("demo"), command("demo")
    assert (first.status, second.status, first.out.count("yaw")) == (0, 0, 1)
    assert str(Path("headwise-demo.png").absolute()) in first.out
    assert str(Path("headwise-demo-2.png").absolute()) in second.out
    with (
        Image.open("headwise-demo.png") as drawn,
        Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait,
    ):
        is_changed = (np.abs(np.asarray(drawn, int) - np.asarray(portrait)) > 60).any(axis=2)
    assert is_changed[100:350, 150:370].sum() > 500
    assert not is_changed[500:].any()
    assert command("demo", "-o", "headwise-demo.png").status == 2
    assert command("demo", "-o", "demo.csv").status == 2


def test_demo_prints_a_path_that_the_console_cannot_encode(command, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert command("demo", "-o", "é写真.png").status == 0
    assert console.buffer.getvalue().decode("cp1252").endswith("é\\u5199\\u771f.png\n")


def test_every_photo_and_frame_has_a_row(command, photo, clip):
    Image.fromarray(create_background()).save("wall.png")
    result = command("estimate", "photo.png", "wall.png", "clip.mp4")
    assert (result.status, result.err, len(result.rows)) == (0, "", 22)
    assert [
        (row["source"], row["time_s"], row["track_id"], bool(row["yaw"])) for row in result.rows[:3]
    ] == [("photo.png", "", "", True), ("wall.png", "", "", False), ("clip.mp4", "0.0", "0", True)]


def test_all_outputs_are_written_and_nothing_else(command, clip):
    arguments = "clip.mp4 -o p.jsonl --fov 60 --overlay o.mp4 --plot p.png --summary s.csv"
    result = command("estimate", *arguments.split())
    assert (result.status, result.out) == (0, "")
    assert result.err == "Wrote p.jsonl, s.csv, p.png (frames: 20, heads: 20)\n"
    assert list(read_tree()) == ["clip.mp4", "o.mp4", "p.jsonl", "p.meta.json", "p.png", "s.csv"]
    assert 600 < json.loads(Path("p.jsonl").read_text().splitlines()[0])["head_z"] < 1100
    assert read_csv("s.csv")[0]["seconds"] == "0.8"


@pytest.mark.parametrize("name", ["photo.png", "=1+1.png", '@home, "é".png'])
def test_table_names_sources_and_crops_relative_to_itself(command, photo, name):
    photo.rename(name)
    escaped_name = name if name == "photo.png" else f"./{name}"
    for table, expected_source in [("out/t.csv", f"../{name}"), ("t.csv", escaped_name)]:
        command("estimate", name, "-o", table, "--crops", ".", "--overwrite")
        (row,), (second_row,) = read_csv(table), command("estimate", table).rows
        assert row["source"] == expected_source
        assert row["crop"] == expected_source.replace(".png", "_000000_0.jpg")
        assert (Path(table).parent / row["crop"]).is_file()
        assert float(second_row["yaw"]) == pytest.approx(float(row["yaw"]), abs=2)


def test_crops_show_each_head_in_colour_and_change_no_angle(command, clip):
    Image.fromarray(create_background()).save("wall.png")
    result = command("estimate", "clip.mp4", "wall.png", "--crops", "crops")
    crop_paths = [row["crop"] for row in result.rows]
    assert crop_paths == [f"crops/clip_{index:06d}_0.jpg" for index in range(20)] + [""]
    assert len(list_visible_files("crops")) == 20
    rows = [{name: row[name] for name in row if name != "crop"} for row in result.rows]
    assert rows == command("estimate", "clip.mp4", "wall.png").rows
    x, y, width, height = (float(rows[7][name]) for name in "xywh")
    with Image.open(crop_paths[7]) as image:
        crop = np.asarray(image, int)
    side = len(crop)
    assert side == pytest.approx(1.6 * height, abs=2)
    top, left = round(y + height / 2 - 0.8 * height), round(x + width / 2 - 0.8 * height)
    assert (
        np.abs(
            crop - create_walking_frames()[7][top : top + side, left : left + crop.shape[1]]
        ).mean()
        < 8
    )


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_restores_a_sideways_camera(command, photo, degrees):
    Image.fromarray(np.rot90(create_walking_frames()[0], degrees // 90)).save("sideways.png")
    (expected,) = command("estimate", "photo.png").rows
    (row,) = command("estimate", "sideways.png", "--rotate", degrees, "--overlay", "o.png").rows
    assert row == expected | {"source": "sideways.png", "rotate": str(degrees)}
    with Image.open("o.png") as overlay:
        assert overlay.size == (320, 240)


def test_calibration_describes_the_frames_before_rotation(command, photo):
    Image.fromarray(np.rot90(create_walking_frames()[0])).save("sideways.png")
    Path("camera.yaml").write_text(
        "image_width: 240\nimage_height: 320\ncamera_matrix:\n  rows: 3\n  cols: 3\n"
        "  data: [160, 0, 119.5, 0, 160, 159.5, 0, 0, 1]\n"
    )
    (expected,) = command("estimate", "photo.png", "--fov", 90).rows
    (row,) = command("estimate", "sideways.png", "--rotate", 90, "--camera", "camera.yaml").rows
    for name in ("yaw", "pitch", "head_x", "head_z"):
        assert float(row[name]) == pytest.approx(float(expected[name]), rel=0.01, abs=0.3)


def test_min_score_sets_the_threshold(command, photo):
    assert command("estimate", photo, "--min-score", 0.3).rows[0]["score"] != ""
    assert command("estimate", photo, "--min-score", 1).rows[0]["score"] == ""


def test_json_lines_and_coco_are_sources(command, photo):
    command("estimate", "photo.png", "-o", "t.jsonl")
    record = json.loads(Path("t.jsonl").read_text())
    box = [record[name] for name in "xywh"]
    coco = {
        "images": [{"id": 7, "file_name": "photo.png"}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": box}],
    }
    Path("coco.json").write_text(json.dumps(coco))
    (row,) = command("estimate", "coco.json").rows
    assert [float(row[name]) for name in "xywh"] == box
    assert command("estimate", "t.jsonl").rows == [row]


def test_two_people_per_frame_give_a_correct_plot_and_summary(command, clip, monkeypatch):
    lines = [
        f"clip.mp4,{frame_index},{track_id},{75 + 3 * frame_index},80,50,60"
        for track_id in (0, 1)
        for frame_index in reversed(range(20))
    ]
    Path("boxes.csv").write_text("\n".join(["source,frame,track_id,x,y,w,h", *lines]))
    figures = []
    monkeypatch.setattr(
        "headwise.export.plot.save_figure", lambda figure, *_, **__: figures.append(figure)
    )
    result = command(
        "estimate", *["boxes.csv", "-o", "t.csv", "--summary", "s.csv", "--plot", "p.png"]
    )
    assert "(frames: 20, heads: 40)" in result.err
    assert [row["seconds"] for row in read_csv("s.csv")] == ["0.8", "0.8"]
    lines = figures[0].axes[0].lines
    assert [np.isfinite(line.get_ydata()).tolist() for line in lines] == [[True] * 20] * 2


def test_failure_is_one_line_and_the_other_sources_are_written(command, photo):
    result = command("estimate", "missing.jpg", photo, "-o", "t.csv")
    assert result.status == 1
    assert result.err.splitlines()[-1].startswith("headwise: missing.jpg: no such file")
    assert len(read_csv("t.csv")) == 1


def test_reduced_search_gets_one_notice_for_the_largest_image(command, photo, monkeypatch):
    def get_min_face(estimator, image_shape):
        return max(16.0, image_shape[1] / 20)

    monkeypatch.setattr(reports.Estimator, "get_min_face", get_min_face)
    for name, size in [("a.png", (640, 480)), ("b.png", (1280, 720))]:
        Image.fromarray(create_background(size=size)).save(name)
    shutil.copy("a.png", "c.png")
    (notice,) = command("estimate", ".").err.splitlines()
    assert "b.png: at 1280x720, the smallest face searched is 64 pixels" in notice
    assert command("estimate", ".", "--min-face", 40).err == ""
    assert command("estimate", photo).err == ""


def test_1080p_video_gets_a_notice(command):
    write_clip("large.mp4", [paste_face(create_background(size=(1920, 1080)), (900, 500), 200)] * 2)
    (notice,) = command("estimate", "large.mp4").err.splitlines()
    assert "large.mp4: at 1920x1080, the smallest face searched is" in notice


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--zero up", "zero must be"),
        ("--start 3 --end 2", "start must be before end"),
        ("--rotate 45", "rotate must be"),
        ("--min-score 2", "min_score must be"),
        ("--region 1,2,3", "region must be"),
        ("--region 0.1,0.1,0.5,0.5", "in pixels"),
        ("--anonymize", "pass --overlay"),
        ("--anonymize --overlay o.png --crops crops", "--crops, which saves faces"),
        ("--fov 200", "fov must be"),
        ("--resume", "pass -o"),
        ("--resume -o t.csv --plot p.png", "need a whole run"),
        ("--summary s.csv", "needs a video"),
        ("--crops crops --format openface", "no crop column"),
    ],
)
def test_invalid_setting_is_named_and_exits_with_2(command, photo, arguments, message):
    result = command("estimate", photo, *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert [path.name for path in Path().iterdir()] == ["photo.png"]
