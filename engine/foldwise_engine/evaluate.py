"""The one path: every candidate on every split."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from foldwise_engine.checkpoint import Arrays, Checkpoint
from foldwise_engine.data import Dataset
from foldwise_engine.executor import Executor, Request, run_on_threads
from foldwise_engine.memo import Memo
from foldwise_engine.plan import Plan
from foldwise_engine.results import OVERFLOW_MESSAGE, Choices, FitError, Fits, SplitResult
from foldwise_engine.status import OVERFLOW
from foldwise_engine.sweep import Job, Outcome, make_schedule
from foldwise_engine.workers import Threads

T = TypeVar("T")


def _to_arrays(fits: Fits, outcome: Outcome) -> Arrays:
    compact = fits.scores, fits.predicted.astype(np.int16), fits.status, np.array(outcome.seconds)
    return compact if outcome.columns is None else (*compact, outcome.columns)


def _from_arrays(arrays: Arrays) -> Outcome:
    scores, predicted, status, seconds, *columns = arrays
    return Outcome(Fits(scores, predicted, status), columns[0] if columns else None, float(seconds))


class _Collector(Generic[T]):
    """Gathers batches into splits, in whatever order they end, and reduces each finished split."""

    def __init__(
        self,
        job: Job,
        plan: Plan,
        checkpoint: Checkpoint | None,
        reduce: Callable[[int, SplitResult], T],
        advance: Callable[[int], None],
    ) -> None:
        self._job, self._plan, self._checkpoint = job, plan, checkpoint
        self._reduce, self._advance = reduce, advance
        self._open: dict[int, SplitResult] = {}
        self._batches_left = [len(job.schedule.batches)] * len(plan.splits)
        self._lock = threading.Lock()
        self.reduced: list[Any] = [None] * len(plan.splits)

    def requests(self) -> Iterator[Request]:
        """Open each split in turn, and ask for the batches that the checkpoint lacks."""
        schedule, count = self._job.schedule, len(self._plan.candidates)
        for number, split in enumerate(self._plan.splits):
            choices = Choices([None] * len(schedule.branches), schedule.branch_of, schedule.widths)
            missing = Fits.missing(count, len(split.test), self._job.data.n_classes)
            self._open[number] = SplitResult(*missing, np.zeros(count), {}, choices)
            batches = []
            for batch in range(len(schedule.batches)):
                if self._checkpoint and (saved := self._checkpoint.load(f"{number}/{batch}")):
                    self._merge(number, batch, _from_arrays(saved))
                else:
                    batches.append(batch)
            if batches:
                yield Request(number, split, batches)

    def deliver(self, number: int, batch: int, outcome: Outcome) -> None:
        if self._checkpoint and isinstance(outcome.fits, Fits):
            arrays = _to_arrays(outcome.fits, outcome)
            self._checkpoint.save(f"{number}/{batch}", arrays, outcome.seconds)
        self._merge(number, batch, outcome)

    def _merge(self, number: int, batch: int, outcome: Outcome) -> None:
        result, (branch, (chosen, *_)) = self._open[number], self._job.schedule.batches[batch]
        fits = outcome.fits
        if isinstance(fits, Fits):
            result.scores[chosen], result.predicted[chosen], result.status[chosen] = fits
            for candidate in chosen[fits.status == OVERFLOW].tolist():
                result.scores[candidate], result.predicted[candidate] = np.nan, -1
                result.errors[candidate] = FitError(OVERFLOW_MESSAGE)
        else:
            result.errors.update(dict.fromkeys(chosen.tolist(), fits))
        result.choices.by_branch[branch] = outcome.columns
        result.seconds[chosen] = outcome.seconds / len(chosen)
        with self._lock:
            self._advance(len(chosen))
            self._batches_left[number] -= 1
            is_last = self._batches_left[number] == 0
        if is_last:
            self.reduced[number] = self._reduce(number, self._open.pop(number))


def evaluate(
    data: Dataset,
    plan: Plan,
    executor: Threads,
    reduce: Callable[[int, SplitResult], T],
    advance: Callable[[int], None] = lambda n_fits: None,
) -> list[T]:
    """Fit and score a plan. The results have the same bits whatever runs it.

    Parameters
    ----------
    data, plan
        The rows, and the candidates and splits to try on them.
    executor
        Runs the batches: `Threads`, or an `Executor` with another backend or a checkpoint.
    reduce
        Called, on any thread, with each split's number and result, which is then dropped.
    advance
        Called, on one thread at a time, with the number of fits that have just ended.

    Returns
    -------
    list
        What `reduce` returned for each split.
    """
    backend, checkpoint = run_on_threads, None
    if isinstance(executor, Executor):
        backend, checkpoint = executor.backend, executor.checkpoint  # type: ignore[assignment]
    job = Job(data, make_schedule(plan.candidates, len(data.labels)), Memo())
    collector = _Collector(job, plan, checkpoint, reduce, advance)
    backend(job, collector.requests(), collector.deliver, executor)
    return collector.reduced
