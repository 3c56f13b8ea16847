"""`headwise estimate --events`."""

import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from run_helpers import call_before_frame, interrupt_after, read_csv, read_tree
from synthetic_images import create_background, create_walking_frames, write_clip

import headwise
from headwise.analysis import LiveEvent


class ScriptedEventDetector:
    """Reports a nod in each source's fifth frame, and a turn at its end."""

    def __init__(self):
        self._times_s = []

    def update(self, heads, time_s):
        self._times_s.append(time_s)
        return [self._create_event("nod", time_s)] if len(self._times_s) == 5 else []

    def flush(self):
        self._times_s.clear()
        return [self._create_event("turned_away", math.nan)]

    def _create_event(self, name, end_s):
        measures = dict.fromkeys(("amplitude", "frequency_hz", "cycle_count", "score"), 2.0)
        return SimpleNamespace(track_id=0, event=name, start_s=0.0, end_s=end_s, **measures)


@pytest.fixture
def scripted_events(monkeypatch):
    monkeypatch.setattr(headwise, "EventDetector", ScriptedEventDetector)


def read_events(path):
    return [(row["source"], row["event"], row["end_s"]) for row in read_csv(path)]


def test_head_that_stays_lost_gives_turned_away(command):
    write_clip("a.mp4", [create_walking_frames()[0]] * 24 + [create_background()] * 12, rate=6)
    assert command("estimate", "a.mp4", "--events", "e.csv").status == 0
    (row,) = read_csv("e.csv")
    assert tuple(row) == ("source", *LiveEvent._fields)
    assert (row["event"], float(row["start_s"])) == ("turned_away", pytest.approx(4, abs=0.4))


def test_event_is_in_the_file_before_the_next_frame(
    command, clip, photo, scripted_events, monkeypatch
):
    shutil.copy(clip, "second.mp4")
    early_events = []
    call_before_frame(monkeypatch, 5, lambda: early_events.extend(read_events("out/e.csv")))
    result = command("estimate", "clip.mp4", "photo.png", "second.mp4", "--events", "out/e.csv")
    assert (result.status, "Wrote out/e.csv" in result.err) == (0, True)
    assert early_events == [("../clip.mp4", "nod", "0.16")]
    assert read_events("out/e.csv") == [
        (source, *event)
        for source in ("../clip.mp4", "../second.mp4")
        for event in [("nod", "0.16"), ("turned_away", "")]
    ]


def test_earlier_events_are_replaced_only_by_a_successful_run(
    command, clip, scripted_events, monkeypatch
):
    Path("e.csv").write_text("earlier")
    arguments = ["estimate", "clip.mp4", "--events", "e.csv"]
    assert command(*arguments).status == 2
    interrupt_after(monkeypatch, 7)
    assert command(*arguments, "--overwrite").status == 130
    assert (Path("e.csv").read_text(), len(read_events("e.csv.partial"))) == ("earlier", 2)
    assert command(*arguments, "--overwrite").status == 0
    assert (list(read_tree()), len(read_events("e.csv"))) == (["clip.mp4", "e.csv"], 2)


def test_failure_to_write_events_is_reported_once_and_costs_no_rows(
    command, clip, scripted_events, monkeypatch
):
    call_before_frame(monkeypatch, 2, lambda: (Path("e.csv").unlink(), Path("e.csv").mkdir()))
    result = command("estimate", clip, "--events", "e.csv")
    assert (result.status, len(result.rows), result.err.count("cannot be written")) == (1, 20, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png --events e.csv", "needs a video"),
        ("boxes.csv --events e.csv", "run headwise analyze"),
        ("clip.mp4 --events e.json", "the suffix must be"),
        ("clip.mp4 --events e.csv -o e.csv", "two outputs"),
        ("clip.mp4 --events e.csv -o t.csv --resume", "omit --events"),
    ],
)
def test_invalid_events_option_exits_with_2(
    command, clip, photo, scripted_events, arguments, message
):
    Path("boxes.csv").write_text("source,frame\nclip.mp4,3")
    result = command("estimate", *arguments.split())
    assert (result.status, message in result.err) == (2, True)
