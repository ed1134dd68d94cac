"""Sequential minimal optimisation by a block of threads, on vectors in shared memory.

The choice of pairs is that of `learners.svm.smo` (Fan, Chen and Lin, JMLR 6, 2005).
It stops when the violation is below `tol`.
"""

import math

from foldwise_engine.cuda.block import ROWS_EACH, Dual, anyone, device, locate, position
from foldwise_engine.cuda.gram import Four
from foldwise_engine.cuda.rules import on_device
from foldwise_engine.jit import Floats
from foldwise_engine.learners.svm.rules import move_pair, pair_curvature

_move_pair = on_device(move_pair)
_pair_curvature = on_device(pair_curvature)


@device
def read_own(grams: Floats, start: int, count: int) -> Four:
    """This thread's entries of a stretch of a row. With no branch, the four loads overlap."""
    thread, n_threads = position()
    at, last = start + thread, start + count - 1
    return (
        grams[min(at, last)],
        grams[min(at + n_threads, last)],
        grams[min(at + 2 * n_threads, last)],
        grams[min(at + 3 * n_threads, last)],
    )


@device
def run_smo(grams: Floats, start: int, stride: int, dual: Dual, tol: float, max_steps: int) -> int:
    """Return the number of steps taken, on the matrix that begins at grams[start]."""
    beta, residual, lower, upper, diagonal = dual
    (thread, n_threads), size = position(), len(beta)
    i = j = -1
    steps, step, risen, fallen = 0, 0.0, 0.0, 0.0
    row_i = row_j = (0.0, 0.0, 0.0, 0.0)
    while True:
        # One pass applies the last step and picks the next i.
        best, best_at = -math.inf, 0
        for k in range(ROWS_EACH):
            t = thread + k * n_threads
            if t < size:
                value = residual[t] + step * (row_j[k] - row_i[k])
                multiplier = risen if t == i else fallen if t == j else beta[t]
                residual[t], beta[t] = value, multiplier
                if (multiplier < upper[t]) & (value >= best):
                    best, best_at = value, t
        high, i = locate(best, best_at)

        row_i = read_own(grams, start + i * stride, size)
        # Gains are kept as fractions, because a division costs more than the rest of this loop.
        above, below, best_at, is_violated = 0.0, 1.0, 0, False
        for k in range(ROWS_EACH):
            t = thread + k * n_threads
            if t < size and (beta[t] > lower[t]) & (residual[t] < high):
                excess = high - residual[t]
                curvature = _pair_curvature(diagonal[t], diagonal[i], row_i[k])
                is_violated |= excess >= tol
                if excess * excess * below >= above * curvature:
                    above, below, best_at = excess * excess, curvature, t
        gain, j = locate(above / below, best_at)

        row_j = read_own(grams, start + j * stride, size)
        curvature = diagonal[i] + diagonal[j] - 2.0 * grams[start + i * stride + j]
        step, risen, fallen = _move_pair(
            high - residual[j], curvature, beta[i], upper[i], beta[j], lower[j]
        )
        # This barrier also keeps the owners of i and j from writing before all have read them.
        if not anyone(is_violated) or not gain > 0.0 or steps >= max_steps:
            return steps
        steps += 1
