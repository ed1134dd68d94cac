import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise
from foldwise import InputError, assess
from foldwise_engine.data import Dataset
from foldwise_engine.procedures.nested import inner_splits
from foldwise_engine.procedures.search import SPLITS, Study
from foldwise_engine.splits import Scheme, draw_splits

PIPELINE = make_pipeline(StandardScaler(), SelectKBest(), SVC(tol=1e-8))
GRID = {"selectkbest__k": [1, 3], "svc__kernel": ["linear", "rbf"]}
ROW = np.arange(60)


def test_results_repeat_for_any_thread_count():
    X, y = make_rows(0, 60, 8, signal=0.5)
    frame = pd.DataFrame(X).add_prefix("x")
    options = {"folds": 3, "repeats": 2, "nested": True, "permutations": 4}
    one, many = (assess(PIPELINE, GRID, frame, y, n_jobs=n, **options) for n in (1, 3))
    for name in "estimate", "naive", "nested", "baselines", "permutation":
        np.testing.assert_equal(getattr(one, name), getattr(many, name))
    assert all(low <= value <= high for value, low, high in one.estimate.values())
    assert one.leaderboard.index[0] == one.best_index
    assert set(one.stability().features) <= set(frame.columns)


def test_nested_validation_matches_scikit_learn_on_the_same_splits():
    X, y = make_rows(1, 60, 8, signal=0.5)
    study = Study(Dataset(X, y, 2), ROW, [], None, Scheme("folds", 3), 0, None)
    scores = []
    for number, (train, test) in enumerate(draw_splits(study.scheme, y, ROW, [0, SPLITS])):
        inner = [
            np.searchsorted(train, rows)
            for split in inner_splits(study, number, train)
            for rows in split
        ]
        folds = list(zip(inner[::2], inner[1::2], strict=True))
        search = model_selection.GridSearchCV(PIPELINE, GRID, cv=folds, refit=False)
        hits = search.set_params(scoring=lambda model, X, y: (model.predict(X) == y).sum())
        best = model_selection.GridSearchCV(**hits.get_params(False) | {"refit": True})
        scores.append(best.fit(X[train], y[train]).score(X[test], y[test]))
    result = assess(PIPELINE, GRID, X, y, folds=3, nested=True, metric="accuracy")
    assert result.nested["accuracy"].value == pytest.approx(sum(scores) / 60)


def test_cross_validating_a_search_takes_the_fast_path_and_passes_groups_in():
    X, y = make_rows(2, 60, 8, signal=0.5)
    search = model_selection.GridSearchCV(PIPELINE, GRID, cv=model_selection.GroupKFold(3))
    options = {"groups": ROW // 3, "cv": model_selection.GroupKFold(4)}
    ours = foldwise.cross_validate(search, X, y, return_estimator=True, **options)
    theirs = model_selection.cross_val_score(search, X, y, params={"groups": ROW // 3}, **options)
    np.testing.assert_allclose(ours["test_score"], theirs)
    assert {each.path_ for each in ours["estimator"]} == {"engine"}


@pytest.mark.parametrize("groups", [None, ROW % 4])
def test_permutation_test_score_matches_scikit_learn(groups):
    X, y = make_rows(3, 60, signal=0.4)
    ours, theirs = (
        library.permutation_test_score(
            SVC(tol=1e-8),
            X,
            y,
            groups=groups,
            cv=model_selection.KFold(3) if groups is None else model_selection.GroupKFold(2),
            n_permutations=12,
        )
        for library in (foldwise, model_selection)
    )
    np.testing.assert_equal(ours, theirs)


def test_leaving_a_row_out_does_not_tilt_the_pooled_auc():
    X, y = np.random.default_rng(0).normal(size=(60, 4)), ROW % 2
    X += y[:, None]
    model = LogisticRegression(C=1e-4)
    by_folds = model_selection.cross_val_score(model, X, y, scoring="roc_auc").mean()
    result = assess(model, {}, X, y, resampling="leave-one-out")
    assert result.estimate["auc"].value == pytest.approx(by_folds, abs=0.05)
    with pytest.warns(UserWarning, match="tilts the intercept"):
        foldwise.cross_val_score(
            SVC(), X, y, cv=model_selection.LeaveOneOut(), scoring="pooled_roc_auc"
        )


def test_bootstrap_copies_never_straddle_a_split():
    X, y = make_rows(0, 120, signal=0)
    options = {"resampling": "bootstrap", "repeats": 30, "folds": 3, "nested": True}
    result = assess(KNeighborsClassifier(1), {}, X, y, metric="accuracy", **options)
    blend = result.bootstrap["accuracy"]
    assert blend.apparent == 1
    assert blend.point632 > 0.62
    for value in blend.out_of_bag, blend.point632_plus, result.nested["accuracy"].value:
        assert value == pytest.approx(0.5, abs=0.1)


def test_a_patient_is_never_on_both_sides():
    rng, groups = np.random.default_rng(0), ROW // 3
    X = rng.normal(size=(20, 30))[groups] + 0.01 * rng.normal(size=(60, 30))
    leaky, honest = (
        assess(KNeighborsClassifier(1), {}, X, groups % 2, groups=ids, folds=4, nested=True)
        for ids in (None, [f"p{group}" for group in groups])
    )
    assert leaky.naive["accuracy"] > 0.9
    assert max(honest.naive["accuracy"], honest.nested["accuracy"].value) < 0.7


def test_a_perfect_classifier_of_patients_beats_chance():
    groups = ROW // 3
    y = groups % 2
    X = np.random.default_rng(0).normal(size=(60, 4)) + 5 * y[:, None]
    test = assess(SVC(), {}, X, y, groups=groups, folds=3, permutations=39).permutation
    assert (test.observed, test.p_value) == (1, 1 / 40)
    with pytest.warns(UserWarning, match="void"):
        foldwise.permutation_test_score(
            SVC(), X, y, groups=groups, cv=model_selection.GroupKFold(), n_permutations=1
        )


def test_unknown_steps_and_classifiers_see_the_permuted_labels():
    X, y = make_rows(4, 60, 6, signal=2)
    for model in (
        make_pipeline(PCA(4), LinearDiscriminantAnalysis(), SVC()),
        LinearDiscriminantAnalysis(),
    ):
        test = assess(model, {}, X, y, folds=3, permutations=20).permutation
        assert test.observed > 0.95
        assert test.null.mean() == pytest.approx(0.5, abs=0.06)


def test_paired_comparisons():
    X = np.random.default_rng(0).normal(size=(150, 2))
    y = np.hypot(*X.T) > 1.2
    result = assess(SVC(), {"kernel": ["linear", "rbf"], "C": [1, 10]}, X, y)
    assert result.compare({"kernel": "rbf"}, {"kernel": "linear"})["auc"].low > 0.2
    assert result.compare(1, 1)["mcc"] == (0, 0, 0)
    assert result.baselines["prevalence"][0].value == 0.5
    assert all(lead.low > 0.2 for _, lead in result.baselines.values())
    assert result.stability() is None
    with pytest.raises(InputError, match="No candidate matches"):
        result.compare({"kernel": "poly"}, 0)


def test_multiclass_gets_the_metrics_that_are_defined():
    result = assess(PIPELINE, GRID, *make_rows(5, 90, n_classes=3))
    assert list(result.estimate) == ["balanced_accuracy", "accuracy", "mcc", "brier", "log_loss"]
    assert result.estimate["accuracy"].low > 1 / 3


def test_a_fitted_search_corrects_its_best_score():
    X, y = make_rows(0, 60, 200, signal=0)
    grid = {"selectkbest__k": range(1, 30), "svc__C": [0.1, 1, 10]}
    search = foldwise.GridSearchCV(PIPELINE, grid, scoring="roc_auc").fit(X, y)
    value, low, high = search.corrected_score()
    assert low < 0.5 < high
    assert value < search.best_score_ - 0.03


@pytest.mark.parametrize(
    ("n_events", "options", "message"),
    [
        (4, {}, "'True' has 4 rows, too few for 10 folds: it needs 10"),
        (10, {"nested": True}, "10 inner folds: it needs 12"),
        (2, {"resampling": "leave-one-out"}, "leave-one-out validation: it needs 3"),
        (12, {"groups": ROW // 4}, "is in 3 groups, too few for 10 folds"),
        (20, {"metric": "auroc"}, "Choose from auc"),
        (20, {"folds": 1}, "at least 2"),
        (0, {}, "only one class"),
    ],
)
def test_refusals_name_what_is_needed(n_events, options, message):
    with pytest.raises(InputError, match=message):
        assess(SVC(), {}, make_rows(0, 60)[0], n_events > ROW, **options)
