import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from roll_dataset import ROLLS, SMALL_BOX, write_images, write_labels

import headwise
from headwise.evaluation import plot

EMPTY_IMAGE_ROW = {"source": "empty.png", "roll": 0, **SMALL_BOX}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("rolls"))


@pytest.fixture
def labels(directory):
    """Seven labels: the fourth is wrong by 90 degrees, and the last image has no face."""
    rolls = ROLLS[:6] + np.array([0, 0, 0, 90, 0, 0])
    return write_labels(directory, rolls, [EMPTY_IMAGE_ROW], **SMALL_BOX)


@pytest.mark.accuracy
def test_report_counts_missed_heads_and_names_box_source(command, directory):
    labels = write_labels(directory, extra_rows=[EMPTY_IMAGE_ROW], **SMALL_BOX)
    assert "the detector's boxes; 1 missed" in command("evaluate", labels).out
    assert "the labels' own boxes; 0 missed" in command("evaluate", labels, "--boxes", "labels").out
    assert command("evaluate", labels, "-o", "errors.json").out == ""
    report = json.loads(Path("errors.json").read_text())
    assert (report["heads"], report["missed"]) == (36, 1)
    assert report["missed_sources"] == [str(directory / "empty.png")]
    assert list(report["mae"]) == ["roll"]
    assert report["mae"]["roll"] < 6


def test_text_report_has_row_for_pitch_bin(command, directory):
    report = command("evaluate", write_labels(directory, ROLLS[:3], pitch=-20)).out
    (row,) = [line.split() for line in report.splitlines() if line.startswith("pitch")]
    assert row[:5] == ["pitch", "-30", "to", "-15", "3"]


def test_per_image_table_has_errors_and_is_valid_as_labels(command, labels):
    relative_labels = os.path.relpath(labels)
    assert command("evaluate", relative_labels, "--per-image", "out/errors.csv").status == 0
    with Path("out/errors.csv").open(newline="") as file:
        *rows, missed_row = csv.DictReader(file)
    assert [Path(row["source"]).name for row in rows] == [f"{index}.png" for index in range(6)]
    for row in rows:
        residual = float(row["estimated_roll"]) - float(row["roll"])
        assert float(row["roll_error"]) == pytest.approx(residual, abs=0.02)
        assert float(row["geodesic_error"]) == pytest.approx(abs(residual), abs=0.02)
        assert row["yaw"] == row["yaw_error"] == ""
    assert float(rows[3]["roll_error"]) == pytest.approx(-90, abs=10)
    assert missed_row["estimated_roll"] == missed_row["geodesic_error"] == ""

    expected = headwise.evaluate(labels).errors.mae
    assert headwise.evaluate("out/errors.csv").errors.mae == pytest.approx(expected, abs=0.01)


def test_error_plot_shows_each_estimate_and_bin(labels):
    evaluation = headwise.evaluate(labels)
    scatter_axes, size_axes = plot.plot_errors(evaluation).axes
    estimated, labelled = evaluation.angle_pairs
    expected_points = np.column_stack([labelled[:, 2], estimated[:, 2]])
    np.testing.assert_array_equal(scatter_axes.lines[0].get_xydata(), expected_points)
    expected_heights = [errors.mae["roll"] for errors in evaluation.by_size.values()]
    assert [bar.get_height() for bar in size_axes.patches] == expected_heights


@pytest.mark.parametrize(("count", "expected_count"), [(2, 2), (24, 6)])
def test_contact_sheet_shows_worst_errors_first(labels, count, expected_count):
    figure = plot.plot_worst_errors(headwise.evaluate(labels), count)
    panels = sorted(figure.axes, key=lambda axes: axes.get_subplotspec().num1)
    assert len(panels) == expected_count
    assert panels[0].get_xlabel().startswith("3.png")
    errors = [float(axes.get_xlabel().split()[-1].rstrip("°")) for axes in panels]
    assert errors == sorted(errors, reverse=True)


def test_figures_are_written_in_format_of_suffix(command, labels):
    result = command("evaluate", labels, "--plot", "errors.png", "--contact-sheet", "worst.jpg")
    assert result.status == 0
    for name, expected_format in [("errors.png", "PNG"), ("worst.jpg", "JPEG")]:
        with Image.open(name) as image:
            assert image.format == expected_format


@pytest.mark.parametrize("boxes", ["detector", "labels"])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotate_gives_same_report_as_upright_images(command, directory, tmp_path, turns, boxes):
    options = ["--boxes", boxes, "--format", "json"]
    expected = command("evaluate", write_labels(directory, ROLLS[:3], **SMALL_BOX), *options).out
    for name in ("0.png", "1.png", "2.png"):
        with Image.open(directory / name) as image:
            image.rotate(90 * turns, expand=True).save(tmp_path / name)
    labels = write_labels(tmp_path, ROLLS[:3], **SMALL_BOX)
    assert json.loads(expected)["heads"] == 3
    assert command("evaluate", labels, "--rotate", 90 * turns, *options).out == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "earlier.json"], "--overwrite"),
        (["-o", "me.jpg", "--overwrite"], "suffix"),
        (["-o", "new.json", "--format", "text"], "suffix"),
        (["--plot", "me.jpg"], "--overwrite"),
        (["--plot", "0.png", "--overwrite"], "input"),
        (["--contact-sheet", "0.png", "--overwrite"], "input"),
        (["--per-image", "labels.csv", "--overwrite"], "input"),
        (["--plot", "new.png", "--contact-sheet", "new.png"], "two outputs"),
    ],
)
def test_invalid_output_is_rejected_without_changing_files(command, tmp_path, options, message):
    for name in ("earlier.json", "me.jpg", "0.png"):
        Path(name).write_text("earlier")
    write_labels(tmp_path, [0])
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = command("evaluate", "labels.csv", *options)
    assert result.status == 2
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_failed_figure_leaves_earlier_report_unchanged(command, labels, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(plot, "plot_errors", raise_disk_full)
    Path("errors.json").write_text("earlier")
    result = command("evaluate", labels, "-o", "errors.json", "--plot", "new.png", "--overwrite")
    assert result.status == 1
    assert "no space left" in result.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"errors.json": "earlier"}
