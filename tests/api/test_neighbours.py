"""Nearest neighbours against scikit-learn's."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection, neighbors
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from tests.api.test_search import compare
from tests.reference import make_rows

import foldwise
from foldwise import KNeighborsClassifier


def fit_both(X, y, **settings):
    kinds = KNeighborsClassifier, neighbors.KNeighborsClassifier
    return [kind(**settings).fit(X, y) for kind in kinds]


def test_it_is_a_scikit_learn_estimator():
    peer = neighbors.KNeighborsClassifier
    assert inspect.signature(KNeighborsClassifier) == inspect.signature(peer)
    check_estimator(KNeighborsClassifier(), on_skip=None)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"p": 1, "weights": "distance"},
        {"n_neighbors": 80},
        {"p": 2.5, "n_neighbors": 4},
        {"metric": "chebyshev", "weights": None},
        {"metric": "l1", "algorithm": "brute"},
        {"weights": lambda distances: np.exp(-distances)},
        {"metric": "cosine"},
        {"metric_params": {"w": np.arange(1.0, 5)}},
    ],
)
@pytest.mark.parametrize("n_rows", [90, 2100])
@pytest.mark.filterwarnings("ignore:Parameter p is found")
def test_answers_and_attributes(settings, n_rows):
    X, y = make_rows(0, n_rows, n_classes=3)
    ours, theirs = fit_both(X, np.array(list("abc"))[y], **settings)
    queries = np.vstack([X[:5], make_rows(1, 40)[0]])
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    for found, expected in zip(ours.kneighbors(queries), theirs.kneighbors(queries), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    for name in (name for name in vars(theirs) if name.endswith("_")):
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize(
    ("n_rows", "width", "k"), [(6000, 3, 30), (2000, 300, 5), (3000, 20, 5), (2000, 3, 400)]
)
def test_large_inputs_on_any_number_of_threads(n_rows, width, k):
    X, y = make_rows(2, n_rows + 900, width, signal=0.2)
    ours, theirs = fit_both(X[900:], y[900:], n_neighbors=k, weights="distance", n_jobs=1)
    chances = ours.predict_proba(X[:900])
    np.testing.assert_allclose(chances, theirs.predict_proba(X[:900]))
    restored = pickle.loads(pickle.dumps(ours)).set_params(n_jobs=3)
    np.testing.assert_array_equal(restored.predict_proba(X[:900]), chances)


@pytest.mark.parametrize(("width", "k"), [(3, 5), (70, 5), (70, 300)])
def test_single_precision_rows_are_compared_in_double(width, k):
    X, y = make_rows(9, 2000, width)
    X = X.astype(np.float32)
    single, double = (KNeighborsClassifier(k).fit(rows, y) for rows in (X, X.astype(float)))
    for queries in X[:3] + 0.1, X[:250] + 0.1:
        np.testing.assert_array_equal(single.kneighbors(queries), double.kneighbors(queries))


def test_training_rows_are_not_their_own_neighbours():
    X, y = make_rows(3)
    ours, theirs = fit_both(X, y)
    np.testing.assert_array_equal(ours.predict(None), theirs.predict(None))
    graphs = [model.kneighbors_graph(mode="distance").toarray() for model in (ours, theirs)]
    np.testing.assert_allclose(*graphs)
    copies = KNeighborsClassifier(2).fit(np.zeros((4, 1)), y[:4])
    assert copies.kneighbors(return_distance=False).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_other_kinds_of_input():
    X, y = make_rows(4)
    frame = pd.DataFrame(X).add_prefix("x")
    for rows, labels, queries in [
        (sparse.csr_array(X), y, X + 1),
        (X, y, sparse.csr_array(X + 1)),
        (X, np.c_[y, 1 - y], X + 1),
        (frame, pd.Series(y), frame + 1),
        (X.astype("f4", order="F"), y.tolist(), (X + 1).tolist()),
    ]:
        ours, theirs = fit_both(rows, labels, algorithm="brute")
        np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))


def test_impossible_numbers_of_neighbours_are_refused():
    X, y = make_rows(5, 6)
    with pytest.raises(ValueError, match="n_neighbors = 7, n_samples_fit = 6"):
        KNeighborsClassifier(7).fit(X, y).predict(X)
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        KNeighborsClassifier(6).fit(X, y).kneighbors()
    with pytest.raises(ValueError, match="n_neighbors > 0"):
        KNeighborsClassifier().fit(X, y).kneighbors(X, 0)


def test_ties_go_to_the_earlier_row_and_the_lower_class():
    X = [[-1.0], [1.0]]
    for y in [0, 1], [1, 0]:
        assert KNeighborsClassifier(1).fit(X, y).predict([[0.0]]) == y[0]
        assert KNeighborsClassifier(2).fit(X, y).predict([[0.9]]) == 0


def test_an_offset_changes_nothing():
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    model = KNeighborsClassifier(1, algorithm="brute")
    np.testing.assert_array_equal(model.fit(X + 1e8, y).predict(X + 1e8), y)
    peer = neighbors.KNeighborsClassifier(1, algorithm="brute")
    shifted, plain = (foldwise.cross_val_predict(peer, rows, y) for rows in (X + 1e8, X))
    np.testing.assert_array_equal(shifted, plain)


@pytest.mark.parametrize(("n_classes", "scoring"), [(2, "roc_auc"), (3, "neg_log_loss")])
def test_searches_match(n_classes, scoring):
    X, y = make_rows(6, 90, 8, n_classes, signal=0.6)
    pipeline = make_pipeline(StandardScaler(), SelectKBest(), neighbors.KNeighborsClassifier())
    grid = {
        "selectkbest__k": [2, "all"],
        "kneighborsclassifier__n_neighbors": [1, 4, 45],
        "kneighborsclassifier__weights": ["uniform", "distance"],
        "kneighborsclassifier__p": [1, 2],
    }
    ours, _ = compare(pipeline, grid, X, y, scoring=scoring)
    assert type(ours.best_estimator_[-1]) is KNeighborsClassifier


def test_too_many_neighbours_fail_alone():
    X, y = make_rows(7, 60)
    search = foldwise.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [55, 3, 40]})
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert any("55 > 48" in str(warning.message) for warning in caught)
    assert np.isnan(scores).tolist() == [True, False, False]
    assert search.path_ == "engine"


@pytest.mark.parametrize("settings", [{"metric": "cosine"}, {"weights": np.exp}])
def test_other_settings_run_through_scikit_learn(settings):
    X, y = make_rows(8)
    model, grid = neighbors.KNeighborsClassifier(**settings), {"n_neighbors": [1, 5]}
    ours, theirs = (
        library.GridSearchCV(model, grid, n_jobs=1).fit(X, y)
        for library in (foldwise, model_selection)
    )
    assert ours.path_ != "engine"
    assert ours.best_score_ == theirs.best_score_
