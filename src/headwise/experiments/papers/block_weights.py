"""The genetic search for CWGDD's block weights (the paper's "BIF-GA") on one fold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headwise.experiments.papers.classifiers import FeatureMatrix, score_cwgdd_classifiers
from headwise.experiments.papers.context import SearchBudget
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.published import WEIGHTED_CWGDD
from headwise.experiments.papers.results import FoldScores
from headwise.learning import GeneticBlockWeights, shrink_weights, weigh_blocks

DEFAULT_GRID = 4
# Two regularised variants, which are not in the paper.
SHRUNK_CWGDD = f"{WEIGHTED_CWGDD} shrunk"
MIRRORED_CWGDD = f"{WEIGHTED_CWGDD} mirrored"
# Tuned on the Pointing'04 images that lie between the paper's pan angles.
SHRINKAGE = 0.75

type BlockWeights = dict[str, NDArray[np.float64]]
"""One weight per block, by axis."""


class WeightSearchResult(NamedTuple):
    """One fold's block weights, and the scores of the methods that use them, by method name."""

    weights: BlockWeights
    scores: dict[str, FoldScores]


def evaluate_block_weights(
    features: FeatureMatrix, grid: int, budget: SearchBudget, fold: Fold
) -> WeightSearchResult:
    """Search for block weights and score them.

    With `DEFAULT_GRID` the two regularised variants are scored too, so `features` must hold all
    samples followed by their mirror images.
    """
    unmirrored = features[: fold.sample_count]
    weights = search_block_weights(unmirrored, fold, grid * grid, budget)
    scores = _score_weighted_features(unmirrored, fold, weights, budget)
    if grid != DEFAULT_GRID:
        return WeightSearchResult(weights, {f"{WEIGHTED_CWGDD} {grid}x{grid}": scores})

    shrunk_weights = {axis: shrink_weights(values, SHRINKAGE) for axis, values in weights.items()}
    mirrored_fold = fold.add_mirrored_samples()
    scores_by_method = {
        WEIGHTED_CWGDD: scores,
        SHRUNK_CWGDD: _score_weighted_features(unmirrored, fold, shrunk_weights, budget),
        MIRRORED_CWGDD: _score_weighted_features(features, mirrored_fold, weights, budget),
    }
    return WeightSearchResult(weights, scores_by_method)


def search_block_weights(
    features: FeatureMatrix, fold: Fold, block_count: int, budget: SearchBudget
) -> BlockWeights:
    """Run the genetic algorithm for each axis, on the fold's training set only."""
    search = GeneticBlockWeights(
        block_count,
        population=budget.population_size,
        generations=budget.generation_count,
        random_state=0,
    )
    train_features, train_subjects = features[fold.train], fold.subjects[fold.train]
    return {
        axis: search.fit(train_features, labels[fold.train], train_subjects).weights_
        for axis, labels in fold.labels.items()
    }


def _score_weighted_features(
    features: FeatureMatrix, fold: Fold, weights: BlockWeights, budget: SearchBudget
) -> FoldScores:
    scores: FoldScores = {}
    for axis, axis_weights in weights.items():
        weighted_features = weigh_blocks(features, axis_weights)
        scores |= score_cwgdd_classifiers(weighted_features, fold.select_axis(axis), budget)
    return scores
