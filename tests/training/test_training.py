import functools
from pathlib import Path

import numpy as np
import pytest
from roll_dataset import ROLLS, SMALL_BOX, write_images, write_labels
from synthetic_images import create_background, paste_face

import headwise
from headwise.datasets.table import load_table
from headwise.learning import GeneticBlockWeights
from headwise.models import load_model
from headwise.training import paper_methods


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("rolls"))


def test_train_command_saves_model_for_images_and_video(command, directory, clip):
    unusable_rows = [{"source": "empty.png", "roll": 0}, {"source": "0.png"}]
    result = command(
        "train", write_labels(directory, ROLLS / 2, unusable_rows), "-o", "my.headwise"
    )
    assert result.status == 0
    for row_name in ("default model", "network", "lbif", "cwgdd", "combined", "(saved)"):
        assert row_name in result.out
    assert "1 rows with no angle" in result.err
    assert "1 labels were excluded" in result.err
    assert "feature vectors of the training faces" in result.err

    image = paste_face(create_background(99), (150, 120), 70, 20)
    trained_heads = headwise.Estimator("my.headwise").estimate(image)
    default_heads = headwise.Estimator().estimate(image)
    assert trained_heads.roll[0] == pytest.approx(10, abs=2.5)
    assert trained_heads.yaw[0] == pytest.approx(default_heads.yaw[0], abs=2)
    rows = command("estimate", clip, "--model", "my.headwise").rows
    assert rows
    assert all(row["uncertainty"] for row in rows)


@pytest.mark.parametrize("method", ["cwgdd", "combined", "slbif-nc", "cwgdd-svr"])
def test_method_learns_from_boxes_of_another_style(method, directory, tmp_path, monkeypatch):
    quick_search = functools.partial(GeneticBlockWeights, population=4, generations=1)
    monkeypatch.setattr(paper_methods, "GeneticBlockWeights", quick_search)
    labels = write_labels(directory, **SMALL_BOX)
    result = headwise.train(labels, method)
    assert result.model.box_style.height == pytest.approx(40 / 56, abs=0.1)
    assert result.held_out[method].mae["roll"] < 7
    result.model.save(tmp_path / "model.headwise")
    assert headwise.evaluate(labels, tmp_path / "model.headwise").errors.mae["roll"] < 6


def test_validation_error_is_high_for_random_labels(directory):
    labels = write_labels(directory, np.random.default_rng(0).normal(0, 20, len(ROLLS)))
    result = headwise.train(labels, "lbif")
    validation_error = result.held_out["lbif"].mae["roll"]
    assert validation_error > 10
    assert headwise.evaluate(labels, result.model).errors.mae["roll"] < validation_error


def test_mirroring_is_disabled_for_labels_with_offset_zero(directory):
    result = headwise.train(write_labels(directory, ROLLS + 30), "network")
    assert result.held_out["network"].mae["roll"] < 2
    assert any("Mirrored samples" in note for note in result.notes)


def test_labels_that_cross_180_degrees_are_learned(directory):
    labels = write_labels(directory, (ROLLS + 360) % 360 - 180)
    result = headwise.train(labels, "combined")
    assert result.held_out["network"].mae["roll"] < 3
    assert result.held_out["cwgdd"].mae["roll"] < 7
    evaluation = headwise.evaluate(labels, result.model)
    assert evaluation.errors.mae["roll"] < 3
    assert np.abs(evaluation.estimated[:, 2]).max() <= 180


def test_rotate_gives_same_errors_as_upright_images(command, directory, tmp_path):
    expected = headwise.train(write_labels(directory, **SMALL_BOX), "cwgdd")
    labels = write_labels(write_images(tmp_path, counterclockwise_turns=1), **SMALL_BOX)
    result = command("train", labels, "-o", "my.headwise", "--method", "cwgdd", "--rotate", 90)
    assert result.status == 0
    assert load_model("my.headwise").training["held_out_mae"] == expected.held_out["cwgdd"].mae


def test_too_few_labels_give_one_line_error_and_no_file(command, directory):
    result = command("train", write_labels(directory, ROLLS[:5]), "-o", "my.headwise")
    assert result.status == 1
    assert "too few labels" in result.err
    assert result.err.count("\n") == 1
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("output_name", "options", "message"),
    [
        ("earlier.headwise", [], "--overwrite"),
        ("earlier.csv", ["--overwrite"], "suffix"),
        ("new.onnx", [], "suffix"),
        ("link.headwise", ["--overwrite"], "input"),
        ("new.headwise", ["--method", "forest"], "method"),
        ("new.headwise", ["--rotate", 45], "rotate"),
    ],
)
def test_train_command_rejects_invalid_output_or_option(
    command, directory, output_name, options, message
):
    Path("earlier.headwise").write_text("earlier")
    Path("earlier.csv").write_text("earlier")
    Path("link.headwise").symlink_to(directory / "0.png")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = command("train", write_labels(directory), "-o", output_name, *options)
    assert result.status == 2
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_train_command_replaces_model_with_overwrite(command, directory):
    Path("my.headwise").write_text("earlier")
    options = ["--method", "network", "--overwrite"]
    assert command("train", write_labels(directory), "-o", "my.headwise", *options).status == 0
    assert load_model("my.headwise").training["method"] == "network"


def test_table_rows_are_grouped_by_subject_or_track(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "source,track_id,yaw,subject\n"
        "a.mp4,0,1,\n"
        "a.mp4,1,1,\n"
        "a.mp4,0,1,\n"
        "b.mp4,0,1,P1\n"
        "b.mp4,0,1,\n"
        "c.jpg,,1,p1\n"
        "d.jpg,,,\n"
    )
    heads = load_table(tmp_path / "labels.csv")
    assert heads.subject.tolist() == [0, 1, 0, 2, 2, 2]
    assert heads.skipped == 1
