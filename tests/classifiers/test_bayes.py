"""Naive Bayes against WEKA's outputs, a slow reference and scikit-learn's GaussianNB."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.api.test_search import compare
from tests.reference import make_rows
from tests.tree_reference import WEKA_TABLES, bayes_probabilities, mixed_table, weka_table

import foldwise
from foldwise import NaiveBayes


@parametrize_with_checks([NaiveBayes()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", WEKA_TABLES)
def test_probabilities_are_wekas(public_data, name):
    X, y, weka = weka_table(public_data, name)
    is_test, expected = np.arange(len(y)) % 3 == 2, weka["naive_bayes"]
    model = NaiveBayes().fit(X[~is_test], y[~is_test])
    np.testing.assert_allclose(
        model.predict_proba(X[is_test]), expected["proba"], atol=1e-11, rtol=0
    )
    np.testing.assert_array_equal(model.predict(X[is_test]), expected["predicted"])


@pytest.mark.parametrize("n_rows", [12, 40, 300, 20_000])
def test_against_the_reference(n_rows):
    X, y = mixed_table(n_rows, n_rows, n_classes=3)
    X = X.assign(constant=2.5, empty=np.nan, one_sided=np.where(y == 0, np.nan, X["x0"]))
    test = X.assign(x1=4 * X["x1"])
    chances = NaiveBayes().fit(X, y).predict_proba(test)
    np.testing.assert_allclose(chances, bayes_probabilities(X, y, test), atol=1e-8)


def test_a_row_is_scored_the_same_alone_or_in_a_crowd():
    X, y = mixed_table(0, 300)
    model = NaiveBayes().fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X)[:3], model.predict_proba(X[:3]))


@pytest.mark.parametrize("n_rows", [2, 3, 17, 33, 100, 511, 513])
def test_wide_numeric_tables_with_gaps_ties_and_outliers(n_rows):
    rng = np.random.default_rng(n_rows)
    values = rng.standard_t(2, (n_rows + 70, 37)) + 0.3 * (np.arange(n_rows + 70) % 2)[:, None]
    values[:, ::5] = values[:, ::5].round()
    values[rng.random(values.shape) < 0.05] = np.nan
    X, y, test = pd.DataFrame(values[:n_rows]), np.arange(n_rows) % 2, pd.DataFrame(values[n_rows:])
    model = NaiveBayes().fit(X, y)
    few = model.predict_proba(test[:20])
    np.testing.assert_allclose(few, bayes_probabilities(X, y, test[:20]), atol=1e-8)
    np.testing.assert_array_equal(few, model.predict_proba(test)[:20])


def test_thousands_of_features_do_not_underflow():
    X, y = make_rows(0, 40, 5000, signal=0.5)
    model = NaiveBayes().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) == 1


def test_row_order_label_coding_and_repeated_rows():
    X, y = mixed_table(3)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    weighted = NaiveBayes().fit(X, y, counts).predict_proba(X)
    repeated = NaiveBayes().fit(X.iloc[rows], 1 - y[rows]).predict_proba(X)
    np.testing.assert_allclose(weighted, repeated[:, ::-1], atol=1e-11)


def test_infinity_is_refused():
    X, y = make_rows(0)
    with pytest.raises(ValueError, match="infinity"):
        NaiveBayes().fit(X, y).predict(np.where(X > 2, np.inf, X))


def test_searches_equal_single_fits():
    X, y = mixed_table(1, n_classes=3)
    splits = [(np.arange(80), np.arange(80, 120)), (np.flatnonzero(y[:80]), np.arange(80, 120))]
    compare(NaiveBayes(), {}, X, y, cv=splits)
    pipeline = make_pipeline(SelectKBest(), NaiveBayes())
    X, y = make_rows(1, 90, 12, signal=0.4)
    compare(pipeline, {"selectkbest__k": [5, 1, 2, "all"]}, X, y, scoring="neg_log_loss")


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_gaussian_searches_are_scikit_learns(n_classes, is_weighted):
    X, y = make_rows(2, 90, 12, n_classes, signal=0.4)
    grid = {
        "minmaxscaler": [MinMaxScaler(), "passthrough"],
        "selectkbest__k": [5, 1, 2, "all"],
        "gaussiannb__var_smoothing": [1e-9, 0.3],
        "gaussiannb__priors": [None, np.arange(1, n_classes + 1) / (3 * n_classes - 3)],
    }
    fit = {"gaussiannb__sample_weight": np.arange(90) % 4 / 2} if is_weighted else {}
    pipeline = make_pipeline(MinMaxScaler(), SelectKBest(), GaussianNB())
    compare(pipeline, grid, X * np.arange(1, 13), y, fit, scoring="neg_log_loss", cv=2)


def test_gaussian_probabilities_are_scikit_learns():
    X, y = make_rows(3, 90, 30, n_classes=3)
    ours, theirs = (
        library.cross_val_predict(GaussianNB(), pd.DataFrame(X + 1e4), y, method="predict_proba")
        for library in (foldwise, model_selection)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.filterwarnings("ignore")
def test_a_variance_of_zero_is_left_to_scikit_learn():
    X, y = make_rows(0)
    X[:, 0] = 1
    search = foldwise.GridSearchCV(GaussianNB(), {"var_smoothing": [0.0]}, n_jobs=1).fit(X, y)
    assert "variance is zero" in search.path_reason_
