"""All candidates on one split, with every shared piece of work done once."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.cancel import Cancelled
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.memo import Memo
from foldwise_engine.plan import Batch, Candidate, External, Ranking, Selection, Step
from foldwise_engine.results import Fits
from foldwise_engine.workers import Worker

Steps = tuple[Step, ...]


class Schedule(NamedTuple):
    """The work of any one split: batches of fits, each on the output of some steps."""

    batches: list[tuple[int, Batch]]  # With the number of the branch that feeds it.
    # Batches that differ only in their last selector share a key. Where those choose the same
    # features, the fits are the same. None for a batch with no twin.
    twins: list[tuple[int, int] | None]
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
            if step.k < 1:
                raise ValueError(f"Keeping {step.k} features would leave none to learn from.")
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
    batches, keys = [], []
    lists: dict[Any, int] = {}
    for (branch, family), members in sorted(families.items(), key=lambda item: item[0][0]):
        steps, models = branches[branch], tuple((width, id(each)) for _, width, each in members)
        selects_last = bool(steps) and isinstance(steps[-1], Selection)
        number = lists.setdefault((steps[:-1] if selects_last else branch, models), len(lists))
        for place, batch in enumerate(family.make_batches(members, n_rows)):
            batches.append((branch, batch))
            keys.append((number, place))
    counts = Counter(keys)
    twins = [key if counts[key] > 1 else None for key in keys]
    return Schedule(batches, twins, branches, branch_of, widths)


class Job(NamedTuple):
    """What all splits share."""

    data: Dataset
    schedule: Schedule
    table_memo: Memo

    def bytes_per_thread(self) -> float:
        """The least that a thread needs: two copies of the features in use, and its scratch."""
        values = self.data.values
        n_rows, n_features = values.shape
        used = min(max(self.schedule.widths), n_features)
        cells = n_rows * used if isinstance(values, np.ndarray) else 3 * values.nnz
        scratch = max(batch.scratch_bytes for _, batch in self.schedule.batches)
        return 16 * cells + 80 * (1 + self.data.n_classes) * n_features + scratch + 1e6


class Outcome(NamedTuple):
    """Of one batch on one split."""

    fits: Fits | Exception
    columns: Ints | None  # The features that its branch selected, if it selects.
    seconds: float


class Sweep:
    """Some batches of one split. They may run on any threads, in any order."""

    def __init__(self, job: Job, split: Split, batches: Sequence[int]) -> None:
        self._data, self._schedule, self._table_memo = job
        self._split, self._fits = split, Memo()
        self._folds, self._externals, self._lock = Memo(), Memo(), threading.Lock()
        self._batches_left = Counter(job.schedule.batches[batch][0] for batch in batches)
        branches = (job.schedule.branches[branch] for branch in self._batches_left)
        self._branches_left = Counter(
            steps[:end] for steps in branches for end in range(len(steps) + 1)
        )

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

    def _fit(self, number: int, fold: Fold, worker: Worker) -> Fits:
        schedule = self._schedule
        (_, batch), twins = schedule.batches[number], schedule.twins[number]
        if twins is None:
            return batch.run(fold, worker)
        width = max(schedule.widths[candidate] for candidate in batch.candidates.tolist())
        key = twins, fold.columns[:width].tobytes()
        return self._fits.get(key, lambda: batch.run(fold, worker))

    def run(self, number: int, worker: Worker) -> Outcome:
        branch, _ = self._schedule.batches[number]
        steps, columns, started = self._schedule.branches[branch], None, time.perf_counter()
        fits: Fits | Exception
        try:
            fold = self._fold(steps, worker)
            columns = fold.columns if any(isinstance(step, Selection) for step in steps) else None
            fits = self._fit(number, fold, worker)
        except (Cancelled, MemoryError):
            raise
        except Exception as error:
            fits = error
        worker.check_cancelled()
        self._release(branch)
        return Outcome(fits, columns, time.perf_counter() - started)

    def _release(self, branch: int) -> None:
        """Free the outputs of steps that no batch still needs."""
        steps = self._schedule.branches[branch]
        with self._lock:
            self._batches_left[branch] -= 1
            for end in range(0 if self._batches_left[branch] else len(steps) + 1):
                self._branches_left[steps[:end]] -= 1
                if self._branches_left[steps[:end]] == 0:
                    self._folds.forget(steps[:end])
                    self._externals.forget(steps[:end])
