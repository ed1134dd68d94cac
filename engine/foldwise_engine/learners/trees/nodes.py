"""Trees as flat arrays, and how rows are scored by them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.cancel import is_raised
from foldwise_engine.fold import refuse_infinity
from foldwise_engine.jit import Floats, Ints, inlined, kernel, read_only, subroutine
from foldwise_engine.learners.by_feature import for_each_chunk
from foldwise_engine.workers import Threads, Worker

Records = NDArray[Any]

NODE = np.dtype(
    [
        ("feature", np.uint32),
        ("n_branches", np.int32),  # 0 at a leaf.
        ("child", np.uint32),  # The first of its children, which are consecutive.
        ("size", np.uint32),  # Training rows, whole or in part.
        ("threshold", np.float64),  # A value above it takes the second branch. NaN if nominal.
        ("weight", np.float64),
    ],
    align=True,
)

_CHUNK = 512  # Rows that descend a tree together.
_QUICK_VISITS = 50_000  # Rows times trees: about a millisecond.


class Trees(NamedTuple):
    nodes: Records  # (n_nodes,) of NODE.
    shares: Floats  # (n_nodes, n_classes): class frequencies; its parent's at an empty leaf.
    roots: Ints  # (n_trees,)

    @staticmethod
    def empty(n_nodes: int, n_classes: int, n_trees: int = 1) -> "Trees":
        shares = np.empty((n_nodes, n_classes))
        return Trees(np.empty(n_nodes, NODE), shares, np.zeros(n_trees, np.int64))

    def copy(self) -> "Trees":
        return Trees(self.nodes.copy(), self.shares.copy(), self.roots.copy())

    def apart(self) -> Iterator["Trees"]:
        """Each tree on its own, with its root at node 0."""
        for start, stop in zip(self.roots, [*self.roots[1:], len(self.nodes)], strict=True):
            nodes = self.nodes[start:stop].copy()
            nodes["child"][nodes["n_branches"] > 0] -= np.uint32(start)
            yield Trees(nodes, self.shares[start:stop], np.zeros(1, np.int64))


@inlined
def branch_of(node: Any, value: float) -> int:
    return int(value) if np.isnan(node.threshold) else int(value > node.threshold)


@subroutine
def _mix_branches(
    trees: Trees, start: int, row: Floats, stack: Ints, parts: Floats, out: Floats
) -> None:
    """Score a row that goes down every branch wherever its value is missing."""
    stack[0], parts[0], height = start, 1.0, 1
    while height:
        height -= 1
        at, part = stack[height], parts[height]
        node = trees.nodes[at]
        if node.n_branches == 0:
            for label in range(len(out)):
                out[label] += part * trees.shares[at, label]
        elif np.isnan(row[node.feature]):
            for child in range(node.child, node.child + node.n_branches):
                stack[height] = child
                parts[height] = part * trees.nodes[child].weight / node.weight
                height += trees.nodes[child].weight > 0.0
        else:
            stack[height] = node.child + branch_of(node, row[node.feature])
            height += 1


@kernel
def _add_votes(
    trees: Trees, values: Floats, lists: Ints, parts: Floats, cancel: Ints, out: Floats
) -> None:
    """Rows descend a level at a time, so that one's loads overlap with another's."""
    active, reached, stack = lists[:_CHUNK], lists[_CHUNK : 2 * _CHUNK], lists[2 * _CHUNK :]
    for root in trees.roots:
        for start in range(0, len(values), _CHUNK):
            if is_raised(cancel):
                return
            rows, votes = values[start : start + _CHUNK], out[start : start + _CHUNK]
            for r in range(len(rows)):
                active[r], reached[r] = r, root
            n_active = len(rows) if trees.nodes[root].n_branches else 0
            while n_active:
                kept = 0
                for place in range(n_active):
                    row = np.uint64(active[place])
                    node = trees.nodes[np.uint64(reached[row])]
                    value = rows[row, node.feature]
                    if not np.isnan(value):
                        child = np.uint64(node.child + branch_of(node, value))
                        reached[row], active[np.uint64(kept)] = child, row
                        kept += trees.nodes[child].n_branches > 0
                n_active = kept
            for r in range(len(rows)):
                at = np.uint64(reached[r])
                if trees.nodes[at].n_branches:
                    _mix_branches(trees, reached[r], rows[r], stack, parts, votes[r])
                else:
                    for label in range(votes.shape[1]):
                        votes[r, label] += trees.shares[at, label]


def add_votes(trees: Trees, values: Floats, cancel: Ints, out: Floats) -> None:
    """Add each tree's class frequencies for (n_rows, n_features) values to `out`, in turn."""
    height = len(trees.nodes) + 1
    lists, parts = np.empty(2 * _CHUNK + height, np.int64), np.empty(height)
    fixed = Trees(*map(read_only, trees))  # A model that was loaded from disk may be read-only.
    _add_votes(fixed, read_only(values), lists, parts, cancel, out)


def predict(lots: Sequence[Trees], values: Floats, threads: Threads) -> Floats:
    """The mean of the trees' class frequencies: (n_rows, n_classes)."""
    n_rows, n_trees = len(values), sum(len(trees.roots) for trees in lots)
    votes = np.zeros((n_rows, lots[0].shares.shape[1]))

    def vote(rows: slice, worker: Worker) -> None:
        refuse_infinity(values[rows])
        for trees in lots:
            add_votes(trees, values[rows], worker.cancel, votes[rows])

    for_each_chunk(vote, n_rows, threads, is_quick=n_rows * n_trees < _QUICK_VISITS)
    return votes / n_trees
