"""Information gain, chi-squared, CFS and Chi2."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest as PlainKBest
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from tests import discrete_reference as reference
from tests.api.test_search import compare, svc
from tests.reference import make_rows

import foldwise
from foldwise import CFS, Chi2, InputError, chi_squared, information_gain
from foldwise.selectors.k_best import SelectKBest
from foldwise.selectors.nominal import read_fold
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.selection import cfs, ordering
from foldwise_engine.selection.chi2 import list_thresholds
from foldwise_engine.selection.contingency import gain_scores
from foldwise_engine.selection.discretise import discretise, find_cuts


def kept(selector, X, y):
    return selector.fit(X, y).get_support(indices=True).tolist()


def mixed_frame(seed):
    X, y = make_rows(seed, 120, 5)
    X[::7, 1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame["a"] = pd.cut(frame["a"] + 2 * y, 3, labels=["mid", "low", "high"], ordered=False)
    frame.loc[::9, "a"] = np.nan
    return frame, y


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "ionosphere", "credit_g", "labor"])
def test_wekas_cuts_scores_and_subsets(public_data, name):
    path = public_data.parent / "weka" / name
    weka = json.loads(path.with_suffix(".json").read_text())
    options = {"keep_default_na": False, "na_values": [""]}
    declared = zip(weka["features"], weka["levels"], strict=True)
    kinds = {column: pd.CategoricalDtype(levels) for column, levels in declared if levels}
    X = pd.read_csv(path.with_suffix(".csv"), dtype=kinds, **options)
    y = X.pop("outcome")

    fold = read_fold(X, y)
    for ours, theirs in zip(find_cuts(fold, discretise(fold)), weka["mdl_cuts"], strict=True):
        assert ours is None if theirs is None else ours.tolist() == pytest.approx(theirs, 1e-14)
    np.testing.assert_allclose(information_gain(X, y), weka["info_gain"], atol=1e-11, rtol=0)
    np.testing.assert_allclose(chi_squared(X, y), weka["chi_squared"], atol=1e-11, rtol=1e-13)
    assert kept(CFS(), X, y) == weka["cfs_locally_predictive"]["subset"]
    plain = CFS(locally_predictive=False)
    assert kept(plain, X, y) == weka["cfs"]["subset"]
    assert plain.merit_ == pytest.approx(weka["cfs"]["merit"], abs=1e-11)


def test_worked_example():
    X, y = pd.DataFrame({"x": pd.Categorical(list("aaaaabbbbb"))}), [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]
    assert information_gain(X, y) == pytest.approx([0.278072], abs=1e-6)
    assert chi_squared(X, y) == pytest.approx([3.6])


@pytest.mark.parametrize("seed", range(6))
def test_scores_against_the_reference(seed):
    X, y = make_rows(seed, 70, 6, 2 + seed % 3, signal=1.5)
    X[:, ::2] = X[:, ::2].round()
    codes = reference.mdl_codes(X, y)
    gains = [reference.entropy(y) + reference.entropy(x) - reference.entropy(x, y) for x in codes]
    tests = [stats.chi2_contingency(pd.crosstab(x, y), correction=False)[0] for x in codes]
    order = np.random.default_rng(seed).permutation(len(y))
    assert max(gains) > 0
    for rows, labels in (X, y), (X[order], y[order]), (sparse.csr_array(X), -y):
        np.testing.assert_allclose(information_gain(rows, labels), gains, atol=1e-12)
        np.testing.assert_allclose(chi_squared(rows, labels), tests, atol=1e-10)


def test_a_fold_sees_only_its_repeated_and_filled_training_rows():
    X, y = make_rows(0, 90, 8, 3, signal=2)
    X[::4, :3], X[:, 7] = np.nan, np.nan
    train = np.random.default_rng(0).integers(60, size=80)
    fill = np.array([0.2, -99, np.nan, 0, 0, 0, 0, 1])
    expected = information_gain(np.where(np.isnan(X), fill, X)[train], y[train])
    X[60:] *= -3
    fold = replace(Fold.of(Dataset(X, y, 3), Split(train, np.arange(60, 90))), fill=fill)
    np.testing.assert_array_equal(gain_scores(fold), expected)


def test_chi_squared_ignores_units():
    X, y = make_rows(0, 60, 1, signal=9)
    small, large = chi_squared(np.c_[X, 100 * X - 7], y)
    assert small == large > 0


@pytest.mark.parametrize("seed", range(8))
def test_cfs_against_the_reference(seed, monkeypatch):
    monkeypatch.setattr(cfs, "_FIRST_CAPACITY", 3)
    X, y = make_rows(seed, 50, 9, 2 + seed % 2, signal=0.2 * seed)
    X[:, 8] = X[:, 0]
    settings = {"locally_predictive": seed % 3 != 1, "patience": 2 if seed == 5 else 5}
    start = [int(np.argsort(information_gain(X, y))[-3])] if seed > 5 else []
    subset, merit = reference.cfs(X, y, start, **settings)
    selector = CFS(force=start, **settings)
    assert kept(selector, X, y) == subset
    assert selector.merit_ == pytest.approx(merit, abs=1e-7)


def test_a_forced_feature_without_a_cut_keeps_no_other_out():
    X, y = make_rows(1, 80, 8)
    X[:, 3] = 0
    assert kept(CFS(force=[3]), X, y) == sorted([3, *kept(CFS(), X, y)])


def test_cfs_fits_50_000_features():
    X, y = make_rows(0, 40, 50_000, signal=0.2)
    X[:, 777] = y
    CFS().fit(X[:, :9], y)
    tracemalloc.start()
    chosen = kept(CFS(), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 777 in chosen
    assert peak < 10 * X.nbytes


@pytest.mark.parametrize("seed", range(6))
def test_chimerge_and_chi2_against_the_reference(seed):
    X, y = make_rows(seed, 40, 4, 2 + seed % 2)
    X, limit = (X * (1 + seed)).round(), [0.05, 0.0, 0.2][seed % 3]
    by_chimerge = [reference.chimerge(x, y, 0.05) for x in X.T]
    for selector, cuts in [
        (Chi2(alpha=0.05), by_chimerge),
        (Chi2(inconsistency=limit), reference.chi2(X, y, limit)),
    ]:
        assert kept(selector, X, y) == [f for f in range(4) if cuts[f]]
        assert [own.tolist() for own in selector.cuts_] == cuts
        tables = [pd.crosstab(np.searchsorted(own, x), y) for own, x in zip(cuts, X.T, strict=True)]
        scores = [stats.chi2_contingency(table, correction=False)[0] for table in tables]
        np.testing.assert_allclose(selector.scores_, scores, atol=1e-10)


def test_chi2_goes_on_below_the_smallest_float():
    y = np.arange(4000) % 2
    assert kept(Chi2(), np.c_[y, y], y) == [1]
    expected = 2 * np.log(10) * np.arange(3, 1003)  # Exact for two degrees of freedom.
    np.testing.assert_allclose(list_thresholds(4000, 3)[5:], expected)
    tails = np.log(2) + stats.norm.logsf(np.sqrt(list_thresholds(4000, 2)[5:]))
    np.testing.assert_allclose(tails, -np.log(10) * np.arange(3, 1002))


@pytest.mark.parametrize(
    "make", [CFS, lambda **force: Chi2(2, **force), lambda **f: SelectKBest(chi_squared, k=2, **f)]
)
def test_frames_stay_categorical_and_take_names(make):
    frame, y = mixed_frame(0)
    selector = make(force=["e", "a"]).fit(frame, y)
    names = selector.get_feature_names_out().tolist()
    assert names == ["a", "e"] or (make is CFS and {"a", "e"} <= set(names))
    pd.testing.assert_frame_equal(selector.transform(frame), frame[names])
    assert kept(make(force=[-1, 0, 4]), frame, y) == kept(selector, frame, y)
    with pytest.raises(ValueError, match="same order"):
        selector.transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("force", "message"),
    [([4], "only 4 columns"), (["a"], "no names"), ([0.5], "indices or names"), ([0, 1], "count")],
)
def test_bad_force(force, message):
    with pytest.raises(InputError, match=message):
        Chi2(1, force=force).fit(*make_rows(0))


def test_searches_match_scikit_learns():
    X, y = make_rows(3, 120, 12, 3, signal=0.7)
    X[::5, 1] = np.nan
    steps = SimpleImputer(strategy="median"), StandardScaler(), PlainKBest(), svc()
    scores = {"selectkbest__score_func": [information_gain, chi_squared], "selectkbest__k": [2, 9]}
    grid = [
        scores,
        {"selectkbest": [SelectKBest(force=[-2])], **scores},
        {"selectkbest": [SelectKBest(f_classif, k=3, force=[5, 1])]},
        {"selectkbest": [CFS(), CFS(force=[0]), Chi2(), Chi2(2, force=4), Chi2(3, alpha=0.01)]},
    ]
    ours, _ = compare(make_pipeline(*steps), grid, X, y)
    threaded = foldwise.GridSearchCV(make_pipeline(*steps), grid, cv=3, n_jobs=3).fit(X, y)
    np.testing.assert_array_equal(ours.held_out_.scores, threaded.held_out_.scores)


def test_a_search_reads_levels_and_gaps_as_its_refit_does():
    selectors = [CFS(), Chi2(3), SelectKBest(information_gain, k=2)]
    pipeline = make_pipeline(CFS(), foldwise.NaiveBayes())
    compare(pipeline, {"cfs": selectors}, *mixed_frame(1), scoring="neg_log_loss", refit=False)


def test_names_are_those_that_reach_the_selector():
    X, y = make_rows(0, 60, 5)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(a=np.nan)
    pipeline = make_pipeline(SimpleImputer(), Chi2(1), svc()).set_output(transform="pandas")
    with pytest.warns(UserWarning, match="Skipping features"):
        ours, _ = compare(pipeline, {"chi2__force": [["c"], [1]]}, frame, y)
    assert np.ptp(ours.cv_results_["mean_test_score"]) == 0


def test_a_search_refuses_the_gaps_that_its_refit_would():
    X, y = make_rows(0)
    X[3, 1] = np.nan
    pipeline = make_pipeline(PlainKBest(information_gain, k=2), SimpleImputer(), svc())
    grid = {"selectkbest": [pipeline[0], SelectKBest(information_gain, k=2)]}
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        ours, _ = compare(pipeline, grid, X, y)
    assert ours.best_index_ == 1
    assert any("Use foldwise.SelectKBest" in str(each.message) for each in caught)


def test_a_search_sorts_once_and_discretises_once_a_fold(monkeypatch):
    calls = []
    for name in "_sort_table", "_link_places":
        real = getattr(ordering, name)
        monkeypatch.setattr(ordering, name, lambda *a, n=name, f=real: calls.append(n) or f(*a))
    selectors = [CFS(), PlainKBest(information_gain, k=2), PlainKBest(chi_squared, k=3)]
    search = foldwise.GridSearchCV(make_pipeline(CFS(), svc()), {"cfs": selectors}, refit=False)
    search.fit(*make_rows(0))
    assert (calls.count("_sort_table"), calls.count("_link_places")) == (1, 5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "selector",
    [CFS(), Chi2(), SelectKBest(k=1), SelectKBest(information_gain, k=1)],
    ids=lambda selector: type(selector).__name__,
)
def test_estimator_checks(selector):
    check_estimator(selector)


def test_p_values_follow_the_last_fit():
    selector = SelectKBest(k=2)
    assert not hasattr(selector, "pvalues_")
    for seed in range(2):
        X, y = make_rows(seed, n_classes=3)
        np.testing.assert_allclose(selector.fit(X, y).pvalues_, f_classif(X, y)[1], rtol=1e-9)
    assert selector.set_params(score_func=information_gain).fit(X, y).pvalues_ is None
