import numpy as np
import pytest
import supervision
from synthetic_images import FACE, load_portrait

import headwise
from headwise.geometry import compute_iou

CORNERS = np.array([[*FACE[:2], *FACE[:2] + FACE[2:]]])


@pytest.mark.parametrize(
    ("result", "expected_score"),
    [
        ([FACE], 1),
        (FACE, 1),
        ([[*FACE, 0.75]], 0.75),
        (([FACE], [0.75]), 0.75),
        (supervision.Detections(CORNERS, confidence=np.array([0.75])), 0.75),
        (supervision.Detections(CORNERS), 1),
    ],
)
def test_function_can_be_the_detector(estimator, result, expected_score):
    heads = headwise.Estimator(detector=lambda image: result).estimate(load_portrait())
    np.testing.assert_allclose(heads.angles, estimator.estimate(load_portrait(), FACE).angles)
    assert heads.score.tolist() == [expected_score]


@pytest.mark.parametrize("result", [None, [], (), ([], []), supervision.Detections.empty()])
def test_function_may_find_nothing(result):
    assert len(headwise.Estimator(detector=lambda image: result).estimate(load_portrait())) == 0


@pytest.mark.parametrize("result", [[[1, 2]], ([FACE], [0.5, 0.6]), "face"])
def test_invalid_function_result_is_rejected(result):
    with pytest.raises(headwise.InputError, match="detector function returned invalid boxes"):
        headwise.Estimator(detector=lambda image: result).estimate(load_portrait())


@pytest.mark.parametrize(
    "result",
    [
        [[0, 0, 50, 50, 0.3], [512, 10, 0, 40, 0.9], [*FACE, 0.8]],
        ([[0, 0, 50, 50], [10, 600, 40, 0], FACE], [0.3, 0.9, 0.8]),
        supervision.Detections(
            np.array([[0, 0, 50, 50], [512, 10, 512, 50], *CORNERS]),
            confidence=np.array([0.3, 0.9, 0.8]),
        ),
    ],
)
def test_functions_boxes_are_sorted_by_score_without_empty_ones(result):
    estimator = headwise.Estimator(detector=lambda image: result)
    heads = estimator.estimate(load_portrait())
    assert heads.score.tolist() == [0.8, 0.3]
    assert heads.xywh[0].tolist() == FACE.tolist()
    tracker = headwise.Tracker(estimator)
    for frame_index in range(5):
        heads = tracker.update(load_portrait(), frame_index / 25)
    assert compute_iou(heads.xywh, FACE[None]).max() > 0.9


def test_min_score_and_min_face_filter_the_functions_boxes():
    rows = [[0, 0, 50, 50, 0.3], [0, 0, 50, 50, 0.4], [0, 0, 20, 20, 0.9]]
    estimator = headwise.Estimator(detector=lambda image: rows, min_score=0.4, min_face=50)
    assert estimator.estimate(load_portrait()).score.tolist() == [0.4]


def test_yunet_can_be_the_detector(shared_data, capfd):
    path = shared_data.parent / "peers" / "yunet_s_640_640.onnx"
    heads = headwise.Estimator(detector=path).estimate(load_portrait())
    assert compute_iou(heads.xywh, FACE[None]) > 0.7
    assert len(headwise.Estimator(detector=path, min_score=0.999).estimate(load_portrait())) == 0
    assert capfd.readouterr().err == ""
