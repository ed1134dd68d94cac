import sys

import numpy as np
import pytest
from tests.reference import make_rows

from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.svm.jobs import make_chains
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.prepare.imputing import Impute
from foldwise_engine.prepare.scaling import Standardise
from foldwise_engine.selection.filters import Top, f_scores
from foldwise_engine.splits import stratified_folds
from foldwise_engine.workers import Threads

KERNELS = [{"kernel": "linear"}, {"gamma": 0.1}, {"gamma": "scale"}, {"kernel": "poly", "coef0": 1}]
CANDIDATES = [
    Candidate((Impute(), Standardise(), Top(k)), SVM(C=C, **kernel))
    for k in (2, 5, ALL)
    for kernel in KERNELS
    for C in (0.1, 10)
]


def run(X, y, splits, threads, candidates=CANDIDATES):
    data = Dataset(X, y, y.max() + 1)
    return evaluate(data, Plan(candidates, splits), threads, lambda _, result: result)


class Backwards(Threads):
    def run(self, groups):
        super().run([list(group)[::-1] for group in groups][::-1])


@pytest.mark.parametrize(("n_rows", "n_classes"), [(120, 2), (150, 3), (1100, 2)])
def test_bits_do_not_depend_on_threads_order_or_memory(n_rows, n_classes):
    X, y = make_rows(0, n_rows, 40, n_classes, signal=0.3)
    splits = stratified_folds(y, 3, 1, 0)
    first = run(X, y, splits, Threads(1))
    for threads in Threads(5), Backwards(2), Threads(2, memory=30e6):
        for expected, found in zip(first, run(X, y, splits, threads), strict=True):
            assert not found.errors
            np.testing.assert_array_equal(found.scores, expected.scores)


def test_a_test_row_changes_nothing_that_was_learned():
    X, y = make_rows(0, 90, 10)
    X[::7, 2] = np.nan
    splits = [Split(np.arange(20, 90), np.arange(20))]
    (before,) = run(X, y, splits, Threads(1))
    X[0], y[0] = 1e6, 1 - y[0]
    (after,) = run(X, y, splits, Threads(1))
    np.testing.assert_array_equal(after.scores[:, 1:], before.scores[:, 1:])
    np.testing.assert_equal(after.choices.by_branch, before.choices.by_branch)


def test_repeated_training_rows_equal_copies_in_the_table():
    X, y = make_rows(0, 60, 8)
    drawn, test = np.random.default_rng(0).integers(10, 60, 50), np.arange(10)
    (repeated,) = run(X, y, [Split(drawn, test)], Threads(1))
    rows = np.r_[drawn, test]
    (copied,) = run(X[rows], y[rows], [Split(np.arange(50), 50 + test)], Threads(1))
    np.testing.assert_array_equal(repeated.scores, copied.scores)


def test_equal_problems_are_solved_once():
    same = [SVM("linear"), *(SVM("poly", 1, 1, 1, offset) for offset in (0, 1))]
    chains = make_chains([(index, ALL, svm) for index, svm in enumerate(same)], n_rows=100)
    assert [len(chain.jobs) for chain in chains] == [1]


def test_an_error_in_a_callback_reaches_the_caller():
    X, y = make_rows(0)
    with pytest.raises(ZeroDivisionError):
        evaluate(
            Dataset(X, y, 2),
            Plan(CANDIDATES, stratified_folds(y, 4, 1, 0)),
            Threads(2),
            lambda *_: 1 / 0,
        )


def test_selectors_that_agree_share_their_fits_and_change_no_bit(monkeypatch):
    def mostly_the_same(fold):
        return f_scores(fold) * np.where(fold.test[0] % 2, -1, 1)

    X, y = make_rows(0, 90, 10)
    splits, learners = stratified_folds(y, 6, 1, 0), [SVM(C=1), SVM(C=5)]
    families = [
        [Candidate((Top(k, score),), svm) for k in (1, 3) for svm in learners]
        for score in (f_scores, mostly_the_same)
    ]
    apart = [run(X, y, splits, Threads(1), family) for family in families]
    batch = sys.modules[SVM.__module__]
    calls, solve = [], batch.solve
    monkeypatch.setattr(batch, "solve", lambda *inputs: calls.append(1) or solve(*inputs))
    together = run(X, y, splits, Threads(2), families[0] + families[1])
    assert 6 < len(calls) == 6 + sum(test[0] % 2 for _, test in splits) < 12
    for both, first, second in zip(together, *apart, strict=True):
        np.testing.assert_array_equal(both.scores, np.r_[first.scores, second.scores])
