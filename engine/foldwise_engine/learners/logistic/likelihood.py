"""The weighted loss and its derivatives.

A model uses some of the design's columns. Coefficient `output * len(columns) + j` multiplies
`columns[j]`.
"""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.exponential import exp2
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.simd import (
    LANES,
    Vector,
    absolute,
    add_rows,
    aligned,
    clear,
    dot,
    fma,
    load,
    maximum,
    splat,
    store,
    total,
    where,
)

_LOG2_E = math.log2(math.e)
_TILE = 4


class Rows(NamedTuple):
    """What the last evaluation found for each row, and scratch for one block."""

    chances: Floats  # Shaped as the targets: p of each class, or p(1 - p) if there is one output.
    lines: Floats
    used: Ints
    factors: Floats


def make_rows(design: Design, n_columns: int) -> Rows:
    _, n_outputs, block = design.targets.shape
    lines = aligned(max(n_outputs, _TILE) + 1, block)
    return Rows(
        np.empty_like(design.targets), lines, np.empty(n_columns, np.int64), np.empty(n_columns)
    )


@subroutine
def _log1p(x: Vector) -> Vector:
    """log(1 + x) for x in [0, 1], from the series of 2 atanh(x / (2 + x))."""
    z = x / (2.0 + x)
    z2 = z * z
    z4 = z2 * z2
    even = odd = splat(0.0)
    for k in range(7, -1, -1):
        even, odd = fma(even, z4, 2.0 / (4 * k + 1)), fma(odd, z4, 2.0 / (4 * k + 3))
    return z * fma(odd, z2, even)


@subroutine
def _binomial(scores: Floats, targets: Floats, weights: Floats, variances: Floats) -> float:
    """Return a block's loss, and replace its scores by the loss's derivatives."""
    loss = splat(0.0)
    for t in range(0, len(weights), LANES):
        away, weight = fma(-2.0, load(targets, t), 1.0), load(weights, t)
        error = away * load(scores, t)
        odds = exp2(-_LOG2_E * absolute(error))
        likelier = 1.0 / (1.0 + odds)
        loss = fma(weight, maximum(0.0, error) + _log1p(odds), loss)
        store(scores, t, weight * away * likelier * where(error > 0.0, 1.0, odds))
        store(variances, t, odds * likelier * likelier)
    return total(loss)


@subroutine
def _multinomial(scores: Floats, targets: Floats, weights: Floats, chances: Floats) -> float:
    """As `_binomial`, with a line for each class. The last line of `scores` is scratch."""
    loss, spare = splat(0.0), scores[len(scores) - 1]
    for t in range(0, len(weights), LANES):
        top, weight = load(scores, (0, t)), load(weights, t)
        for c in range(1, len(targets)):
            top = maximum(top, load(scores, (c, t)))
        right = wrong = splat(0.0)  # Kept apart, so that a small residual keeps its digits.
        for c in range(len(targets)):
            gap, target = load(scores, (c, t)) - top, load(targets, (c, t))
            odds = exp2(_LOG2_E * gap)
            store(chances, (c, t), odds)
            right, wrong = fma(target, odds, right), fma(1.0 - target, odds, wrong)
            loss = loss - weight * target * gap
        share = 1.0 / (right + wrong)
        for c in range(len(targets)):
            odds = load(chances, (c, t))
            store(chances, (c, t), odds * share)
            residual = where(load(targets, (c, t)) > 0.0, 0.0 - wrong, odds)
            store(scores, (c, t), weight * share * residual)
        store(spare, t, (right - 1.0) + wrong)
    logs = 0.0
    for t in range(len(weights)):
        logs += weights[t] * math.log1p(spare[t])
    return total(loss) + logs


@subroutine
def differentiate(
    design: Design, columns: Ints, coefs: Floats, gradient: Floats, rows: Rows
) -> float:
    """Return the loss and fill its gradient, reading each panel from memory once."""
    n_blocks, n_outputs, block = design.targets.shape
    width, lines, loss = len(columns), rows.lines, 0.0
    clear(gradient, n_outputs * width)
    for b in range(n_blocks):
        panel, targets, chances = design.panels[b], design.targets[b], rows.chances[b]
        for c in range(n_outputs):
            count = 0
            for j in range(width):
                rows.used[count], rows.factors[count] = columns[j], coefs[c * width + j]
                count += coefs[c * width + j] != 0.0
            clear(lines[c], block)
            add_rows(panel, rows.used, rows.factors, count, 0, block, lines[c], 0)
        if n_outputs == 1:
            loss += _binomial(lines[0], targets[0], design.weights[b], chances[0])
        else:
            loss += _multinomial(lines, targets, design.weights[b], chances)
        for j in range(width):
            for c in range(n_outputs):
                gradient[c * width + j] += dot(panel[columns[j]], lines[c], block)
    return loss


@subroutine
def _covariance(chances: Floats, weights: Floats, first: int, second: int, out: Floats) -> None:
    """Each row's second derivative by two outputs."""
    for t in range(0, len(weights), LANES):
        other = splat(1.0 if len(chances) == 1 else 0.0)
        if first != second:
            other = other - load(chances, (second, t))
        else:
            for c in range(len(chances)):
                if c != first:
                    other = other + load(chances, (c, t))
        store(out, t, load(weights, t) * load(chances, (first, t)) * other)


@subroutine
def _add_tile(
    lines: Floats, left: Floats, right: Floats, out: Floats, corner: tuple[int, int, int, int]
) -> None:
    """Add the products of four lines with two columns, held in registers, to part of `out`."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
    for t in range(0, len(left), LANES):
        a, b = load(left, t), load(right, t)
        x0, x1 = load(lines, (0, t)), load(lines, (1, t))
        a0, b0, a1, b1 = fma(x0, a, a0), fma(x0, b, b0), fma(x1, a, a1), fma(x1, b, b1)
        x2, x3 = load(lines, (2, t)), load(lines, (3, t))
        a2, b2, a3, b3 = fma(x2, a, a2), fma(x2, b, b2), fma(x3, a, a3), fma(x3, b, b3)
    lefts = total(a0), total(a1), total(a2), total(a3)
    rights = total(b0), total(b1), total(b2), total(b3)
    row, row_end, column, column_end = corner
    for r in range(min(_TILE, row_end - row)):
        out[row + r, column] += lefts[r]
        if column + 1 < column_end:
            out[row + r, column + 1] += rights[r]


@subroutine
def _class_end(members: Ints, start: int, width: int) -> int:
    end, limit = start, (members[start] // width + 1) * width
    while end < len(members) and members[end] < limit:
        end += 1
    return end


@subroutine
def fill_hessian(
    design: Design, columns: Ints, members: Ints, rows: Rows, out: Floats, cancel: Ints
) -> None:
    """The Hessian, where the loss was last evaluated, among some coefficients in rising order."""
    size, width, lines = len(members), len(columns), rows.lines
    curvature = lines[len(lines) - 1]
    for i in range(size):
        clear(out[i], size)
    for b in range(len(design.panels)):
        panel, top = design.panels[b], 0
        while top < size:
            bottom, first, left = _class_end(members, top, width), members[top] // width, top
            while left < size:
                right, second = _class_end(members, left, width), members[left] // width
                _covariance(rows.chances[b], design.weights[b], first, second, curvature)
                for i in range(top, bottom, _TILE):
                    if is_raised(cancel):
                        return
                    for r in range(min(_TILE, bottom - i)):
                        line = panel[columns[members[i + r] - first * width]]
                        for t in range(0, len(line), LANES):
                            store(lines, (r, t), load(curvature, t) * load(line, t))
                    for j in range(max(left, i), right, 2):
                        one = columns[members[j] - second * width]
                        two = columns[members[min(j + 1, right - 1)] - second * width]
                        _add_tile(lines, panel[one], panel[two], out, (i, bottom, j, right))
                left = right
            top = bottom
    for i in range(size):
        for j in range(i):
            out[i, j] = out[j, i]
