"""Where a plan's batches run: on this process's threads, or on a backend."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.data import Split
from foldwise_engine.memory import require
from foldwise_engine.sweep import Job, Outcome, Sweep
from foldwise_engine.workers import Task, Threads, Worker


class Request(NamedTuple):
    """Some batches of one split."""

    number: int
    split: Split
    batches: list[int]


Deliver = Callable[[int, int, Outcome], None]  # With the split's and the batch's numbers.
Backend = Callable[[Job, Iterable[Request], Deliver, Threads], None]


def run_on_threads(
    job: Job, requests: Iterable[Request], deliver: Deliver, threads: Threads
) -> None:
    """The default backend. It uses no more threads than the memory budget has room for."""
    needed, budget = job.bytes_per_thread(), threads.budget
    require(needed, budget, "One thread's working memory", "Use fewer rows or features")
    n_threads = int(min(threads.n_threads, budget // needed))

    def run(sweep: Sweep, number: int, batch: int, worker: Worker) -> None:
        deliver(number, batch, sweep.run(batch, worker))

    def groups() -> Iterator[list[Task]]:
        for number, split, batches in requests:
            sweep = Sweep(job, split, batches)
            yield [partial(run, sweep, number, batch) for batch in batches]

    replace(threads, n_threads=n_threads, memory=budget - n_threads * needed).run(groups())


@dataclass(frozen=True)
class Executor(Threads):
    """Threads for the light work, a backend for the fits, and a checkpoint for finished batches."""

    backend: Backend = run_on_threads
    checkpoint: Checkpoint | None = None

    def within(self, name: str) -> Self:
        """For one stage of a run. Each call of `evaluate` needs a name of its own."""
        return replace(self, checkpoint=self.checkpoint and self.checkpoint.within(name))

    def setting_aside(self, size: float, what: str) -> Self:
        """With part of the memory budget spent on something that outlives the batches."""
        require(size, self.budget, what, "Use a smaller grid or fewer repeats")
        return replace(self, memory=self.budget - size)
