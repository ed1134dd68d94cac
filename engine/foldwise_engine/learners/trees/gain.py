"""The split search: what each way of splitting a node on one feature would cost.

A group of rows costs its weight times its impurity, and a split costs the sum over its branches.
The node's rows are tallied into one bin for each value that they take, and the bins are read in
order. That takes time in proportion to the node's size, with no sorting.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, inlined, subroutine
from foldwise_engine.learners.trees.marks import BLOCK, drain, mark
from foldwise_engine.learners.trees.nodes import Records
from foldwise_engine.learners.trees.ranks import Codes, Ranked

# Measures of impurity. Entropy is in bits, and is looked up where every weight is whole.
GINI, ENTROPY, WHOLE_ENTROPY = range(3)

_FEW_BLOCKS = 8  # So few blocks of marks are read without asking which are in use.
_LONGEST_TABLE = 1 << 22
_PAIR_LIMIT = 264  # Not a power of two, at which rows of the table would collide in cache.


@lru_cache(maxsize=4)
def _tabulate(size: int) -> Floats:
    counts = np.arange(float(size))
    return counts * np.log2(np.maximum(counts, 1.0))


@cache
def _tabulate_pairs(measure: int) -> Floats:
    """The cost of a group with whole weights a and b in two classes, at a * _PAIR_LIMIT + b."""
    a, b = np.indices((_PAIR_LIMIT, _PAIR_LIMIT)).reshape(2, -1)
    if measure == GINI:
        return 2.0 * a * b / np.maximum(a + b, 1)
    n_log_n = _tabulate(2 * _PAIR_LIMIT)
    return n_log_n[a + b] - (n_log_n[a] + n_log_n[b])


class Search(NamedTuple):
    """Scratch space. Between searches, the first three are all zero."""

    tallies: Floats  # By code, then slot.
    marks: Ints  # By code.
    block_marks: Ints
    blocks: Codes
    sums: Floats  # (3, n_classes)
    n_log_n: Floats
    pair_costs: Floats
    bins: Codes  # (2, n_bins), like the next: one side can keep the best feature so far.
    costs: Floats  # Of the cut after each bin.
    weights: Floats  # (n_bins,): of each nominal bin, or up to and including each numeric one.

    @staticmethod
    def empty(table: Ranked, n_classes: int, weight: float, measure: int) -> "Search":
        """For nodes of up to this weight."""
        n_blocks = int(table.n_codes.max()) // BLOCK + 1
        n_bins = BLOCK * n_blocks + 8
        return Search(
            np.zeros(n_bins * max(n_classes, 2)),
            np.zeros(n_blocks, np.int64),
            np.zeros(n_blocks // BLOCK + 1, np.int64),
            np.empty(n_blocks + 8, np.uint32),
            np.empty((3, n_classes)),
            _tabulate(1 << int(weight + 1).bit_length() if weight < _LONGEST_TABLE else 1),
            _tabulate_pairs(measure),
            np.empty((2, n_bins), np.uint32),
            np.empty((2, n_bins)),
            np.empty(n_bins),
        )


class Survey(NamedTuple):
    """Of the rows whose value is known."""

    n_bins: int
    weight: float
    cost: float  # Without a split.
    least: float  # With the best one.


@inlined
def _whole(weight: float) -> np.uint32:
    return np.uint32(np.int64(weight))


@inlined
def term(weight: float, measure: int, n_log_n: Floats) -> float:
    """What one class adds to the sum from which a cost is made."""
    if measure == GINI:
        return weight * weight
    if measure == WHOLE_ENTROPY:
        return n_log_n[_whole(weight)]
    return weight * np.log2(weight) if weight > 0.0 else 0.0


@inlined
def _cost(weight: float, terms: float, measure: int, n_log_n: Floats) -> float:
    if measure == GINI:
        return max(weight - terms / weight, 0.0) if weight > 0.0 else 0.0
    return term(weight, measure, n_log_n) - terms


@inlined
def _tally(
    codes: Codes, n_codes: int, entries: Records, k: int, search: Search, bins: Codes
) -> int:
    """Sum weights by code and slot, and list the codes that occur. Return their number."""
    for i in range(len(entries)):
        code = codes[entries[i].row]
        search.tallies[np.uint64(code * k + entries[i].slot)] += entries[i].weight
        mark(search.marks, code)
    n_bins, n_blocks = 0, n_codes // BLOCK + 1
    if n_blocks <= max(_FEW_BLOCKS, len(entries) // 2):
        for block in range(n_blocks):
            n_bins = drain(search.marks, block, bins, n_bins)
        return n_bins
    for i in range(len(entries)):
        mark(search.block_marks, codes[entries[i].row] // BLOCK)
    n_used = 0
    for group in range(n_blocks // BLOCK + 1):
        n_used = drain(search.block_marks, group, search.blocks, n_used)
    for used in range(n_used):
        n_bins = drain(search.marks, search.blocks[used], bins, n_bins)
    return n_bins


@inlined
def _cut_two(search: Search, side: int, n_cuts: int, a: float, b: float, measure: int) -> float:
    """`_cut_many` for two classes of whole weights a and b, which is most nodes of most trees."""
    tallies, table, bins, costs = (
        search.tallies,
        search.n_log_n,
        search.bins[side],
        search.costs[side],
    )
    left_a, left_b, least = 0.0, 0.0, np.inf
    if max(a, b) < _PAIR_LIMIT:
        whole = np.uint64(np.int64(a * _PAIR_LIMIT + b))
        for j in range(n_cuts):
            at_a, at_b = np.uint64(2 * bins[j]), np.uint64(2 * bins[j] + 1)
            left_a, left_b = left_a + tallies[at_a], left_b + tallies[at_b]
            tallies[at_a], tallies[at_b], search.weights[j] = 0.0, 0.0, left_a + left_b
            pair = np.uint64(np.int64(left_a * _PAIR_LIMIT + left_b))
            cost = search.pair_costs[pair] + search.pair_costs[whole - pair]
            costs[j], least = cost, cost if cost < least else least
        return least
    for j in range(n_cuts):
        at_a, at_b = np.uint64(2 * bins[j]), np.uint64(2 * bins[j] + 1)
        left_a, left_b = left_a + tallies[at_a], left_b + tallies[at_b]
        tallies[at_a], tallies[at_b], search.weights[j] = 0.0, 0.0, left_a + left_b
        if measure == GINI:
            left, right = left_a + left_b, (a + b) - (left_a + left_b)
            mixed = left_a * left_b * right + (a - left_a) * (b - left_b) * left
            cost = 2.0 * mixed / (left * right)
        else:
            i, k = np.uint64(np.int64(left_a)), np.uint64(np.int64(left_b))
            m, n = np.uint64(np.int64(a)) - i, np.uint64(np.int64(b)) - k
            cost = (table[i + k] - (table[i] + table[k])) + (table[m + n] - (table[m] + table[n]))
        costs[j], least = cost, cost if cost < least else least
    return least


@subroutine
def _cut_many(search: Search, side: int, n_cuts: int, k: int, weight: float, measure: int) -> float:
    """Cost the cut after each bin, clearing its tallies. Return the least cost."""
    known, lefts, terms, table = search.sums[0], search.sums[1], search.sums[2], search.n_log_n
    for slot in range(k):
        lefts[slot], terms[slot] = 0.0, term(known[slot], measure, table)
    left, least = 0.0, np.inf
    for j in range(n_cuts):
        tallies = search.tallies[search.bins[side, j] * k :]
        left_terms, right_terms = 0.0, 0.0
        for slot in range(k):
            moved, tallies[slot] = tallies[slot], 0.0
            left, lefts[slot] = left + moved, lefts[slot] + moved
            if measure != ENTROPY:
                left_terms += term(lefts[slot], measure, table)
                right_terms += term(known[slot] - lefts[slot], measure, table)
                continue
            if moved > 0.0:  # Logarithms are slow. Entropy needs only the sum of both sides.
                rest = known[slot] - lefts[slot]
                terms[slot] = term(lefts[slot], measure, table) + term(rest, measure, table)
            left_terms += terms[slot]
        cost = _cost(left, left_terms, measure, table)
        cost += _cost(weight - left, right_terms, measure, table)
        search.costs[side, j], search.weights[j], least = cost, left, min(cost, least)
    return least


@inlined
def _branch_by_level(search: Search, side: int, n_bins: int, k: int, measure: int) -> float:
    """The cost of giving each bin a branch, clearing its tallies."""
    cost = 0.0
    for j in range(n_bins):
        tallies, weight, terms = search.tallies[search.bins[side, j] * k :], 0.0, 0.0
        for slot in range(k):
            weight += tallies[slot]
            terms += term(tallies[slot], measure, search.n_log_n)
            tallies[slot] = 0.0
        search.weights[j] = weight
        cost += _cost(weight, terms, measure, search.n_log_n)
    return cost


@inlined
def survey(
    table: Ranked,
    feature: int,
    entries: Records,
    totals: Floats,
    measure: int,
    is_whole: bool,
    search: Search,
    side: int,
) -> Survey:
    """Cost the splits of some rows on a feature, and leave the details on one side of `search`.

    `totals` holds the weight of each class that is present.
    """
    k, missing, bins = len(totals), table.n_codes[feature], search.bins[side]
    measure = WHOLE_ENTROPY if measure == ENTROPY and is_whole else measure
    n_bins = _tally(table.codes[feature], missing, entries, k, search, bins)
    n_bins -= bins[np.uint64(n_bins - 1)] == missing
    known, weight, terms = search.sums[0], 0.0, 0.0
    for slot in range(k):
        unknown = np.uint64(missing * k + slot)
        known[slot], search.tallies[unknown] = totals[slot] - search.tallies[unknown], 0.0
        weight += known[slot]
        terms += term(known[slot], measure, search.n_log_n)
    cost = _cost(weight, terms, measure, search.n_log_n)
    if n_bins == 0:
        return Survey(n_bins, weight, cost, np.inf)
    if table.is_nominal[feature]:
        return Survey(n_bins, weight, cost, _branch_by_level(search, side, n_bins, k, measure))
    if k == 2 and measure == WHOLE_ENTROPY:
        least = _cut_two(search, side, n_bins - 1, known[0], known[1], WHOLE_ENTROPY)
    elif k == 2 and is_whole:
        least = _cut_two(search, side, n_bins - 1, known[0], known[1], GINI)
    else:
        least = _cut_many(search, side, n_bins - 1, k, weight, measure)
    for slot in range(k):
        search.tallies[np.uint64(bins[np.uint64(n_bins - 1)] * k + slot)] = 0.0
    return Survey(n_bins, weight, cost, least)
