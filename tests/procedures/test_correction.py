"""The bootstrap correction against a slow, obvious version."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from foldwise_engine.held_out import HeldOut
from foldwise_engine.metrics import Metric
from foldwise_engine.procedures.correction import Corrector
from foldwise_engine.procedures.intervals import bounded_interval
from foldwise_engine.procedures.reweighting import prepare
from foldwise_engine.procedures.search import RESAMPLES
from foldwise_engine.splits import Scheme, draw_copies, draw_splits
from foldwise_engine.workers import Threads

UNITS = np.arange(60) // 2


def random_outputs(n_candidates=6, n_classes=2, kind="folds"):
    rng = np.random.default_rng(0)
    labels = UNITS % n_classes
    splits = draw_splits(Scheme(kind, 3, 1 if kind == "leave-one-out" else 2), labels, UNITS, 0)
    held_out = HeldOut.blank(labels, n_classes, splits, np.ones(n_candidates, bool))
    held_out.scores[:] = rng.normal(size=held_out.scores.shape).round(1)
    held_out.predicted[:] = rng.integers(n_classes, size=held_out.predicted.shape)
    return held_out


def slow_auc(held_out, candidate, copies):
    concordant = pairs = 0
    for split in range(len(held_out.repeats)):
        part = held_out.entries(split)
        entries = (
            held_out.labels[part],
            held_out.scores[candidate, part],
            copies[held_out.rows[part]],
        )
        rows = list(zip(*entries, strict=True))
        for event, high, weight in rows:
            for other, low, other_weight in rows:
                if event > other:
                    pairs += weight * other_weight
                    concordant += weight * other_weight * (np.sign(high - low) + 1) / 2
    return concordant / pairs


def slow_mcc(held_out, candidate, copies):
    calls, weights = held_out.predicted[candidate], copies[held_out.rows]
    return metrics.matthews_corrcoef(held_out.labels, calls, sample_weight=weights)


def test_each_resample_picks_in_the_bag_and_judges_out_of_it():
    held_out, everyone = random_outputs(), np.ones(60, int)
    corrector = Corrector(held_out, UNITS, Metric("auc"), 7, Threads(2))
    found = corrector.correct(np.arange(1, 6), [Metric("auc"), Metric("mcc")], n_resamples=20)
    generator = np.random.default_rng([7, RESAMPLES, 0])
    draws = [draw_copies(UNITS, generator) for _ in range(20)]
    assert all((copies[::2] == copies[1::2]).all() for copies in draws)

    def pick(copies):
        return max(range(1, 6), key=lambda at: round(slow_auc(held_out, at, copies), 12))

    winner, rivals = pick(everyone), [pick(copies) for copies in draws]
    assert len(set(rivals)) > 1
    for corrected, slow in zip(found, [slow_auc, slow_mcc], strict=True):
        in_bag, out_of_bag = np.mean(
            [
                [
                    slow(held_out, rival, w) - slow(held_out, winner, w)
                    for w in (copies, 1 * (copies == 0))
                ]
                for rival, copies in zip(rivals, draws, strict=True)
            ],
            axis=0,
        )
        expected = slow(held_out, winner, everyone) + out_of_bag - (in_bag - out_of_bag) / 5
        assert corrected.value == pytest.approx(expected)
        np.testing.assert_allclose(corrected.resampled, [slow(held_out, winner, w) for w in draws])


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        (Metric("auc"), {}),
        (Metric("auc", event=0), {"kind": "bootstrap"}),
        (Metric("average_precision"), {"kind": "leave-one-out"}),
        (Metric("f1"), {}),
        (Metric("specificity"), {}),
        (Metric("mcc"), {"n_classes": 3}),
        (Metric("balanced_accuracy"), {"n_classes": 3}),
        (Metric("log_loss"), {"n_classes": 3}),
        (Metric("brier"), {}),
    ],
)
def test_reweighting_all_candidates_matches_judging_each(metric, options):
    held_out = random_outputs(70, **options)
    weights = 1.0 * np.random.default_rng(1).integers(4, size=(19, 60))
    found = Threads(1).call(
        lambda worker: prepare(held_out, 60, metric)(np.arange(70), weights, worker)
    )
    expected = [held_out.judge(weights=each)(metric) for each in weights]
    np.testing.assert_allclose(found.T, expected, atol=1e-12)


def test_the_best_of_many_random_candidates_is_not_told_from_chance():
    held_out = random_outputs(500)
    corrector = Corrector(held_out, UNITS, Metric("auc"), 0, Threads(2))
    value, low, high = corrector.correct(np.arange(500), [Metric("auc")])[0].interval()
    assert held_out.judge()(Metric("auc")).max() > 0.62
    assert low < 0.5 < high
    assert value < 0.54


def test_a_proportion_gets_wilsons_interval_at_half_its_size():
    resampled = np.random.default_rng(0).binomial(400, 0.8, 100_000) / 400
    expected = binomtest(160, 200).proportion_ci(method="wilson")
    assert bounded_interval(0.8, resampled, 0.0, 200)[1:] == pytest.approx(expected, abs=5e-4)
    perfect = binomtest(11, 11).proportion_ci(method="wilson")
    assert bounded_interval(1.0, np.ones(9), 0.0, 11)[1:] == pytest.approx(perfect)
