"""scikit-learn's Gaussian naive Bayes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel
from foldwise_engine.learners.frequencies import fits_from_probabilities
from foldwise_engine.moments import measure
from foldwise_engine.plan import Batch
from foldwise_engine.results import Fits, Unsupported
from foldwise_engine.workers import Worker


class GaussianBayes(NamedTuple):
    """Each variance is raised by `var_smoothing` times the largest of any feature in use."""

    var_smoothing: float = 1e-9
    priors: tuple[float, ...] | None = None

    @property
    def output(self) -> Literal["probability"]:
        return "probability"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterable[Batch]:
        """The moments serve every candidate, and the sums every width with the same smoothing."""
        candidates, widths, settings = zip(*members, strict=True)
        return [Batch(np.array(candidates), partial(_run, widths, settings))]


@kernel
def _subtract_distances(
    values: Floats, means: Floats, variances: Floats, start: int, stop: int, out: Floats
) -> None:
    """Take half the squared standard scores of some features from `out`, (n_classes, n_rows)."""
    for label in range(len(out)):
        sums = out[label]
        for f in range(start, stop):
            column, mean, factor = values[f], means[label, f], 0.5 / variances[label, f]
            for row in range(len(sums)):
                sums[row] -= (column[row] - mean) ** 2 * factor


def _weighted_moments(
    values: Floats, labels: Ints, weights: Floats, n_classes: int
) -> tuple[Floats, Floats, Floats]:
    """Each class's weight, and its means and variances."""
    totals = np.bincount(labels, weights, n_classes).astype(np.float64)
    if weights.min() < 0 or np.isclose(totals[labels], 0.0).any():
        raise Unsupported("a sample weight is negative, or a class has no weight")
    shares = (labels == np.arange(n_classes)[:, None]) * (weights / totals[labels])
    means = shares @ values
    return totals, means, shares @ (values - means[labels]) ** 2


def _run(
    widths: Sequence[int], settings: Sequence[GaussianBayes], fold: Fold, worker: Worker
) -> Fits:
    fold.require_dense()
    training, labels = fold.take(fold.train, max(widths)), fold.labels[fold.train]
    test = np.ascontiguousarray(fold.take(fold.test, max(widths)).T)
    moments = measure(training, np.arange(len(labels)), labels, fold.n_classes)
    totals, means = moments.counts[:, 0], moments.means
    variances = moments.squares / np.maximum(moments.counts, 1.0)
    if fold.weights is not None:
        weights = fold.weights[fold.train]
        totals, means, variances = _weighted_moments(training, labels, weights, fold.n_classes)
    variances[totals == 0] = 1.0  # Any will do, since an absent class's prior is zero.
    if not totals.all() and any(each.priors is not None for each in settings):
        raise Unsupported("priors are given for a class that has no training rows")

    widths = [min(width, len(test)) for width in widths]
    largest = np.maximum.accumulate(moments.pooled().variance)[np.array(widths) - 1]
    chains: dict[float, list[int]] = {}
    for place in np.argsort(widths).tolist():
        chains.setdefault(settings[place].var_smoothing * largest[place], []).append(place)
    logs = np.empty((len(widths), fold.n_classes, len(fold.test)))
    for smoothing, places in chains.items():
        worker.check_cancelled()
        smoothed, sums, done = (
            variances[:, : widths[places[-1]]] + smoothing,
            np.zeros_like(logs[0]),
            0,
        )
        if not 0 < smoothed.min() <= smoothed.max() < np.inf:
            raise Unsupported("a feature's variance is zero or infinite, even after smoothing")
        peaks = -0.5 * np.cumsum(np.log(2.0 * np.pi * smoothed), axis=1)
        for place in places:
            _subtract_distances(test, means, smoothed, done, widths[place], sums)
            done = widths[place]
            logs[place] = sums + peaks[:, done - 1, None]
    with np.errstate(divide="ignore"):
        log_priors = np.log([each.priors or totals / totals.sum() for each in settings])
    logs += log_priors[:, :, None]
    # Normalised in logs, so that near-certain rows round to 1, and tie, where scikit-learn's do.
    chances = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
    return fits_from_probabilities(chances.swapaxes(1, 2))
