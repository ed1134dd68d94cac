"""An assessed search, in the user's terms: shared by `foldwise.assess` and the commands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.studies.baselines import make_baselines
from foldwise.tables.wording import count
from foldwise_engine.checkpoint import Checkpoint
from foldwise_engine.data import Dataset
from foldwise_engine.executor import Executor
from foldwise_engine.jit import Ints
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate, External
from foldwise_engine.procedures.assessment import Assessor, Findings, Intervals, metric_names
from foldwise_engine.procedures.search import Study, merit
from foldwise_engine.procedures.stability import Stability
from foldwise_engine.results import FitError
from foldwise_engine.splits import Scheme, TooFewRows

MAX_FITS = 2_000_000_000

_ALIASES = {"roc_auc": "auc", "matthews_corrcoef": "mcc", "recall": "sensitivity"}
_BOOTSTRAP_SAMPLES = 200

Family = int | Mapping[str, Any]


@dataclass(frozen=True)
class Protocol:
    """How a search is validated. `foldwise.assess` describes the fields."""

    metric: str | None = None
    resampling: str = "folds"
    folds: int = 10
    repeats: int | None = None
    nested: bool = False
    permutations: int = 0
    seed: int = 0

    def settled(self, n_classes: int) -> "Protocol":
        """Checked, and with the defaults filled in."""
        names = metric_names(n_classes)
        metric = (self.metric or names[0]).lower().replace("-", "_")
        metric = _ALIASES.get(metric, metric)
        if metric not in names:
            raise InputError(
                f"The metric '{self.metric}' is not available for {n_classes} classes. "
                f"Choose from {', '.join(names)}."
            )
        if self.resampling not in ("folds", "leave-one-out", "bootstrap"):
            raise InputError("resampling must be 'folds', 'leave-one-out' or 'bootstrap'.")
        default = _BOOTSTRAP_SAMPLES if self.resampling == "bootstrap" else 1
        settled = replace(
            self, metric=metric, repeats=default if self.repeats is None else self.repeats
        )
        for name, least in ("folds", 2), ("repeats", 1), ("permutations", 0), ("seed", 0):
            value = getattr(settled, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number of at least {least}, not {value}.")
        if self.resampling == "leave-one-out" and settled.repeats != 1:
            raise InputError("Leave-one-out has nothing to repeat. Leave out the repeats.")
        return settled


@dataclass(frozen=True)
class Problem:
    """A search and its data, with the names that results are given in."""

    data: Dataset
    groups: Ints | None  # Numbered from 0.
    classes: Sequence[Any]
    feature_names: Sequence[Any]
    candidates: Sequence[Candidate]
    settings: list[dict[str, Any]]  # For each candidate.


class Experiment:
    """Checks everything when made, so that mistakes surface before any fitting."""

    def __init__(self, problem: Problem, protocol: Protocol, executor: Executor) -> None:
        self.problem, data = problem, problem.data
        if data.n_classes < 2:
            raise InputError("The outcome has only one class.")
        self.protocol = protocol = protocol.settled(data.n_classes)
        units = np.arange(len(data.labels)) if problem.groups is None else problem.groups
        kind: Any = protocol.resampling
        scheme = Scheme(kind, protocol.folds, protocol.repeats or 1)
        metric = Metric(str(protocol.metric))
        study = Study(data, units, problem.candidates, metric, scheme, protocol.seed, executor)
        try:
            baselines = make_baselines(data)
            self._assessor = Assessor(study, baselines, protocol.nested, protocol.permutations)
        except TooFewRows as error:
            raise InputError(self._explain(error)) from error
        self.n_splits, self.n_fits = len(self._assessor.splits), self._assessor.n_fits
        if self.n_fits > MAX_FITS:
            raise InputError(
                f"The search has {self.n_fits:,} fits; the limit is {MAX_FITS:,}. "
                "Use fewer repeats or permutations, or a smaller grid."
            )

    def _explain(self, error: TooFewRows) -> str:
        has = "has" if self.problem.groups is None else "is in"
        found = count(error.found, "row" if self.problem.groups is None else "group")
        way_out = "Use fewer folds" if "folds" in error.purpose and error.found > 1 else "Add rows"
        return (
            f"Class '{self.problem.classes[error.label]}' {has} {found}, too few for "
            f"{error.purpose}: it needs {error.needed}. {way_out}, or merge it with another class."
        )

    def run(
        self,
        checkpoint: Checkpoint | None = None,
        advance: Callable[[int], None] = lambda n_fits: None,
    ) -> "Assessment":
        try:
            return Assessment(self.problem, self.protocol, self._assessor.run(checkpoint, advance))
        except FitError as error:
            raise InputError(str(error)) from error


class Assessment:
    """How well a search's winner can be expected to do on new rows.

    Intervals are named tuples (value, low, high), at 95%.

    Attributes
    ----------
    estimate : dict of Interval
        Each metric of the model that the search would pick, corrected for that choice.
    naive : dict of float
        The winner's metrics on the splits that chose it. They are optimistic.
    best_index, best_params : int, dict
        The winner.
    baselines : dict of (Interval, Interval)
        For "prevalence" and "logistic": that model's value of the search's metric, and the search's
        lead over it.
    calibration : Calibration
        Cross-fitted probabilities, with their Brier score, slope, intercept and decision curve.
    bootstrap, nested, permutation
        The .632 estimates, nested intervals and permutation test; None if not asked for.
    held_out : HeldOut
        Every candidate's held-out outputs, and then the baselines'.
    """

    def __init__(self, problem: Problem, protocol: Protocol, findings: Findings) -> None:
        self._problem, self._findings, self.protocol = problem, findings, protocol
        self.groups, self.settings = problem.groups, problem.settings
        self.estimate, self.baselines = findings.estimate, findings.baselines
        self.calibration, self.bootstrap = findings.calibration, findings.blends
        self.nested, self.permutation = findings.nested, findings.permutation
        self.held_out, self.failures = findings.searched.held_out, findings.searched.failures
        self.best_index, self.best_params = findings.winner, problem.settings[findings.winner]
        self.naive = {
            metric.name: float(values[findings.winner])
            for metric, values in zip(findings.metrics, findings.naive, strict=True)
        }

    def __repr__(self) -> str:
        value, low, high = self.estimate[str(self.protocol.metric)]
        return f"<Assessment: {self.protocol.metric} {value:.3f} (95%: {low:.3f} to {high:.3f})>"

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row per candidate, best first, indexed by its number. Uncertified ones come last."""
        findings, metric = self._findings, Metric(str(self.protocol.metric))
        board = pd.DataFrame(self._problem.settings, dtype=object)
        board["converged"] = findings.searched.converged[: len(board)]
        for each, values in zip(findings.metrics, findings.naive, strict=True):
            board[each.name] = values
        if self.protocol.resampling == "folds":
            for each, values in zip(findings.metrics, findings.fold_means(), strict=True):
                board[f"fold_mean_{each.name}"] = values[: len(board)]
        keys = -merit(board[metric.name].to_numpy(), metric), ~board["converged"].to_numpy()
        board = board.iloc[np.lexsort(keys)]
        board.insert(0, "rank", np.arange(1, len(board) + 1))
        return board

    def stability(self, candidate: int | None = None) -> Stability | None:
        """How often a candidate, by default the winner, chose each feature and each set.

        None if it selects no features, or selects among those that a transformer made.
        """
        index = self.best_index if candidate is None else candidate
        if any(isinstance(step, External) for step in self._problem.candidates[index].steps):
            return None
        return self._findings.stability(index, self._problem.feature_names)

    def compare(self, first: Family, second: Family) -> Intervals:
        """Paired differences of every metric, first minus second, corrected for choosing in each.

        A side is a candidate's number, or a mapping of settings that a family of candidates shares.
        """
        sides = (find_family(self._problem.settings, side) for side in (first, second))
        return self._findings.compare(*sides)


def find_family(settings: list[dict[str, Any]], family: Family) -> Ints:
    def matches(index: int, own: dict[str, Any]) -> bool:
        if not isinstance(family, Mapping):
            return index == family
        return all(key in own and own[key] == value for key, value in family.items())

    found = [index for index, own in enumerate(settings) if matches(index, own)]
    if not found:
        raise InputError(f"No candidate matches {family}.")
    return np.array(found)
