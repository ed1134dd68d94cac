"""A backend on a Dask cluster. The same batches run there, so the results have the same bits."""

import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from foldwise_engine.cancel import Cancelled
from foldwise_engine.data import Dataset, Split
from foldwise_engine.executor import Deliver, Request, run_on_threads
from foldwise_engine.memo import Memo
from foldwise_engine.sweep import Job, Outcome
from foldwise_engine.workers import Threads

_TASK_SECONDS = 0.5  # Long enough to hide the scheduler, short enough to lose.
_MAX_RESENDS = 5
_LOSING_WORKERS = "The cluster keeps losing its workers. See their logs."

_Item = tuple[int, Split, int]  # A split's number, the split, and a batch's number.


@dataclass
class _Parcel:
    """Dask would take a tuple apart, and send each piece on its own."""

    contents: Any
    memo: Memo = field(default_factory=Memo)


def _run_task(
    table: _Parcel, rest: _Parcel, items: _Parcel, memory: float | None
) -> list[tuple[int, int, Outcome]]:
    data, schedule = rest.contents
    job, outcomes = Job(data._replace(values=table.contents), schedule, rest.memo), []
    by_split = (list(group) for _, group in groupby(items.contents, key=lambda item: item[0]))
    requests = [
        Request(group[0][0], group[0][1], [item[2] for item in group]) for group in by_split
    ]
    run_on_threads(job, requests, lambda *outcome: outcomes.append(outcome), Threads(1, memory))
    return outcomes


class Cluster:
    """Sends each worker the table once, then runs of batches sized by their measured time."""

    def __init__(self, client: Any, memory: float | None = None) -> None:
        self._client, self._memory = client, memory  # The budget is for each worker thread.
        self._table: tuple[Any, Any] = None, None
        self._seconds, self._n_batches = 0.0, 0

    def _send(self, contents: Any) -> Any:
        from distributed.comm import CommClosedError

        for _ in range(_MAX_RESENDS):
            try:
                return self._client.scatter(_Parcel(contents), broadcast=True, hash=False)
            except (CommClosedError, ValueError) as error:  # A worker, or all, died meanwhile.
                cause = error
                time.sleep(0.2)
        raise OSError(_LOSING_WORKERS) from cause

    def _share(self, job: Job) -> tuple[Any, Any]:
        if self._table[0] is not job.data.values or self._table[1].status != "finished":
            self._table = job.data.values, self._send(job.data.values)
        return self._table[1], self._send((Dataset(None, *job.data[1:]), job.schedule))

    def _task_size(self) -> int:
        """In batches. It starts at one, and at most doubles what has been seen."""
        wanted = _TASK_SECONDS * self._n_batches / max(self._seconds, 1e-9)
        return int(max(1, min(wanted, self._n_batches)))

    def __call__(
        self, job: Job, requests: Iterable[Request], deliver: Deliver, threads: Threads
    ) -> None:
        from distributed import wait

        items = ((number, split, batch) for number, split, batches in requests for batch in batches)
        waiting: deque[_Item] = deque()
        running: dict[Any, list[_Item]] = {}
        shared, resends = self._share(job), 0
        try:
            while True:
                room = 2 * max(sum(self._client.nthreads().values()), 1)
                waiting += islice(items, max(room * self._task_size() - len(waiting), 0))
                while waiting and len(running) < room:
                    # Tasks shrink towards the end, so that the workers finish together.
                    size = min(self._task_size(), len(waiting) // room + 1)
                    part = [waiting.popleft() for _ in range(size)]
                    arguments = *shared, _Parcel(part), self._memory
                    running[self._client.submit(_run_task, *arguments, pure=False)] = part
                if not running:
                    return
                if threads.should_cancel():
                    raise Cancelled
                with self._client.as_current(), suppress(TimeoutError, CancelledError):
                    wait(list(running), timeout=0.5, return_when="FIRST_COMPLETED")
                is_data_lost = False
                for future in [future for future in running if future.done()]:
                    try:
                        outcomes = future.result()
                    except CancelledError:  # Every worker that held the data, or this, has gone.
                        waiting += running[future]
                        is_data_lost = True
                    else:
                        self._collect(outcomes, deliver)
                    del running[future]
                if is_data_lost:
                    if (resends := resends + 1) > _MAX_RESENDS:
                        raise OSError(_LOSING_WORKERS)
                    shared = self._share(job)
        finally:
            self._client.cancel(list(running))

    def _collect(self, outcomes: list[tuple[int, int, Outcome]], deliver: Deliver) -> None:
        self._seconds += sum(outcome.seconds for _, _, outcome in outcomes)
        self._n_batches += len(outcomes)
        for entry in outcomes:
            deliver(*entry)
