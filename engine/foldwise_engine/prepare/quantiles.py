"""Quantiles of features that have gaps."""

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints


def sorted_values(fold: Fold, columns: Ints) -> Floats:
    """Each feature's raw training values in rising order, gaps last: (n_columns, n_train)."""
    values = fold.values.T[np.ix_(columns, fold.train)]
    return np.sort(np.where(np.isnan(values), fold.fill[columns, None], values), axis=1)


def quantile(ordered: Floats, share: float) -> Floats:
    """As `np.nanquantile`, which loops over features in Python."""
    position = share * np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    features = np.arange(len(ordered))
    below, above = (ordered[features, side(position).astype(int)] for side in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)
