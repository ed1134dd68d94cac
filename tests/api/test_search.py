"""Whole searches against scikit-learn's."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from benchmarks.grids import PAPER_GRID, folds, hand_loop
from scipy import sparse, stats
from sklearn import metrics, model_selection
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise

COSTS = {"svc__C": [0.3, 3.0]}


def svc(**settings):
    return SVC(tol=1e-8, **settings)


def compare(estimator, grid, X, y, fit=None, path="engine", kind="GridSearchCV", **options):
    options = {"cv": 3, "n_jobs": 1} | options
    ours, theirs = (
        getattr(library, kind)(estimator, grid, **options).fit(X, y, **fit or {})
        for library in (foldwise, model_selection)
    )
    assert ours.path_ == path, ours.path_reason_
    assert list(ours.cv_results_) == [*theirs.cv_results_, "converged"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param_"):
            np.testing.assert_array_equal(ours.cv_results_[key].mask, expected.mask)
            assert ours.cv_results_[key].dtype == expected.dtype
        elif key.startswith(("split", "mean_test", "std_test", "mean_train")):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=1e-5, err_msg=key)
    assert {name for name in vars(theirs) if name[0] != "_"} <= set(vars(ours))
    if theirs.refit:
        assert ours.best_index_ == theirs.best_index_
        np.testing.assert_allclose(ours.score(X, y), theirs.score(X, y), atol=1e-5)
    return ours, theirs


@pytest.mark.parametrize(
    "name", ["SVC", *(name for name in foldwise.__all__ if hasattr(model_selection, name))]
)
def test_signatures_are_scikit_learns(name):
    peer = getattr(model_selection, name, None) or SVC
    ours, theirs = (
        [
            (each.name, each.kind, repr(each.default))
            for each in inspect.signature(f).parameters.values()
        ]
        for f in (getattr(foldwise, name), peer)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("n_classes", [2, 3])
def test_known_steps_and_every_result(n_classes):
    X, y = make_rows(0, 100, 12, n_classes, signal=0.5)
    X[::5, 1] = np.nan
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(), svc())
    grid = [
        {**COSTS, "selectkbest__k": [2, 5, "all"], "svc__gamma": ["scale", "auto", 0.3]},
        {
            "standardscaler": [RobustScaler(), "passthrough"],
            "svc__class_weight": ["balanced", {0: 2}],
        },
        {"svc__kernel": ["poly"], "svc__degree": [1, 2], "simpleimputer__strategy": ["median"]},
    ]
    ours, theirs = compare(
        pipeline, grid, pd.DataFrame(X).add_prefix("x"), y, return_train_score=True
    )
    for key in "rank_test_score", "mean_test_score":
        np.testing.assert_array_equal(ours.cv_results_[key], theirs.cv_results_[key])
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_["converged"].all()
    assert type(ours.best_estimator_[-1]) is foldwise.SVC
    assert type(pipeline[-1]) is SVC
    assert pickle.loads(pickle.dumps(ours)).best_params_ == ours.best_params_
    assert not hasattr(clone(ours), "cv_results_")


def test_scaling_after_selection_and_two_selections():
    X, y = make_rows(1, 90, 12, signal=0.4)
    pipeline = make_pipeline(SelectKBest(k=8), SelectKBest(), MinMaxScaler(), svc())
    grid = {"selectkbest-1__k": [6, 9], "selectkbest-2__k": [1, 3]}
    compare(pipeline, grid, X, y, scoring="roc_auc")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scorers_by_name_object_and_callable(is_weighted):
    X, y = make_rows(2, signal=0.5)
    names = "accuracy balanced_accuracy recall precision f1 f1_macro matthews_corrcoef roc_auc"
    scoring = {name: name for name in [*names.split(), "average_precision", "jaccard"]} | {
        "specificity": metrics.make_scorer(metrics.recall_score, pos_label=0),
        "hard_auc": metrics.make_scorer(metrics.roc_auc_score),
        "partial_auc": metrics.make_scorer(
            metrics.roc_auc_score, response_method="decision_function", max_fpr=0.3
        ),
    }
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.2, 3, len(y))} if is_weighted else {}
    if not is_weighted:
        scoring["size"] = lambda model, X, y: isinstance(model, SVC) * len(model.support_)
    compare(svc(), {"C": [0.3, 3]}, X, y, fit, scoring=scoring, refit="roc_auc")


def test_a_callable_that_returns_several_metrics_needs_no_refitting(monkeypatch):
    def scoring(model, X, y):
        return {"hits": (model.predict(X) == y).sum(), "mean": model.decision_function(X).mean()}

    monkeypatch.delattr(foldwise.SVC, "_publish")
    X, y = make_rows(2)
    labels = np.array(["RP", "none"])[y]
    compare(make_pipeline(MinMaxScaler(), svc()), COSTS, X, labels, scoring=scoring, refit=False)


def test_groups_weights_and_a_callable_refit():
    X, y = make_rows(3, 90)
    fit = {"groups": np.arange(90) // 5, "svc__sample_weight": 1.0 + np.arange(90) % 3}
    pipeline, cv = make_pipeline(StandardScaler(), svc()), model_selection.GroupKFold(3)
    compare(pipeline, COSTS, X, y, fit, cv=cv, refit=lambda results: 1)
    fit["standardscaler__sample_weight"] = fit["svc__sample_weight"]
    compare(pipeline, COSTS, X, y, fit, cv=cv, scoring="roc_auc")


def test_randomised_search_draws_the_same_candidates():
    distributions = {"C": stats.loguniform(0.1, 10), "gamma": stats.loguniform(0.01, 1)}
    X, y = make_rows(4, signal=0.4)
    options = {"kind": "RandomizedSearchCV", "random_state": 0, "scoring": "roc_auc"}
    ours, theirs = compare(svc(), distributions, X, y, **options)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]


def test_an_unknown_transformer_runs_once_per_split_and_setting():
    calls = []

    class Counted(PCA):
        def fit_transform(self, X, y=None):
            calls.append(self.n_components)
            return super().fit_transform(X)

    X, y = make_rows(5, 90, 8, signal=0.4)
    steps = [StandardScaler(), Counted(), MinMaxScaler(copy=False), SelectKBest(), svc()]
    grid = {**COSTS, "counted__n_components": [3, 5], "selectkbest__k": [1, 2]}
    foldwise.GridSearchCV(make_pipeline(*steps), grid, cv=3, refit=False).fit(X, y)
    assert sorted(calls) == [3, 3, 3, 5, 5, 5]
    compare(make_pipeline(*steps), grid, X, y, scoring="roc_auc")


def test_a_subclass_of_a_known_step_keeps_its_own_behaviour():
    class FirstOnly(StandardScaler):
        def transform(self, X):
            return super().transform(X)[:, :1]

    compare(make_pipeline(FirstOnly(), svc()), COSTS, *make_rows(6), scoring="roc_auc")


def test_column_transformer_on_a_frame_with_text():
    X, y = make_rows(7)
    frame = pd.DataFrame({"dose": X[:, 0], "site": np.where(X[:, 1] > 0, "lung", "heart")})
    encode = make_column_transformer((StandardScaler(), ["dose"]), (OneHotEncoder(), ["site"]))
    compare(make_pipeline(encode, svc()), COSTS, frame, pd.Series(y), scoring="roc_auc")


def test_sparse_features():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 2
    texts = [" ".join(f"w{word}" for word in rng.integers(20 * c, 150, 12)) for c in y]
    pipeline = make_pipeline(TfidfVectorizer(), SelectKBest(chi2), svc())
    compare(pipeline, {**COSTS, "selectkbest__k": [40, "all"]}, texts, y)
    X = sparse.csr_matrix(sparse.random_array((90, 200), density=0.1, rng=0))
    compare(make_pipeline(SelectKBest(k=60), svc()), COSTS, X, y, scoring="roc_auc")


def test_precomputed_and_callable_kernels():
    X, y = make_rows(8, n_classes=3, signal=0.5)
    compare(svc(kernel="precomputed"), {"C": [0.3, 3]}, rbf_kernel(X), y, return_train_score=True)
    grid = {**COSTS, "svc__kernel": [laplacian_kernel, "sigmoid"], "svc__gamma": [0.01]}
    compare(make_pipeline(StandardScaler(), svc()), grid, X, y)


def test_a_class_missing_from_a_training_fold():
    X, y = make_rows(9, 60)
    y[:4] = 2
    compare(svc(class_weight="balanced"), {"C": [1, 5]}, X, y, cv=model_selection.KFold(3))


def test_unknown_final_estimators_run_through_scikit_learn():
    class Mine(SVC):
        pass

    X, y = make_rows(10, signal=0.5)
    ours, _ = compare(Mine(), {"C": [1, 2]}, X, y, path="scikit-learn")
    assert "Mine" in ours.path_reason_
    assert ours.cv_results_["converged"].mask.all()
    compare(Ridge(), {"alpha": [1, 9]}, X, X[:, 0] + y, path="scikit-learn")
    grid = {"model": [svc(), Mine(tol=1e-8)], "model__C": [0.1, 1]}
    ours, _ = compare(Pipeline([("model", svc())]), grid, X, y, path="mixed", scoring="roc_auc")
    assert ours.cv_results_["converged"].tolist() == [True, True, None, None]


def test_metadata_routing():
    X, y = make_rows(11)
    with sklearn.config_context(enable_metadata_routing=True):
        model = svc().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        fit = {"sample_weight": 1.0 + 4 * y, "groups": np.arange(80) // 4}
        compare(model, {"C": [0.1, 1]}, X, y, fit, cv=model_selection.GroupKFold(3))


def test_invalid_candidates_fail_alone():
    X, y = make_rows(0)
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="'C'"):
        ours, _ = compare(svc(), {"C": [-1, 1]}, X, y)
    assert list(ours.cv_results_["converged"]) == [False, True]
    with pytest.warns(FitFailedWarning):
        compare(svc(), {"C": [-1, 1]}, X, y, error_score=0)
    with pytest.raises(ValueError, match="'C' parameter"):
        foldwise.GridSearchCV(svc(), {"C": [-1, 1]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'cost'"):
        foldwise.GridSearchCV(svc(), {"cost": [1]}, n_jobs=1).fit(X, y)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "imputer"), (np.inf, "infinity")])
def test_unusable_features_are_named(value, cause):
    X, y = make_rows(0)
    X[3, 1] = value
    with pytest.raises(ValueError, match=cause):
        foldwise.GridSearchCV(make_pipeline(StandardScaler(), svc()), COSTS).fit(X, y)


def test_held_out_scores_and_pooled_metrics():
    X, y = make_rows(12, signal=0.4)
    grid = {"model": [svc(), LinearDiscriminantAnalysis()]}
    scoring = ["pooled_roc_auc", "pooled_matthews_corrcoef", "specificity", "spearman"]
    search = foldwise.GridSearchCV(
        Pipeline([("model", svc())]), grid, scoring=scoring, refit=scoring[0], n_jobs=1
    ).fit(X, y)
    for index, model in enumerate(grid["model"]):
        scores = model_selection.cross_val_predict(model, X, y, method="decision_function")
        found = [search.cv_results_[f"mean_test_{name}"][index] for name in scoring[:3]]
        expected = [
            model_selection.cross_val_score(model, X, y, scoring="roc_auc").mean(),
            metrics.matthews_corrcoef(y, scores > 0),
            metrics.recall_score(y, scores > 0, pos_label=0),
        ]
        np.testing.assert_allclose(found, expected)
    held_out = search.held_out_
    scores = model_selection.cross_val_predict(svc(), X, y, method="decision_function")
    np.testing.assert_allclose(held_out.scores[0], scores[held_out.rows], atol=1e-4)
    assert search.score(X, y) == pytest.approx(
        metrics.roc_auc_score(y, search.decision_function(X))
    )


@pytest.mark.parametrize("name", ["sonar", "alon_colon"])
def test_held_out_labels_agree_over_the_paper_grid(public_table, name):
    X, y = public_table(name)
    pipeline = Pipeline(
        [
            ("scale", MinMaxScaler()),
            ("select", SelectKBest()),
            ("svc", SVC(class_weight="balanced")),
        ]
    )
    search = foldwise.GridSearchCV(pipeline, PAPER_GRID, cv=folds(10)).fit(X, y)
    scores, is_comparable, _ = hand_loop(MinMaxScaler(), X, y)
    assert search.cv_results_["converged"].all()
    assert is_comparable.mean() > 0.9
    assert ((scores >= 0) == search.held_out_.predicted)[is_comparable].mean() >= 0.998
