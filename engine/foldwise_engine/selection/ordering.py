"""Each feature's training rows in ascending order, from one sort that serves every fold."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel, subroutine
from foldwise_engine.results import FitError

Codes = NDArray[np.uint32]  # Unsigned, since Numba tests every signed index for wrapping round.

_BLOCK_CELLS = 1 << 17  # Sorted at a time, within the processor's cache.


class Ordering(NamedTuple):
    """A place is an index into the fold's training rows, among which a row may repeat.

    Values are raw: a shift or a positive scale changes no order, and so no bin.
    """

    rows: Codes  # (n_raw_features, n_rows) By ascending value, with gaps last.
    values: Floats  # Likewise, with infinity for gaps.
    columns: Ints  # (n_features,), like the next two.
    fill: Floats
    is_nominal: Flags
    first_place: Ints  # (n_rows,) -1 for a row that does not train.
    next_place: Ints  # (n_places,) Of the same row, or -1. Empty if no row repeats.
    # Where `line_up` leaves a feature.
    places: Codes
    ascending: Floats


def _sort_table(table: Floats) -> tuple[Codes, Floats]:
    rows, values = np.empty(table.T.shape, np.uint32), np.empty(table.T.shape)
    step = max(8, _BLOCK_CELLS // len(table))
    for start in range(0, table.shape[1], step):
        block = values[start : start + step]
        block[...] = table[:, start : start + step].T
        if np.isinf(block).any():
            raise FitError("The features contain infinity.")
        block[np.isnan(block)] = np.inf  # NaN would switch off NumPy's vectorised sort.
        rows[start : start + step] = block.argsort()
        block.sort()
    return rows, values


@kernel
def _link_places(train: Ints, first_place: Ints, next_place: Ints) -> bool:
    has_repeats = False
    for place in range(len(train)):
        next_place[place] = first_place[train[place]]
        first_place[train[place]] = place
        has_repeats |= next_place[place] >= 0
    return has_repeats


def order_features(fold: Fold) -> Ordering:
    fold.require_dense()
    columns, size = fold.columns, len(fold.train) + 1
    first_place, next_place = np.full(len(fold.values), -1), np.empty(size - 1, np.int64)
    has_repeats = _link_places(np.array(fold.train), first_place, next_place)
    return Ordering(
        *fold.table_memo.get("ordering", partial(_sort_table, fold.values)),
        np.array(columns),
        fold.fill[columns],
        np.zeros(len(columns), np.bool_) if fold.levels is None else fold.levels[columns] > 0,
        first_place,
        next_place if has_repeats else next_place[:0],
        np.empty(size, np.uint32),
        np.empty(size),
    )


@subroutine
def _append(ordering: Ordering, rows: Codes, values: Floats, count: int) -> int:
    places, ascending, next_place = ordering.places, ordering.ascending, ordering.next_place
    for t in range(len(rows)):
        place, at = ordering.first_place[rows[t]], np.uintp(count)
        places[at], ascending[at] = place, values[t]
        count += place >= 0  # A branch here would be mispredicted at every test row.
        while len(next_place) and place >= 0 and next_place[place] >= 0:
            place = next_place[place]
            places[count], ascending[count] = place, values[t]
            count += 1
    return count


@subroutine
def line_up(ordering: Ordering, feature: int) -> int:
    """List the places that have a value of this feature, ascending. Return their number."""
    rows, values = (
        ordering.rows[ordering.columns[feature]],
        ordering.values[ordering.columns[feature]],
    )
    fill, known = ordering.fill[feature], len(rows)
    while known and values[known - 1] == np.inf:
        known -= 1
    below = count = 0
    if known < len(rows) and fill == fill:
        while values[below] < fill:
            below += 1
        start = _append(ordering, rows[:below], values, count)
        count = _append(ordering, rows[known:], values[known:], start)
        for t in range(start, count):
            ordering.ascending[t] = fill
    return _append(ordering, rows[below:known], values[below:], count)
