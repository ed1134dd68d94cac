"""Measures of association between discretised features and the class, with gaps as in WEKA."""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, kernel, subroutine
from foldwise_engine.selection.discretise import Bins, discretise, list_n_log_n
from foldwise_engine.selection.ordering import Codes

GAIN, CHI_SQUARED = range(2)

_COPIES = 4  # Neighbouring rows count in different copies, so that none waits for the last.
_BLOCK_CELLS = 1 << 22  # How much of a sparse matrix is made dense at a time.


class Table(NamedTuple):
    """Room for `tabulate`."""

    cells: Floats  # Line 0 each way is for gaps, and the line after the last bin for totals.
    tallies: Codes  # (n_cells * _COPIES,) Zeros between calls.
    keys: Codes  # (n_places,)
    n_log_n: Floats  # For whole numbers.


def new_table(a: int, b: int, n_places: int) -> Table:
    """For up to a by b bins."""
    tallies, keys = np.zeros(_COPIES * (a + 1) * (b + 1), np.uint32), np.empty(n_places, np.uint32)
    return Table(np.empty((a + 2, b + 2)), tallies, keys, list_n_log_n(n_places))


@subroutine
def _add_up(table: Floats, a: int, b: int, first: int) -> None:
    """Put the totals of the cells from line `first` on into row a + 1 and column b + 1."""
    for j in range(b + 2):
        table[a + 1, j] = 0.0
    for i in range(first, a + 1):
        total = 0.0
        for j in range(first, b + 1):
            total += table[i, j]
            table[a + 1, j] += table[i, j]
        table[i, b + 1] = total
        table[a + 1, b + 1] += total


@subroutine
def tabulate(x: Codes, a: int, y: Codes, b: int, room: Table) -> None:
    """Cross x's bins 1 to a with y's bins 1 to b, and add the totals.

    A row that lacks one of the two is shared in proportion to that one's bins, and a row that
    lacks both in proportion to the complete rows.
    """
    table, tallies, keys, _ = room
    for place in range(len(keys)):
        keys[place] = _COPIES * (x[place] * (b + 1) + y[place]) + place % _COPIES
    for place in range(len(keys)):
        tallies[keys[place]] += 1
    for i in range(a + 1):
        for j in range(b + 1):
            count, first = 0, _COPIES * (i * (b + 1) + j)
            for copy in range(_COPIES):
                count += tallies[np.uintp(first + copy)]
                tallies[np.uintp(first + copy)] = 0
            table[i, j] = count
    _add_up(table, a, b, 0)
    lack_x, lack_y, lack_both = table[0, b + 1], table[a + 1, 0], table[0, 0]
    if lack_x + lack_y == 0.0:
        return
    n_complete = len(x) - lack_x - lack_y + lack_both
    for i in range(1, a + 1):
        for j in range(1, b + 1):
            table[i, j] += (
                table[0, j] * table[i, b + 1] / (len(x) - lack_x)
                + table[i, 0] * table[a + 1, j] / (len(x) - lack_y)
                + lack_both * table[i, j] / max(n_complete, 1.0)
            )
    _add_up(table, a, b, 1)


@subroutine
def _n_log_n(count: float, known: Floats) -> float:
    return known[int(count)] if count == int(count) else count * math.log2(count)


@subroutine
def entropies(room: Table, a: int, b: int) -> tuple[float, float]:
    """The mutual information of a table's two variables, and the sum of their entropies."""
    table, known = room.cells, room.n_log_n
    total, cells, margins = table[a + 1, b + 1], 0.0, 0.0
    for i in range(1, a + 1):
        margins += _n_log_n(table[i, b + 1], known)
        for j in range(1, b + 1):
            cells += _n_log_n(table[i, j], known)
    for j in range(1, b + 1):
        margins += _n_log_n(table[a + 1, j], known)
    whole = _n_log_n(total, known)
    return max(whole - margins + cells, 0.0) / total, (2.0 * whole - margins) / total


@kernel
def _score_bins(bins: Bins, room: Table, out: Floats) -> None:
    b, table = bins.n_classes, room.cells
    for feature, a in enumerate(bins.counts):
        if a < 2 or b < 2:
            continue
        tabulate(bins.codes[feature], a, bins.labels, b, room)
        out[GAIN, feature] = entropies(room, a, b)[0]
        for i in range(1, a + 1):
            for j in range(1, b + 1):
                expected = table[i, b + 1] * table[a + 1, j] / table[a + 1, b + 1]
                out[CHI_SQUARED, feature] += (table[i, j] - expected) ** 2 / expected


def score_bins(bins: Bins) -> Floats:
    """Each feature's GAIN and CHI_SQUARED: (2, n_features). A single bin scores 0."""
    out = np.zeros((2, len(bins.counts)))
    _score_bins(bins, new_table(bins.counts.max(initial=1), bins.n_classes, len(bins.labels)), out)
    return out


def _score_fold(fold: Fold) -> Floats:
    if fold.is_dense:
        return fold.memo.get("associations", lambda: score_bins(discretise(fold)))
    training = fold.values[fold.train][:, fold.columns].tocsc()
    labels, step = fold.labels[fold.train], max(1, _BLOCK_CELLS // len(fold.train))
    blocks = (training[:, at : at + step].toarray("C") for at in range(0, training.shape[1], step))
    return np.hstack([_score_fold(Fold.of(Dataset(b, labels, fold.n_classes))) for b in blocks])


def gain_scores(fold: Fold) -> Floats:
    """Information gain in bits, after MDL discretisation."""
    return _score_fold(fold)[GAIN]


def chi_squared_scores(fold: Fold) -> Floats:
    """The chi-squared statistic of bins against classes, after MDL discretisation."""
    return _score_fold(fold)[CHI_SQUARED]
