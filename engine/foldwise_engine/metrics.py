"""Metrics of many candidates at once, on the same rows, with scikit-learn's conventions."""

from functools import cached_property
from itertools import pairwise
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
PROBABILITY_METRICS = ("log_loss", "brier")  # Losses: lower is better.
NEED_TWO_CLASSES = ("mcc", *RANK_METRICS)  # On rows of one class, they say nothing.


class Metric(NamedTuple):
    name: str
    event: int = 1  # The class that counts as positive.
    average: Literal["binary", "macro", "micro", "weighted"] = "binary"  # Of per-class rates.


@kernel
def _count(labels: Ints, predicted: Ints, weights: Floats, hits: Floats, calls: Floats) -> None:
    for candidate in range(len(predicted)):
        weight = weights[candidate % len(weights)]
        for row in range(len(labels)):
            call = predicted[candidate, row]
            calls[candidate, call] += weight[row]
            hits[candidate, call] += weight[row] * (call == labels[row])


@kernel
def _walk_ranks(
    is_event: Floats, scores: Floats, order: Ints, starts: Ints, weights: Floats, out: Floats
) -> None:
    """Go down each candidate's scores, tie by tie, and fill a row of `out` per rank metric.

    Only rows of one block are compared. AUC alone is defined for several blocks.
    """
    for candidate in range(len(scores)):
        score, ranked = scores[candidate], order[candidate]
        weight = weights[candidate % len(weights)]
        concordant = pairs = precision = cubes = events = others = 0.0
        for block in range(len(starts) - 1):
            events = others = tied_events = tied_others = 0.0
            for place in range(starts[block + 1] - 1, starts[block] - 1, -1):
                row = ranked[place]
                tied_events += weight[row] * is_event[row]
                tied_others += weight[row] * (1.0 - is_event[row])
                if place == starts[block] or score[ranked[place - 1]] != score[row]:
                    concordant += tied_others * (events + 0.5 * tied_events)
                    events, others = events + tied_events, others + tied_others
                    precision += tied_events * events / max(events + others, 1e-300)
                    tied = tied_events + tied_others
                    cubes += tied * tied * tied
                    tied_events = tied_others = 0.0
            pairs += events * others
        out[0, candidate] = concordant / pairs
        out[1, candidate] = precision / events if events > 0.0 else 0.0
        # Pearson's r of mid-ranks and a 0/1 outcome, from the Mann-Whitney count.
        total = events + others
        spread = pairs / total * (total * total * total - cubes) / 12.0
        out[2, candidate] = (concordant - 0.5 * pairs) / np.sqrt(spread) if spread > 0.0 else 0.0


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, or 0 where that is undefined."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1.0), 0.0)


def from_counts(metric: Metric, hits: Floats, calls: Floats, sizes: Floats) -> Floats:
    """A label metric from each class's weight called rightly, called, and present (last axis)."""
    weight, correct = sizes.sum(axis=-1, keepdims=True), hits.sum(axis=-1)
    if metric.name == "accuracy":
        return _ratio(correct, weight[..., 0])
    if metric.name == "balanced_accuracy":
        return _ratio(_ratio(hits, sizes).sum(axis=-1), 1.0 * (sizes > 0).sum(axis=-1))
    if metric.name == "mcc":
        # Summed class by class, so that round-off cannot hide a constant prediction.
        spread_of_calls = (calls * (calls.sum(axis=-1, keepdims=True) - calls)).sum(axis=-1)
        spread = spread_of_calls * (sizes * (weight - sizes)).sum(axis=-1)
        return _ratio(correct * weight[..., 0] - (calls * sizes).sum(axis=-1), np.sqrt(spread))

    top, bottom = np.broadcast_arrays(
        *{
            "sensitivity": (hits, sizes),
            "specificity": (weight - sizes - calls + hits, weight - sizes),
            "precision": (hits, calls),
            "f1": (2 * hits, calls + sizes),
        }[metric.name]
    )
    if metric.average == "micro":
        return _ratio(top.sum(axis=-1), bottom.sum(axis=-1))
    rates = _ratio(top, bottom)
    if metric.average == "binary":
        return rates[..., metric.event]
    shares = sizes + 0 * calls if metric.average == "weighted" else 1.0 * (calls + sizes > 0)
    return _ratio((rates * shares).sum(axis=-1), shares.sum(axis=-1))


def losses(name: str, labels: Ints, chances: Floats) -> Floats:
    """Each candidate's log loss or Brier score on each row."""
    if chances.ndim == 2:
        chances = np.stack([1 - chances, chances], axis=-1)
    truth = np.eye(chances.shape[-1])[labels]
    if name == "brier":
        return ((chances - truth) ** 2).sum(axis=-1) / (2 if chances.shape[-1] == 2 else 1)
    eps = np.finfo(np.float64).eps
    return -np.log(np.clip((chances * truth).sum(axis=-1), eps, 1 - eps))


def sort_within(scores: Floats, starts: Ints) -> Ints:
    """For each candidate, the rows of each block in rising order of score."""
    order = np.empty(scores.shape, np.int64)
    for start, stop in pairwise(starts.tolist()):
        order[:, start:stop] = start + np.argsort(scores[:, start:stop], axis=1)
    return order


def centre_within(scores: Floats, starts: Ints, weights: Floats) -> Floats:
    """Subtract each block's weighted mean. A block of equal scores becomes exactly 0."""
    if len(starts) <= 2:
        return scores
    firsts, sizes = starts[:-1], np.diff(starts)
    scores = scores - np.repeat(scores[:, firsts], sizes, axis=1)
    sums = np.add.reduceat(scores * weights, firsts, axis=1)
    means = _ratio(sums, np.add.reduceat(weights, firsts, axis=1))
    return scores - np.repeat(means, sizes, axis=1)


class Judge:
    """Computes metrics from one set of held-out outputs, sharing the counting and sorting.

    Parameters
    ----------
    scores, predicted
        A row per candidate. One with no prediction (-1) for some row gets NaN.
    weights
        For each row, or for each candidate and row.
    is_logit
        Whose scores are logits. Log loss and Brier score take the others for probabilities.
    starts
        Where the rows of each fitted model begin, and the last end. AUC then counts only pairs
        that one model scored, and the other rank metrics centre each model's scores, so that none
        of them depends on the models' intercepts.
    """

    def __init__(
        self,
        labels: Ints,
        scores: Floats,
        predicted: Ints,
        n_classes: int,
        weights: Floats | None = None,
        is_logit: Flags | None = None,
        starts: Ints | None = None,
    ) -> None:
        self._labels, self._n_classes, self._is_logit = labels, n_classes, is_logit
        self._scores = np.ascontiguousarray(scores)
        self._predicted = np.ascontiguousarray(predicted, np.int64)
        self._weights = np.array(
            np.ones(len(labels)) if weights is None else weights, float, ndmin=2, order="C"
        )
        self._whole = np.array([0, len(labels)])
        self._starts = self._whole if starts is None else starts
        self._ranked: dict[tuple[int, bool], Floats] = {}

    def __call__(self, metric: Metric) -> Floats:
        if metric.name in RANK_METRICS:
            key = metric.event, metric.name == "auc" or len(self._starts) == 2
            if key not in self._ranked:
                self._ranked[key] = self._rank_metrics(*key)
            values = self._ranked[key][RANK_METRICS.index(metric.name)]
        elif metric.name in PROBABILITY_METRICS:
            chances = self._scores
            if self._is_logit is not None:
                chances = to_probabilities(chances, self._is_logit)
            weighted = losses(metric.name, self._labels, chances) * self._weights
            values = weighted.sum(axis=1) / self._weights.sum(axis=1)
        else:
            values = from_counts(metric, *self.counts)
        return np.where(self._has_failed, np.nan, values)

    @cached_property
    def _has_failed(self) -> Flags:
        return self._predicted.min(axis=1, initial=0) < 0

    @cached_property
    def sizes(self) -> Floats:
        """Each class's weight: (1 or n_candidates, n_classes)."""
        sums = [np.bincount(self._labels, weights, self._n_classes) for weights in self._weights]
        return np.array(sums, float)

    @cached_property
    def counts(self) -> tuple[Floats, Floats, Floats]:
        """What `from_counts` takes."""
        hits, calls = np.zeros((2, len(self._predicted), self._n_classes))
        _count(self._labels, self._predicted, self._weights, hits, calls)
        return hits, calls, self.sizes

    def _rank_metrics(self, event: int, within_blocks: bool) -> Floats:
        scores, starts = self._scores if event else -self._scores, self._starts
        if not within_blocks:
            scores, starts = centre_within(scores, starts, self._weights), self._whole
        is_event = (self._labels == event).astype(np.float64)
        out = np.empty((len(RANK_METRICS), len(scores)))
        _walk_ranks(is_event, scores, sort_within(scores, starts), starts, self._weights, out)
        return out
