"""The honest procedures: whether they are right, and what they cost."""

import time
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import foldwise
from benchmarks.grids import CORES, PAPER_GRID, folds, paper_pipeline, paper_search
from benchmarks.simulation import Scenario, simulate_estimates, simulate_p_values
from benchmarks.timing import seconds
from foldwise_engine.data import Dataset
from foldwise_engine.executor import Executor
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate
from foldwise_engine.prepare.scaling import ScaleRange
from foldwise_engine.procedures.assessment import metric_names
from foldwise_engine.procedures.correction import Corrector
from foldwise_engine.procedures.search import Study
from foldwise_engine.selection.filters import Top
from foldwise_engine.splits import Scheme, stratified_folds

SHAPES = [(40, 20, 1000), (40, 5000, 1000), (100, 500, 400), (300, 20, 100), (300, 5000, 400)]


@pytest.mark.parametrize("shift", [0, 0.7])
@pytest.mark.parametrize("prevalence", [0.5, 0.2])
@pytest.mark.parametrize(("n_rows", "n_features", "n_runs"), SHAPES)
def test_simulated_estimates(note, n_rows, n_features, n_runs, prevalence, shift):
    scenario = Scenario(n_rows, n_features, prevalence, shift)
    naive, value, low, high, truth = simulate_estimates(scenario, n_runs)
    errors, coverage = value - truth, np.mean((low <= truth) & (truth <= high))
    note(
        f"| {n_rows} x {n_features} | {prevalence:.0%} | {'signal' if shift else 'noise'} "
        f"| {truth.mean():.3f} | {naive.mean():.3f} | {value.mean():.3f} "
        f"| {errors.mean():+.3f} ± {errors.std() / n_runs**0.5:.3f} "
        f"| {coverage:.0%} | {np.mean(high - low):.2f} |"
    )
    assert abs(errors.mean()) < (0.03 if shift else 0.02)
    assert coverage >= 0.9


@pytest.mark.parametrize("scenario", [Scenario(40, 20, 0.2, 0), Scenario(100, 500, 0.5, 0)])
def test_simulated_permutation_tests(note, scenario):
    n_runs = 200
    rate = np.mean(simulate_p_values(scenario, n_runs, n_permutations=19) <= 0.05)
    note(f"{scenario}: the permutation test rejects {rate:.1%} of {n_runs} noise tables at 5%.")
    assert rate <= 0.05 + 2 * (0.05 * 0.95 / n_runs) ** 0.5


def test_leave_one_out(race, table):
    pipeline = Pipeline([("scale", StandardScaler()), ("svc", SVC())])
    grid = {"svc__C": np.logspace(-1, 4, 6), "svc__gamma": np.logspace(-3, -1, 5)}

    def search(kind):
        return kind(pipeline, grid, cv=LeaveOneOut(), n_jobs=CORES).fit(*data).cv_results_

    data = table("ionosphere")
    ours, theirs = race(
        "ionosphere, leave-one-out, 30 RBF settings",
        partial(search, foldwise.GridSearchCV),
        GridSearchCV=(partial(search, GridSearchCV), 50),
    )
    assert np.abs(ours["mean_test_score"] - theirs["mean_test_score"]).mean() <= 0.002


def test_cost_per_fit_of_nesting_and_permuting(note, table):
    X, y = table("lung_radiomics_harvardrt")
    pipeline = paper_pipeline(MinMaxScaler())
    search = GridSearchCV(pipeline, PAPER_GRID, cv=folds(10), scoring="roc_auc")
    assess = partial(foldwise.assess, pipeline, PAPER_GRID, X, y, n_jobs=CORES)
    plain = seconds(partial(paper_search, foldwise.GridSearchCV, MinMaxScaler(), X, y), rounds=9)
    for name, n_searches, work in [
        (
            "cross_val_score of the search",
            10,
            partial(foldwise.cross_val_score, search, X, y, cv=folds(10), n_jobs=CORES),
        ),
        ("nested 10 x 10", 11, partial(assess, nested=True)),
        ("100 permutations", 101, partial(assess, permutations=100)),
    ]:
        ratio = seconds(work) / n_searches / plain
        note(f"{name}: a fit costs {ratio:.2f} of the plain search's (target: at most 1).")


@pytest.mark.parametrize("metric", ["auc", "mcc"])
def test_cost_of_the_correction(note, table, metric):
    X, y = table("lung_radiomics_harvardrt")
    kernels = [{"gamma": gamma} for gamma in np.geomspace(0.02, 2, 9)] + [{"kernel": "linear"}]
    kernels += [
        {"kernel": "poly", "gamma": 1, "degree": d, "coef0": e} for d in (2, 3, 4) for e in (0, 1)
    ]
    candidates = [
        Candidate((ScaleRange(), Top(k)), SVM(C=C, class_weight="balanced", **kernel))
        for k in range(1, 33)
        for kernel in kernels
        for C in (1, 10, 100)
    ]
    data, units, threads = (
        Dataset(np.ascontiguousarray(X), y, 2),
        np.arange(len(y)),
        Executor(CORES),
    )
    study = Study(data, units, candidates, Metric(metric), Scheme(), 0, threads)
    started = time.perf_counter()
    held_out = study.run(stratified_folds(y, 10, 30, 0), candidates).held_out
    searching = time.perf_counter() - started

    def correct():
        corrector = Corrector(held_out, units, study.metric, 0, threads)
        corrector.correct(np.arange(len(candidates)), [Metric(name) for name in metric_names(2)])

    correcting = seconds(correct)
    note(
        f"Correction by {metric} of {len(candidates):,} candidates x {len(y)} rows x 30 repeats: "
        f"{correcting:.2f} s, {correcting / searching:.2f} of the search (target: under 0.33)."
    )
