"""The rows of a growing tree's nodes, and how a split deals them to its children.

A node's rows are a span of `entries`. A split rearranges that span in place, unless some rows lack
its feature. Those go down every branch, so the children are then written above all live spans.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, inlined, subroutine
from foldwise_engine.learners.trees.nodes import Records, Trees
from foldwise_engine.learners.trees.ranks import Ranked

FULL = -1  # What a kernel returns when it needs more nodes or entries, or was cancelled.
SLACK = 1e-6  # WEKA treats closer numbers as equal.

_ENTRY = np.dtype([("row", np.uint32), ("slot", np.uint32), ("weight", np.float64)], align=True)
_SPAN = np.dtype(
    [
        *((name, np.int64) for name in ("start", "stop", "free", "parent", "depth")),
        ("is_whole", np.int64),  # Every weight is a whole number.
        ("cut", np.int64),  # The last code that takes a numeric split's first branch.
        ("seed", np.uint64),
        ("first_visitor", np.int64),
        ("last_visitor", np.int64),
    ],
    align=True,
)


class Growth(NamedTuple):
    entries: Records  # An entry's slot numbers its class among those present at its node.
    spans: Records  # (n_nodes,). Entries from a node's `free` on belong to no live span.
    stack: Ints
    totals: Floats  # (n_classes,): the weight in each slot at the node last opened.
    slots: Ints  # (n_classes,)
    branch_weights: Floats
    branch_ends: Ints

    @staticmethod
    def empty(table: Ranked, n_classes: int, n_nodes: int, room: int) -> "Growth":
        """With entries for `room` copies of the training rows."""
        n_branches = table.n_codes.max(initial=2, where=table.is_nominal) + 1
        return Growth(
            np.empty(room * len(table.labels), _ENTRY),
            np.empty(n_nodes, _SPAN),
            np.empty(2 * n_nodes, np.int64),
            np.empty(n_classes),
            np.empty(n_classes, np.int64),
            np.empty(n_branches),
            np.empty(n_branches, np.int64),
        )


@subroutine
def plant(labels: Ints, weights: Floats, limit: int, entries: Records, span: Any) -> None:
    """Give a root the rows that have weight. Their sum counts as whole only below `limit`."""
    count, total, is_whole = 0, 0.0, True
    for row in range(len(labels)):
        entry, weight = entries[np.uint64(count)], weights[row]
        entry.row, entry.slot, entry.weight = row, labels[row], weight
        count += weight > 0.0
        total += weight
        is_whole &= weight == np.floor(weight)
    span.start, span.stop, span.free, span.depth = 0, count, count, 0
    span.is_whole = is_whole and total < limit


@inlined
def open_node(labels: Ints, growth: Growth, trees: Trees, at: int) -> int:
    """Record a node's weight and class frequencies. Return how many classes are present."""
    span, node, shares, totals = growth.spans[at], trees.nodes[at], trees.shares[at], growth.totals
    entries = growth.entries[span.start : span.stop]
    node.size, node.weight = len(entries), 0.0
    if len(entries) == 0:
        for label in range(len(shares)):
            shares[label] = trees.shares[span.parent, label]
        return 0
    if len(shares) == 2:  # Slots stay equal to labels, and the sums stay in registers.
        first, second = 0.0, 0.0
        for i in range(len(entries)):
            part = entries[i].weight * np.int32(entries[i].slot)
            first, second = first + (entries[i].weight - part), second + part
        totals[0], totals[1], node.weight = first, second, first + second
        shares[0], shares[1] = first / node.weight, second / node.weight
        return (first > 0.0) + (second > 0.0)

    shares[:] = 0.0
    for i in range(len(entries)):
        shares[np.uint64(labels[entries[i].row])] += entries[i].weight
    n_present, weight = 0, 0.0
    for label in range(len(shares)):
        growth.slots[label], totals[np.uint64(n_present)] = n_present, shares[label]
        n_present += shares[label] > 0.0
        weight += shares[label]
    node.weight = weight
    for label in range(len(shares)):
        shares[label] /= weight
    for i in range(len(entries) if n_present > 1 else 0):
        entries[i].slot = growth.slots[np.uint64(labels[entries[i].row])]
    return n_present


@inlined
def make_leaf(node: Any) -> None:
    node.feature, node.n_branches, node.child, node.threshold = 0, 0, 0, 0.0


@inlined
def _place(child: Any, parent: Any, at: int, start: int, stop: int, free: int) -> None:
    child.start, child.stop, child.free, child.parent = start, stop, free, at
    child.depth, child.is_whole = parent.depth + 1, parent.is_whole


@subroutine
def _deal_widely(table: Ranked, growth: Growth, node: Any, at: int) -> bool:
    """A counting sort by branch, in which a row with no value is shared among the branches."""
    span, entries, n_branches = growth.spans[at], growth.entries, np.int64(node.n_branches)
    codes, missing = table.codes[node.feature], table.n_codes[node.feature]
    weights, ends = growth.branch_weights[: n_branches + 1], growth.branch_ends[: n_branches + 1]
    is_nominal = table.is_nominal[node.feature]
    weights[:], ends[:] = 0.0, 0
    for i in range(span.start, span.stop):
        code = np.int64(codes[entries[i].row])
        branch = n_branches if code == missing else code if is_nominal else int(code > span.cut)
        weights[branch] += entries[i].weight
        ends[branch] += 1
    n_missing, known, free = ends[n_branches], 0.0, span.free
    for branch in range(n_branches):
        known += weights[branch]
    for branch in range(n_branches):
        weights[branch] = weights[branch] / known if known > 0.0 else 1.0 / n_branches
        size = ends[branch] + (n_missing if weights[branch] > SLACK else 0)
        ends[branch], free = free, free + size
    if free > len(entries):
        return False

    for i in range(span.start, span.stop):
        code = np.int64(codes[entries[i].row])
        if code != missing:
            branch = code if is_nominal else int(code > span.cut)
            entries[ends[branch]] = entries[i]
            ends[branch] += 1
            continue
        for branch in range(n_branches):
            if weights[branch] > SLACK:
                entries[ends[branch]] = entries[i]
                entries[ends[branch]].weight *= weights[branch]
                ends[branch] += 1
    shift, start = 0, span.free
    if n_missing == 0:
        shift, free = span.free - span.start, span.free
        for i in range(span.start, span.stop):
            entries[i] = entries[i + shift]
    for branch in range(n_branches):
        child = growth.spans[node.child + branch]
        _place(child, span, at, start - shift, ends[branch] - shift, free)
        child.is_whole &= n_missing == 0
        start = ends[branch]
    return True


@inlined
def deal(table: Ranked, growth: Growth, node: Any, at: int) -> bool:
    """Set the spans of a split node's children. Return False if the entries ran out."""
    if table.is_nominal[node.feature] or table.has_gaps[node.feature]:
        return _deal_widely(table, growth, node, at)
    span, codes = growth.spans[at], table.codes[node.feature]
    entries, cut, n_left = growth.entries[span.start : span.stop], span.cut, 0
    for i in range(len(entries)):
        # Swapping every entry is cheaper than a branch that cannot be predicted.
        entry, other = entries[i], entries[np.uint64(n_left)]
        row, slot, weight = entry.row, entry.slot, entry.weight
        entry.row, entry.slot, entry.weight = other.row, other.slot, other.weight
        other.row, other.slot, other.weight = row, slot, weight
        n_left += codes[row] <= cut
    middle = span.start + n_left
    _place(growth.spans[node.child], span, at, span.start, middle, span.free)
    _place(growth.spans[node.child + 1], span, at, middle, span.stop, span.free)
    return True


@inlined
def split(table: Ranked, growth: Growth, trees: Trees, at: int, feature: int, n_nodes: int) -> int:
    """Give children to a node whose cut is set, if it needs one. Return the node count, or FULL."""
    node = trees.nodes[at]
    node.feature, node.child, node.n_branches = feature, n_nodes, 2
    if table.is_nominal[feature]:
        node.n_branches, node.threshold = table.n_codes[feature], np.nan
    n_nodes += node.n_branches
    return n_nodes if n_nodes <= len(trees.nodes) and deal(table, growth, node, at) else FULL
