"""Features as ranks, so that no node of any tree has to sort."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats, Ints, kernel
from foldwise_engine.learners.by_feature import (
    count_levels,
    for_each_block,
    take_features,
    weighed_rows,
)
from foldwise_engine.workers import Threads, Worker

Codes = NDArray[np.uint32]

_SHARED_SORT = 4  # Sorting the whole table pays if a fold uses one feature in this many.


class Ranked(NamedTuple):
    """The training rows that have weight."""

    codes: Codes  # (n_features, n_rows): a level, or a place in `distinct`; `n_codes` if missing.
    distinct: Floats  # (n_features, n_rows): a numeric feature's values, ascending, then padding.
    n_codes: Ints  # (n_features,), like the next two.
    is_nominal: Flags
    has_gaps: Flags
    labels: Ints  # (n_rows,), like the next.
    weights: Floats


@kernel
def _encode(values: Floats, orders: Ints, places: Ints, first: int, out: Ranked) -> bool:
    """Rank features from `first` on. Return False if `orders` does not sort one of them.

    `places` gives the column of `values` for each row that `orders` names, or -1 to skip it.
    """
    for f in range(len(values)):
        column, codes, distinct = values[f], out.codes[first + f], out.distinct[first + f]
        if not out.is_nominal[first + f]:
            count, last = 0, -np.inf
            for row in orders[f]:
                place = places[row]
                if place < 0 or np.isnan(column[place]):
                    continue
                if column[place] < last:
                    return False
                count += column[place] > last
                codes[place], last = count - 1, column[place]
                distinct[count - 1] = last
            out.n_codes[first + f] = count
        for place in range(len(column)):
            if np.isnan(column[place]):
                codes[place], out.has_gaps[first + f] = out.n_codes[first + f], True
            elif out.is_nominal[first + f]:
                codes[place] = column[place]
    return True


def _sort_table(values: Floats) -> Ints:
    return np.argsort(np.ascontiguousarray(values.T))


def rank_features(fold: Fold, width: int, on: Threads | Worker) -> Ranked:
    """Rank the first `width` features of a fold's training rows.

    Scaling keeps a feature's order, so one sort of the table serves every fold. Imputed values
    can break that order, and their features are then sorted afresh.
    """
    (rows, weights), levels = weighed_rows(fold), count_levels(fold, width)
    shape, own_places = (len(levels), len(rows)), np.arange(len(rows))
    out = Ranked(
        np.empty(shape, np.uint32),
        np.empty(shape),
        levels,
        levels > 0,
        np.zeros(len(levels), np.bool_),
        fold.labels[rows],
        weights,
    )
    places = np.full(len(fold.labels), -1)
    places[rows] = own_places
    shares_sort = (
        len(fold.test) > 0
        and _SHARED_SORT * len(levels) * len(rows) >= fold.values.size
        and np.count_nonzero(places >= 0) == len(rows)
    )

    def rank_block(block: slice, worker: Worker) -> None:
        values = take_features(fold, rows, block)
        if shares_sort:
            orders = fold.table_memo.get("tree orders", partial(_sort_table, fold.values))
            if _encode(values, orders[fold.columns[block]], places, block.start, out):
                return
        _encode(values, np.argsort(values), own_places, block.start, out)

    for_each_block(rank_block, *shape, on)
    return out


def shared_ranks(fold: Fold, width: int, worker: Worker) -> Ranked:
    """`rank_features`, once for all the trees and forests on a fold."""
    width = min(width, len(fold.columns))
    return fold.memo.get(("tree ranks", width), partial(rank_features, fold, width, worker))


def in_table_order(fold: Fold, width: int) -> Ints:
    """The places of the first `width` features, as a selector's output would order them."""
    return np.argsort(fold.columns[:width])
