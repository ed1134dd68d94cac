"""WEKA's naive Bayes: smoothed counts for nominal features, rounded normals for numeric ones."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset
from foldwise_engine.fold import Fold, refuse_infinity
from foldwise_engine.jit import Floats
from foldwise_engine.learners.bayes.estimates import fit_features
from foldwise_engine.learners.bayes.evidence import FittedBayes, joint_logs, normalise
from foldwise_engine.learners.by_feature import (
    count_levels,
    for_each_block,
    for_each_chunk,
    take_block,
    weighed_rows,
)
from foldwise_engine.learners.frequencies import fits_from_probabilities
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.workers import Threads, Worker

_QUICK_WORK = 80_000  # Values times classes: about a quarter of a millisecond.


class Bayes(NamedTuple):
    """It has no settings."""

    @property
    def output(self) -> Literal["probability"]:
        return "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        candidates, widths, _ = zip(*members, strict=True)
        return [Batch(np.array(candidates), partial(_run, widths))]


def _fit(fold: Fold, width: int, on: Threads | Worker) -> FittedBayes:
    (rows, weights), levels = weighed_rows(fold), count_levels(fold, width)
    labels = fold.labels[rows]
    totals = np.bincount(labels, weights, fold.n_classes)
    log_priors = np.log((totals + 1.0) / (totals.sum() + np.count_nonzero(totals)))
    means, spreads = np.full((2, len(levels), fold.n_classes), np.nan)
    model = FittedBayes(
        np.where(totals > 0, log_priors, -np.inf),
        np.full(len(levels), np.nan),
        means,
        spreads,
        np.concatenate([[0], np.cumsum(levels)]),
        np.empty((levels.sum(), fold.n_classes)),
    )
    # NumPy sorts narrow integers by radix.
    by_class = np.argsort(labels.astype(np.min_scalar_type(fold.n_classes)), kind="stable")
    rows, weights = rows[by_class], weights[by_class]
    ends = np.cumsum(np.bincount(labels, minlength=fold.n_classes))

    def fit_block(block: slice, worker: Worker) -> None:
        fit_features(take_block(fold, rows, block), weights, ends, block.start, model)

    for_each_block(fit_block, len(levels), len(rows), on)
    if np.isinf(model.steps).any():
        raise FitError("A feature's range is too large for floating point. Scale the features.")
    return model


def _run(widths: Sequence[int], fold: Fold, worker: Worker) -> Fits:
    distinct, places = np.unique(np.minimum(widths, len(fold.columns)), return_inverse=True)
    model = _fit(fold, distinct[-1], worker)
    test = fold.take(fold.test, distinct[-1], allow_missing=True)
    return fits_from_probabilities(normalise(joint_logs(model, test, distinct, worker))[places])


def fit_bayes(data: Dataset, threads: Threads) -> FittedBayes:
    """Fit on all rows."""
    return _fit(Fold.of(data), ALL, threads)


def predict(model: FittedBayes, values: Floats, threads: Threads) -> Floats:
    """Class probabilities: (n_rows, n_classes)."""
    chances, widths = np.empty((len(values), len(model.log_priors))), np.array([len(model.steps)])
    is_quick = chances.size * len(model.steps) < _QUICK_WORK

    def score(rows: slice, worker: Worker) -> None:
        logs = joint_logs(model, refuse_infinity(values[rows]), widths, worker)
        chances[rows] = normalise(logs)[0]

    for_each_chunk(score, len(values), threads, is_quick)
    return chances
