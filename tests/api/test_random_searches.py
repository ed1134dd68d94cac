"""Whole searches with random pipelines, grids, weights and degenerate tables."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise


def random_search(seed):
    rng = np.random.default_rng(seed)

    def one_of(*options):
        return options[rng.integers(len(options))]

    X, y = make_rows(seed, rng.integers(24, 90), rng.integers(4, 40), one_of(2, 2, 3, 5))
    X[:, 0] = one_of(X[:, 0], 0.0, X[:, 1], X[:, 0] > 0, np.nan)
    X[rng.random(X.shape) < one_of(0, 0.1)] = np.nan
    X[-3:], y[-3:] = X[:3], y[:3]
    steps = {
        "impute": SimpleImputer(strategy=one_of("mean", "median", "most_frequent", "constant")),
        "scale": one_of(StandardScaler(), MinMaxScaler(), MaxAbsScaler(), RobustScaler()),
        "other": one_of("passthrough", "passthrough", PCA(3), VarianceThreshold()),
        "select": SelectKBest(),
        "svc": SVC(tol=1e-9, class_weight=one_of(None, {0: 1.7}), break_ties=one_of(False, True)),
    }
    grid = {
        "select__k": one_of([2, 3], [3, "all"], [99]),
        "svc__C": one_of([1.0], [3.0, 0.5]),
        "svc__kernel": one_of(["rbf"], ["poly", "rbf"]),
        "svc__gamma": one_of(["scale"], ["auto", 0.2]),
        "svc__coef0": [1.0],
        "svc__degree": [2],
    }
    cv = one_of(
        model_selection.StratifiedKFold(3),
        model_selection.StratifiedShuffleSplit(2, test_size=0.3, random_state=seed),
    )
    fit = {"svc__sample_weight": rng.uniform(0.5, 2, len(y))}
    return Pipeline(list(steps.items())), grid, cv, X, y, fit


def decision_values(model, X, y):
    """A summary that shifts with any of them. Votes are left out, since they jump at a tie."""
    scores = model.decision_function(X)
    return np.mean(np.sin(scores) if scores.ndim == 1 else (scores - scores.round()) ** 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(40))
def test_decision_values_match_scikit_learn(seed):
    pipeline, grid, cv, X, y, fit = random_search(seed)
    ours, theirs = (
        library.GridSearchCV(pipeline, grid, cv=cv, scoring=decision_values, refit=False).fit(
            X, y, **fit
        )
        for library in (foldwise, model_selection)
    )
    assert ours.path_ == "engine"
    np.testing.assert_allclose(
        *(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-4
    )
