"""The comparison of feature selectors and classifiers of Oh et al. (2009)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from foldwise.studies.analysis import Advance, Analysis, Results
from foldwise.studies.assessment import Assessment, Experiment, Protocol
from foldwise.studies.call import call_study
from foldwise.studies.candidates import Settings, list_candidates
from foldwise.studies.grid import Grid, read_grid
from foldwise.tables import Table
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.executor import Executor
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate, Ranking, Step
from foldwise_engine.procedures.correction import Corrector
from foldwise_engine.procedures.intervals import Interval
from foldwise_engine.workers import Worker

PAPER_GRID = {"selector": "infogain,chisquared,rfe,cfs", "model": "svm,bayes,forest,tree"}
PAPER_REPEATS = 30
NO_SELECTOR = "none"
MEASURES = ("mcc", "accuracy", "sensitivity", "specificity", "balanced_accuracy", "auc")


class Best(NamedTuple):
    """The best of some candidates, by the study's metric on the splits that chose it."""

    settings: Settings
    pooled: float  # Over all held-out rows together.
    fold_mean: float | None  # As the paper seems to have taken it. It needs folds.


class SelectorResult(NamedTuple):
    estimate: Interval  # Corrected for the choice among this selector's candidates.
    optimistic: Best


@dataclass(frozen=True)
class _Given(Ranking):
    """A ranking made beforehand from all rows. It leaks, as the paper's did."""

    columns: tuple[int, ...]

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        return replace(fold, columns=np.array(self.columns[: self.k], np.int64))


class Comparison(Analysis):
    name = "compare"

    def __init__(
        self,
        table: Table,
        protocol: Protocol,
        executor: Executor,
        grid: Grid,
        as_published: bool = False,
        comparisons: Sequence[tuple[str, str]] = (),
        default_repeats: int = PAPER_REPEATS,
    ) -> None:
        n_classes = len(table.classes)
        if protocol.metric is None and n_classes == 2:
            protocol = replace(protocol, metric="mcc")
        if protocol.repeats is None and protocol.resampling == "folds":
            protocol = replace(protocol, repeats=default_repeats)
        settings, candidates = list_candidates(grid, len(table.names), n_classes, protocol.seed)
        options = {"grid": msgspec.to_builtins(grid), "as_published": as_published}
        super().__init__(table, settings, candidates, protocol, comparisons, executor, options)
        self._selectors = np.array([own.get("selector", NO_SELECTOR) for own in settings])
        self._as_published = as_published
        if as_published:
            self.n_fits += self._on_same_splits(candidates).n_fits

    def _on_same_splits(self, candidates: list[Candidate]) -> Experiment:
        plain = replace(self.experiment.protocol, nested=False, permutations=0)
        problem = replace(self.experiment.problem, candidates=candidates)
        return Experiment(problem, plain, self.executor)

    def extend(self, results: Results, checkpoint: Checkpoint | None, advance: Advance) -> None:
        honest, names = results.assessment, self.table.names
        members = {
            name: np.flatnonzero(self._selectors == name)
            for name in dict.fromkeys(self._selectors.tolist())
        }
        # A selector's last candidate keeps the most features, and the others keep a prefix.
        widest = {name: int(own[-1]) for name, own in members.items() if name != NO_SELECTOR}
        candidates = self.experiment.problem.candidates
        rankings = {
            name: self.prepare_all_rows(candidates[index]).columns for name, index in widest.items()
        }
        named = {name: [names[column] for column in own] for name, own in rankings.items()}
        selectors = self._judge_selectors(honest, members)
        found: dict[str, Any] = {"rankings": named, "selectors": selectors, "as_published": None}
        results.summary[self.name] = found
        results.tables["rankings"] = _tabulate_rankings(honest, named, widest)
        for name, own in members.items():
            results.tables[f"selector_{name}"] = _best_by_family(honest, own)
        metric = honest.protocol.metric
        results.remarks.append(f"\nExpected {metric} by selector, corrected for choosing in each:")
        results.remarks += [
            "  {:<12}{:.3f} ({:.3f} to {:.3f})".format(name, *result.estimate)
            for name, result in selectors.items()
        ]
        if self._as_published:
            experiment = self._on_same_splits(self._select_beforehand(rankings))
            leaky = experiment.run(checkpoint and checkpoint.within("published"), advance)
            best = _find_best(leaky, np.arange(len(candidates)))
            by_selector = {name: _find_best(leaky, members[name]) for name in selectors}
            found["as_published"] = {"best": best, "selectors": by_selector}
            results.tables["results_as_published"] = leaky.leaderboard
            results.remarks.append(contrast_published(best, honest))

    def _judge_selectors(
        self, honest: Assessment, members: dict[str, Ints]
    ) -> dict[str, SelectorResult]:
        """A selector none of whose candidates is certified has no result."""
        metric, groups = Metric(str(honest.protocol.metric)), self.table.groups
        units = np.arange(len(self.table.labels)) if groups is None else groups
        corrector = Corrector(honest.held_out, units, metric, honest.protocol.seed, self.executor)
        is_certified = honest.leaderboard["converged"].sort_index().to_numpy()
        return {
            name: SelectorResult(
                corrector.correct(own[is_certified[own]], [metric])[0].interval(),
                _find_best(honest, own),
            )
            for name, own in members.items()
            if is_certified[own].any()
        }

    def _select_beforehand(self, rankings: dict[str, Ints]) -> list[Candidate]:
        @cache  # The engine recognises shared steps most quickly by their identity.
        def leak(steps: tuple[Step, ...], selector: str) -> tuple[Step, ...]:
            if selector == NO_SELECTOR:
                return steps
            columns = tuple(rankings[selector].tolist())
            return *steps[:-1], _Given(getattr(steps[-1], "k", len(columns)), columns)

        pairs = zip(self.experiment.problem.candidates, self._selectors.tolist(), strict=True)
        return [Candidate(leak(steps, selector), learner) for (steps, learner), selector in pairs]


def _find_best(assessment: Assessment, members: Ints) -> Best:
    board, metric = assessment.leaderboard, str(assessment.protocol.metric)
    index = board.index[board.index.isin(members)][0]
    row = board.loc[index]
    return Best(assessment.settings[index], float(row[metric]), row.get(f"fold_mean_{metric}"))


def _best_by_family(assessment: Assessment, members: Ints) -> pd.DataFrame:
    """For each number of features, the best setting of each model and kernel."""
    board = assessment.leaderboard
    board = board[board.index.isin(members)].dropna(axis="columns", how="all")
    return board.drop_duplicates(
        board.columns.intersection(["top", "model", "kernel"])
    ).sort_index()


def _tabulate_rankings(
    honest: Assessment, rankings: dict[str, list[str]], widest: dict[str, int]
) -> pd.DataFrame:
    """Each selector's features on all rows, with the share of splits that kept them too."""
    rows = []
    for selector, features in rankings.items():
        stability = honest.stability(widest[selector])
        is_ranked = "top" in honest.settings[widest[selector]]
        for rank, feature in enumerate(features, 1):
            share = stability.features.get(feature, 0.0) if stability else np.nan
            rows.append((selector, rank if is_ranked else None, feature, share))
    frame = pd.DataFrame(rows, columns=["selector", "rank", "feature", "share_of_splits"])
    return frame.astype({"rank": "Int64"})


def contrast_published(best: Best, honest: Assessment) -> str:
    metric = str(honest.protocol.metric)
    by_fold = "" if best.fold_mean is None else f", {best.fold_mean:.3f} as a mean over folds"
    return (
        "As published (leaky: features selected on all rows, best cell reported): "
        f"{metric} {best.pooled:.3f} pooled{by_fold}. "
        f"The honest estimate is {honest.estimate[metric].value:.3f}."
    )


def compare_study(
    table: Table,
    *,
    as_published: bool = False,
    compare: Sequence[tuple[str, str]] = (),
    **options: Any,
) -> Results:
    """Compare 32 feature sets and 48 classifiers by MCC, over 30 repeats of 10 folds.

    Features are selected inside each fold, and the estimate is corrected for the search.

    Parameters
    ----------
    table : Table
        From `foldwise.read_table`.
    as_published : bool
        Also follow the paper: select on all rows, then report the best candidate. That leaks.
    compare : sequence of (str, str)
        Families to take paired differences of, such as ``("selector=cfs", "top=all")``.
    **options
        Settings of the grid, such as ``class_weight=3`` for the paper's 3:1 or ``top="1-5"``, and
        the keywords of `foldwise.assess` from `metric` on.

    Returns
    -------
    Results
        ``summary["compare"]`` holds the rankings and each selector's estimate. ``tables`` holds
        "results", "rankings" and "selector_NAME".
    """
    chosen = {name: options.pop(name) for name in Grid.__struct_fields__ if name in options}
    grid = read_grid(None, chosen, PAPER_GRID)
    return call_study(
        Comparison, table, options, grid=grid, as_published=as_published, comparisons=compare
    )
