"""Logistic regression against scikit-learn, statsmodels and its own optimality conditions."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.api.test_search import compare
from tests.reference import make_rows

import foldwise
from foldwise import InputError, LogisticRegression


def theirs(**settings):
    solver = "saga" if settings.get("l1_ratio") else "newton-cg"
    options = {"solver": solver, "tol": 1e-10, "max_iter": 100_000, "random_state": 0}
    return linear_model.LogisticRegression(**options | settings)


def violation(model, X, y):
    """Of the optimality conditions, per row and per unit of each feature's spread."""
    residuals = model.predict_proba(X) - (y[:, None] == model.classes_)
    residuals, coef = residuals[:, -len(model.coef_) :], model.coef_
    lasso = model.l1_ratio / model.C
    slope = residuals.T @ (X - X.mean(axis=0)) + (1 - model.l1_ratio) / model.C * coef
    excess = np.where(coef != 0, np.abs(slope + lasso * np.sign(coef)), np.abs(slope) - lasso)
    spreads = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    return max((excess / spreads).max(), np.abs(residuals.sum(axis=0)).max()) / len(y)


def normal_rows():
    return np.random.default_rng(0).normal(size=(60, 4))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [LogisticRegression(), LogisticRegression(l1_ratio=0.5), LogisticRegression(firth=True)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_signature_is_scikit_learns_and_firth():
    ours, peer = (
        [(each.name, each.kind, each.default) for each in inspect.signature(f).parameters.values()]
        for f in (LogisticRegression, linear_model.LogisticRegression)
    )
    assert ours == [*peer, ("firth", inspect.Parameter.KEYWORD_ONLY, False)]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": np.inf},
        {"C": 0.1, "l1_ratio": 1},
        {"C": 0.3, "l1_ratio": 0.4, "class_weight": {0: 0.5}},
        {"class_weight": "balanced"},
        {"fit_intercept": False},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(settings, n_classes):
    X, y = make_rows(1, 150, 7, n_classes, signal=0.4)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    ours = LogisticRegression(**settings).fit(X, y, weights)
    peer = theirs(**settings).fit(X, y, weights)
    assert ours.converged_
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=2e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=2e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(3000, 40), (600, 300), (40, 900), (7, 1)], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_unscaled_collinear_tables_are_solved(shape, l1_ratio, n_classes):
    rng = np.random.default_rng(2)
    X, y = make_rows(2, *shape, n_classes, signal=0.2)
    X = np.cumsum(X, axis=1) * 10.0 ** rng.uniform(-2, 3, shape[1]) + 100
    X = np.column_stack([X, X[:, 0], np.full(len(y), 0.1)])
    for C in 1e-3, 1, 100:
        model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
        assert model.converged_
        assert violation(model, X, y) < 2e-7
        assert np.abs(model.coef_[:, -1]).max() < 1e-12


@pytest.mark.parametrize("shape", [(4000, 300), (300, 4000)], ids=str)
def test_a_large_ridge_stops_at_its_tolerance(shape):
    X, y = make_rows(3, *shape, signal=0.05)
    for tol in 1e-4, 1e-9:
        assert violation(LogisticRegression(tol=tol).fit(X, y), X, y) < 1.1 * tol


def test_a_weak_lasso_on_separable_classes_converges_from_cold():
    X, y = make_rows(3, 130, 130, 4, signal=0.2)
    X = np.exp(2 * X) * np.logspace(-3, 4, 130)
    assert LogisticRegression(C=1e4, l1_ratio=1).fit(X, y).converged_


@pytest.mark.parametrize("repeats", [1, 2])
def test_wide_ridge_agrees_with_scikit_learn(repeats):
    X, y = make_rows(3, 30, 400, 3, signal=0.2)
    X, y = np.tile(X, (repeats, 1)), np.tile(y, repeats)
    ours, peer = LogisticRegression().fit(X, y), theirs().fit(X, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_path_on_raw_dose_tables_is_certified(public_table, l1_ratio):
    X, y = public_table("hypothyroidism_train")
    model, grid = LogisticRegression(l1_ratio=l1_ratio), {"C": np.logspace(-4, 4, 12)}
    search = foldwise.GridSearchCV(model, grid, cv=3, scoring="roc_auc").fit(X, y)
    assert search.cv_results_["converged"].all()
    assert violation(model.set_params(C=1e4).fit(X, y), X, y) < 2e-7


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_path_gives_the_answers_of_cold_fits(n_classes):
    X, y = make_rows(3, 200, 70, n_classes, signal=0.2)
    costs = [*np.logspace(-3, 2, 20), 101, 300, 1e4]
    search = foldwise.GridSearchCV(LogisticRegression(), {"C": costs}, scoring="neg_log_loss", cv=2)
    alone = [
        foldwise.cross_val_score(LogisticRegression(C=C), X, y, scoring="neg_log_loss", cv=2).mean()
        for C in costs
    ]
    np.testing.assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], alone, rtol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_summary_agrees_with_statsmodels(n_classes, fit_intercept):
    api = pytest.importorskip("statsmodels.api")
    X, y = make_rows(4, 700, 3, n_classes, signal=0.5)
    X = pd.DataFrame(X * [1, 100, 0.01] + [0, 500, 0], columns=["age", "dose", "volume"])
    model = LogisticRegression(C=np.inf, fit_intercept=fit_intercept).fit(X, y)
    table = model.summary(level=0.9)
    peer = api.MNLogit(y, (api.add_constant(X) if fit_intercept else X).to_numpy()).fit(disp=0)
    for name, expected in {"coef": peer.params, "std_err": peer.bse, "z": peer.tvalues}.items():
        np.testing.assert_allclose(table[name], expected.T.ravel(), rtol=2e-5, err_msg=name)
    np.testing.assert_allclose(table["p"], peer.pvalues.T.ravel(), atol=1e-6)
    interval = np.exp(peer.conf_int(0.1)).reshape(-1, 2)
    np.testing.assert_allclose(table[["low", "high"]], interval, rtol=1e-4)
    np.testing.assert_allclose(table["odds_ratio"], np.exp(table["coef"]))
    assert table.index[-1] == ("volume" if n_classes == 2 else (2, "volume"))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).summary(0.9), table)


@pytest.mark.parametrize("settings", [{"C": np.inf}, {"firth": True}], ids=str)
def test_weights_are_repeats(settings):
    X, y = make_rows(5, signal=0.5)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = LogisticRegression(**settings).fit(X, y, counts)
    repeated = LogisticRegression(**settings).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.summary(), repeated.summary(), rtol=1e-4, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("settings", "columns", "cause"),
    [
        ({}, [0, 1], "penalty"),
        ({"C": np.inf, "class_weight": "balanced"}, [0, 1], "Class weights"),
        ({"C": np.inf}, [0, 1, 1], "collinear"),
        ({"firth": True}, [0, 1, 1], "collinear"),
        ({"C": np.inf, "max_iter": 1}, [0, 1], "failed to converge"),
        ({"solver": "liblinear"}, [0, 1], "scikit-learn"),
    ],
)
def test_invalid_standard_errors_are_refused(settings, columns, cause):
    X, y = make_rows(6, signal=0.5)
    with pytest.raises(InputError, match=cause):
        LogisticRegression(**settings).fit(X[:, columns], y).summary()


def test_the_default_is_a_ridge_and_the_plain_fit_keeps_its_units():
    X = normal_rows()
    x, y = X[:, :1] * 0.05, X[:, 0] + X[:, 1] > 0
    plain = theirs(C=np.inf).fit(x, y).coef_.item()
    assert 29.8 < plain < 29.9
    assert LogisticRegression().fit(x, y).coef_.item() == pytest.approx(0.66, abs=0.01)
    assert LogisticRegression(C=np.inf).fit(x, y).coef_.item() == pytest.approx(plain)


def test_separation_is_reported_and_firth_or_ridge_cures_it():
    X = normal_rows()
    y = X[:, 0] > 0
    with pytest.warns(ConvergenceWarning, match="separate the classes.*firth=True"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.separated_
    assert not model.converged_
    assert model.score(X, y) == 1
    with pytest.raises(InputError, match="separate"):
        model.summary()
    assert LogisticRegression(firth=True).fit(X, y).summary().loc["x0", "p"] < 0.01
    assert LogisticRegression(C=1e6).fit(X, y).converged_


def is_separable(X, y):
    """By linear programming: can some direction raise a margin and lower none?"""
    rows, unit = np.column_stack([np.ones(len(y)), X]), np.eye(y.max() + 1)
    margins = np.array(
        [
            np.kron(unit[own] - other, row)
            for row, own in zip(rows, y, strict=True)
            for other in unit
        ]
    )
    return (
        optimize.linprog(-margins.sum(0), -margins, 0 * margins[:, 0], bounds=(-1, 1)).fun < -1e-6
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_separation_agrees_with_linear_programming():
    verdicts = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X, y = make_rows(seed, rng.integers(15, 200), 4, 2 + seed % 3 // 2, rng.uniform(0.2, 1.5))
        X[:, 0] = rng.random(len(y)) < 0.04  # A rare level separates only some rows.
        X[:, 1] = np.sinh(X[:, 1] * (1 + seed % 2))  # A long tail makes rows certain, no more.
        model = LogisticRegression(C=np.inf).fit(X, y)
        verdicts.append(is_separable(X, y))
        assert model.separated_ != model.converged_
        if model.separated_ != verdicts[-1]:  # Finite only in theory: no row informs the level.
            assert model.separated_
            assert model.predict_proba(X[X[:, 0] > 0]).min(axis=1).max() < 1e-7
    assert 30 < sum(verdicts) < 120


def test_firth_adds_a_half_to_each_cell_of_a_table():
    counts = np.array([[9, 4, 2], [0, 6, 3]])
    for table in counts[:, :2], counts:
        x, y = (index.ravel().repeat(table.ravel()) for index in np.indices(table.shape))
        chances = LogisticRegression(firth=True).fit(x[:, None], y).predict_proba([[0], [1]])
        expected = (table + 0.5) / (table + 0.5).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(chances, expected, atol=1e-7)


def test_firth_maximises_the_penalised_likelihood():
    X, y = make_rows(7, 30, 3, signal=2)
    rows = np.column_stack([np.ones(len(y)), X])

    def objective(coef):
        scores = rows @ coef
        variances = special.expit(scores) * special.expit(-scores)
        loss = (np.logaddexp(0, scores) - y * scores).sum()
        return loss - np.linalg.slogdet(rows.T * variances @ rows)[1] / 2

    best = optimize.minimize(objective, np.zeros(4), jac="3-point", options={"gtol": 1e-8})
    table = LogisticRegression(firth=True).fit(X, y).summary()
    np.testing.assert_allclose(table["coef"], best.x, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 1}, {"firth": True}], ids=str)
def test_row_order_labels_and_a_shift_change_nothing(settings):
    X, y = make_rows(8, 1100, signal=0.5)
    order = np.random.default_rng(0).permutation(len(y))
    model = LogisticRegression(**settings).fit(X, y)
    other = LogisticRegression(**settings).fit(X[order] + 1e6, 1 - y[order])
    np.testing.assert_allclose(other.coef_, -model.coef_, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_round_off_does_not_rank_rows(l1_ratio):
    X, y = make_rows(9)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(np.vstack([X, X]), np.r_[y, 1 - y])
    assert not model.decision_function(X).any()


def test_a_class_with_no_weight_is_never_predicted():
    X, y = make_rows(10, n_classes=3)
    chances = LogisticRegression().fit(X, y, y > 0).predict_proba(X)
    without = LogisticRegression().fit(X[y > 0], y[y > 0]).predict_proba(X)
    np.testing.assert_allclose(chances, np.column_stack([0 * y, without]), atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "scale", "weight", "cause"),
    [
        ({"firth": True, "C": 5}, 1, 1, "replaces the penalty"),
        ({}, 1e200, 1, "too large"),
        ({}, 1, -1, "negative"),
        ({"class_weight": {0: 0}}, 1, 1, "only one class"),
    ],
)
def test_bad_input_names_its_cause(settings, scale, weight, cause):
    X, y = make_rows(11)
    with pytest.raises(ValueError, match=cause):
        LogisticRegression(**settings).fit(X * scale, y, np.full(len(y), weight))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.filterwarnings("ignore:l1_ratio parameter")
def test_search_agrees_with_scikit_learn(n_classes):
    X, y = make_rows(12, 90, 6, n_classes, signal=0.5)
    pipeline = make_pipeline(StandardScaler(), SelectKBest(), theirs(solver="saga"))
    grid = {
        "selectkbest__k": [2, "all"],
        "logisticregression__C": [3, 0.3, np.inf],
        "logisticregression__l1_ratio": [0, 0.5, 1],
    }
    weights = {"logisticregression__sample_weight": 1.0 + np.arange(len(y)) % 3}
    scoring = ["neg_log_loss", "accuracy"]
    ours, _ = compare(pipeline, grid, X, y, weights, scoring=scoring, refit=False)
    assert ours.cv_results_["converged"].all()
    ours, _ = compare(theirs(), {"C": [0.1, 1]}, X, y, scoring="neg_log_loss")
    assert type(ours.best_estimator_) is LogisticRegression


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_what_the_engine_does_not_solve_goes_to_scikit_learn():
    X, y = make_rows(13)
    grid = {"C": [0.1, 1]}
    ours, _ = compare(theirs(solver="liblinear"), grid, X, y, path="scikit-learn")
    assert "intercept" in ours.path_reason_
    compare(theirs(), grid, sparse.csr_array(X), y, path="scikit-learn")
    with pytest.warns(FitFailedWarning, match="supports only 'l2'"):
        foldwise.GridSearchCV(theirs(), {"l1_ratio": [0, 1]}).fit(X, y)


def test_search_flags_separation_and_repeats_its_bits():
    X = normal_rows()
    grid = [{"C": [0.1, 1, 10, np.inf], "l1_ratio": [0, 1]}, {"firth": [True]}]
    with pytest.warns(ConvergenceWarning):
        one, three = (
            foldwise.GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss", n_jobs=n)
            .set_params(refit=False)
            .fit(X, X[:, 0] > 0)
            .cv_results_
            for n in (1, 3)
        )
    np.testing.assert_array_equal(one["mean_test_score"], three["mean_test_score"])
    assert one["converged"].tolist() == [True] * 6 + [False] * 2 + [True]
