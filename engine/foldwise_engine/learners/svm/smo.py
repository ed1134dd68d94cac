"""Sequential minimal optimisation on a dense block.

Each step solves for two multipliers: the worst that can rise, and the partner that promises the
largest second-order gain (Fan, Chen and Lin, JMLR 6, 2005). Ties go to the last index, as in
LIBSVM. It stops when the violation is below `tol`.
"""

import math

from foldwise_engine.jit import Floats, inlined, subroutine
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.rules import move_pair, pair_curvature
from foldwise_engine.simd import (
    LANES,
    fma,
    lane_numbers,
    largest,
    load,
    locate,
    maximum,
    prefetch,
    splat,
    store,
    where,
)

_AHEAD = 384


@inlined
def _look_ahead(gram: Floats, row: int, t: int, size: int) -> None:
    """A large block's rows come from main memory, and are too short for the processor to guess."""
    if t + _AHEAD + LANES < size:
        for line in range(0, LANES, 8):
            prefetch(gram, (row, t + _AHEAD + line))


@subroutine
def run_smo(
    gram: Floats, diagonal: Floats, dual: Dual, size: int, tol: float, max_steps: int
) -> tuple[int, bool]:
    """Return the number of steps taken, and whether the block is solved."""
    beta, residual, lower, upper = dual
    i = j = 0
    step = 0.0
    for steps in range(max_steps + 1):
        # One pass applies the last step to the residuals and picks the next i.
        best, best_at, at = splat(-math.inf), splat(-1.0), lane_numbers()
        for t in range(0, size, LANES):
            _look_ahead(gram, j, t, size)
            value = fma(step, load(gram, (j, t)) - load(gram, (i, t)), load(residual, t))
            store(residual, t, value)
            value = where(load(beta, t) < load(upper, t), value, -math.inf)
            best_at = where(value >= best, at, best_at)
            best = maximum(value, best)
            at = at + LANES
        high, i = locate(best, best_at)

        best, best_at, at = splat(0.0), splat(-1.0), lane_numbers()
        violation = splat(0.0)
        for t in range(0, size, LANES):
            _look_ahead(gram, i, t, size)
            excess = maximum(high - load(residual, t), 0.0)
            excess = where(load(beta, t) > load(lower, t), excess, 0.0)
            curvature = pair_curvature(load(diagonal, t), diagonal[i], load(gram, (i, t)))
            gain = excess * excess / curvature
            violation = maximum(excess, violation)
            best_at = where(gain >= best, at, best_at)
            best = maximum(gain, best)
            at = at + LANES
        gain, j = locate(best, best_at)
        if largest(violation) < tol or not gain > 0.0:
            return steps, True
        if steps == max_steps:
            break

        curvature = diagonal[i] + diagonal[j] - 2.0 * gram[i, j]
        step, beta[i], beta[j] = move_pair(
            high - residual[j], curvature, beta[i], upper[i], beta[j], lower[j]
        )
    return max_steps, False
