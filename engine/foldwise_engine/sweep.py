"""All candidates on one split, with every shared piece of work done once."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.cancel import Cancelled
from foldwise_engine.learners.svm.batch import run_batch
from foldwise_engine.learners.svm.jobs import Batch, make_batches
from foldwise_engine.plan import (
    ALL,
    Candidate,
    Dataset,
    DropConstant,
    External,
    Impute,
    Scaler,
    Split,
    Step,
    Top,
)
from foldwise_engine.prepare.fold import Fold
from foldwise_engine.prepare.steps import drop_constant, impute, rescale
from foldwise_engine.results import OVERFLOW_MESSAGE, FitError, Fits, SplitResult
from foldwise_engine.selection.filters import keep_top
from foldwise_engine.status import OVERFLOW
from foldwise_engine.workers import Task, Worker

Steps = tuple[Step, ...]


class Schedule(NamedTuple):
    """The work of any one split: batches of fits, each on the output of some steps."""

    n_candidates: int
    batches: list[tuple[Steps, Batch]]
    uses: Counter[Steps]  # How many batches need each prefix of steps.


def _lift_width(steps: Steps) -> tuple[Steps, int | None, int]:
    """Take k out of a last selection, whose top-k sets are nested. Scaling after it keeps them so.

    Return the steps with k blanked, that step's place, and k.
    """
    for place in reversed(range(len(steps))):
        step = steps[place]
        if isinstance(step, Top):
            return _with_k(steps, place, ALL), place, step.k
        if not isinstance(step, Scaler):
            break
    return steps, None, ALL


def _with_k(steps: Steps, place: int, k: int) -> Steps:
    top: Any = steps[place]
    return (*steps[:place], replace(top, k=k), *steps[place + 1 :])


def make_schedule(candidates: Sequence[Candidate], n_rows: int) -> Schedule:
    branches: dict[tuple[Steps, int | None], list[Any]] = {}
    seen: dict[int, tuple[list[Any], int]] = {}  # By identity: hashing steps is slow.
    for index, (steps, learner) in enumerate(candidates):
        if id(steps) not in seen:
            blanked, place, k = _lift_width(steps)
            seen[id(steps)] = branches.setdefault((blanked, place), []), k
        members, width = seen[id(steps)]
        members.append((index, width, learner))
    batches = []
    for (steps, place), members in branches.items():
        if place is not None:
            steps = _with_k(steps, place, max(width for _, width, _ in members))
        batches += [(steps, batch) for batch in make_batches(members, n_rows)]
    uses = Counter(steps[:end] for steps, _ in batches for end in range(len(steps) + 1))
    return Schedule(len(candidates), batches, uses)


class _Once:
    """A value, or an error, that the first thread to ask computes for all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcome: tuple[Any, Exception | None] | None = None

    def get(self, compute: Callable[[], Any]) -> Any:
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = compute(), None
                except Exception as error:
                    self._outcome = None, error
        value, failure = self._outcome
        if failure is not None:
            raise failure
        return value


class Sweep:
    """One split in progress. Its tasks may run on any threads, in any order."""

    def __init__(
        self,
        data: Dataset,
        split: Split,
        schedule: Schedule,
        advance: Callable[[int], None],
        finish: Callable[[SplitResult], None],
    ) -> None:
        self._data, self._split, self._schedule = data, split, schedule
        self._advance, self._finish = advance, finish
        self._uses = schedule.uses.copy()
        self._outputs = {steps: (_Once(), _Once()) for steps in schedule.uses}
        self._lock = threading.Lock()
        count = schedule.n_candidates
        missing = Fits.missing(count, len(split.test), data.n_classes)
        self._result = SplitResult(*missing, seconds=np.zeros(count), errors={}, rankings={})

    def tasks(self) -> list[Task]:
        return [partial(self._run, *entry) for entry in self._schedule.batches]

    def _external(self, steps: Any) -> Any:
        def compute() -> Any:
            return steps[-1].transform(self._external(steps[:-1]), self._split)

        return self._outputs[steps][0].get(compute) if steps else None

    def _fold(self, steps: Steps) -> Fold:
        return self._outputs[steps][1].get(partial(self._prepare, steps))

    def _prepare(self, steps: Steps) -> Fold:
        if not steps:
            return Fold.of(self._data, self._split)
        step = steps[-1]
        if isinstance(step, External):
            return Fold.of_parts(self._data, self._split, *self._external(steps))
        fold = self._fold(steps[:-1])
        if isinstance(step, Impute):
            return impute(fold, step)
        if isinstance(step, DropConstant):
            return drop_constant(fold)
        if isinstance(step, Top):
            fold = keep_top(fold, step)
            self._result.rankings[steps] = fold.columns
            return fold
        return rescale(fold, step)

    def _run(self, steps: Steps, batch: Batch, worker: Worker) -> None:
        result, chosen, started = self._result, batch.candidates, time.perf_counter()
        try:
            fits = run_batch(batch, self._fold(steps), worker)
        except (Cancelled, MemoryError):
            raise
        except Exception as error:
            result.errors.update(dict.fromkeys(chosen.tolist(), error))
        else:
            result.scores[chosen], result.predicted[chosen], result.status[chosen] = fits
            for candidate in chosen[fits.status == OVERFLOW].tolist():
                result.scores[candidate], result.predicted[candidate] = np.nan, -1
                result.errors[candidate] = FitError(OVERFLOW_MESSAGE)
        result.seconds[chosen] = (time.perf_counter() - started) / len(chosen)
        self._advance(len(chosen))
        if self._release(steps):
            self._finish(result)

    def _release(self, steps: Steps) -> bool:
        """Free outputs that no batch still needs. Return whether the split is done."""
        with self._lock:
            for end in range(len(steps) + 1):
                self._uses[steps[:end]] -= 1
                if self._uses[steps[:end]] == 0:
                    del self._outputs[steps[:end]]
            return not self._outputs
