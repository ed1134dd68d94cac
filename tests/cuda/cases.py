"""The backend against the CPU. Problems are sized in warps, so they are tiny on the simulator."""

import sys
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC
from tests.reference import kernel_matrix, make_rows

import foldwise
from foldwise_engine.cancel import Cancelled, new_flag
from foldwise_engine.cuda import backend, pairs
from foldwise_engine.cuda.block import IS_SIMULATED, WARP
from foldwise_engine.cuda.launch import Launcher, Limits
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.executor import Executor, run_on_threads
from foldwise_engine.fold import Fold
from foldwise_engine.learners.bayes.gaussian import GaussianBayes
from foldwise_engine.learners.svm.batch import SVM, solve
from foldwise_engine.learners.svm.jobs import make_chains
from foldwise_engine.memory import TooLarge
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.selection.filters import Top
from foldwise_engine.status import CONVERGED, OVERFLOW, UNCONVERGED
from foldwise_engine.workers import Worker

N_ROWS = 14 if IS_SIMULATED else 300
SOLVERS = {
    "small": Limits(patience=400),
    "large": Limits(block_rows=8 * WARP, large_patience=400),
}
both_solvers = pytest.mark.parametrize("limits", SOLVERS.values(), ids=SOLVERS)

# The simulator spins at each barrier, and would hold the interpreter for 5 ms each time.
sys.setswitchinterval(1e-5)


@pytest.fixture
def handed(monkeypatch):
    """The jobs that the CPU is asked to finish, each with what it is given to start from."""
    seen, solve = [], pairs.solve_points

    def spy(points, jobs, weights, worker, given):
        seen.extend(zip(jobs.copy(), given[:, 0].copy(), strict=True))
        return solve(points, jobs, weights, worker, given)

    monkeypatch.setattr(pairs, "solve_points", spy)
    return seen


def make_data(n_classes=2, weights=None):
    return Dataset(*make_rows(0, N_ROWS + 4, 3, n_classes, signal=0.8), n_classes, weights)


def run(data, learners, limits=None, n_splits=1, n_threads=2, **options):
    """On the device within some limits, or with none on the CPU. Each split tests four rows."""
    rolled = (np.roll(np.arange(len(data.labels)), 4 * k) for k in range(n_splits))
    splits = [Split(rows[4:], rows[:4]) for rows in rolled]
    candidates = [one if isinstance(one, Candidate) else Candidate((), one) for one in learners]
    runner = partial(backend.run_on_device, limits=limits) if limits else run_on_threads
    executor = Executor(n_threads, backend=runner, **options)
    return evaluate(data, Plan(candidates, splits), executor, lambda _, result: result)


def assert_agrees(data, learners, limits):
    (found,), (expected,) = run(data, learners, limits), run(data, learners)
    assert (found.status == CONVERGED).all()
    np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=1e-4)
    np.testing.assert_array_equal(found.predicted, expected.predicted)
    return found.scores


@both_solvers
@pytest.mark.parametrize(
    "kernel",
    [{"gamma": "scale"}, {"kernel": "linear"}, {"kernel": "poly", "gamma": 0.3, "coef0": 1.0}],
    ids=["rbf", "linear", "poly"],
)
def test_the_device_alone_agrees_with_the_cpu_and_scikit_learn(limits, kernel, handed):
    data = make_data(weights=np.resize([1.0, 2.0, 0.5, 0.0, 1.0], N_ROWS + 4))
    settings = [{"C": C, "tol": 1e-6, "class_weight": "balanced", **kernel} for C in (0.2, 0.6)]
    scores = assert_agrees(data, [SVM(**each) for each in settings], limits)
    assert not handed
    peer = SVC(**settings[-1]).fit(data.values[4:], data.labels[4:], data.weights[4:])
    np.testing.assert_allclose(scores[-1], peer.decision_function(data.values[:4]), atol=1e-4)


def test_three_classes_and_nested_feature_sets(handed):
    learners = [Candidate((Top(k),), SVM(gamma=1.0, C=0.5, tol=1e-6)) for k in (2, 3)]
    assert_agrees(make_data(3), learners, SOLVERS["small"])
    assert not handed


@both_solvers
def test_the_intercept_is_the_midpoint_when_no_multiplier_is_free(limits, handed):
    data = make_data()
    (found,) = run(data, [SVM(gamma=0.5, C=1e-3, class_weight="balanced")], limits)
    X, y = data.values, data.labels[4:]
    signs = 2.0 * y - 1
    sums = kernel_matrix(X, X[4:], "rbf", 0.5) @ (1e-3 * signs * len(y) / (2 * np.bincount(y)[y]))
    residuals = signs - sums[4:]
    midpoint = (residuals[y == 0].max() + residuals[y == 1].min()) / 2
    assert not handed
    np.testing.assert_allclose(found.scores[0], sums[:4] + midpoint, rtol=0, atol=1e-12)


@both_solvers
def test_a_hard_fit_and_those_above_it_go_to_the_cpu_warm(limits, handed):
    learners = [SVM("linear", C, tol=1e-8, class_weight="balanced") for C in (1e-4, 1e3, 1e4)]
    data = Dataset(*make_rows(1, N_ROWS + 4, 3, signal=0.2), 2)
    assert_agrees(data, learners, limits._replace(patience=2, large_patience=2))
    assert [job["C"] for job, _ in handed] == [1e3, 1e4]
    start = handed[0][1]
    assert start.any()
    assert abs(start.sum()) < 1e-9 * np.abs(start).max()


@both_solvers
def test_scores_tie_where_the_optimum_is_w_zero(limits, handed):
    X = np.random.default_rng(0).normal(size=(N_ROWS + 4, 2))
    X[5::2] = X[4::2]  # Every training point is in both classes.
    (found,) = run(Dataset(X, np.arange(len(X)) % 2, 2), [SVM("linear")], limits)
    assert handed
    assert found.status[0] == CONVERGED
    assert np.ptp(found.scores) == 0


@both_solvers
def test_bits_do_not_depend_on_what_shares_a_launch(limits, monkeypatch):
    sizes, run_wave = [], Launcher._run_wave

    def spy(self, members, check_cancelled):
        sizes.append(len(members))
        return run_wave(self, members, check_cancelled)

    monkeypatch.setattr(Launcher, "_run_wave", spy)
    data, learners = make_data(), [SVM(gamma=0.5, tol=0.05), SVM("linear", 100.0)]
    limits = limits._replace(patience=1, large_patience=1)
    together = run(data, learners, limits, n_splits=2)
    assert sizes == [4]

    monkeypatch.setattr("foldwise_engine.cuda.launch.device_bytes", lambda *_: 2)
    cramped = run(data, learners, limits._replace(memory=6), n_splits=2, n_threads=3)
    assert sizes[1:] == [3, 1]
    monkeypatch.setattr(backend, "_WAITING_SHARE", 1e-12)  # Each batch is launched as it comes.
    eager = run(data, learners, limits, n_splits=2, n_threads=1)
    assert sizes[3:] == [1, 1, 1, 1]
    for other in cramped, eager:
        np.testing.assert_array_equal([r.scores for r in other], [r.scores for r in together])


@both_solvers
def test_fits_without_a_certificate_are_flagged(limits):
    learners = [SVM(max_iter=1), SVM("poly", gamma=1e30, max_iter=3)]
    (found,) = run(make_data(), learners, limits)
    assert found.status.tolist() == [UNCONVERGED, OVERFLOW]


def test_threads_share_the_device_while_others_stage(monkeypatch):
    monkeypatch.setattr(backend, "_WAITING_SHARE", 1e-12)
    inputs = make_data(), [SVM(gamma=0.5, C=1e-3, tol=1e-8), GaussianBayes()]
    found, expected = run(*inputs, Limits(), n_splits=4, n_threads=3), run(*inputs, n_splits=4)
    np.testing.assert_allclose([r.scores for r in found], [r.scores for r in expected], atol=1e-6)


def test_a_fold_that_cannot_be_fitted_reports_why():
    data = make_data()
    data.labels[4:] = 0
    (found,) = run(data, [SVM()], Limits())
    assert "only one class" in str(found.errors[0])


def test_what_the_device_does_not_do_has_the_cpus_bits():
    data = make_data()
    for values, learners in [
        (data.values, [SVM("sigmoid"), GaussianBayes()]),
        (sparse.csr_array(data.values), [SVM()]),
        (data.values @ data.values.T, [SVM("precomputed")]),
    ]:
        inputs = data._replace(values=values), learners
        (found,), (expected,) = run(*inputs, Limits(memory=1)), run(*inputs)
        assert not found.errors
        np.testing.assert_array_equal(found.scores, expected.scores)


def test_too_little_device_memory_is_an_error():
    with pytest.raises(TooLarge, match="on the GPU"):
        run(make_data(), [SVM()], Limits(memory=100))


def test_a_run_can_be_cancelled():
    with pytest.raises(Cancelled):
        run(make_data(), [SVM()], SOLVERS["large"], n_splits=50, should_cancel=lambda: True)


def test_a_search_takes_the_backend(monkeypatch):
    launched, launch = [], Launcher.run
    monkeypatch.setattr(Launcher, "run", lambda *given: launched.append(1) or launch(*given))
    X, y = make_rows(0, N_ROWS + 4)
    search = partial(foldwise.GridSearchCV, SVC(tol=1e-6), {"C": [0.3, 1.0]}, cv=2)
    found, expected = search(backend="cuda").fit(X, y), search().fit(X, y)
    assert launched
    assert found.best_params_ == expected.best_params_
    np.testing.assert_allclose(found.held_out_.scores, expected.held_out_.scores, atol=1e-4)


def test_finishing_a_pair_leaves_a_recalled_layout_alone():
    worker, fold = Worker(new_flag(), 1e8), Fold.of(make_data())
    members = [(k, ALL, SVM("sigmoid", gamma=gamma)) for k, gamma in enumerate((0.1, 0.2))]
    (chain,) = make_chains(members, N_ROWS)
    before = solve(fold, chain, worker)[2].multipliers

    other = Fold.of(Dataset(*make_rows(1, N_ROWS + 4, 3), 2))
    (pair,) = pairs.stage(chain, pairs.find_walks(chain), other, worker).pairs
    handed = [(job, job + 1, np.zeros(pair.size)) for job in range(2)]
    pairs._finish_pair(pair, pairs.Attempt(np.zeros((2, 0)), handed), worker)
    np.testing.assert_array_equal(solve(fold, chain, worker)[2].multipliers, before)
