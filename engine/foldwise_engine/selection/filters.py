"""Ranking features one at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.moments import Moments, measure
from foldwise_engine.plan import Ranking
from foldwise_engine.results import FitError
from foldwise_engine.workers import Worker

Score = Callable[[Fold], Floats]  # Rates each of a fold's columns on its training rows.

_BLOCK_CELLS = 1 << 22  # How much of a sparse matrix is made dense at a time.


def _f_ratio(moments: Moments) -> Floats:
    n_classes, n_rows = np.count_nonzero(moments.counts, axis=0), moments.counts.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        within = moments.squares.sum(axis=0) / (n_rows - n_classes)
        return moments.pooled().between / (n_classes - 1) / within


def f_scores(fold: Fold) -> Floats:
    """ANOVA F: NaN for a constant feature, infinite for one that is constant within classes."""
    if fold.is_dense:
        moments = fold.measured()
        if (moments.counts.sum(axis=0)[fold.columns] < len(fold.train)).any():
            raise FitError("The features contain NaN. Put an imputer before the selection.")
        return _f_ratio(moments)[fold.columns]
    training, labels = fold.take(fold.train).tocsc(), fold.labels[fold.train]
    rows, step = np.arange(len(labels)), max(1, _BLOCK_CELLS // len(labels))
    blocks = (training[:, at : at + step].toarray("C") for at in range(0, training.shape[1], step))
    return np.concatenate(
        [_f_ratio(measure(block, rows, labels, fold.n_classes)) for block in blocks]
    )


@dataclass(frozen=True)
class Top(Ranking):
    """Keep the k best-scoring features; of equal ones, the later, as SelectKBest does."""

    score: Score = f_scores

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        fold = fold.in_table_order()
        columns, scores = fold.columns, self.score(fold)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        if 0 < self.k < len(scores):  # Sort only those that can be kept.
            is_contender = scores >= np.partition(scores, -self.k)[-self.k]
            columns, scores = columns[is_contender], scores[is_contender]
        return replace(fold, columns=columns[np.argsort(scores, kind="stable")[::-1][: self.k]])
