"""Solving a dense block with SMO or the finisher, whichever is estimated to be cheaper.

SMO runs until it has cost a share of what the finisher would. The finisher then keeps the job, for
later values of C too, until its basis has grown enough for SMO to deserve another try. Costs are
counted, never timed, so the choice is the same on every run. Their unit is the work that an SMO
step does for one multiplier, about a third of a nanosecond.
"""

from typing import NamedTuple

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.svm.active_set import (
    MAX_MEMBERS,
    SOLVED,
    STUCK,
    Basis,
    run_active_set,
)
from foldwise_engine.learners.svm.dual import Dual, count_free
from foldwise_engine.learners.svm.smo import run_smo

# A solver's running totals.
STEPS_LEFT = 0  # SMO steps and pivots that this fit may still take.
WORK_LEFT = 1
SETBACKS_LEFT = 2  # A setback is a stuck finisher or a failed certificate.
SMO_WORK = 3  # Since the finisher last ran.
HANDOVER = 4  # How many multipliers were free when SMO last gave up.
N_TOTALS = 5

_CHEAP_PIVOT = 8  # In SMO steps.
_PIVOT_BURST = 32.0
_SETBACKS = 12.0
_PIVOTS_PER_SETBACK = 256


class Solver(NamedTuple):
    diagonal: Floats
    basis: Basis
    totals: Floats
    is_convex: bool  # Otherwise the optimum depends on the route, and we keep to LIBSVM's.
    cancel: Ints


@subroutine
def _pivot_cost(n_members: int, size: int) -> float:
    return 300.0 + size + n_members * (30.0 + 0.2 * size + 0.6 * n_members)


@subroutine
def allow(totals: Floats, max_steps: float, size: int) -> None:
    """Bound a new fit. Ordinary ones use under a hundredth of this work."""
    totals[STEPS_LEFT] = max_steps
    totals[WORK_LEFT] = 1e9 + 5e3 * size * size
    totals[SETBACKS_LEFT] = _SETBACKS
    totals[SMO_WORK] = 0.0


@subroutine
def is_spent(totals: Floats, cancel: Ints) -> bool:
    least = min(totals[STEPS_LEFT], totals[WORK_LEFT], totals[SETBACKS_LEFT])
    return least <= 0.0 or is_raised(cancel)


@subroutine
def solve_block(gram: Floats, dual: Dual, size: int, solver: Solver, tol: float) -> None:
    """Bring the block's violation under `tol`, unless the fit's allowance runs out first."""
    totals, basis = solver.totals, solver.basis
    step_cost = size + 100.0
    is_finishing, is_solved = basis.size[0] > 0, False
    while not is_solved and not is_spent(totals, solver.cancel):
        cost = _pivot_cost(basis.size[0], size)
        if cost > _CHEAP_PIVOT * step_cost and basis.size[0] > 2 * totals[HANDOVER]:
            is_finishing, basis.size[0] = False, 0
        if is_finishing:
            burst = int(min(_PIVOT_BURST, totals[STEPS_LEFT]))
            steps, state = run_active_set(gram, solver.diagonal, dual, size, basis, tol, burst)
            totals[WORK_LEFT] -= steps * cost
            totals[SMO_WORK] = 0.0
            # Round-off wears a basis out in time, so a long run earns fresh starts.
            earned = min(totals[SETBACKS_LEFT] + steps / _PIVOTS_PER_SETBACK, _SETBACKS)
            totals[SETBACKS_LEFT] = earned - (state == STUCK)
            is_solved, is_finishing = state == SOLVED, state != STUCK
        else:
            burst = int(min(size // 8, totals[STEPS_LEFT]))
            steps, is_solved = run_smo(gram, solver.diagonal, dual, size, tol, burst)
            totals[WORK_LEFT] -= steps * step_cost
            totals[SMO_WORK] += steps * step_cost
            n_free = count_free(dual, size)
            is_finishing = (
                solver.is_convex
                and n_free < 0.9 * MAX_MEMBERS
                and totals[SMO_WORK] > 0.4 * (n_free + 5) * _pivot_cost(n_free, size)
            )
            if is_finishing:
                totals[HANDOVER] = n_free
        totals[STEPS_LEFT] -= steps
