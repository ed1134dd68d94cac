import numpy as np
import pytest

from foldwise_engine.data import Dataset
from foldwise_engine.procedures.bootstrap import blend
from foldwise_engine.procedures.nested import inner_splits
from foldwise_engine.procedures.permutation import permute_labels
from foldwise_engine.procedures.search import Study
from foldwise_engine.procedures.stability import measure_stability
from foldwise_engine.splits import Scheme, draw_splits

SCHEMES = [Scheme("folds", 4, 3), Scheme("leave-one-out", 3), Scheme("bootstrap", 3, 5)]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("seed", range(6))
def test_groups_and_copies_stay_together_at_every_level(scheme, seed):
    rng = np.random.default_rng(seed)
    units = np.unique(rng.integers(40, size=120), return_inverse=True)[1]
    labels = units % 2 if seed % 2 else rng.integers(2, size=120)
    study = Study(Dataset(None, labels, 2), units, [], None, scheme, seed, None)
    for number, outer in enumerate(draw_splits(scheme, labels, units, seed)):
        inner = inner_splits(study, number, outer.train)
        for train, test in [outer, *inner]:
            assert not set(units[train]) & set(units[test])
            assert set(labels[train]) == {0, 1}
        assert sorted(np.concatenate([test for _, test in inner])) == sorted(outer.train)


def test_group_folds_spread_a_rare_class():
    units = np.repeat(np.arange(30), np.arange(30) % 4 + 1)
    labels = 1 * (units < 5)
    for _, test in draw_splits(Scheme("folds", 5, 4), labels, units, 0):
        assert len(set(units[test][labels[test] == 1])) == 1


def test_leave_one_out_trains_on_equal_class_counts():
    labels = np.r_[np.zeros(9, int), np.ones(5, int)]
    splits = draw_splits(Scheme("leave-one-out"), labels, np.arange(14), 0)
    assert [test.tolist() for _, test in splits] == [[row] for row in range(14)]
    assert {tuple(np.bincount(labels[train])) for train, _ in splits} == {(8, 4)}


def test_whole_groups_are_permuted_if_each_has_one_label_and_else_rows_within_them():
    rng, units = np.random.default_rng(0), np.arange(60) % 20
    shuffled = permute_labels(units % 2, units, rng).reshape(3, 20)
    assert (shuffled == shuffled[0]).all()
    assert shuffled[0].sum() == 10
    assert (shuffled[0] != np.arange(20) % 2).any()
    labels = rng.integers(2, size=60)
    shuffled = permute_labels(labels, units, rng)
    np.testing.assert_array_equal(np.bincount(units, shuffled), np.bincount(units, labels))
    assert (shuffled != labels).any()


def test_point632_plus_in_the_terms_of_its_paper():
    error, left_out, no_information = 0.05, 0.30, 0.50
    overfit = (left_out - error) / (no_information - error)
    weight = 0.632 / (1 - 0.368 * overfit)
    found = blend(1 - error, 1 - left_out, 1 - no_information)
    assert 1 - found.point632 == pytest.approx(0.368 * error + 0.632 * left_out)
    assert 1 - found.point632_plus == pytest.approx((1 - weight) * error + weight * left_out)
    assert blend(1.0, 0.5, 0.5).point632_plus == pytest.approx(0.5)


def test_the_stability_index_is_kunchevas_for_sets_of_one_size():
    rng = np.random.default_rng(0)
    chosen = [rng.choice(6, 3, replace=False) for _ in range(8)]
    overlaps = [len(set(a) & set(b)) for i, a in enumerate(chosen) for b in chosen[:i]]
    expected = (np.mean(overlaps) * 20 - 9) / (3 * 17)
    assert measure_stability(chosen, range(20)).stability_index == pytest.approx(expected)
    sets = [np.array(each) for each in ([0, 2], [2, 0], [2, 1], [0, 2])]
    _, features, by_set = measure_stability(sets, "abcd")
    assert list(features.items()) == [("c", 1), ("a", 0.75), ("b", 0.25)]
    assert by_set == {("a", "c"): 0.75, ("b", "c"): 0.25}
