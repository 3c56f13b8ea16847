"""Tables that record how they were made: the metadata file, and the zero and rotate columns."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from run_helpers import read_csv, read_tree
from synthetic_images import create_walking_frames

import headwise
from headwise.geometry.camera import remove_zero
from headwise.io.tables.metadata import get_weights_key, read_metadata
from headwise.io.tables.rows import COLUMNS, ZERO_COLUMNS
from headwise.models.network import FACE_NETWORK

MODEL_FILE = Path(__file__).parents[1] / "fixtures/0.1.0/network.headwise"


def read_angles(rows, names=("yaw", "pitch", "roll")):
    return np.array([[float(row[name]) for name in names] for row in rows])


def test_metadata_has_the_version_weights_and_settings_but_no_absolute_path(command, clip):
    arguments = "clip.mp4 -o out/t.csv --no-smooth --zero 0,-5,0 --region 0,0,200,200 --stride 9"
    command("estimate", *arguments.split())
    metadata = read_metadata("out/t.csv")
    assert metadata["version"] == headwise.__version__
    assert (metadata["model"], metadata["detector"]) == ("default", "default")
    expected_digest = hashlib.sha256(FACE_NETWORK.read_bytes()).hexdigest()
    assert metadata["weights"][FACE_NETWORK.name] == expected_digest
    expected = {"smooth": False, "zero": [0, -5, 0], "region": [0, 0, 200, 200], "stride": 9}
    assert {name: metadata["settings"][name] for name in expected} == expected
    assert not set("/\\") & set(Path("out/t.meta.json").read_text())


def test_weights_key_follows_the_content_of_a_model_file_and_not_its_name(command, photo):
    keys = []
    for model in ("a.headwise", "b.headwise", "default", "accurate"):
        shutil.copy(MODEL_FILE, f"{Path(model).stem}.headwise")
        command("estimate", photo, "-o", "t.csv", "--model", model, "--overwrite")
        keys.append(get_weights_key(read_metadata("t.csv")))
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_metadata_is_replaced_exactly_when_its_table_is(command, photo):
    Path("t.meta.json").write_text("left by a table that was deleted")
    assert command("estimate", photo, "-o", "t.csv").status == 0
    assert command(
        "estimate", photo, "missing.png", "-o", "t.csv", "--fov", 50, "--overwrite"
    ).status
    assert read_metadata("t.csv")["settings"]["fov"] is None
    command("estimate", photo, "-o", "t.csv", "--fov", 50, "--overwrite")
    assert read_metadata("t.csv")["settings"]["fov"] == 50


def test_unwritable_metadata_does_not_fail_the_run(command, photo):
    Path("t.meta.json").mkdir()
    result = command("estimate", photo, "-o", "t.csv")
    assert (result.status, "the table has no metadata" in result.err) == (0, True)
    assert list(read_tree()) == ["photo.png", "t.csv"]


def test_earlier_metadata_is_removed_if_it_cannot_be_replaced(command, photo):
    command("estimate", photo, "-o", "t.csv")
    Path("t.meta.json.partial").mkdir()
    assert command("estimate", photo, "-o", "t.csv", "--fov", 50, "--overwrite").status == 0
    assert read_metadata("t.csv") is None


def test_metadata_replaces_neither_an_input_nor_that_of_another_table(command, photo):
    coco = {
        "images": [{"id": 7, "file_name": "photo.png"}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [75, 80, 50, 60]}],
    }
    Path("a.meta.json").write_text(json.dumps(coco))
    assert command("estimate", "a.meta.json", "-o", "a.csv", "--overwrite").status == 0
    assert json.loads(Path("a.meta.json").read_text()) == coco
    for table, fov in [("b.csv", 50), ("b.jsonl", 60)]:
        command("estimate", photo, "-o", table, "--fov", fov)
    fovs = [read_metadata(table)["settings"]["fov"] for table in ("a.csv", "b.csv", "b.jsonl")]
    assert fovs == [None, 50, 60]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"version": 1}', b"\xff\xfe\xfd"])
def test_invalid_metadata_is_ignored_with_a_warning(tmp_path, caplog, content):
    assert read_metadata(tmp_path / "t.csv") is None
    assert not caplog.text
    (tmp_path / "t.meta.json").write_bytes(content)
    assert read_metadata(tmp_path / "t.csv") is None
    assert "t.meta.json: ignored" in caplog.text


@pytest.mark.parametrize("zero", ["10,-20,5", "0.2"])
def test_zero_columns_restore_the_angles_of_a_run_without_zero(command, clip, zero):
    expected_rows = command("estimate", clip, "--stride", 5).rows
    rows = command("estimate", clip, "--stride", 5, "--zero", zero).rows
    assert (tuple(expected_rows[0]), tuple(rows[0])) == (COLUMNS, COLUMNS + ZERO_COLUMNS)
    restored = remove_zero(read_angles(rows), read_angles(rows, ZERO_COLUMNS))
    np.testing.assert_allclose(restored, read_angles(expected_rows), atol=0.03)


def test_table_source_is_rotated_as_its_rotate_column_says(command):
    Image.fromarray(np.rot90(create_walking_frames()[0])).save("sideways.png")
    Path("camera.yaml").write_text(
        "image_width: 240\nimage_height: 320\ncamera_matrix:\n  rows: 3\n  cols: 3\n"
        "  data: [160, 0, 119.5, 0, 160, 159.5, 0, 0, 1]\n"
    )
    command("estimate", "sideways.png", "--rotate", 90, "-o", "t.csv")
    expected = command("estimate", "t.csv", "--camera", "camera.yaml", "--rotate", 90).rows
    assert command("estimate", "t.csv", "--camera", "camera.yaml").rows == expected
    assert [read_csv("t.csv")[0]["rotate"], expected[0]["rotate"]] == ["90", "90"]
    table = headwise.to_dataframe(headwise.estimate("t.csv", zero=(0, 5, 0)))
    assert table[["zero_pitch", "rotate"]].to_numpy().tolist() == [[5, 90]]
