"""The CWGDD paper's online experiment (section 4.5), which runs the complete tracking system."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.datasets import LabelledHeads
from headwise.descriptors import COG, CWGDD, Descriptor
from headwise.estimator import Estimator
from headwise.experiments.papers.block_weights import BlockWeights
from headwise.experiments.papers.classifiers import FeatureMatrix
from headwise.experiments.papers.clips import SceneSpec, degrade_crops, generate_clip
from headwise.experiments.papers.context import ExperimentContext
from headwise.experiments.papers.crops import INNER_FACE_CROP
from headwise.experiments.papers.folds import AXES, Fold
from headwise.experiments.papers.published import WEIGHTED_CWGDD, get_online_results
from headwise.experiments.papers.results import ResultRow, Score, compute_score
from headwise.geometry import BoxTransform, Poses, compute_iou, crop_faces
from headwise.geometry.boxes import compute_intersection_areas
from headwise.geometry.crops import Image
from headwise.geometry.directions import classify_direction
from headwise.learning import make_svr, weigh_blocks
from headwise.tracking import Tracker

ONLINE_GRID = 6
_DEFAULT_SYSTEM = "headwise's defaults"
# Substitutes for the paper's corridor and outdoor videos, by table number.
_SCENES = {
    "9": SceneSpec(face_height=52, illumination_amplitude=0.5),
    "10": SceneSpec(face_height=40, illumination_amplitude=0.0),
}
_AUGMENTATION_COUNT = 2
_MIN_HEAD_IOU = 0.2
_MIN_BODY_COVERAGE = 0.5
# The SVR's measurement noise, for the Kalman filter on the angles.
_MEASUREMENT_STD_DEGREES = 5.0


class TrackingResult(NamedTuple):
    """A tracker's output on a set of clips."""

    frame_count: int
    body_count: float
    """Frames in which a tracked upper body covers the face; NaN if bodies are not tracked."""
    predicted_angles: NDArray[np.float64]
    """Shape (n, 3), for the n frames in which the head was reported."""
    true_angles: NDArray[np.float64]

    def score_axis(self, axis: str) -> Score:
        """Compute the accuracy over three direction classes, and the error in degrees."""
        if not len(self.predicted_angles):
            return Score(math.nan, math.nan)
        column = AXES.index(axis)
        predicted, true = self.predicted_angles[:, column], self.true_angles[:, column]
        direction_score = compute_score(classify_direction(predicted), classify_direction(true))
        return Score(direction_score.accuracy, compute_score(predicted, true).maae)


class _SVRPoseModel(NamedTuple):
    """The paper's online pose model: a block-weighted descriptor and one SVR per axis."""

    descriptor: Descriptor
    weights: BlockWeights
    regressors: dict[str, Any]
    box_style: BoxTransform = BoxTransform()

    def predict(self, image: Image, xywh: NDArray[np.float64]) -> Poses:
        features = self.descriptor.transform(crop_faces(image, xywh, INNER_FACE_CROP))
        angles = np.zeros((len(xywh), 3))
        for axis, regressor in self.regressors.items():
            weighted_features = weigh_blocks(features, self.weights[axis])
            angles[:, AXES.index(axis)] = regressor.predict(weighted_features)
        measurement_std = np.full(len(xywh), _MEASUREMENT_STD_DEGREES)
        return Poses(angles, measurement_std, measurement_std)


def run_online_experiment(
    context: ExperimentContext, weights_by_fold: list[BlockWeights]
) -> list[ResultRow]:
    """Compute Tables 9 and 10, given each fold's block weights for `ONLINE_GRID`."""
    heads, box_transform = context.crops.heads, context.crops.box_transform
    folds = [_limit_test_subjects(fold, context.budget.clips_per_fold) for fold in context.folds]
    unit_weights = [{axis: np.ones(1) for axis in context.axes}] * len(folds)
    # Train on refined boxes: the labels' boxes may shift with the pose, unlike a detector's.
    crops = degrade_crops(np.tile(context.crops.inner_face, (_AUGMENTATION_COUNT, 1, 1)))
    cog, cwgdd = COG(), CWGDD(grid=ONLINE_GRID)
    evaluate_svr = partial(_evaluate_svr_system, heads, box_transform)
    tasks = {
        "COG": partial(evaluate_svr, cog, cog.transform(crops), unit_weights),
        WEIGHTED_CWGDD: partial(evaluate_svr, cwgdd, cwgdd.transform(crops), weights_by_fold),
        _DEFAULT_SYSTEM: partial(_evaluate_default_system, heads, box_transform),
    }
    results = context.runner.run_tasks("Tracking in synthetic clips", tasks, folds)
    return [
        _create_row(table, axis, method, [by_table[table] for by_table in fold_results])
        for table in _SCENES
        for method, fold_results in results.items()
        for axis in context.axes
    ]


def track_clips(
    estimator: Estimator, heads: LabelledHeads, box_transform: BoxTransform, scene: SceneSpec
) -> TrackingResult:
    """Generate one clip per subject in `heads`, and run a tracker on it."""
    tracker = Tracker(estimator)
    tracks_bodies = tracker.search.body_boxes is not None
    frame_count = body_count = 0
    predicted_angles, true_angles = [], []
    for seed, subject in enumerate(np.unique(heads.subject)):
        tracker.reset()
        for frame in generate_clip(heads[heads.subject == subject], box_transform, scene, seed):
            tracked_heads = tracker.update(frame.image, frame.time_s)
            frame_count += 1
            face_box = frame.xywh[None]
            if tracker.search.body_boxes is not None:
                coverage = (
                    compute_intersection_areas(face_box, tracker.search.body_boxes)
                    / frame.xywh[2:].prod()
                )
                body_count += bool((coverage > _MIN_BODY_COVERAGE).any())
            overlaps = compute_iou(face_box, tracked_heads.xywh)[0]
            if overlaps.max(initial=0) > _MIN_HEAD_IOU:
                predicted_angles.append(tracked_heads.angles[overlaps.argmax()])
                true_angles.append(frame.angles)
    return TrackingResult(
        frame_count,
        body_count if tracks_bodies else math.nan,
        np.reshape(predicted_angles, (-1, 3)),
        np.reshape(true_angles, (-1, 3)),
    )


def _limit_test_subjects(fold: Fold, max_subject_count: int) -> Fold:
    test_subjects = fold.subjects[fold.test]
    is_kept = np.isin(test_subjects, np.unique(test_subjects)[:max_subject_count])
    return fold._replace(test=fold.test[is_kept])


def _evaluate_svr_system(
    heads: LabelledHeads,
    box_transform: BoxTransform,
    descriptor: Descriptor,
    augmented_features: FeatureMatrix,
    weights_by_fold: list[BlockWeights],
    fold: Fold,
) -> dict[str, TrackingResult]:
    weights = weights_by_fold[fold.number]
    augmentations = np.split(augmented_features, _AUGMENTATION_COUNT)
    train_features = np.concatenate([features[fold.train] for features in augmentations])
    train_angles = np.tile(heads.angles[fold.train], (_AUGMENTATION_COUNT, 1))
    regressors = {}
    for axis, axis_weights in weights.items():
        weighted_features = weigh_blocks(train_features, axis_weights)
        regressors[axis] = make_svr().fit(weighted_features, train_angles[:, AXES.index(axis)])
    model: Any = _SVRPoseModel(descriptor, weights, regressors)
    return _track_scenes(Estimator(model, "viola-jones"), heads[fold.test], box_transform)


def _evaluate_default_system(
    heads: LabelledHeads, box_transform: BoxTransform, fold: Fold
) -> dict[str, TrackingResult]:
    return _track_scenes(Estimator(), heads[fold.test], box_transform)


def _track_scenes(
    estimator: Estimator, heads: LabelledHeads, box_transform: BoxTransform
) -> dict[str, TrackingResult]:
    return {
        table: track_clips(estimator, heads, box_transform, scene)
        for table, scene in _SCENES.items()
    }


def _create_row(table: str, axis: str, method: str, results: list[TrackingResult]) -> ResultRow:
    published_scores, published_counts = get_online_results(table, axis, method)
    counts = {
        "frames": sum(result.frame_count for result in results),
        "bodies": sum(result.body_count for result in results),
        "heads": sum(len(result.predicted_angles) for result in results),
    }
    classifier = "network" if method == _DEFAULT_SYSTEM else "SVR"
    scores = [result.score_axis(axis) for result in results]
    details = counts | published_counts
    return ResultRow(table, axis, method, classifier, scores, published_scores, details)
