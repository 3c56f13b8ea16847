import itertools
from pathlib import Path

import numpy as np
import pytest

from headwise.datasets import load_pointing04
from headwise.errors import InputError
from headwise.experiments.papers.database_specs import (
    AISL,
    CAS_PEAL,
    OTHER_DATASET,
    POINTING04,
    find_database_spec,
    select_samples,
)
from headwise.experiments.papers.folds import create_folds
from headwise.experiments.papers.paper_specs import CWGDD_PAPER, LBIF_PAPER
from headwise.experiments.papers.published import (
    CWGDD_CLASSIFIERS,
    WEIGHTED_CWGDD,
    get_cwgdd_scores,
)

NAN = np.nan


def test_pointing04_subset_and_folds_match_paper(shared_data):
    heads = select_samples(load_pointing04(shared_data / "pointing04"))
    folds = create_folds(heads)
    assert len(heads) == 1050
    assert set(heads.subject[folds[1].test]) == {6, 7, 8, 9, 10}
    assert [len(set(labels)) for labels in folds[0].labels.values()] == [7, 5]


def test_outer_and_inner_splits_are_subject_disjoint(synthetic_heads):
    folds = create_folds(synthetic_heads)
    test_indices = np.concatenate([fold.test for fold in folds])
    assert sorted(test_indices) == list(range(len(synthetic_heads)))
    for fold in [*folds, *(fold.add_mirrored_samples() for fold in folds)]:
        train_subjects = fold.subjects[fold.train]
        assert set(train_subjects).isdisjoint(fold.subjects[fold.test])
        for inner_train, inner_test in fold.create_inner_splits():
            assert set(train_subjects[inner_train]).isdisjoint(train_subjects[inner_test])


def test_mirroring_negates_only_pan(synthetic_heads):
    labels = create_folds(synthetic_heads)[0].add_mirrored_samples().labels
    np.testing.assert_array_equal(labels["pan"][len(synthetic_heads) :], -synthetic_heads.yaw)
    np.testing.assert_array_equal(labels["tilt"][len(synthetic_heads) :], synthetic_heads.pitch)


def test_cas_peal_subset_and_fold_counts_match_papers(make_heads):
    subjects, yaws = zip(*itertools.product((400, 401, 600, 601), (-67, -45, 22, 30)), strict=True)
    heads = make_heads([(yaw, 0, NAN) for yaw in yaws], subjects, "CAS-PEAL")
    samples = select_samples(heads)
    assert set(samples.subject) == {401, 600}
    assert set(samples.yaw) == {-45, 30}
    assert CWGDD_PAPER.get_fold_count(CAS_PEAL) == 4
    assert LBIF_PAPER.get_fold_count(CAS_PEAL) == 3
    with pytest.raises(InputError, match="subset that the papers use"):
        select_samples(heads[heads.subject == 400])


def test_multi_pie_subset_has_one_image_per_camera(make_heads):
    names = ["001_01_01_051_07.png", "001_01_01_051_08.png", "001_02_01_051_07.png"]
    heads = make_heads([(0, NAN, NAN)] * 3, [1] * 3, "Multi-PIE", list(map(Path, names)))
    assert select_samples(heads).paths.tolist() == [Path(names[0])]


@pytest.mark.parametrize(
    ("table_name", "expected_database", "expected_count"),
    [("AISL.csv", AISL, 1), ("my_aisl2.csv", AISL, 1), ("shop-aisle.csv", OTHER_DATASET, 2)],
)
def test_aisl_is_recognised_by_table_name(
    make_heads, table_name, expected_database, expected_count
):
    heads = make_heads([(30, 0, NAN), (17, 0, NAN)], [1, 1], table_name)
    assert find_database_spec(heads) == expected_database
    assert len(select_samples(heads)) == expected_count


def test_angles_are_binned_only_above_13_distinct_values(make_heads):
    def get_pan_classes(yaws):
        heads = make_heads([(yaw, NAN, NAN) for yaw in yaws] * 12, np.arange(12).repeat(len(yaws)))
        return create_folds(heads)[0].labels["pan"][: len(yaws)].tolist()

    assert get_pan_classes(range(-9, 4)) == list(range(-9, 4))
    assert get_pan_classes(range(-9, 9)) == [-15] * 2 + [0] * 15 + [15]


def test_constant_axis_is_omitted_and_unusable_labels_raise(make_heads):
    heads = make_heads([(-30, 0, NAN), (30, 0, NAN)] * 12, np.arange(24) // 4)
    assert list(create_folds(heads)[0].labels) == ["pan"]
    with pytest.raises(InputError, match="two classes"):
        create_folds(heads[heads.yaw > 0])
    with pytest.raises(InputError, match="at least 5 subjects, got 4"):
        create_folds(heads[heads.subject < 4])
    with pytest.raises(InputError, match="yaw or pitch"):
        select_samples(make_heads([(NAN, NAN, 5)], [1]))


@pytest.mark.parametrize(
    ("database", "axis", "method", "baseline", "expected_gain"),
    [
        (POINTING04, "pan", "CWGDD", "COG", 7.45),
        (POINTING04, "pan", WEIGHTED_CWGDD, "CWGDD", 0.69),
        (AISL, "pan", "CWGDD", "COG", 2.54),
        (AISL, "pan", WEIGHTED_CWGDD, "CWGDD", 2.60),
        (AISL, "tilt", "CWGDD", "COG", 6.60),
        (AISL, "tilt", WEIGHTED_CWGDD, "CWGDD", 1.84),
    ],
)
def test_transcribed_tables_match_gains_in_paper_text(
    database, axis, method, baseline, expected_gain
):
    def compute_mean_accuracy(name):
        scores = [
            get_cwgdd_scores(database, axis, name, classifier) for classifier in CWGDD_CLASSIFIERS
        ]
        return np.mean([score.accuracy for (score,) in scores])

    gain = compute_mean_accuracy(method) - compute_mean_accuracy(baseline)
    assert gain == pytest.approx(expected_gain, abs=0.011)
