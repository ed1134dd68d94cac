"""Expression filters, the nearest class and the signature, against their definitions."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from tests.api.test_search import compare
from tests.reference import make_rows

from foldwise import (
    InputError,
    NearestClassClassifier,
    SelectTails,
    SignatureClassifier,
    fisher_ratio,
    fold_change,
)
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.selection.expression import Tails
from foldwise_engine.selection.signature import Signature
from foldwise_engine.workers import Threads

pytestmark = pytest.mark.filterwarnings("ignore:No feature passed the filter")


def intensities(seed, n_rows=27, width=3000):
    X, y = make_rows(seed, n_rows, width, 3, signal=0.15)
    return np.exp(6 + X), np.minimum(y, 1)


def plain_scores(X, y):
    means = [np.nanmean(X[y == label], axis=0) for label in (0, 1)]
    within = sum(np.nanvar(X[y == label], axis=0, ddof=1) for label in (0, 1))
    return (means[1] - means[0]) ** 2 / within, np.log2(means[1] / means[0])


def plain_distances(X, y, queries, average):
    return np.stack([average(cdist(queries, X[y == c]), axis=1) for c in np.unique(y)], axis=1)


def plain_curve(Z, y, average, patients):
    def is_right(row, k):
        others = patients != patients[row]
        return plain_distances(Z[others, :k], y[others], Z[[row], :k], average).argmin() == y[row]

    return [np.mean([is_right(row, k + 1) for row in range(len(y))]) for k in range(Z.shape[1])]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [NearestClassClassifier, SignatureClassifier, SelectTails])
def test_they_are_scikit_learn_estimators(kind):
    check_estimator(kind(), on_skip=None)


def test_worked_examples():
    X, y = np.array([[100, 120, 140, 300, 400, 500]]).T, [1, 1, 1, 0, 0, 0]
    assert fold_change(X, y) == pytest.approx([-1.736966], abs=1e-6)
    assert fisher_ratio(X, y) == pytest.approx([7.538462], abs=1e-6)
    X, y = np.array([[0, 1, 10, 4, 5, 6]]).T, list("AAABBB")
    for average, distances, winner in ("median", [2, 3], "A"), ("mean", [11 / 3, 3], "B"):
        model = NearestClassClassifier(average, standardise=False).fit(X, y)
        assert model.class_distances([[2]])[0] == pytest.approx(distances)
        assert model.predict([[2]]) == winner


@pytest.mark.parametrize("width", [1, 16, 37, 4865, 160_003])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, pd.DataFrame])
def test_scores_follow_their_formulas(width, convert):
    X, y = intensities(0, width=width)
    X[::4, ::3] = np.nan
    X = convert(X)
    fisher, change = plain_scores(np.asarray(X, float), y)
    np.testing.assert_allclose(fisher_ratio(X, y), fisher, rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(fold_change(X, y), change, atol=1e-13)


def test_constant_perfect_empty_and_offset_features():
    X, y = make_rows(1, 60, 1)
    gaps = np.where(np.cumsum(y) * y > 1, np.nan, X[:, 0])
    scores = fisher_ratio(np.c_[X, X + 1e8, np.full(60, 0.1), 0.1 * y + 0.3, gaps], y)
    np.testing.assert_allclose(scores, [scores[0], scores[0], 0, np.inf, np.nan], rtol=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32])
def test_ranking_does_not_copy_the_matrix(convert):
    X, y = intensities(2, width=100_000)
    X = convert(X)
    fisher_ratio(X, y)
    tracemalloc.start()
    fisher_ratio(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_bad_input_is_named():
    X, y = intensities(3, width=20)
    with pytest.raises(ValueError, match=r"two classes .* \[9, 9, 9\]"):
        fisher_ratio(X, np.arange(27) % 3)
    with pytest.raises(ValueError, match=r"two rows each.*\[26, 1\]"):
        fisher_ratio(X, np.arange(27) == 0)
    with pytest.raises(ValueError, match="infinity"):
        fold_change(np.where(X > 900, np.inf, X), y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        fisher_ratio(X.T, y)
    with pytest.raises(InputError, match="percentiles"):
        SelectTails((99, 1)).fit(X, y)
    with pytest.raises(ValueError, match="too large"):
        NearestClassClassifier().fit(X, y).predict(X * 1e200)


def test_tails_follow_their_definition():
    X, y = intensities(4, width=4001)  # The cuts fall on features, which must be kept.
    fisher, change = plain_scores(X, y)
    for percentiles in (0.5, 99.5), (3.33, 100):
        low, high = np.percentile(change, percentiles)
        selector = SelectTails(percentiles).fit(X, y)
        is_kept = ((change <= low + 1e-12) | (change >= high - 1e-12)) & (fisher > 0.25)
        np.testing.assert_array_equal(selector.get_support(), is_kept)
        assert selector.cuts_ == pytest.approx((low, high))
        assert (np.diff(fisher[selector.ranking_]) < 0).all()
    assert SelectTails(None, min_fisher=None).fit(X, y).get_support().all()


def test_logarithms_negatives_and_zeros():
    X, y = intensities(5)
    logs = np.log2(X) - 8
    difference = logs[y == 1].mean(axis=0) - logs[y == 0].mean(axis=0)
    np.testing.assert_allclose(fold_change(logs, y, log_scale=True), difference, atol=1e-13)
    for values, rule in (logs, "difference"), (X, "ratio"):
        assert SelectTails(log_scale="auto").fit(values, y).fold_change_rule_ == rule

    with pytest.warns(UserWarning, match="negative class mean"):
        assert np.isnan(fold_change(-X, y)).all()
    with pytest.warns(UserWarning, match="fold change was skipped"):
        skipped = SelectTails(log_scale="auto").fit(X - 500, y)
    assert (skipped.fold_change_rule_, skipped.cuts_) == ("skipped", None)
    np.testing.assert_array_equal(skipped.get_support(), fisher_ratio(X, y) > 0.25)

    X[:, 0], X[:, 1] = 0, X[:, 1] * y
    counts = SelectTails().fit(X, y)
    np.testing.assert_array_equal(counts.fold_change_[:2], [np.nan, np.inf])
    assert counts.get_support()[:2].tolist() == [False, True]


@pytest.mark.parametrize("average", [np.median, np.mean])
@pytest.mark.parametrize(("n_rows", "width"), [(14, 300), (1201, 3)])
def test_class_distances(average, n_rows, width):
    X, y = make_rows(6, n_rows, width, 3)
    queries, spread = make_rows(7, 203, width)[0], X.std(axis=0, ddof=1)
    expected = plain_distances(X / spread, y, queries / spread, average)
    model = NearestClassClassifier(average.__name__).fit(X, y)
    np.testing.assert_allclose(model.class_distances(queries), expected)
    np.testing.assert_array_equal(model.predict(queries), expected.argmin(axis=1))
    shifted = model.fit(X + 1e8, y).class_distances(queries + 1e8)
    np.testing.assert_allclose(shifted, expected, rtol=1e-6)


def test_equally_near_classes_go_to_the_larger():
    X = np.array([[0.1, 0.3, 0.3]]).T
    for y in [0, 1, 1], [1, 0, 0]:
        model = NearestClassClassifier().fit(X, y)
        assert (model.predict([[0.2]]), model.decision_function([[0.2]])) == (y[-1], 0)


@pytest.mark.parametrize("average", [np.median, np.mean])
@pytest.mark.parametrize("seed", [8, 9])
def test_signature_follows_its_definition(average, seed):
    X, y = intensities(seed, 67)
    queries, X, y = X[27:], X[:27], y[:27]
    model = SignatureClassifier(average=average.__name__).fit(X, y)
    ranking = SelectTails().fit(X, y).ranking_
    Z, queried = (rows[:, ranking] / X[:, ranking].std(axis=0) for rows in (X, queries))
    curve = plain_curve(Z, y, average, np.arange(27))
    length = np.argmax(curve) + 1
    np.testing.assert_allclose(model.accuracy_curve_, curve)
    np.testing.assert_array_equal(model.signature_, ranking[:length])

    ballots = [
        plain_distances(Z[:, :k], y, queried[:, :k], average).argmin(axis=1)
        for k in range(1, length + 1)
    ]
    shares = np.mean(ballots, axis=0)
    winners = np.where(shares == 0.5, ballots[-1], shares > 0.5)
    np.testing.assert_allclose(model.vote_shares(queries)[:, 1], shares)
    np.testing.assert_array_equal(model.predict(queries), winners)
    np.testing.assert_array_equal(model.predict_proba(queries).argmax(axis=1), winners)

    order = np.random.default_rng(seed).permutation(27)
    np.testing.assert_array_equal(model.fit(X[order], 1 - y[order]).predict(queries), 1 - winners)


def test_a_long_curve_is_carried_between_blocks():
    X, y = intensities(10, 21, 1500)
    model = SignatureClassifier(None, min_fisher=None).fit(X, y)
    Z = (X / X.std(axis=0))[:, model.ranking_]
    distances = np.sqrt(np.cumsum((Z[:, None] - Z) ** 2, axis=2))
    distances[np.arange(21), np.arange(21)] = np.nan
    calls = np.argmin([np.nanmedian(distances[:, y == c], axis=1) for c in (0, 1)], axis=0)
    np.testing.assert_allclose(model.accuracy_curve_, (calls == y[:, None]).mean(axis=0))


def test_bootstrap_copies_leave_together_and_test_rows_teach_nothing():
    X, y = intensities(11, 40, 12)
    split = Split(np.random.default_rng(0).integers(30, size=30), np.arange(30, 40))
    signature = Signature(Tails(None, None))

    def fit(values):
        fold = Fold.of(Dataset(values, y, 2), split)
        return Threads(1).call(lambda worker: signature.fit(fold, worker))

    model = fit(X)
    rows = X[np.ix_(split.train, model.ranking)]
    curve = plain_curve(rows / rows.std(axis=0), y[split.train], np.median, split.train)
    np.testing.assert_allclose(model.curve, curve)
    X[30:] *= -100
    np.testing.assert_array_equal(fit(X).filtered.fold_change, model.filtered.fold_change)


def test_forced_features_and_an_empty_filter():
    X, y = intensities(12, width=400)
    frame = pd.DataFrame(X).add_prefix("gene")
    assert SelectTails(force=["gene7", -1]).fit(frame, y).ranking_[:2].tolist() == [7, 399]
    model = SignatureClassifier(force=[7, 3], max_features=1).fit(X, y)
    assert model.signature_.tolist() == [7, 3]
    assert set(model.vote_shares(X).ravel()) == {0, 1}
    with pytest.warns(UserWarning, match="No feature passed"):
        model = SignatureClassifier(min_fisher=1e9).fit(X, y)
    assert model.signature_.tolist() == [fisher_ratio(X, y).argmax()]


@pytest.mark.parametrize("scaler", ["passthrough", MinMaxScaler(), StandardScaler()])
def test_searches_over_filters_match(scaler):
    X, y = intensities(13, 45, 300)
    X[::7, ::5] = np.nan
    pipeline = make_pipeline(SimpleImputer(), scaler, SelectKBest(), NearestClassClassifier())
    scores = [fisher_ratio] if isinstance(scaler, StandardScaler) else [fisher_ratio, fold_change]
    grid = [
        {"selectkbest__score_func": scores, "selectkbest__k": [1, 4, 20]},
        {
            "selectkbest": [SelectTails((5, 95)), SelectTails(force=[2, -1], log_scale=True)],
            "nearestclassclassifier__average": ["median", "mean"],
        },
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X holds negative values")
        compare(pipeline, grid, X, y, scoring="roc_auc")


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_searches_over_signatures_match(scoring):
    X, y = intensities(14, 45, 300)
    pipeline = make_pipeline(SelectKBest(fisher_ratio), SignatureClassifier())
    grid = {
        "selectkbest__k": [30, "all"],
        "signatureclassifier__percentiles": [None, (10, 90)],
        "signatureclassifier__force": [None, 3],
    }
    compare(pipeline, grid, X, y, scoring=scoring)


@pytest.mark.filterwarnings("ignore:X holds negative values")
def test_a_signature_of_leukaemias(public_table):
    X, y = public_table("golub_train")
    model, labels = SignatureClassifier().fit(X, y), np.unique(y, return_inverse=True)[1]
    assert model.fold_change_rule_ == "skipped"
    rows = X[:, model.ranking_[:20]]
    curve = plain_curve(rows / rows.std(axis=0), labels, np.median, np.arange(len(y)))
    np.testing.assert_allclose(model.accuracy_curve_[:20], curve)


def test_round_off_does_not_rank_rows_on_a_flat_margin():
    X, y = make_rows(15, n_features=1)
    margins = NearestClassClassifier().fit(X, y).decision_function(np.linspace(10, 20)[:, None])
    assert len(set(margins)) == 1
