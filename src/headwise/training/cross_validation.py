"""Subject-disjoint cross-validation of the training methods."""

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from headwise.evaluation.metrics import Errors, compute_errors, compute_residuals
from headwise.geometry import ANGLE_NAMES
from headwise.models.fitted import Branch, run_branches
from headwise.models.layers import Dense, Rows
from headwise.models.pose_range import PoseRange
from headwise.progress import ProgressCallback
from headwise.training.blending import blend_branches, fit_blend_weights
from headwise.training.methods import Learner
from headwise.training.range_fitting import tune_pose_range
from headwise.training.ridge import merge_layers
from headwise.training.samples import TrainingSamples
from headwise.training.targets import find_circular_angles

# Mirroring nearly always helps, so it is kept unless it raises the error by more than this factor.
_MIRRORING_TOLERANCE = 1.03
_CHUNK_SIZE = 2048


class CrossValidator:
    """Validates several learners on the same samples, and then fits them to all samples.

    Parameters
    ----------
    samples : TrainingSamples
        With one feature matrix for each learner, in order.
    subjects : ndarray
        Each sample's subject.
    learners : dict of str to Learner
    max_fold_count : int
        Fewer folds are used if there are fewer subjects.
    progress : callable

    Attributes
    ----------
    folds : list of (ndarray, ndarray)
        The training and validation indices of each fold.
    has_one_subject : bool
    uses_mirroring : bool
        Whether the mirrored samples are trained on.
    pose_ranges : dict of str to PoseRange
        The range in which each validated method applies.
    """

    def __init__(
        self,
        samples: TrainingSamples,
        subjects: NDArray[np.int64],
        learners: dict[str, Learner],
        max_fold_count: int,
        progress: ProgressCallback,
    ) -> None:
        self._samples = samples
        self._learners = learners
        self._progress = progress
        self._features: dict[str, Rows] = dict(zip(learners, samples.features, strict=True))
        self._reductions: dict[str, Dense] = {}
        for method, learner in learners.items():
            if learner.fit_reduction:
                self._reduce_features(method, learner.fit_reduction(self._features[method]))
        self.pose_ranges: dict[str, PoseRange] = {}
        self._circular_angles = find_circular_angles(samples.angles)
        self._residuals: dict[str, NDArray[np.float64]] = {}
        self.uses_mirroring = True

        self.has_one_subject = len(np.unique(subjects)) == 1
        self._groups = subjects
        if self.has_one_subject:
            # Adjacent video frames are correlated, so split the labels into contiguous blocks.
            label_ranks = np.unique(samples.label_indices, return_inverse=True)[1]
            self._groups = label_ranks * max_fold_count // (label_ranks.max() + 1)
        splitter = GroupKFold(min(max_fold_count, len(np.unique(self._groups))))
        self.folds = list(splitter.split(subjects, groups=self._groups))

    def validate_methods(self, tune_mirroring: bool) -> dict[str, Errors]:
        """Return each learner's validation errors and, if there are several, their blend's.

        With `tune_mirroring`, the first learner also decides `uses_mirroring` for all of them.
        """
        first_method, *other_methods = self._learners
        self._residuals[first_method] = self._compute_validation_residuals(first_method)
        if tune_mirroring:
            self._tune_mirroring(first_method)
        for method in other_methods:
            self._residuals[method] = self._compute_validation_residuals(method)

        residuals = dict(self._residuals)
        if other_methods:
            residuals["combined"] = self._compute_blended_residuals()
        samples, errors = self._samples, {}
        original_indices = np.flatnonzero(samples.is_original)
        train_masks = [np.isin(original_indices, train_indices) for train_indices, _ in self.folds]
        for method, method_residuals in residuals.items():
            estimated = (samples.angles + method_residuals)[original_indices]
            self.pose_ranges[method], errors[method] = tune_pose_range(
                samples, estimated, train_masks, is_mirrored=self.uses_mirroring
            )
        return errors

    def fit_final_branches(self, methods: list[str]) -> list[Branch]:
        """Fit `methods` to all samples and blend them. Call `validate_methods` first."""
        self._progress("Fitting the model", 0, None)
        all_indices = np.arange(len(self._groups))
        branches: dict[str, list[Branch]] = {}
        for method in methods:
            projection = self._learners[method].feature_spec.projection
            branches[method] = []
            for branch in self._fit_method(method, all_indices):
                first_layer, *other_layers = branch.layers
                # The principal axes of a small dataset span its faces, so they are never stored.
                if method in self._reductions:
                    assert isinstance(first_layer, Dense)
                    first_layer = merge_layers(self._reductions[method], first_layer)
                layers = [*projection, first_layer, *other_layers]
                branches[method].append(branch._replace(layers=layers))
        residuals = {method: self._residuals[method] for method in methods}
        return blend_branches(fit_blend_weights(residuals, self._circular_angles), branches)

    def _reduce_features(self, method: str, reduction: Dense) -> None:
        features = self._features[method]
        chunks = np.split(features, range(_CHUNK_SIZE, len(features), _CHUNK_SIZE))
        self._features[method] = np.vstack([reduction(rows.astype(np.float32)) for rows in chunks])
        self._reductions[method] = reduction

    def _tune_mirroring(self, method: str) -> None:
        """Disable mirroring if it hurts, as it does when the labels' zero is not frontal."""
        mirrored_error = self._summarize_residuals(self._residuals[method]).mean_mae
        self.uses_mirroring = False
        unmirrored_residuals = self._compute_validation_residuals(method)
        unmirrored_error = self._summarize_residuals(unmirrored_residuals).mean_mae
        self.uses_mirroring = mirrored_error <= _MIRRORING_TOLERANCE * unmirrored_error
        if not self.uses_mirroring:
            self._residuals[method] = unmirrored_residuals

    def _compute_validation_residuals(self, method: str) -> NDArray[np.float64]:
        """Return the out-of-fold residuals of the original samples, and NaN for the others."""
        estimated = np.full_like(self._samples.angles, np.nan)
        for fold_index, (train_indices, validation_indices) in enumerate(self.folds):
            self._progress(f"Validating {method}", fold_index, len(self.folds))
            original_indices = validation_indices[self._samples.is_original[validation_indices]]
            features = self._features[method][original_indices].astype(np.float32)
            branches = self._fit_method(method, train_indices)
            for name, column in run_branches(branches, [features]).items():
                estimated[original_indices, ANGLE_NAMES.index(name)] = column
        return compute_residuals(estimated, self._samples.angles)

    def _compute_blended_residuals(self) -> NDArray[np.float64]:
        """Blend each fold's residuals with weights that are fitted on the other folds."""
        blended = np.zeros_like(self._samples.angles)
        for train_indices, validation_indices in self.folds:
            train_residuals = {
                method: residuals[train_indices] for method, residuals in self._residuals.items()
            }
            weights = fit_blend_weights(train_residuals, self._circular_angles)
            for method, residuals in self._residuals.items():
                blended[validation_indices] += weights[method] * residuals[validation_indices]
        return blended

    def _fit_method(self, method: str, train_indices: NDArray[np.intp]) -> list[Branch]:
        if not self.uses_mirroring:
            train_indices = train_indices[~self._samples.is_mirrored[train_indices]]
        fit = self._learners[method].fit
        return fit(self._features[method], train_indices, self._samples.angles, self._groups)

    def _summarize_residuals(self, residuals: NDArray[np.float64]) -> Errors:
        labels = self._samples.angles[self._samples.is_original]
        return compute_errors(labels + residuals[self._samples.is_original], labels)
