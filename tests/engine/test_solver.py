"""Properties of the solution, on seeded random problems, through `foldwise.SVC`."""

from contextlib import nullcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from tests.reference import dual_objective, kernel_matrix, make_rows, multipliers, violation

from foldwise import SVC
from foldwise.arrays import solve_path
from foldwise_engine.data import Dataset
from foldwise_engine.learners.svm import batch, helpers
from foldwise_engine.learners.svm.jobs import Settings
from foldwise_engine.learners.svm.model import fit_svm
from foldwise_engine.learners.svm.working_set import MAX_BLOCK


def random_problem(seed, n_rows=None):
    rng = np.random.default_rng(seed)
    X, y = make_rows(seed, n_rows or rng.integers(6, 200), rng.integers(1, 8), signal=rng.random())
    if rng.random() < 0.3:
        X = X.round()  # Ties and contradictory duplicates.
    settings = {
        "kernel": rng.choice(["linear", "poly", "rbf"]).item(),
        "C": 10 ** rng.uniform(-3, 3),
        "gamma": 10 ** rng.uniform(-2, 0),
        "degree": rng.integers(1, 5).item(),
        "coef0": rng.integers(2).item(),
        "class_weight": {0: 1.0, 1: rng.choice([1.0, 3.0])},
    }
    return X, y, settings, rng.choice([0.5, 1.0, 2.0], len(y)) if rng.random() < 0.5 else None


def assert_optimal(X, y, settings, weights, **options):
    model = SVC(**settings, **options).fit(X, y, weights)
    bounds = settings["C"] * (model.class_weight_[y] * (1 if weights is None else weights))
    K, beta = kernel_matrix(X, X, **settings), multipliers(model, len(y))
    assert model.fit_status_ == 0
    assert violation(K, y, beta, bounds) < model.tol
    scores = K @ beta + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-5)
    return model, K, beta


@pytest.mark.parametrize("seed", range(150))
def test_kkt_conditions_hold(seed):
    assert_optimal(*random_problem(seed))


@pytest.mark.parametrize("seed", range(12))
def test_kkt_conditions_hold_when_solved_by_blocks(seed):
    assert_optimal(*random_problem(seed, n_rows=900))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_objective_is_at_least_as_good_as_libsvms(seed):
    X, y, settings, weights = random_problem(seed)
    _, K, beta = assert_optimal(X, y, settings, weights, tol=1e-6)
    peer = svm.SVC(**settings, max_iter=50_000).fit(X, y, weights)
    theirs = dual_objective(K, multipliers(peer, len(y)))
    assert dual_objective(K, beta) <= theirs + 1e-8 * abs(theirs)


@pytest.mark.parametrize("seed", range(25))
def test_row_order_and_label_coding_do_not_matter(seed):
    X, y, settings, _ = random_problem(seed)
    settings |= {"class_weight": "balanced", "tol": 1e-7}
    order = np.random.default_rng(seed).permutation(len(y))
    scores = SVC(**settings).fit(X, y).decision_function(X)
    shuffled = SVC(**settings).fit(X[order], y[order]).decision_function(X)
    swapped = SVC(**settings).fit(X, 1 - y).decision_function(X)
    np.testing.assert_allclose(shuffled, scores, atol=1e-4)
    np.testing.assert_allclose(-swapped, scores, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_small_row_cache_changes_no_bit(n_classes):
    X, y = make_rows(0, 1500, n_classes=n_classes, signal=0.5)
    roomy, cramped = (SVC(C=10, cache_size=size).fit(X, y) for size in (200, 0.1))
    assert len(roomy.support_) > 600
    np.testing.assert_array_equal(roomy.dual_coef_, cramped.dual_coef_)
    np.testing.assert_array_equal(roomy.intercept_, cramped.intercept_)


def test_more_free_vectors_than_a_block_holds():
    X, y = make_rows(0, 5000, 7, signal=0.2)
    settings = {"kernel": "rbf", "C": 100.0, "gamma": 1.0}
    model, _, beta = assert_optimal(X, y, settings, None)
    assert np.count_nonzero((beta != 0) & (np.abs(beta) < 100)) > MAX_BLOCK
    assert model.n_iter_[0] < 1.5 * svm.SVC(**settings).fit(X, y).n_iter_[0]


@pytest.mark.parametrize("seed", range(40))
def test_kkt_conditions_hold_along_c(seed):
    """Later fits are certified from an anchor, or by an earlier certificate."""
    X, y, settings, weights = random_problem(seed, n_rows=700 if seed % 4 == 0 else None)
    K, costs = kernel_matrix(X, X, **settings), np.logspace(-5, 2, 15)
    path = solve_path(K, y, costs, weights, tol=1e-5)
    assert path.converged.all()
    for C, beta in zip(costs, path.multipliers, strict=True):
        bounds = C * (np.ones(len(y)) if weights is None else weights)
        assert not beta.any() or violation(K, y, beta, bounds) < 1e-5


@pytest.mark.parametrize("seed", range(6))
def test_many_free_copies_of_rows_do_not_stall_the_finisher(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.exponential(3, 900).round() / 3, 2.0 * (rng.random((900, 5)) < 0.25)]
    y = (X[:, 0] + rng.normal(size=900) > 1).astype(int)
    K, costs = kernel_matrix(X, X, kernel="rbf", gamma=1.0), np.logspace(-1, 3, 5)
    path = solve_path(K, y, costs, tol=1e-6)
    assert path.converged.all()
    for C, beta in zip(costs, path.multipliers, strict=True):
        assert violation(K, y, beta, np.full(900, C)) < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_a_long_run_of_pivots_outlasts_its_worn_bases(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((2500, 5))
    y = (X[:, 0] + rng.normal(size=2500) > 0.5).astype(int)
    settings = {"kernel": "poly", "C": 1e5, "gamma": 2.5, "degree": 3, "coef0": 0}
    model = SVC(**settings).fit(X, y)
    K, beta = kernel_matrix(X, X, **settings), multipliers(model, len(y))
    assert model.fit_status_ == 0
    assert violation(K, y, beta, np.full(len(y), 1e5)) < model.tol


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_features", [1, 17, 150])
def test_linear_scores_keep_their_digits_far_from_the_origin(n_features, n_classes):
    X, y = make_rows(0, 120, n_features, n_classes=n_classes)
    X = (X + 1e7) - 1e7
    settings = {"kernel": "poly", "degree": 1, "gamma": 0.5, "decision_function_shape": "ovo"}
    ours = SVC(**settings, tol=1e-8).fit(X[:90] + 1e7, y[:90]).decision_function(X[90:] + 1e7)
    theirs = svm.SVC(**settings, tol=1e-8).fit(X[:90], y[:90]).decision_function(X[90:])
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_scores_tie_where_the_optimum_is_w_zero(seed, C):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.choice([90, 700]), rng.integers(1, 4)))
    y = np.arange(len(X)) % 6 == 0
    X[y] += X[~y].mean(axis=0) - X[y].mean(axis=0)  # Equal means make w = 0 optimal.
    scores = (
        SVC(kernel="linear", C=C).fit(X, y).decision_function(rng.normal(size=(50, X.shape[1])))
    )
    np.testing.assert_array_equal(scores, -1.0)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_faint_model_still_ranks_rows(class_weight):
    X, y = make_rows(0, 120, n_classes=3, signal=2)
    model = SVC(C=1e-5, gamma=1e-3, class_weight=class_weight).fit(X, y == 0)
    peer = svm.SVC(C=1e-5, gamma=1e-3, class_weight=class_weight, tol=1e-13).fit(X, y == 0)
    assert np.corrcoef(model.decision_function(X), peer.decision_function(X))[0, 1] > 0.99


def test_an_infinite_c_is_a_hard_margin():
    X, y = make_rows(0, signal=5)
    margins = (2 * y - 1) * SVC(kernel="linear", C=np.inf).fit(X, y).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cache_size", [200, 0.1])
def test_helping_threads_change_no_bit(storage, cache_size, monkeypatch):
    monkeypatch.setattr(helpers, "_THREAD_WORK", 1e5)
    X, y = make_rows(0, 900, 300, n_classes=3, signal=0.5)
    data = Dataset(storage(X * (np.abs(X) > 1.8)), y, 3)
    helped = fit_svm(data, Settings(cache_size=cache_size), n_threads=3)
    monkeypatch.setattr(batch, "helping", lambda *_: nullcontext())
    np.testing.assert_array_equal(helped.multipliers, fit_svm(data, Settings()).multipliers)


def test_an_error_in_a_helping_thread_reaches_the_caller(monkeypatch):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(helpers, "_fill", fail)
    with pytest.raises(MemoryError, match="no room"):
        SVC().fit(*make_rows(0, 2000, 100))
