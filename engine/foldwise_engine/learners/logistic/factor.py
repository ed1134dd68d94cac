"""A Cholesky factor U'U of some of a matrix's rows and columns, which can join and leave."""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.simd import LANES, aligned, fma, load, splat, store, total

_WEAK = 1e-10  # A squared pivot under this share of its diagonal marks a dependent column.
_LOST = 1e-15  # Under this share it is round-off.


class Factor(NamedTuple):
    """The diagonal is kept apart and zeros fill its place, so loops can run on whole vectors."""

    upper: Floats
    pivots: Floats
    order: Ints  # The matrix's row behind each of the factor's.
    size: Ints  # (1,)
    spare: Floats


def make_factor(capacity: int, stride: int) -> Factor:
    order, size = np.empty(capacity, np.int64), np.zeros(1, np.int64)
    pivots, spare = aligned(2, stride)
    return Factor(aligned(capacity, stride), pivots, order, size, spare)


@subroutine
def _pivot(square: float, diagonal: float) -> float:
    """Where the pivot is lost, a large one holds that variable nearly still."""
    if square > _LOST * diagonal:
        return math.sqrt(square)
    return math.sqrt(diagonal) if diagonal > 0.0 else 1.0


@subroutine
def _subtract_above(upper: Floats, top: int, size: int) -> None:
    """Take the finished rows out of the next four, reading each of them once."""
    for t in range(top - top % LANES, size, LANES):
        a = b = c = d = splat(0.0)
        for k in range(top):
            line = load(upper, (k, t))
            a, b = fma(upper[k, top], line, a), fma(upper[k, top + 1], line, b)
            c, d = fma(upper[k, top + 2], line, c), fma(upper[k, top + 3], line, d)
        sums = a, b, c, d
        for r in range(min(4, size - top)):
            store(upper, (top + r, t), load(upper, (top + r, t)) - sums[r])


@subroutine
def factorise(factor: Factor, matrix: Floats, cancel: Ints) -> int:
    """Factor the rows that `order` lists. Return how many depend on earlier ones."""
    upper, order, size, n_weak = factor.upper, factor.order, factor.size[0], 0
    for top in range(0, size, 4):
        if is_raised(cancel):
            break
        start, bottom = top - top % LANES, min(top + 4, size)
        for i in range(top, bottom):
            line, source = upper[i], matrix[order[i]]
            store(line, (size - 1) // LANES * LANES, 0.0)
            for j in range(i, size):
                line[j] = source[order[j]]
        _subtract_above(upper, top, size)
        for i in range(top, bottom):
            line, diagonal = upper[i], matrix[order[i], order[i]]
            for k in range(top, i):
                for t in range(start, size, LANES):
                    store(line, t, fma(-upper[k, i], load(upper, (k, t)), load(line, t)))
            n_weak += line[i] <= _WEAK * diagonal
            factor.pivots[i] = _pivot(line[i], diagonal)
            inverse = 1.0 / factor.pivots[i]
            for t in range(start, size, LANES):
                store(line, t, inverse * load(line, t))
            for j in range(start, i + 1):
                line[j] = 0.0
    return n_weak


@subroutine
def _solve_lower(factor: Factor, x: Floats) -> None:
    upper, size = factor.upper, factor.size[0]
    for start in range(0, size, LANES):
        rest = load(x, start)
        for k in range(start):
            rest = fma(-x[k], load(upper, (k, start)), rest)
        store(x, start, rest)
        stop = min(start + LANES, size)
        for i in range(start, stop):
            x[i] = value = x[i] / factor.pivots[i]
            for j in range(i + 1, stop):
                x[j] -= value * upper[i, j]


@subroutine
def solve(factor: Factor, x: Floats) -> None:
    """Replace x by the solution of U'U z = x."""
    upper, size = factor.upper, factor.size[0]
    _solve_lower(factor, x)
    store(x, size, 0.0)
    for start in range((size - 1) // LANES * LANES, -1, -LANES):
        stop = min(start + LANES, size)
        for i in range(start, stop if stop < size else start):
            known = splat(0.0)
            for t in range(stop, size, LANES):
                known = fma(load(upper, (i, t)), load(x, t), known)
            x[i] -= total(known)
        for i in range(stop - 1, start - 1, -1):
            x[i] = value = x[i] / factor.pivots[i]
            for j in range(start, i):
                x[j] -= value * upper[j, i]


@subroutine
def append(factor: Factor, matrix: Floats, row: int) -> None:
    size, column = factor.size[0], factor.spare
    for i in range(size):
        column[i] = matrix[row, factor.order[i]]
    store(column, size, 0.0)
    _solve_lower(factor, column)
    square = matrix[row, row]
    for i in range(size):
        factor.upper[i, size] = column[i]
        square -= column[i] * column[i]
    factor.pivots[size] = _pivot(square, matrix[row, row])
    factor.order[size], factor.size[0] = row, size + 1


@subroutine
def remove(factor: Factor, place: int) -> None:
    """Rotate the leaving row into those below it, then close the gap."""
    upper, pivots, size = factor.upper, factor.pivots, factor.size[0]
    leaving = upper[place]
    for i in range(place + 1, size):
        length = math.sqrt(pivots[i] * pivots[i] + leaving[i] * leaving[i])
        cosine, sine = pivots[i] / length, leaving[i] / length
        pivots[i], leaving[i] = length, 0.0
        for t in range(i - i % LANES, size, LANES):
            kept, gone = load(upper, (i, t)), load(leaving, t)
            store(upper, (i, t), fma(cosine, kept, sine * gone))
            store(leaving, t, fma(cosine, gone, -sine * kept))
    for i in range(size - 1):
        source = i + (i >= place)
        for t in range(max(i, place), size, LANES):
            store(upper, (i, t), load(upper, (source, t + 1)))
        pivots[i], factor.order[i] = pivots[source], factor.order[source]
    factor.size[0] = size - 1
