"""One fit on one pair of classes: start, solve, certify."""

import math

from foldwise_engine.jit import Floats, subroutine
from foldwise_engine.learners.svm.certificate import (
    compare_with_constant,
    find_intercept,
    snap_to_bounds,
)
from foldwise_engine.learners.svm.dual import Dual, extremes
from foldwise_engine.learners.svm.gradient import recompute
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.hybrid import SETBACKS_LEFT, Solver, is_spent, solve_block
from foldwise_engine.learners.svm.row_cache import RowCache
from foldwise_engine.learners.svm.rules import (
    LARGEST_KERNEL_VALUE,
    scaled,
    scaling_cost,
    score_noise,
)
from foldwise_engine.learners.svm.working_set import Block, Pair, solve_by_blocks
from foldwise_engine.simd import (
    LANES,
    absolute,
    dot,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from foldwise_engine.status import CONVERGED, OVERFLOW, UNCONVERGED


@subroutine
def rescale(
    dual: Dual, pair: Pair, block: Block, weights: Floats, old_c: float, new_c: float
) -> bool:
    """Set the bounds for a C no lower than the last, and scale the solution up with them.

    That keeps it feasible at a cost of O(n). Return whether any multiplier was at its bound.
    """
    beta, residual, lower, upper = dual
    bounded = splat(0.0)
    for t in range(0, pair.size, LANES):
        size = absolute(load(beta, t))
        bounded = maximum(where(size >= old_c * load(weights, pair.rows[t]), size, 0.0), bounded)
    is_any_bounded = largest(bounded) > 0.0
    c = scaling_cost(is_any_bounded, old_c, new_c)
    for t in range(0, pair.size, LANES):
        sign, weight = 1.0 if t < pair.split else -1.0, load(weights, pair.rows[t])
        multipliers, residuals = scaled(load(beta, t), load(residual, t), sign, weight, old_c, c)
        store(beta, t, multipliers)
        store(residual, t, residuals)
        store(block.anchor, t, scaled(load(block.anchor, t), residuals, sign, weight, old_c, c)[0])
        store(block.anchor_sums, t, c / old_c * load(block.anchor_sums, t))
        store(lower, t, minimum(sign * new_c * weight, 0.0))
        store(upper, t, maximum(sign * new_c * weight, 0.0))
    return is_any_bounded


@subroutine
def fit_pair(
    cache: RowCache,
    kernel: Kernel,
    pair: Pair,
    dual: Dual,
    block: Block,
    solver: Solver,
    tol: float,
) -> tuple[int, int, float]:
    """Return the status, the number of support vectors (0 where w = 0), and the intercept."""
    is_in_place = len(block.members) == 0
    target = tol
    while True:
        if is_in_place:
            solve_block(cache.values, dual, pair.size, solver, target)
        else:
            solve_by_blocks(cache, kernel, pair, dual, block, solver, target)
        entries = splat(1e-300)
        for t in range(0, pair.size if is_in_place else block.size[0], LANES):
            entries = maximum(absolute(load(solver.diagonal, t)), entries)
        largest_entry = largest(entries)
        snap_to_bounds(dual, pair.size, largest_entry)
        n_support = recompute(cache, kernel, pair, dual, block)
        high, low = extremes(dual, pair.size)
        intercept = find_intercept(dual, pair.size, high, low)
        gain, spread = compare_with_constant(dual, pair.size, intercept)
        if not (largest_entry < LARGEST_KERNEL_VALUE and math.isfinite(gain)):
            return OVERFLOW, n_support, intercept
        status = CONVERGED if high - low < tol else UNCONVERGED

        # A solution that does no better than a constant may be w = 0 plus the solver's error,
        # which would rank rows. Tighten the tolerance until one or the other shows.
        noise = score_noise(largest_entry, dot(dual.beta, dual.beta, pair.size))
        may_be_flat = solver.is_convex and gain < 0.1 * noise
        if status == CONVERGED and may_be_flat and spread < min(100.0 * noise, 1e-3):
            return CONVERGED, 0, float(round(intercept))  # The majority's sign, or 0 for a tie.
        is_done = status == CONVERGED and not (may_be_flat and target > noise)
        if is_done or is_spent(solver.totals, solver.cancel):
            return status, n_support, intercept
        if status == CONVERGED:
            target = max(min(1e-2 * target, 1e-2 * spread), noise)
        else:
            solver.totals[SETBACKS_LEFT] -= 1
            target *= 0.7
