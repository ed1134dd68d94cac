"""Growing the trees of a random forest (Breiman 2001).

A node draws features without replacement: `n_features` of them, and then more until one can be
used. It splits on the one of highest gain, and is a leaf if it is pure or none can be used.
A node's seed derives from its parent's, so a subtree is the same whether or not others are grown.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, inlined, kernel, subroutine
from foldwise_engine.learners.trees.gain import Search, Survey, survey
from foldwise_engine.learners.trees.growth import (
    FULL,
    SLACK,
    Growth,
    make_leaf,
    open_node,
    plant,
    split,
)
from foldwise_engine.learners.trees.nodes import Records, Trees, branch_of
from foldwise_engine.learners.trees.ranks import Ranked
from foldwise_engine.learners.trees.sampling import (
    Sampling,
    balance,
    below,
    derive,
    draw_rows,
    seed_of_tree,
)

_ROUND_OFF = 1e-11  # Of a node's weight. Gains that are closer are equal.


class Rules(NamedTuple):
    measure: int
    n_features: int
    max_depth: int
    min_rows_to_split: int
    min_rows_in_leaf: int
    min_share_in_leaf: float  # Of the root's weight, like the next.
    min_gain: float
    follows_weka: bool


class Draws(NamedTuple):
    features: Ints  # Those that may be drawn. Ties go to the earliest.
    deck: Ints  # Places in `features`, in order between nodes.
    swaps: Ints
    row_weights: Floats
    row_counts: Ints  # By code; all zero between nodes.
    test: Floats  # (n_test, n_features), with no gaps. If it has rows, only their paths are grown.
    visitors: Ints  # Rows of `test`, arranged by node.


@subroutine
def _keep_leaves_large(
    table: Ranked,
    feature: int,
    entries: Records,
    found: Survey,
    min_rows: int,
    min_weight: float,
    counts: Ints,
    search: Search,
    side: int,
) -> float:
    """Rule out splits that leave fewer than two large branches. Return the least cost left."""
    codes, missing, costs = table.codes[feature], table.n_codes[feature], search.costs[side]
    for i in range(len(entries)):
        counts[codes[entries[i].row]] += 1
    n_right, counts[missing] = len(entries) - counts[missing], 0
    n_left, n_large, least = 0, 0, np.inf
    for j in range(found.n_bins):
        code, weight = search.bins[side, j], search.weights[j]
        size, counts[code] = counts[code], 0
        n_large += size >= min_rows and weight >= min_weight
        n_left, n_right = n_left + size, n_right - size
        if min(n_left, n_right) < min_rows or min(weight, found.weight - weight) < min_weight:
            costs[j] = np.inf
        least = min(least, costs[j])
    if table.is_nominal[feature]:
        return found.least if n_large >= 2 else np.inf
    return least


@inlined
def _choose(
    table: Ranked,
    rules: Rules,
    draws: Draws,
    search: Search,
    span: Any,
    entries: Records,
    totals: Floats,
    weight: float,
    min_weight: float,
    cancel: Ints,
) -> tuple[int, float, int, float]:
    """The best feature drawn or -1; its gain; the side of `search` that has it; and its cost."""
    deck, noise = draws.deck, _ROUND_OFF * weight
    best, best_gain, best_cost, side, is_perfect, n_drawn = -1, -np.inf, 0.0, 0, False, 0
    while n_drawn < len(deck) and (n_drawn < rules.n_features or best < 0):
        swap = n_drawn + below(derive(span.seed, -3 - n_drawn), len(deck) - n_drawn)
        place, deck[swap], draws.swaps[n_drawn] = deck[swap], deck[n_drawn], swap
        n_drawn += 1
        wins_tie = rules.follows_weka and place < best
        if (is_perfect and not wins_tie) or is_raised(cancel):
            continue
        feature = draws.features[place]
        found = survey(table, feature, entries, totals, rules.measure, span.is_whole, search, side)
        cost = found.least
        if rules.min_rows_in_leaf > 1 or min_weight > 0.0:
            cost = _keep_leaves_large(
                table,
                feature,
                entries,
                found,
                rules.min_rows_in_leaf,
                min_weight,
                draws.row_counts,
                search,
                side,
            )
        gain = found.cost - cost
        is_usable = found.n_bins > 1 and gain > (noise if rules.follows_weka else -np.inf)
        if is_usable and gain > best_gain + (-noise if wins_tie else noise):
            best, best_gain, best_cost, side = place, gain, cost, 1 - side
            is_perfect = cost <= noise and not table.has_gaps[feature]
    for drawn in range(n_drawn):
        deck[draws.swaps[drawn]] = draws.swaps[drawn]
    return (draws.features[best] if best >= 0 else -1), best_gain, 1 - side, best_cost


@inlined
def _set_cut(
    values: Floats, search: Search, side: int, cost: float, rules: Rules, node: Any, span: Any
) -> None:
    """Cut at the first place of this cost, midway between the values on either side."""
    j = np.uint64(0)
    while search.costs[side, j] > cost + _ROUND_OFF * node.weight:
        j += np.uint64(1)
    span.cut = search.bins[side, j]
    low, high = values[span.cut], values[search.bins[side, j + np.uint64(1)]]
    middle = 0.5 * low + 0.5 * high
    if rules.follows_weka:  # The midpoint itself goes right.
        middle = np.nextafter(middle, -np.inf)
    node.threshold = middle if low <= middle < high else low


@inlined
def _send_visitors(draws: Draws, node: Any, branch: int, start: int, stop: int) -> int:
    """Bring the test rows that take a branch to the front of a range. Return where they end."""
    visitors, count = draws.visitors[start:stop], 0
    for i in range(len(visitors)):
        visitor = visitors[i]
        visitors[i], visitors[np.uint64(count)] = visitors[np.uint64(count)], visitor
        count += branch_of(node, draws.test[np.uint64(visitor), node.feature]) == branch
    return start + count


@inlined
def _grow(
    table: Ranked,
    rules: Rules,
    draws: Draws,
    search: Search,
    growth: Growth,
    trees: Trees,
    root: int,
    cancel: Ints,
) -> int:
    """Grow a tree from its planted root. Return the node count, or FULL."""
    lightest = np.inf
    for i in range(growth.spans[root].stop):
        lightest = min(lightest, growth.entries[i].weight)
    growth.stack[0], height, n_nodes = root, 1, root + 1
    while height:
        height -= 1
        at = growth.stack[height]
        node, span = trees.nodes[at], growth.spans[at]
        make_leaf(node)
        n_present = open_node(table.labels, growth, trees, at)
        if (
            n_present < 2
            or node.size < rules.min_rows_to_split
            or node.weight < (2.0 - SLACK) * lightest  # Only fragments of rows are left.
            or span.depth >= rules.max_depth
        ):
            continue
        total = trees.nodes[root].weight
        feature, gain, side, cost = _choose(
            table,
            rules,
            draws,
            search,
            span,
            growth.entries[span.start : span.stop],
            growth.totals[:n_present],
            node.weight,
            rules.min_share_in_leaf * total,
            cancel,
        )
        if feature < 0 or gain < (rules.min_gain - _ROUND_OFF) * total:
            continue
        if not table.is_nominal[feature]:
            _set_cut(table.distinct[feature], search, side, cost, rules, node, span)
        n_nodes = split(table, growth, trees, at, feature, n_nodes)
        if n_nodes == FULL:
            return FULL
        start = span.first_visitor
        for branch in range(node.n_branches):
            child, stop = growth.spans[node.child + branch], span.last_visitor
            if branch < node.n_branches - 1:
                stop = _send_visitors(draws, node, branch, start, stop)
            child.seed = derive(span.seed, branch)
            child.first_visitor, child.last_visitor = start, stop
            growth.stack[height] = node.child + branch
            height += (stop > start) | (len(draws.test) == 0)
            start = stop
    return n_nodes


@kernel
def grow_trees(
    table: Ranked,
    rules: Rules,
    sampling: Sampling,
    draws: Draws,
    search: Search,
    growth: Growth,
    trees: Trees,
    first: int,
    cancel: Ints,
) -> tuple[int, int]:
    """Grow trees numbered from `first` while there is room. Return the node and tree counts."""
    root, largest = 0, 1
    for count in range(len(trees.roots)):
        if root + largest > len(trees.nodes) or is_raised(cancel):
            return root, count
        span = growth.spans[root]
        draw_rows(sampling, first + count, draws.row_weights)
        if sampling.balances:
            balance(table.labels, growth.totals, draws.row_weights)
        plant(table.labels, draws.row_weights, len(search.n_log_n), growth.entries, span)
        span.seed = seed_of_tree(sampling, first + count)
        span.first_visitor, span.last_visitor = 0, len(draws.test)
        end = _grow(table, rules, draws, search, growth, trees, root, cancel)
        if end == FULL:
            return root, count
        trees.roots[count], largest, root = root, max(largest, end - root), end
    return root, len(trees.roots)
