"""Evaluation of a pose model on labelled heads."""

import os
from collections.abc import Iterator
from typing import Literal

import numpy as np

from headwise.checks import check_choice
from headwise.datasets import LabelledHeads, pictures_of
from headwise.datasets.table import load_labels
from headwise.detection import DetectorChoice
from headwise.errors import InputError
from headwise.estimator import Estimator
from headwise.evaluation.matching import LabelMatch, match_detections
from headwise.evaluation.result import Evaluation
from headwise.geometry import Detections
from headwise.models import ModelChoice
from headwise.progress import ProgressCallback, ignore_progress


def evaluate(
    data: str | os.PathLike[str] | LabelledHeads,
    model: ModelChoice = "default",
    detector: DetectorChoice = "default",
    threads: int = 1,
    *,
    boxes: Literal["detector", "labels"] = "detector",
    min_face: float | None = None,
    min_score: float | None = None,
    rotate: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Estimate the pose of each labelled head, and compare it with the label.

    Parameters
    ----------
    data : path-like or LabelledHeads
        A table of labels, the directory of a known database, or loaded labels.
    model, detector, threads, min_face, min_score
        As for `Estimator`.
    boxes : {"detector", "labels"}
        Whether to find the labelled heads with the detector, as in real use, or to run the model
        on the labels' own boxes.
    rotate : {0, 90, 180, 270}
        The clockwise rotation to apply to each image. The labels refer to the rotated image.
    progress : callable, optional
        Called with a stage's name, its completed step count and its total step count.

    Returns
    -------
    Evaluation
        The estimates, and their errors overall and by yaw, pitch and face size.

    Raises
    ------
    InputError
        If a parameter or the labels are invalid, or `boxes` is "labels" and a label has no box.
    MediaError
        If an image cannot be read.
    ModelError
        If the model or the detector cannot be loaded.
    """
    check_choice("boxes", boxes, ("detector", "labels"))
    heads = load_labels(data)
    estimator = Estimator(model, detector, threads, min_face=min_face, min_score=min_score)
    uses_detector = boxes == "detector"
    matches = (
        match_detections(heads, estimator, rotate)
        if uses_detector
        else _match_own_boxes(heads, rotate)
    )

    estimated = np.full((len(heads), 3), np.nan)
    uncertainty = np.full(len(heads), np.nan)
    xywh = np.full((len(heads), 4), np.nan)
    with estimator.thread_limit:
        for completed_count, (index, image, detection) in enumerate(matches):
            progress("Evaluating", completed_count, len(heads))
            if len(detection.xywh):
                if uses_detector:
                    poses = estimator.estimate_poses(image, detection)
                else:
                    poses = estimator.model.predict(image, detection.xywh)
                estimated[index], uncertainty[index] = poses.angles[0], poses.uncertainty[0]
                xywh[index] = detection.xywh[0]
    return Evaluation(heads, boxes, estimated, uncertainty, xywh, rotate)


def _match_own_boxes(heads: LabelledHeads, rotate: int) -> Iterator[LabelMatch]:
    if missing_count := int(np.isnan(heads.xywh[:, 0]).sum()):
        raise InputError(
            f"{heads.name}: {missing_count} labels have no box, so boxes must be 'detector'"
        )
    for index, image in pictures_of(heads, rotate=rotate):
        yield LabelMatch(index, image, Detections(heads.xywh[[index]], np.ones(1)))
