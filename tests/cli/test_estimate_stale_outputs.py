"""`headwise estimate --overwrite` removes the files that only an earlier run wrote."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from run_helpers import list_visible_files, read_csv
from synthetic_images import create_walking_frames

CROP_ARGUMENTS = ("estimate", "clip.mp4", "-o", "t.csv", "--crops", "crops", "--overwrite")


def test_crops_match_the_new_table_apart_from_files_of_the_user_and_other_sources(
    command, clip, photo
):
    command("estimate", "photo.png", "--crops", "crops")
    command(*CROP_ARGUMENTS)
    Path("crops/clip_000003_0.jpg").write_text("edited")
    Path("crops/clip_000099_0.jpg").write_text("added")
    assert command(*CROP_ARGUMENTS, "--stride", 10).status == 0
    table_names = {Path(row["crop"]).name for row in read_csv("t.csv")}
    other_names = {"clip_000003_0.jpg", "clip_000099_0.jpg", "photo_000000_0.jpg"}
    assert len(table_names) == 2
    assert set(list_visible_files("crops")) == table_names | other_names


def test_failed_run_removes_nothing_and_the_next_removes_its_partial_files(command, clip):
    command(*CROP_ARGUMENTS, "--stride", 4)
    earlier_names = set(list_visible_files("crops"))
    assert command(*CROP_ARGUMENTS, "missing.png", "--stride", 8).status == 1
    assert set(list_visible_files("crops")) > earlier_names
    command(*CROP_ARGUMENTS, "--stride", 20)
    assert list_visible_files("crops") == ["clip_000000_0.jpg"]


def test_overlay_pages_match_the_new_stack(command):
    image = Image.fromarray(create_walking_frames()[0])
    for page_count in (3, 2):
        image.save("scan.tif", save_all=True, append_images=[image] * (page_count - 1))
        command("estimate", "scan.tif", "--overlay", "drawn/o.png", "--overwrite")
    assert list_visible_files("drawn") == ["o-page1.png", "o.png"]


@pytest.mark.parametrize(
    ("flags", "expected"), [(["--overwrite"], ["p.svg"]), ([], ["p-1.svg", "p-2.svg", "p.svg"])]
)
def test_numbered_plots_are_removed_only_with_overwrite(
    command, clip, monkeypatch, flags, expected
):
    monkeypatch.setattr("headwise.export.plot.save_figure", lambda *_, **__: None)
    shutil.copy(clip, "second.mp4")
    command("estimate", "clip.mp4", "second.mp4", "--stride", 10, "--plot", "plots/p.svg")
    command("estimate", "clip.mp4", "--stride", 10, "--plot", "plots/p.svg", *flags)
    assert list_visible_files("plots") == expected
