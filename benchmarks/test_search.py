"""SVM grid searches beside scikit-learn and the hand loop."""

import os
import sys
import time
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import foldwise
from benchmarks.grids import CORES, RBF_GRID, folds, hand_loop, paper_search
from benchmarks.timing import run_fresh

pytestmark = pytest.mark.filterwarnings("ignore")

SCALERS = {"min-max": MinMaxScaler(), "z-scored": StandardScaler()}


def score_gaps(ours, theirs):
    return np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("name", "scaling", "targets"),
    [
        ("lung_radiomics_harvardrt", "min-max", (400, 45)),
        ("lung_radiomics_harvardrt", "z-scored", (800, 500)),
        ("sonar", "min-max", (1, 1)),
        ("alon_colon", "min-max", (1, 1)),
        ("osteoradionecrosis", "min-max", (1, 1)),
        ("vehicle", "min-max", (1,)),
    ],
)
def test_paper_grid(race, note, table, name, scaling, targets):
    inputs = SCALERS[scaling], *table(name)
    stock = partial(paper_search, GridSearchCV, *inputs)
    peers = {"GridSearchCV": (stock, targets[0])}
    if len(targets) > 1:
        peers["hand_loop"] = partial(hand_loop, *inputs), targets[1]
    if scaling == "min-max" and len(inputs[1]) < 300:  # Processes may cost more than they save.
        peers["one_process"] = partial(stock, n_jobs=1), targets[0]
    work = f"{name}, paper grid, {scaling}"
    ours, theirs, *others = race(
        work,
        partial(paper_search, foldwise.GridSearchCV, *inputs),
        rounds=15,
        **peers,
    )

    assert ours.cv_results_["converged"].all()
    gaps = score_gaps(ours, theirs)
    assert np.median(gaps) < 1e-3
    note(
        f"{work}: mean scores differ by {np.median(gaps):.1g} in the median, {gaps.max():.1g} at "
        f"most; best {ours.best_score_:.4f} against {theirs.best_score_:.4f}."
    )
    for scores, is_comparable, _ in others[:1]:
        agreement = ((scores >= 0) == ours.held_out_.predicted)[is_comparable].mean()
        note(f"  {agreement:.3%} of {is_comparable.sum():,} comparable held-out labels agree.")
        assert agreement >= 0.998


@pytest.mark.parametrize(("name", "target"), [("spambase", 5), ("vehicle", 1)])
def test_rbf_grid(race, note, table, name, target):
    X, y = table(name)
    pipeline = Pipeline([("scale", StandardScaler()), ("svc", SVC())])

    def search(kind):
        return kind(
            pipeline,
            {f"svc__{name}": RBF_GRID[name] for name in RBF_GRID},
            cv=folds(5),
            n_jobs=CORES,
        ).fit(X, y)

    work = f"{name}, RBF grid, z-scored"
    ours, theirs = race(
        work,
        partial(search, foldwise.GridSearchCV),
        rounds=3,
        GridSearchCV=(partial(search, GridSearchCV), target),
    )
    assert ours.cv_results_["converged"].all()
    assert score_gaps(ours, theirs).mean() <= 0.002
    note(f"{work}: mean accuracies differ by {score_gaps(ours, theirs).max():.1g} at most.")


PEAK_MEMORY = """
import foldwise
from benchmarks.grids import paper_search
from benchmarks.tables import load_table
from sklearn.preprocessing import MinMaxScaler, StandardScaler
for scaler in MinMaxScaler(), StandardScaler():
    paper_search(foldwise.GridSearchCV, scaler, *load_table("lung_radiomics_harvardrt"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.usefixtures("table")
def test_first_run_and_peak_memory(note, tmp_path):
    runs = []
    for _ in range(2):
        started = time.perf_counter()
        (peak,) = run_fresh(PEAK_MEMORY, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
        runs.append((time.perf_counter() - started, peak))
    (cold, cold_peak), (warm, warm_peak) = runs
    note(f"First-run compilation: {cold - warm:.0f} s (aim: under 40 s).")
    note(f"Peak memory: {warm_peak:.0f} MB; {cold_peak:.0f} MB while compiling (target: 500 MB).")
    assert warm_peak < 500
