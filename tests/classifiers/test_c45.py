"""C4.5 against WEKA's outputs and a slow reference."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.api.test_search import compare
from tests.reference import make_rows
from tests.tree_reference import WEKA_TABLES, ReferenceC45, encode, mixed_table, weka_table

from foldwise import C45Classifier

VARIANTS = {
    "j48": {},
    "j48_no_raising": {"subtree_raising": False},
    "j48_unpruned": {"prune": False},
}


@parametrize_with_checks([C45Classifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", WEKA_TABLES)
def test_trees_and_probabilities_are_wekas(public_data, name):
    X, y, weka = weka_table(public_data, name)

    def check_tree(model, expected):
        model.classes_ = np.array(weka["classes"])
        assert str(model) == expected["tree"]
        assert (model.n_nodes_, model.n_leaves_) == (expected["size"], expected["leaves"])

    check_tree(C45Classifier().fit(X, y), weka["j48_all_rows"])
    is_test = np.arange(len(y)) % 3 == 2
    for variant, settings in VARIANTS.items():
        model = C45Classifier(**settings).fit(X[~is_test], y[~is_test])
        np.testing.assert_allclose(
            model.predict_proba(X[is_test]), weka[variant]["proba"], atol=1e-11, rtol=0
        )
        np.testing.assert_array_equal(model.predict(X[is_test]), weka[variant]["predicted"])
        check_tree(model, weka[variant])


@pytest.mark.parametrize("seed", range(12))
def test_against_the_reference(seed):
    X, y = mixed_table(seed, 160, n_classes=2 + seed % 2, gaps=0.15 * (seed % 4 > 0))
    settings = list(VARIANTS.values())[max(seed - 9, 0)]
    model = C45Classifier(**settings).fit(X[:110], y[:110])
    root = ReferenceC45(X[:110], y[:110], **settings).root
    assert model.n_nodes_ == root.size()
    expected = [root.predict(row) for row in encode(X)[0]]
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_row_order_label_coding_and_repeated_rows(seed):
    X, y = mixed_table(seed, 200)
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    weighted = C45Classifier().fit(X, y, counts).predict_proba(X)
    repeated = C45Classifier().fit(X.iloc[rows], 1 - y[rows]).predict_proba(X)
    np.testing.assert_allclose(weighted, repeated[:, ::-1], atol=1e-11)


def test_a_tree_deeper_than_the_stack_is_grown_printed_and_pickled():
    X, y = np.arange(1100.0)[:, None], np.arange(1100) % 2
    model = C45Classifier().fit(X, y, np.full(len(y), 1e5) * 1.003 ** -X[:, 0])
    assert max(line.count("|") for line in str(model).splitlines()) > 1000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), y)


def test_printing():
    X = pd.DataFrame({"dose": [1.0, 2, 3, 10, 11, 12]})
    y = np.repeat(["well", "ill"], 3)
    assert str(C45Classifier()) == "C45Classifier()"
    assert "\n\ndose <= 3: well (3.0)\ndose > 3: ill (3.0)\n\n" in str(C45Classifier().fit(X, y))
    assert "\nGy > -10: well" in C45Classifier().fit(-X.to_numpy(), y).export_text(["Gy"])
    assert "-\n: ill (6.0/3.0)\n" in str(C45Classifier().fit(0 * X, y))


def test_importances_follow_the_signal():
    X, _ = make_rows(0, 200)
    np.testing.assert_array_equal(
        C45Classifier().fit(X, X[:, 2] > 0).feature_importances_, [0, 0, 1, 0]
    )
    assert not C45Classifier().fit(0 * X, X[:, 2] > 0).feature_importances_.any()


def test_an_undeclared_level_is_missing():
    X, y = mixed_table(0)
    model = C45Classifier(prune=False).fit(X, y)
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(x3="new")), model.predict_proba(X.assign(x3=np.nan))
    )


def test_bad_input_names_its_cause():
    X, y = make_rows(0)
    with pytest.raises(ValueError, match="infinity"):
        C45Classifier().fit(np.where(X > 2, np.inf, X), y)
    with pytest.raises(ValueError, match="negative"):
        C45Classifier().fit(X, y, -np.ones(len(y)))
    with pytest.raises(ValueError, match="confidence"):
        C45Classifier(confidence=0.9).fit(X, y)


def test_searches_equal_single_fits():
    grid = {"confidence": [0.05, 0.25], "prune": [True, False], "min_samples_leaf": [2, 5]}
    X, y = mixed_table(1, n_classes=3)
    compare(C45Classifier(), grid, X, y, scoring="neg_log_loss")

    X, y = make_rows(1, 120, 8, signal=0.4)
    X = X.round(1)
    X[::7, :3] = np.nan
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(), C45Classifier())
    weights = {"c45classifier__sample_weight": np.arange(len(y)) % 3}
    compare(pipeline, {"selectkbest__k": [1, 3, 8]}, X, y, weights, scoring="roc_auc")


def test_a_bootstrap_and_a_class_that_does_not_train():
    X, y = mixed_table(2, n_classes=3)
    drawn = np.random.default_rng(0).integers(0, 80, 80)
    splits = [(drawn, np.arange(80, 120)), (np.flatnonzero(y[:80] != 1), np.arange(80, 120))]
    compare(C45Classifier(), {"prune": [True, False]}, X, y, cv=splits)
