"""Adding or removing one feature at a time, by cross-validation within the training rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.logistic.subsets import fit_subsets
from foldwise_engine.metrics import PROBABILITY_METRICS, Judge, Metric
from foldwise_engine.plan import Candidate, Ranking, Selection
from foldwise_engine.results import FitError, Fits, Unsupported
from foldwise_engine.selection.greedy import Walk, walk
from foldwise_engine.status import OVERFLOW, UNCONVERGED
from foldwise_engine.workers import Task, Worker

_TASK_CELLS = 1 << 21  # Rows times features in one task's subsets: some milliseconds of work.


class Validation(NamedTuple):
    """How a set of features is rated: by a candidate's mean metric over some inner splits.

    `draw_splits` takes the training rows' labels and their numbers in the data set, and returns
    splits of places among those rows. It is compared and hashed as part of the step.
    """

    candidate: Candidate
    draw_splits: Callable[[Ints, Ints], list[Split]]
    metric: Metric


class Rater:
    """Rates sets of a fold's features. `run` takes tasks, and may share them among threads."""

    def __init__(
        self, fold: Fold, validation: Validation, run: Callable[[list[Task]], None]
    ) -> None:
        fold.require_dense()
        (steps, self._learner), draw_splits, self._metric = validation
        labels = fold.labels[fold.train]
        data = Dataset(fold.take(fold.train, allow_missing=True), labels, fold.n_classes)
        whole = Fold.of(data)
        self._splits = [
            Fold.of(data, split, whole.table_memo)
            for split in draw_splits(labels, fold.source_rows)
        ]
        self._shared = tuple(itertools.takewhile(lambda step: step.is_featurewise, steps))
        self._own, self._run = steps[len(self._shared) :], run
        (self._batch,) = self._learner.make_batches([(0, ALL, self._learner)], len(labels))
        self._n_rows = len(labels)
        self.is_unconverged = False  # Whether any fit so far was.

    def __call__(self, parent: Ints, subsets: Ints) -> Floats:
        """The mean metric of each row of `subsets`, higher being better; NaN if a fit failed."""
        metrics = np.full((len(subsets), len(self._splits)), np.nan)
        errors: dict[tuple[int, int], FitError] = {}
        size = max(8, _TASK_CELLS // (self._n_rows * (subsets.shape[1] + 16)))

        def rate(number: int, start: int, worker: Worker) -> None:
            fold, part = self._prepared(number, worker), subsets[start : start + size]
            fits = Fits.missing(len(part), len(fold.test), fold.n_classes)
            for places, fit in self._fitters(fold, parent, part):
                try:
                    fits.scores[places], fits.predicted[places], fits.status[places] = fit(worker)
                except Unsupported:
                    raise
                except FitError as error:
                    errors[start, number] = error
                worker.check_cancelled()
            metrics[start : start + size, number] = self._judge(fold, fits)

        starts = range(0, len(subsets), size)
        self._run([partial(rate, n, start) for n in range(len(self._splits)) for start in starts])
        means = metrics.mean(axis=1)
        if errors and np.isnan(means).all():
            raise errors[min(errors)]
        return -means if self._metric.name in PROBABILITY_METRICS else means

    def _prepared(self, number: int, worker: Worker) -> Fold:
        def prepare() -> Fold:
            fold = self._splits[number]
            for step in self._shared:
                fold = step.apply(fold, worker)
            return replace(fold, moments=fold.measured())

        return self._splits[number].memo.get("prepared", prepare)

    def _fitters(
        self, fold: Fold, parent: Ints, subsets: Ints
    ) -> list[tuple[slice, Callable[[Worker], Fits]]]:
        learner = self._learner
        if isinstance(learner, Logistic) and not (learner.firth or self._own):
            return [(slice(None), partial(fit_subsets, fold, learner, parent, subsets))]
        return [
            (slice(place, place + 1), partial(self._fit_one, fold, subset))
            for place, subset in enumerate(subsets)
        ]

    def _fit_one(self, fold: Fold, subset: Ints, worker: Worker) -> Fits:
        fold = replace(fold, columns=np.sort(subset))
        for step in self._own:
            fold = step.apply(fold, worker)
        return self._batch.run(fold, worker)

    def _judge(self, fold: Fold, fits: Fits) -> Floats:
        if (fits.status == UNCONVERGED).any():
            self.is_unconverged = True
        fits.predicted[fits.status == OVERFLOW] = -1
        is_logit = np.full(len(fits.status), self._learner.output == "logit")
        labels = fold.labels[fold.test]
        judge = Judge(labels, fits.scores, fits.predicted, fold.n_classes, is_logit=is_logit)
        return judge(self._metric)


def _choose(fold: Fold, validation: Validation, plan: Walk, worker: Worker) -> Fold:
    def run(tasks: list[Task]) -> None:
        for task in tasks:
            task(worker)

    fold = fold.in_table_order()
    order = walk(Rater(fold, validation, run), len(fold.columns), plan)
    return replace(fold, columns=fold.columns[order])


@dataclass(frozen=True)
class Sequential(Ranking):
    """Keep k features. Going backward it removes all but one, so that every k is served."""

    validation: Validation
    is_backward: bool = False
    force: tuple[int, ...] = ()  # Places among the features that reach it, in the table's order.

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        if self.k >= len(fold.columns):  # Smaller ks share this step, and must not fail with it.
            raise Unsupported("sequential selection is asked to keep every feature")
        plan = Walk(self.k, self.is_backward, force=self.force, ranks_survivors=True)
        return _choose(fold, self.validation, plan, worker)


@dataclass(frozen=True)
class SequentialSubset(Selection):
    """One walk that stops by its own rule, and is shared with no other."""

    plan: Walk
    validation: Validation

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        return _choose(fold, self.validation, self.plan, worker)
