"""The entry point of training: validate the methods, select one, and fit it to all labels."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from headwise.checks import check_choice
from headwise.datasets import LabelledHeads
from headwise.datasets.table import load_labels
from headwise.detection import DetectorChoice
from headwise.errors import InputError
from headwise.estimator import Estimator
from headwise.evaluation.label_checks import diagnose_labels
from headwise.evaluation.matching import DetectionCache, fit_box_transform, match_detections
from headwise.evaluation.metrics import Errors, compute_errors
from headwise.geometry import ANGLE_NAMES
from headwise.models.features import NetworkFeatures
from headwise.models.fitted import FittedModel
from headwise.progress import ProgressCallback, ignore_progress
from headwise.training.cross_validation import CrossValidator
from headwise.training.methods import METHODS, PAPER_METHODS, RIDGE_METHODS, create_learner
from headwise.training.samples import TrainingSamples, extract_samples

MIN_LABEL_COUNT = 20

_DEFAULT_MIN_FACE = 16
_FOLD_COUNT = 5
_MAX_BOXES_PER_HEAD = 4
# The papers' methods are slow, so they get fewer folds and one mirrored box for each head.
_PAPER_METHOD_FOLD_COUNT = 3


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A trained model and the cross-validation errors of the methods that were tried.

    Attributes
    ----------
    model : FittedModel
        Pass it to `Estimator`, or write it with `model.save(path)`.
    method : str
        The method that `model` uses.
    held_out : dict of str to Errors
        Each method's errors on subjects that it was not trained on.
    default : Errors
        The default model's errors on the same heads.
    subject_count, fold_count : int
    notes : list of str
        Messages about excluded labels and suspected labelling mistakes.
    """

    model: FittedModel
    method: str
    held_out: dict[str, Errors]
    default: Errors
    subject_count: int
    fold_count: int
    notes: list[str]


def train(
    data: str | os.PathLike[str] | LabelledHeads,
    method: str = "auto",
    detector: DetectorChoice = "default",
    threads: int = 1,
    *,
    min_face: float | None = None,
    min_score: float | None = None,
    rotate: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> TrainingResult:
    """Train a pose model on labelled heads, and measure its error by cross-validation.

    Parameters
    ----------
    data : path-like or LabelledHeads
        A table of labels, the directory of a known database, or loaded labels.
    method : {"auto", "network", "lbif", "cwgdd", "combined", "cwgdd-svr", "slbif-nc"}
        "auto" selects whichever of the next four has the lowest validation error.
    detector, threads, min_face, min_score
        As for `Estimator`.
    rotate : {0, 90, 180, 270}
        The clockwise rotation to apply to each image. The labels refer to the rotated image, and
        the model expects images that are rotated in the same way.
    progress : callable, optional
        Called with a stage's name, its completed step count and its total step count.

    Returns
    -------
    TrainingResult
        Outside the range of the labelled poses, its model falls back to the default one. With the
        last two methods, the model holds feature vectors of training faces: personal data.

    Raises
    ------
    InputError
        If a parameter or the labels are invalid, or fewer than 20 heads are usable.
    MediaError
        If an image cannot be read.
    ModelError
        If the detector cannot be loaded.
    """
    check_choice("method", method, ("auto", *METHODS))
    heads = load_labels(data)
    _check_label_count(heads.name, heads.angles, "labelled")
    min_face = _compute_min_face(heads) if min_face is None else min_face
    estimator = Estimator("default", detector, threads, min_face=min_face, min_score=min_score)
    candidates = list(RIDGE_METHODS) if method in ("auto", "combined") else [method]
    is_paper_method = method in PAPER_METHODS

    with estimator.thread_limit, threadpool_limits(threads):
        progress("Comparing labelled and detected boxes", 0, None)
        cache: DetectionCache = {}
        box_transform = fit_box_transform(heads, estimator, rotate, cache)
        network_features = NetworkFeatures(box_transform.invert(), threads=threads)
        learners = {name: create_learner(name, box_transform, threads) for name in candidates}
        samples = extract_samples(
            heads,
            match_detections(heads, estimator, rotate, cache),
            box_transform,
            [learner.feature_spec for learner in learners.values()],
            estimator=estimator,
            network=network_features.network,
            max_boxes_per_head=1 if is_paper_method else _MAX_BOXES_PER_HEAD,
            progress=progress,
        )
        _check_label_count(heads.name, samples.angles[samples.is_original], "found and labelled")

        subjects = heads.subject[samples.label_indices]
        fold_count = _PAPER_METHOD_FOLD_COUNT if is_paper_method else _FOLD_COUNT
        validator = CrossValidator(samples, subjects, learners, fold_count, progress)
        held_out = validator.validate_methods(tune_mirroring=not is_paper_method)
        if method == "auto":
            method = min(held_out, key=lambda name: held_out[name].mean_mae)
        components = candidates if method == "combined" else [method]
        branches = validator.fit_final_branches(components)

    labels, default_angles = samples.angles[samples.is_original], samples.default_poses.angles
    features = [learners[name].feature_spec.extractor for name in components]
    model = FittedModel(
        features=features if "network" in components else [*features, network_features],
        branches=branches,
        box_style=box_transform,
        error=held_out[method].geodesic or 0,
        training={
            "data": heads.name,
            "heads": len(labels),
            "method": method,
            "held_out_mae": held_out[method].mae,
        },
        threads=threads,
        pose_range=validator.pose_ranges[method],
    )
    return TrainingResult(
        model=model,
        method=method,
        held_out=held_out,
        default=compute_errors(default_angles, labels),
        subject_count=len(np.unique(subjects)),
        fold_count=len(validator.folds),
        notes=_create_notes(heads, samples, validator) + diagnose_labels(default_angles, labels),
    )


def _compute_min_face(heads: LabelledHeads) -> float | None:
    """Return a `min_face` that spares the search for faces far smaller than the labelled ones."""
    # Half the height allows for labels that enclose the whole head. It is NaN if a box is missing.
    min_face = float(np.quantile(heads.xywh[:, 3], 0.01)) / 2
    return min_face if min_face > _DEFAULT_MIN_FACE else None


def _check_label_count(dataset_name: str, angles: NDArray[np.float64], condition: str) -> None:
    prefix = f"{dataset_name}: too few labels to train"
    if len(angles) < MIN_LABEL_COUNT:
        raise InputError(
            f"{prefix}: {len(angles)} heads are {condition}, and {MIN_LABEL_COUNT} are required"
        )
    for name, count in zip(ANGLE_NAMES, np.isfinite(angles).sum(axis=0), strict=True):
        if 0 < count < MIN_LABEL_COUNT:
            raise InputError(
                f"{prefix}: {count} heads have a {name}; label at least {MIN_LABEL_COUNT} or none"
            )


def _create_notes(
    heads: LabelledHeads, samples: TrainingSamples, validator: CrossValidator
) -> list[str]:
    notes = []
    if heads.skipped:
        notes.append(f"{heads.skipped} rows with no angle were skipped.")
    if excluded_count := len(heads) - int(samples.is_original.sum()):
        notes.append(
            f"{excluded_count} labels were excluded: they have no box, and no head was detected."
        )
    if fallback_count := samples.undetected_count - excluded_count:
        notes.append(
            f"The detector missed {fallback_count} heads, so their labelled boxes were used."
        )
    if validator.has_one_subject:
        notes.append("The labels show one subject, so the errors do not apply to other people.")
    if not validator.uses_mirroring:
        notes.append(
            "Mirrored samples increased the validation error and were not used. This is expected "
            "if the labels' zero pose does not face the camera."
        )
    ranges = [
        f"{name} {np.nanmin(labels):.0f} to {np.nanmax(labels):.0f}"
        for name, labels in zip(ANGLE_NAMES, samples.angles[samples.is_original].T, strict=True)
        if np.isfinite(labels).any()
    ]
    notes.append(
        f"The errors apply to the labelled range ({', '.join(ranges)} degrees). Outside it, the "
        "model falls back to the default model, with a larger uncertainty."
    )
    return notes
