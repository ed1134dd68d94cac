"""A proximal Newton method (Lee, Sun and Saunders, 2014) that computes Hessians sparingly.

A Hessian costs many passes over a large table. A new one is computed only once the passes made
since the last have cost as much, and the end is not in sight. In between, secants correct the old
one; before the first, they correct a diagonal, within an orthant (Andrew and Gao, 2007). So a small
problem gets Newton's method, an easy large one L-BFGS, and a hard large one both.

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
from foldwise_engine.learners.logistic.likelihood import differentiate, fill_hessian
from foldwise_engine.learners.logistic.quadratic import choose_members, refactor
from foldwise_engine.learners.logistic.separation import has_certain_rows, is_separated
from foldwise_engine.learners.logistic.step import (
    Work,
    add_penalty,
    find_direction,
    find_violations,
    search_line,
)
from foldwise_engine.status import CONVERGED, UNCONVERGED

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
        objective += add_penalty(terms, coefs, terms.gradient)
        if objective <= design.null_loss:
            break
    work.secants.size[0] = 0
    return objective


@subroutine
def _is_hessian_due(
    work: Work, size: int, n_rows: int, pass_cost: float, steps_left: float, has_lasso: bool
) -> bool:
    cost, spent = size * size * (n_rows / 15.0 + size / 30.0), work.spent[0]
    if size > len(work.model.members):
        return False
    if has_lasso and work.model.size[0] == 0:  # Orthant steps are poor, so it may borrow.
        return cost <= spent + max(40.0 * pass_cost, _NEGLIGIBLE_COST)
    cost -= max(pass_cost, _NEGLIGIBLE_COST)
    return cost <= min(spent, max(steps_left * pass_cost, 0.5 * spent))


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
    first_fall, steps_left = 0.0, np.inf
    while not is_raised(cancel):
        if is_plain and objective < NO_LOSS * design.null_loss:
            return SEPARATED, rounds, objective
        violation, is_outside, size = find_violations(
            terms, coefs, model.members[: model.size[0]], 1e-12 * objective, work.residuals
        )
        if is_outside:
            model.size[0] = 0
        is_fresh = _is_hessian_due(work, size, n_rows, pass_cost, steps_left, has_lasso)
        is_over = (is_fresh or steps == _STEPS_IN_A_ROUND) and rounds == goal.max_rounds
        if is_fresh or steps == _STEPS_IN_A_ROUND:
            rounds, steps = rounds + (not is_over), 0
        if is_fresh:
            choose_members(model, terms, coefs, work.trial)
            members = model.members[: model.size[0]]
            fill_hessian(design, columns, members, work.rows, model.hessian, cancel)
            for i in range(len(members)):
                model.diagonal[i] = model.hessian[i, i]
            work.spent[0], work.secants.size[0] = 0.0, 0
        if model.size[0] and (is_fresh or not is_factored):
            refactor(model, terms, coefs, cancel)
        fall = find_direction(work, coefs, has_lasso, objective)
        if steps == 0:
            first_fall, steps_left = fall, np.inf
        elif 0.0 < fall < first_fall:  # At the rate since this round began.
            rate = math.log(first_fall / fall) / steps
            steps_left = math.log(fall / (goal.promise * objective)) / rate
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
        objective, length = search_line(design, columns, coefs, objective, abs(fall), work)
        if length == 0.0:
            if (is_fresh and not is_polished) or work.spent[0] == np.inf:
                break
            work.spent[0], work.secants.size[0] = np.inf, 0
        is_factored = length == 1.0 or not has_lasso
        if model.size[0] and not is_factored:
            work.secants.size[0] = 0
            work.spent[0] += model.size[0] ** 3 / 30.0
        steps += 1
        work.spent[0] += pass_cost + model.size[0] ** 2
    return UNCONVERGED, rounds, objective
