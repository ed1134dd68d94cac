"""The batched solver: a list of fits on one set of points, warm-started from one another."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Flags, Floats, Ints, kernel, spliced, subroutine
from foldwise_engine.learners.svm.active_set import Basis
from foldwise_engine.learners.svm.dual import Dual
from foldwise_engine.learners.svm.fit import fit_pair, rescale
from foldwise_engine.learners.svm.gradient import drop_anchor, recompute
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.hybrid import HANDOVER, STEPS_LEFT, Solver, allow
from foldwise_engine.learners.svm.linear import add_scores_by_normals, has_normal
from foldwise_engine.learners.svm.row_cache import (
    RowCache,
    fill_share,
    forget,
    is_whole,
    reserve_whole,
)
from foldwise_engine.learners.svm.rules import SIGMOID
from foldwise_engine.learners.svm.scoring import Tile, add_scores
from foldwise_engine.learners.svm.working_set import Block, Pair
from foldwise_engine.simd import LANES, clear, dot, load, store
from foldwise_engine.status import CONVERGED, OVERFLOW, UNCONVERGED

JOB = np.dtype(
    [
        ("width", np.int64),
        ("kind", np.int64),
        ("degree", np.int64),
        ("coef0", np.float64),
        ("gamma", np.float64),
        ("C", np.float64),
        ("tol", np.float64),
        ("max_steps", np.float64),
        # An earlier job, with no higher a C, to start from; or -1; or this job itself, whose
        # multipliers the caller has then filled in.
        ("seed", np.int64),
    ]
)


class Solutions(NamedTuple):
    """What the jobs produce. A pair's score is positive for its first class, as in LIBSVM."""

    multipliers: Floats  # (n_jobs, n_classes - 1, n_rows) A row's, against each other class.
    scores: Floats  # (n_jobs, n_pairs, n_test_columns)
    intercepts: Floats  # (n_jobs, n_pairs), like the rest.
    status: Ints
    steps: Ints
    is_flat: Flags  # Where w = 0, so that every score is the intercept.


class Scratch(NamedTuple):
    cache: RowCache
    dual: Dual
    block: Block  # Of no capacity where the problem is solved in place, on the whole matrix.
    basis: Basis
    diagonal: Floats
    totals: Floats
    rows: Ints
    indices: Ints


@register_jitable
def is_convex(kind: Any, coef0: Any) -> Any:
    return (kind != SIGMOID) & (coef0 >= 0.0)


@subroutine
def kernel_of(job: np.void) -> Kernel:
    return Kernel(job["kind"], job["gamma"], job["coef0"], job["degree"], job["width"])


@subroutine
def make_pair(starts: Ints, first: int, second: int, rows: Ints) -> Pair:
    split = starts[first + 1] - starts[first]
    size = split + starts[second + 1] - starts[second]
    first_row, second_row = starts[first], starts[second] - split
    for t in range(size):
        rows[t] = t + (first_row if t < split else second_row)
    return Pair(first, second, split, size, rows)


@spliced
def _walk(
    jobs: np.ndarray,
    begin: int,
    end: int,
    pair: Pair,
    index: int,
    weights: Floats,
    scratch: Scratch,
    out: Solutions,
) -> None:
    """Fit the jobs of one kernel on the pair of classes numbered `index`."""
    cache, dual, block, totals = scratch.cache, scratch.dual, scratch.block, scratch.totals
    function = kernel_of(jobs[begin])
    has_one_optimum = is_convex(function.kind, function.coef0)
    solver = Solver(scratch.diagonal, scratch.basis, totals, has_one_optimum, cache.cancel)
    status, n_support, intercept = UNCONVERGED, 0, 0.0
    for j in range(begin, end):
        job, seed = jobs[j], jobs[j]["seed"]
        if seed >= 0 and not (
            has_one_optimum and (seed == j or out.status[seed, index] == CONVERGED)
        ):
            seed = -1
        is_following = seed >= begin and seed == j - 1
        if not is_following:
            block.size[0] = scratch.basis.size[0] = totals[HANDOVER] = 0
            clear(dual.beta, pair.size)
            for t in range(0, pair.size if seed >= 0 else 0, LANES):
                against = pair.second - 1 if t < pair.split else pair.first
                store(dual.beta, t, load(out.multipliers, (seed, against, pair.rows[t])))
            drop_anchor(block, pair.size)
            recompute(cache, function, pair, dual, block)
        last_c = jobs[seed if seed >= 0 else j]["C"]
        is_bounded = rescale(dual, pair, block, weights, last_c, job["C"])
        allow(totals, job["max_steps"], pair.size)
        # Where no bound binds, the last certificate holds for every higher C.
        if is_bounded or not is_following or job["tol"] < jobs[seed]["tol"]:
            status, n_support, intercept = fit_pair(
                cache, function, pair, dual, block, solver, job["tol"]
            )

        for t in range(0, pair.size, LANES):
            against = pair.second - 1 if t < pair.split else pair.first
            store(out.multipliers, (j, against, pair.rows[t]), load(dual.beta, t))
        out.status[j, index], out.steps[j, index] = status, job["max_steps"] - totals[STEPS_LEFT]
        out.intercepts[j, index], out.is_flat[j, index] = intercept, n_support == 0


@spliced
def _score(function: Kernel, begin: int, end: int, scratch: Scratch, out: Solutions) -> None:
    """Score the test columns for the jobs of one kernel."""
    cache, n_columns = scratch.cache, out.scores.shape[2]
    for j in range(begin, end):
        for index in range(out.scores.shape[1]):
            clear(out.scores[j, index], n_columns)
    points, multipliers, sums = cache.points, out.multipliers[begin:end], out.scores[begin:end]
    if has_normal(points, function) and 2 * function.width < len(cache.slot_of):
        for j in range(end - begin if n_columns else 0):
            add_scores_by_normals(points, function, multipliers[j], cache.normal, sums[j])
    else:
        # The solver has no use for the cache's test columns.
        tile = Tile(cache.values, scratch.indices, scratch.block.factors)
        add_scores(points, function, points.starts, multipliers, tile, sums, cache.cancel)
    for j in range(begin, end):
        for index in range(out.scores.shape[1]):
            scores, share = out.scores[j, index], 0.0 if out.is_flat[j, index] else 1.0
            for t in range(0, n_columns, LANES):
                store(scores, t, share * load(scores, t) + out.intercepts[j, index])
            if not math.isfinite(dot(scores, scores, n_columns)):
                out.status[j, index] = OVERFLOW


@kernel
def solve_jobs(jobs: np.ndarray, weights: Floats, scratch: Scratch, out: Solutions) -> None:
    """Fit every job on every pair of classes, and score the test columns: the last segment.

    A row's bound is C times its weight. Neighbouring jobs with one kernel share its matrix.
    The cache must be empty, or hold the first job's whole matrix.
    """
    cache = scratch.cache
    n_classes = len(cache.points.starts) - 2
    end = 0
    while end < len(jobs):
        begin, function = end, kernel_of(jobs[end])
        while end < len(jobs) and kernel_of(jobs[end]) == function:
            end += 1
        if len(scratch.block.members) == 0:
            if not is_whole(cache):
                reserve_whole(cache)
                fill_share(cache, function, 0, 1)
            for t in range(len(weights)):
                scratch.diagonal[t] = cache.values[t, t]
        index = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                if is_raised(cache.cancel):
                    return
                pair = make_pair(cache.points.starts, first, second, scratch.rows)
                _walk(jobs, begin, end, pair, index, weights, scratch, out)
                index += 1
        _score(function, begin, end, scratch, out)
        forget(cache)
