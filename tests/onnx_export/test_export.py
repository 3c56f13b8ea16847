import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roll_dataset import ROLLS, write_images, write_labels
from synthetic_images import FACE, create_background, load_portrait, paste_face

import headwise
from headwise.geometry import BoxTransform, CropSpec, crop_faces, geodesic_degrees, to_grey
from headwise.models import layers
from headwise.models.features import NetworkFeatures
from headwise.models.fitted import LOG_ERROR, QUATERNION, Branch, FittedModel
from headwise.models.network import FACE_NETWORK, HEAD_NETWORK
from headwise.models.sessions import open_session
from headwise.onnx_export import crops, graph
from headwise.onnx_export.builder import GraphBuilder
from headwise.onnx_export.parity import MAX_DIFFERENCE_DEGREES

GREY = to_grey(load_portrait())
# A face box, one around the whole head, one from brow to chin, and two that leave the image.
BOXES = np.float32(
    [FACE, [130, 40, 260, 310], [190, 165, 140, 165], [-60, 500, 150, 180], [900, 900, 20, 20]]
)
CROP = CropSpec(24, 1.35)


def run_graph(serialized, boxes=BOXES, image=GREY):
    return open_session(serialized, 1).run(None, {"image": image, "boxes": boxes})


def assert_matches_python(outputs, model):
    angles, uncertainty = outputs
    expected = headwise.Estimator(model).estimate(GREY, BOXES)
    assert np.abs(angles).max() <= 180
    differences = geodesic_degrees(angles, expected.angles)
    # A single pixel that is rounded differently can move a quantised network by a degree.
    assert np.median(differences) < 0.01
    assert np.sort(differences)[-2] < MAX_DIFFERENCE_DEGREES
    assert differences.max() < 3
    np.testing.assert_allclose(uncertainty, expected.uncertainty, rtol=0.05)


def run_in_opencv(path):
    network = cv2.dnn.readNetFromONNX(str(path))
    network.setInput(GREY, "image")
    network.setInput(BOXES, "boxes")
    return network.forward(["angles", "uncertainty"])


def create_fitted_model(output_names):
    """Return a model with random weights that has every kind of layer."""
    rng = np.random.default_rng(0)

    def sample(*shape):
        return rng.normal(size=shape).astype(np.float32)

    transform = BoxTransform(0.02, 0.1, 0.7, 0.75)
    features = NetworkFeatures(transform.invert())
    (row,) = features.extract_features(features.crop(GREY, transform.apply(FACE[None])))
    count = len(output_names)
    reduction = [
        layers.Rescale(row, np.full_like(row, 1 / np.linalg.norm(row))),
        layers.Dense(sample(1, len(row), 12), sample(12), rectified=True),
    ]
    signs = rng.choice(np.int8([-1, 1]), (3, 4))
    last_layers = [
        [
            layers.RadialKernel(sample(6, 12), 0.05),
            layers.Dense(sample(1, 6, count), sample(count)),
        ],
        [layers.Sketch(signs), layers.PolynomialKernel(sample(count, 4), 0.1, 0.5, 3)],
        [layers.Dense(sample(2, 6, 2), sample(4)), layers.Nearest(sample(9, 4), sample(9, count))],
    ]
    weights = [1.0, 0.5, np.linspace(0.1, 0.5, count).tolist()]
    branches = [
        Branch(0, [*reduction, *last], output_names, weight)
        for last, weight in zip(last_layers, weights, strict=True)
    ]
    return FittedModel([features], branches, transform, 4.0, {})


@pytest.fixture(scope="module")
def crop_session():
    builder = GraphBuilder()
    image = builder.add_input("image", np.uint8, ["height", "width"])
    boxes = builder.add_input("boxes", np.float64, ["count", 4])
    output = crops.crop_faces(image, boxes, CROP), ["count", 1, CROP.size, CROP.size]
    return open_session(builder.build_model({"crops": output}).SerializeToString(), 1)


@given(
    st.tuples(st.floats(-300, 600), st.floats(-300, 600), st.floats(1, 900), st.floats(1, 900)),
    st.sampled_from([1, 3, 50, 600]),
)
def test_graph_crop_matches_the_python_crop(crop_session, box, image_height):
    image, boxes = GREY[-image_height:], np.array([box])
    (actual,) = crop_session.run(None, {"image": image, "boxes": boxes})
    differences = np.abs(actual[:, 0].astype(int) - crop_faces(image, boxes, CROP))
    assert differences.max() <= 1
    assert differences.mean() < 0.02


@pytest.mark.parametrize("name", ["default", "accurate"])
def test_exported_network_matches_python_in_two_runtimes(command, tmp_path, name):
    result = command("export", name, "-o", "model.onnx")
    assert (result.status, result.out) == (0, "")
    path = tmp_path / "model.onnx"
    assert_matches_python(run_graph(path), name)
    assert_matches_python(run_in_opencv(path), name)

    assert [output.shape for output in run_graph(path, BOXES[:0])] == [(0, 3), (0,)]
    assert [output.shape for output in run_graph(path, BOXES[:1])] == [(1, 3), (1,)]
    assert [(opset.domain, opset.version) for opset in onnx.load(path).opset_import] == [("", 17)]
    assert path.stat().st_size < 1.2 * (FACE_NETWORK.stat().st_size + HEAD_NETWORK.stat().st_size)


@pytest.mark.parametrize(
    "output_names",
    [
        ["yaw", "pitch", "roll"],
        ["yaw_cos", "yaw_sin", "yaw", "pitch"],
        [*QUATERNION, LOG_ERROR],
    ],
    ids=["angles", "missing-roll", "quaternion"],
)
def test_exported_trained_model_matches_python_in_two_runtimes(tmp_path, output_names):
    create_fitted_model(output_names).save(tmp_path / "my.headwise")
    parity = headwise.export_onnx(tmp_path / "my.headwise", tmp_path / "my.onnx")
    assert parity.box_count == 32
    assert_matches_python(run_graph(tmp_path / "my.onnx"), tmp_path / "my.headwise")
    assert_matches_python(run_in_opencv(tmp_path / "my.onnx"), tmp_path / "my.headwise")


def test_exported_model_falls_back_as_python_does_and_holds_no_faces(command, tmp_path):
    labels = write_labels(write_images(tmp_path), ROLLS[:20] / 2)
    headwise.train(labels, "network").model.save("my.headwise")
    assert "feature vectors" not in command("export", "my.headwise", "-o", "my.onnx").err
    assert_matches_python(run_graph(tmp_path / "my.onnx"), "my.headwise")
    assert_matches_python(run_in_opencv(tmp_path / "my.onnx"), "my.headwise")

    boxes = np.float32([[122, 82, 76, 76]])
    for roll in (0, -40, 90):
        image = to_grey(paste_face(create_background(), (160, 120), 80, roll))
        angles, uncertainty = run_graph(tmp_path / "my.onnx", boxes, image)
        expected = headwise.Estimator("my.headwise").estimate(image, boxes)
        assert geodesic_degrees(angles, expected.angles) < 0.3
        assert uncertainty == pytest.approx(expected.uncertainty, abs=0.3)


def test_released_model_is_exported_with_warning_about_its_faces(command, tmp_path):
    model_path = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "network.headwise"
    result = command("export", model_path, "-o", "released.onnx")
    assert "released.onnx: The model contains feature vectors of the training faces" in result.err
    assert_matches_python(run_graph(tmp_path / "released.onnx"), model_path)
    assert_matches_python(run_in_opencv(tmp_path / "released.onnx"), model_path)


def test_descriptor_model_is_rejected_with_the_method_that_exports(command, tmp_path):
    result = command("export", "cwgdd", "-o", "model.onnx")
    assert result.status == 2
    assert "CWGDD descriptor" in result.err
    assert "--method network" in result.err
    assert not list(tmp_path.iterdir())


def test_graph_that_fails_the_parity_check_is_not_written(tmp_path, monkeypatch):
    predict = graph.predict_network

    def predict_with_bias(*arguments):
        poses = predict(*arguments)
        return poses._replace(angles=poses.angles + np.array([0.4, 0, 0]))

    monkeypatch.setattr(graph, "predict_network", predict_with_bias)
    with pytest.raises(headwise.ModelError, match=r"differs from Python by 0\.[3-7]"):
        headwise.export_onnx("default", tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_existing_file_is_replaced_only_with_overwrite(command, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("earlier")
    assert command("export", "default", "-o", path).status == 2
    assert command("export", "default", "-o", "model.csv").status == 2
    assert path.read_text() == "earlier"
    assert command("export", "default", "-o", path, "--overwrite").status == 0
    assert [tensor.name for tensor in onnx.load(path).graph.input] == ["image", "boxes"]


def test_missing_onnx_package_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, graph.__name__)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(headwise.UsageError, match=r"needs onnx: pip install onnx"):
        headwise.export_onnx("default", tmp_path / "model.onnx")


def test_exported_network_matches_python_on_rolled_heads(command, tmp_path, estimator):
    assert command("export", "default", "-o", "model.onnx").status == 0
    session = open_session(tmp_path / "model.onnx", 1)
    boxes = np.array([[122, 82, 76, 76]], np.float32)
    for roll in (-90, 62, 66, 90, 180):
        image = paste_face(create_background(), (160, 120), 80, roll)[..., 1].copy()
        angles, _ = session.run(None, {"image": image, "boxes": boxes})
        assert geodesic_degrees(angles, estimator.estimate(image, boxes).angles)[0] < 0.3
