"""Newton's subproblem on a working set of coefficients, the members:

    minimise  gradient'd + d'(Hessian + ridge)d / 2 + sum(lasso * |coefs + d|).

A primal active-set method (the feature-sign search of Lee et al., 2007) solves it exactly, at a
cost that collinearity does not raise. It stops when no zero member violates its condition.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.logistic.factor import (
    Factor,
    append,
    factorise,
    make_factor,
    remove,
    solve,
)
from foldwise_engine.simd import LANES, add_rows, aligned, whole_vectors

_NEAR = 0.5  # A zero coefficient is worth a place once its gradient is this share of its lasso.
_FEWEST_PLACES = 32


class Terms(NamedTuple):
    """For each coefficient: its penalties, its column's spread, and the smooth part's gradient."""

    lasso: Floats
    ridge: Floats
    spreads: Floats
    gradient: Floats


class Quadratic(NamedTuple):
    hessian: Floats  # Among the members, with the ridge.
    members: Ints
    size: Ints  # (1,) How many members there are; 0 while there is no Hessian.
    factor: Factor  # Of the members that are free to move.
    diagonal: Floats  # The loss's own.
    values: Floats  # The members' coefs + d, like the next two.
    slopes: Floats
    signs: Floats  # 0 unless it is free.
    move: Floats  # In the factor's order.


def make_quadratic(capacity: int) -> Quadratic:
    stride = (whole_vectors(capacity) + LANES) | LANES  # Odd in vectors, to spread over the cache.
    members, size = np.empty(capacity, np.int64), np.zeros(1, np.int64)
    factor = make_factor(capacity, stride)
    return Quadratic(aligned(capacity, stride), members, size, factor, *aligned(5, stride))


@subroutine
def count_places(n_free: int) -> int:
    """How many zero coefficients a working set takes in."""
    return max(_FEWEST_PLACES, n_free // 2)


@subroutine
def choose_members(model: Quadratic, terms: Terms, coefs: Floats, urges: Floats) -> None:
    """Take every free coefficient, and the zero ones with most reason to move."""
    n_free, low, high = 0, 0.0, 0.0
    for j in range(len(coefs)):
        urges[j] = 0.0
        if coefs[j] != 0.0 or terms.lasso[j] == 0.0:
            n_free += 1
        elif abs(terms.gradient[j]) > _NEAR * terms.lasso[j]:
            excess = abs(terms.gradient[j]) - terms.lasso[j]  # Violators come first, from 1 up.
            urges[j] = 1.0 + excess / (terms.spreads[j] if excess > 0.0 else terms.lasso[j])
            high = max(high, urges[j])
    places, cut = min(count_places(n_free), len(model.members) - n_free), 0.0
    for _ in range(60):
        count = 0
        for j in range(len(coefs)):
            count += urges[j] > cut
        if count > places:
            low = cut
        elif cut == 0.0 or 2 * count > places:
            low = cut
            break
        else:
            high = cut
        cut = 0.5 * (low + high)
    size = 0
    for j in range(len(coefs)):
        is_admitted = urges[j] > low and places > 0
        places -= is_admitted
        if is_admitted or coefs[j] != 0.0 or terms.lasso[j] == 0.0:
            model.members[size] = j
            size += 1
    model.size[0] = size


@subroutine
def refactor(model: Quadratic, terms: Terms, coefs: Floats, cancel: Ints) -> None:
    """Put the ridge on the diagonal, and factor the members that are free."""
    size, n_free = model.size[0], 0
    damping = 1.0 + 2e-16 * (size + 50)  # Just above round-off, so that collinear columns factor.
    for i in range(size):
        j = model.members[i]
        model.hessian[i, i] = damping * (model.diagonal[i] + terms.ridge[j])
        if coefs[j] != 0.0 or terms.lasso[j] == 0.0:
            model.factor.order[n_free] = i
            n_free += 1
    model.factor.size[0] = n_free
    factorise(model.factor, model.hessian, cancel)


@subroutine
def apply_inverse(model: Quadratic, vector: Floats) -> None:
    """Multiply the free coefficients' entries by the inverse Hessian, and zero the rest."""
    order, n_free = model.factor.order, model.factor.size[0]
    for k in range(n_free):
        model.move[k] = vector[model.members[order[k]]]
    solve(model.factor, model.move)
    for j in range(len(vector)):
        vector[j] = 0.0
    for k in range(n_free):
        vector[model.members[order[k]]] = model.move[k]


@subroutine
def _advance(model: Quadratic, lasso: Floats) -> int:
    """Move to the free members' optimum, or until one is zero. Return its place, or -1."""
    order, n_free, move = model.factor.order, model.factor.size[0], model.move
    for k in range(n_free):
        i = order[k]
        move[k] = -model.slopes[i] - lasso[model.members[i]] * model.signs[i]
    solve(model.factor, move)
    length, blocker = 1.0, -1
    for k in range(n_free):
        i = order[k]
        is_crossing = (model.values[i] + length * move[k]) * model.signs[i] <= 0.0
        if is_crossing and lasso[model.members[i]] > 0.0:
            length, blocker = -model.values[i] / move[k] if move[k] else 0.0, k
    for k in range(n_free):
        move[k] *= length
        model.values[order[k]] += move[k]
    add_rows(model.hessian, order, move, n_free, 0, model.size[0], model.slopes, 0)
    return blocker


@subroutine
def solve_lasso(
    model: Quadratic, terms: Terms, coefs: Floats, slack: float, out: Floats, cancel: Ints
) -> int:
    """Write d to `out`, and return how often the free set changed.

    A violation under `slack` times the column's spread is round-off.
    """
    factor, size, changes, newest = model.factor, model.size[0], 0, -1
    for i in range(size):
        j = model.members[i]
        model.values[i], model.slopes[i] = coefs[j], terms.gradient[j]
        model.signs[i] = np.sign(coefs[j]) if terms.lasso[j] > 0.0 else 1.0
    while changes < 10 * size and not is_raised(cancel):
        blocker = _advance(model, terms.lasso)
        if blocker >= 0:
            i = factor.order[blocker]
            model.values[i] = model.signs[i] = 0.0
            remove(factor, blocker)
            if i == newest:  # Only round-off turns a newcomer straight back.
                break
            newest = -1
        else:
            newest, worst = -1, slack
            for i in range(size):
                j = model.members[i]
                excess = abs(model.slopes[i]) - terms.lasso[j]
                if model.signs[i] == 0.0 and excess > worst * terms.spreads[j]:
                    newest, worst = i, excess / terms.spreads[j]
            if newest < 0:
                break
            model.signs[newest] = -np.sign(model.slopes[newest])
            append(factor, model.hessian, newest)
        changes += 1
    for j in range(len(coefs)):
        out[j] = 0.0
    for i in range(size):
        out[model.members[i]] = model.values[i] - coefs[model.members[i]]
    return changes
