"""`headwise.estimate`."""

import os
from pathlib import PureWindowsPath

import numpy as np
import pytest
from PIL import Image
from run_helpers import collect_rows, list_visible_files, read_tree
from synthetic_images import create_background, create_walking_frames, paste_face, write_clip

import headwise
from headwise.pipeline import processor
from headwise.pipeline.config import Zero, parse_zero
from headwise.pipeline.image_paths import strip_common_parent


def test_directory_is_read_in_natural_order_with_independent_photos(album):
    frames = list(headwise.estimate([album, album / "1.JPG"]))
    expected_names = [f"{number}.JPG" for number in range(1, 13)] + ["day 2/clip.mp4"] * 5
    assert [os.path.relpath(frame.source, album) for frame in frames] == expected_names
    assert [frame.heads.track_id.tolist() for frame in frames] == [[-1]] * 12 + [[0]] * 5


def test_glob_pattern(album, monkeypatch):
    monkeypatch.chdir(album)
    sources = [frame.source for frame in headwise.estimate("1*")]
    assert sources == ["1.JPG", "10.JPG", "11.JPG", "12.JPG"]
    with pytest.raises(headwise.MediaError, match="matches"):
        list(headwise.estimate("*.png"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stride": 0}, "stride must be"),
        ({"start": "2"}, "start must be"),
        ({"end": 0}, "start must be before end"),
        ({"model": "nope"}, "nope"),
        ({"detector": "nope"}, "nope"),
        ({"zero": (1, 2)}, "zero must be"),
        ({"zero": -1}, "zero must be"),
        ({"zero": [0, np.nan, 0]}, "zero must be"),
        ({"rotate": 45}, "rotate must be"),
        ({"min_score": 7}, "min_score must be"),
        ({"camera": "missing.yaml"}, "missing.yaml"),
        ({"jobs": 0}, "jobs must be"),
        ({"overlay": True}, "overlay must be a path"),
    ],
)
def test_invalid_setting_raises_at_the_call(settings, message):
    with pytest.raises(headwise.HeadwiseError, match=message):
        headwise.estimate("photo.jpg", **settings)


def test_live_source_with_jobs_raises_at_the_call(photo):
    with pytest.raises(headwise.UsageError, match="camera or stream"):
        headwise.estimate([photo, 0], jobs=2)


@pytest.mark.parametrize(
    "convert", [np.asarray, Image.fromarray, np.ndarray.tobytes, lambda image: [image]]
)
def test_image_in_memory_raises_one_error_that_names_the_right_call(convert):
    with pytest.raises(headwise.InputError, match=r"Estimator\(\).estimate\(image\)"):
        headwise.estimate(convert(create_background()))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, Zero()),
        (0, Zero(time_s=0)),
        ("2.5", Zero(time_s=2.5)),
        (np.array(2.5), Zero(time_s=2.5)),
        ("0, -15, 0", Zero(angles=(0, -15, 0))),
        (np.array([0, -15, 0]), Zero(angles=(0, -15, 0))),
    ],
)
def test_parse_zero(value, expected):
    assert parse_zero(value) == expected


def test_zero_time_applies_to_each_video_separately(tmp_path):
    def write_rolls(name, rolls):
        frames = [paste_face(create_background(), (160, 110), 70, roll) for roll in rolls]
        return write_clip(tmp_path / name, frames)

    clips = [write_rolls("a.mp4", [0] * 5 + [20] * 10), write_rolls("b.mp4", [-20] * 15)]
    frames = list(headwise.estimate(clips, zero=0.3, smooth=False))
    assert frames[0].heads.roll[0] == pytest.approx(-20, abs=5)
    for frame in (frames[14], frames[29]):
        np.testing.assert_allclose(frame.heads.angles, [[0, 0, 0]], atol=2)
    with pytest.raises(headwise.InputError, match="no head is visible at 0 s"):
        list(headwise.estimate(write_clip(tmp_path / "c.mp4", [create_background()] * 3), zero=0))


def test_table_gives_one_frame_per_row_and_decodes_each_file_once(
    tmp_path, clip, photo, estimator, monkeypatch
):
    lines = [
        "source,frame,track_id,x,y,w,h",
        "clip.mp4,9,4,100,80,50,60",
        "photo.png,,,,,,",
        "clip.mp4,20,5,80,80,50,60",
        "clip.mp4,2,4,80,80,50,60",
        "photo.png,,1,75,80,50,60",
        "clip.mp4,9,,0,0,9,9",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    decoded_names, read_frames = [], processor.read_indexed_frames

    def record_decoding(source, *arguments, **options):
        decoded_names.append(source.name)
        return read_frames(source, *arguments, **options)

    monkeypatch.setattr(processor, "read_indexed_frames", record_decoding)
    frames = []
    with pytest.raises(headwise.MediaError, match="no frame 20"):
        frames.extend(headwise.estimate(tmp_path / "t.csv"))
    assert decoded_names == [str(clip), str(photo)]
    indices_and_ids = [(frame.index, *frame.heads.track_id) for frame in frames]
    assert indices_and_ids == [(9, 4), (0, -1), (2, 4), (0, 1), (9, -1)]
    expected = estimator.estimate(create_walking_frames()[2], [80, 80, 50, 60])
    np.testing.assert_allclose(frames[2].heads.angles, expected.angles, atol=3)
    np.testing.assert_allclose(
        frames[1].heads.xywh, estimator.estimate(create_walking_frames()[0]).xywh
    )


def test_overlays_and_crops_mirror_the_directories(album, tmp_path):
    frames = list(headwise.estimate(album, overlay=tmp_path / "drawn", crops=tmp_path / "crops"))
    assert collect_rows(frames) == collect_rows(headwise.estimate(album))
    expected_names = {f"{number}.JPG" for number in range(1, 13)} | {"day 2/clip.mp4"}
    assert set(read_tree(tmp_path / "drawn")) == expected_names
    assert frames[-1].crops == (str(tmp_path / "crops" / "day 2" / "clip_000004_0.jpg"),)
    assert len(list_visible_files(tmp_path / "crops")) == len(frames)
    with Image.open(tmp_path / "drawn" / "1.JPG") as overlay:
        difference = np.abs(np.asarray(overlay, int) - create_walking_frames()[1]).max(axis=2)
    assert 50 < (difference > 60).sum() < 5000
    with pytest.raises(headwise.UsageError, match="the file exists"):
        headwise.estimate(album, overlay=tmp_path / "drawn")
    with pytest.raises(headwise.UsageError, match="name a directory"):
        headwise.estimate(album, overlay=tmp_path / "one.png")


def test_derived_names_do_not_collide(tmp_path):
    image = Image.fromarray(create_walking_frames()[0])
    (tmp_path / "in").mkdir()
    image.save(tmp_path / "in" / "scan.tif", save_all=True, append_images=[image])
    for name in ("scan-page1.tif", "scan.pgm", "SCAN.jpg"):
        image.save(tmp_path / "in" / name)
    list(headwise.estimate(tmp_path / "in", overlay=tmp_path / "drawn", crops=tmp_path / "crops"))
    for directory in ("drawn", "crops"):
        assert len({name.lower() for name in list_visible_files(tmp_path / directory)}) == 5


def test_abandoned_call_releases_its_output(photo, tmp_path):
    headwise.estimate(photo, overlay=tmp_path / "new" / "o.png")
    assert list(tmp_path.iterdir()) == [photo]


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        ([r"C:\data\a", r"C:\data\b\c"], ["a", "b/c"]),
        ([r"C:\data", r"D:\data", r"\\nas\share\a"], ["C/data", "D/data", "nas-share/a"]),
    ],
)
def test_sources_may_be_on_several_drives(directories, expected):
    relative_paths = strip_common_parent(list(map(PureWindowsPath, directories)))
    assert [path.as_posix() for path in relative_paths] == expected
