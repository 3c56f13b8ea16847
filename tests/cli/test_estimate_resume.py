"""`headwise estimate --resume`."""

import itertools
import json
import shutil
import time
from pathlib import Path

import av
import cv2
import pytest
from run_helpers import call_before_frame, interrupt_after, read_csv, read_tree
from synthetic_images import create_walking_frames


@pytest.fixture
def sources(photo, clip):
    for name in ("=2.png", "3.png"):
        shutil.copy(photo, photo.with_name(name))
    return ["photo.png", "=2.png", "clip.mp4", "3.png"]


@pytest.fixture
def camera(monkeypatch):
    """Replace OpenCV's camera with one that shows a face for as long as it `is_connected`."""

    class Camera:
        is_connected = True

        def __init__(self, *_):
            pass

        def isOpened(self):
            return self.is_connected

        def read(self):
            time.sleep(0.005)
            return self.is_connected, create_walking_frames()[0][..., ::-1].copy()

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    return Camera


@pytest.mark.parametrize(
    ("frame_count", "table", "table_format"),
    [(0, "t.csv", "csv"), (2, "t.jsonl", "jsonl"), (9, "t.csv", "openface"), (22, "t.csv", "csv")],
)
def test_resume_gives_the_uninterrupted_table(
    command, sources, monkeypatch, frame_count, table, table_format
):
    arguments = [*sources, "--format", table_format]
    expected = command("estimate", *arguments).out
    interrupt_after(monkeypatch, frame_count)
    assert command("estimate", *arguments, "-o", table).status == 130
    if frame_count:
        with Path(f"{table}.partial").open("a") as file:
            file.write("half a li")
    result = command("estimate", *arguments, "-o", table, "--resume")
    assert (result.status, Path(table).read_text()) == (0, expected)
    remaining_count = {0: 23, 2: 21, 9: 21, 22: 1}[frame_count]
    assert f"frames: {remaining_count}," in result.err
    assert set(read_tree()) == {*sources, table, "t.meta.json"}


def test_resume_rejects_other_settings(command, sources, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "fixtures/0.1.0/network.headwise", "other.headwise")
    interrupt_after(monkeypatch, 3)
    command("estimate", *sources, "-o", "t.csv")
    expected = read_tree()
    for arguments, setting in [
        ("--model other.headwise", "model"),
        ("--zero 0,10,0", "zero"),
        ("--no-smooth", "smooth"),
        ("--stride 2", "stride"),
        ("--region 0,0,99,99", "region"),
        ("--overlay drawn --anonymize", "anonymize"),
        ("--rotate 90", "rotate"),
        ("--crops crops --overwrite", "crops"),
        ("--format openface", "format"),
        ("other.png", "sources"),
    ]:
        result = command("estimate", *sources, "-o", "t.csv", "--resume", *arguments.split())
        assert (result.status, f"differs in {setting};" in result.err) == (2, True)
        assert read_tree() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: Path("photo.png").write_text("other"), "photo.png, which has changed"),
        (lambda: Path("photo.png").unlink(), "photo.png, which is no longer a source"),
        (lambda: Path("t.csv.partial").write_text("edited\n" * 99), "was modified"),
        (lambda: Path(".t.csv.journal").write_text("text\n"), "journal is damaged"),
    ],
)
def test_resume_rejects_changed_files(command, sources, monkeypatch, change, message):
    interrupt_after(monkeypatch, 3)
    command("estimate", *sources, "-o", "t.csv")
    change()
    expected = read_tree()
    result = command("estimate", *sources, "-o", "t.csv", "--resume")
    assert (result.status, message in result.err) == (2, True)
    assert read_tree() == expected
    command("estimate", "3.png", "-o", "t.csv", "--overwrite")
    assert len(read_csv("t.csv")) == 1


def test_resume_reports_a_file_that_failed_after_some_rows(command, sources, monkeypatch):
    Path("boxes.csv").write_text("source,frame\nclip.mp4,3\nclip.mp4,99")
    arguments = ["boxes.csv", "photo.png", "3.png"]
    expected = command("estimate", *arguments)
    interrupt_after(monkeypatch, 2)
    assert "no frame 99" in command("estimate", *arguments, "-o", "t.csv").err
    result = command("estimate", *arguments, "-o", "t.csv", "--resume")
    assert (result.status, "no frame 99" in result.err) == (1, True)
    assert Path("t.csv").read_text() == expected.out


@pytest.mark.parametrize("table", ["t.csv", "t.jsonl"])
def test_resume_appends_to_a_live_recording(command, camera, monkeypatch, table):
    arguments = ["estimate", "0", "-o", table, "--overlay", "o.mp4", "--crops", "crops"]
    interrupt_after(monkeypatch, 4)
    assert command(*arguments).status == 130
    first_recording = Path(table).read_text()

    camera.is_connected = False
    assert command(*arguments, "--resume").status == 1
    assert Path(table).read_text() == first_recording

    camera.is_connected = True
    interrupt_after(monkeypatch, 3)
    assert command(*arguments, "--resume").status == 130
    text = Path(table).read_text()
    assert text.startswith(first_recording)
    rows = read_csv(table) if table == "t.csv" else list(map(json.loads, text.splitlines()))
    assert [int(row["track_id"]) for row in rows] == [0] * 4 + [1] * 3
    for row, next_row in itertools.pairwise(rows):
        assert int(row["frame"]) < int(next_row["frame"])
        step_s = float(next_row["time_s"]) - float(row["time_s"])
        clock_step_s = float(next_row["unix_time_s"]) - float(row["unix_time_s"])
        assert step_s == pytest.approx(clock_step_s, abs=0.5)
    assert all(Path(row["crop"]).is_file() for row in rows)
    for name, expected_count in [("o.mp4", 5), ("o-2.mp4", 4)]:
        with av.open(name) as overlay:
            assert len(list(overlay.decode())) == expected_count


def test_resume_keeps_the_live_rows_of_a_killed_run(command, camera, monkeypatch, tmp_path):
    def copy_files_and_stop():
        shutil.copytree("recording", "killed")
        raise KeyboardInterrupt

    call_before_frame(monkeypatch, 4, copy_files_and_stop)
    command("estimate", 0, "-o", "recording/t.csv")
    expected = Path("killed/t.csv.partial").read_text()
    Path("killed/t.csv.partial").write_text(f"{expected}camera 0,9")
    interrupt_after(monkeypatch, 3)
    command("estimate", 0, "-o", "killed/t.csv", "--resume")
    assert Path("killed/t.csv").read_text().startswith(expected)
    assert len(read_csv("killed/t.csv")) == 7


def test_resume_does_not_replace_a_corrected_live_recording(command, camera, monkeypatch):
    interrupt_after(monkeypatch, 2)
    command("estimate", 0, "-o", "t.csv")
    corrected = Path("t.csv").read_text() + "a note"
    Path("t.csv").write_text(corrected)
    assert command("estimate", 0, "-o", "t.csv", "--resume", "--overwrite").status == 2
    assert Path("t.csv").read_text() == corrected
