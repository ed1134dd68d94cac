"""Sequential selection against scikit-learn's, and stepwise selection against statsmodels."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import feature_selection, linear_model, model_selection
from sklearn.impute import SimpleImputer
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.api.test_search import compare
from tests.reference import make_rows

import foldwise
from foldwise import LogisticRegression, SequentialFeatureSelector, StepwiseSelector
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.selection import sequential, stepwise
from foldwise_engine.workers import Threads

LOGISTIC = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10)


@parametrize_with_checks(
    [SequentialFeatureSelector(linear_model.LogisticRegression(), cv=2), StepwiseSelector(2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_signature_is_scikit_learns_and_force():
    ours, peer = (
        [(each.name, each.kind, each.default) for each in inspect.signature(f).parameters.values()]
        for f in (SequentialFeatureSelector, feature_selection.SequentialFeatureSelector)
    )
    assert ours == [*peer, ("force", inspect.Parameter.KEYWORD_ONLY, None)]


@pytest.mark.parametrize(
    ("estimator", "n_classes", "options"),
    [
        (LOGISTIC, 2, {}),
        (LOGISTIC, 3, {"direction": "backward", "scoring": "neg_log_loss"}),
        (LOGISTIC, 2, {"tol": 0.02, "scoring": "roc_auc"}),
        (LOGISTIC, 2, {"tol": -0.02, "direction": "backward"}),
        (make_pipeline(StandardScaler(), LOGISTIC), 3, {"n_features_to_select": 0.4}),
        (make_pipeline(SimpleImputer(), LOGISTIC), 2, {"n_features_to_select": 2}),
        (SVC(tol=1e-8), 2, {"cv": model_selection.ShuffleSplit(3, test_size=20, random_state=0)}),
        (KNeighborsClassifier(3), 3, {"n_features_to_select": 2}),
        (LOGISTIC, 2, {"scoring": make_scorer(cohen_kappa_score)}),
        (linear_model.Ridge(), 3, {"n_features_to_select": 2}),
    ],
)
def test_sequential_agrees_with_scikit_learn(estimator, n_classes, options):
    X, y = make_rows(0, 70, 7, n_classes, signal=0.4)
    ours, peer = (
        library.SequentialFeatureSelector(estimator, **{"cv": 3} | options).fit(X, y)
        for library in (foldwise, feature_selection)
    )
    np.testing.assert_array_equal(ours.support_, peer.support_)
    assert ours.n_features_to_select_ == peer.n_features_to_select_


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_one_walk_serves_every_order_of_a_search(direction, monkeypatch):
    X, y = make_rows(1, 60, 6, signal=0.4)
    folds = model_selection.KFold(2, shuffle=True, random_state=0)
    selector = feature_selection.SequentialFeatureSelector(LOGISTIC, direction=direction, cv=folds)
    pipeline = Pipeline([("scale", StandardScaler()), ("select", selector), ("model", LOGISTIC)])
    walks, walk = [], sequential.walk
    monkeypatch.setattr(sequential, "walk", lambda *given: walks.append(1) or walk(*given))
    grid = {"select__n_features_to_select": [1, 2, 3]}
    compare(pipeline, grid, X, y, cv=2, scoring="neg_log_loss")
    assert len(walks) == 2
    compare(pipeline, {"select__n_features_to_select": [5, 0.4]}, X, y, cv=2)


def test_threads_change_nothing_and_a_tie_goes_to_the_first_column():
    X, y = make_rows(2, 300, 40, signal=0.2)
    one, three = (
        SequentialFeatureSelector(LOGISTIC, n_features_to_select=3, scoring="roc_auc", n_jobs=n)
        .fit(np.hstack([X, X]), y)
        .order_
        for n in (1, 3)
    )
    np.testing.assert_array_equal(one, three)
    assert one[0] < 40


SELECTORS = [
    SequentialFeatureSelector(LOGISTIC, cv=3),
    SequentialFeatureSelector(LOGISTIC, cv=3, direction="backward"),
    StepwiseSelector(),
]


@pytest.mark.parametrize("selector", SELECTORS)
def test_forced_features_come_first_and_count(selector):
    X = pd.DataFrame(np.random.default_rng(3).normal(size=(90, 6)), columns=list("abcdef"))
    y = X["b"] + 0.5 * np.random.default_rng(4).normal(size=90) > 0
    selector.set_params(n_features_to_select=3, force=["f", 2])
    assert selector.fit(X, y).order_.tolist() == [5, 2, 1]
    assert selector.get_feature_names_out().tolist() == ["b", "c", "f"]
    with pytest.raises(ValueError, match="2 features are forced"):
        selector.set_params(n_features_to_select=1).fit(X, y)

    pipeline = Pipeline([("select", selector), ("model", LOGISTIC)])
    grid = {"select__force": [[4], "e", -2, None], "select__n_features_to_select": [1, 2]}
    compare(pipeline, grid, X, y, scoring="neg_log_loss", refit=False)


def test_sequential_refuses_what_it_cannot_do():
    X, y = make_rows(4)
    with pytest.raises(ValueError, match="must be < n_features"):
        SequentialFeatureSelector(LOGISTIC, n_features_to_select=4).fit(X, y)
    with pytest.raises(ValueError, match="only one class"):
        SequentialFeatureSelector(LOGISTIC, cv=model_selection.KFold(2)).fit(X, np.sort(y))


def forward_by_statsmodels(X, y, k, criterion):
    api = pytest.importorskip("statsmodels.api")
    order, statistics, last = [], [], api.MNLogit(y, np.ones(len(y))).fit(disp=0).llf
    for _ in range(k):
        found = {}
        for j in sorted(set(range(X.shape[1])) - set(order)):
            fit = api.MNLogit(y, api.add_constant(X[:, [*order, j]])).fit(disp=0)
            own = slice(len(order) + 1, None, len(order) + 2)
            coef, covariance = fit.params[-1], fit.normalized_cov_params[own, own]
            wald = coef @ np.linalg.solve(covariance, coef)
            found[j] = wald if criterion == "wald" else 2 * (fit.llf - last), fit.llf
        order.append(max(found, key=found.get))
        statistic, last = found[order[-1]]
        statistics.append(statistic)
    return order, statistics


@pytest.mark.parametrize("criterion", ["wald", "likelihood_ratio"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(56, 2), (600, 3)])
def test_stepwise_agrees_with_statsmodels(criterion, n_rows, n_classes):
    X, y = make_rows(5, n_rows, 8, n_classes, signal=0.4)
    X = np.cumsum(X, axis=1) * np.logspace(-1, 2, 8) + 10
    order, statistics = forward_by_statsmodels(X, y, 4, criterion)
    selector = StepwiseSelector(4, criterion=criterion).fit(X, y)
    assert selector.order_.tolist() == order
    np.testing.assert_allclose(selector.statistics_, statistics, rtol=1e-5)
    shuffled = np.random.default_rng(0).permutation(n_rows)
    assert selector.fit(X[shuffled], -y[shuffled]).order_.tolist() == order


def test_a_separating_feature_is_ranked_by_likelihood_ratio():
    X = np.random.default_rng(0).normal(size=(60, 4))[:, ::-1]
    y = X[:, 3] > 0
    for criterion in "wald", "likelihood_ratio":
        selector = StepwiseSelector(3, criterion=criterion).fit(X, y)
        assert selector.order_.tolist() == [3, 0, 1]
        assert selector.separated_.all()
        null_deviance = -2 * np.log(np.where(y, y.mean(), 1 - y.mean())).sum()
        assert selector.statistics_[0] == pytest.approx(null_deviance)
    assert 3 not in StepwiseSelector(2, criterion="plain_wald").fit(X, y).order_


def test_stepwise_skips_constant_and_collinear_features():
    X, y = make_rows(6, n_features=2, signal=0.5)
    X = np.column_stack([np.full(len(y), 0.3), X, 100 - 3 * X[:, 0], X[:, 1]])
    assert sorted(StepwiseSelector(5).fit(X, y).order_) == [1, 2]
    assert StepwiseSelector(4, force=[0, 4, 2]).fit(X, y).order_.tolist() == [0, 4, 2, 1]
    with pytest.raises(ValueError, match="constant"):
        StepwiseSelector().fit(X[:, :1], y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_path_holds_every_orders_model_and_ignores_test_rows(n_classes):
    X, y = make_rows(7, 120, 6, n_classes, signal=0.4)
    X = np.cumsum(X, axis=1) + 50
    split = Split(np.random.default_rng(0).integers(100, size=100), np.arange(100, 120))
    fold = Fold.of(Dataset(X, y, n_classes), split)
    path = Threads(1).call(lambda worker: stepwise.forward_path(fold, 4, worker))
    scores = path.models.fits(replace(fold, columns=path.columns).take(fold.test)).scores
    for k in range(1, 5):
        kept = X[:, path.columns[:k]]
        model = LogisticRegression(C=np.inf).fit(kept[split.train], y[split.train])
        np.testing.assert_allclose(scores[k - 1], model.decision_function(kept[100:]), atol=1e-5)
    X[100:] = 0
    again = Threads(1).call(lambda worker: stepwise.forward_path(fold, 4, worker))
    np.testing.assert_array_equal(again.models.coefs, path.models.coefs)
