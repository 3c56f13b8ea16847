import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_images import FACE, load_portrait

import headwise
from headwise.geometry import BoxTransform, CropSpec
from headwise.models import files, load_model
from headwise.models.features import DescriptorFeatures, NetworkFeatures
from headwise.models.fitted import Branch, FittedModel
from headwise.models.layers import Dense, Nearest, PolynomialKernel, RadialKernel, Rescale, Sketch


def create_yaw_model(box_transform=None):
    rng = np.random.default_rng(0)
    layers = [
        Rescale(np.zeros(45), np.full(45, 0.1)),
        Dense(rng.normal(size=(1, 45, 1)), np.zeros(1)),
    ]
    features = DescriptorFeatures("CWGDD", {"grid": 1}, CropSpec(36, 1.0))
    return FittedModel(
        [features],
        [Branch(0, layers, ["yaw"])],
        box_transform or BoxTransform(),
        4.0,
        {"data": "synthetic"},
    )


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "yaw.headwise"
    create_yaw_model().save(path)
    return path


def test_saved_model_gives_same_predictions(model_path):
    for expected, actual in zip(
        create_yaw_model().predict(load_portrait(), FACE[None]),
        load_model(model_path).predict(load_portrait(), FACE[None]),
        strict=True,
    ):
        np.testing.assert_array_equal(expected, actual)


def test_missing_angles_come_from_default_model(estimator):
    box_transform = BoxTransform(0, 0.1, 0.7, 0.7)
    heads = headwise.Estimator(create_yaw_model(box_transform), lambda image: [FACE]).estimate(
        load_portrait()
    )
    np.testing.assert_allclose(
        heads.angles[:, 1:], estimator.estimate(load_portrait(), FACE).angles[:, 1:], atol=0.05
    )
    np.testing.assert_allclose(
        heads.yaw,
        create_yaw_model().predict(load_portrait(), box_transform.apply(FACE[None])).angles[:, 0],
    )


def test_layers_match_their_formulas():
    rows = np.array([[1.0, 2, 3, 4]])
    assert Dense(np.ones((2, 2, 1)), np.array([-5, 0]), True)(rows).tolist() == [[0, 7]]
    assert Sketch(np.int8([[1, 1], [1, -1]]))(rows).tolist() == [[4, -2]]
    assert PolynomialKernel(np.ones((1, 4)), 0.2, 1, 3)(rows) == pytest.approx(27)
    assert RadialKernel(rows + 1, 0.25)(rows) == pytest.approx(np.exp(-1))
    assert Nearest(np.vstack([rows * 0, rows + 1]), np.array([[5], [6]]))(rows).tolist() == [[6]]


def test_newer_format_error_asks_for_upgrade(tmp_path):
    files.write_model_file(tmp_path / "new.headwise", {"format": files.FORMAT_VERSION + 1})
    with pytest.raises(headwise.ModelError, match=r"new\.headwise: written by a newer"):
        load_model(tmp_path / "new.headwise")


class PickleWithSideEffect:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_does_not_unpickle(tmp_path):
    payload = PickleWithSideEffect(tmp_path / "unpickled")
    (tmp_path / "bare.npz").write_bytes(pickle.dumps(payload))
    np.savez(tmp_path / "zipped.npz", header=np.array([payload], object))
    for name in ("bare.npz", "zipped.npz"):
        with pytest.raises(headwise.ModelError, match="not a headwise model"):
            load_model(tmp_path / name)
    assert not payload.path.exists()


def test_unreleased_network_is_rejected():
    with pytest.raises(headwise.ModelError, match="unsupported feature network"):
        NetworkFeatures(BoxTransform(), b"some other graph")


def test_arrays_over_size_limit_are_rejected(model_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNCOMPRESSED_BYTES", 100)
    with pytest.raises(headwise.ModelError, match="limit"):
        load_model(model_path)


def test_failed_save_keeps_earlier_file(tmp_path, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "m.headwise").write_text("earlier")
    monkeypatch.setattr(np, "savez_compressed", raise_disk_full)
    with pytest.raises(headwise.MediaError, match="no space left"):
        create_yaw_model().save(tmp_path / "m.headwise")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("m.headwise", "earlier")
    ]


def test_save_replaces_only_model_files(tmp_path):
    for name in ("labels.csv", "m.headwise"):
        (tmp_path / name).write_text("earlier")
    with pytest.raises(headwise.InputError, match="exists"):
        create_yaw_model().save(tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "earlier"
    create_yaw_model().save(tmp_path / "m.headwise")
    assert load_model(tmp_path / "m.headwise").training == {"data": "synthetic"}


def predicts_or_raises_model_error(path):
    try:
        return np.isfinite(load_model(path).predict(load_portrait(), FACE[None]).angles).all()
    except headwise.ModelError as error:
        return str(error).startswith(str(path)) and "\n" not in str(error)


@given(st.floats(0, 0.999), st.integers(0, 255), st.booleans())
def test_corrupt_bytes_raise_only_model_error(model_path, relative_offset, byte, truncate):
    data = bytearray(model_path.read_bytes())
    offset = int(relative_offset * len(data))
    data[offset] = byte
    model_path.with_name("corrupt").write_bytes(data[:offset] if truncate else data)
    assert predicts_or_raises_model_error(model_path.with_name("corrupt"))


@given(
    st.data(),
    st.sampled_from([None, -1, 0, 1e300, float("nan"), "text", [], {}, [[]], {"$array": "array0"}]),
)
def test_corrupt_header_raises_only_model_error(model_path, data, value):
    with np.load(model_path) as file:
        arrays = dict(file)
    node = header = json.loads(arrays["header"].tobytes())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or not data.draw(st.integers(0, 4)):
            break
        node = node[key]
    node[key] = value
    np.savez(
        model_path.with_name("edited.npz"),
        **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)},
    )
    assert zipfile.is_zipfile(model_path.with_name("edited.npz"))
    assert predicts_or_raises_model_error(model_path.with_name("edited.npz"))
