"""The fold-change and Fisher-ratio filter of Saligan et al. (2014)."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.plan import Selection
from foldwise_engine.selection.contrast import Contrast, contrast_fold
from foldwise_engine.selection.forced import locate_forced
from foldwise_engine.workers import Worker

LogScale = bool | Literal["auto"]
ChangeRule = Literal["ratio", "difference", "skipped"]

_LARGEST_LOG = 32.0  # No instrument counts to 2**32, and raw intensities pass 32 many times over.


def fold_changes(contrast: Contrast, is_log: bool) -> Floats:
    """log2 of the second class's mean over the first's: NaN if either is negative, or both zero.

    On a log scale it is the difference of the means.
    """
    first, second = contrast.means
    if is_log:
        return second - first
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        changes = np.log2(second / first)
    if contrast.low < 0:
        changes[(first < 0) | (second < 0)] = np.nan
    return changes


def fisher_scores(fold: Fold) -> Floats:
    """(difference of means)^2 / (sum of sample variances), and 0 for 0/0."""
    return contrast_fold(fold, with_means=False).fisher


def fold_change_scores(fold: Fold) -> Floats:
    return fold_changes(contrast_fold(fold, with_means=True), is_log=False)


class Filtered(NamedTuple):
    """What `Tails` found. Features are numbered as in the contrast that it was given."""

    ranking: Ints  # Those kept: the forced, then the rest by falling Fisher ratio and by number.
    n_forced: int
    fisher: Floats  # (n_features,), like the next.
    fold_change: Floats  # NaN throughout if it was skipped.
    rule: ChangeRule  # How fold change was taken.
    cuts: tuple[float, float] | None  # Where the tails begin, if they were applied.


@dataclass(frozen=True)
class Tails(Selection):
    """Keep features in either tail of fold change whose Fisher ratio is above a threshold.

    Raw values with any negative among them have no fold change to speak of: means near zero would
    fill the tails with noise. The Fisher ratio then decides alone.
    """

    percentiles: tuple[float, float] | None = (0.5, 99.5)  # None admits any fold change.
    min_fisher: float | None = 0.25
    log_scale: LogScale = False
    force: tuple[int, ...] = ()  # Places among the features that reach it, in the table's order.

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        fold = fold.in_table_order()
        found = self.filter(contrast_fold(fold, with_means=True), locate_forced(self.force, fold))
        return replace(fold, columns=fold.columns[found.ranking])

    def filter(self, contrast: Contrast, forced: Ints) -> Filtered:
        fisher, cuts = contrast.fisher, None
        rule = self._choose_rule(contrast)
        if rule == "skipped":
            changes = np.full(len(fisher), np.nan)
        else:
            changes = fold_changes(contrast, is_log=rule == "difference")
        is_kept = fisher > (-np.inf if self.min_fisher is None else self.min_fisher)
        if self.percentiles and len(finite := changes[np.isfinite(changes)]):
            cuts = (
                _percentile(finite, self.percentiles[0]),
                _percentile(finite, self.percentiles[1]),
            )
            is_kept &= (changes <= cuts[0]) | (changes >= cuts[1])
        is_kept[forced] = False
        kept = np.flatnonzero(is_kept)
        ranking = np.concatenate([forced, kept[np.argsort(-fisher[kept], kind="stable")]])
        return Filtered(ranking, len(forced), fisher, changes, rule, cuts)

    def _choose_rule(self, contrast: Contrast) -> ChangeRule:
        looks_logged = max(contrast.high, -contrast.low) < _LARGEST_LOG
        if looks_logged if self.log_scale == "auto" else self.log_scale:
            return "difference"
        return "skipped" if contrast.low < 0 else "ratio"


def _percentile(values: Floats, percent: float) -> float:
    """Interpolated linearly, reordering `values`. NumPy's own misses its vectorised selection."""
    below, share = divmod((len(values) - 1) * (percent / 100), 1)
    values.partition(int(below))
    lower, rest = values[int(below)], values[int(below) + 1 :]
    return float(lower + share * (rest.min() - lower) if share else lower)
