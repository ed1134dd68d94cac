"""Running a call's tasks on threads. Kernels release the GIL, so they share the data."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from foldwise_engine.blas import one_blas_thread
from foldwise_engine.buffers import Buffers
from foldwise_engine.cancel import Cancelled, new_flag
from foldwise_engine.crew import run_here, start
from foldwise_engine.jit import Ints
from foldwise_engine.memory import machine_bytes

T = TypeVar("T")

_USEFUL_MEMORY = 2 << 30  # For one thread: beyond this, recomputing kernel rows is as quick.


class Worker:
    """One thread's scratch space. What it holds saves time, and never changes a result."""

    def __init__(self, cancel: Ints, memory: float, buffers: Buffers | None = None) -> None:
        self.cancel = cancel
        self.memory = memory  # Bytes that it may spend on caches.
        self.buffers = buffers or Buffers()
        self.buffers.release_above(memory)
        self._last: tuple[Any, Any] = None, None

    def recall(self, owner: object, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gives, without calling it if the last request was the same."""
        request = weakref.ref(owner), key
        if self._last[0] != request:
            self._last = None, None  # Free the old before making the new.
            self._last = request, make()
        return self._last[1]

    def check_cancelled(self) -> None:
        if self.cancel[0]:
            raise Cancelled


Task = Callable[[Worker], None]


class _Queues:
    """Gives each thread a group of its own, and a share of another's once none are left."""

    def __init__(self, groups: Iterable[Iterable[Task]], n_threads: int) -> None:
        self._groups = iter(groups)
        self._queues: list[deque[Task]] = [deque() for _ in range(n_threads)]
        self._lock = threading.Lock()

    def take(self, thread: int) -> Task | None:
        own = self._queues[thread]
        with self._lock:
            while not own and (group := next(self._groups, None)) is not None:
                own.extend(group)
            if own:
                return own.popleft()
            longest = max(self._queues, key=len)
            return longest.pop() if longest else None


@dataclass(frozen=True)
class Threads:
    """Runs tasks off the calling thread, which stays free to take Ctrl-C and cancel them."""

    n_threads: int
    memory: float | None = None  # In bytes, for all threads. By default, half of the machine's.
    should_cancel: Callable[[], bool] = lambda: False  # Polled by the calling thread.

    @property
    def budget(self) -> float:
        return machine_bytes() / 2 if self.memory is None else self.memory

    def run(self, groups: Iterable[Iterable[Task]], is_quick: bool = False) -> None:
        """Run every task. Tasks of one group share work, so they stay on a thread if they can.

        Work that is known to be quick runs on the calling thread, since threads would cost more.
        """
        cancel, queues = new_flag(), _Queues(groups, self.n_threads)
        errors: list[BaseException] = []
        memory = min(self.budget / self.n_threads, _USEFUL_MEMORY)

        def work(thread: int, buffers: Buffers) -> None:
            try:
                worker = Worker(cancel, memory, buffers)
                with nullcontext() if is_quick else one_blas_thread():
                    while not cancel[0] and (task := queues.take(thread)):
                        task(worker)
            except BaseException as error:
                errors.append(error)
                cancel[0] = 1

        if is_quick:
            run_here(partial(work, 0))
        else:
            self._spread(work, cancel)
        if errors:
            raise errors[0]

    def _spread(self, work: Callable[[int, Buffers], None], cancel: Ints) -> None:
        endings = []
        try:
            for thread in range(self.n_threads):
                endings.append(start(partial(work, thread)))
            for ending in endings:
                while not ending.is_set():
                    if self.should_cancel():
                        raise Cancelled
                    ending.wait(0.05)
        except BaseException:
            cancel[0] = 1
            for ending in endings:
                ending.wait(0.3 / len(endings))
            raise

    def call(self, function: Callable[[Worker], T], is_quick: bool = False) -> T:
        """Run one function, and return its result."""
        results: list[T] = []
        self.run([[lambda worker: results.append(function(worker))]], is_quick)
        return results[0]
