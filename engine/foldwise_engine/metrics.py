"""Metrics of many candidates at once, on the same rows, with scikit-learn's conventions."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from foldwise_engine.jit import Flags, Floats, Ints, kernel
from foldwise_engine.probabilities import to_probabilities

LABEL_METRICS = (
    "accuracy",
    "balanced_accuracy",
    "sensitivity",
    "specificity",
    "precision",
    "f1",
    "mcc",
)
RANK_METRICS = ("auc", "average_precision", "spearman")  # For two classes.
PROBABILITY_METRICS = ("log_loss", "brier")  # For scores that are probabilities.
NEED_TWO_CLASSES = ("mcc", *RANK_METRICS)  # On rows of one class, they say nothing.


class Metric(NamedTuple):
    name: str
    event: int = 1  # The class that counts as positive.
    average: Literal["binary", "macro", "micro", "weighted"] = "binary"  # Of per-class rates.


@kernel
def _count(labels: Ints, predicted: Ints, weights: Floats, hits: Floats, calls: Floats) -> None:
    for candidate in range(len(predicted)):
        for row in range(len(labels)):
            call = predicted[candidate, row]
            calls[candidate, call] += weights[row]
            hits[candidate, call] += weights[row] * (call == labels[row])


@kernel
def _walk_ranks(
    is_event: Floats, scores: Floats, order: Ints, weights: Floats, out: Floats
) -> None:
    """Go down each candidate's scores, tie by tie. Fill a row of `out` per rank metric."""
    n_rows = len(is_event)
    for candidate in range(len(scores)):
        score, ranked = scores[candidate], order[candidate]
        events = others = tied_events = tied_others = 0.0
        concordant = precision = cubes = 0.0
        for place in range(n_rows - 1, -1, -1):
            row = ranked[place]
            tied_events += weights[row] * is_event[row]
            tied_others += weights[row] * (1.0 - is_event[row])
            if place == 0 or score[ranked[place - 1]] != score[row]:
                concordant += tied_others * (events + 0.5 * tied_events)
                events, others = events + tied_events, others + tied_others
                if tied_events > 0.0:
                    precision += tied_events * events / (events + others)
                tied = tied_events + tied_others
                cubes += tied * tied * tied
                tied_events = tied_others = 0.0
        pairs, weight = events * others, events + others
        out[0, candidate] = concordant / pairs
        out[1, candidate] = precision / events if events > 0.0 else 0.0
        # Pearson's r of mid-ranks and a 0/1 outcome, from the Mann-Whitney count.
        spread = pairs / weight * (weight * weight * weight - cubes) / 12.0
        out[2, candidate] = (concordant - 0.5 * pairs) / np.sqrt(spread) if spread > 0.0 else 0.0


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, or 0 where that is undefined."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1.0), 0.0)


class Judge:
    """Computes metrics from one set of held-out outputs, sharing the counting and sorting.

    `scores` and `predicted` have a row per candidate. A candidate with no prediction (-1) for some
    row gets NaN. Log loss and Brier score take scores for probabilities, except where `is_logit`.
    """

    def __init__(
        self,
        labels: Ints,
        scores: Floats,
        predicted: Ints,
        n_classes: int,
        weights: Floats | None = None,
        is_logit: Flags | None = None,
    ) -> None:
        self._is_logit = is_logit
        self._labels, self._n_classes = labels, n_classes
        self._scores = np.ascontiguousarray(scores)
        self._predicted = np.ascontiguousarray(predicted, np.int64)
        self._weights = np.ones(len(labels)) if weights is None else weights

    def __call__(self, metric: Metric) -> Floats:
        if metric.name in RANK_METRICS:
            values = self._rank_metrics(metric.event)[RANK_METRICS.index(metric.name)]
        elif metric.name in PROBABILITY_METRICS:
            values = self._probability_metric(metric.name)
        else:
            values = self._label_metric(metric)
        return np.where((self._predicted < 0).any(axis=1), np.nan, values)

    @cached_property
    def _counts(self) -> tuple[Floats, Floats, Floats]:
        """By class: the weight called rightly, the weight called, and the weight that is there."""
        hits, calls = np.zeros((2, len(self._predicted), self._n_classes))
        _count(self._labels, self._predicted, self._weights, hits, calls)
        return hits, calls, np.bincount(self._labels, self._weights, self._n_classes).astype(float)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self._scores, axis=1)

    def _rank_metrics(self, event: int) -> Floats:
        scores, order = self._scores, self._order
        if event == 0:
            order = np.ascontiguousarray(order[:, ::-1])
        out = np.empty((len(RANK_METRICS), len(scores)))
        _walk_ranks((self._labels == event).astype(np.float64), scores, order, self._weights, out)
        return out

    def _probability_metric(self, name: str) -> Floats:
        chances = self._scores
        if self._is_logit is not None:
            chances = to_probabilities(chances, self._is_logit)
        if chances.ndim == 2:
            chances = np.stack([1 - chances, chances], axis=-1)
        truth = np.eye(self._n_classes)[self._labels]
        if name == "brier":
            losses = ((chances - truth) ** 2).sum(axis=-1) / (2 if self._n_classes == 2 else 1)
        else:
            eps = np.finfo(np.float64).eps
            losses = -np.log(np.clip((chances * truth).sum(axis=-1), eps, 1 - eps))
        return np.average(losses, axis=1, weights=self._weights)

    def _label_metric(self, metric: Metric) -> Floats:
        hits, calls, sizes = self._counts
        weight, correct = sizes.sum(), hits.sum(axis=1)
        if metric.name == "accuracy":
            return _ratio(correct, weight)
        if metric.name == "balanced_accuracy":
            return (hits[:, sizes > 0] / sizes[sizes > 0]).mean(axis=1)
        if metric.name == "mcc":
            # Summed class by class, so that round-off cannot hide a constant prediction.
            spread_of_calls = (calls * (calls.sum(axis=1, keepdims=True) - calls)).sum(axis=1)
            spread = spread_of_calls * (sizes * (weight - sizes)).sum()
            return _ratio(correct * weight - (calls * sizes).sum(axis=1), np.sqrt(spread))

        top, bottom = np.broadcast_arrays(
            *{
                "sensitivity": (hits, sizes),
                "specificity": (weight - sizes - calls + hits, weight - sizes),
                "precision": (hits, calls),
                "f1": (2 * hits, calls + sizes),
            }[metric.name]
        )
        if metric.average == "micro":
            return _ratio(top.sum(axis=1), bottom.sum(axis=1))
        rates = _ratio(top, bottom)
        if metric.average == "binary":
            return rates[:, metric.event]
        shares = sizes + 0 * calls if metric.average == "weighted" else 1.0 * (calls + sizes > 0)
        return _ratio((rates * shares).sum(axis=1), shares.sum(axis=1))
