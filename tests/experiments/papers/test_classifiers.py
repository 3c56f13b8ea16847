import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from headwise.experiments.papers import classifiers
from headwise.experiments.papers.block_weights import search_block_weights
from headwise.experiments.papers.context import QUICK_BUDGET
from headwise.experiments.papers.folds import Fold
from headwise.experiments.papers.kernel_ridge_baselines import score_kernel_ridge
from headwise.experiments.papers.results import compute_score
from headwise.learning import PiecewiseLDA, make_cwgdd_classifiers, make_rbf_svm

PAN = 30 * (np.arange(240) % 3 - 1)
FOLD = Fold(0, np.arange(160), np.arange(160, 240), {"pan": PAN}, np.arange(240) // 20)
# The classes overlap, so that different classifiers get different scores.
FEATURES = np.random.default_rng(0).normal(size=(240, 128)) + PAN[:, None] / 200


def test_compute_score_returns_accuracy_and_mean_absolute_error():
    assert compute_score([0, 30, -60, 0], [0, 30, 30, 30]) == (50, 30)


def test_shared_pca_and_kernel_give_same_scores_as_separate_classifiers():
    separate_classifiers = make_cwgdd_classifiers()
    separate_classifiers["DF"].set_params(n_estimators=QUICK_BUDGET.tree_count)
    expected = {
        ("pan", name): classifiers.score_classifier(classifier, FEATURES, FOLD, "pan")
        for name, classifier in separate_classifiers.items()
    }
    assert classifiers.score_cwgdd_classifiers(FEATURES, FOLD, QUICK_BUDGET) == expected
    assert 50 < expected["pan", "SVM"].accuracy < 95


def test_precomputed_rbf_kernels_give_same_score_as_grid_search():
    search = make_rbf_svm(cv=GroupKFold(3))
    search.fit(FEATURES[FOLD.train], PAN[FOLD.train], groups=FOLD.subjects[FOLD.train])
    expected = compute_score(search.predict(FEATURES[FOLD.test]), PAN[FOLD.test])
    assert classifiers.score_rbf_svm(FEATURES, FOLD, "pan") == expected


def test_lda_on_shared_pca_equals_piecewise_lda():
    expected = PiecewiseLDA().fit(FEATURES[FOLD.train], PAN[FOLD.train]).transform(FEATURES)
    pca_segments = classifiers.compute_pca_segments(FEATURES, FOLD, 4)
    actual = classifiers.compute_lda_features(pca_segments, FOLD, "pan")
    np.testing.assert_allclose(abs(actual), abs(expected), atol=1e-6)


def test_block_weight_search_ignores_test_features():
    corrupted = FEATURES.copy()
    corrupted[FOLD.test] = np.nan
    expected = search_block_weights(FEATURES, FOLD, 4, QUICK_BUDGET)
    actual = search_block_weights(corrupted, FOLD, 4, QUICK_BUDGET)
    np.testing.assert_array_equal(actual["pan"], expected["pan"])


@pytest.mark.parametrize(("axis", "mirror_sign"), [("pan", -1), ("tilt", 1)])
def test_kernel_ridge_uses_mirror_images_and_ignores_test_labels(axis, mirror_sign):
    angles = np.concatenate([PAN, mirror_sign * PAN])
    features = np.random.default_rng(0).normal(size=(480, 8)) + angles[:, None] / 10
    distances = [classifiers.compute_pairwise_distances(features)]
    (score,) = score_kernel_ridge(distances, FOLD._replace(labels={axis: PAN})).values()
    assert score == (100, 0)

    negated_test_labels = np.where(np.arange(240) < 160, PAN, -PAN)
    relabelled_fold = FOLD._replace(labels={axis: negated_test_labels})
    (score,) = score_kernel_ridge(distances, relabelled_fold).values()
    assert score == compute_score(PAN[FOLD.test], -PAN[FOLD.test])
