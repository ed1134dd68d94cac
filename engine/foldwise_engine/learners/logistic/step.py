"""One step of the solver: where the optimality conditions fail, which way to go, and how far."""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.learners.logistic.likelihood import Rows, differentiate, make_rows
from foldwise_engine.learners.logistic.quadratic import (
    Quadratic,
    Terms,
    apply_inverse,
    count_places,
    make_quadratic,
    solve_lasso,
)
from foldwise_engine.learners.logistic.secants import (
    Secants,
    apply_diagonal,
    make_secants,
    record,
    rewind,
    unwind,
)
from foldwise_engine.simd import LANES, aligned, store, whole_vectors

_LARGEST_HESSIAN = 4096


class Work(NamedTuple):
    """One thread's scratch. Vectors have room for every coefficient, and a vector's lanes more."""

    rows: Rows
    model: Quadratic
    secants: Secants
    terms: Terms
    direction: Floats
    trial: Floats
    trial_gradient: Floats
    residuals: Floats  # The objective's least subgradient.
    spent: Floats  # (1,) The cost of the steps since the last Hessian.
    cancel: Ints


def make_work(design: Design, n_columns: int, cancel: Ints) -> Work:
    size = design.targets.shape[1] * n_columns
    length = whole_vectors(size) + LANES
    direction, trial, trial_gradient, residuals = aligned(4, length)
    return Work(
        make_rows(design, n_columns),
        make_quadratic(min(size, _LARGEST_HESSIAN)),
        make_secants(length),
        Terms(*aligned(4, length)),
        direction,
        trial,
        trial_gradient,
        residuals,
        np.zeros(1),
        cancel,
    )


@subroutine
def add_penalty(terms: Terms, coefs: Floats, gradient: Floats) -> float:
    penalty = 0.0
    for j in range(len(coefs)):
        gradient[j] += terms.ridge[j] * coefs[j]
        penalty += terms.lasso[j] * abs(coefs[j]) + 0.5 * terms.ridge[j] * coefs[j] * coefs[j]
    return penalty


@subroutine
def find_violations(
    terms: Terms, coefs: Floats, members: Ints, slack: float, residuals: Floats
) -> tuple[float, bool, int]:
    """Return the worst, whether it lies outside the members, and a new working set's size."""
    worst, inside, n_free = 0.0, 0.0, 0
    for j in range(len(coefs)):
        gradient, lasso = terms.gradient[j], terms.lasso[j]
        if coefs[j] != 0.0 or lasso == 0.0:
            residuals[j] = gradient + math.copysign(lasso, coefs[j])
            n_free += 1
        else:
            excess = abs(gradient) - lasso
            is_real = excess > slack * terms.spreads[j]
            residuals[j] = math.copysign(excess, gradient) if is_real else 0.0
        if abs(residuals[j]) > worst * terms.spreads[j] and terms.spreads[j] > 0.0:
            worst = abs(residuals[j]) / terms.spreads[j]
    for j in members:
        if abs(residuals[j]) > inside * terms.spreads[j] and terms.spreads[j] > 0.0:
            inside = abs(residuals[j]) / terms.spreads[j]
    return worst, worst > 1.001 * inside, min(len(coefs), n_free + count_places(n_free))


@subroutine
def find_direction(work: Work, coefs: Floats, has_lasso: bool, objective: float) -> float:
    """Fill `direction`, and return how fast the objective falls along it."""
    model, terms, secants, size = work.model, work.terms, work.secants, len(coefs)
    direction, guess, has_model = work.direction, work.trial, model.size[0] > 0
    is_exact = has_model and has_lasso
    if is_exact:
        changes = solve_lasso(model, terms, coefs, 1e-12 * objective, direction, work.cancel)
        work.spent[0] += 2.0 * changes * model.size[0] ** 2
        if changes:
            secants.size[0] = 0
    if not is_exact or secants.size[0]:
        store(guess, size, 0.0)
        for j in range(size):
            guess[j] = -work.residuals[j]
        unwind(secants, guess, size)
        if has_model:
            apply_inverse(model, guess[:size])
        else:
            for j in range(size):  # The variances of the rows add up to about a third of the loss.
                curvature = objective / 3.0 * terms.spreads[j] ** 2 + terms.ridge[j]
                direction[j] = 1.0 / curvature if curvature > 0.0 else 0.0
            apply_diagonal(secants, direction, guess[:size])
        rewind(secants, guess, size)
        n_crossing = 0
        for j in range(size if has_lasso else 0):
            if terms.lasso[j] > 0.0 and coefs[j] != 0.0:
                n_crossing += (coefs[j] + guess[j]) * coefs[j] <= 0.0
            elif terms.lasso[j] > 0.0 and (has_model or guess[j] * work.residuals[j] >= 0.0):
                guess[j] = 0.0
        for j in range(0 if is_exact and n_crossing else size):
            direction[j] = guess[j]
    fall = 0.0
    for j in range(size):
        side = coefs[j] + direction[j] if has_model or coefs[j] == 0.0 else coefs[j]
        growth = math.copysign(1.0, side) * direction[j]  # Not by subtraction, which loses digits.
        if side * coefs[j] <= 0.0:
            growth = abs(coefs[j] + direction[j]) - abs(coefs[j])
        fall -= terms.gradient[j] * direction[j] + terms.lasso[j] * growth
    return fall


@subroutine
def search_line(
    design: Design, columns: Ints, coefs: Floats, objective: float, fall: float, work: Work
) -> tuple[float, float]:
    """Backtrack until the objective falls. Return its value and the step's length, 0 on failure."""
    terms, trial, gradient = work.terms, work.trial[: len(coefs)], work.trial_gradient
    length, keeps_signs = 1.0, work.model.size[0] == 0
    for _ in range(40):
        for j in range(len(coefs)):
            trial[j] = coefs[j] + length * work.direction[j]
            if keeps_signs and terms.lasso[j] > 0.0 and trial[j] * coefs[j] < 0.0:
                trial[j] = 0.0
        value = differentiate(design, columns, trial, gradient, work.rows)
        value += add_penalty(terms, trial, gradient)
        rise = value - objective
        if fall < 1e-8 * objective and abs(rise) < 1e-8 * objective:
            rise = 0.0  # The difference is mostly round-off, so integrate the gradient instead.
            for j in range(len(coefs)):
                rise += 0.5 * (gradient[j] + terms.gradient[j]) * (trial[j] - coefs[j])
                rise += terms.lasso[j] * (abs(trial[j]) - abs(coefs[j]))
        if rise <= -1e-4 * length * fall:
            record(work.secants, coefs, trial, terms.gradient, gradient)
            for j in range(len(coefs)):
                coefs[j], terms.gradient[j] = trial[j], gradient[j]
            return value, length
        if is_raised(work.cancel):
            break
        shrink = 0.5 * length * fall / (rise + length * fall)
        length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
    return objective, 0.0
