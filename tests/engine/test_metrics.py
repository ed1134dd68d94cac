from functools import partial

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from foldwise_engine.held_out import HeldOut
from foldwise_engine.metrics import Judge, Metric
from foldwise_engine.splits import stratified_folds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RATES = {
    "sensitivity": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
}
OF_LABELS = {
    Metric("accuracy"): metrics.accuracy_score,
    Metric("balanced_accuracy"): metrics.balanced_accuracy_score,
    Metric("mcc"): metrics.matthews_corrcoef,
    **{
        Metric(name, average=average): partial(function, average=average)
        for name, function in RATES.items()
        for average in ("macro", "micro", "weighted")
    },
}
OF_TWO_LABELS = {
    Metric("specificity"): partial(metrics.recall_score, pos_label=0),
    **{Metric(name): function for name, function in RATES.items()},
    **{Metric(name, 0): partial(function, pos_label=0) for name, function in RATES.items()},
}
OF_CHANCES = {Metric("log_loss"): metrics.log_loss, Metric("brier"): metrics.brier_score_loss}
OF_RANKS = {
    Metric("auc"): metrics.roc_auc_score,
    Metric("average_precision"): metrics.average_precision_score,
    Metric("average_precision", 0): lambda y, scores, **options: metrics.average_precision_score(
        1 - y, -scores, **options
    ),
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_match_scikit_learn(n_classes, is_weighted):
    rng = np.random.default_rng(n_classes)
    labels, predicted = rng.integers(n_classes, size=40), rng.integers(n_classes, size=(4, 40))
    predicted[0] = 1
    weights = rng.random(40) if is_weighted else None
    chances = rng.dirichlet(np.ones(n_classes), (4, 40))
    references = [(OF_LABELS, predicted)]
    if n_classes == 2:
        chances = chances[:, :, 1].round(1)  # With ties, zeros and ones.
        references += [(OF_TWO_LABELS, predicted), (OF_RANKS, chances)]
    judge = Judge(labels, chances, predicted, n_classes, weights)
    for functions, outputs in [*references, (OF_CHANCES, chances)]:
        for metric, function in functions.items():
            expected = [function(labels, output, sample_weight=weights) for output in outputs]
            np.testing.assert_allclose(judge(metric), expected, atol=1e-12, err_msg=str(metric))


def test_spearman_matches_scipy_and_counts_weights_as_copies():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(2, size=30), rng.integers(8, size=(3, 30)).astype(float)
    copies = rng.integers(3, size=30)
    found = Judge(labels, scores, np.zeros((3, 30), int), 2, 1.0 * copies)(Metric("spearman"))
    expected = [spearmanr(labels.repeat(copies), row.repeat(copies)).statistic for row in scores]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_constant_scores_and_failed_fits():
    scores, predicted = np.array([[2.0] * 4, [np.nan] * 4]), np.array([[1] * 4, [-1] * 4])
    judge = Judge(np.array([0, 1, 0, 1]), scores, predicted, 2)
    for name, value in {"auc": 0.5, "spearman": 0.0, "mcc": 0.0}.items():
        np.testing.assert_array_equal(judge(Metric(name)), [value, np.nan])


def make_held_out(labels, splits, scores):
    held_out = HeldOut.blank(labels, 2, splits, np.zeros(1, bool))
    held_out.scores[0], held_out.predicted[0] = scores, scores > 0
    return held_out


def test_pooling_joins_the_folds_of_each_repeat():
    labels, scores = np.arange(30) % 2, np.random.default_rng(0).normal(size=60)
    held_out = make_held_out(labels, stratified_folds(labels, 3, n_repeats=2, seed=0), scores)
    repeats = zip(held_out.labels.reshape(2, 30), scores.reshape(2, 30) > 0, strict=True)
    expected = [metrics.matthews_corrcoef(*repeat) for repeat in repeats]
    np.testing.assert_allclose(held_out.pool(Metric("mcc"))[0], np.repeat(expected, 3))
    folds = zip(held_out.labels.reshape(6, 10), scores.reshape(6, 10), strict=True)
    expected = np.reshape([metrics.roc_auc_score(*fold) for fold in folds], (2, 3)).mean(axis=1)
    np.testing.assert_allclose(held_out.pool(Metric("auc"))[0], np.repeat(expected, 3))


@pytest.mark.parametrize("name", ["auc", "average_precision", "spearman"])
def test_pooled_rank_metrics_ignore_each_folds_intercept(name):
    rng, labels = np.random.default_rng(0), 1 * (np.arange(40) % 3 == 0)
    splits, scores = stratified_folds(labels, 4, 1, seed=0), rng.normal(size=40)
    plain, shifted = (
        make_held_out(labels, splits, scores + shifts).pool(Metric(name))
        for shifts in (0, np.repeat([9, -3, 0, 50], 10))
    )
    np.testing.assert_allclose(shifted, plain)


def test_stratified_folds_partition_the_rows_evenly():
    labels = np.r_[np.zeros(23, int), np.ones(9, int)]
    splits = stratified_folds(labels, n_folds=4, n_repeats=1, seed=3)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(32))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(32))
        assert (len(test), labels[test].sum()) in [(8, 2), (8, 3)]
