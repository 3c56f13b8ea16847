import numpy as np
import pytest

from headwise.datasets import load_pointing04
from headwise.errors import InputError
from headwise.estimator import Estimator
from headwise.experiments.papers.clips import SceneSpec, generate_clip
from headwise.experiments.papers.crops import crop_box, extract_face_crops
from headwise.experiments.papers.database_specs import select_samples
from headwise.experiments.papers.online import track_clips
from headwise.experiments.papers.runner import FoldRunner
from headwise.geometry import BoxTransform, compute_iou


@pytest.fixture(scope="module")
def subject_heads(shared_data):
    heads = select_samples(load_pointing04(shared_data / "pointing04"))
    return heads[heads.subject == 3][:35]


def test_crop_box_outside_image_returns_at_least_one_pixel():
    image = np.arange(20, dtype=np.uint8).reshape(4, 5)
    assert crop_box(image, np.array([-2, 2, 4, 9])).tolist() == [[10, 11], [15, 16]]
    assert crop_box(image, np.array([50, -9, 4, 4])).tolist() == [[4]]


def test_clip_sweeps_yaw_range_and_boxes_match_face(synthetic_heads):
    heads = synthetic_heads[synthetic_heads.subject == 5]
    scene = SceneSpec(face_height=88, illumination_amplitude=0)
    frames = list(generate_clip(heads, BoxTransform(), scene, seed=0))
    assert {frames[0].angles[0], frames[-1].angles[0]} == {-30, 30}
    for frame in frames:
        rows, columns = np.nonzero(frame.image > 150)
        disc_box = [columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)]
        assert compute_iou(frame.xywh[None], np.array([disc_box], float))[0, 0] > 0.9


@pytest.mark.accuracy
def test_missing_boxes_are_detected_in_label_shape_or_counted(subject_heads, tmp_path):
    labelled_heads = subject_heads[abs(subject_heads.pitch) <= 30]
    heads = labelled_heads[np.arange(len(labelled_heads))]
    heads.xywh[::3] = np.nan
    heads.paths[0] = tmp_path / "blank.pgm"
    heads.paths[0].write_bytes(b"P5 64 64 255 " + bytes(64 * 64))

    crops = extract_face_crops(heads, FoldRunner())
    assert crops.missed_count == 1
    assert crops.detected_count == len(heads[::3]) - 1
    detected_boxes, labelled_boxes = crops.heads.xywh[2::3], labelled_heads.xywh[3::3]
    assert np.diag(compute_iou(detected_boxes, labelled_boxes)).min() > 0.2
    assert np.median(detected_boxes[:, 3] / labelled_boxes[:, 3]) == pytest.approx(1, abs=0.2)
    with pytest.raises(InputError, match="no head was detected"):
        extract_face_crops(heads[:1], FoldRunner())


@pytest.mark.accuracy
def test_default_tracker_classifies_pan_in_pointing04_clip(subject_heads):
    box_transform = extract_face_crops(subject_heads, FoldRunner()).box_transform
    scene = SceneSpec(face_height=52, illumination_amplitude=0)
    result = track_clips(Estimator(), subject_heads, box_transform, scene)
    assert len(result.predicted_angles) > result.frame_count / 2
    assert result.score_axis("pan").accuracy > 70
