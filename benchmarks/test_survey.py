"""Estimators, selectors, searches and the command line on every table, beside the faster peer.

Run with `-k` to choose rows or columns. The tables are z-scored.
"""

import operator
import sys
import time
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, feature_selection, linear_model, model_selection, neighbors, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import foldwise
from benchmarks.grids import CORES, PEER_LIMIT, RBF_GRID, folds
from benchmarks.tables import TABLES, load_scaled
from benchmarks.timing import FOLDWISE, process, typical_seconds

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("table")]

LINEAR = svm.SVC(kernel="linear", max_iter=PEER_LIMIT)
# Unweighted, a few weak features often give w = 0, which LIBSVM then ranks by its round-off.
BALANCED = clone(LINEAR).set_params(class_weight="balanced")
FOREST = {"random_state": 0, "n_jobs": CORES}

# Ours, scikit-learn's, where intelex has one, and the least share of labels that must agree.
# Forests draw other numbers, and the last two peers are only the nearest models.
CLASSIFIERS = {
    "RBF SVC": (foldwise.SVC(), svm.SVC(), "svm", 0.998),
    "Linear SVC": (foldwise.SVC(kernel="linear"), LINEAR, "svm", 0.998),
    "Ridge": (
        foldwise.LogisticRegression(),
        linear_model.LogisticRegression(),
        "linear_model",
        0.95,
    ),
    "Lasso": (
        foldwise.LogisticRegression(l1_ratio=1),
        linear_model.LogisticRegression(l1_ratio=1, solver="saga", random_state=0),
        None,
        0.95,
    ),
    "k-NN": (foldwise.KNeighborsClassifier(), neighbors.KNeighborsClassifier(), "neighbors", 0.95),
    "Forest": (
        foldwise.RandomForestClassifier(**FOREST),
        ensemble.RandomForestClassifier(**FOREST),
        "ensemble",
        0.6,
    ),
    "C4.5": (foldwise.C45Classifier(), DecisionTreeClassifier(criterion="entropy"), None, 0.4),
    "Bayes": (foldwise.NaiveBayes(), GaussianNB(), None, 0.6),
}
SELECTORS = {
    "F-test": (foldwise.SelectKBest(k=3), feature_selection.SelectKBest(k=3)),
    "RFE": tuple(
        library.RFE(BALANCED, n_features_to_select=3, step=0.1)
        for library in (foldwise, feature_selection)
    ),
}


@pytest.fixture(scope="module")
def ratios(note):
    """Collects each table's ratios, and prints them as one table."""
    found = defaultdict(dict)
    yield found
    columns = list(dict.fromkeys(work for row in found.values() for work in row))
    note(f"\n| Table | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for name, row in found.items():
        cells = (f"{row[work]:.3g}" if work in row else "" for work in columns)
        note(f"| {name} | {' | '.join(cells)} |")


def race(run, ours, *peers):
    """Our result, the first peer's, and the ratio of the fastest peer's time to ours."""
    run(ours)
    results, times = [], []
    for each in ours, *peers:
        time.sleep(0.1)  # The last library's threads are still spinning.
        result, taken = typical_seconds(partial(run, each))
        results.append(result)
        times.append(taken)
    return *results[:2], min(times[1:]) / times[0]


@pytest.mark.parametrize("work", CLASSIFIERS)
@pytest.mark.parametrize("name", TABLES)
def test_fit_and_predict(ratios, name, work):
    (X, y), (ours, stock, module, least) = load_scaled(name), CLASSIFIERS[work]
    peers, cut = [stock], len(y) * 4 // 5
    if module:
        kind = getattr(pytest.importorskip(f"sklearnex.{module}"), type(stock).__name__)
        peers.append(kind(**stock.get_params()))

    def run(model):
        return model.fit(X[:cut], y[:cut]).predict(X[cut:])

    found, expected, ratios[name][work] = race(run, ours, *peers)
    if np.max(getattr(stock, "n_iter_", 0)) != getattr(stock, "max_iter", None):
        assert np.sum(found != expected) <= 1 + (1 - least) * len(found)


@pytest.mark.parametrize("work", SELECTORS)
@pytest.mark.parametrize("name", TABLES)
def test_selection(ratios, name, work):
    X, y = load_scaled(name, 5000)  # LIBSVM would take minutes over the rest.

    def run(selector):
        return clone(selector).fit(X, y)

    ours, theirs, ratios[name][work] = race(run, *SELECTORS[work])
    if work == "RFE" and (ours.support_ != theirs.support_).any():  # Ours ranks by the optimum.
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            try:
                theirs = run(clone(theirs).set_params(estimator__tol=1e-7))
            except ConvergenceWarning:
                pytest.skip("LIBSVM does not converge, so its ranking is no reference")
    np.testing.assert_array_equal(ours.get_support(), theirs.get_support())


@pytest.mark.parametrize("work", ["RBF SVC", "Ridge", "k-NN"])
@pytest.mark.parametrize("name", TABLES)
def test_cross_validation(ratios, name, work):
    X, y = load_scaled(name)

    def run(score):
        return score(CLASSIFIERS[work][1], X, y, cv=folds(5))

    # Processes can cost the peer more than they save, so it gets the better of both.
    peers = (partial(model_selection.cross_val_score, n_jobs=n_jobs) for n_jobs in (1, CORES))
    found, expected, ratios[name][f"{work} CV"] = race(run, foldwise.cross_val_score, *peers)
    assert found.mean() == pytest.approx(expected.mean(), abs=0.015)


@pytest.mark.parametrize("name", TABLES)
def test_search(ratios, name):
    X, y = load_scaled(name, 1000)

    def run(search):
        return search(svm.SVC(), RBF_GRID, cv=folds(5)).fit(X, y).cv_results_["mean_test_score"]

    peers = (partial(model_selection.GridSearchCV, n_jobs=n_jobs) for n_jobs in (1, CORES))
    found, expected, ratios[name]["Grid"] = race(run, foldwise.GridSearchCV, *peers)
    assert np.abs(found - expected).mean() <= 0.002


SCRIPT = """
import sys, pandas as pd
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.preprocessing import MinMaxScaler
from benchmarks.grids import PAPER_GRID, folds, paper_pipeline
X = pd.read_csv(sys.argv[1])
y = X.pop("outcome")
tenth = [{key: [each[key]] for key in each} for each in list(ParameterGrid(PAPER_GRID))[::9]]
scoring = "roc_auc" if y.nunique() == 2 else "balanced_accuracy"
search = GridSearchCV(paper_pipeline(MinMaxScaler()), tenth, cv=folds(10), scoring=scoring)
search.fit(X.to_numpy(), y)
"""


@pytest.mark.parametrize("name", TABLES)
def test_command(ratios, name, tmp_path):
    """The whole process, with its report, beside a script that searches a tenth of its grid."""
    (X, y), path = load_scaled(name, 1000), tmp_path / "table.csv"
    outcome = y if y.max() == 1 else [f"class {label}" for label in y]
    pd.DataFrame(X).add_prefix("x").assign(outcome=outcome).to_csv(path, index=False)
    ours = process(FOLDWISE, "search", path, "--outcome", "outcome", "--out", tmp_path)
    *_, ratios[name]["Command"] = race(
        operator.call, ours, process(sys.executable, "-c", SCRIPT, path)
    )
    assert (tmp_path / "report.html").exists()
