"""Forests, C4.5 and naive Bayes beside scikit-learn and WEKA."""

from functools import partial

import numpy as np
import pytest
from sklearn import ensemble, model_selection
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import foldwise
from benchmarks.grids import CORES, folds
from benchmarks.weka import warm_weka

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPES = ["sonar", "magic", "letter", "singh_prostate"]


@pytest.mark.parametrize(("name", "target"), [("ionosphere", 10), ("vehicle", 2)])
def test_cross_validated_forest(race, note, table, name, target):
    options = {"cv": folds(20), "scoring": "roc_auc" if name == "ionosphere" else "accuracy"}
    inputs = ensemble.RandomForestClassifier(random_state=0), *table(name)
    model_selection.cross_val_score(*inputs, cv=CORES, n_jobs=CORES)  # Starts its processes.
    ours, theirs = race(
        f"{name}, 100-tree forest, 20 folds",
        partial(foldwise.cross_val_score, *inputs, **options),
        cross_val_score=(
            partial(model_selection.cross_val_score, *inputs, n_jobs=CORES, **options),
            target,
        ),
    )
    note(f"{name}, forest: {options['scoring']} {ours.mean():.4f} against {theirs.mean():.4f}.")
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.02)


@pytest.mark.parametrize(
    ("model", "grid", "tolerance"),
    [
        (ensemble.RandomForestClassifier(random_state=0), {"n_estimators": [50, 100]}, 0.03),
        (GaussianNB(), {"var_smoothing": [1e-9, 1e-3, 0.1]}, 1e-9),
    ],
    ids=["forest", "GaussianNB"],
)
def test_search_over_widths(race, table, model, grid, tolerance):
    pipeline = make_pipeline(SelectKBest(), model)
    grid = {f"{pipeline.steps[-1][0]}__{name}": values for name, values in grid.items()}
    grid["selectkbest__k"] = list(range(1, 11))

    def search(library):
        searcher = library.GridSearchCV(
            pipeline, grid, cv=folds(10), scoring="roc_auc", n_jobs=CORES
        )
        return searcher.fit(*data).cv_results_["mean_test_score"]

    data = table("sonar")
    ours, theirs = race(
        f"sonar, {type(model).__name__} on the top 1-10 features, 10 folds",
        partial(search, foldwise),
        GridSearchCV=(partial(search, model_selection), 2),
    )
    np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("name", ["ionosphere", "lung_radiomics_harvardrt"])
def test_c45_beside_weka(race, table, name):
    X, y = table(name)
    repeated = model_selection.RepeatedStratifiedKFold(n_splits=10, n_repeats=30, random_state=0)
    splits = list(repeated.split(X, y))
    model = foldwise.C45Classifier()
    with warm_weka("classifiers.trees.J48", X, y, splits) as weka:
        scores, outputs = race(
            f"{name}, C4.5, 30 x 10 folds",
            partial(foldwise.cross_val_score, model, X, y, cv=splits),
            rounds=3,
            J48=(weka, 10),
        )
    for (train, test), expected, score in zip(splits, outputs, scores, strict=False):
        model.fit(X[train], y[train])
        np.testing.assert_allclose(model.predict_proba(X[test]).ravel(), expected, atol=1e-11)
        assert model.score(X[test], y[test]) == pytest.approx(score)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(
    ("model", "peer"),
    [
        (
            foldwise.RandomForestClassifier(random_state=0),
            ensemble.RandomForestClassifier(random_state=0, n_jobs=CORES),
        ),
        (foldwise.C45Classifier(), DecisionTreeClassifier(criterion="entropy", random_state=0)),
        (foldwise.NaiveBayes(), GaussianNB()),
    ],
    ids=["forest", "C4.5", "Bayes"],
)
def test_single_fit(race, table, name, model, peer):
    """Only the forests are the same model; the others are scikit-learn's nearest."""
    X, y = table(name)
    train, test = next(folds(3).split(X, y))
    inputs = X[train], y[train], X[test]

    def fit(estimator, training, outcome, rows):
        return estimator.fit(training, outcome).predict_proba(rows)

    def auc(chances):
        return roc_auc_score(y[test][:, None] == model.classes_, chances)

    ours, theirs = race(
        f"{name}, one {type(model).__name__}",
        partial(fit, model, *inputs),
        **{type(peer).__name__: (partial(fit, peer, *inputs), 1)},
    )
    assert auc(ours) > auc(theirs) - (0.02 if isinstance(model, type(peer)) else 0.15)
