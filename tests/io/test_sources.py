"""Expansion of directories and glob patterns."""

import os
from pathlib import Path

import pytest
from numbered_clips import write_numbered_clip

from headwise.io.sources import find_sources

needs_symlinks = pytest.mark.skipif(os.name != "posix", reason="creates symbolic links")


@pytest.fixture(autouse=True)
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("10.jpg", "2.jpg", "notes.md", ".hidden/3.jpg", "day [1]/4.png", "day [1]/5.jpg"):
        path = Path("album", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def find_names(argument):
    sources = find_sources(argument)
    assert not sources.failures
    return [Path(source.name).as_posix().removeprefix("album/") for source in sources.items]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("album", ["2.jpg", "10.jpg", "day [1]/4.png", "day [1]/5.jpg"]),
        ("album/**", ["2.jpg", "10.jpg", "day [1]/4.png", "day [1]/5.jpg"]),
        ("**/*.jpg", ["2.jpg", "10.jpg", "day [1]/5.jpg"]),
        ("al*/**/day*/**/*.png", ["day [1]/4.png"]),
        ("album/*.jpg", ["2.jpg", "10.jpg"]),
        ("album/d*", ["day [1]/4.png", "day [1]/5.jpg"]),
    ],
)
def test_visible_media_files_are_found_in_natural_order(argument, expected):
    assert find_names(argument) == expected


@needs_symlinks
@pytest.mark.parametrize("argument", ["album", "album/**", "album/**/*.*g"])
def test_symlink_loops_repeat_no_file(argument):
    expected = find_names(argument)
    Path("album/day [1]/parent").symlink_to("..")
    Path("album/itself").symlink_to("itself")
    assert find_names(argument) == expected


@needs_symlinks
def test_symlink_to_other_directory_is_followed():
    Path("links").mkdir()
    Path("links/day").symlink_to("../album/day [1]")
    assert find_names("links/**/*.png") == ["links/day/4.png"]


def test_transport_streams_are_found_and_typescript_is_not():
    write_numbered_clip(Path("album/clip.ts"), 2)
    Path("album/script.ts").write_text("Global.export = 1;\n")
    assert [name for name in find_names("album") if name.endswith(".ts")] == ["clip.ts"]


@pytest.mark.parametrize(
    ("argument", "reason"),
    [
        ("missing", "no such file or directory"),
        ("album/*.mp4", "no photo or video matches"),
        ("empty", "no photo or video in this directory"),
    ],
)
def test_argument_without_files_is_a_failure(argument, reason):
    Path("empty").mkdir()
    (failure,) = find_sources(argument).failures
    assert (failure.path, failure.reason) == (argument, reason)


def test_file_is_listed_once_however_its_path_is_spelled():
    Path("boxes.csv").write_text("source\nother.jpg\n")
    spellings = ["./album/2.jpg", Path("album/2.jpg").absolute(), "album/day [1]/../2.jpg"]
    names = find_names(["album/2.jpg", *spellings, "./album/*.jpg", "boxes.csv", "./boxes.csv"])
    assert names == ["2.jpg", "10.jpg", "other.jpg"]


def test_urls_that_differ_in_their_query_get_distinct_names_without_it():
    urls = [f"rtsp://127.0.0.1/live?channel={number}&key=secret" for number in (1, 2, 1)]
    assert [(source.name, source.address) for source in find_sources(urls).items] == [
        ("rtsp://127.0.0.1/live", urls[0]),
        ("rtsp://127.0.0.1/live#2", urls[1]),
    ]


def test_pattern_skips_the_metadata_of_a_table():
    Path("poses.meta.json").write_text("{}")
    assert "no photo or video matches" in str(find_sources("*.json").failures[0])
