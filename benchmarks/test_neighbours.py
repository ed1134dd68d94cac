"""Nearest neighbours beside scikit-learn, and the Fisher ratio beside one sum."""

import timeit
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from benchmarks.grids import CORES, folds


@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler()], ids=["raw", "z-scored"])
def test_neighbour_grid(race, note, table, scaler):
    X, y = table("magic")
    rows = np.random.default_rng(0).choice(len(X), 5000, replace=False)
    pipeline = Pipeline([("scale", scaler), ("knn", KNeighborsClassifier())])
    grid = {"knn__n_neighbors": range(1, 51), "knn__weights": ["uniform", "distance"]}

    def search(kind):
        return kind(pipeline, grid, cv=folds(10), n_jobs=CORES).fit(X[rows], y[rows])

    work = f"magic, k-NN grid, {'raw' if scaler == 'passthrough' else 'z-scored'}"
    ours, theirs = race(
        work,
        partial(search, foldwise.GridSearchCV),
        GridSearchCV=(partial(search, GridSearchCV), 50),
    )
    gaps = np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"])
    note(f"{work}: mean accuracies differ by {gaps.max():.1g} at most.")
    assert gaps.max() < 1e-12
    assert ours.best_params_ == theirs.best_params_


@pytest.mark.parametrize(
    ("n_rows", "width", "n_queries", "settings"),
    [
        (200, 30, 50, {}),
        (200_000, 3, 20_000, {}),
        (20_000, 12, 2000, {}),
        (20_000, 30, 4000, {"p": 1}),
        (10_000, 784, 2000, {}),
        (5000, 30, 1000, {"n_neighbors": 1001}),
    ],
)
def test_fit_and_predict(race, n_rows, width, n_queries, settings):
    rng = np.random.default_rng(0)
    X, queries = np.split(rng.normal(size=(n_rows + n_queries, width)), [n_rows])
    y = rng.integers(2, size=n_rows)

    def predict(kind):
        return kind(**settings, n_jobs=CORES).fit(X, y).predict(queries)

    ours, theirs = race(
        f"k-NN fit and predict, {n_rows:,} x {width}, {n_queries:,} queries {settings or ''}",
        partial(predict, foldwise.KNeighborsClassifier),
        sklearn=(partial(predict, KNeighborsClassifier), 1),
    )
    np.testing.assert_array_equal(ours, theirs)


def test_fisher_ranking(note):
    X = np.random.default_rng(0).lognormal(6, 1, size=(27, 604_258))
    y = np.arange(27) % 3 > 0
    works = {
        "one sum": X.sum,
        "scores": partial(foldwise.fisher_ratio, X, y),
        "scores and a full sort": lambda: np.argsort(foldwise.fisher_ratio(X, y)),
        "a whole signature": partial(foldwise.SignatureClassifier().fit, X, y),
    }
    seconds = {name: min(timeit.repeat(work, number=1)) for name, work in works.items()}
    unit = seconds.pop("one sum")
    costs = ", ".join(f"{name} {taken / unit:.1f}" for name, taken in seconds.items())
    note(f"Fisher ratio of 27 x 604,258, in NumPy sums of {unit:.2g} s: {costs} (ranking: 3).")
    within = X[y].var(axis=0, ddof=1) + X[~y].var(axis=0, ddof=1)
    expected = (X[y].mean(axis=0) - X[~y].mean(axis=0)) ** 2 / within
    np.testing.assert_allclose(foldwise.fisher_ratio(X, y), expected, atol=1e-12)
