"""A search with everything that an honest account of it needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.data import Split
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import LABEL_METRICS, RANK_METRICS, Metric
from foldwise_engine.plan import Candidate
from foldwise_engine.procedures.bootstrap import Blend, blend_metrics
from foldwise_engine.procedures.calibration import Calibration, calibrate
from foldwise_engine.procedures.correction import Corrected, Corrector
from foldwise_engine.procedures.intervals import Interval
from foldwise_engine.procedures.nested import check_nesting, validate_nested
from foldwise_engine.procedures.permutation import PermutationTest, permute_search
from foldwise_engine.procedures.search import SPLITS, Searched, Study
from foldwise_engine.procedures.stability import Stability, measure_stability
from foldwise_engine.splits import draw_splits

Intervals = dict[str, Interval]


def metric_names(n_classes: int) -> tuple[str, ...]:
    """The metrics that are defined for any classifier, the default first."""
    if n_classes == 2:
        return (*RANK_METRICS, *LABEL_METRICS)
    return "balanced_accuracy", "accuracy", "mcc"


def _intervals(corrected: Sequence[Corrected]) -> Intervals:
    return {each.metric.name: each.interval() for each in corrected}


@dataclass(frozen=True)
class Findings:
    """Baselines follow the study's candidates in `searched`."""

    searched: Searched
    corrector: Corrector
    metrics: list[Metric]
    naive: Floats  # (n_metrics, n_candidates) Optimistic for the winner.
    winner: int
    estimate: Intervals
    baselines: dict[str, tuple[Interval, Interval]]  # Its own value, and the search's lead over it.
    calibration: Calibration
    blends: dict[str, Blend] | None
    nested: Intervals | None
    permutation: PermutationTest | None

    def compare(self, first: Ints, second: Ints) -> Intervals:
        """First minus second, with each family's winner picked anew in the same resamples."""
        own, other = (
            self.corrector.correct(self.searched.contenders(family), self.metrics)
            for family in (first, second)
        )
        return {a.metric.name: a.lead_over(b) for a, b in zip(own, other, strict=True)}

    def fold_means(self) -> Floats:
        """Each metric's mean over the splits, as scikit-learn reports it: like `naive`."""
        held_out = self.searched.held_out
        judges = (held_out.judge(first=at, stop=at + 1) for at in range(len(held_out.repeats)))
        total = sum(np.array([judge(metric) for metric in self.metrics]) for judge in judges)
        return np.divide(total, len(held_out.repeats))

    def stability(self, candidate: int, names: Sequence[Any]) -> Stability | None:
        """None for a candidate that selects no features."""
        chosen: list[Any] = [choices.of(candidate) for choices in self.searched.choices]
        return None if any(each is None for each in chosen) else measure_stability(chosen, names)


def _count_kept_bytes(study: Study, searches_again: bool) -> float:
    """The splits, the held-out outputs with their order, and those of a search under way."""
    (kind, n_folds, n_repeats), n_rows = study.scheme, len(study.data.labels)
    n_splits = n_repeats * {"folds": n_folds, "leave-one-out": n_rows, "bootstrap": 1}[kind]
    n_entries = int(n_rows * n_repeats * (0.4 if kind == "bootstrap" else 1))
    outputs = HeldOut.count_bytes(len(study.candidates), n_entries, study.data.n_classes)
    return 8 * n_rows * n_splits + outputs * (1.5 + searches_again)


class Assessor:
    """Draws its splits when made, so that too few rows are refused before any fitting."""

    def __init__(
        self, study: Study, baselines: Mapping[str, Candidate], nested: bool, n_permutations: int
    ) -> None:
        kept = _count_kept_bytes(study, nested or n_permutations > 0)
        executor = study.executor.setting_aside(kept, "The splits and held-out scores")
        self.study, self._baselines = replace(study, executor=executor), baselines
        self._is_nested, self._n_permutations = nested, n_permutations
        self.splits = draw_splits(
            study.scheme, study.data.labels, study.units, [study.seed, SPLITS]
        )
        if nested:
            check_nesting(study, self.splits)
        size = len(study.candidates)
        per_split = size * (1 + n_permutations) + nested * (size * study.scheme.n_folds + 1)
        is_bootstrap = study.scheme.kind == "bootstrap"
        self.n_fits = len(self.splits) * (per_split + len(baselines)) + is_bootstrap

    def run(self, checkpoint: Checkpoint | None, advance: Callable[[int], None]) -> Findings:
        executor = replace(self.study.executor, checkpoint=checkpoint)
        study = replace(self.study, executor=executor, advance=advance)
        size = len(study.candidates)
        metrics = [Metric(name) for name in metric_names(study.data.n_classes)]
        searched = study.run(self.splits, [*study.candidates, *self._baselines.values()])
        winner, best_value = study.pick(searched)
        contenders = searched.contenders(np.arange(size))

        corrector = Corrector(
            searched.held_out, study.units, study.metric, study.seed, study.executor
        )
        corrected = corrector.correct(contenders, metrics)
        estimate, headline, baselines = (
            _intervals(corrected),
            corrected[metrics.index(study.metric)],
            {},
        )
        for index, name in enumerate(self._baselines, size):
            if (searched.held_out.predicted[index] >= 0).all():
                (rival,) = corrector.correct(np.array([index]), [study.metric])
                baselines[name] = rival.interval(), headline.lead_over(rival)

        blends = None
        if study.scheme.kind == "bootstrap":
            out_of_bag = [interval.value for interval in estimate.values()]
            blends = dict(
                zip(estimate, blend_metrics(study, winner, metrics, out_of_bag), strict=True)
            )
        calibration = calibrate(study, corrector, contenders, winner)
        return Findings(
            searched,
            corrector,
            metrics,
            study.rate(searched.held_out, metrics)[:, :size],
            winner,
            estimate | {"brier": calibration.brier, "log_loss": calibration.log_loss},
            baselines,
            calibration,
            blends,
            _nest(study, self.splits, metrics) if self._is_nested else None,
            permute_search(study, best_value, self._n_permutations, len(self.splits))
            if self._n_permutations
            else None,
        )


def _nest(study: Study, splits: Sequence[Split], metrics: Sequence[Metric]) -> Intervals:
    """Nested values, with intervals from the same resampling of patients."""
    held_out = validate_nested(study, splits)
    corrector = Corrector(held_out, study.units, study.metric, study.seed, study.executor)
    return _intervals(corrector.correct(np.zeros(1, np.int64), metrics))
