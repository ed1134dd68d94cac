"""Growing a C4.5 tree (Quinlan 1993), by the rules of WEKA's J48.

A node splits on the feature of highest gain ratio among those of at least average gain. It is a
leaf if it is pure, weighs less than two minimal leaves, or no feature gains anything.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Flags, Floats, Ints, inlined, kernel, subroutine
from foldwise_engine.learners.trees.gain import ENTROPY, Search, Survey, survey, term
from foldwise_engine.learners.trees.growth import (
    FULL,
    SLACK,
    Growth,
    make_leaf,
    open_node,
    plant,
    split,
)
from foldwise_engine.learners.trees.nodes import Trees
from foldwise_engine.learners.trees.ranks import Codes, Ranked

_LEAST_GAP = 1e-5  # No cut falls between closer values.
_LARGEST_MINIMUM = 25.0
_NEAR_AVERAGE = 1e-3


class Contest(NamedTuple):
    """The features that compete for a node."""

    features: Ints
    is_averaged: Flags  # Those with very many levels are not: their gain flatters them.
    gains: Floats  # Minus infinity if it cannot be used.
    ratios: Floats
    sides: Ints  # (n_features, 2): the codes on either side of its best cut.


@inlined
def _is_gap(values: Floats, bins: Codes, j: int) -> bool:
    return values[bins[np.uint64(j)]] + _LEAST_GAP < values[bins[np.uint64(j + 1)]]


@inlined
def _best_cut(
    values: Floats, search: Search, found: Survey, weight: float, minimum: float, sides: Ints
) -> tuple[float, float]:
    """The gain, less the cost of naming the cut; and the sum of w log w over its branches."""
    bins, costs, lefts = search.bins[0], search.costs[0], search.weights
    first, stop = 0, found.n_bins - 1
    while first < stop and lefts[first] <= minimum - SLACK:
        first += 1
    while first < stop and found.weight - lefts[stop - 1] <= minimum - SLACK:
        stop -= 1
    bins, costs, lefts = bins[first:], costs[first:], lefts[first:]
    bar, best, n_cuts = found.cost - SLACK * weight, -1, 0
    for j in range(stop - first):
        n_cuts += _is_gap(values, bins, j)
    naming = np.log2(max(n_cuts, 1))
    for j in range(stop - first if found.least + naming < found.cost else 0):
        if costs[j] < bar and _is_gap(values, bins, j):
            bar, best = costs[j] - SLACK * weight, j
    if best < 0:
        return -np.inf, 0.0
    sides[0], sides[1] = bins[best], bins[best + 1]
    gain = (found.cost - costs[best] - naming) / weight
    left, right = lefts[best], found.weight - lefts[best]
    return gain if gain >= SLACK else -np.inf, left * np.log2(left) + right * np.log2(right)


@subroutine
def _choose(contest: Contest) -> int:
    """The winner's place in the contest, or -1."""
    total, count = 0.0, 0
    for place, gain in enumerate(contest.gains):
        if gain >= 0.0 and contest.is_averaged[place]:
            total, count = total + gain, count + 1
    best, best_ratio = -1, 0.0
    for place, gain in enumerate(contest.gains if count else contest.gains[:0]):
        if gain >= total / count - _NEAR_AVERAGE and contest.ratios[place] > best_ratio + SLACK:
            best, best_ratio = place, contest.ratios[place]
    return best


@subroutine
def _last_code_to_midpoint(values: Floats, sides: Ints) -> int:
    """A threshold is a value from the whole training set, though perhaps not from this node."""
    code, middle = sides[0], 0.5 * values[sides[0]] + 0.5 * values[sides[1]]
    while code + 1 < sides[1] and values[code + 1] < middle + SLACK:
        code += 1
    return code


@kernel
def grow_tree(
    table: Ranked,
    min_leaf: float,
    n_classes: int,
    contest: Contest,
    search: Search,
    growth: Growth,
    trees: Trees,
    cancel: Ints,
) -> int:
    """Grow a tree at node 0, with children after their parents. Return the node count, or FULL."""
    plant(table.labels, table.weights, len(search.n_log_n), growth.entries, growth.spans[0])
    growth.stack[0], height, n_nodes = 0, 1, 1
    while height:
        height -= 1
        at = growth.stack[height]
        node, span = trees.nodes[at], growth.spans[at]
        make_leaf(node)
        n_present = open_node(table.labels, growth, trees, at)
        weight, totals = node.weight, growth.totals[:n_present]
        if n_present < 2 or weight < 2.0 * min_leaf - SLACK or weight - max(totals) < SLACK:
            continue
        entries = growth.entries[span.start : span.stop]
        for place, feature in enumerate(contest.features):
            if is_raised(cancel):
                return FULL
            found = survey(table, feature, entries, totals, ENTROPY, span.is_whole, search, 0)
            if table.is_nominal[feature]:
                n_large, terms = 0, 0.0
                for branch_weight in search.weights[: found.n_bins]:
                    n_large += branch_weight > min_leaf - SLACK
                    terms += term(branch_weight, ENTROPY, search.n_log_n)
                gain = max(found.cost - found.least, 0.0) / weight if n_large >= 2 else -np.inf
            else:
                minimum = 0.1 * found.weight / n_classes
                minimum = min_leaf if minimum <= min_leaf else min(minimum, _LARGEST_MINIMUM)
                values, sides = table.distinct[feature], contest.sides[place]
                gain, terms = _best_cut(values, search, found, weight, minimum, sides)
            contest.gains[place], contest.ratios[place] = gain, 0.0
            if gain > 0.0:
                terms += term(weight - found.weight, ENTROPY, search.n_log_n)
                information = weight * np.log2(weight) - terms
                contest.ratios[place] = gain * weight / information if information > SLACK else 0.0

        place = _choose(contest)
        if place < 0:
            continue
        feature = contest.features[place]
        if not table.is_nominal[feature]:
            values = table.distinct[feature]
            span.cut = _last_code_to_midpoint(values, contest.sides[place])
            node.threshold = values[span.cut] + SLACK
        n_nodes = split(table, growth, trees, at, feature, n_nodes)
        if n_nodes == FULL:
            return FULL
        for child in range(node.child, n_nodes):
            growth.stack[height] = child
            height += 1
    return n_nodes
