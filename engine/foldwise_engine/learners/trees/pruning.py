"""Collapsing a C4.5 tree, then pruning it by pessimistic error, with subtree raising."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.trees.growth import SLACK, Growth, deal, open_node
from foldwise_engine.learners.trees.nodes import Trees
from foldwise_engine.learners.trees.ranks import Ranked

_NO_BETTER = 1e-3  # In training errors.
_ALLOWANCE = 0.1 + SLACK  # A simpler tree may cost this many more estimated errors.


class Pruning(NamedTuple):
    confidence: float
    z: float  # The normal deviate that is exceeded with that probability.
    raises: bool


@subroutine
def _errors(trees: Trees, at: int) -> float:
    return trees.nodes[at].weight * (1.0 - max(trees.shares[at]))


@kernel
def collapse(trees: Trees, errors: Floats) -> None:
    """Make a leaf of each subtree that fits the training rows no better than a leaf."""
    for at in range(len(trees.nodes) - 1, -1, -1):
        node, as_leaf = trees.nodes[at], _errors(trees, at)
        errors[at] = 0.0 if node.n_branches else as_leaf
        for child in range(node.child, node.child + node.n_branches):
            errors[at] += errors[child]
        if errors[at] >= as_leaf - _NO_BETTER:
            node.n_branches = 0


@subroutine
def _upper_limit(weight: float, errors: float, z: float) -> float:
    """The top of Wilson's interval for a number of errors, with a continuity correction."""
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, spread = (errors + 0.5) / weight, z * z / weight
    margin = np.sqrt(spread * (rate * (1.0 - rate) + spread / 4.0))
    return weight * (rate + spread / 2.0 + margin) / (1.0 + spread)


@subroutine
def _estimate_leaf(trees: Trees, at: int, pruning: Pruning) -> float:
    """The errors expected of a node on new rows, if it were a leaf."""
    weight, errors = trees.nodes[at].weight, _errors(trees, at)
    if weight < SLACK:
        return 0.0
    if errors >= 1.0:
        return _upper_limit(weight, errors, pruning.z)
    with_none = weight * (1.0 - pruning.confidence ** (1.0 / weight))
    return with_none + errors * (_upper_limit(weight, 1.0, pruning.z) - with_none)


@subroutine
def _estimate_raised(
    table: Ranked,
    growth: Growth,
    trees: Trees,
    trial: Trees,
    at: int,
    heaviest: int,
    pruning: Pruning,
    stack: Ints,
) -> float:
    """The errors expected if a child's subtree took all of a node's rows. NaN if out of room."""
    span, raised = growth.spans[at], growth.spans[heaviest]
    raised.start, raised.stop, raised.free = span.start, span.stop, span.free
    stack[0], height, estimate = heaviest, 1, 0.0
    while height:
        height -= 1
        visited = stack[height]
        node = trees.nodes[visited]
        if node.n_branches == 0:
            open_node(table.labels, growth, trial, visited)
            estimate += _estimate_leaf(trial, visited, pruning)
        elif not deal(table, growth, node, visited):
            return np.nan
        for child in range(node.child, node.child + node.n_branches):
            stack[height] = child
            height += 1
    return estimate


@kernel
def prune(
    table: Ranked,
    growth: Growth,
    trees: Trees,
    trial: Trees,
    pruning: Pruning,
    estimates: Floats,
    cancel: Ints,
) -> bool:
    """Prune from the leaves up, given the root's span. Return False if out of room, or cancelled.

    On the stack, a node stands for dealing out its rows, and its complement for judging it once
    its children are pruned. Dealing again after a raise also brings the frequencies up to date.
    """
    stack, height = growth.stack, 1
    stack[0] = 0
    while height:
        if is_raised(cancel):
            return False
        height -= 1
        at = max(stack[height], ~stack[height])
        node = trees.nodes[at]
        if stack[height] == at:
            open_node(table.labels, growth, trees, at)
            estimates[at] = _estimate_leaf(trees, at, pruning)
            if node.n_branches:
                if not deal(table, growth, node, at):
                    return False
                stack[height] = ~at
                for branch in range(node.n_branches):
                    stack[height + 1 + branch] = node.child + branch
                height += 1 + node.n_branches
            continue

        as_leaf, as_tree, as_raised, heaviest, most = estimates[at], 0.0, np.inf, 0, 0.0
        for child in range(node.child, node.child + node.n_branches):
            as_tree += estimates[child]
            if trees.nodes[child].weight > most - SLACK:
                heaviest, most = child, trees.nodes[child].weight
        if pruning.raises:
            rest = stack[height:]
            as_raised = _estimate_raised(table, growth, trees, trial, at, heaviest, pruning, rest)
            if np.isnan(as_raised):
                return False
        if as_leaf < min(as_tree, as_raised) + _ALLOWANCE:
            node.n_branches = 0
        elif as_raised < as_tree + _ALLOWANCE:
            trees.nodes[at] = trees.nodes[heaviest]
            growth.spans[at].cut = growth.spans[heaviest].cut
            stack[height] = at
            height += 1
        else:
            estimates[at] = as_tree
    return True


@kernel
def list_reachable(trees: Trees, order: Ints) -> int:
    """List the nodes still in the tree, level by level, and number children by that list."""
    order[0], count, done = 0, 1, 0
    while done < count:
        node = trees.nodes[order[done]]
        for branch in range(node.n_branches):
            order[count + branch] = node.child + branch
        node.child, count, done = count, count + node.n_branches, done + 1
    return count
