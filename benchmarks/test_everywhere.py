"""Large grids, single fits and start-up, beside the fastest peer."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import foldwise
from benchmarks.grids import CORES, PAPER_GRID, PEER_LIMIT, RBF_GRID, folds, paper_pipeline
from benchmarks.tables import find_table
from benchmarks.timing import seconds

pytestmark = pytest.mark.filterwarnings("ignore")

FOLDWISE = str(Path(sys.executable).with_name("foldwise"))


def scaled(table, name, n_rows=None):
    X, y = table(name)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return StandardScaler().fit_transform(X[rows]), np.unique(y[rows], return_inverse=True)[1]


def intelex():
    return pytest.importorskip("sklearnex.svm").SVC


@pytest.mark.parametrize(
    ("name", "n_rows", "target"),
    [
        ("svmguide1", None, 15),
        ("spambase", None, 15),
        ("letter", 4000, 15),
        ("mammography", None, 8),
        ("magic", None, 8),
        ("letter", None, 8),
    ],
)
def test_rbf_grid(race, table, name, n_rows, target):
    X, y = scaled(table, name, n_rows)

    def search(kind, model, n_jobs):
        fitted = kind(model, RBF_GRID, cv=folds(5), refit=False, n_jobs=n_jobs).fit(X, y)
        return fitted.cv_results_["mean_test_score"]

    ours, *theirs = race(
        f"{name}, {len(y):,} rows, RBF grid",
        partial(search, foldwise.GridSearchCV, SVC(), CORES),
        rounds=1,
        GridSearchCV=(partial(search, GridSearchCV, SVC(), CORES), target),
        intelex=(partial(search, GridSearchCV, intelex()(), 1), target),  # It has its own threads.
    )
    assert np.abs(ours - theirs[0]).mean() <= 0.002


@pytest.mark.parametrize("name", ["spambase", "magic"])
def test_linear_grid(race, table, name):
    X, y = scaled(table, name)

    def search(kind):
        model, grid = SVC(kernel="linear", max_iter=PEER_LIMIT), {"C": np.logspace(-3, 3, 10)}
        fitted = kind(model, grid, cv=folds(5), refit=False, n_jobs=CORES).fit(X, y)
        return fitted.cv_results_["mean_test_score"]

    ours, theirs = race(
        f"{name}, linear, 10 C",
        partial(search, foldwise.GridSearchCV),
        rounds=3,
        GridSearchCV=(partial(search, GridSearchCV), 50),
    )
    assert np.abs(ours - theirs)[:5].mean() <= 0.002  # Above these, the peer stops short.


@pytest.mark.parametrize(
    "name",
    [
        "sonar",
        "singh_prostate",
        "vehicle",
        "osteoradionecrosis",
        "madelon",
        "svmguide1",
        "spambase",
        "mammography",
        "magic",
        "letter",
    ],
)
def test_one_fit_and_predict(note, table, name):
    X, y = scaled(table, name)
    cut, calls = len(y) * 4 // 5, {}

    def run(kind):
        calls[kind] = kind().fit(X[:cut], y[:cut]).predict(X[cut:])

    rounds = 3 if len(y) > 10_000 else 9
    ours, stock, intel = (
        seconds(partial(run, kind), rounds) for kind in (foldwise.SVC, SVC, intelex())
    )
    assert np.mean(calls[foldwise.SVC] == calls[SVC]) >= 0.998
    note(
        f"| {name}, {X.shape[0]:,} x {X.shape[1]:,} | {ours * 1e3:.3g} ms | {stock / ours:.1f}x "
        f"| {intel / ours:.1f}x | 2x{'' if min(stock, intel) >= 2 * ours else ', MISSED'} |"
    )


def process(*command):
    return partial(subprocess.run, command, check=True, capture_output=True)


def test_help(note):
    ours = seconds(process(FOLDWISE, "--help"), 15)
    bare = seconds(process(sys.executable, "-c", "import click"), 15)
    note(f"foldwise --help: {ours * 1e3:.0f} ms, {ours / bare:.2f} of importing click (target: 2).")


SCRIPT = """
import sys, pandas as pd
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.preprocessing import MinMaxScaler
from benchmarks.grids import PAPER_GRID, folds, paper_pipeline
X = pd.read_csv(sys.argv[1])
y = X.pop("outcome")
tenth = [{key: [each[key]] for key in each} for each in list(ParameterGrid(PAPER_GRID))[::9]]
GridSearchCV(paper_pipeline(MinMaxScaler()), tenth, cv=folds(10), scoring="roc_auc").fit(X, y)
"""


@pytest.mark.usefixtures("table")
def test_whole_command(race, tmp_path):
    path = find_table("sonar")
    options = "--outcome", "outcome", "--event", "Mine", "--out", tmp_path
    race(
        "foldwise search on sonar, whole process",
        process(FOLDWISE, "search", path, *options),
        script_with_a_tenth_of_the_grid=(process(sys.executable, "-c", SCRIPT, path), 1),
    )


def test_two_threads(note, table):
    X, y = table("lung_radiomics_harvardrt")
    search = foldwise.GridSearchCV(
        paper_pipeline(MinMaxScaler()), PAPER_GRID, cv=folds(10), refit=False
    )
    large = foldwise.GridSearchCV(SVC(), RBF_GRID, cv=folds(5), refit=False)
    for name, each, data in (
        ("paper grid", search, (X, y)),
        ("spambase", large, scaled(table, "spambase")),
    ):
        one, two = (seconds(partial(each.set_params(n_jobs=n).fit, *data), 5) for n in (1, 2))
        note(f"Two threads against one, {name}: {one / two:.2f}x (target: 1.85x).")
