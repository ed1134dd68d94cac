"""One search: its held-out outputs, and its winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.checkpoint import Arrays
from foldwise_engine.data import Dataset, Split
from foldwise_engine.evaluate import evaluate
from foldwise_engine.executor import Executor
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Flags, Floats, Ints
from foldwise_engine.metrics import PROBABILITY_METRICS, Metric
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.results import Choices, FitError, SplitResult
from foldwise_engine.splits import Scheme
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker

_CHUNK_ENTRIES = 1 << 18

# Each use of chance draws from its own stream, so that asking for one does not change another.
SPLITS, RESAMPLES, INNER_SPLITS, PERMUTATIONS, CALIBRATION = range(5)


class Searched(NamedTuple):
    held_out: HeldOut
    converged: Flags  # For each candidate: on every split.
    choices: list[Choices]  # For each split.
    failures: list[str]  # The distinct reasons why fits failed.

    def contenders(self, candidates: Ints) -> Ints:
        """Those that may win: the certified ones or, failing any, all that have scores."""
        for is_allowed in self.converged, self.held_out.predicted.min(axis=1) >= 0:
            if is_allowed[candidates].any():
                return candidates[is_allowed[candidates]]
        raise FitError(f"No candidate could be fitted. {' '.join(self.failures)}")


def run_search(
    data: Dataset, plan: Plan, executor: Executor, advance: Callable[[int], None]
) -> Searched:
    """Evaluate a plan, and keep every held-out output."""
    is_logit = np.array([learner.output == "logit" for _, learner in plan.candidates])
    held_out = HeldOut.blank(data.labels, data.n_classes, plan.splits, is_logit)
    converged, failures = np.ones(len(is_logit), np.bool_), set[str]()

    def reduce(split: int, result: SplitResult) -> Choices:
        held_out.record(split, slice(None), result.scores, result.predicted)
        converged[result.status != CONVERGED] = False
        failures.update(map(str, set(result.errors.values())))
        return result.choices

    choices = evaluate(data, plan, executor, reduce, advance)
    return Searched(held_out, converged, choices, sorted(failures))


@dataclass(frozen=True)
class Study:
    """What the procedures share: the data, the search, and where to run it."""

    data: Dataset
    units: Ints  # Each row's group, numbered from 0; a row of its own where there are no groups.
    candidates: Sequence[Candidate]
    metric: Metric  # What picks the winner.
    scheme: Scheme
    seed: int
    executor: Executor
    advance: Callable[[int], None] = lambda n_fits: None

    def within(self, name: str) -> "Study":
        """For one stage, whose batches a checkpoint must tell from the others'."""
        return replace(self, executor=self.executor.within(name))

    def stage(self, name: str, n_fits: int, compute: Callable[["Study"], Arrays]) -> Arrays:
        """Run a stage, of which a checkpoint need keep only the outcome."""
        checkpoint, run = self.executor.checkpoint, partial(compute, self.within(name))
        if checkpoint and checkpoint.load(name):
            self.advance(n_fits)
        return checkpoint.condense(name, run) if checkpoint else run()

    def run(self, splits: Sequence[Split], candidates: Sequence[Candidate]) -> Searched:
        return run_search(self.data, Plan(candidates, splits), self.executor, self.advance)

    def rate(self, held_out: HeldOut, metrics: Sequence[Metric]) -> Floats:
        """Metrics over all held-out entries: (n_metrics, n_candidates)."""
        n_candidates, n_entries = held_out.predicted.shape
        values, step = np.empty((len(metrics), n_candidates)), _CHUNK_ENTRIES // n_entries + 1

        def rate_chunk(chunk: slice, worker: Worker) -> None:
            judge = held_out.judge(chunk)
            values[:, chunk] = [judge(metric) for metric in metrics]

        tasks = [partial(rate_chunk, slice(at, at + step)) for at in range(0, n_candidates, step)]
        self.executor.run([tasks], is_quick=len(tasks) == 1)
        return values

    def pick(self, searched: Searched) -> tuple[int, float]:
        """The winner among the study's candidates, and its value of the metric."""
        contenders = searched.contenders(np.arange(len(self.candidates)))
        (values,) = self.rate(searched.held_out, [self.metric])
        winner = contenders[best_of(values[contenders], self.metric)]
        return int(winner), float(values[winner])


def merit(values: Floats, metric: Metric) -> Floats:
    """Higher is better. Rounding keeps round-off from breaking a tie against the earlier."""
    signed = -values if metric.name in PROBABILITY_METRICS else values
    return np.where(np.isnan(signed), -np.inf, np.round(signed, 12))


def best_of(values: Floats, metric: Metric) -> Any:
    """The first best along the first axis."""
    return merit(values, metric).argmax(axis=0)
