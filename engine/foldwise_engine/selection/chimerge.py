"""ChiMerge (Kerber, AAAI 1992).

Start with an interval for each distinct value. Merge the neighbours whose 2 x K table has the
lowest chi-squared (of equal pairs, the leftmost), until every pair's is above a threshold. The
order of the merges does not depend on the threshold, so one run to the end serves every threshold.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.selection.discretise import Bins
from foldwise_engine.selection.ordering import Codes, Ordering, line_up, order_features
from foldwise_engine.workers import Worker

_ABSENT_CLASS = 0.2  # Two empty cells, each with its expected count of 0 replaced by 0.1.
_GRID = 2.0**30  # Statistics are rounded to this, so that equal ones tie whatever the round-off.


class Boundaries(NamedTuple):
    """Each feature's training places in ascending order, and how firmly neighbours are apart."""

    places: Codes  # (n_features, n_places)
    sizes: Ints  # (n_features,) How many places have a value.
    # (n_features, n_places) The least threshold that puts a place in one interval with the one
    # before: -1 for the first and for equal values, infinite between a nominal feature's levels.
    strengths: Floats


class _Intervals(NamedTuple):
    """A boundary has the number of the interval above it."""

    tallies: Floats  # (n_intervals, n_classes + 1) The total, then each class's count.
    starts: Ints  # (n_intervals,), like the next two.
    below: Ints
    above: Ints
    # A tournament over the boundaries: node i holds the better of nodes 2i and 2i + 1.
    statistics: Floats
    winners: Ints


@subroutine
def _compare(low: Floats, high: Floats) -> float:
    statistic = 0.0
    for label in range(1, len(low)):
        both, excess = low[label] + high[label], low[label] * high[0] - high[label] * low[0]
        statistic += excess * excess / (both * low[0] * high[0]) if both else _ABSENT_CLASS
    return np.rint(statistic * _GRID) / _GRID


@subroutine
def _play(intervals: _Intervals, node: int) -> None:
    statistics, winners = intervals.statistics, intervals.winners
    child = 2 * node + (statistics[2 * node + 1] < statistics[2 * node])
    statistics[node], winners[node] = statistics[child], winners[child]


@subroutine
def _enter(intervals: _Intervals, leaf: int, statistic: float) -> None:
    intervals.statistics[leaf] = statistic
    while leaf > 1:
        leaf >>= 1
        _play(intervals, leaf)


@subroutine
def _merge_all(intervals: _Intervals, count: int, strengths: Floats) -> None:
    tallies, starts, below, above, statistics, winners = intervals
    leaves = 1
    while leaves < count:
        leaves *= 2
    for b in range(leaves):
        is_real = 0 < b < count
        statistics[leaves + b] = _compare(tallies[b - 1], tallies[b]) if is_real else np.inf
        winners[leaves + b] = b
    for b in range(count):
        below[b], above[b] = b - 1, b + 1
    for node in range(leaves - 1, 0, -1):
        _play(intervals, node)
    threshold = 0.0
    for _ in range(count - 1):
        b, threshold = winners[1], max(threshold, statistics[1])
        strengths[starts[b]] = threshold
        low, high = below[b], above[b]
        for label in range(tallies.shape[1]):
            tallies[low, label] += tallies[b, label]
        above[low] = high
        _enter(intervals, leaves + b, np.inf)
        if low > 0:
            _enter(intervals, leaves + low, _compare(tallies[below[low]], tallies[low]))
        if high < count:
            below[high] = low
            _enter(intervals, leaves + high, _compare(tallies[low], tallies[high]))


@kernel
def _merge_features(
    ordering: Ordering, labels: Codes, intervals: _Intervals, cancel: Ints, out: Boundaries
) -> None:
    places, values, tallies = ordering.places, ordering.ascending, intervals.tallies
    for feature in range(len(out.sizes)):
        if is_raised(cancel):
            return
        out.sizes[feature], count = line_up(ordering, feature), 0
        for t in range(out.sizes[feature]):
            is_new = t > 0 and values[t - 1] < values[t]
            out.places[feature, t] = places[t]
            out.strengths[feature, t] = np.inf if is_new else -1.0
            if is_new or t == 0:
                for label in range(tallies.shape[1]):
                    tallies[count, label] = 0.0
                intervals.starts[count] = t
                count += 1
            tallies[count - 1, 0] += 1.0
            tallies[count - 1, labels[places[t]]] += 1.0
        if not ordering.is_nominal[feature]:
            _merge_all(intervals, count, out.strengths[feature])


def merge_intervals(fold: Fold, bins: Bins, worker: Worker) -> Boundaries:
    """Run ChiMerge on every feature of a fold, against the labels of its blank bins."""
    width, size = shape = bins.codes.shape
    out = Boundaries(np.zeros(shape, np.uint32), np.zeros(width, np.int64), np.full(shape, -1.0))
    tallies, links = np.empty((size, bins.n_classes + 1)), np.empty((3, size), np.int64)
    tournament = np.empty(4 * size), np.empty(4 * size, np.int64)
    intervals = _Intervals(tallies, links[0], links[1], links[2], *tournament)
    _merge_features(order_features(fold), bins.labels, intervals, worker.cancel, out)
    worker.check_cancelled()
    return out
