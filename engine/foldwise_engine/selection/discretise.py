"""Supervised discretisation by minimum description length (Fayyad and Irani, IJCAI 1993).

A stretch of S sorted rows is cut where the size-weighted class entropy of the two sides is lowest;
of equal cuts, the lowest. The cut stands, and both sides are cut in turn, if its gain G is above
(log2 c + log2(3^k - 2) - k H + k1 H1 + k2 H2) / S, where k counts the classes present, H is their
entropy, and c is the number of possible cuts, as in WEKA's selectors.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel, subroutine
from foldwise_engine.selection.ordering import Codes, Ordering, line_up, order_features

_TIE = 1e-14  # Times the largest term: above the round-off in any two equal entropies.


class Bins(NamedTuple):
    """A fold's features on its training rows, discretised. A nominal feature keeps its levels."""

    codes: Codes  # (n_features, n_places) From 1, or 0 for a gap; unspecified with one bin.
    counts: Ints  # (n_features,) Of bins, none of them empty.
    labels: Codes  # (n_places,) From 1, over the classes that are present.
    n_classes: int

    @staticmethod
    def blank(fold: Fold) -> "Bins":
        labels, width = fold.labels[fold.train], len(fold.columns)
        numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.uint32)
        codes, counts = np.zeros((width, len(labels)), np.uint32), np.ones(width, np.int64)
        return Bins(codes, counts, numbers[labels], int(numbers[-1]))


@lru_cache(maxsize=8)
def list_n_log_n(largest: int) -> Floats:
    counts = np.arange(largest + 1, dtype=np.float64)
    return counts * np.log2(np.maximum(counts, 1))


class _Edges(NamedTuple):
    """The two ends of a sorted feature, and the places between where a cut could be best."""

    below: Codes  # (n_edges, n_classes + 1) The rows below an edge: all, then each class's.
    n_cuts: Codes  # (n_edges,) The possible cuts up to and including it.
    is_cut: Flags  # (n_edges,)
    # Over the sorted rows.
    labels: Codes
    is_last: Flags  # Of those with its value.


@subroutine
def _list_edges(values: Floats, is_nominal: bool, edges: _Edges) -> int:
    """Return the number of the last edge. `below` must hold zeros.

    Entropy is concave along a run of one class, so the best cut is never within one.
    """
    below, n_cuts, _, labels, is_last = edges
    size = len(values)
    for t in range(size - 1):
        is_last[t] = values[t] < values[t + 1]
    is_last[size - 1], labels[size] = True, 0
    edge, count, is_first = 1, 0, True
    for t in range(size):
        at, ends_value = np.uintp(edge), is_last[t]
        is_in_run = is_first & is_last[t + 1] & (labels[t] == labels[t + 1]) & (not is_nominal)
        count += ends_value
        below[at, 0], n_cuts[at] = t + 1, count
        below[at, labels[t]] += 1
        edge += ends_value & (not is_in_run)
        is_first = ends_value
    for label in range(1, below.shape[1]):
        count = 0
        for each in range(edge):
            count += below[each, label]
            below[each, label] = count
    return edge - 1


@subroutine
def _information(below: Codes, low: int, high: int, n_log_n: Floats) -> float:
    """The number of rows between two edges, times their class entropy."""
    a, b = np.uintp(low), np.uintp(high)
    information = n_log_n[below[b, 0] - below[a, 0]]
    for label in range(below.shape[1] - 1):
        information -= n_log_n[below[b, label + 1] - below[a, label + 1]]
    return information


@subroutine
def _describe(below: Codes, low: int, high: int, n_log_n: Floats) -> tuple[int, float]:
    """k and k H for the rows between two edges."""
    k = 0
    for label in range(1, below.shape[1]):
        k += below[high, label] > below[low, label]
    return k, k * _information(below, low, high, n_log_n) / (below[high, 0] - below[low, 0])


@subroutine
def _find_cut(edges: _Edges, start: int, stop: int, n_log_n: Floats) -> int:
    """The edge at which the stretch between two others is cut, or 0."""
    below = edges.below
    low, high, inner = below[start], below[stop], below[start + 1 : stop]
    whole, tie = _information(below, start, stop, n_log_n), _TIE * n_log_n[high[0] - low[0]]
    cut, bar = 0, whole - tie
    for at in range(len(inner)):
        if len(low) == 3:  # Two classes are the usual case, and worth writing out.
            n, a, b = inner[at, 0], inner[at, 1], inner[at, 2]
            left = n_log_n[n - low[0]] - n_log_n[a - low[1]] - n_log_n[b - low[2]]
            left += n_log_n[high[0] - n] - n_log_n[high[1] - a] - n_log_n[high[2] - b]
        else:
            left = _information(below, start, start + 1 + at, n_log_n)
            left += _information(below, start + 1 + at, stop, n_log_n)
        if left < bar:
            cut, bar = start + 1 + at, left - tie
    if cut == 0:
        return 0
    k, before = _describe(below, start, stop, n_log_n)
    after = _describe(below, start, cut, n_log_n)[1] + _describe(below, cut, stop, n_log_n)[1]
    n_cuts = edges.n_cuts[stop] - edges.n_cuts[start] - 1.0
    return cut if whole - bar > math.log2(n_cuts * (3.0**k - 2.0)) - before + after else 0


@kernel
def _cut_features(ordering: Ordering, n_log_n: Floats, edges: _Edges, bins: Bins) -> None:
    places, below, is_cut = ordering.places, edges.below, edges.is_cut
    for feature in range(len(bins.counts)):
        size, is_nominal = line_up(ordering, feature), ordering.is_nominal[feature]
        if size == 0:
            continue
        for t in range(size):
            edges.labels[t] = bins.labels[places[t]]
        last = _list_edges(ordering.ascending[:size], is_nominal, edges)
        for edge in range(last):
            is_cut[edge] = is_nominal
        is_cut[last] = True
        # The marks stand in for recursion: a stretch runs from `start` to the next of them.
        codes, start, stop, count = bins.codes[feature], 0, 1 if is_nominal else last, 0
        while start < last:
            while not is_cut[stop]:
                stop += 1
            cut = _find_cut(edges, start, stop, n_log_n)
            if cut:
                is_cut[cut], stop = True, cut
                continue
            count += 1
            if stop - start < last:
                for t in range(below[start, 0], below[stop, 0]):
                    codes[places[t]] = count
            start, stop = stop, stop + 1
        bins.counts[feature] = count
        for cell in range((last + 1) * below.shape[1]):
            below.flat[cell] = 0


def _discretise(fold: Fold) -> Bins:
    bins, size = Bins.blank(fold), len(fold.train)
    counts, flags = np.zeros((2, size + 1), np.uint32), np.zeros((2, size + 1), np.bool_)
    below = np.zeros((size + 1, bins.n_classes + 1), np.uint32)
    edges = _Edges(below, counts[0], flags[0], counts[1], flags[1])
    _cut_features(order_features(fold), list_n_log_n(size), edges, bins)
    return bins


def discretise(fold: Fold) -> Bins:
    """The fold's bins, found once for all who ask."""
    return fold.memo.get("bins", partial(_discretise, fold))


def find_cuts(fold: Fold, bins: Bins) -> list[Floats | None]:
    """Each feature's cuts, midway between its bins, or None if it is nominal."""
    cuts: list[Floats | None] = [np.empty(0)] * len(bins.counts)
    training = fold.take(fold.train, allow_missing=True)
    for feature in np.flatnonzero(bins.counts > 1):
        codes, values = bins.codes[feature], training[:, feature]
        ascending = np.sort(values)
        ends = np.cumsum(np.bincount(codes)[1:-1])
        cuts[feature] = 0.5 * (ascending[ends - 1] + ascending[ends])
    for feature in np.flatnonzero([] if fold.levels is None else fold.levels[fold.columns]):
        cuts[feature] = None
    return cuts
