"""RFE beside scikit-learn; information gain and CFS beside WEKA."""

from functools import partial

import numpy as np
import pytest
from sklearn import feature_selection
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import foldwise
from benchmarks.grids import CORES
from benchmarks.weka import warm_weka
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.memo import Memo
from foldwise_engine.selection.cfs import BestSubset
from foldwise_engine.selection.contingency import gain_scores
from foldwise_engine.workers import Threads


def fit(kind, X, y, **settings):
    return kind(SVC(kernel="linear"), **settings).fit(X, y)


@pytest.mark.parametrize(
    ("name", "step", "target"),
    [
        ("golub_train", 1, 50),
        ("singh_prostate", 0.1, 2),
        ("lung_radiomics_harvardrt", 1, 2),
        ("sonar", 1, 2),
        ("vehicle", 1, 2),
        ("spambase", 1, 2),
    ],
)
def test_rfe(race, note, table, name, step, target):
    X, y = table(name)
    run = partial(fit, X=MinMaxScaler().fit_transform(X), y=y, step=step, n_features_to_select=10)
    work = f"{name}, RFE, step {step}"
    peer = partial(run, feature_selection.RFE), target
    ours, theirs = race(work, partial(run, foldwise.RFE), **{"scikit-learn": peer})

    # At its default tolerance, scikit-learn's weights are too rough to order close features.
    agreement = np.corrcoef(ours.ranking_, theirs.ranking_)[0, 1]
    shared = (ours.support_ & theirs.support_).sum()
    note(f"{work}: ranks correlate at {agreement:.4f}; {shared} of the 10 kept are the same.")
    assert agreement > 0.95


def test_rfecv(race, table):
    X, y = table("sonar")
    run = partial(fit, X=MinMaxScaler().fit_transform(X), y=y, n_jobs=CORES)
    peer = partial(run, feature_selection.RFECV), 2
    ours, theirs = race("sonar, RFECV", partial(run, foldwise.RFECV), **{"scikit-learn": peer})
    gaps = ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"]
    assert np.median(np.abs(gaps)) < 0.005


def on_each_split(select, X, y, splits):
    """On one thread, like WEKA. The sort that the folds share is timed too."""
    classes, labels = np.unique(y, return_inverse=True)
    data, shared = Dataset(np.ascontiguousarray(X), labels, len(classes)), Memo()
    folds = (Fold.of(data, Split(*split), shared) for split in splits)
    return Threads(1).call(lambda worker: [select(fold, worker) for fold in folds])


SELECTORS = {
    "InfoGainAttributeEval": lambda fold, worker: gain_scores(fold),
    "CfsSubsetEval": lambda fold, worker: BestSubset().apply(fold, worker).columns,
}


@pytest.mark.parametrize("evaluator", SELECTORS)
@pytest.mark.parametrize("name", ["ionosphere", "sonar", "vehicle", "lung_radiomics_harvardrt"])
def test_beside_weka(race, table, name, evaluator):
    X, y = table(name)
    splits = list(RepeatedStratifiedKFold(n_splits=10, n_repeats=30, random_state=0).split(X, y))
    select = partial(on_each_split, SELECTORS[evaluator], X, y, splits)
    with warm_weka(f"attributeSelection.{evaluator}", X, y, splits) as weka:
        ours, theirs = race(f"{name}, {evaluator}, 30 x 10 folds", select, WEKA=(weka, 10))
    for own, expected in zip(ours, theirs, strict=False):
        np.testing.assert_allclose(own, expected, atol=1e-9)
