import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.prepare.imputing import DropConstant, Impute
from foldwise_engine.prepare.scaling import ScaleMagnitude, ScaleRange, ScaleRobustly, Standardise
from foldwise_engine.selection.filters import Top, f_scores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

IMPUTERS = [
    *((Impute(s), SimpleImputer(strategy=s)) for s in ("mean", "median", "most_frequent")),
    (Impute("constant", 7.0), SimpleImputer(strategy="constant", fill_value=7.0)),
    (
        Impute("median", keep_empty=True),
        SimpleImputer(strategy="median", keep_empty_features=True),
    ),
]
SCALERS = [
    (Standardise(), StandardScaler()),
    (Standardise(centre=False), StandardScaler(with_mean=False)),
    (Standardise(scale=False), StandardScaler(with_std=False)),
    (ScaleRange(-1, 3), MinMaxScaler((-1, 3))),
    (ScaleMagnitude(), MaxAbsScaler()),
    (ScaleRobustly(quantiles=(0.1, 0.8)), RobustScaler(quantile_range=(10, 80))),
]
TRAIN, TEST = np.arange(10, 50), np.arange(10)


def make_fold(X, n_classes=3):
    return Fold.of(Dataset(X, np.arange(50) % n_classes, n_classes), Split(TRAIN, TEST))


def awkward_table():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(50, 600)) * 3 + 5).round(1)
    X[TRAIN, 1] = 0.1
    X[rng.random(X.shape) < 0.1 * (np.arange(600) < 20)] = np.nan
    X[0, 30] = np.nan  # A gap in the test rows alone.
    X[TRAIN[TRAIN % 3 == 0], 2] = np.nan  # A class with no values.
    return X


def assert_same_output(X, *pairs):
    fold = make_fold(X)
    for step, _ in pairs:
        fold = step.apply(fold, None)
    expected = make_pipeline(*(clone(peer) for _, peer in pairs)).fit(X[TRAIN]).transform(X)
    np.testing.assert_allclose(fold.take(np.arange(50)), expected, atol=1e-10)
    variances = [expected[TRAIN, :k].var() for k in range(1, 6)]
    np.testing.assert_allclose(fold.prefix_variances(5), variances)


@pytest.mark.parametrize("imputer", IMPUTERS)
@pytest.mark.parametrize("scaler", SCALERS)
def test_imputing_and_scaling_match_scikit_learn_in_either_order(imputer, scaler):
    X = awkward_table()
    assert_same_output(X, scaler, imputer)
    X[TRAIN, 3] = np.nan
    assert_same_output(X, imputer, scaler)


@pytest.mark.parametrize("scaler", SCALERS)
def test_scalers_compose(scaler):
    assert_same_output(awkward_table(), IMPUTERS[0], SCALERS[3], scaler)


def test_f_scores_after_imputation_match_scikit_learn():
    X = np.delete(awkward_table(), 1, axis=1)
    fold = Impute("median").apply(make_fold(X), None)
    expected, _ = f_classif(SimpleImputer(strategy="median").fit_transform(X[TRAIN]), TRAIN % 3)
    np.testing.assert_allclose(f_scores(fold), expected, rtol=1e-8)


@pytest.mark.parametrize("k", range(1, 10))
def test_top_breaks_ties_as_select_k_best(k):
    X = np.random.default_rng(0).normal(size=(50, 3))
    X = np.c_[X, np.zeros((50, 2)), X].copy()
    expected = SelectKBest(k=k).fit(X[TRAIN], TRAIN % 3).get_support(indices=True)
    assert sorted(Top(k).apply(make_fold(X), None).columns) == list(expected)


def test_a_level_seen_only_in_test_rows_is_dropped():
    X = np.c_[np.arange(50.0), np.arange(50) == 0]
    assert list(DropConstant().apply(make_fold(X), None).columns) == [0]
