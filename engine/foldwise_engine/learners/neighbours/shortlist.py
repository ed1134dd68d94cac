"""The nearest rows found so far for each query."""

import sys
from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.neighbours.distances import TIE
from foldwise_engine.simd import LANES, load, store

FARTHEST = sys.float_info.max  # As a bound, it admits all but padding and overflow.


class Shortlists(NamedTuple):
    """A line per query, nearest first. Of equal keys, the earlier row comes first."""

    keys: Floats  # (n_lines, k) Infinite where no row has been found.
    rows: Floats  # (n_lines, k) Row numbers, as floats so that they move in vectors.
    spill: Floats  # (n_lines, n_classes or 0) Counts rows left out that tie with the last one.

    @staticmethod
    def empty(n_lines: int, k: int, n_classes: int) -> "Shortlists":
        shape = n_lines, k
        return Shortlists(np.full(shape, np.inf), np.zeros(shape), np.zeros((n_lines, n_classes)))

    def part(self, start: int, stop: int) -> "Shortlists":
        return Shortlists(self.keys[start:stop], self.rows[start:stop], self.spill[start:stop])


@subroutine
def offer(lists: Shortlists, line: int, key: float, row: int, labels: Ints) -> float:
    """Enter a row whose key is within the line's bound, and return the new bound."""
    keys, rows, spill = lists.keys[line], lists.rows[line], lists.spill[line]
    at = last = len(keys) - 1
    loser_key, loser = key, row
    if key < keys[last] or (key == keys[last] and row < rows[last]):
        loser_key, loser = keys[last], int(rows[last])
        while at >= LANES and keys[at - LANES] > key:
            at -= LANES
            store(keys, at + 1, load(keys, at))
            store(rows, at + 1, load(rows, at))
        while at > 0 and (keys[at - 1] > key or (keys[at - 1] == key and rows[at - 1] > row)):
            keys[at], rows[at] = keys[at - 1], rows[at - 1]
            at -= 1
        keys[at], rows[at] = key, row
    if len(spill) == 0:
        return min(keys[last], FARTHEST)
    bound = min(keys[last] * TIE, FARTHEST)
    if loser_key <= bound:
        spill[labels[loser]] += 1.0
    else:
        for label in range(len(spill)):
            spill[label] = 0.0
    return bound
