"""The held-out outputs of a whole search, and metrics pooled over its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise_engine.data import Split
from foldwise_engine.jit import Flags, Floats, Ints
from foldwise_engine.metrics import Judge, Metric
from foldwise_engine.results import Fits
from foldwise_engine.splits import number_repeats


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every candidate's output for every test row. Entries run split by split.

    Attributes
    ----------
    rows, splits, repeats, labels : ndarray of shape (n_entries,)
        Each entry's row in the data, its split and repeat, and its true class as an index.
    scores : ndarray of shape (n_candidates, n_entries) or (n_candidates, n_entries, n_classes)
        Decision values, or probabilities from a classifier that has none; NaN where the fit failed.
    predicted : ndarray of shape (n_candidates, n_entries)
        The predicted class as an index; -1 where the fit failed.
    """

    rows: Ints
    splits: Ints
    repeats: Ints
    labels: Ints
    scores: Floats
    predicted: Ints
    n_classes: int

    @staticmethod
    def join(
        labels: Ints, n_classes: int, splits: Sequence[Split], fits: Sequence[Fits]
    ) -> "HeldOut":
        sizes = [len(split.test) for split in splits]
        rows = np.concatenate([split.test for split in splits])
        return HeldOut(
            rows,
            np.repeat(np.arange(len(splits)), sizes),
            np.repeat(number_repeats(splits, len(labels)), sizes),
            labels[rows],
            np.concatenate([part.scores for part in fits], axis=1),
            np.concatenate([part.predicted for part in fits], axis=1),
            n_classes,
        )


def pool(
    held_out: HeldOut,
    metrics: Sequence[Metric],
    weights: Floats | None = None,
    is_logit: Flags | None = None,
) -> Floats:
    """Metrics of each repeat's folds taken together: (n_metrics, n_candidates, n_splits).

    Every split gets the value of its repeat, so that these can stand in for per-fold metrics.
    """
    ends = np.cumsum(np.bincount(held_out.repeats))
    pooled = []
    for part in map(slice, [0, *ends], ends):
        judge = Judge(
            held_out.labels[part],
            held_out.scores[:, part],
            held_out.predicted[:, part],
            held_out.n_classes,
            None if weights is None else weights[held_out.rows[part]],
            is_logit,
        )
        pooled.append([judge(metric) for metric in metrics])
    first_entries = np.unique(held_out.splits, return_index=True)[1]
    return np.stack(pooled, axis=-1)[:, :, held_out.repeats[first_entries]]
