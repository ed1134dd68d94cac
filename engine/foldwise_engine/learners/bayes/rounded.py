"""WEKA's naive Bayes: smoothed counts for nominal features, rounded normals for numeric ones."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.bayes.evidence import FittedBayes, joint_logs, normalise
from foldwise_engine.learners.by_feature import (
    count_levels,
    for_each_block,
    for_each_chunk,
    take_features,
    weighed_rows,
)
from foldwise_engine.learners.frequencies import fits_from_probabilities
from foldwise_engine.plan import Batch
from foldwise_engine.results import FitError, Fits
from foldwise_engine.simd import LANES, load_some, splat, total, where
from foldwise_engine.workers import Threads, Worker

_DEFAULT_STEP = 0.01
_QUICK_WORK = 300_000  # Values times classes: about a millisecond.


class Bayes(NamedTuple):
    """It has no settings."""

    @property
    def output(self) -> Literal["probability"]:
        return "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        candidates, widths, _ = zip(*members, strict=True)
        return [Batch(np.array(candidates), partial(_run, widths))]


@subroutine
def _mean_gap(ascending: Floats) -> float:
    """Summed gap by gap: the range differs in the last bit, which can flip a rounding."""
    gaps, count = 0.0, 0
    for i in range(len(ascending) - 1):
        gap = ascending[i + 1] - ascending[i]
        gaps, count = gaps + (gap if gap > 0.0 else 0.0), count + (gap > 0.0)
    return gaps / count if count else _DEFAULT_STEP


@subroutine
def _fit_normal(values: Floats, weights: Floats, step: float) -> tuple[float, float]:
    """Round one class's values in place, and return their mean and spread."""
    for i in range(len(values)):
        values[i] = np.rint(values[i] / step)
    known = sums = squares = splat(0.0)
    for i in range(0, len(values), LANES):
        x, share = load_some(values, i, len(values) - i), load_some(weights, i, len(values) - i)
        known, sums = known + where(x >= x, share, 0.0), sums + where(x >= x, share * x, 0.0)
    weight = total(known)
    if weight == 0.0:
        return 0.0, step / 6.0
    mean = total(sums) / weight
    for i in range(0, len(values), LANES):
        x, share = load_some(values, i, len(values) - i), load_some(weights, i, len(values) - i)
        squares = squares + where(x >= x, share * (x - mean) * (x - mean), 0.0)
    return mean * step, max(np.sqrt(total(squares) / weight), 1.0 / 6.0) * step


@subroutine
def _fit_levels(values: Floats, weights: Floats, logs: Floats) -> None:
    logs[:], weight = 1.0, float(len(logs))
    for i in range(len(values)):
        if not np.isnan(values[i]):
            logs[int(values[i])] += weights[i]
            weight += weights[i]
    for level in range(len(logs)):
        logs[level] = np.log(logs[level] / weight)


@kernel
def _fit_features(
    values: Floats, ascending: Floats, weights: Floats, ends: Ints, first: int, out: FittedBayes
) -> None:
    """Fit features from `first` on. Rows are grouped by class, and `ends` closes each group."""
    for f in range(first, first + len(values)):
        logs = out.level_logs[out.level_starts[f] : out.level_starts[f + 1]]
        if len(logs) == 0:
            out.steps[f] = _mean_gap(ascending[f - first])
        for label in range(len(ends)):
            rows = slice(ends[label - 1] if label else 0, ends[label])
            own, own_weights = values[f - first][rows], weights[rows]
            if len(logs):
                _fit_levels(own, own_weights, logs[:, label])
            else:
                normal = _fit_normal(own, own_weights, out.steps[f])
                out.means[f, label], out.spreads[f, label] = normal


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
        values = take_features(fold, rows, block)
        _fit_features(values, np.sort(values), weights, ends, block.start, model)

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
        chances[rows] = normalise(joint_logs(model, values[rows], widths, worker))[0]

    for_each_chunk(score, len(values), threads, is_quick)
    return chances
