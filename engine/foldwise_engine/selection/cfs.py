"""Correlation-based feature selection (Hall and Smith, FLAIRS 1999), with WEKA's search.

A subset S has the merit  sum SU(f, class) / sqrt(|S| + 2 sum over pairs SU(f, g)),  where SU is
symmetrical uncertainty. Best-first search extends the best subset in a short queue by each feature,
and stops after `patience` extensions in a row bring no better subset. A feature's correlations with
the rest are computed when it first enters an extended subset, so memory grows with the subset.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.cancel import is_raised
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel, subroutine
from foldwise_engine.plan import Selection
from foldwise_engine.selection.contingency import Table, entropies, new_table, tabulate
from foldwise_engine.selection.discretise import Bins, discretise
from foldwise_engine.selection.forced import locate_forced
from foldwise_engine.selection.ordering import Codes
from foldwise_engine.workers import Worker

_NEGLIGIBLE = 1e-6
_IMPROVEMENT = 1e-5
_FIRST_CAPACITY = 256

# A subset is an earlier node's, plus one feature. Node 0 is the empty set.
_NODE = np.dtype([("merit", np.float64), ("parent", np.int64), ("feature", np.int64)])


class _Correlations(NamedTuple):
    """Values are rounded to single precision, as in WEKA. That also makes their sums exact."""

    bins: Bins
    table: Table
    relevance: Floats  # (n_features,) With the class.
    rows: NDArray[np.float32]  # (capacity, n_features) With other features.
    row_of: Ints  # (n_features + 1,) -1 until computed. The last entry counts the rows in use.
    cancel: Ints


@subroutine
def _uncertainty(x: Codes, a: int, y: Codes, b: int, table: Table) -> float:
    if a < 2 or b < 2:
        return 0.0
    tabulate(x, a, y, b, table)
    shared, summed = entropies(table, a, b)
    value = 2.0 * shared / summed
    return np.float64(np.float32(value)) if value >= _NEGLIGIBLE else 0.0


@subroutine
def _correlate(known: _Correlations, feature: int) -> int:
    """The row that holds a feature's correlations. WEKA counts one that is negligible as 1."""
    codes, counts, row_of = known.bins.codes, known.bins.counts, known.row_of
    if row_of[feature] < 0:
        row = known.rows[row_of[-1]]
        for other in range(len(row)):
            if row_of[other] >= 0:
                row[other] = known.rows[row_of[other], feature]
            elif counts[other] < 2 or is_raised(known.cancel):
                row[other] = 1.0
            else:
                x, y = codes[feature], codes[other]
                row[other] = _uncertainty(x, counts[feature], y, counts[other], known.table) or 1.0
        row_of[feature] = row_of[-1]
        row_of[-1] += 1
    return row_of[feature]


@subroutine
def _open(
    known: _Correlations, nodes: np.ndarray, node: int, is_in: Flags, overlap: Floats
) -> tuple[float, float]:
    """Mark a node's features, and sum their correlations with each other feature.

    Return the merit's numerator, and the square of its denominator.
    """
    for feature in range(len(is_in)):
        is_in[feature], overlap[feature] = False, 0.0
    relevance = redundancy = 0.0
    while node:
        feature, node = nodes[node]["feature"], nodes[node]["parent"]
        is_in[feature] = True
        relevance += known.relevance[feature]
        redundancy += 1.0 + 2.0 * overlap[feature]
        row = known.rows[_correlate(known, feature)]
        for other in range(len(row)):
            overlap[other] += row[other]
    return relevance, redundancy


@subroutine
def _set(node: np.void, merit: float, parent: int, feature: int) -> None:
    node["merit"], node["parent"], node["feature"] = merit, parent, feature


@kernel
def _search(
    known: _Correlations,
    nodes: np.ndarray,
    node: int,
    queue: np.ndarray,
    is_in: Flags,
    overlap: Floats,
) -> bool:
    """Search from a node, and mark the best subset. Return False if the nodes ran out first."""
    bins = known.bins
    for feature, count in enumerate(bins.counts):
        known.relevance[feature] = _uncertainty(
            bins.codes[feature], count, bins.labels, bins.n_classes, known.table
        )
    relevance, redundancy = _open(known, nodes, node, is_in, overlap)
    best = nodes[-1]
    merit = relevance / math.sqrt(max(redundancy, 1.0))
    _set(best, merit, nodes[node]["parent"], nodes[node]["feature"])
    length = stale = 0
    while not is_raised(known.cancel):
        stale += 1
        for feature in range(len(is_in)):
            if is_in[feature]:
                continue
            merit = relevance + known.relevance[feature]
            merit /= math.sqrt(redundancy + 1.0 + 2.0 * overlap[feature])
            if merit - best["merit"] > _IMPROVEMENT:
                _set(best, merit, node, feature)
                stale = 0
            if length < len(queue) or merit > queue[-1]["merit"]:
                length = min(length + 1, len(queue))
                at = length - 1
                while at and queue[at - 1]["merit"] < merit:
                    queue[at] = queue[at - 1]
                    at -= 1
                _set(queue[at], merit, node, feature)
        if stale >= len(queue) or length == 0:
            break
        node, length = node + 1, length - 1
        if node == len(nodes) - 1:
            return False
        nodes[node] = queue[0]
        for at in range(length):
            queue[at] = queue[at + 1]
        relevance, redundancy = _open(known, nodes, node, is_in, overlap)
    _open(known, nodes, len(nodes) - 1 if best["feature"] >= 0 else 0, is_in, overlap)
    return True


@kernel
def _add_locally_predictive(known: _Correlations, order: Ints, is_in: Flags, members: Ints) -> None:
    """Add each feature in turn unless a member says more about it than it does about the class."""
    codes, counts, size = known.bins.codes, known.bins.counts, 0
    for feature in range(len(is_in)):
        members[size] = feature
        size += is_in[feature]
    for feature in order:
        if is_in[feature] or is_raised(known.cancel):
            continue
        for member in members[:size]:
            if known.row_of[member] >= 0:
                overlap = known.rows[known.row_of[member], feature]
            else:
                x, y = codes[feature], codes[member]
                overlap = _uncertainty(x, counts[feature], y, counts[member], known.table) or 1.0
            if overlap > known.relevance[feature]:
                break
        else:
            is_in[feature], members[size] = True, feature
            size += 1


class Subset(NamedTuple):
    support: Flags  # (n_features,), like the next.
    relevance: Floats  # Symmetrical uncertainty with the class.
    merit: float  # Of the subset that the search found, before the locally predictive step.


@dataclass(frozen=True)
class BestSubset(Selection):
    """Keep the features that CFS chooses, in table order. The search starts from forced ones."""

    locally_predictive: bool = True
    patience: int = 5  # Also the length of the queue.
    forced: tuple[int, ...] = ()

    def choose(self, fold: Fold, worker: Worker) -> Subset:
        bins, forced = discretise(fold), locate_forced(self.forced, fold)
        width, n_bins = len(bins.counts), max(bins.counts.max(initial=1), bins.n_classes)
        # A feature with one bin would count as a copy of every other, and so keep them all out.
        start = [feature for feature in forced.tolist() if bins.counts[feature] > 1]
        table, queue = new_table(n_bins, n_bins, len(fold.train)), np.empty(self.patience, _NODE)
        support, relevance, overlap = np.empty(width, np.bool_), np.empty(width), np.empty(width)
        capacity, is_done = _FIRST_CAPACITY + len(start), False
        while not is_done:
            nodes = np.empty(capacity, _NODE)
            nodes[: len(start) + 1] = [(0.0, at - 1, f) for at, f in enumerate([-1, *start])]
            rows, row_of = (
                np.empty((min(capacity, width), width), np.float32),
                np.full(width + 1, -1),
            )
            row_of[-1] = 0
            known = _Correlations(bins, table, relevance, rows, row_of, worker.cancel)
            is_done = _search(known, nodes, len(start), queue, support, overlap)
            capacity *= 4
        if self.locally_predictive:
            order = np.argsort(-relevance, kind="stable")[: max(1, np.count_nonzero(relevance))]
            _add_locally_predictive(known, order, support, np.empty(width + 1, np.int64))
        worker.check_cancelled()
        support[forced] = True
        return Subset(support, relevance, float(nodes[-1]["merit"]))

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        fold = fold.in_table_order()
        return replace(fold, columns=fold.columns[self.choose(fold, worker).support])
