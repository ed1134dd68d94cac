"""The searches and the vote, against sorting every distance."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from tests.reference import make_rows

from foldwise_engine.cancel import Cancelled, new_flag
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.learners.neighbours.distances import to_distances
from foldwise_engine.learners.neighbours.scan import Scan
from foldwise_engine.learners.neighbours.screen import Screen
from foldwise_engine.learners.neighbours.search import find_nearest
from foldwise_engine.learners.neighbours.sorting import Sorting
from foldwise_engine.learners.neighbours.tree import grow_tree
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.prepare.scaling import Standardise
from foldwise_engine.results import FitError
from foldwise_engine.selection.filters import Top
from foldwise_engine.workers import Threads, Worker


@pytest.fixture
def worker():
    return Worker(new_flag(), 0)


def searches(X, y, power, worker):
    scan = Scan(X, y, np.array(X.shape[1:]), power)
    yield scan
    yield Sorting(scan)
    yield grow_tree(X, y, power, worker)
    if power == 2:
        yield Screen(scan)


def assert_same(found):
    for other in found[1:]:
        for ours, theirs in zip(found[0], other, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0, 3.0, 20.0, np.inf])
@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (64, 64), (67, 67), (1301, 1), (1301, 40)])
def test_searches_find_the_nearest(worker, power, n_rows, k):
    X, y = make_rows(0, n_rows + 21, 5, 3)
    queries, X, y = X[:21], X[21:], y[21:]
    found = [find_nearest(each, queries, k, 3, worker) for each in searches(X, y, power, worker)]
    distances = cdist(queries, X, "minkowski", p=power)
    np.testing.assert_array_equal(found[0].rows, np.argsort(distances, kind="stable")[:, :k])
    expected = np.sort(distances)[:, :k]
    np.testing.assert_allclose(to_distances(found[0].keys, power), expected, rtol=1e-13)
    assert_same(found)


@pytest.mark.parametrize("power", [1.0, 2.0, np.inf])
@pytest.mark.parametrize("k", [1, 7, 90])
def test_ties_go_to_earlier_rows_and_the_rest_are_counted(worker, power, k):
    X, y = make_rows(1, 2100, 4, 3)
    X, queries = X.round(), X[:30].round() + 1
    found = [find_nearest(each, queries, k, 3, worker) for each in searches(X, y, power, worker)]
    distances = cdist(queries, X, "minkowski", p=power)
    nearest = np.argsort(distances, kind="stable")[:, :k]
    np.testing.assert_array_equal(found[0].rows, nearest)
    is_within = distances <= np.sort(distances)[:, k - 1 : k]
    expected = is_within @ np.eye(3)[y] - np.eye(3)[y[nearest]].sum(axis=1)
    np.testing.assert_array_equal(found[0].spill, expected)
    assert_same(found)


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1e8,
        lambda X: X * 1e-25,
        lambda X: X * 1e18,
        lambda X: X * 1e100,
        lambda X: X * np.logspace(-6, 6, X.shape[1]),
        lambda X: 1e-4 * X + 1e3 * (X[:, :1] > 0),
        lambda X: X * np.where(np.arange(len(X)) % 50 == 1, 1e30, 1)[:, None],
    ],
)
def test_screening_is_exact_where_single_precision_is_not(worker, distort):
    X, y = make_rows(2, 400, 70)
    X = distort(X)
    every = searches(X[20:], y[20:], 2.0, worker)
    assert_same([find_nearest(search, X[:20], 6, 2, worker) for search in every])


@pytest.mark.parametrize("power", [1.0, 1.01, 2.5, 7.3])
def test_fractional_powers_hold_over_a_wide_range(worker, power):
    X = np.r_[0, np.logspace(-30, 30, 500)][:, None]
    scan = Scan(X, np.zeros(len(X), int), np.array([1]), power)
    (keys,) = find_nearest(scan, X[:1], len(X), 0, worker).keys
    np.testing.assert_allclose(keys, X[:, 0] ** power, rtol=2e-13)


def test_overflow_and_cancellation_are_reported(worker):
    X, y = make_rows(3)
    for search in searches(X * 1e200, y, 2.0, worker):
        with pytest.raises(FitError, match="too large"):
            find_nearest(search, X, 2, 0, worker)
    every = list(searches(X, y, 2.0, worker))
    worker.cancel[0] = 1
    for search in every:
        with pytest.raises(Cancelled):
            find_nearest(search, X, 2, 0, worker)


def run(candidates, X, y, queries, n_threads=1):
    labels = np.r_[y, np.zeros(len(queries), int)]
    split = Split(np.arange(len(X)), np.arange(len(X), len(labels)))
    data = Dataset(np.vstack([X, queries]), labels, y.max() + 1)
    (result,) = evaluate(data, Plan(candidates, [split]), Threads(n_threads), lambda _, r: r)
    assert not result.errors
    return result


def shared_votes(X, y, query, k, weights):
    distances = np.linalg.norm(X - query, axis=1)
    edge = np.sort(distances)[k - 1]
    is_nearer, is_tied = distances < edge, distances == edge
    votes = is_nearer + is_tied * (k - is_nearer.sum()) / is_tied.sum()
    if weights == "distance":
        votes = votes / distances if distances.all() else votes * (distances == 0)
    return np.bincount(y, votes) / votes.sum()


SHARED = [
    Neighbours(k, weights, share_ties=True)
    for k in (1, 2, 3, 8, 25)
    for weights in ("uniform", "distance")
]


def test_tied_neighbours_share_the_vote():
    X, y = make_rows(4, 150, 3, 3)
    X, queries, y = X[:110].round(), X[110:].round(), y[:110]
    result = run([Candidate((), learner) for learner in SHARED], X, y, queries)
    for learner, scores, winners in zip(SHARED, result.scores, result.predicted, strict=True):
        expected = np.array([shared_votes(X, y, q, learner.k, learner.weights) for q in queries])
        np.testing.assert_allclose(scores, expected, atol=1e-12)
        np.testing.assert_allclose(expected[np.arange(40), winners], expected.max(axis=1))


@pytest.mark.parametrize("steps", [(), (Standardise(),)])
@pytest.mark.parametrize("is_binary", [True, False])
def test_shared_ties_ignore_row_order_and_label_coding(steps, is_binary):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)), np.arange(60) % 2
    X, queries = (1.0 * (X > 0), 1.0 * (X > 0)) if is_binary else (X, X + 0.5)
    candidates, order = [Candidate(steps, learner) for learner in SHARED], rng.permutation(60)
    plain, changed = (
        run(candidates, X, y, queries),
        run(candidates, X[order], 1 - y[order], queries),
    )
    assert (plain.scores == 0.5).any()
    np.testing.assert_array_equal(plain.predicted, 1 - changed.predicted)
    np.testing.assert_allclose(plain.scores, 1 - changed.scores, atol=1e-12)


def test_a_level_vote_goes_to_the_nearer_class():
    X, y = np.array([[0.0], [1], [9]]), np.array([0, 1, 1])
    candidates = [Candidate((), Neighbours(2, share_ties=shares)) for shares in (False, True)]
    result = run(candidates, X, y, np.array([[0.4], [0.6], [0.5]]))
    assert result.predicted.tolist() == [[0, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize("share_ties", [False, True])
def test_company_and_threads_change_no_answer(share_ties):
    X, y = make_rows(5, 2500, 6, 3)
    X = X.round(1)
    candidates = [
        Candidate((Top(width),), Neighbours(k, weights, power, share_ties))
        for width in (1, 3, ALL)
        for k, weights, power in [(1, "uniform", 2), (9, "distance", 2), (4, "uniform", 1)]
    ]
    inputs = X[:2200], y[:2200], X[2200:]
    together = run(candidates, *inputs)
    np.testing.assert_array_equal(together.scores, run(candidates, *inputs, n_threads=3).scores)
    for candidate, scores, winners in zip(candidates, *together[:2], strict=True):
        alone = run([candidate], *inputs)
        np.testing.assert_allclose(alone.scores[0], scores, atol=1e-14)
        np.testing.assert_array_equal(alone.predicted[0], winners)
