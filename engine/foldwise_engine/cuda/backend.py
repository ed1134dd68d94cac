"""The backend: the CPU's threads stage batches, take turns to drive the device, and finish them."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from foldwise_engine.cuda.launch import Launcher, Limits
from foldwise_engine.cuda.pairs import Attempt, Staged, find_walks, finish, stage, suits_device
from foldwise_engine.executor import Deliver, Request, run_on_threads
from foldwise_engine.fold import Fold
from foldwise_engine.learners.svm.batch import chain_of
from foldwise_engine.plan import Batch
from foldwise_engine.sweep import Job, Outcome
from foldwise_engine.workers import Task, Threads, Worker

# Enough to launch. On 132 multiprocessors, an H100's, small walks run about 600 at a time.
_SMALL_WALKS = 8192
_LARGE_WALKS = 128
_WAITING_SHARE = 1 / 16  # Of the memory budget. Three such lots can be in hand, one in two copies.

_Entry = tuple[int, int, Staged, Outcome]  # With the split's and the batch's numbers.


class _Line:
    """Batches on their way through the device."""

    def __init__(self, launcher: Launcher, deliver: Deliver, memory: float) -> None:
        self._launcher, self._deliver, self._memory = launcher, deliver, memory
        self._waiting: list[_Entry] = []
        self._fullness = 0.0  # At 1, the waiting batches are worth a launch.
        self._finishing: deque[Task] = deque()
        self._is_busy = False
        self._changed = threading.Condition()

    def accept(self, number: int, batch: int, outcome: Outcome) -> None:
        staged: Any = outcome.fits
        if not isinstance(staged, Staged):
            self._deliver(number, batch, outcome)
            return
        share = 0.0
        for pair in staged.pairs:
            is_large = pair.size > self._launcher.limits.block_rows
            of_device = pair.n_walks / (_LARGE_WALKS if is_large else _SMALL_WALKS)
            share += max(of_device, pair.host_bytes / self._memory)
        with self._changed:
            self._waiting.append((number, batch, staged, outcome))
            self._fullness += share

    def take_chore(self, worker: Worker, is_closed: bool) -> Task | None:
        """What is more urgent than staging or, once no more will be staged, anything that is left.

        While the device is behind this waits, so that staged batches do not pile up.
        """
        with self._changed:
            while True:
                worker.check_cancelled()
                is_due = self._fullness >= 1 or is_closed
                if is_due and self._waiting and not self._is_busy:
                    entries, self._waiting, self._fullness = self._waiting, [], 0.0
                    self._is_busy = True
                    return partial(self._launch, entries)
                if self._finishing:
                    return self._finishing.popleft()
                if not (is_due and self._is_busy):
                    return None
                self._changed.wait(0.05)

    def _launch(self, entries: list[_Entry], worker: Worker) -> None:
        pairs = [pair for _, _, staged, _ in entries for pair in staged.pairs]
        started = time.perf_counter()
        attempts = iter(self._launcher.run(pairs, worker.check_cancelled))
        seconds = (time.perf_counter() - started) / len(entries)
        tasks = [
            partial(self._finish, entry, [next(attempts) for _ in entry[2].pairs], seconds)
            for entry in entries
        ]
        with self._changed:
            self._finishing += tasks
            self._is_busy = False
            self._changed.notify_all()

    def _finish(
        self, entry: _Entry, attempts: list[Attempt], seconds: float, worker: Worker
    ) -> None:
        (number, batch, staged, outcome), started = entry, time.perf_counter()
        fits = finish(staged, attempts, worker)
        seconds += outcome.seconds + time.perf_counter() - started
        self._deliver(number, batch, Outcome(fits, outcome.columns, seconds))


@dataclass(frozen=True, kw_only=True)
class _Tending(Threads):
    """Threads that do a line's chores after each task, and empty the line at the end."""

    line: _Line

    def run(self, groups: Iterable[Iterable[Task]], is_quick: bool = False) -> None:
        # A token for each task not yet started, and one for the groups not yet listed. Once none
        # is left threads begin to exit, so chores wait for the second run, which has them all.
        to_start: deque[object] = deque([groups])

        def tend(task: Task, worker: Worker) -> None:
            to_start.pop()
            task(worker)
            while to_start and (chore := self.line.take_chore(worker, is_closed=False)):
                chore(worker)

        def tended() -> Iterator[list[Task]]:
            for group in groups:
                tasks: list[Task] = [partial(tend, task) for task in group]
                to_start.extend(tasks)
                yield tasks
            to_start.pop()

        def empty(worker: Worker) -> None:
            while chore := self.line.take_chore(worker, is_closed=True):
                chore(worker)

        super().run(tended())
        super().run([[empty]] * self.n_threads)


def _divert(batch: Batch) -> Batch:
    """If the device can solve the batch, make it stop at staging."""
    chain = chain_of(batch)
    if chain is None or not suits_device(chain):
        return batch
    edges = find_walks(chain)

    def run(fold: Fold, worker: Worker) -> Any:
        return stage(chain, edges, fold, worker) if fold.is_dense else batch.run(fold, worker)

    return batch._replace(run=run)


def run_on_device(
    job: Job,
    requests: Iterable[Request],
    deliver: Deliver,
    threads: Threads,
    limits: Limits | None = None,
) -> None:
    """A backend. Whatever the device does not solve runs on the threads, as it would without it."""
    batches = [(branch, _divert(batch)) for branch, batch in job.schedule.batches]
    unshared: Any = [None] * len(batches)  # A staged batch is delivered once, so it has no twins.
    memory = _WAITING_SHARE * threads.budget
    line = _Line(Launcher(limits or Limits()), deliver, memory)
    run_on_threads(
        job._replace(schedule=job.schedule._replace(batches=batches, twins=unshared)),
        requests,
        line.accept,
        _Tending(threads.n_threads, threads.budget - 4 * memory, threads.should_cancel, line=line),
    )
