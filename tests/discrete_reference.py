"""Slow, obvious versions of discretisation, CFS, ChiMerge and Chi2, for complete numeric data."""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache
from itertools import chain, combinations, count

import numpy as np
from scipy import stats


def entropy(*columns):
    shares = np.array(list(Counter(zip(*columns, strict=True)).values())) / len(columns[0])
    return -(shares * np.log2(shares)).sum()


def mdl_cuts(x, y):
    distinct = np.unique(x)
    cuts = (distinct[1:] + distinct[:-1]) / 2
    if not len(cuts):
        return []
    left = [sum(side.mean() * entropy(y[side]) for side in (x <= c, x > c)) for c in cuts]
    cut = cuts[np.argmin(np.round(left, 11))]
    low, high = x <= cut, x > cut
    whole, *sides = (len(set(part)) * entropy(part) for part in (y, y[low], y[high]))
    delta = np.log2(3 ** len(set(y)) - 2) - whole + sum(sides)
    gain = entropy(y) - min(left)
    if gain <= max(1e-12, (np.log2(len(cuts)) + delta) / len(y)):
        return []
    return [*mdl_cuts(x[low], y[low]), cut, *mdl_cuts(x[high], y[high])]


def mdl_codes(X, y):
    return [np.searchsorted(mdl_cuts(x, y), x) for x in X.T]


def cfs(X, y, start=(), locally_predictive=True, patience=5):
    codes = [*mdl_codes(X, y), y]

    @cache
    def su(f, g):
        summed = entropy(codes[f]) + entropy(codes[g])
        value = 2 * (1 - entropy(codes[f], codes[g]) / summed) if summed else 0.0
        return float(np.float32(value)) if value >= 1e-6 else float(g >= 0)

    def merit(subset):
        overlap = sum(su(*pair) for pair in combinations(sorted(subset), 2))
        return sum(su(f, -1) for f in subset) / np.sqrt(max(len(subset) + 2 * overlap, 1))

    best, queue, stale = tuple(start), [tuple(start)], 0
    while queue and stale < patience:
        head, stale = queue.pop(0), stale + 1
        for subset in ((*head, f) for f in range(X.shape[1]) if f not in head):
            queue = sorted([*queue, subset], key=merit, reverse=True)[:patience]
            if merit(subset) - merit(best) > 1e-5:
                best, stale = subset, 0
    chosen = set(best)
    for f in sorted(range(X.shape[1] * locally_predictive), key=lambda f: -su(f, -1)):
        if all(su(*sorted((f, g))) <= su(f, -1) for g in chosen):
            chosen.add(f)
    return sorted(chosen), merit(best)


def _pair_statistic(*rows):
    total, statistic = sum(map(sum, rows)), Fraction(0)
    for row in rows:
        for cell, *column in zip(row, *rows, strict=True):
            expected = Fraction(sum(row) * sum(column), total) or Fraction(1, 10)
            statistic += (cell - expected) ** 2 / expected
    return statistic


def chimerge(x, y, alpha, cuts=None):
    """Merge on from some cuts, or from the start; an alpha of None merges nothing."""
    distinct, n_classes = np.unique(x), y.max() + 1
    cuts = list((distinct[1:] + distinct[:-1]) / 2 if cuts is None else cuts)
    threshold = -1 if alpha is None else stats.chi2.isf(alpha, n_classes - 1)
    while cuts:
        table = np.zeros((len(cuts) + 1, n_classes), int)
        np.add.at(table, (np.searchsorted(cuts, x), y), 1)
        statistics = list(map(_pair_statistic, table[:-1].tolist(), table[1:].tolist()))
        if min(statistics) > threshold:
            break
        del cuts[statistics.index(min(statistics))]
    return cuts


def inconsistency(X, y, cuts):
    groups = defaultdict(Counter)
    for label, *key in zip(y, *map(np.searchsorted, cuts, X.T), strict=True):
        groups[tuple(key)][label] += 1
    return sum(group.total() - max(group.values()) for group in groups.values()) / len(y)


def chi2(X, y, limit):
    cuts, active, is_together = [chimerge(x, y, None) for x in X.T], range(X.shape[1]), True
    for alpha in chain([0.5, 0.1, 0.05, 0.01, 0.005], (10.0**-power for power in count(3))):
        if is_together:
            trial = [chimerge(x, y, alpha, own) for x, own in zip(X.T, cuts, strict=True)]
            is_together = inconsistency(X, y, trial) <= limit
            cuts = trial if is_together else cuts
        for f in () if is_together else active:
            trial = [*cuts[:f], chimerge(X[:, f], y, alpha, cuts[f]), *cuts[f + 1 :]]
            if inconsistency(X, y, trial) <= limit:
                cuts = trial
            else:
                active = [other for other in active if other != f]
        if not any(cuts[f] for f in active):
            return cuts
