"""The forest against scikit-learn's trees and forests, and against its own invariants."""

import inspect
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, model_selection
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.api.test_search import compare
from tests.reference import make_rows
from tests.tree_reference import mixed_table

import foldwise
from foldwise import RandomForestClassifier
from foldwise_engine.cancel import Cancelled, new_flag
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.learners.trees.forest import Forest
from foldwise_engine.workers import Worker

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}
WEKA = {"criterion": "entropy", "max_features": "log2+1"}


def forest(n_estimators=10, **settings):
    return RandomForestClassifier(n_estimators, **{"random_state": 0} | settings)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [forest(5)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "draws differ, as in scikit-learn"
        for kind in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_signature_is_scikit_learns():
    assert inspect.signature(RandomForestClassifier) == inspect.signature(
        ensemble.RandomForestClassifier
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("n_rows", "is_weighted", "limits"),
    [
        (400, False, {"max_depth": 2}),
        (400, True, {"min_samples_leaf": 9}),
        (400, True, {"min_weight_fraction_leaf": 0.04}),
        (400, False, {"min_samples_split": 0.2}),
        (400, True, {"min_impurity_decrease": 0.01}),
        (6000, True, {"min_samples_leaf": 8}),
    ],
)
def test_one_tree_on_all_features_is_scikit_learns(
    criterion, n_classes, n_rows, is_weighted, limits
):
    X, y = make_rows(0, n_rows, 3, n_classes, signal=0.4)
    X = X.astype(np.float32)
    X[:, 0] = X[:, 0].round(1)
    # Weights that sum exactly, since round-off makes scikit-learn split nodes that are pure.
    weights = np.random.default_rng(0).integers(100, 2000, n_rows) / 1024 if is_weighted else None
    ours = forest(**ONE_TREE, criterion=criterion, **limits).fit(X, y, weights)
    theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **limits).fit(
        X, y, weights
    )
    assert ours.estimators_[0].tree_.node_count == theirs.tree_.node_count
    assert ours.estimators_[0].get_depth() == theirs.get_depth()
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(
        np.sort(ours[0].tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-12
    )
    np.testing.assert_allclose(ours.feature_importances_, ours[0].feature_importances_)


def test_trees_fit_their_samples_and_give_the_out_of_bag_votes():
    X, y = make_rows(1, 150, 6, n_classes=3, signal=0.5)
    model = forest(30, oob_score=True).fit(X, y, np.arange(150) > 4)
    votes = np.array([tree.predict_proba(X) for tree in model.estimators_])
    is_unseen = np.array([~np.isin(np.arange(150), rows) for rows in model.estimators_samples_])
    assert is_unseen[:, :5].all()
    assert (votes.argmax(axis=2) == y)[~is_unseen].all()
    np.testing.assert_allclose(model.predict_proba(X), votes.mean(axis=0))
    expected = votes.mean(axis=0, where=is_unseen[:, :, None])
    np.testing.assert_allclose(model.oob_decision_function_, expected)
    assert model.oob_score_ == (expected.argmax(axis=1) == y).mean()
    assert model.apply(X).shape == (150, 30)


def test_weights_set_the_chance_of_being_drawn():
    X, y = make_rows(0, 40)[0], np.arange(40) < 10
    weights = 1.0 + np.arange(40) % 3
    model = forest(300, class_weight={True: 5}, max_samples=0.5).fit(X, y, weights)
    expected = 0.5 * weights * np.where(y, 5, 1)
    drawn = np.bincount(np.concatenate(model.estimators_samples_)) / 300
    assert (np.abs(drawn - expected) < 4 * np.sqrt(expected / 300)).all()
    for class_weight, spread in ("balanced", 0.03), ("balanced_subsample", 1e-12):
        stumps = forest(100, class_weight=class_weight).fit(0 * X, y)
        np.testing.assert_allclose(stumps.predict_proba(X), 0.5, atol=spread)


def test_wekas_rules():
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]] * 5)
    exclusive = rows[:, 0] != rows[:, 1]
    assert (forest(**ONE_TREE).fit(rows, exclusive).predict_proba(rows) == 0.5).all()
    peer = ensemble.RandomForestClassifier(**ONE_TREE)
    search = foldwise.GridSearchCV(peer, {}, cv=[(np.arange(20), np.arange(20))]).fit(
        rows, exclusive
    )
    assert (search.path_, search.best_score_, search.score(rows, exclusive)) == ("engine", 1, 1)

    twins = forest(max_features=None).fit(rows[:, [0, 0]], rows[:, 0])
    np.testing.assert_array_equal(twins.feature_importances_, [1, 0])
    np.testing.assert_array_equal(twins.predict([[0.4999, 0], [0.5, 0]]), [0, 1])
    one_useful = np.c_[np.zeros((20, 30)), rows[:, 0]]
    assert (
        forest(max_features=1).fit(one_useful, rows[:, 0]).predict_proba(one_useful) % 1 == 0
    ).all()


def test_levels_branch_and_missing_values_mix():
    X = pd.DataFrame({"site": pd.Categorical([*"aaaabbcc", None, None], list("abcd"))})
    model = forest(**ONE_TREE).fit(X, [0, 0, 0, 0, 1, 1, 0, 0, 1, 1])
    chances = model.predict_proba(pd.DataFrame({"site": [*"abcd", None]}))[:, 1]
    np.testing.assert_allclose(chances, [1 / 5, 1, 0.5 / 2.5, 0.4, 0.4])
    assert not hasattr(model, "estimators_")
    with pytest.raises(ValueError, match="categorical columns must be encoded"):
        forest(max_leaf_nodes=4).fit(X, np.arange(10) % 2)


def test_threads_seeds_and_sizes():
    X, y = mixed_table(0, 600, n_classes=3)
    alone, shared, other = (
        forest(100, **settings).fit(X, y).predict_proba(X)
        for settings in ({"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1})
    )
    np.testing.assert_array_equal(alone, shared)
    assert np.abs(alone - other).max() > 0.01
    np.testing.assert_allclose(alone.sum(axis=1), 1)
    X, y = make_rows(0)
    np.testing.assert_array_equal(forest(3).fit(X, y).apply(X), forest(9).fit(X, y).apply(X)[:, :3])


def test_label_coding_changes_nothing():
    X, y = make_rows(0, signal=0.3)
    first, second = (forest(**WEKA).fit(X, labels).predict_proba(X + 0.1) for labels in (y, 1 - y))
    np.testing.assert_array_equal(first, second[:, ::-1])


def test_a_tree_deeper_than_the_stack():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = forest(**ONE_TREE).fit(X, y)
    assert model.estimators_[0].get_depth() > 2000
    assert model.score(X, y) == 1
    np.testing.assert_allclose(model.predict_proba([[np.nan]]), 0.5)


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_searches_equal_single_fits(gaps):
    grid = [
        {"n_estimators": [7, 2, 20], "max_features": [1, 1.0], "criterion": ["entropy"]},
        {"class_weight": ["balanced", "balanced_subsample", {0: 3}], "min_samples_leaf": [1, 4]},
    ]
    compare(forest(), grid, *mixed_table(1, n_classes=3, gaps=gaps), scoring="neg_log_loss")


def test_searches_after_selection_equal_single_fits():
    X, y = make_rows(1, 90, 12, signal=0.4)
    grid = {"selectkbest__k": [1, 4, "all"]}
    compare(make_pipeline(SelectKBest(), forest(**WEKA)), grid, X.round(1), y, scoring="roc_auc")


def test_a_changed_test_row_changes_no_other_score():
    X, y = make_rows(2, signal=0.4)
    (batch,), scores = Forest.make_batches([(0, ALL, Forest(20))], len(y)), []
    for value in 0.0, 50.0, np.nan:
        X[-1] = value
        fold = Fold.of(Dataset(X, y, 2), Split(np.arange(70), np.arange(70, 80)))
        scores.append(batch.run(fold, Worker(new_flag(), 0)).scores[0, :-1])
    assert (scores == scores[0]).all()


def test_growth_can_be_cancelled():
    X, y = make_rows(2, 2000, signal=0.1)
    (batch,), flag = Forest.make_batches([(0, ALL, Forest(10**7))], len(y)), new_flag()
    threading.Timer(0.05, flag.fill, [1]).start()
    with pytest.raises(Cancelled):
        batch.run(Fold.of(Dataset(X, y, 2)), Worker(flag, 0))


@pytest.mark.parametrize("name", ["ionosphere", "sonar"])
def test_held_out_auc_agrees_with_scikit_learn(public_table, name):
    X, y = public_table(name)
    peer = ensemble.RandomForestClassifier(random_state=0)
    options = {
        "cv": model_selection.StratifiedKFold(5, shuffle=True, random_state=0),
        "scoring": "roc_auc",
    }
    expected = model_selection.cross_val_score(peer, X, y, **options).mean()
    for model in peer, forest(100), forest(100, **WEKA):
        assert foldwise.cross_val_score(model, X, y, **options).mean() == pytest.approx(
            expected, abs=0.02
        )


def test_scikit_learns_forest_is_refitted_as_it_was_scored():
    X, y = make_rows(0, signal=0.3)
    peer = ensemble.RandomForestClassifier(10, random_state=np.random.RandomState(0))
    run = foldwise.cross_validate(
        peer, X, y, cv=2, scoring="roc_auc", return_estimator=True, return_indices=True
    )
    model, test = run["estimator"][0], run["indices"]["test"][0]
    assert isinstance(model, ensemble.RandomForestClassifier)
    assert get_scorer("roc_auc")(model, X[test], y[test]) == pytest.approx(run["test_score"][0])


def test_what_the_engine_lacks_is_left_to_scikit_learn():
    X, y = make_rows(0)
    peer = ensemble.RandomForestClassifier(3, random_state=0)
    compare(peer, {"max_leaf_nodes": [4]}, X, y, path="scikit-learn")
    compare(peer, {}, np.where(X > 1.5, np.nan, X), y, path="scikit-learn")
    for rows, settings in (X, {"ccp_alpha": 0.02}), (sparse.csr_array(X), {}):
        ours = forest(3, max_features="log2+1", **settings).fit(rows, y)
        theirs = ensemble.RandomForestClassifier(3, max_features=3, random_state=0, **settings)
        np.testing.assert_array_equal(ours.predict_proba(X), theirs.fit(rows, y).predict_proba(X))
