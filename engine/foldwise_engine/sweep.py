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
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.memo import Memo
from foldwise_engine.plan import Batch, Candidate, External, Ranking, Selection, Step
from foldwise_engine.results import OVERFLOW_MESSAGE, Choices, FitError, Fits, SplitResult
from foldwise_engine.status import OVERFLOW
from foldwise_engine.workers import Task, Worker

Steps = tuple[Step, ...]


class Schedule(NamedTuple):
    """The work of any one split: batches of fits, each on the output of some steps."""

    batches: list[tuple[int, Batch]]  # With the number of the branch that feeds it.
    branches: list[Steps]
    branch_of: list[int]  # For each candidate, like the next.
    widths: list[int]


def _with_k(steps: Steps, place: int, k: int) -> Steps:
    ranking: Any = steps[place]
    return (*steps[:place], replace(ranking, k=k), *steps[place + 1 :])


def _lift_width(steps: Steps) -> tuple[Steps, int | None, int]:
    """Take k out of a last ranking. Return the steps with k blanked, that step's place, and k."""
    for place in reversed(range(len(steps))):
        step = steps[place]
        if isinstance(step, Ranking):
            return _with_k(steps, place, ALL), place, step.k
        if not step.is_featurewise:
            break
    return steps, None, ALL


def make_schedule(candidates: Sequence[Candidate], n_rows: int) -> Schedule:
    numbers: dict[tuple[Steps, int | None], int] = {}
    seen: dict[int, tuple[int, int]] = {}  # By identity, because hashing steps is slow.
    families: dict[tuple[int, Any], list[Any]] = {}
    branch_of, widths = [], []
    for index, (steps, learner) in enumerate(candidates):
        if id(steps) not in seen:
            blanked, place, k = _lift_width(steps)
            seen[id(steps)] = numbers.setdefault((blanked, place), len(numbers)), k
        branch, width = seen[id(steps)]
        families.setdefault((branch, type(learner)), []).append((index, width, learner))
        branch_of.append(branch)
        widths.append(width)
    widest = dict(sorted(seen.values()))
    branches = [
        steps if place is None else _with_k(steps, place, widest[branch])
        for (steps, place), branch in numbers.items()
    ]
    batches = [
        (branch, batch)
        for (branch, family), members in sorted(families.items(), key=lambda item: item[0][0])
        for batch in family.make_batches(members, n_rows)
    ]
    return Schedule(batches, branches, branch_of, widths)


class Sweep:
    """One split in progress. Its tasks may run on any threads, in any order."""

    def __init__(
        self,
        data: Dataset,
        split: Split,
        schedule: Schedule,
        table_memo: Memo,
        advance: Callable[[int], None],
        finish: Callable[[SplitResult], None],
    ) -> None:
        self._data, self._split, self._schedule = data, split, schedule
        self._table_memo, self._advance, self._finish = table_memo, advance, finish
        self._folds, self._externals, self._lock = Memo(), Memo(), threading.Lock()
        self._batches_left = Counter(branch for branch, _ in schedule.batches)
        self._branches_left = Counter(
            steps[:end] for steps in schedule.branches for end in range(len(steps) + 1)
        )
        count = len(schedule.widths)
        missing = Fits.missing(count, len(split.test), data.n_classes)
        choices = Choices([None] * len(schedule.branches), schedule.branch_of, schedule.widths)
        self._result = SplitResult(*missing, np.zeros(count), {}, choices)

    def tasks(self) -> list[Task]:
        return [partial(self._run, *entry) for entry in self._schedule.batches]

    def _external(self, steps: Any) -> Any:
        def compute() -> Any:
            return steps[-1].transform(self._external(steps[:-1]), self._split, self._data.labels)

        return self._externals.get(steps, compute) if steps else None

    def _fold(self, steps: Steps, worker: Worker) -> Fold:
        def compute() -> Fold:
            if not steps:
                return Fold.of(self._data, self._split, self._table_memo)
            if isinstance(steps[-1], External):
                return Fold.of_parts(self._data, self._split, *self._external(steps))
            fold = steps[-1].apply(self._fold(steps[:-1], worker), worker)
            worker.check_cancelled()
            return fold

        return self._folds.get(steps, compute)

    def _run(self, branch: int, batch: Batch, worker: Worker) -> None:
        result, chosen, started = self._result, batch.candidates, time.perf_counter()
        steps = self._schedule.branches[branch]
        try:
            fold = self._fold(steps, worker)
            if any(isinstance(step, Selection) for step in steps):
                result.choices.by_branch[branch] = fold.columns
            fits = batch.run(fold, worker)
            worker.check_cancelled()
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
        if self._release(branch):
            self._finish(result)

    def _release(self, branch: int) -> bool:
        """Free outputs that no batch still needs. Return whether the split is done."""
        steps = self._schedule.branches[branch]
        with self._lock:
            self._batches_left[branch] -= 1
            if self._batches_left[branch]:
                return False
            for end in range(len(steps) + 1):
                self._branches_left[steps[:end]] -= 1
                if self._branches_left[steps[:end]] == 0:
                    self._folds.forget(steps[:end])
                    self._externals.forget(steps[:end])
            return self._branches_left[()] == 0
