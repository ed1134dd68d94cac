"""Shrinking: solving a large problem through a dense block of its most active multipliers.

Each round takes the free multipliers and the worst violators on either side, solves that block,
and passes the change on to every residual. Multipliers keep their places from round to round, and
from one C to the next, so only newcomers' rows are copied and the finisher's basis stays valid.
If the free multipliers do not all fit, those that have moved most stay.
"""

import math
from typing import NamedTuple

from foldwise_engine.jit import Floats, Ints, spliced, subroutine
from foldwise_engine.learners.svm.dual import Dual, count_free, extremes, slack
from foldwise_engine.learners.svm.gram import DENSE, Kernel, Points, fill_rows
from foldwise_engine.learners.svm.hybrid import WORK_LEFT, Solver, is_spent, solve_block
from foldwise_engine.learners.svm.row_cache import CHUNK, RowCache, accumulate, fetch
from foldwise_engine.simd import (
    LANES,
    absolute,
    clear,
    dot,
    gather,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    total,
    where,
)

MAX_BLOCK = 3584
MAX_NONCONVEX_BLOCK = 6144  # The route then decides the optimum, and a whole block takes LIBSVM's.

_SMALL_PAIR = 256  # Up to this size, a block holds the whole problem.
_NEWCOMERS = 32, 64  # Violators admitted on each side; or a twentieth of the free multipliers.
_FADE = 0.7  # What is left of a multiplier's motion after a round.


class Pair(NamedTuple):
    """Two classes' segments of the kernel matrix, laid end to end to make one problem."""

    first: int
    second: int
    split: int  # Where the second class begins.
    size: int
    rows: Ints  # (size,) Each multiplier's row, and column, in the kernel matrix.


class Block(NamedTuple):
    gram: Floats  # (capacity, capacity + LANES)
    dual: Dual
    size: Ints  # (1,)
    members: Ints  # (capacity,) Indices into the pair.
    panels: Floats  # The members' features, as in `Points`, if they are few. Otherwise empty.
    motion: Floats  # Over the pair: how far each multiplier has moved, with older rounds fading.
    anchor: Floats  # Over the pair, like the next: multipliers for `gradient`, and K times them.
    anchor_sums: Floats
    # The rest is scratch.
    new_places: Ints  # (capacity,)
    wanted: Floats  # Over the pair, like the rest: 1 or 0.
    keys: Floats
    rows: Ints
    factors: Floats


@subroutine
def add_to_residuals(
    cache: RowCache, kernel: Kernel, pair: Pair, rows: Ints, factors: Floats, residual: Floats
) -> None:
    for segment in (pair.first, pair.second):
        offset = 0 if segment == pair.first else pair.split
        accumulate(cache, kernel, rows, factors, segment, residual, offset)


@subroutine
def _want_largest(block: Block, size: int, quota: int) -> None:
    """Mark the `quota` largest keys above -inf.

    The cut is found by bisection, which counts with vectors where a sort would branch.
    """
    keys, wanted = block.keys, block.wanted
    lows, highs = splat(math.inf), splat(-math.inf)
    for t in range(0, size, LANES):
        key = load(keys, t)
        lows, highs = minimum(where(key > -math.inf, key, math.inf), lows), maximum(key, highs)
    low, high, above = smallest(lows), largest(highs), 0
    for _ in range(40):
        if above >= 0.9 * quota or not low < high:
            break
        middle = 0.5 * (low + high)
        counts = splat(0.0)
        for t in range(0, size, LANES):
            counts = counts + where(load(keys, t) > middle, 1.0, 0.0)
        if total(counts) > quota:
            low = middle
        else:
            high, above = middle, int(total(counts))
    for t in range(0, size, LANES):
        store(wanted, t, where(load(keys, t) > high, 1.0, load(wanted, t)))
    if above < 0.9 * quota:  # The rest are tied.
        for t in range(size):
            if low <= keys[t] <= high and above < quota:
                wanted[t] = 1.0
                above += 1


@subroutine
def _choose(dual: Dual, size: int, block: Block, solver: Solver) -> None:
    """Mark the multipliers that the next block should hold."""
    capacity, wanted, basis = len(block.members), block.wanted, solver.basis
    n_free = count_free(dual, size)
    quota = max(_NEWCOMERS[0], min(size // 64, _NEWCOMERS[1]), n_free // 20)
    takes_all = size <= (_SMALL_PAIR if solver.is_convex else capacity)
    keeps_free = n_free + 2 * quota + LANES <= capacity or size <= capacity
    for t in range(0, size, LANES):
        store(wanted, t, where(slack(dual, t) > 0.0, takes_all or keeps_free, takes_all))
    if takes_all:
        return
    if not keeps_free:
        # Those that moved most lately are coupled to others, and would soon violate again.
        quota = capacity // 8
        for t in range(0, size, LANES):
            motion = load(block.motion, t)
            store(block.keys, t, where(motion * slack(dual, t) > 0.0, motion, -math.inf))
        _want_largest(block, size, capacity - 2 * quota - LANES)
    for r in range(basis.size[0]):
        if wanted[block.members[basis.members[r]]] == 0.0:
            basis.size[0] = 0
            break
    for sign in (1.0, -1.0):  # Add the others with the best claims to rise, and to fall.
        bound = dual.upper if sign > 0.0 else dual.lower
        for t in range(0, size, LANES):
            room = absolute(load(bound, t) - load(dual.beta, t)) * (1.0 - load(wanted, t))
            store(block.keys, t, where(room > 0.0, sign * load(dual.residual, t), -math.inf))
        _want_largest(block, size, quota)


@subroutine
def _seat(size: int, block: Block, solver: Solver) -> int:
    """Give each newcomer a place in the block. Return how many there are."""
    members, wanted, count = block.members, block.wanted, block.size[0]
    n_staying = 0.0
    for place in range(count):
        n_staying += wanted[members[place]]
    if dot(wanted, wanted, size) < 0.6 * count or n_staying < 0.3 * count:
        count = solver.basis.size[0] = 0
    n_vacant = 0
    for place in range(count):
        block.new_places[n_vacant] = place
        n_vacant += wanted[members[place]] == 0.0
        wanted[members[place]] = 0.0
    n_new = 0
    for t in range(size):
        if wanted[t] > 0.0:
            if n_new >= n_vacant:
                block.new_places[n_new] = count
                count += 1
            members[block.new_places[n_new]] = t
            n_new += 1
    block.size[0] = count
    return n_new


@spliced
def _gather_rows(cache: RowCache, kernel: Kernel, pair: Pair, block: Block, n_new: int) -> None:
    """Pick the members' columns out of the newcomers' whole rows."""
    count, columns = block.size[0], block.rows[CHUNK:]
    for place in range(count):
        columns[place] = pair.rows[block.members[place]]
    for place in range(count, count + LANES):
        columns[place] = columns[0]
    for first in range(0, n_new, CHUNK):
        places = block.new_places[first : min(first + CHUNK, n_new)]
        rows = block.rows[: len(places)]
        for r in range(len(places)):
            rows[r] = columns[places[r]]
        for segment in (pair.first, pair.second):
            fetch(cache, kernel, rows, segment)
        for r in range(len(places)):
            source = cache.values[cache.slots[r]]
            if count * 12 > pair.size:  # Most lines are needed, and streaming beats hopping.
                for t in range(0, pair.size, 8):
                    prefetch(source, pair.rows[t])
            for place in range(0, count, LANES):
                store(block.gram, (places[r], place), gather(source, columns, place))


@spliced
def _compute_rows(points: Points, kernel: Kernel, pair: Pair, block: Block, n_new: int) -> None:
    """Compute the newcomers' rows over the members alone. Many will never need their whole rows."""
    for r in range(n_new):
        place = block.new_places[r]
        row = block.rows[r] = pair.rows[block.members[place]]
        for f in range(kernel.width):
            block.panels[place // LANES, f, place % LANES] = points.rows[row, f]
    starts = block.rows[n_new : n_new + 2]
    starts[0], starts[1] = 0, -(-block.size[0] // LANES) * LANES
    members = Points(DENSE, starts, points.rows, block.panels, points.measures[:0], *points[5:])
    fill_rows(members, kernel, block.rows, block.new_places, n_new, 0, block.gram, 0)


@spliced
def _admit(cache: RowCache, kernel: Kernel, pair: Pair, block: Block, n_new: int) -> None:
    """Bring the newcomers' rows and columns into the block."""
    gram, count, new_places = block.gram, block.size[0], block.new_places
    if len(block.panels):
        _compute_rows(cache.points, kernel, pair, block, n_new)
    else:
        _gather_rows(cache, kernel, pair, block, n_new)
    next_new = 0
    for place in range(count):
        if next_new < n_new and new_places[next_new] == place:
            next_new += 1
            continue
        store(gram, (place, count), 0.0)
        for r in range(n_new):
            gram[place, new_places[r]] = gram[new_places[r], place]


@spliced
def solve_by_blocks(
    cache: RowCache,
    kernel: Kernel,
    pair: Pair,
    dual: Dual,
    block: Block,
    solver: Solver,
    tol: float,
) -> None:
    """Bring the violation under `tol`, unless the fit's allowance runs out first."""
    inner, members = block.dual, block.members
    clear(block.motion, pair.size)
    while not is_spent(solver.totals, solver.cancel):
        high, low = extremes(dual, pair.size)
        if not high - low >= tol:
            break
        _choose(dual, pair.size, block, solver)
        n_new = _seat(pair.size, block, solver)
        _admit(cache, kernel, pair, block, n_new)
        count = block.size[0]
        for place in range(count):
            t = members[place]
            inner.beta[place], inner.residual[place] = dual.beta[t], dual.residual[t]
            inner.lower[place], inner.upper[place] = dual.lower[t], dual.upper[t]
            solver.diagonal[place] = block.gram[place, place]
        for padded in (inner.beta, inner.residual, inner.lower, inner.upper, solver.diagonal):
            store(padded, count, 0.0)

        # Precision is wasted on a block while multipliers outside it are far from optimal.
        block_tol = max(tol, 0.1 * (high - low)) if solver.is_convex else tol
        solve_block(block.gram, inner, -(-count // LANES) * LANES, solver, block_tol)

        for t in range(0, pair.size, LANES):
            store(block.motion, t, _FADE * load(block.motion, t))
        n_moved = 0
        for place in range(count):
            t = members[place]
            if inner.beta[place] != dual.beta[t]:
                block.rows[n_moved] = pair.rows[t]
                block.factors[n_moved] = dual.beta[t] - inner.beta[place]
                block.motion[t] += abs(block.factors[n_moved])
                dual.beta[t] = inner.beta[place]
                n_moved += 1
        if n_moved == 0:
            break
        add_to_residuals(cache, kernel, pair, block.rows[:n_moved], block.factors, dual.residual)
        solver.totals[WORK_LEFT] -= (20.0 + n_moved + n_new) * pair.size
