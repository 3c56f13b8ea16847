"""`headwise estimate` never loses a file."""

import errno
import os
import shutil
import stat
from pathlib import Path

import av
import pytest
from PIL import Image
from run_helpers import call_before_frame, interrupt_after, read_csv, read_tree
from synthetic_images import create_walking_frames

from headwise.export.overlay_video import OverlayVideo
from headwise.pipeline import OutputConfig, Run


def raise_disk_full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def user_files(tmp_path, photo, clip):
    for name in ("fig-1.png", "scan-page1.tif", "photo_000000_0.jpg"):
        Image.fromarray(create_walking_frames()[0]).save(tmp_path / name)
    shutil.copy(clip, tmp_path / "second.mp4")
    (tmp_path / "labels.csv").write_text("source,yaw\nphoto.png,3")
    (tmp_path / "link.csv").symlink_to("labels.csv")
    (tmp_path / "stopped.csv.partial").write_text("rows")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png -o labels.csv", "labels.csv: the file exists"),
        ("photo.png -o stopped.csv", "stopped.csv.partial: an unfinished run"),
        ("photo.png -o stopped.csv --resume", "stopped.csv.partial: the run's settings cannot"),
        ("photo.png -o labels.csv --resume", "labels.csv: the file exists"),
        ("--overlay fig-1.png photo.png", "fig-1.png: the file exists"),
        ("photo.png clip.mp4 --plot fig.png", "fig-1.png: the file exists"),
        ("photo.png --overlay scan.tif", "scan-page1.tif: the file exists"),
        ("photo.png --crops .", "photo_000000_0.jpg: the file exists"),
        ("--summary second.mp4 clip.mp4 --overwrite", "second.mp4: the suffix must be"),
        ("photo.png -o t.parquet", "t.parquet: the table must end in"),
        ("photo.png -o t.json", "t.json: the table must end in"),
        ("photo.png -o t.csv --format jsonl", "t.csv: a table in jsonl format"),
        ("photo.png --plot p.csv", "p.csv: the suffix must be"),
        ("photo.png --overlay o.mp4", "o.mp4: the overlay of a"),
        ("photo.png --overlay o.csv", "o.csv: the overlay of a"),
        ("photo.png --overlay labels.csv/drawn", "not a writable directory"),
        ("clip.mp4 -o t.csv --summary t.csv", "t.csv: two outputs"),
        ("labels.csv -o link.csv --overwrite", "link.csv: this output is also an input"),
        ("labels.csv --plot photo.png --overwrite", "photo.png: this output is also an input"),
        ("photo.png --overlay ./photo.png --overwrite", "photo.png: this output is also an input"),
        (". --overlay . --overwrite", "this output is also an input"),
        (". --crops . --overwrite", "photo_000000_0.jpg: this output is also an input"),
        ("scan-page1.tif --overlay scan.tif --overwrite", "page1.tif: this output is also an"),
        ("fig-1.png clip.mp4 --plot fig.png --overwrite", "fig-1.png: this output is also an"),
    ],
)
def test_rejected_output_exits_with_2_before_any_work(command, user_files, arguments, message):
    expected = read_tree()
    result = command("estimate", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert read_tree() == expected


def test_overwrite_replaces_files_and_keeps_their_permissions(command, photo):
    for name in ("t.csv", "o.png", "p.png"):
        Path(name).write_text("earlier")
        Path(name).chmod(0o600)
    arguments = "photo.png -o t.csv --overlay o.png --plot p.png --overwrite"
    assert command("estimate", *arguments.split()).status == 0
    assert list(read_tree()) == ["o.png", "p.png", "photo.png", "t.csv", "t.meta.json"]
    for name in ("t.csv", "t.meta.json", "o.png", "p.png"):
        assert Path(name).read_bytes() != b"earlier"
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


def test_failed_run_replaces_nothing_and_resume_completes_it(command, photo):
    Path("drawn").mkdir()
    earlier_names = ("t.csv", "drawn/photo.png")
    for name in earlier_names:
        Path(name).write_text("earlier")
    arguments = ["unmounted", "photo.png", "-o", "t.csv", "--overlay", "drawn", "--overwrite"]
    result = command("estimate", *arguments)
    assert result.status == 1
    assert "replaced no earlier file. The results so far are in t.csv.partial" in result.err
    assert [Path(name).read_text() for name in earlier_names] == ["earlier"] * 2
    assert len(read_csv("t.csv.partial")) == 1

    Path("unmounted").mkdir()
    shutil.copy(photo, "unmounted/a.png")
    assert command("estimate", *arguments, "--resume").status == 0
    assert [row["source"] for row in read_csv("t.csv")] == ["unmounted/a.png", "photo.png"]
    assert Path("drawn/photo.png").read_bytes().startswith(b"\x89PNG")
    assert not list(Path().rglob("*.partial"))


def test_run_that_reads_nothing_changes_nothing(command):
    for name in ("t.csv", "t.csv.partial", "o.mp4", "damaged.mp4"):
        Path(name).write_text("earlier")
    expected = read_tree()
    arguments = "damaged.mp4 -o t.csv --overlay o.mp4 --plot p.png --overwrite"
    result = command("estimate", *arguments.split())
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert read_tree() == expected


@pytest.mark.parametrize("option", ["--overlay=o.mp4", "--crops=crops", "--plot=p.png"])
def test_full_disk_for_an_image_costs_no_rows(command, clip, monkeypatch, option):
    expected = command("estimate", "clip.mp4").rows
    call_before_frame(
        monkeypatch,
        5,
        lambda: (
            monkeypatch.setattr(OverlayVideo, "_encode", raise_disk_full),
            monkeypatch.setattr(Image.Image, "save", raise_disk_full),
        ),
    )
    result = command("estimate", "clip.mp4", "-o", "t.csv", option)
    assert (result.status, result.err.count("cannot be written: no space")) == (1, 1)
    assert [row["yaw"] for row in read_csv("t.csv")] == [row["yaw"] for row in expected]
    assert not list(Path().rglob("*.partial"))


def test_full_disk_for_the_table_keeps_the_earlier_one(command, photo, clip, monkeypatch):
    resource = pytest.importorskip("resource", reason="needs a limit on the file size")
    arguments = ["photo.png", "clip.mp4"]
    expected = command("estimate", *arguments).out
    Path("t.csv").write_text("earlier")
    arguments += ["-o", "t.csv", "--overwrite"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(expected) - 100, limits[1]))
    try:
        result = command("estimate", *arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, Path("t.csv").read_text()) == (1, "earlier")
    assert "t.csv: cannot be written" in result.err
    assert "t.csv.partial" in result.err
    assert command("estimate", *arguments, "--resume").status == 0
    assert Path("t.csv").read_text() == expected


def test_file_created_during_the_run_is_not_replaced(command, clip, monkeypatch):
    call_before_frame(monkeypatch, 3, lambda: Path("t.csv").write_text("another program"))
    result = command("estimate", clip, "-o", "t.csv")
    assert (result.status, Path("t.csv").read_text()) == (1, "another program")
    assert len(read_csv("t.csv.partial")) == 20


@pytest.mark.parametrize("flags", [[], ["--resume"], ["--overwrite"]])
def test_second_run_on_one_output_is_rejected(command, clip, estimator, flags):
    frames = iter(Run(clip, outputs=OutputConfig(table="t.csv"), estimator=estimator))
    next(frames)
    result = command("estimate", clip, "-o", "t.csv", *flags)
    assert (result.status, result.err) == (
        2,
        "headwise: t.csv: another run is writing this output\n",
    )
    assert len(list(frames)) == 19
    assert len(read_csv("t.csv")) == 20


def test_ctrl_c_leaves_a_valid_partial_table_and_a_playable_overlay(command, clip, monkeypatch):
    Path("t.csv").write_text("earlier")
    interrupt_after(monkeypatch, 7)
    result = command("estimate", clip, "-o", "t.csv", "--overlay", "o.mp4", "--overwrite")
    assert result.status == 130
    assert "t.csv.partial. To continue, repeat the command with --resume --overwrite" in result.err
    assert (Path("t.csv").read_text(), len(read_csv("t.csv.partial"))) == ("earlier", 7)
    with av.open("o.mp4") as overlay:
        assert len(list(overlay.decode())) == 8


@pytest.mark.parametrize("source", [".", "**/*.*g"])
def test_outputs_inside_a_source_directory_do_not_become_sources(command, photo, source):
    arguments = [source, "--overlay", "drawn", "--crops", "crops", "--plot", "p.png"]
    command("estimate", *arguments)
    expected_names = list(read_tree())
    for second_arguments in ([source], [*arguments, "--overwrite"]):
        result = command("estimate", *second_arguments)
        assert [row["source"] for row in result.rows] == ["photo.png"]
    assert list(read_tree()) == expected_names
    assert [row["source"] for row in command("estimate", "drawn").rows] == ["drawn/photo.png"]
