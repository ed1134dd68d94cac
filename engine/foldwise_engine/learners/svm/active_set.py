"""An exact primal active-set method on a dense block: the finisher for fits where SMO crawls.

The basis is a set of m free multipliers with m - 1 directions Z among them, each summing to zero
and conjugate under the kernel: Z K Z' = I. With those, two matrix-vector products give

- the Newton step Z'Z r, which makes the members' residuals r equal;
- the direction that moves one more multiplier while keeping them equal.

A pivot follows one such direction to its minimum or to the first bound. At a minimum the new
multiplier joins the basis and its direction joins Z. A member that meets a bound leaves by one
Householder reflection. Zero curvature just runs to a bound, so singular kernels are no special
case. Slope and curvature are measured on the kernel itself: round-off in Z can slow the descent
but cannot reverse it. It stops when the violation is below `tol`.
"""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, subroutine
from foldwise_engine.learners.svm.dual import Dual, slack
from foldwise_engine.simd import (
    LANES,
    absolute,
    add_rows,
    clear,
    dot,
    fma,
    gather,
    lane_numbers,
    largest,
    load,
    locate,
    maximum,
    splat,
    store,
    total,
    where,
)

MAX_MEMBERS = 1024
RUNNING, SOLVED, STUCK = range(3)

_LEVEL = 0.125  # Members' residuals count as equal within this share of the tolerance.
_MAX_REFINEMENTS = 4
_ROUND_OFF = 4e-16
_PASSED_OVER = -1e-300  # The penalty of a free multiplier that the members already span.


class Basis(NamedTuple):
    """It depends on the kernel alone, so it carries over from one C to the next."""

    size: Ints  # (1,)
    members: Ints  # Indices into the block.
    directions: Floats  # Z, its rows padded with zeros to whole vectors.
    counting: Ints  # 0, 1, 2, ...
    gathered: Floats  # Scratch, over members.
    weights: Floats  # Scratch, over directions.
    direction: Floats  # Scratch, over members.
    change: Floats  # Scratch, over the block: K times the direction.
    penalty: Floats  # Over the block: -inf for members, so that pricing passes over them.


@subroutine
def _project(basis: Basis, m: int, sign: float) -> None:
    """direction = sign * Z'Z gathered."""
    for r in range(m - 1):
        basis.weights[r] = sign * dot(basis.directions[r], basis.gathered, m)
    clear(basis.direction, m + 1)
    add_rows(basis.directions, basis.counting, basis.weights, m - 1, 0, m, basis.direction, 0)


@subroutine
def _join(basis: Basis, m: int, curvature: float) -> None:
    """Add the current direction to Z, and with it members[m]."""
    if m % LANES == 0:
        for r in range(m - 1):
            store(basis.directions, (r, m), 0.0)
    scale = 1.0 / math.sqrt(curvature)
    for t in range(0, m + 1, LANES):
        store(basis.directions, (m - 1, t), scale * load(basis.direction, t))


@subroutine
def _leave(basis: Basis, m: int, place: int) -> None:
    """Reflect Z so that only its last direction moves members[place], then drop both."""
    directions, normal, last = basis.directions, basis.weights, m - 2
    basis.penalty[basis.members[place]] = 0.0
    basis.members[place] = basis.members[m - 1]
    if last <= 0:
        return
    length = 0.0
    for r in range(last + 1):
        normal[r] = directions[r, place]
        length += normal[r] * normal[r]
    length = math.copysign(math.sqrt(length), normal[last])
    normal[last] += length
    scale = -1.0 / (length * normal[last])
    clear(basis.gathered, m)
    add_rows(directions, basis.counting, normal, last + 1, 0, m, basis.gathered, 0)
    for r in range(last):
        factor = scale * normal[r]
        for t in range(0, m, LANES):
            store(
                directions, (r, t), fma(factor, load(basis.gathered, t), load(directions, (r, t)))
            )
    for r in range(last):
        directions[r, place] = directions[r, m - 1]
        directions[r, m - 1] = 0.0


@subroutine
def _worst_violator(dual: Dual, penalty: Floats, size: int, level: float) -> tuple[float, int]:
    best, best_at, at = splat(0.0), splat(0.0), lane_numbers()
    for t in range(0, size, LANES):
        beta, excess = load(dual.beta, t), load(dual.residual, t) - level
        rise = where(beta < load(dual.upper, t), excess, 0.0)
        fall = where(beta > load(dual.lower, t), 0.0 - excess, 0.0)
        value = maximum(rise, fall) + load(penalty, t)
        best_at = where(value >= best, at, best_at)
        best = maximum(value, best)
        at = at + LANES
    return locate(best, best_at)


@subroutine
def _next_free(
    dual: Dual, penalty: Floats, start: int, size: int, level: float, margin: float
) -> tuple[int, int]:
    """A free multiplier outside the basis, or -1; and where to go on from.

    Those within `margin` of the level are skipped. Copies of members always are, and could
    otherwise use up every burst of pivots without moving.
    """
    for t in range(start, size, LANES):
        room = where(load(penalty, t) < 0.0, 0.0, slack(dual, t))
        room = where(absolute(load(dual.residual, t) - level) > margin, room, 0.0)
        lane = int(largest(where(room > 0.0, lane_numbers(), -1.0)))
        if lane >= 0:
            return t + lane, t
    return -1, size


@subroutine
def _move(
    gram: Floats, diagonal: Floats, dual: Dual, size: int, basis: Basis, count: int
) -> tuple[float, int, float]:
    """Go downhill along the direction.

    Return the step, the member that met a bound (or -1), and the curvature (0 if lost in noise).
    """
    beta, residual, lower, upper = dual
    members, direction, change = basis.members, basis.direction, basis.change
    for r in range(count, count + LANES):  # Whole vectors are gathered. The direction is 0 there.
        members[r] = members[0]
    # Restore the zero sum, which round-off in Z would otherwise erode over many pivots.
    drift = splat(0.0)
    for r in range(0, count, LANES):
        drift = drift + load(direction, r)
    direction[0] -= total(drift)
    clear(change, size)
    add_rows(gram, members, direction, count, 0, size, change, 0)

    level = residual[members[0]]
    slopes = curvatures = noises = splat(0.0)
    for r in range(0, count, LANES):
        along = load(direction, r)
        slopes = fma(along, gather(residual, members, r) - level, slopes)
        curvatures = fma(along, gather(change, members, r), curvatures)
        noises = fma(along * along, absolute(gather(diagonal, members, r)), noises)
    slope, curvature, noise = total(slopes), total(curvatures), _ROUND_OFF * total(noises) + 1e-300
    sign = math.copysign(1.0, slope)

    # The nearest bound is the one that is approached fastest for its distance.
    best, best_at, at = splat(0.0), splat(0.0), lane_numbers()
    for r in range(0, count, LANES):
        along, now = sign * load(direction, r), gather(beta, members, r)
        bound = where(along > 0.0, gather(upper, members, r), gather(lower, members, r))
        rate = absolute(along) / maximum(absolute(bound - now), 1e-300)
        best_at = where(rate > best, at, best_at)
        best = maximum(rate, best)
        at = at + LANES
    blocker = locate(best, best_at)[1]
    t, along = members[blocker], sign * direction[blocker]
    bound = upper[t] if along > 0.0 else lower[t]
    step = abs(slope) / max(curvature, noise)
    if abs(bound - beta[t]) < step * abs(along):
        step = (bound - beta[t]) / along
    else:
        blocker = -1
    step *= sign
    for r in range(count):
        moved = np.uint64(members[r])  # Unsigned, so that no index is checked for wrapping round.
        beta[moved] = min(max(beta[moved] + step * direction[r], lower[moved]), upper[moved])
    if blocker >= 0:
        beta[t] = bound
    for r in range(0, size, LANES):
        store(residual, r, fma(-step, load(change, r), load(residual, r)))
    return step, blocker, curvature if curvature > noise else 0.0


@subroutine
def run_active_set(
    gram: Floats, diagonal: Floats, dual: Dual, size: int, basis: Basis, tol: float, max_pivots: int
) -> tuple[int, int]:
    """Return the number of pivots taken, and RUNNING, SOLVED or STUCK."""
    members, gathered, penalty = basis.members, basis.gathered, basis.penalty
    residual, m = dual.residual, basis.size[0]
    clear(penalty, size)
    for r in range(m):
        penalty[members[r]] = -math.inf
    state, pivots, refinements = RUNNING, 0, 0
    entering, scanned, must_level = -1, 0, False
    while pivots < max_pivots:
        if m == 0:
            # Any first member will do: one that cannot move leaves again at the next pivot.
            first_free = _next_free(dual, penalty, 0, size, 0.0, -1.0)[0]
            members[0] = max(first_free, 0) if entering < 0 else entering
            penalty[members[0]] = -math.inf
            m, entering = 1, -1
            continue

        clear(gathered, m)
        anchor = members[0]
        low = high = 0.0
        for r in range(m):
            gathered[r] = residual[np.uint64(members[r])] - residual[anchor]
            low, high = min(low, gathered[r]), max(high, gathered[r])
        is_newton = must_level or high - low > _LEVEL * tol
        if is_newton:
            refinements += 1
            _project(basis, m, 1.0)
        else:
            level = residual[anchor] + 0.5 * (low + high)
            if entering < 0:  # Multipliers that SMO or a warm start left free enter first.
                entering, scanned = _next_free(dual, penalty, scanned, size, level, _LEVEL * tol)
            if entering < 0:
                violation, entering = _worst_violator(dual, penalty, size, level)
                if not violation >= 0.5 * tol:
                    state = SOLVED
                    break
            for r in range(m):
                t = np.uint64(members[r])
                gathered[r] = gram[entering][t] - gram[anchor][t]
            _project(basis, m, -1.0)
            members[m] = entering
            basis.direction[m] = 1.0
            basis.direction[0] -= 1.0
        if refinements > _MAX_REFINEMENTS or m + 1 + LANES == len(members):
            state = STUCK
            break

        pivots += 1
        step, blocker, curvature = _move(
            gram, diagonal, dual, size, basis, m if is_newton else m + 1
        )
        # Slightly unequal members can tilt the slope against a violator, which then cannot move.
        must_level = blocker == m and step == 0.0
        if 0 <= blocker < m:
            _leave(basis, m, blocker)
            m, refinements = m - 1, 0
        elif not is_newton:
            if blocker < 0 and curvature > 0.0:
                _join(basis, m, curvature)
                m, penalty[entering] = m + 1, -math.inf
            elif blocker < 0:
                penalty[entering] = _PASSED_OVER
            entering = -1
            refinements = refinements if must_level else 0
    basis.size[0] = 0 if state == STUCK else m
    return pivots, state
