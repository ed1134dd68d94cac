"""Filling gaps, with scikit-learn's rules for ties and empty features."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, kernel
from foldwise_engine.plan import Step
from foldwise_engine.prepare.quantiles import quantile, sorted_values
from foldwise_engine.workers import Worker


@kernel
def _find_modes(ordered: Floats, modes: Floats) -> None:
    """The commonest value of each sorted row; of equally common ones, the smallest."""
    for f in range(len(ordered)):
        longest = run = 0
        for t in range(ordered.shape[1]):
            run = run + 1 if t and ordered[f, t] == ordered[f, t - 1] else 1
            if run > longest:
                longest, modes[f] = run, ordered[f, t]


@dataclass(frozen=True)
class Impute(Step):
    """Fill gaps from the training rows. A feature that they lack wholly is dropped, unless kept."""

    strategy: Literal["mean", "median", "most_frequent", "constant"] = "mean"
    fill_value: float = 0.0
    keep_empty: bool = False

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        moments = fold.measured()
        counts, fill = moments.counts.sum(axis=0), moments.pooled().mean
        if self.strategy in ("median", "most_frequent"):
            has_gaps = (counts < len(fold.train)) | np.isnan(fold.values[fold.test]).any(axis=0)
            ordered = sorted_values(fold, np.flatnonzero(has_gaps))
            typical = quantile(ordered, 0.5)
            if self.strategy == "most_frequent":
                _find_modes(ordered, typical)
            fill[has_gaps] = typical
        is_constant = self.strategy == "constant"
        constant = (self.fill_value if is_constant else 0.0) / fold.scale + fold.shift
        fill = np.where((counts == 0) | is_constant, constant, fill)
        fill = np.where(np.isnan(fold.fill), fill, fold.fill)
        class_sizes = np.bincount(fold.labels[fold.train], minlength=fold.n_classes)
        columns = fold.columns if self.keep_empty else fold.columns[counts[fold.columns] > 0]
        return replace(fold, columns=columns, fill=fill, moments=moments.filled(class_sizes, fill))


@dataclass(frozen=True)
class DropConstant(Step):
    """Drop features with one value among the training rows, such as an unseen level's indicator."""

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        moments = fold.measured()
        varies = moments.low < moments.high
        return replace(fold, columns=fold.columns[varies[fold.columns]], moments=moments)
