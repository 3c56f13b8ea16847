import base64
import csv
import io
import itertools
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas
import pympi
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from synthetic_images import write_clip
from synthetic_traces import (
    build_columns,
    compute_oscillation,
    create_times,
    hold_poses,
    write_table,
)
from web.harness import find_chromium

import headwise
from headwise.export.colours import get_track_colour

TIME_S = create_times(12, 25)
MARKUP_NAME = '<img src=x>&"$a_$'
FORMULA_NAME = "=Zoë+1"
OUTPUT_NAMES = {
    "poses.csv",
    "events.csv",
    "summary.csv",
    "movement.csv",
    "synchrony.csv",
    "analysis.json",
    "events.eaf",
    "report.html",
}
ARGUMENTS = (
    "analyze",
    "table.csv",
    "-o",
    "out",
    "--people",
    "people.csv",
    "--targets",
    "targets.csv",
)


def create_tracks(source="clip.mp4"):
    left = hold_poses(TIME_S, (5, 8, (-70, 0, 0)))
    left[:, 1] += compute_oscillation(TIME_S, 1, 2, 3, 6)
    right = hold_poses(TIME_S, (6, 9, (70, 0, 0)))
    return [
        build_columns(TIME_S, angles, track_id, source=source, x=x, y=20.0, w=16.0, h=20.0)
        for track_id, (angles, x) in enumerate([(left, 24.0), (right, 88.0)])
    ]


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(Path("table.csv"), *create_tracks())
    with Path("people.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("track_id", "person"), (0, MARKUP_NAME), (1, FORMULA_NAME)])
    Path("targets.csv").write_text("target,yaw,pitch,radius\ndoor,-70,0,15\n")


def write_video():
    """Write a clip whose left half is red and whose right half is blue."""
    frame = np.zeros((64, 128, 3), np.uint8)
    frame[:, :64, 0] = frame[:, 64:, 2] = 255
    write_clip(Path("clip.mp4"), [frame] * 5)


def read_thumbnail_channels(report):
    """Return the dominant colour channel of each thumbnail."""
    images = re.findall(r"data:image/jpeg;base64,([^\"]+)", report)
    arrays = [np.asarray(Image.open(io.BytesIO(base64.b64decode(image)))) for image in images]
    return [int(array.mean(axis=(0, 1)).argmax()) for array in arrays]


def test_command_writes_documented_files_without_video(command):
    result = command(*ARGUMENTS)
    assert result.status == 0
    assert "image plane" in result.err
    assert {path.name for path in Path("out").glob("[!.]*")} == OUTPUT_NAMES
    events = read_csv("out/events.csv")
    assert ",".join(events[0]) == (
        "source,person,event,target,start_s,end_s,amplitude,frequency_hz,cycle_count,score"
    )
    assert {row["event"] for row in events} == {"nod", "facing", "mutual_facing", "turned_away"}
    for name in ("poses.csv", "events.csv", "summary.csv"):
        assert {row["person"] for row in read_csv(f"out/{name}")} == {
            MARKUP_NAME,
            f"'{FORMULA_NAME}",
        }
    assert [row["nod_count"] for row in read_csv("out/summary.csv")] == ["1"] * 4 + ["0"] * 4


def test_command_passes_thresholds(command):
    assert command(*ARGUMENTS, "--min-away", 4, "--min-facing", 4).status == 0
    assert [row["event"] for row in read_csv("out/events.csv")] == ["nod"]


@pytest.mark.parametrize("name", ["poses.csv", "analysis.json", "events.eaf"])
def test_existing_output_needs_overwrite(name, command):
    Path("out").mkdir()
    Path("out", name).write_text("earlier")
    result = command(*ARGUMENTS)
    assert (result.status, name in result.err) == (2, True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]
    assert command(*ARGUMENTS, "--overwrite").status == 0


def test_input_is_never_replaced(command):
    content = Path("table.csv").rename("poses.csv").read_bytes()
    result = command("analyze", "poses.csv", "-o", ".", "--overwrite")
    assert (result.status, "also an input" in result.err) == (2, True)
    assert Path("poses.csv").read_bytes() == content


@pytest.mark.parametrize(
    "option", [("--neutral", "soon"), ("--figure", "doc"), ("--rotate", 45), ("--min-away", -1)]
)
def test_invalid_option_exits_with_2_and_creates_nothing(option, command):
    assert command(*ARGUMENTS, *option).status == 2
    assert not Path("out").exists()


def test_tables_convert_to_dataframes():
    result = headwise.analyze("table.csv")
    assert pandas.DataFrame(result.events).query("event == 'nod'").person.tolist() == ["0"]
    assert pandas.DataFrame(result.poses).shape == (2 * len(TIME_S), 15)


def test_output_paths_resolve_from_output_directory():
    write_video()
    Path("head.png").touch()
    write_table(Path("table.csv"), build_columns(TIME_S, 0, crop="head.png"))
    headwise.analyze("table.csv").save("deep/out")
    first_row = read_csv("deep/out/poses.csv")[0]
    assert (first_row["source"], first_row["crop"]) == ("../../clip.mp4", "../../head.png")
    (media,) = pympi.Eaf("deep/out/events.eaf").media_descriptors
    assert media["RELATIVE_MEDIA_URL"] == "../../clip.mp4"


def test_analysed_table_keeps_names_and_omits_facing_people():
    headwise.analyze("table.csv", "people.csv").save("out")
    result = headwise.analyze("out/poses.csv")
    assert set(result.poses.person) == {MARKUP_NAME, FORMULA_NAME}
    assert set(result.events.event) == {"nod", "turned_away"}
    assert "output of an analysis" in result.notices[0]


def test_elan_file_holds_every_event_without_overlaps():
    result = headwise.analyze("table.csv", "people.csv", "targets.csv")
    result.save("out")
    document = pympi.Eaf("out/events.eaf")
    annotations = []
    for tier in document.get_tier_names():
        person = document.get_parameters_for_tier(tier)["PARTICIPANT"]
        spans = sorted(document.get_annotation_data_for_tier(tier))
        assert (np.diff([span[:2] for span in spans]).ravel() > 0).all()
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(spans))
        annotations += [(person, *span) for span in spans]
    assert sorted(annotations) == sorted(
        (row.person, round(1000 * row.start_s), round(1000 * row.end_s), row.target or row.event)
        for row in result.events
    )
    assert {f"{FORMULA_NAME} shake", f"{MARKUP_NAME} facing 2"} <= set(document.get_tier_names())


def test_each_source_gets_elan_file_and_figure():
    write_table(Path("table.csv"), *create_tracks("a/clip.mp4"), *create_tracks("b/clip.mp4"))
    paths = headwise.analyze("table.csv").save("out", figure="pdf")
    assert [path.name for path in paths[-4:]] == [
        "events-1-clip.eaf",
        "events-2-clip.eaf",
        "figure-1-clip.pdf",
        "figure-2-clip.pdf",
    ]
    assert paths[-1].read_bytes().startswith(b"%PDF")


def test_person_has_overlay_colour_in_report_and_figure():
    result = headwise.analyze("table.csv", "people.csv")
    result.save("out", figure="svg")
    assert ElementTree.parse("out/figure.svg").getroot().tag.endswith("svg")
    for track_id, line in enumerate(result.create_figure().axes[0].lines):
        colour = "#{:02x}{:02x}{:02x}".format(*get_track_colour(track_id))
        assert line.get_color() == colour
        assert f'<g stroke="{colour}"' in Path("out/report.html").read_text("utf-8")


def test_thumbnails_show_each_track_and_can_be_omitted():
    write_video()
    result = headwise.analyze("table.csv")
    assert read_thumbnail_channels(result.render_report()) == [0, 2]
    assert read_thumbnail_channels(result.render_report(rotate=180)) == [2, 0]
    assert read_thumbnail_channels(result.render_report(videos={})) == []


def test_unreadable_video_costs_only_thumbnails(caplog):
    Path("clip.mp4").write_text("not a video")
    assert "What happened when" in headwise.analyze("table.csv").render_report()
    assert "thumbnails are missing" in caplog.text


def test_report_without_people_still_lists_ids():
    Path("people.csv").write_text("track_id,person\n0,\n1,\n")
    result = headwise.analyze("table.csv", "people.csv")
    result.save("out", figure="png")
    assert (len(result.poses), len(result.events)) == (len(TIME_S), 0)
    assert Path("out/report.html").read_text("utf-8").count(", dropped") == 2


def test_dropped_id_has_no_thumbnail():
    write_video()
    Path("people.csv").write_text("track_id,person\n0,\n")
    report = headwise.analyze("table.csv", "people.csv").render_report()
    assert read_thumbnail_channels(report) == [2]


def test_rotate_column_locates_thumbnails():
    write_video()
    tracks = [track | {"rotate": np.full(len(TIME_S), 180)} for track in create_tracks()]
    result = headwise.analyze(write_table(Path("table.csv"), *tracks))
    assert read_thumbnail_channels(result.render_report()) == [2, 0]


def write_metadata(name, digest="ab12", **settings):
    metadata = {"version": "9.8", "table": f"{name}.csv", "model": "default", "detector": "default"}
    metadata |= {"weights": {"pose.onnx": digest}, "settings": settings}
    Path(f"{name}.meta.json").write_text(json.dumps(metadata))
    return metadata


def test_anonymized_table_has_no_thumbnails():
    write_video()
    write_metadata("table", anonymize=True)
    assert read_thumbnail_channels(headwise.analyze("table.csv").render_report()) == []


def test_analysis_json_holds_version_settings_neutral_poses_and_metadata(command):
    metadata = write_metadata("table", smooth=False)
    assert command("analyze", "table.csv", "-o", "out", "--min-away", 2).status == 0
    document = json.loads(Path("out/analysis.json").read_text())
    assert (document["version"], document["settings"]["min_away"]) == (headwise.__version__, 2)
    assert document["tables"] == [{"path": "table.csv", "metadata": metadata}]
    assert document["people"][0]["neutral"] == pytest.approx(
        {"yaw": 0, "pitch": 0, "roll": 0}, abs=0.2
    )
    report = Path("out/report.html").read_text("utf-8")
    assert "headwise 9.8 (model default, detector default, without temporal smoothing)" in report
    assert (
        "headwise analyze table.csv -o out --people people.csv --min-away 2.0 --overwrite" in report
    )


@pytest.mark.parametrize(("digest", "is_reported"), [("ab12", False), ("cd34", True)])
def test_tables_from_different_weights_are_reported(digest, is_reported, command):
    write_table(Path("other.csv"), *create_tracks("other.mp4"))
    write_metadata("table")
    write_metadata("other", digest)
    result = command("analyze", "table.csv", "other.csv", "-o", "out")
    assert ("different weights" in result.err) == is_reported
    assert [row["source"] for row in read_csv("out/movement.csv")] == 2 * ["clip.mp4"] + 2 * [
        "other.mp4"
    ]
    assert "All recordings" in Path("out/report.html").read_text("utf-8")


def test_overwrite_removes_only_own_stale_files():
    headwise.analyze("table.csv", person_count=2).save("out", figure="svg")
    Path("out/figure.png").write_text("the user's")
    write_table(Path("table.csv"), *create_tracks("a.mp4"), *create_tracks("b.mp4"))
    headwise.analyze("table.csv", "out/people.csv").save("out", overwrite=True)
    names = {path.name for path in Path("out").iterdir()}
    assert not names & {"figure.svg", "events.eaf"}
    assert names >= {"figure.png", "people.csv", "events-1-a.eaf"}


def test_command_counts_tracks_unless_they_are_people(command):
    assert "tracks: 2" in command("analyze", "table.csv", "-o", "a").err
    assert "people: 2" in command("analyze", "table.csv", "-o", "b", "--person-count", 2).err


def test_video_as_table_says_to_estimate_first(command):
    write_video()
    assert "run headwise estimate" in command("analyze", "clip.mp4", "-o", "out").err


def test_elan_media_urls_have_no_percent_escapes():
    Path("séance 1.mp4").touch()
    headwise.analyze(write_table(Path("table.csv"), *create_tracks("séance 1.mp4"))).save("out")
    (media,) = pympi.Eaf("out/events.eaf").media_descriptors
    assert media["RELATIVE_MEDIA_URL"] == "../séance 1.mp4"
    assert re.fullmatch("file:///.*/séance 1.mp4", media["MEDIA_URL"])


def test_time_axis_ends_within_one_step_of_recording():
    table = write_table(Path("table.csv"), build_columns(create_times(143, 2), 0))
    report = headwise.analyze(table).render_report()
    assert re.findall(r"<span>(\d:\d\d)</span>", report)[-1] == "2:30"
    assert "gestures not measurable" in report


@pytest.fixture
def page():
    if not find_chromium():
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium()) as browser,
    ):
        yield browser.new_page()


def test_report_zooms_and_keeps_edited_names_in_browser(page):
    headwise.analyze("table.csv", "people.csv").save("out")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("out/report.html").resolve().as_uri())
    expect(page.locator(".legend span").first).to_have_text(MARKUP_NAME)
    expect(page.locator(".time-ticks span").last).to_have_text("0:12")
    zoom_in = page.get_by_role("button", name="Zoom in")
    zoom_in.click()
    expect(page.locator(".time-ticks span").last).to_have_text("0:07.2")
    expect(zoom_in).to_be_disabled()
    expect(zoom_in).to_be_focused()
    page.get_by_label("Name of id 0").fill('+Ann, "A"')
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download people.csv").click()
    download.value.save_as("edited.csv")
    assert set(requests) == {page.url}
    names = set(headwise.analyze("table.csv", "edited.csv").poses.person)
    assert names == {'+Ann, "A"', FORMULA_NAME}


def test_report_clips_nothing_with_long_names(page):
    names = "Maximiliane von Hohenberg-Schwarzenfeld (mother)", "participant_" + 40 * "0"
    Path("people.csv").write_text("track_id,person\n0,{}\n1,{}\n".format(*names))
    headwise.analyze("table.csv", "people.csv", synchrony_window=4, max_lag=1).save("out")
    page.goto(Path("out/report.html").resolve().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach((item) => (item.open = true))")
    for width, height in ((375, 667), (1366, 650)):
        page.set_viewport_size({"width": width, "height": height})
        overflowing = page.evaluate(
            """[...document.querySelectorAll("html, .label, table, th, td, pre, figcaption")]
            .filter((item) => item.scrollWidth > item.clientWidth + 1
                || item.getBoundingClientRect().right > innerWidth)
            .map((item) => item.textContent.slice(0, 60))"""
        )
        assert overflowing == []
