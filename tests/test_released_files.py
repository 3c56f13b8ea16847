"""Files that a release wrote must load, and give the values that it gave.

Never regenerate `fixtures`. The models were trained on the synthetic portrait at known roll angles.
In 0.1.0, `network.headwise` has no pitch labels, `cwgdd.headwise` has all three angles, and
`layers.headwise` has random weights in the layer types that the other two lack. In 0.2.0,
`combined.headwise` has no pitch labels, and the tables come from a clip of three such portraits.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from synthetic_images import FACE, load_portrait

import headwise
from headwise.models import NetworkEnsemble, load_model
from headwise.models.files import read_model_file

FIXTURES = Path(__file__).parent / "fixtures"
# INT8 inference differs slightly between CPUs.
TOLERANCE_DEGREES = {
    "0.1.0/network.headwise": 0.5,
    "0.1.0/cwgdd.headwise": 0.05,
    "0.1.0/layers.headwise": 0.05,
    "0.2.0/combined.headwise": 0.5,
}


def assert_contains(actual, expected):
    """Assert that nested dictionaries have all expected keys, with approximately equal values."""
    if isinstance(expected, dict):
        for key, expected_value in expected.items():
            assert_contains(actual[key], expected_value)
    else:
        assert actual == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("name", TOLERANCE_DEGREES)
def test_released_model_gives_released_predictions(name, monkeypatch):
    # The bundled networks are retrained between releases, so no angle may come from them.
    monkeypatch.delattr(NetworkEnsemble, "__init__")
    path = FIXTURES / name
    predictions = json.loads(path.with_name("predictions.json").read_text())
    image = Image.fromarray(load_portrait()).rotate(
        -20, Image.Resampling.BILINEAR, center=(260, 222)
    )
    estimator = headwise.Estimator(path, detector=lambda _: [FACE])
    results = [estimator.estimate(image, boxes=predictions["boxes"]), estimator.estimate(image)]
    for field, expected in predictions["models"][path.name].items():
        actual = np.concatenate([getattr(heads, field) for heads in results])
        np.testing.assert_allclose(actual, expected, atol=TOLERANCE_DEGREES[name])


@pytest.mark.parametrize("name", TOLERANCE_DEGREES)
def test_saving_released_model_preserves_all_keys_and_values(name, tmp_path):
    path = tmp_path / "saved.headwise"
    load_model(FIXTURES / name).save(path)
    np.testing.assert_equal(read_model_file(path), read_model_file(FIXTURES / name))


def test_evaluation_json_keeps_released_keys_and_values(command):
    shutil.copy(FIXTURES / "0.1.0/labels.csv", "labels.csv")
    Image.fromarray(load_portrait()).save("portrait.png")
    options = [
        "--model",
        FIXTURES / "0.1.0/cwgdd.headwise",
        "--boxes",
        "labels",
        "--format",
        "json",
    ]
    actual = json.loads(command("evaluate", "labels.csv", *options).out)
    assert_contains(actual, json.loads((FIXTURES / "0.1.0/evaluation.json").read_text()))


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_released_table_keeps_sources_and_frames_without_heads():
    frames = headwise.read_table(FIXTURES / "0.1.0/poses.csv")
    assert [Path(frame.source).name for frame in frames] == 5 * ["clip.mp4"] + ["=photo.png"]
    assert [frame.index for frame in frames] == [0, 1, 2, 3, 4, 0]
    assert [frame.time_s for frame in frames] == [0, 0.04, 0.08, 0.12, 0.16, None]
    assert [frame.heads.track_id.tolist() for frame in frames] == [[0], [0], [0], [], [], [-1]]


@pytest.mark.parametrize("name", ["0.1.0/poses.csv", "0.2.0/poses.csv", "0.2.0/analysis/poses.csv"])
def test_released_table_is_read_completely(name):
    actual = []
    for frame in headwise.read_table(FIXTURES / name):
        heads = frame.heads
        fields = [heads.xywh, heads.score, heads.angles, heads.uncertainty, heads.position]
        actual += [
            [frame.index, track_id, *values]
            for track_id, values in zip(heads.track_id, np.column_stack(fields), strict=True)
        ]
    expected = [
        [int(row["frame"]), int(row["track_id"] or -1), *map(float, list(row.values())[4:16])]
        for row in read_rows(FIXTURES / name)
        if row["x"]
    ]
    assert actual == expected


def test_released_people_and_targets_give_released_names_and_facing():
    directory = FIXTURES / "0.2.0"
    result = headwise.analyze(
        directory / "poses.csv", directory / "people.csv", directory / "targets.csv", neutral="0:3"
    )
    # The empty name drops id 2.
    names = set(zip(result.poses.track_id.tolist(), result.poses.person.tolist(), strict=True))
    assert names - {(-1, "")} == {(0, "Zoë, left"), (1, "=right")}
    assert not [notice for notice in result.notices if ".csv" in notice]

    # The second person's own row overrides the `screen` that applies to all.
    (expected,) = read_rows(directory / "analysis/events.csv")
    (event,) = result.events[result.events.target == "screen"]
    assert (event.person, event.event) == (expected["person"], expected["event"])
    assert (event.start_s, event.end_s) == pytest.approx(
        (float(expected["start_s"]), float(expected["end_s"])), abs=0.1
    )


def test_released_analysis_is_analyzed_again_with_its_names():
    result = headwise.analyze(FIXTURES / "0.2.0/analysis/poses.csv")
    assert set(result.poses.person) - {""} == {"Zoë, left", "=right"}
