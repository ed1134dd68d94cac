"""The CUDA backend beside all of the same machine's cores."""

from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import foldwise
from benchmarks.grids import PAPER_GRID, RBF_GRID, folds
from foldwise.devices import list_devices
from foldwise.errors import InputError
from foldwise.running import Running
from foldwise_engine.data import ALL, Dataset
from foldwise_engine.evaluate import evaluate
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.plan import Candidate, Plan, Ranking
from foldwise_engine.prepare.scaling import ScaleRange
from foldwise_engine.selection.cfs import BestSubset
from foldwise_engine.selection.contingency import chi_squared_scores, gain_scores
from foldwise_engine.selection.filters import Top
from foldwise_engine.selection.rfe import Eliminate
from foldwise_engine.splits import stratified_folds
from foldwise_engine.status import CONVERGED

REPEATS = 30
TOPS = range(1, 11)
AGREEMENT = 0.998


@pytest.fixture
def machine():
    """What is being timed."""
    try:
        return f"{list_devices()[0]}; {Running().executor().n_threads} cores"
    except InputError as error:
        pytest.skip(str(error))


@dataclass(frozen=True)
class Given(Ranking):
    """Looks up the features that a selector chose for the same test rows."""

    selector: int
    chosen: dict = field(compare=False)

    def apply(self, fold, worker):
        return replace(fold, columns=self.chosen[fold.test.tobytes()][self.selector][: self.k])


def plan_with_rankings_given(data):
    """Oh et al.'s 32 feature sets x 45 SVMs x 30 x 10 folds."""
    splits, scale = stratified_folds(data.labels, 10, REPEATS, 0), ScaleRange()
    selectors = Top(10, gain_scores), Top(10, chi_squared_scores), Eliminate(10), BestSubset()
    probe = Plan([Candidate((scale, selector), SVM()) for selector in selectors], splits)
    found = evaluate(data, probe, Running().executor(), lambda _, result: result.choices)
    chosen = {
        split.test.tobytes(): [choices.of(selector) for selector in range(len(selectors))]
        for split, choices in zip(splits, found, strict=True)
    }
    ranked = [(scale, Given(k, selector, chosen)) for selector in range(3) for k in TOPS]
    feature_sets = [*ranked, (scale, Given(ALL, 3, chosen)), (scale,)]
    grid = [
        {name.removeprefix("svc__"): values for name, values in part.items() if "svc" in name}
        for part in PAPER_GRID
    ]
    svms = [SVM(**settings, class_weight="balanced") for settings in ParameterGrid(grid)]
    return Plan([Candidate(steps, svm) for steps in feature_sets for svm in svms], splits)


def test_the_svm_fits_of_compare(machine, race, note, table):
    X, y = table("lung_radiomics_harvardrt")
    data = Dataset(np.ascontiguousarray(X), np.unique(y, return_inverse=True)[1], 2)
    plan = plan_with_rankings_given(data)

    def keep(_, result):
        assert (result.status == CONVERGED).all()
        return result.predicted.astype(np.int8)

    def run(backend):
        return np.hstack(evaluate(data, plan, Running(backend=backend).executor(), keep))

    run("cpu")  # The peer is timed once, so it must be compiled by then.
    work = f"lung_radiomics_harvardrt, {len(plan.candidates) * len(plan.splits):,} SVM fits, CUDA"
    ours, theirs = race(work, partial(run, "cuda"), rounds=3, CPU=(partial(run, "cpu"), 5))
    note(f"{work} ({machine}): {(ours == theirs).mean():.3%} of held-out labels agree.")
    assert (ours == theirs).mean() >= AGREEMENT


def cuml_search(X, y):
    from cuml.svm import SVC as RapidsSVC

    for train, test in folds(5).split(X, y):
        scaled = StandardScaler().fit(X[train]).transform(X)
        for candidate in ParameterGrid(RBF_GRID):
            RapidsSVC(**candidate).fit(scaled[train], y[train]).predict(scaled[test])


def test_rbf_grid(machine, race, note, table):
    X, y = table("magic")
    y = np.unique(y, return_inverse=True)[1]
    pipeline = Pipeline([("scale", StandardScaler()), ("svc", SVC())])
    grid = {f"svc__{name}": values for name, values in RBF_GRID.items()}

    def search(backend, step=1):
        found = foldwise.GridSearchCV(pipeline, grid, cv=folds(5), refit=False, backend=backend)
        return found.fit(X[::step], y[::step])

    search("cpu", step=50)
    peers = {"CPU": (partial(search, "cpu"), 10)}
    if find_spec("cuml"):
        cuml_search(X[::50], y[::50])
        peers["cuML"] = partial(cuml_search, X, y), None
    work = "magic, RBF grid, z-scored, CUDA"
    ours, theirs, *_ = race(work, partial(search, "cuda"), rounds=3, **peers)
    agreement = (ours.held_out_.predicted == theirs.held_out_.predicted).mean()
    note(f"{work} ({machine}): {agreement:.3%} of held-out labels agree.")
    assert ours.cv_results_["converged"].all()
    assert agreement >= AGREEMENT
    np.testing.assert_array_equal(search("cuda").held_out_.scores, ours.held_out_.scores)
