"""A proximal Newton method (Lee, Sun and Saunders, 2014) that computes Hessians sparingly.

A Hessian costs many passes over a large table. A new one is computed only once the passes made
since the last have cost as much. In between, secants correct the old one; before the first, they
correct a diagonal, within an orthant (Andrew and Gao, 2007). So a small problem gets Newton's
method, an easy large one L-BFGS, and a hard large one both.

A fit has converged when, on a gradient computed afresh from its coefficients,

- no optimality condition is violated by more than `tol`, per unit of weight and of its column's
  spread, and
- the next step promises to lower the objective by less than `promise` of it. On collinear features
  the first test alone would pass far from the optimum.
"""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.learners.logistic.likelihood import (
    Rows,
    differentiate,
    fill_hessian,
    make_rows,
)
from foldwise_engine.learners.logistic.quadratic import (
    Quadratic,
    Terms,
    apply_inverse,
    choose_members,
    count_places,
    make_quadratic,
    refactor,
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
from foldwise_engine.learners.logistic.separation import has_certain_rows, is_separated
from foldwise_engine.simd import LANES, aligned, store, whole_vectors
from foldwise_engine.status import CONVERGED, UNCONVERGED
from foldwise_engine.workers import Worker

SEPARATED = -1  # Beside the engine's statuses. To the rest of the engine it is UNCONVERGED.
NO_LOSS = 1e-9  # A share of the null loss that only complete separation gets under.

EXACT = 1e-14  # The least promise that round-off always allows.

_NEGLIGIBLE_COST = 5e4  # Some microseconds. Costs count the values that a pass would read.
_STEPS_IN_A_ROUND = 50


class Goal(NamedTuple):
    l1: float
    l2: float
    tol: float
    promise: float
    max_rounds: int  # A round is a new Hessian, or fifty steps without one.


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
    spent: Floats  # (1,) The cost of the passes since the last Hessian.
    cancel: Ints


def make_work(design: Design, n_columns: int, worker: Worker) -> Work:
    size = design.targets.shape[1] * n_columns
    length = whole_vectors(size) + LANES
    vectors = aligned(8, length)
    return Work(
        make_rows(design, n_columns),
        make_quadratic(min(size, 4096)),
        make_secants(length),
        Terms(*vectors[:4]),
        *(vectors[4], vectors[5], vectors[6], vectors[7]),
        np.zeros(1),
        worker.cancel,
    )


@subroutine
def _add_penalty(terms: Terms, coefs: Floats, gradient: Floats) -> float:
    penalty = 0.0
    for j in range(len(coefs)):
        gradient[j] += terms.ridge[j] * coefs[j]
        penalty += terms.lasso[j] * abs(coefs[j]) + 0.5 * terms.ridge[j] * coefs[j] * coefs[j]
    return penalty


@subroutine
def _violations(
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
def _find_direction(work: Work, coefs: Floats, has_lasso: bool, objective: float) -> float:
    """Fill `direction`, and return how fast the objective falls along it."""
    model, terms, secants, size = work.model, work.terms, work.secants, len(coefs)
    direction, guess, has_model = work.direction, work.trial, model.size[0] > 0
    is_exact = has_model and has_lasso
    if is_exact and solve_lasso(model, terms, coefs, 1e-12 * objective, direction, work.cancel):
        secants.count[0] = 0
    if not is_exact or secants.count[0]:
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
def _search_line(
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
        value += _add_penalty(terms, trial, gradient)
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


@subroutine
def _start(design: Design, columns: Ints, goal: Goal, coefs: Floats, work: Work) -> float:
    """Return the objective at `coefs`. If they are worse than the null fit, start from that."""
    terms, width, objective = work.terms, len(columns), np.inf
    for c in range(len(design.null_intercepts)):
        for j in range(width):
            terms.lasso[c * width + j] = goal.l1 if j else 0.0
            terms.ridge[c * width + j] = goal.l2 if j else 0.0
            terms.spreads[c * width + j] = design.spreads[columns[j]]
    for attempt in range(1 if math.isnan(coefs[0]) else 0, 2):
        if attempt:
            work.model.size[0], work.spent[0] = 0, 0.0
            for j in range(len(coefs)):
                coefs[j] = 0.0 if j % width else design.null_intercepts[j // width]
        objective = differentiate(design, columns, coefs, terms.gradient, work.rows)
        objective += _add_penalty(terms, coefs, terms.gradient)
        if objective <= design.null_loss:
            break
    work.secants.count[0] = 0
    return objective


@subroutine
def minimise(
    design: Design, columns: Ints, goal: Goal, coefs: Floats, work: Work
) -> tuple[int, int, float]:
    """Improve `coefs`, or start cold if the first is NaN. Return status, rounds and objective.

    A Hessian left in `work` is used, so clear its size unless the columns are the same.
    """
    model, terms, cancel = work.model, work.terms, work.cancel
    objective = _start(design, columns, goal, coefs, work)
    n_rows, has_lasso, is_plain = design.weights.size, goal.l1 > 0.0, goal.l1 + goal.l2 == 0.0
    pass_cost = n_rows * (len(coefs) + 16.0 * len(design.null_intercepts))
    rounds, steps, is_factored, is_polished = 0, 0, False, False
    while not is_raised(cancel):
        if is_plain and objective < NO_LOSS * design.null_loss:
            return SEPARATED, rounds, objective
        violation, is_outside, size = _violations(
            terms, coefs, model.members[: model.size[0]], 1e-12 * objective, work.residuals
        )
        if is_outside:
            model.size[0] = 0
        # Orthant steps are poor, so the lasso may borrow to get a Hessian.
        credit = max(pass_cost * (40 if has_lasso and model.size[0] == 0 else 1), _NEGLIGIBLE_COST)
        is_due = work.spent[0] + credit >= size * size * (n_rows / 15.0 + size / 30.0)
        is_fresh = is_due and size <= len(model.members)
        is_over = (is_fresh or steps == _STEPS_IN_A_ROUND) and rounds == goal.max_rounds
        if is_fresh or steps == _STEPS_IN_A_ROUND:
            rounds, steps = rounds + (not is_over), 0
        if is_fresh:
            choose_members(model, terms, coefs, work.trial)
            members = model.members[: model.size[0]]
            fill_hessian(design, columns, members, work.rows, model.hessian, cancel)
            for i in range(len(members)):
                model.diagonal[i] = model.hessian[i, i]
            work.spent[0], work.secants.count[0] = 0.0, 0
        if model.size[0] and (is_fresh or not is_factored):
            refactor(model, terms, coefs, cancel)
        fall = _find_direction(work, coefs, has_lasso, objective)
        is_optimal = violation <= goal.tol * design.weight and abs(fall) <= goal.promise * objective
        if is_optimal and is_fresh and not (is_polished or is_plain or is_over):
            is_polished = True  # With a Hessian at hand, one more step doubles the digits.
            is_optimal = fall <= 1e-20 * objective
        if is_optimal:
            limit = 1e-7 if is_fresh else 1e-4  # An old Hessian stops further from certainty.
            if not (is_plain and has_certain_rows(work.rows, limit)):
                return CONVERGED, rounds, objective
            if len(coefs) > len(model.members):
                break
            has_no_end = is_separated(design, columns, work.rows, model, limit, cancel)
            return SEPARATED if has_no_end else CONVERGED, rounds, objective
        if is_over or goal.max_rounds == 0:
            break
        objective, length = _search_line(design, columns, coefs, objective, abs(fall), work)
        if length == 0.0:
            if (is_fresh and not is_polished) or work.spent[0] == np.inf:
                break
            work.spent[0], work.secants.count[0] = np.inf, 0
        is_factored = length == 1.0 or not has_lasso
        if model.size[0] and not is_factored:
            work.secants.count[0] = 0
        steps += 1
        work.spent[0] += pass_cost + model.size[0] ** 2
    return UNCONVERGED, rounds, objective
