"""Logistic regression as a learner. Candidates that differ only in C share one warm path."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.learners.logistic.jobs import Settings
from foldwise_engine.learners.logistic.model import fit_path
from foldwise_engine.plan import Batch
from foldwise_engine.results import Fits
from foldwise_engine.workers import Worker


def _run_path(path: list[Settings], width: int, places: Ints, fold: Fold, worker: Worker) -> Fits:
    fits = fit_path(fold, path, worker, width).fits(fold.take(fold.test, width))
    return Fits(fits.scores[places], fits.predicted[places], fits.status[places])


class Logistic(Settings):
    """Logistic regression: plain, ridge, lasso, elastic net or Firth's."""

    __slots__ = ()
    output: Literal["logit"] = "logit"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Settings]], n_rows: int) -> Iterator[Batch]:
        paths: dict[tuple[int, Settings], dict[int, float]] = {}
        for candidate, width, settings in members:
            if not settings.is_penalised:
                settings = settings._replace(C=math.inf, l1_ratio=0.0)
            shared = settings._replace(C=1.0) if settings.is_penalised else settings
            paths.setdefault((width, shared), {})[candidate] = settings.C
        for (width, shared), costs in paths.items():
            distinct, places = np.unique(list(costs.values()), return_inverse=True)
            path = [shared._replace(C=C) for C in distinct.tolist()]
            yield Batch(np.array(list(costs)), partial(_run_path, path, width, places))
