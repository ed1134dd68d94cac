"""foldwise inside other programs."""

import multiprocessing
import random
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tests.reference import kernel_matrix, make_rows
from threadpoolctl import threadpool_info

import foldwise
from foldwise import arrays

EXAMPLES = Path(__file__).parents[2] / "examples"
CANDIDATES = [
    arrays.Candidate((arrays.Standardise(), arrays.Top(2)), arrays.SVM(C=C)) for C in (1, 9)
]


def search(X=None):
    rows, y = make_rows(0)
    pipeline = make_pipeline(StandardScaler(), SVC())
    fitted = foldwise.GridSearchCV(pipeline, {"svc__C": [1, 9]}).fit(rows if X is None else X, y)
    return fitted.held_out_.scores


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
def test_gram_matrix(name):
    A = make_rows(0, 21)[0].astype(np.float32)
    expected = kernel_matrix(A.astype(float), A[::2].astype(float), name, 0.3, 1.0, 2)
    np.testing.assert_allclose(
        arrays.gram_matrix(A, A[::2], name, 0.3, 1.0, 2), expected, atol=1e-12
    )


@pytest.mark.parametrize("n_rows", [50, 700])
def test_solve_path_matches_scikit_learn(n_rows):
    (X, y), done = make_rows(0, n_rows), []
    gram, weights, costs = arrays.gram_matrix(X, X, gamma=0.5), 1.0 + y, [3, 0.3, 1]
    path = arrays.solve_path(gram, y, costs, weights, tol=1e-8, progress=done.append)
    assert path.converged.all()
    assert done[-1] == 3
    for C, multipliers, intercept in zip(costs, *path[:2], strict=True):
        expected = SVC(C=C, gamma=0.5, tol=1e-8).fit(X, y, weights).decision_function(X)
        np.testing.assert_allclose(gram @ multipliers + intercept, expected, atol=1e-4)


def test_evaluate_reports_progress_and_can_be_cancelled():
    (X, y), done = make_rows(0), []
    splits = arrays.stratified_folds(y, 4, 1, 0)
    result = arrays.evaluate(X, y, CANDIDATES, splits, progress=done.append)
    assert sum(done) == 8
    assert result.converged.all()
    assert len(result.choices[0].of(1)) == 2
    X, y = make_rows(0, 20_000, signal=0)
    slow = [arrays.Candidate((), arrays.SVM(C=1e5, gamma=1.0))]
    with pytest.raises(arrays.Cancelled):
        arrays.evaluate(X, y, slow, arrays.stratified_folds(y, 4, 1, 0), should_cancel=lambda: True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X, y: arrays.solve_path(X, y, [1]), "square"),
        (lambda X, y: arrays.solve_path(X @ X.T, 0 * y, [1]), "Both classes"),
        (lambda X, y: arrays.solve_path(X @ X.T, y, [0]), "positive"),
        (lambda X, y: arrays.gram_matrix(X, X.T), "same number"),
        (lambda X, y: arrays.evaluate(X, y - 1, CANDIDATES, [([0], [1])]), "from 0"),
        (lambda X, y: arrays.evaluate(X, y, CANDIDATES, [([0], [80])]), "out of bounds"),
        (lambda X, y: arrays.evaluate(X, y, [((), arrays.SVM(C=-1))], [([0], [1])]), "positive"),
    ],
)
def test_bad_arrays_are_refused(call, cause):
    with pytest.raises((ValueError, IndexError), match=cause):
        call(*make_rows(0))


def test_the_array_interface_needs_neither_pandas_nor_scikit_learn():
    code = """
import sys
from foldwise.arrays import *
evaluate([[0], [1], [2]], [0, 1, 1], [Candidate((), SVM())], [([0, 1], [2])])
print(sorted({"pandas", "sklearn", "numba.cuda"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("name", ["optuna_objective", "njit_loop"])
def test_examples(name, capsys):
    pytest.importorskip("optuna" if "optuna" in name else "numba")
    runpy.run_path(EXAMPLES / f"{name}.py")
    assert float(capsys.readouterr().out.split()[-1]) > 0.85


def global_state():
    limits = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    return limits, np.random.get_state()[2], random.getstate()


def test_concurrent_callers_leave_no_trace(capfd):
    expected = search()
    before = global_state()
    with ThreadPoolExecutor(6) as pool:
        for scores in pool.map(lambda _: search(), range(12)):
            np.testing.assert_array_equal(scores, expected)
    assert global_state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "joblib"])
def test_other_processes_give_the_same_bits(method):
    X, y = make_rows(0)
    arguments = X, y, CANDIDATES, arrays.stratified_folds(y, 4, 1, 0)
    expected = arrays.evaluate(*arguments).held_out.scores
    if method == "joblib":
        (found,) = joblib.Parallel(2)([joblib.delayed(arrays.evaluate)(*arguments)])
    elif method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    else:
        with multiprocessing.get_context(method).Pool(1) as pool:
            found = pool.apply(arrays.evaluate, arguments)
    np.testing.assert_array_equal(found.held_out.scores, expected)


def test_any_memory_layout_works_and_is_left_alone(tmp_path):
    X = make_rows(0)[0].astype(np.float32)
    np.save(tmp_path / "X.npy", X.astype(float))
    expected, original = search(X.astype(float)), X.copy()
    for view in (
        X,
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", "r"),
    ):
        np.testing.assert_array_equal(search(view), expected)
        np.testing.assert_array_equal(view, original)
