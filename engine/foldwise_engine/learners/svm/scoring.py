"""Scoring rows with many solutions of one kernel, so that each kernel value is computed once."""

from typing import NamedTuple

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.svm.gram import Kernel, Points, fill_rows
from foldwise_engine.learners.svm.row_cache import CHUNK
from foldwise_engine.simd import add_rows

WINDOW = 512  # Columns summed at a time: for CHUNK rows, they stay in the processor's cache.


class Tile(NamedTuple):
    """Scratch for up to CHUNK support vectors."""

    values: Floats  # A row for each, over all the points' columns.
    indices: Ints  # (3, CHUNK)
    factors: Floats


@subroutine
def _list_support(multipliers: Floats, row: int, end: int, rows: Ints) -> tuple[int, int]:
    """List rows that any solution uses. Return their number, and the row to go on from."""
    count = 0
    while row < end and count < CHUNK:
        is_used = False
        for solution in range(multipliers.shape[0]):
            for against in range(multipliers.shape[1]):
                is_used |= multipliers[solution, against, row] != 0.0
        rows[count] = row
        count, row = count + is_used, row + 1
    return count, row


@subroutine
def add_scores(
    points: Points,
    kernel: Kernel,
    class_starts: Ints,
    multipliers: Floats,
    tile: Tile,
    out: Floats,
    cancel: Ints,
) -> None:
    """Add K beta, for the points' last segment of columns, to the score of every pair of classes.

    Each solution has multipliers (n_classes - 1, n_rows), and scores (n_pairs, n_columns).
    """
    n_classes, segment = multipliers.shape[1] + 1, len(points.starts) - 2
    start, stop = points.starts[segment], points.starts[segment + 1]
    rows, slots, used, factors = tile.indices[0], tile.indices[1], tile.indices[2], tile.factors
    for r in range(CHUNK):
        slots[r] = r
    for own in range(n_classes if start < stop else 0):
        row, end = class_starts[own], class_starts[own + 1]
        while row < end and not is_raised(cancel):
            count, row = _list_support(multipliers, row, end, rows)
            fill_rows(points, kernel, rows, slots, count, segment, tile.values, start)
            for left in range(start, stop, WINDOW):
                right = min(left + WINDOW, stop)
                for against in range(n_classes - 1):
                    first, second = (against, own) if against < own else (own, against + 1)
                    pair = first * (2 * n_classes - first - 3) // 2 + second - 1
                    for solution in range(len(multipliers)):
                        n_used = 0
                        for r in range(count):
                            factor = multipliers[solution, against, rows[r]]
                            used[n_used], factors[n_used] = r, factor
                            n_used += factor != 0.0
                        scores = out[solution, pair]
                        add_rows(
                            tile.values, used, factors, n_used, left, right, scores, left - start
                        )
