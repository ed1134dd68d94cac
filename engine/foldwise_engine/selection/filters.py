"""Ranking features one at a time."""

from dataclasses import replace

import numpy as np

from foldwise_engine.jit import Floats
from foldwise_engine.plan import Top
from foldwise_engine.prepare.fold import Fold
from foldwise_engine.prepare.moments import Moments
from foldwise_engine.results import FitError


def f_scores(moments: Moments) -> Floats:
    """ANOVA F: NaN for a constant feature, infinite for one that is constant within classes."""
    n_classes, n_rows = np.count_nonzero(moments.counts, axis=0), moments.counts.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        within = moments.squares.sum(axis=0) / (n_rows - n_classes)
        return moments.between() / (n_classes - 1) / within


def keep_top(fold: Fold, step: Top) -> Fold:
    columns = np.sort(fold.columns)
    if step.score is None:
        moments = fold.measured()
        if (moments.counts.sum(axis=0)[columns] < len(fold.train)).any():
            raise FitError("The features contain NaN. Put an imputer before the selection.")
        fold, scores = replace(fold, moments=moments), f_scores(moments)[columns]
    else:
        scores = step.score(replace(fold, columns=columns).take(fold.train), fold.source_rows)
    scores = np.where(np.isnan(scores), -np.inf, scores)
    if 0 < step.k < len(scores):  # Sort only those that can be kept.
        is_contender = scores >= np.partition(scores, -step.k)[-step.k]
        columns, scores = columns[is_contender], scores[is_contender]
    return replace(fold, columns=columns[np.argsort(scores, kind="stable")[::-1][: step.k]])
