"""Bootstrap bias correction of a search (BBC-CV; Tsamardinos, Greasidou and Borboudakis, 2018).

Resample patients with all their held-out entries, pick the winner on those drawn, and judge it on
those left out. No model is refitted. Two refinements:

- Values are taken relative to the overall winner's in the same resample, and added to its value on
  all entries. That cancels the small-sample bias of metrics such as average precision.
- The patients left out trained the models that scored those drawn, and the reverse, so luck on one
  side spills over to the other. If this adds a share r to the variance of a cross-validated metric,
  then r/2 of the gap between in-bag and out-of-bag values remains as optimism. r lies between 0
  and 1 and cannot be told from one table. On simulated noise it is 0.25 to 0.9, highest where the
  gap is least; 0.4 leaves the smallest worst bias.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import PROBABILITY_METRICS, Metric
from foldwise_engine.procedures.intervals import (
    Interval,
    bounded_interval,
    mean_of_defined,
    symmetric_interval,
)
from foldwise_engine.procedures.reweighting import prepare
from foldwise_engine.procedures.search import RESAMPLES, best_of
from foldwise_engine.splits import count_by_unit, draw_copies
from foldwise_engine.workers import Threads, Worker

N_RESAMPLES = 1000

_SPILL = 0.2  # r/2
_BATCH = 64  # Resamples at a time, so that memory does not grow with their number.
_JUDGED_ENTRIES = 1 << 16


class Corrected(NamedTuple):
    """One metric of one family's search."""

    metric: Metric
    value: float
    resampled: Floats  # The overall winner's in-bag values, which show the metric's spread.
    n_rarest: int

    def interval(self) -> Interval:
        if self.metric.name in PROBABILITY_METRICS:
            return symmetric_interval(self.value, self.resampled, least=0.0)
        least = -1.0 if self.metric.name in ("mcc", "spearman") else 0.0
        value = float(np.clip(self.value, least, 1.0))
        return bounded_interval(value, self.resampled, least, self.n_rarest)

    def lead_over(self, other: "Corrected") -> Interval:
        lead = self.interval().value - other.interval().value
        return symmetric_interval(lead, self.resampled - other.resampled)


class Corrector:
    """Holds what every correction of one search shares. They are paired: all see the same draws."""

    def __init__(
        self, held_out: HeldOut, units: Ints, metric: Metric, seed: int, executor: Threads
    ) -> None:
        self.held_out, self._units, self._metric = held_out, units, metric
        self._seed, self._executor = seed, executor
        self._reweigh = executor.call(lambda _: prepare(held_out, len(units), metric))
        counts = count_by_unit(held_out.labels, units[held_out.rows])
        self._n_rarest = max(int(np.count_nonzero(counts, axis=0).min()), 1)

    def pick(self, family: Ints, weights: Floats, worker: Worker) -> Ints:
        """A family's winner under each weighting of the rows."""
        if len(family) == 1:
            return np.repeat(family, len(weights))
        return family[best_of(self._reweigh(family, weights, worker), self._metric)]

    def correct(
        self, family: Ints, metrics: Sequence[Metric], n_resamples: int = N_RESAMPLES
    ) -> list[Corrected]:
        """The metrics of the candidate that a search over this family picks."""
        everyone = np.ones((1, len(self._units)))
        winner = self._executor.call(partial(self.pick, family, everyone))
        resampled, shifts = np.full((2, len(metrics), n_resamples), np.nan)
        is_upset = np.zeros(n_resamples, np.bool_)

        def run_batch(first: int, worker: Worker) -> None:
            generator = np.random.default_rng([self._seed, RESAMPLES, first])
            count = min(_BATCH, n_resamples - first)
            copies = np.array([draw_copies(self._units, generator) for _ in range(count)], float)
            winners, judge = (
                self.pick(family, copies, worker),
                partial(self._judge, metrics, worker),
            )
            resampled[:, first : first + count] = usual = judge(winner.repeat(count), copies)
            upsets = np.flatnonzero(winners != winner)
            is_upset[first + upsets] = True
            rivals, left_out = winners[upsets], 1.0 * (copies[upsets] == 0)
            in_bag = judge(rivals, copies[upsets]) - usual[:, upsets]
            out_of_bag = judge(rivals, left_out) - judge(winner.repeat(len(upsets)), left_out)
            shifts[:, first + upsets] = out_of_bag - _SPILL * (in_bag - out_of_bag)

        self._executor.run([[partial(run_batch, at) for at in range(0, n_resamples, _BATCH)]])
        judge, corrected = self.held_out.judge(winner), []
        for metric, shift, values in zip(metrics, shifts, resampled, strict=True):
            # Where too few are left out to judge an upset, the other upsets stand in for it.
            value = judge(metric)[0] + is_upset.mean() * np.nan_to_num(mean_of_defined(shift))
            corrected.append(Corrected(metric, float(value), values, self._n_rarest))
        return corrected

    def _judge(
        self, metrics: Sequence[Metric], worker: Worker, candidates: Ints, weights: Floats
    ) -> Floats:
        """Each candidate under its own weighting: (n_metrics, n_candidates)."""
        values, step = (
            np.empty((len(metrics), len(weights))),
            _JUDGED_ENTRIES // len(self.held_out.rows) + 1,
        )
        for part in (slice(at, at + step) for at in range(0, len(weights), step)):
            worker.check_cancelled()
            judge = self.held_out.judge(candidates[part], weights[part])
            with np.errstate(invalid="ignore"):
                values[:, part] = [judge(metric) for metric in metrics]
            # On rows of one class, a metric would be a convention and not an estimate.
            values[:, part][:, np.count_nonzero(judge.sizes, axis=1) < 2] = np.nan
        return values
