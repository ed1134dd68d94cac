"""The held-out outputs of a whole search, and metrics pooled over its folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise_engine.data import Split
from foldwise_engine.jit import Flags, Floats, Ints
from foldwise_engine.metrics import Judge, Metric
from foldwise_engine.splits import has_mixed_splits, number_repeats


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every candidate's output for every test row. Entries run split by split.

    Attributes
    ----------
    rows, labels : ndarray of shape (n_entries,)
        Each entry's row in the data, and its true class as an index.
    starts : ndarray of shape (n_splits + 1,)
        Where each split's entries begin, and the last end.
    repeats : ndarray of shape (n_splits,)
        Each split's repeat.
    scores : ndarray of shape (n_candidates, n_entries) or (n_candidates, n_entries, n_classes)
        Decision values, or probabilities from a classifier that has none; NaN where a fit failed.
    predicted : ndarray of shape (n_candidates, n_entries)
        The predicted class as an index; -1 where a fit failed.
    """

    rows: Ints
    labels: Ints
    starts: Ints
    repeats: Ints
    scores: Floats
    predicted: Any
    n_classes: int
    is_logit: Flags  # For each candidate.
    is_mixed: bool  # Whether most splits test several classes.

    @staticmethod
    def blank(labels: Ints, n_classes: int, splits: Sequence[Split], is_logit: Flags) -> "HeldOut":
        """As if every fit had failed."""
        rows = np.concatenate([split.test for split in splits])
        starts = np.cumsum([0, *(len(split.test) for split in splits)])
        shape = len(is_logit), len(rows)
        scores = np.full(shape if n_classes <= 2 else (*shape, n_classes), np.nan)
        predicted = np.full(shape, -1, np.int16)
        repeats, is_mixed = number_repeats(splits, len(labels)), has_mixed_splits(labels, splits)
        return HeldOut(
            rows, labels[rows], starts, repeats, scores, predicted, n_classes, is_logit, is_mixed
        )

    @staticmethod
    def count_bytes(n_candidates: int, n_entries: int, n_classes: int) -> int:
        return n_candidates * n_entries * (2 + 8 * (1 if n_classes <= 2 else n_classes))

    def entries(self, split: int) -> slice:
        """Where a split's entries are."""
        return slice(self.starts[split], self.starts[split + 1])

    def record(self, split: int, candidates: Any, scores: Floats, predicted: Ints) -> None:
        self.scores[candidates, self.entries(split)] = scores
        self.predicted[candidates, self.entries(split)] = predicted

    def blocks(self, first: int = 0, stop: int | None = None) -> Ints:
        """The starts of the runs of entries whose scores may be ranked against each other.

        Each split has its own intercept, so that is a split, unless splits test one class each.
        """
        starts = self.starts[first : None if stop is None else stop + 1]
        return np.unique(starts if self.is_mixed else starts[[0, -1]]) - starts[0]

    def judge(
        self,
        candidates: Any = slice(None),
        weights: Floats | None = None,
        first: int = 0,
        stop: int | None = None,
    ) -> Judge:
        """For the splits from `first` to before `stop`, pooled. Weights are for the data's rows."""
        part = slice(self.starts[first], self.starts[-1 if stop is None else stop])
        return Judge(
            self.labels[part],
            self.scores[candidates, part],
            self.predicted[candidates, part],
            self.n_classes,
            None if weights is None else weights[..., self.rows[part]],
            self.is_logit[candidates],
            self.blocks(first, stop),
        )

    def pool(self, metric: Metric, weights: Floats | None = None) -> Floats:
        """The metric of each repeat's splits taken together: (n_candidates, n_splits).

        Every split gets the value of its repeat, so that these can stand in for per-fold metrics.
        """
        ends = np.cumsum(np.bincount(self.repeats))
        by_repeat = [
            self.judge(slice(None), weights, first, stop)(metric)
            for first, stop in zip([0, *ends], ends, strict=False)
        ]
        return np.stack(by_repeat, axis=1)[:, self.repeats]
