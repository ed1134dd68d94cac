"""A k-d tree (Friedman, Bentley and Finkel 1977), searched LANES boxes at a time.

Rows are halved at the median of their widest feature until a leaf is a few panels. Each node then
takes LANES neighbouring boxes as its children, so one vector gives the least key of them all. A
query visits children nearest first, and stops at the first that lies beyond its bound.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, read_only, subroutine
from foldwise_engine.learners.neighbours.distances import TIE, add_gap, pack
from foldwise_engine.learners.neighbours.shortlist import FARTHEST, Shortlists, offer
from foldwise_engine.simd import (
    LANES,
    absolute,
    lane_bits,
    lane_numbers,
    load,
    maximum,
    smallest,
    splat,
    store,
    where,
    whole_vectors,
)
from foldwise_engine.workers import Worker

_LEAF_ROWS = 64  # At most.
_SAMPLE_ROWS = 16  # Enough to tell which of a node's features is widest.


class Tree(NamedTuple):
    """Nodes are numbered from the root, level by level. Padding lies infinitely far away."""

    leaves: Floats  # (n_leaves, n_panels, n_features, LANES)
    order: Ints  # (n_leaves, n_panels, LANES) The row in each lane, ascending in each leaf.
    boxes: Floats  # (n_nodes, 2 * n_features, LANES) Each child's lows, then its highs.
    starts: Ints  # (n_levels,) Each level's first node.
    labels: Ints
    power: float

    def fill(self, queries: Floats, lists: Shortlists, worker: Worker) -> None:
        arrays = {name: read_only(getattr(self, name)) for name in self._fields[:-1]}
        tree = Tree(power=self.power, **arrays)  # A saved tree may be mapped read-only.
        path, pending = (
            np.zeros(len(self.starts), np.int64),
            np.empty((len(self.starts) + 1, LANES)),
        )
        _search(tree, read_only(queries), path, pending, lists, worker.cancel)


def _arrange(padded: Floats, n_halvings: int, n_places: int, worker: Worker) -> Ints:
    """The rows in leaf order. The last row is padding, and fills the places left over."""
    order = np.minimum(np.arange(n_places), len(padded) - 1)
    for halving in range(n_halvings):
        worker.check_cancelled()
        order = order.reshape(2**halving, -1)
        size = order.shape[1]
        sample = padded.take(order[:, :: size // _SAMPLE_ROWS].T, axis=0)
        highest = np.where(sample < np.inf, sample, -FARTHEST).max(axis=0)
        widest = (highest / 2 - sample.min(axis=0) / 2).argmax(axis=1)
        values = padded.take(order * padded.shape[1] + widest[:, None])
        places = np.argpartition(values, size // 2) + np.arange(0, n_places, size)[:, None]
        order = order.take(places)
    return order.ravel()


def grow_tree(rows: Floats, labels: Ints, power: float, worker: Worker) -> Tree:
    n_rows, width = rows.shape
    n_halvings = ((n_rows - 1) // _LEAF_ROWS).bit_length()
    n_leaves = 2**n_halvings
    padded = np.vstack([rows, np.full(width, np.inf)])
    order = _arrange(padded, n_halvings, n_leaves * whole_vectors(-(-n_rows // n_leaves)), worker)
    order = np.sort(order.reshape(n_leaves, -1)).ravel()
    leaves = pack(padded.take(order, axis=0), np.inf).reshape(n_leaves, -1, width, LANES)

    # Highs are negated for now, so that one minimum merges boxes and one infinity pads them.
    highs = np.where(leaves < np.inf, leaves, -np.inf).max(axis=1).max(axis=2)
    levels = [pack(np.hstack([leaves.min(axis=1).min(axis=2), -highs]), np.inf)]
    while len(levels[0]) > 1:
        levels.insert(0, pack(levels[0].min(axis=2), np.inf))
    boxes = np.concatenate(levels)
    boxes[:, width:] *= -1
    starts = np.cumsum([0, *map(len, levels[:-1])])
    return Tree(leaves, order.reshape(n_leaves, -1, LANES), boxes, starts, labels, power)


@subroutine
def _measure_boxes(boxes: Floats, query: Floats, power: float, out: Floats) -> None:
    keys = splat(0.0)
    for f in range(len(query)):
        below, above = load(boxes, (f, 0)) - query[f], query[f] - load(boxes, (len(query) + f, 0))
        keys = add_gap(keys, maximum(maximum(below, above), 0.0), power)
    store(out, 0, keys * (1 / TIE))  # A fractional power is monotonic only to within round-off.


@kernel
def _search(
    tree: Tree, queries: Floats, path: Ints, pending: Floats, lists: Shortlists, cancel: Ints
) -> None:
    """`path` holds the node at each level, and `pending` the keys of its unvisited children."""
    bottom, held, spills = len(path) - 1, pending[-1], lists.spill.shape[1] > 0
    for line in range(len(queries)):
        if is_raised(cancel):
            return
        query, bound, last_row, level = queries[line], FARTHEST, np.inf, 0
        _measure_boxes(tree.boxes[0], query, tree.power, pending[0])
        while level >= 0:
            keys = load(pending, (level, 0))
            nearest = smallest(keys)
            if nearest > bound:
                level -= 1
                continue
            lane = trailing_zeros(lane_bits(nearest >= keys))
            store(pending, (level, 0), where(absolute(lane_numbers() - lane) < 0.5, np.inf, keys))
            child = path[level] * LANES + lane
            if level < bottom:
                level += 1
                path[level] = child
                boxes = tree.boxes[tree.starts[level] + child]
                _measure_boxes(boxes, query, tree.power, pending[level])
                continue
            for panel in range(tree.leaves.shape[1]):
                if nearest == bound and tree.order[child, panel, 0] >= last_row:
                    break  # These rows can only tie, and they come too late to win that.
                keys = splat(0.0)
                for f in range(len(query)):
                    gap = load(tree.leaves, (child, panel, f, 0)) - query[f]
                    keys = add_gap(keys, gap, tree.power)
                store(held, 0, keys)
                near = lane_bits(bound >= keys)
                while near:
                    lane = trailing_zeros(near)
                    near &= near - 1
                    row = tree.order[child, panel, lane]
                    if held[lane] < bound or (held[lane] == bound and row < last_row):
                        bound = offer(lists, line, held[lane], row, tree.labels)
                        last_row = np.inf if spills or bound == FARTHEST else lists.rows[line, -1]
