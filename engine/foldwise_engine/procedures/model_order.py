"""How many features forward selection should keep, and how steadily it picks them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.held_out import HeldOut
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Batch, Ranking, Selection
from foldwise_engine.results import FitError, Fits
from foldwise_engine.selection.stepwise import Criterion, Path, forward_path
from foldwise_engine.workers import Worker

Information = Literal["aic", "bic"]
FeatureSet = tuple[int, ...]  # In rising order.

INFORMATION: tuple[Information, ...] = ("aic", "bic")
COALESCED_SETS = 5
INTERCHANGEABLE = 0.75  # A rank correlation above which one feature can stand in for another.

_PATH = "forward path"
_SEPARATED = 2 * math.log(2)  # One row on the wrong side would add at least this much deviance.


def penalise(deviances: Floats, n_rows: int, information: Information) -> Floats:
    """AIC or BIC of two-class models of order 1, 2 and so on, each with an intercept."""
    price = 2.0 if information == "aic" else math.log(n_rows)
    return deviances + price * np.arange(2, len(deviances) + 2)


def count_useful(deviances: Floats) -> int:
    """How many features enter before the classes are apart. Any more would be picked blindly."""
    return min(1 + int(np.count_nonzero(deviances >= _SEPARATED)), len(deviances))


@dataclass(frozen=True)
class StepwiseUntilSeparated(Ranking):
    """Keep the first k features to enter, or fewer if those separate the classes completely."""

    criterion: Criterion = "wald"

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        path = forward_path(fold.in_table_order(), self.k, worker, self.criterion)
        selected = replace(fold, columns=path.columns[: count_useful(path.deviances)])
        selected.memo.get(_PATH, lambda: path)
        return selected


def _score_prefixes(widths: Ints, fold: Fold, worker: Worker) -> Fits:
    def refuse() -> Path:
        raise FitError("LogisticPrefixes must come straight after StepwiseUntilSeparated.")

    path = fold.memo.get(_PATH, refuse)
    fits = path.models.fits(replace(fold, columns=path.columns).take(fold.test))
    return Fits(*(part[np.minimum(widths, len(fold.columns)) - 1] for part in fits))


class LogisticPrefixes(NamedTuple):
    """The plain logistic models that `StepwiseUntilSeparated` has already fitted on its way."""

    output: Literal["logit"] = "logit"

    @staticmethod
    def make_batches(members: Sequence[tuple[int, int, Any]], n_rows: int) -> Iterator[Batch]:
        candidates, widths = np.array([member[:2] for member in members]).T
        yield Batch(candidates, partial(_score_prefixes, widths))


@dataclass(frozen=True)
class StepwiseByInformation(Selection):
    """Keep as many of the first features to enter as gives the least AIC or BIC."""

    max_order: int
    information: Information
    criterion: Criterion = "wald"

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        path = forward_path(fold.in_table_order(), self.max_order, worker, self.criterion)
        order = 1 + penalise(path.deviances, len(fold.train), self.information).argmin()
        return replace(fold, columns=path.columns[:order])


def mean_over_splits(held_out: HeldOut, metric: Metric) -> Floats:
    """Each candidate's mean metric over the splits that it fitted and that test both classes."""
    totals, counts = np.zeros((2, len(held_out.scores)))
    for split in range(len(held_out.repeats)):
        if np.ptp(held_out.labels[held_out.entries(split)]):
            values = held_out.judge(first=split, stop=split + 1)(metric)
            totals += np.nan_to_num(values)
            counts += ~np.isnan(values)
    return totals / np.where(counts, counts, np.nan)


def count_sets(chosen: Iterable[Ints]) -> dict[FeatureSet, int]:
    """How often each unordered set was chosen: commonest first, then in lexicographic order."""
    counts = Counter(tuple(sorted(each.tolist())) for each in chosen)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def coalesce(
    counts: dict[FeatureSet, int], correlation: Callable[[int, int], float]
) -> dict[FeatureSet, int]:
    """Let each of the commonest sets absorb the later ones whose features stand in for its own."""

    def absorbs(first: FeatureSet, later: FeatureSet) -> bool:
        unpaired = list(later)
        for feature in first:
            alike = [at for at in unpaired if abs(correlation(feature, at)) > INTERCHANGEABLE]
            if not alike:
                return False
            unpaired.remove(alike[0])
        return not unpaired

    merged: dict[FeatureSet, int] = {}
    for each in list(counts)[:COALESCED_SETS]:
        owner = next((first for first in merged if absorbs(first, each)), each)
        merged[owner] = merged.get(owner, 0) + counts[each]
    return merged
