import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from foldwise_engine import plan
from foldwise_engine.prepare.fold import Fold
from foldwise_engine.prepare.steps import drop_constant, impute, rescale
from foldwise_engine.selection.filters import f_scores, keep_top

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

IMPUTERS = [
    *((plan.Impute(s), SimpleImputer(strategy=s)) for s in ("mean", "median", "most_frequent")),
    (plan.Impute("constant", 7.0), SimpleImputer(strategy="constant", fill_value=7.0)),
    (
        plan.Impute("median", keep_empty=True),
        SimpleImputer(strategy="median", keep_empty_features=True),
    ),
]
SCALERS = [
    (plan.Standardise(), StandardScaler()),
    (plan.Standardise(centre=False), StandardScaler(with_mean=False)),
    (plan.Standardise(scale=False), StandardScaler(with_std=False)),
    (plan.ScaleRange(-1, 3), MinMaxScaler((-1, 3))),
    (plan.ScaleMagnitude(), MaxAbsScaler()),
    (plan.ScaleRobustly(quantiles=(0.1, 0.8)), RobustScaler(quantile_range=(10, 80))),
]
TRAIN, TEST = np.arange(10, 50), np.arange(10)


def make_fold(X, n_classes=3):
    return Fold.of(plan.Dataset(X, np.arange(50) % n_classes, n_classes), plan.Split(TRAIN, TEST))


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
        fold = impute(fold, step) if isinstance(step, plan.Impute) else rescale(fold, step)
    expected = make_pipeline(*(peer for _, peer in pairs)).fit(X[TRAIN]).transform(X)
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
    fold = impute(make_fold(X), plan.Impute("median"))
    expected, _ = f_classif(SimpleImputer(strategy="median").fit_transform(X[TRAIN]), TRAIN % 3)
    np.testing.assert_allclose(f_scores(fold.measured()), expected, rtol=1e-8)


@pytest.mark.parametrize("k", range(1, 10))
def test_top_breaks_ties_as_select_k_best(k):
    X = np.random.default_rng(0).normal(size=(50, 3))
    X = np.c_[X, np.zeros((50, 2)), X].copy()
    expected = SelectKBest(k=k).fit(X[TRAIN], TRAIN % 3).get_support(indices=True)
    assert sorted(keep_top(make_fold(X), plan.Top(k)).columns) == list(expected)


def test_a_level_seen_only_in_test_rows_is_dropped():
    X = np.c_[np.arange(50.0), np.arange(50) == 0]
    assert list(drop_constant(make_fold(X)).columns) == [0]
