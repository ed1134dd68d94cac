"""Small inputs on which other tools have stalled, or been silently wrong."""

import signal
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tests.reference import kernel_matrix, make_rows, multipliers, violation

from foldwise import SVC, GridSearchCV, InputError, cross_val_score

X = np.random.default_rng(0).normal(size=(60, 4))
ROW = np.arange(60)
Y = ROW % 2
QUARTIC = {"kernel": "poly", "degree": 4, "gamma": 1, "C": 100}


def assert_solved(X, y, **settings):
    model = SVC(**settings).fit(X, y)
    K, beta = kernel_matrix(X, X, **settings), multipliers(model, len(y))
    assert model.fit_status_ == 0
    assert violation(K, y, beta, settings["C"]) < 1e-3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_polynomial_on_raw_units_ends_and_is_honest_about_it():
    raw = 60 + 10 * X
    model = SVC(**QUARTIC).fit(raw, Y)
    K = kernel_matrix(raw.astype(np.longdouble), raw.astype(np.longdouble), **QUARTIC)
    assert model.fit_status_ == 1 or violation(K, Y, multipliers(model, 60), 100) < 2e-3


def test_a_polynomial_that_stalls_smo_on_scaled_data_converges():
    rows = np.random.default_rng(0).normal(size=(188, 2))
    assert_solved(rows, np.arange(188) % 4 == 0, **QUARTIC, coef0=1)


def test_a_linear_kernel_with_one_huge_column_converges():
    assert_solved(X * [1, 1, 1, 1e4], Y, kernel="linear", C=100)


def test_an_unconverged_candidate_never_wins_unnoticed():
    search = GridSearchCV(svm.SVC(), {"max_iter": [2, -1]}, refit=lambda _: 0)
    with pytest.warns(ConvergenceWarning) as caught:
        search.fit(X, Y)
    assert list(search.cv_results_["converged"]) == [False, True]
    assert any("best candidate" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("is_search", [False, True])
def test_ctrl_c_stops_the_solver(is_search):
    SVC().fit(X, Y)  # Compile first.
    rows, y = make_rows(0, 20_000, 5, signal=0)
    model = SVC(C=1e5, gamma=1.0)
    n_threads = threading.active_count()
    interrupt = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        (GridSearchCV(model, {}) if is_search else model).fit(rows, y)
    # The fit would take many minutes, so any workers that are gone were cancelled.
    deadline = time.monotonic() + 20
    while threading.active_count() > n_threads and time.monotonic() < deadline:
        time.sleep(0.01)
    assert threading.active_count() <= n_threads


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_extreme_kernel_values_fail_that_candidate_alone():
    model = svm.SVC(kernel="poly", gamma=1, max_iter=1000)
    with pytest.warns(FitFailedWarning, match="too large"):
        search = GridSearchCV(model, {"degree": [8, 2]}).fit(X * 1e3, Y)
    assert list(np.isnan(search.cv_results_["mean_test_score"])) == [True, False]
    with pytest.raises(ValueError, match="too large"):
        SVC(kernel="poly", degree=80, gamma=1).fit(X * 1e3, Y)


@pytest.mark.parametrize("C", [1e3, 1e5, 1e7])
def test_accuracy_does_not_decay_at_large_c(C):
    assert_solved(X, Y, kernel="rbf", gamma=1e-3, C=C)


@pytest.mark.parametrize(("C", "tolerance"), [(1, 1e-4), (1e3, 5e-3)])
def test_agreement_is_limited_only_by_libsvms_single_precision(C, tolerance):
    ours, theirs = (kind(gamma=1e-3, C=C, tol=1e-8).fit(X, Y) for kind in (SVC, svm.SVC))
    np.testing.assert_allclose(
        ours.decision_function(X), theirs.decision_function(X), atol=tolerance
    )
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("order", [ROW, ROW[::-1]])
def test_a_higher_score_means_the_event_whichever_row_is_first(order):
    rows = X + 3 * Y[:, None]
    assert roc_auc_score(Y, SVC().fit(rows[order], Y[order]).decision_function(rows)) == 1


@pytest.mark.parametrize("metric", ["roc_auc", "matthews_corrcoef"])
def test_a_metric_that_no_fold_defines_points_to_pooling(metric):
    rows, y, grid = X[:20] + 2 * Y[:20, None], Y[:20], {"C": [1e-3, 1, 10]}
    with pytest.raises(InputError, match=f"pooled_{metric}"):
        GridSearchCV(svm.SVC(), grid, cv=LeaveOneOut(), scoring=metric).fit(rows, y)
    search = GridSearchCV(svm.SVC(), grid, cv=LeaveOneOut(), scoring="pooled_matthews_corrcoef")
    assert search.fit(rows, y).best_params_["C"] > 1e-3
    assert search.best_score_ > 0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_failed_candidate_ranks_last_and_all_failing_is_an_error():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [55, 3]}, n_jobs=1).fit(X, Y)
    assert list(search.cv_results_["rank_test_score"]) == [2, 1]
    with pytest.raises(ValueError, match="All the 10 fits failed"):
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [55, 56]}, n_jobs=1).fit(X, Y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_folds_that_hold_one_class():
    with pytest.raises(InputError, match="only one class"):
        GridSearchCV(svm.SVC(), {"C": [1, 2]}, cv=10, scoring="roc_auc").fit(X, ROW < 4)
    with pytest.warns(FitFailedWarning, match="only one class"):
        scores = cross_val_score(svm.SVC(), X, ROW < 10, cv=KFold(5))
    np.testing.assert_array_equal(scores, [np.nan, 1, 1, 1, 1])


@pytest.mark.parametrize("kernel", ["precomputed", "rbf"])
def test_a_zero_weight_equals_an_absent_row(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    fewer = rows[:, 20:] if kernel == "precomputed" else rows
    weighted = SVC(kernel=kernel, gamma=0.25).fit(rows, Y, 1.0 * (ROW >= 20))
    dropped = SVC(kernel=kernel, gamma=0.25).fit(fewer[20:], Y[20:])
    np.testing.assert_array_equal(
        weighted.decision_function(rows), dropped.decision_function(fewer)
    )
    np.testing.assert_array_equal(weighted.support_, dropped.support_ + 20)


def test_zero_weights_that_remove_a_class_are_refused():
    z = ROW % 3
    with pytest.raises(ValueError, match="one class has a sample_weight of 0"):
        SVC(kernel="linear").fit(X + 5 * z[:, None], z, 1.0 * (z > 0))


def test_weights_equal_repeated_rows_when_gamma_is_fixed():
    copies = np.random.default_rng(0).integers(0, 4, 60)
    weighted = SVC(gamma=0.25, tol=1e-9).fit(X, Y, copies)
    repeated = SVC(gamma=0.25, tol=1e-9).fit(X.repeat(copies, axis=0), Y.repeat(copies))
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-7
    )


def test_default_gamma_and_balancing_ignore_weights_as_in_scikit_learn():
    weights = np.random.default_rng(0).integers(0, 4, 60)
    ours, theirs = (
        kind(class_weight="balanced", tol=1e-8).fit(X, ROW % 3 == 0, weights)
        for kind in (SVC, svm.SVC)
    )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_contradictory_duplicates_score_exactly_zero():
    model = SVC(C=1e4).fit(np.r_[X, X], np.r_[Y, 1 - Y])
    np.testing.assert_array_equal(model.decision_function(X), 0)
    np.testing.assert_array_equal(model.predict(X), 1)


@pytest.mark.parametrize("settings", [{"gamma": 0.25}, {"gamma": "scale"}, {"kernel": "linear"}])
def test_a_shift_changes_nothing(settings):
    near, far = (
        SVC(tol=1e-8, **settings).fit(X + by, Y).decision_function(X + by) for by in (0, 1e8)
    )
    np.testing.assert_allclose(far, near, atol=1e-5)


def test_a_perfect_feature_ranks_first_and_a_constant_last():
    rows = np.c_[X[:, 0], 0.1 * Y + 0.3, np.full(60, 0.1)]
    pipeline = make_pipeline(SelectKBest(k=1), svm.SVC())
    search = GridSearchCV(pipeline, {}).fit(rows, Y)
    assert search.best_score_ == search.score(rows, Y) == 1
    np.testing.assert_array_equal(search.best_estimator_[0].scores_[1:], [np.inf, np.nan])
    assert search.best_estimator_[0].score_func is f_classif


def test_f_scores_keep_their_digits_in_single_precision():
    rows = (1e4 + X + Y[:, None]).astype("f4")
    search = GridSearchCV(make_pipeline(SelectKBest(k=1), svm.SVC()), {}).fit(rows, Y)
    expected, _ = f_classif(rows.astype(float) - 1e4, Y)
    np.testing.assert_allclose(search.best_estimator_[0].scores_, expected)


def test_features_are_ranked_once_per_fold():
    calls = []

    def score(X, y):
        calls.append(len(y))
        return f_classif(X, y)

    grid = {"selectkbest__k": [1, 2, 3], "svc__C": [1, 10, 100]}
    GridSearchCV(make_pipeline(SelectKBest(score), svm.SVC()), grid, refit=False).fit(X, Y)
    assert calls == [48] * 5


def test_workers_share_a_wide_matrix_without_copying_it():
    wide, y = np.random.default_rng(0).normal(size=(27, 200_000)), Y[:27]
    pipeline = make_pipeline(StandardScaler(), SelectKBest(k=10), svm.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1, 10]}, refit=False, n_jobs=1).fit(wide[:, :20], y)
    tracemalloc.start()
    search.fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = GridSearchCV(svm.SVC(), {"C": [1]}).fit(frame, Y)
    with pytest.raises(ValueError, match="same order"):
        search.predict(frame[list("dcba")])
    with pytest.raises(ValueError, match=r"missing:\n- d"):
        search.predict(frame[list("abc")])


@pytest.mark.parametrize("period", [4, 3, 7])
def test_with_no_free_vector_the_intercept_is_the_midpoint(period):
    y = ROW % period == 0
    model = SVC(C=0.01, gamma=0.25, class_weight="balanced").fit(X, y)
    signs = 2.0 * y - 1
    beta = 0.01 * model.class_weight_[1 * y] * signs
    np.testing.assert_array_equal(multipliers(model, 60), beta)
    residual = signs - kernel_matrix(X, X, "rbf", 0.25) @ beta
    assert model.intercept_[0] == pytest.approx((residual[~y].max() + residual[y].min()) / 2)
