"""The one path: every candidate on every split."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from foldwise_engine.data import Dataset
from foldwise_engine.memo import Memo
from foldwise_engine.plan import Plan
from foldwise_engine.results import SplitResult
from foldwise_engine.sweep import Sweep, make_schedule
from foldwise_engine.workers import Task, Threads

T = TypeVar("T")


def evaluate(
    data: Dataset,
    plan: Plan,
    executor: Threads,
    reduce: Callable[[int, SplitResult], T],
    advance: Callable[[int], None] = lambda n_fits: None,
) -> list[T]:
    """Fit and score a plan. The results have the same bits for any number of threads.

    Parameters
    ----------
    data, plan
        The rows, and the candidates and splits to try on them.
    executor
        Runs the batches.
    reduce
        Called on a worker with each split's number and result, which is then dropped.
    advance
        Called on a worker with the number of fits that have just ended.

    Returns
    -------
    list
        What `reduce` returned for each split.
    """
    schedule = make_schedule(plan.candidates, len(data.labels))
    table_memo = Memo()
    reduced: list[Any] = [None] * len(plan.splits)

    def finish(index: int, result: SplitResult) -> None:
        reduced[index] = reduce(index, result)

    def groups() -> Iterator[list[Task]]:
        for index, split in enumerate(plan.splits):
            yield Sweep(data, split, schedule, table_memo, advance, partial(finish, index)).tasks()

    executor.run(groups())
    return reduced
