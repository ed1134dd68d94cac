"""Logistic paths, single fits and forward selection beside scikit-learn."""

from functools import partial

import numpy as np
import pytest
from sklearn import feature_selection, linear_model, model_selection
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import foldwise
from benchmarks.grids import CORES

pytestmark = pytest.mark.filterwarnings("ignore")

COSTS = np.logspace(-4, 4, 30)
PENALTIES = {"ridge": {}, "lasso": {"l1_ratio": 1.0, "solver": "saga", "random_state": 0}}


def objective(model, X, y):
    loss = log_loss(y, model.predict_proba(X), normalize=False)
    lasso, ridge = np.abs(model.coef_).sum(), (model.coef_**2).sum() / 2
    return loss + (model.l1_ratio * lasso + (1 - model.l1_ratio) * ridge) / model.C


@pytest.mark.parametrize("penalty", PENALTIES)
def test_path(race, note, table, penalty):
    X, y = table("hypothyroidism_train")
    X, model = scale(X), linear_model.LogisticRegression(**PENALTIES[penalty])
    options = {"cv": 10, "scoring": "roc_auc", "n_jobs": CORES}

    def search(library):
        return library.GridSearchCV(model, {"C": COSTS}, **options).fit(X, y)

    path = linear_model.LogisticRegressionCV(
        Cs=COSTS, l1_ratios=[model.l1_ratio], solver=model.solver, **options
    )
    ours, theirs, _ = race(
        f"hypothyroidism_train, {penalty} path, 30 C x 10 folds",
        partial(search, foldwise),
        GridSearchCV=(partial(search, model_selection), 20),
        LogisticRegressionCV=(partial(path.fit, X, y), 3),
    )

    assert ours.cv_results_["converged"].all()
    # Beyond these, scikit-learn's solvers stop at max_iter.
    gaps = np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"])
    assert gaps[COSTS < 0.02].max() < 0.005
    peer = model.set_params(**ours.best_params_).fit(X, y)
    assert objective(ours.best_estimator_, X, y) <= objective(peer, X, y) * (1 + 1e-12)
    note(f"{penalty} path: best AUC {ours.best_score_:.4f}, scikit-learn {theirs.best_score_:.4f}")


@pytest.mark.parametrize("name", ["sonar", "hypothyroidism_train"])
def test_forward_selection(race, table, name):
    X, y = table(name)
    X, model = scale(X), linear_model.LogisticRegression(tol=1e-8)

    def select(library):
        options = {"n_features_to_select": 6, "cv": 5, "n_jobs": CORES}
        return library.SequentialFeatureSelector(model, **options).fit(X, y).support_

    ours, theirs = race(
        f"{name}, forward selection of 6",
        partial(select, foldwise),
        SequentialFeatureSelector=(partial(select, feature_selection), 50),
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(
    "name", ["sonar", "vehicle", "spambase", "magic", "madelon", "golub_train"]
)
def test_single_fit(race, table, name, penalty):
    X, y = table(name)
    X = scale(X)

    def fit(library):
        model = library.LogisticRegression(**PENALTIES[penalty]).fit(X, y)
        model.predict(X)
        return model

    ours, theirs = race(
        f"{name}, one {penalty} fit",
        partial(fit, foldwise),
        LogisticRegression=(partial(fit, linear_model), 1),
    )
    assert ours.converged_
    assert objective(ours, X, y) <= objective(theirs, X, y) * (1 + 1e-12)
