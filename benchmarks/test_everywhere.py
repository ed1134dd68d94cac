"""Large grids, start-up and threads, beside the fastest peer."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC

import foldwise
from benchmarks.grids import CORES, PAPER_GRID, PEER_LIMIT, RBF_GRID, folds, paper_pipeline
from benchmarks.tables import load_scaled
from benchmarks.timing import FOLDWISE, process, seconds

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("table")]


def intelex():
    return pytest.importorskip("sklearnex.svm").SVC


@pytest.mark.parametrize(
    ("name", "n_rows", "n_splits", "target"),
    [
        ("svmguide1", None, 5, 15),
        ("spambase", None, 5, 15),
        ("letter", 4000, 5, 15),
        ("mammography", None, 5, 8),
        ("magic", None, 2, 8),
        ("letter", None, 2, 8),
    ],
)
def test_rbf_grid(race, name, n_rows, n_splits, target):
    """The peers run only `n_splits` of the five splits, and their times are scaled up."""
    X, y = load_scaled(name, n_rows)
    splits = list(folds(5).split(X, y))

    def search(kind, model, cv, n_jobs):
        fitted = kind(model, RBF_GRID, cv=cv, refit=False, n_jobs=n_jobs).fit(X, y)
        return np.mean([fitted.cv_results_[f"split{k}_test_score"] for k in range(n_splits)], 0)

    peer = partial(search, GridSearchCV, cv=splits[:n_splits])
    ours, *theirs = race(
        f"{name}, {len(y):,} rows, RBF grid",
        partial(search, foldwise.GridSearchCV, SVC(), splits, CORES),
        rounds=3 if n_splits == 5 else 1,
        peer_share=n_splits / 5,
        GridSearchCV=(partial(peer, SVC(), n_jobs=CORES), target),
        intelex=(partial(peer, intelex()(), n_jobs=1), target),  # It has its own threads.
    )
    assert np.abs(ours - theirs[0]).mean() <= 0.002


@pytest.mark.parametrize("name", ["spambase", "magic"])
def test_linear_grid(race, name):
    X, y = load_scaled(name)
    svc, grid = SVC(kernel="linear", max_iter=PEER_LIMIT), {"C": np.logspace(-3, 3, 10)}

    def search(kind, model):
        fitted = kind(model, grid, cv=folds(5), refit=False, n_jobs=CORES).fit(X, y)
        return fitted.cv_results_["mean_test_score"]

    ours, theirs, _ = race(
        f"{name}, linear, 10 C",
        partial(search, foldwise.GridSearchCV, svc),
        rounds=3,
        GridSearchCV=(partial(search, GridSearchCV, svc), 50),
        # It penalises the intercept, and stops after 1,000 passes.
        LIBLINEAR=(partial(search, GridSearchCV, LinearSVC(loss="hinge")), None),
    )
    assert np.abs(ours - theirs)[:5].mean() <= 0.002  # Above these, the peer stops short.


def test_help(note):
    ours = seconds(process(FOLDWISE, "--help"), 15)
    bare = seconds(process(sys.executable, "-c", "import click"), 15)
    note(f"foldwise --help: {ours * 1e3:.0f} ms, {ours / bare:.2f} of importing click (target: 2).")


@pytest.mark.parametrize("name", ["paper grid", "spambase"])
def test_two_threads(note, table, name):
    """Two separate searches at once share only the machine and the interpreter's lock."""
    if name == "spambase":
        model, grid, n_splits, data = SVC(), RBF_GRID, 5, load_scaled(name)
    else:
        model, grid, n_splits = paper_pipeline(MinMaxScaler()), PAPER_GRID, 10
        data = table("lung_radiomics_harvardrt")

    def search(n_jobs):
        options = {"cv": folds(n_splits), "refit": False, "n_jobs": n_jobs}
        return foldwise.GridSearchCV(model, grid, **options).fit(*data).held_out_.scores

    with ThreadPoolExecutor(2) as pool:
        ways = partial(search, 1), partial(search, 2), lambda: list(pool.map(search, (1, 1)))
        one, two, both = np.array([[seconds(way) for way in ways] for _ in range(5)]).T
    np.testing.assert_array_equal(search(1), search(2))
    note(
        f"Two threads against one, {name}: {np.median(one / two):.2f}x (target: 1.85x); "
        f"two separate searches at once, {np.median(2 * one / both):.2f}x."
    )
