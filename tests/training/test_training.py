import functools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from roll_dataset import ROLLS, SMALL_BOX, write_images, write_labels
from synthetic_images import create_background, paste_face

import headwise
from headwise.datasets import load_pointing04
from headwise.datasets.table import load_table
from headwise.learning import GeneticBlockWeights
from headwise.models import load_model
from headwise.training import paper_methods
from headwise.training.methods import PAPER_METHODS


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("rolls"))


def estimate_rolled_face(estimator, roll):
    image = paste_face(create_background(99), (150, 120), 70, roll)
    box = estimator.model.box_style.apply(np.array([[120.0, 85, 60, 70]]))
    (head,) = estimator.estimate(image, box)
    return head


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
    assert "labelled range (roll -14 to 14 degrees)" in result.err
    assert "feature vectors" not in result.err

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
    assert result.model.has_face_features == (method in PAPER_METHODS)

    # The labels end at 28 degrees.
    estimator = headwise.Estimator(tmp_path / "model.headwise")
    heads = [estimate_rolled_face(estimator, roll) for roll in (10, 65, 90)]
    assert [head.roll for head in heads[1:]] == pytest.approx([65, 90], abs=10)
    assert 2 * heads[0].uncertainty < heads[1].uncertainty < heads[2].uncertainty


def test_default_model_stores_too_few_vectors_to_reconstruct_a_face(directory):
    model = headwise.train(write_labels(directory), "network").model
    (extractor,) = model.features
    images = [np.asarray(Image.open(directory / f"{index}.png")) for index in range(len(ROLLS))]
    crops = np.vstack([extractor.crop(image, np.array([[57.0, 52, 46, 56]])) for image in images])
    faces = extractor.extract_features(crops)[:, :-3]
    faces -= faces.mean(axis=0)
    stored = np.hstack([branch.layers[0].weights[0, :-3] for branch in model.branches])
    assert stored.shape[1] <= len(ROLLS) / 3
    # The other layers take the outputs of these.
    assert all(len(layer.weights[0]) <= 256 for layer in model.branches[1].layers[1:])
    correlations = np.corrcoef(faces, stored.T)[: len(faces), len(faces) :]
    assert np.abs(correlations).max() < 0.95


def test_labels_zero_pose_is_kept_outside_their_range(directory):
    sources = [
        {"source": f"{index}.png", "roll": ROLLS[index] - 15} for index in np.flatnonzero(ROLLS > 0)
    ]
    labels = write_labels(directory, [""], 2 * sources)
    estimator = headwise.Estimator(headwise.train(labels, "network").model)
    expected = estimate_rolled_face(headwise.Estimator(), -60).roll - 15
    assert estimate_rolled_face(estimator, -60).roll == pytest.approx(expected, abs=5)


@pytest.mark.accuracy
def test_few_frontal_labels_do_not_raise_error_at_other_poses(shared_data):
    heads = load_pointing04(shared_data / "pointing04")
    subjects = np.unique(heads.subject)
    is_frontal = (np.abs(heads.angles[:, :2]) <= 15).all(axis=1)
    model = headwise.train(heads[is_frontal & (heads.subject <= subjects[4])][::2], "network").model
    others = heads[(heads.subject > subjects[9]) & (np.abs(heads.pitch) <= 30)][::8]
    trained, default = headwise.evaluate(others, model), headwise.evaluate(others)
    assert trained.errors.mae["yaw"] < default.errors.mae["yaw"] + 1
    is_profile, is_centred = np.abs(others.yaw) >= 75, others.yaw == 0
    assert np.nanmin(trained.uncertainty[is_profile]) > 1.5 * np.nanmin(
        trained.uncertainty[is_centred]
    )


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
