"""The rounds of recursive feature elimination: refit, score, drop the weakest, downdate."""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.svm.dual import extremes
from foldwise_engine.learners.svm.fit import fit_pair, rescale
from foldwise_engine.learners.svm.gradient import drop_anchor, list_changes, recompute
from foldwise_engine.learners.svm.hybrid import SMO_WORK, Solver, allow
from foldwise_engine.learners.svm.path import Scratch, kernel_of, make_pair
from foldwise_engine.learners.svm.row_cache import CHUNK, accumulate, fetch, forget
from foldwise_engine.learners.svm.working_set import Pair
from foldwise_engine.selection.downdate import downdate_block, downdate_rows, forget_block
from foldwise_engine.selection.weakest import Weights, find_weakest
from foldwise_engine.simd import LANES, clear, dot, load, store
from foldwise_engine.status import CONVERGED, OVERFLOW, UNCONVERGED

# Each fit is polished to this violation if round-off allows, so that the ranking is that of the
# optimum, and does not depend on where the last fit left the solver.
_POLISH = 1e-9
_ROUND_OFF = 1e-13
_LEAST_TRACE = 1 / 16  # Downdates may cancel four bits before the matrix is rebuilt.


class Rounds(NamedTuple):
    """A round fits on the features that are left, and then drops some."""

    drops: Ints  # (n_rounds,) How many. The last may be 0.
    dropped: Ints  # Which, over all rounds.
    scores: Floats  # (n_rounds, n_pairs, n_test_columns) Positive for a pair's first class.
    status: Ints  # (n_rounds,) Starts as CONVERGED.
    multipliers: Floats  # (n_classes - 1, n_rows) The last fit's, against each other class.
    effective: Floats  # The same, but 0 for a pair whose optimum is w = 0.


@subroutine
def _refit(
    job: np.void, pair: Pair, bounds: Floats, scale: float, scratch: Scratch, scores: Floats
) -> tuple[int, bool]:
    """Solve from the multipliers in the scratch. Return the status, and whether w = 0."""
    cache, dual, block = scratch.cache, scratch.dual, scratch.block
    function, tol = kernel_of(job), job["tol"]
    solver = Solver(scratch.diagonal, scratch.basis, scratch.totals, True, cache.cancel)
    drop_anchor(block, pair.size)
    recompute(cache, function, pair, dual, block)
    rescale(dual, pair, block, bounds, job["C"], job["C"])
    smo_work = scratch.totals[SMO_WORK]
    allow(scratch.totals, job["max_steps"], pair.size)
    scratch.totals[SMO_WORK] = smo_work  # A basis outlives its round, so many rounds pay for it.
    # What round-off allows depends on the multipliers, so a cold start is first solved roughly.
    target, length = math.inf, math.sqrt(dot(dual.beta, dual.beta, pair.size))
    finest = min(tol, max(_POLISH, _ROUND_OFF * scale * length)) if length else tol
    while finest < 0.1 * target:
        target = finest
        status, n_support, intercept = fit_pair(cache, function, pair, dual, block, solver, target)
        length = math.sqrt(dot(dual.beta, dual.beta, pair.size))
        finest = max(_POLISH, _ROUND_OFF * scale * length) if status == CONVERGED else target
    if len(scores):
        clear(scores, len(scores))
        test_segment = len(cache.points.starts) - 2
        drop_anchor(block, pair.size)
        support = block.rows[: list_changes(pair, dual.beta, block) if n_support else 0]
        accumulate(cache, function, support, block.factors, test_segment, scores, 0)
        for t in range(0, len(scores), LANES):
            store(scores, t, intercept - load(scores, t))
    high, low = extremes(dual, pair.size)
    return CONVERGED if status == UNCONVERGED and high - low < tol else status, n_support == 0


@subroutine
def _refit_pairs(
    job: np.void, bounds: Floats, scale: float, scratch: Scratch, rounds: Rounds, number: int
) -> tuple[float, float]:
    """Return how far the effective multipliers moved, and the length of them all."""
    beta, n_classes = scratch.dual.beta, len(rounds.multipliers) + 1
    index, moved, size = 0, 0.0, 0.0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            pair = make_pair(scratch.cache.points.starts, first, second, scratch.rows)
            if n_classes > 2:
                forget_block(scratch)
            for t in range(0, pair.size, LANES):
                at = second - 1 if t < pair.split else first, pair.rows[t]
                store(beta, t, load(rounds.multipliers, at))
            scores = rounds.scores[number, index]
            status, is_flat = _refit(job, pair, bounds, scale, scratch, scores)
            change = scratch.block.keys
            for t in range(0, pair.size, LANES):
                at = second - 1 if t < pair.split else first, pair.rows[t]
                effective = load(beta, t) * (0.0 if is_flat else 1.0)
                store(change, t, effective - load(rounds.effective, at))
                store(rounds.effective, at, effective)
                store(rounds.multipliers, at, load(beta, t))
            moved += dot(change, change, pair.size)
            size += dot(beta, beta, pair.size)
            rounds.status[number] = max(rounds.status[number], status)
            index += 1
    return math.sqrt(moved), math.sqrt(size)


@kernel
def run_rounds(
    jobs: np.ndarray, bounds: Floats, scratch: Scratch, weights: Weights, rounds: Rounds
) -> int:
    """Run rounds until the kernel matrix is due to be rebuilt. Return how many."""
    cache, job = scratch.cache, jobs[0]
    starts, n_rows = cache.points.starts, len(bounds)
    is_in_place = len(scratch.block.members) == 0
    forget(cache)
    if is_in_place:
        rows = make_pair(starts, 0, 1, scratch.rows).rows
        for t in range(0, n_rows, CHUNK):
            for segment in range(2):
                fetch(cache, kernel_of(job), rows[t : min(t + CHUNK, n_rows)], segment)
    trace = whole_trace = dot(weights.lengths, weights.lengths, len(weights.features))
    distance, n_dropped = 0.0, 0
    for number, count in enumerate(rounds.drops):
        for t in range(n_rows if is_in_place else 0):
            scratch.diagonal[t] = cache.values[t, t]
        moved, length = _refit_pairs(job, bounds, whole_trace / n_rows, scratch, rounds, number)
        distance += moved + _ROUND_OFF * (distance + length)
        if not math.isfinite(distance + trace):
            rounds.status[number] = OVERFLOW
        if count == 0 or rounds.status[number] == OVERFLOW or is_raised(cache.cancel):
            break
        leaving = rounds.dropped[n_dropped : n_dropped + count]
        find_weakest(
            weights, rounds.effective, starts, distance, 0.1 * _ROUND_OFF * length, leaving
        )
        n_dropped += count
        for feature in leaving:
            trace -= weights.lengths[feature] ** 2
        if trace < _LEAST_TRACE * whole_trace or number == len(rounds.drops) - 1:
            break
        downdate_rows(cache, weights.features, leaving, scratch.block.factors)
        if len(rounds.multipliers) == 1:
            downdate_block(scratch, weights.features, leaving)
    return number + 1
