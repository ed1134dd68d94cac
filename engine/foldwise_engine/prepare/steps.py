"""Imputers and scalers, with scikit-learn's rules for constant and empty features."""

from dataclasses import replace

import numpy as np

from foldwise_engine.jit import Floats, Ints, kernel
from foldwise_engine.plan import Impute, ScaleMagnitude, Scaler, ScaleRange, Standardise
from foldwise_engine.prepare.fold import Fold

_EPS = np.finfo(np.float64).eps


def _sorted_values(fold: Fold, columns: Ints) -> Floats:
    """Each feature's raw training values in rising order, gaps last: (n_columns, n_train)."""
    values = fold.values.T[np.ix_(columns, fold.train)]
    return np.sort(np.where(np.isnan(values), fold.fill[columns, None], values), axis=1)


def _quantile(ordered: Floats, share: float) -> Floats:
    position = share * np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    features = np.arange(len(ordered))
    below, above = (ordered[features, side(position).astype(int)] for side in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)


@kernel
def _find_modes(ordered: Floats, modes: Floats) -> None:
    """The commonest value of each sorted row; of equally common ones, the smallest."""
    for f in range(len(ordered)):
        longest = run = 0
        for t in range(ordered.shape[1]):
            run = run + 1 if t and ordered[f, t] == ordered[f, t - 1] else 1
            if run > longest:
                longest, modes[f] = run, ordered[f, t]


def impute(fold: Fold, step: Impute) -> Fold:
    moments = fold.measured()
    is_empty = moments.counts.sum(axis=0) == 0
    fill = moments.mean()
    if step.strategy in ("median", "most_frequent"):
        has_gaps = moments.counts.sum(axis=0) < len(fold.train)
        gappy = np.flatnonzero(has_gaps | np.isnan(fold.values[fold.test]).any(axis=0))
        ordered, typical = _sorted_values(fold, gappy), np.empty(len(gappy))
        if step.strategy == "median":
            typical = _quantile(ordered, 0.5)
        else:
            _find_modes(ordered, typical)
        fill[gappy] = typical
    constant = step.fill_value if step.strategy == "constant" else 0.0
    fill = np.where(
        is_empty | (step.strategy == "constant"), constant / fold.scale + fold.shift, fill
    )
    fill = np.where(np.isnan(fold.fill), fill, fold.fill)
    class_sizes = np.bincount(fold.labels[fold.train], minlength=fold.n_classes)
    columns = fold.columns if step.keep_empty else fold.columns[~is_empty[fold.columns]]
    return replace(fold, columns=columns, fill=fill, moments=moments.filled(class_sizes, fill))


def drop_constant(fold: Fold) -> Fold:
    moments = fold.measured()
    varies = moments.low < moments.high
    return replace(fold, columns=fold.columns[varies[fold.columns]], moments=moments)


def rescale(fold: Fold, step: Scaler) -> Fold:
    moments, shift, scale = fold.measured(), fold.shift, fold.scale
    has_values = moments.low <= moments.high
    low, high = (np.where(has_values, end, shift) for end in (moments.low, moments.high))

    def divided_by(spread: Floats, negligible: Floats | float = 10 * _EPS) -> Floats:
        return scale / np.where(spread * scale > negligible, spread * scale, 1.0)

    if isinstance(step, Standardise):
        mean = np.where(has_values, moments.mean(), shift)
        if step.scale:
            round_off = len(fold.train) * _EPS * np.abs(mean - shift) * scale
            scale = divided_by(np.sqrt(moments.variance()), round_off)
        shift = mean if step.centre else shift
    elif isinstance(step, ScaleRange):
        scale = divided_by(high - low) * (step.high - step.low)
        shift = low - step.low / scale
    elif isinstance(step, ScaleMagnitude):
        scale = divided_by(np.maximum(np.abs(low - shift), np.abs(high - shift)))
    else:
        ordered = _sorted_values(fold, np.arange(len(scale)))
        lower, upper = (_quantile(ordered, share) for share in step.quantiles)
        scale = divided_by(upper - lower) if step.scale else scale
        shift = np.where(has_values, _quantile(ordered, 0.5), shift) if step.centre else shift
    return replace(fold, shift=shift, scale=scale, moments=moments)
