"""RFE and RFECV."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import feature_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from tests.api.test_search import compare, svc
from tests.reference import make_rows

import foldwise
from foldwise import RFE, RFECV, InputError
from foldwise_engine.selection import rfe


def linear(**settings):
    return svc(kernel="linear", **settings)


def assert_same(ours, theirs, X):
    np.testing.assert_array_equal(ours.ranking_, theirs.ranking_)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert {name for name in vars(theirs) if name[0] != "_"} <= set(vars(ours))
    if hasattr(theirs, "cv_results_"):
        assert list(ours.cv_results_) == list(theirs.cv_results_)
        for key, expected in theirs.cv_results_.items():
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=1e-9, err_msg=key)


def both(name, estimator, X, y, fit=None, **settings):
    ours, theirs = (
        getattr(library, name)(estimator, **settings).fit(X, y, **fit or {})
        for library in (foldwise, feature_selection)
    )
    assert_same(ours, theirs, X)
    return ours


@pytest.mark.parametrize("name", ["RFE", "RFECV"])
def test_signatures_add_only_force(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]
        for kind in (getattr(foldwise, name), getattr(feature_selection, name))
    )
    assert ours == [*theirs, ("force", inspect.Parameter.KEYWORD_ONLY, None)]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("step", "wanted"), [(1, 1), (3, None), (0.3, 4), (40, 0.1)])
def test_rankings_are_scikit_learns(n_classes, step, wanted):
    X, y = make_rows(n_classes, 50, 90, n_classes, signal=0.3)
    both("RFE", linear(C=0.3), X + 2, y, step=step, n_features_to_select=wanted)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 3}])
def test_class_and_sample_weights(class_weight):
    X, y = make_rows(1, 70, 15, 3, signal=0.4)
    fit = {"sample_weight": np.random.default_rng(0).integers(0, 4, 70)}
    estimator = linear(C=0.2, class_weight=class_weight)
    both("RFE", estimator, X, np.where(y, "a", "b"), fit, n_features_to_select=1)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes", "cache_size"),
    [(25, 1500, 2, 200), (700, 12, 2, 200), (700, 12, 2, 0.01), (600, 8, 3, 0.01)],
)
def test_each_round_drops_what_a_fresh_fit_would(n_rows, n_features, n_classes, cache_size):
    X, y = make_rows(2, n_rows, n_features, n_classes, signal=0.3)
    order = np.argsort(
        RFE(SVC(kernel="linear", cache_size=cache_size), n_features_to_select=1).fit(X, y).ranking_
    )
    for width in range(n_features, 1, -max(1, n_features // 100)):
        fresh = foldwise.SVC(kernel="linear", tol=1e-10).fit(X[:, order[:width]], y)
        assert (fresh.coef_**2).sum(axis=0).argmin() == width - 1


@pytest.mark.parametrize("name", ["breast_cancer", "ionosphere"])
def test_wekas_ranking(public_data, name):
    path = public_data.parent / "weka" / name
    X = pd.read_csv(path.with_suffix(".csv"))
    y, expected = X.pop("outcome"), json.loads(path.with_suffix(".json").read_text())
    selector = RFE(SVC(kernel="linear"), n_features_to_select=1)
    ours = np.argsort(selector.fit(MinMaxScaler().fit_transform(X), y).ranking_).tolist()
    theirs = expected["svm_rfe_ranking"]
    if name == "ionosphere":  # These weights are equal at the optimum, so the earlier leaves first.
        for tied in [4, 2, 0], [33, 29]:
            for place, feature in zip(sorted(map(theirs.index, tied)), tied, strict=True):
                theirs[place] = feature
    assert ours == theirs


def test_ties_row_order_labels_and_storage():
    X, y = make_rows(0, 60, 12)
    X[:, 2], X[:, 5], X[:, 9], X[:, 11] = 0.1, 0.7, X[:, 3], 0.3
    selector, order = RFE(linear(), n_features_to_select=1), np.arange(60)[::-1]
    ranking = selector.fit(X, y).ranking_
    assert ranking[[2, 5, 11]].tolist() == [12, 11, 10]
    assert ranking[3] > ranking[9]
    for rows, labels in (X[order], y[order]), (X + 1e6, 1 - y), (sparse.csc_array(X), y):
        np.testing.assert_array_equal(selector.fit(rows, labels).ranking_, ranking)


def test_round_off_does_not_rank_where_every_weight_is_zero():
    X, y = make_rows(0, 30, 5)
    selector = RFE(linear(), n_features_to_select=1).fit(np.r_[X, X], np.r_[y, 1 - y])
    assert selector.ranking_.tolist() == [5, 4, 3, 2, 1]


def test_a_non_linear_svm_is_refused_with_the_way_out():
    X, y = make_rows(0)
    with pytest.raises(InputError, match="Rank with a linear SVM and classify with this one"):
        RFE(SVC()).fit(X, y)
    assert make_pipeline(RFE(linear()), SVC()).fit(X, y).score(X, y) > 0.7


def test_weights_depend_on_units_until_a_scaler_comes_first():
    X = np.random.default_rng(0).normal(size=(60, 4))
    X, y = X * [100, 1, 1, 1], X[:, 0] + 0.5 * X[:, 1] > 0
    assert both("RFE", linear(), X, y, n_features_to_select=1).ranking_[0] == 4
    scaled = make_pipeline(StandardScaler(), RFE(linear(), n_features_to_select=1)).fit(X, y)
    assert scaled[-1].ranking_[0] == 1


def test_bad_input_and_warnings():
    X, y = make_rows(0)
    with pytest.warns(ConvergenceWarning, match="RFE|solver"):
        RFE(linear(max_iter=2)).fit(X, y)
    with pytest.warns(UserWarning, match="n_features_to_select=9 > n_features=4"):
        assert RFE(linear(), n_features_to_select=9).fit(X, y).support_.all()
    with pytest.raises(ValueError, match="too large"):
        RFE(linear()).fit(X * 1e160, y)
    with pytest.raises(ValueError, match="NaN"):
        RFE(linear()).fit(np.where(X > 2, np.nan, X), y)
    with pytest.raises(ValueError, match="continuous"):
        RFE(linear()).fit(X, X[:, 0])
    with pytest.raises(InputError, match="count towards"):
        RFE(linear(), force=[0, 1, 2]).fit(X, y)


@pytest.mark.parametrize("kind", [RFE, RFECV])
def test_forced_features_stay_with_any_estimator(kind):
    X, y = make_rows(4, 60, 10, signal=0.6)
    frame, force = pd.DataFrame(X).add_prefix("x").assign(x7=0.0), ["x7", "x2"]
    ours = kind(linear(), step=3, force=force).fit(frame, y)
    theirs = kind(linear(), step=3, force=force, importance_getter=lambda svm: svm.coef_)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs.fit(frame, y), frame)
    assert ours.ranking_[[2, 7]].tolist() == [1, 1]


@pytest.mark.parametrize("name", ["RFE", "RFECV"])
def test_other_estimators(name):
    X, y = make_rows(0, 50, 6)
    both(name, Ridge(), X, y + X[:, 0])


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {"scoring": "roc_auc"}),
        (3, {"step": 4, "min_features_to_select": 2}),
        (2, {"scoring": make_scorer(fbeta_score, beta=2), "step": 0.2}),
        (2, {"scoring": lambda svm, X, y: -len(svm.support_), "step": 5}),
    ],
)
def test_rfecv_is_scikit_learns(n_classes, settings):
    both("RFECV", linear(), *make_rows(5, 60, 14, n_classes, signal=0.5), cv=3, **settings)


def test_rfecv_with_an_absent_class_groups_and_routing():
    X, y = make_rows(0, 60, 6, 3)
    order, groups = np.argsort(y), np.arange(60) // 4
    both("RFECV", linear(), X[order], y[order], cv=KFold(3))
    both("RFECV", linear(), X, y, {"groups": groups}, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = linear().set_fit_request(sample_weight=True)
        scorer = sklearn.metrics.get_scorer("accuracy").set_score_request(sample_weight=True)
        fit = {"sample_weight": 1.0 + groups % 3}
        both("RFECV", estimator, X, y, fit, scoring=scorer, cv=3)
        both("RFE", estimator, X, y, fit)


def test_searches_match_scikit_learns():
    X, y = make_rows(6, 75, 14, 3, signal=0.5)
    pipeline = make_pipeline(StandardScaler(), feature_selection.RFE(linear()), svc())
    grid = [
        {"rfe__n_features_to_select": [2, 6, 0.3, None], "rfe__step": [1, 5]},
        {"rfe__estimator__C": [0.01], "rfe__estimator__class_weight": [{0: 2}]},
        {"rfe": [RFE(linear(), force=[-1])], "rfe__n_features_to_select": [1, 3]},
        {"rfe": [feature_selection.RFECV(linear(), cv=2, step=4), feature_selection.RFE(Ridge())]},
    ]
    fit = {"svc__sample_weight": np.random.default_rng(0).uniform(0.1, 3, 75)}
    ours, _ = compare(pipeline, grid, X, y, fit)
    threaded = foldwise.GridSearchCV(pipeline, grid, cv=3, n_jobs=3).fit(X, y, **fit)
    np.testing.assert_array_equal(ours.held_out_.scores, threaded.held_out_.scores)


def test_a_search_ranks_once_a_fold_and_refits_on_the_engine(monkeypatch):
    calls, real = [], rfe.eliminate
    monkeypatch.setattr(rfe, "eliminate", lambda *args: calls.append(1) or real(*args))
    pipeline = make_pipeline(feature_selection.RFE(linear()), svc())
    grid = {"rfe__n_features_to_select": [1, 2, 3, 0.5], "svc__C": [1, 2]}
    search = foldwise.GridSearchCV(pipeline, grid, cv=4).fit(*make_rows(0))
    assert len(calls) == 4
    assert type(search.best_estimator_[0]) is RFE


def test_rfe_as_the_classifier_of_a_search():
    X, y = make_rows(7, 60, 10, signal=0.5)
    grid = {"n_features_to_select": [2, 5, None], "estimator__C": [0.1, 1]}
    compare(feature_selection.RFE(linear()), grid, X, y, scoring="roc_auc")
    pipeline = make_pipeline(feature_selection.SelectKBest(), RFE(linear()))
    compare(pipeline, {"selectkbest__k": [4, 8]}, X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [RFE, RFECV])
def test_estimator_checks(kind):
    check_estimator(kind(SVC(kernel="linear")))
