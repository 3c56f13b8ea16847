import subprocess
import sys

import cv2
import numpy as np
import pytest
import supervision
from PIL import ExifTags, Image
from synthetic_images import (
    FACE,
    create_background,
    create_walking_frames,
    load_portrait,
    paste_face,
)

import headwise
from headwise.geometry import (
    BoxTransform,
    Detections,
    Poses,
    compute_box_centres,
    compute_iou,
    geodesic_degrees,
    mirror_angles,
)

MODELS = ["default", "cwgdd", "lbif"]


def displace_nose(right, down):
    """Rotate the portrait's head in depth: each pixel moves in proportion to its relief."""
    rows, columns = np.indices(load_portrait().shape[:2], np.float32)
    x, y = (columns - 262) / 115, (rows - 215) / 150
    head = np.sqrt(np.clip(1 - x**2 - y**2, 0, None))
    nose = np.exp(-((columns - 265) ** 2 + (rows - 222) ** 2) / 30**2)
    relief = cv2.GaussianBlur(0.75 * head + 0.25 * nose, (0, 0), 8)
    return cv2.remap(
        load_portrait(), columns - right * relief, rows - down * relief, cv2.INTER_LINEAR
    )


class ConstantModel:
    """Reports one yaw, and records the boxes that it is given."""

    box_style = BoxTransform(width=0.5, height=0.5)

    def __init__(self, yaw):
        self.yaw, self.boxes = yaw, []

    def predict(self, image, xywh):
        self.boxes += xywh.tolist()
        ones = np.ones(len(xywh))
        return Poses(np.outer(ones, [self.yaw, 0, 0]), ones, ones)


@pytest.mark.accuracy
@pytest.mark.parametrize("detector", ["default", "viola-jones"])
def test_portrait_has_one_frontal_head(detector):
    heads = headwise.Estimator(detector=detector).estimate(load_portrait())
    assert len(heads) == 1
    assert compute_iou(heads.xywh, FACE[None]) > 0.6
    assert np.abs(heads.angles).max() < 15
    assert 0.5 < heads.score[0] <= 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (240, 320, 3)])
@pytest.mark.parametrize("detector", ["default", "viola-jones"])
def test_uniform_image_gives_an_empty_result(detector, shape):
    assert len(headwise.Estimator(detector=detector).estimate(np.full(shape, 90, np.uint8))) == 0


@pytest.mark.parametrize("model", MODELS)
def test_positive_angles_mean_nose_left_nose_up_and_clockwise(model):
    estimator = headwise.Estimator(model)
    left, right, up, down = (
        estimator.estimate(displace_nose(*shift), FACE)[0]
        for shift in [(-50, 0), (50, 0), (0, -50), (0, 50)]
    )
    assert left.yaw > right.yaw + 8
    assert up.pitch > down.pitch + 8
    clockwise, anticlockwise = (
        estimator.estimate(
            paste_face(create_background(), (160, 120), 120, roll), [110, 60, 100, 120]
        )[0]
        for roll in (20, -20)
    )
    assert clockwise.roll > 10 > -10 > anticlockwise.roll


@pytest.mark.accuracy
@pytest.mark.parametrize("model", MODELS)
def test_mirrored_image_gives_mirrored_angles(model):
    estimator, box = headwise.Estimator(model), [110, 60, 100, 120]
    image = paste_face(create_background(), (160, 120), 120, 20)
    expected = mirror_angles(estimator.estimate(image, box).angles)
    assert geodesic_degrees(estimator.estimate(image[:, ::-1], box).angles, expected) < 9


@pytest.mark.accuracy
@pytest.mark.parametrize("model", MODELS)
def test_signs_match_pointing04(model, shared_data):
    estimator = headwise.Estimator(model)
    for axis, name in [(0, "*+0+45.jpg"), (0, "*+0-45.jpg"), (1, "*+60+0.jpg"), (1, "*-60+0.jpg")]:
        paths = sorted((shared_data / "pointing04").glob(f"*/{name}"))[::3]
        images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
        heads = headwise.Heads.concatenate([estimator.estimate(x).largest() for x in images])
        assert np.median(heads.angles[:, axis]) * (-1 if "-" in name else 1) > 12


def test_given_boxes_yield_one_head_each_in_order(estimator):
    boxes = [[-40, -40, 60, 60], FACE, [5000, 5000, 10, 10]]
    heads = estimator.estimate(load_portrait(), boxes)
    np.testing.assert_array_equal(heads.xywh, boxes)
    single = estimator.estimate(load_portrait(), FACE)
    np.testing.assert_allclose(heads.angles[1], single.angles[0], atol=1e-3)
    assert heads.uncertainty[[0, 2]].min() > 2 * heads.uncertainty[1]
    assert len(estimator.estimate(load_portrait(), [])) == 0
    assert len(estimator.estimate(load_portrait(), [FACE] * 40)) == 40


def test_box_formats_and_supervision_detections_give_the_same_heads(estimator):
    expected = estimator.estimate(load_portrait(), FACE)
    xyxy = supervision.xywh_to_xyxy(FACE[None]).astype(np.float32)
    detections = supervision.Detections(xyxy, confidence=np.array([0.25]), class_id=np.array([0]))
    results = [
        estimator.estimate(load_portrait(), xyxy, box_format="xyxy"),
        estimator.estimate(load_portrait(), [*compute_box_centres(FACE), *FACE[2:]], "cxcywh"),
        estimator.estimate(load_portrait(), detections),
    ]
    for heads in results:
        np.testing.assert_array_equal(heads.xywh, expected.xywh)
        np.testing.assert_array_equal(heads.angles, expected.angles)
    assert results[-1].score.tolist() == [0.25]
    assert len(estimator.estimate(load_portrait(), supervision.Detections.empty())) == 0


def test_tracker_accepts_supervision_detections(estimator):
    detections = supervision.Detections(supervision.xywh_to_xyxy(FACE[None]))
    tracker = headwise.Tracker(estimator, smooth=False)
    expected = estimator.estimate(load_portrait(), FACE)
    for time_s in (0, 0.04):
        heads = tracker.update(load_portrait(), time_s, boxes=detections)
        assert heads.track_id.tolist() == [0]
        np.testing.assert_allclose(heads.angles, expected.angles)


def test_box_transform_applies_only_to_detected_boxes():
    model = ConstantModel(30)
    estimator = headwise.Estimator(model, lambda image: [0, 0, 40, 40])
    estimator.estimate(load_portrait())
    estimator.estimate(load_portrait(), [0, 0, 40, 40])
    assert model.boxes == [[10, 10, 20, 20], [0, 0, 40, 40]]


def test_poses_in_detections_are_reused_only_if_from_the_same_model(estimator):
    poses = ConstantModel(77).predict(load_portrait(), FACE[None])
    detections = Detections(FACE[None], np.ones(1), poses)
    assert estimator.estimate_poses(load_portrait(), detections) is poses
    other = headwise.Estimator(ConstantModel(30)).estimate_poses(load_portrait(), detections)
    assert other.angles.tolist() == [[30, 0, 0]]


def test_with_zero_leaves_the_original_unchanged():
    estimator = headwise.Estimator(ConstantModel(30))
    assert estimator.with_zero([20, 0, 0]).estimate(load_portrait(), FACE).yaw == pytest.approx(
        [10]
    )
    assert estimator.estimate(load_portrait(), FACE).yaw == pytest.approx([30])


def test_calibration_file_sets_the_optical_axis(tmp_path):
    path = tmp_path / "camera.yaml"
    path.write_text("width: 512\nheight: 600\nK: [200, 0, 99.5, 0, 200, 149.5, 0, 0, 1]")
    estimator = headwise.Estimator(ConstantModel(0), camera=path)
    heads = estimator.estimate(load_portrait(), [[100, 150, 40, 50], [300, 150, 40, 50]], "cxcywh")
    np.testing.assert_allclose(heads.angles, [[0, 0, 0], [45, 0, 0]], atol=1e-6)
    np.testing.assert_allclose(heads.position[:, 0] / heads.position[:, 2], [0, 1], atol=1e-6)


@pytest.mark.accuracy
def test_distance_is_independent_of_the_box_convention():
    estimator = headwise.Estimator(fov=60)
    whole_head, brow_to_chin = BoxTransform(0, -0.1, 1.3, 1.3), BoxTransform(0, 0.1, 0.8, 0.75)
    boxes = np.concatenate(
        [transform.apply(FACE[None]) for transform in (whole_head, brow_to_chin)]
    )
    (expected,) = estimator.estimate(load_portrait()).position[:, 2]
    np.testing.assert_allclose(
        estimator.estimate(load_portrait(), boxes).position[:, 2], expected, 0.1
    )


@pytest.mark.accuracy
def test_distance_of_a_seated_person_is_independent_of_pose(shared_data):
    estimator = headwise.Estimator(fov=40)

    def estimate_distances(pose):
        # The even-numbered subjects, on whom the size model was not fitted.
        paths = sorted((shared_data / "pointing04").glob(f"*[02468]/*[0-9][0-9]1??{pose}.jpg"))
        results = [estimator.estimate(cv2.imread(str(path), 0)).largest() for path in paths]
        return np.array([heads.position[0, 2] if len(heads) else np.nan for heads in results])

    frontal = estimate_distances("+0+0")
    for pose in ["+0+90", "-60+0", "-60-60", "+60+0", "+90+0"]:
        assert np.nanmedian(estimate_distances(pose) / frontal) == pytest.approx(1, abs=0.15), pose


@pytest.mark.accuracy
def test_uncertainty_grows_as_a_face_shrinks(estimator):
    large, tiny = (
        estimator.estimate(
            paste_face(create_background(), (160, 120), height),
            [160, 120, 0.82 * height, height],
            "cxcywh",
        )
        for height in (100, 12)
    )
    assert large.uncertainty[0] < tiny.uncertainty[0]


@pytest.mark.accuracy
def test_faces_of_every_size_are_detected(estimator):
    centres, image = (
        [(60, 60), (170, 70), (330, 110), (700, 400)],
        create_background(size=(1000, 800)),
    )
    for centre, height in zip(centres, [18, 30, 70, 300], strict=True):
        image = paste_face(image, centre, height)
    detected = compute_box_centres(estimator.estimate(image).xywh)
    np.testing.assert_allclose(detected[detected[:, 0].argsort()], centres, rtol=0.08)
    assert len(headwise.Estimator(min_face=60).estimate(image)) == 2


@pytest.mark.accuracy
def test_face_that_fills_the_image_is_detected(estimator):
    assert (
        len(estimator.estimate(cv2.resize(load_portrait()[100:345, 160:360], None, fx=5, fy=5)))
        == 1
    )


@pytest.mark.accuracy
@pytest.mark.parametrize(
    ("shape", "face_height", "min_count"), [((3024, 4032), 16, 8), ((6000, 8000), 32, 7)]
)
def test_small_faces_are_detected_in_large_photos(estimator, shape, face_height, min_count):
    image = np.full(shape, 128, np.uint8)
    tile = paste_face(create_background(), (160, 120), face_height)[..., 1]
    # At the smallest size, detection depends on where a face falls on the network's grid.
    corners = np.array([(401 * index, 2000 + 3 * index) for index in range(8)])
    for left, top in corners:
        image[top : top + 240, left : left + 320] = tile
    assert estimator.get_min_face(shape) == face_height
    centres = compute_box_centres(estimator.estimate(image).xywh)
    offsets = np.abs(centres[:, None] - corners - (160, 120)).max(axis=2).min(axis=1)
    assert len(centres) >= min_count
    assert offsets.max() <= face_height / 4


def test_min_face_sets_the_smallest_face_searched(estimator):
    assert estimator.get_min_face((12000, 16000)) == 64
    assert headwise.Estimator(min_face=20).get_min_face((12000, 16000)) == 20


def test_min_score_is_the_detectors_threshold():
    image = paste_face(create_background(), (160, 120), 40)
    score = headwise.Estimator(min_score=0).estimate(image).score[0]
    assert headwise.Estimator(min_score=score).estimate(image).score.tolist() == [score]
    assert len(headwise.Estimator(min_score=(score + 1) / 2).estimate(image)) == 0


def test_every_accepted_image_type_gives_the_same_angles(estimator):
    rgb = create_walking_frames()[0]
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    read_only = rgb.copy()
    read_only.flags.writeable = False
    rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    pillow_image = Image.fromarray(rgb)
    sideways = Image.fromarray(np.rot90(rgb))
    sideways.getexif()[ExifTags.Base.Orientation] = 6
    arrays = [grey, grey[..., None], rgba, rgba[..., :3], read_only, np.asfortranarray(rgb)]
    (expected,) = estimator.estimate(rgb).angles
    for image in [*arrays, pillow_image, pillow_image.convert("CMYK"), sideways]:
        np.testing.assert_allclose(estimator.estimate(image).angles, [expected], atol=1e-3)
    palette = pillow_image.quantize()
    np.testing.assert_array_equal(
        estimator.estimate(palette).angles, estimator.estimate(palette.convert("RGB")).angles
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "best"}, "best: no such model"),
        ({"detector": "best"}, "best: no such detector"),
        ({"detector": __file__}, "test_estimator.py: not a YuNet ONNX file"),
        ({"threads": 0}, "threads must be"),
        ({"min_face": 0}, "min_face must be"),
        ({"min_face": "16"}, "min_face must be"),
        ({"min_score": 50}, "min_score must be"),
        ({"camera": "absent.yaml"}, "absent.yaml: no such file"),
    ],
)
def test_invalid_setting_is_named(settings, message):
    with pytest.raises(headwise.HeadwiseError, match=message):
        headwise.Estimator(**settings)


def test_opencv_without_cascades_fails_only_viola_jones(monkeypatch):
    monkeypatch.delattr(cv2, "CascadeClassifier")
    assert len(headwise.Estimator().estimate(load_portrait())) == 1
    with pytest.raises(headwise.ModelError, match="pip install"):
        headwise.Estimator(detector="viola-jones")


def test_opencv_thread_count_is_limited_and_restored():
    original_count, counts_during_call = cv2.getNumThreads(), []
    estimator = headwise.Estimator(
        detector=lambda _: counts_during_call.append(cv2.getNumThreads())
    )
    cv2.setNumThreads(3)
    try:
        estimator.estimate(load_portrait())
        assert (counts_during_call, cv2.getNumThreads()) == ([1], 3)
    finally:
        cv2.setNumThreads(original_count)


def test_default_path_imports_no_heavy_library(photo, clip):
    script = f"""
import sys, headwise, headwise.cli
assert "numpy" not in sys.modules
assert len(list(headwise.estimate([{str(photo)!r}, {str(clip)!r}]))) == 21
assert not {{"numba", "sklearn", "matplotlib", "pandas", "onnx", "yaml"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
