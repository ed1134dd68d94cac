"""The solver for larger problems: SMO on a working set, with the rest spread across the device.

A round is four launches, for all walks at once: `steer` chooses the working set, `fill_grams`
builds its matrix, `solve_seated` improves it, and `spread` passes the change on to every residual.
Kernel values are computed where they are needed, so memory grows only as the rows do. As in
ThunderSVM (Wen et al., JMLR 19, 2018), half of the set is renewed in each round.

No sort is needed. Each thread has four seats for its own rows, and gives two of them to its worst
violators, so the set always holds the worst pair of all. A fit stops when `fit.advance` accepts it
or hands it over.
"""

import math
from typing import Any

from foldwise_engine.cuda.block import (
    N_VECTORS,
    Dual,
    carve,
    count_before,
    device,
    launchable,
    own,
    place_in_grid,
    position,
    shared_dual,
)
from foldwise_engine.cuda.fit import advance, allowance, begin, extremes, record, snap_to_bounds
from foldwise_engine.cuda.gram import four_values
from foldwise_engine.cuda.smo import run_smo
from foldwise_engine.cuda.wave import CHECKING, FRESH, OVER, SOLVING, Wave
from foldwise_engine.jit import Floats, Ints

_EMPTY = -1
_LEAST_CHARGE = 1 / 16  # In steps for each seat: a round is never free, so their number is bounded.


@device
def _scratch(wave: Wave, walk: Any) -> tuple[Dual, Floats, Ints]:
    """The walk's dual, and the factors and rows of its list."""
    first, size = walk["vectors"], walk["size"]
    start = (N_VECTORS + 1) * first
    factors = wave.vectors[start : start + size]
    return carve(wave.vectors, start + size, size), factors, wave.listed[first : first + size]


@device
def _open_list(walk: Any, count: int) -> int:
    """Return where this thread's entries go. The order is fixed, and so is that of the sums."""
    (thread, n_threads), start = position(), count_before(count)
    if thread == n_threads - 1:
        walk["n_listed"] = start + count
    return start


@device
def _seat(dual: Dual, seats: Ints) -> None:
    """Renew this thread's seats: the last riser and faller stay, and a new one of each joins."""
    beta, residual, lower, upper, _ = dual
    thread, n_threads = position()
    first, second = seats[thread + 2 * n_threads], seats[thread + 3 * n_threads]
    seats[thread], seats[thread + n_threads] = first, second
    high, low, riser, faller = -math.inf, math.inf, _EMPTY, _EMPTY
    for t in own(len(beta)):
        multiplier, value, is_new = beta[t], residual[t], (t != first) & (t != second)
        if is_new & (multiplier < upper[t]) & (value >= high):
            high, riser = value, t
        if is_new & (multiplier > lower[t]) & (value <= low):
            low, faller = value, t
    seats[thread + 2 * n_threads] = riser
    seats[thread + 3 * n_threads] = _EMPTY if faller == riser else faller


@device
def _list_support(walk: Any, beta: Floats, factors: Floats, listed: Ints) -> None:
    count = 0
    for t in own(len(beta)):
        count += beta[t] != 0.0
    place = _open_list(walk, count)
    for t in own(len(beta)):
        if beta[t] != 0.0:
            listed[place], factors[place] = t, beta[t]
            place += 1


@launchable
def steer(wave: Wave) -> None:
    """Judge a fit that was being checked. Then seat a working set, or ask for a check."""
    number = place_in_grid()[0]
    walk = wave.walks[number]
    phase, job, target, steps = walk["phase"], walk["job"], walk["target"], walk["steps"]
    if phase == OVER:
        return
    dual, factors, listed = _scratch(wave, walk)
    seats, is_over = wave.seats[number * walk["gram_rows"] :], False
    if phase == FRESH:
        begin(wave, walk, dual, job)
        target = wave.jobs[job]["tol"]
        for seat in own(walk["gram_rows"]):
            seats[seat] = _EMPTY
    elif phase == CHECKING:
        job, target, steps, is_over = advance(wave, walk, dual, job, target, steps)

    high, low = extremes(dual)  # Its barriers come between all reads of the walk and the writes.
    if is_over:
        phase = OVER
    elif high - low >= target and steps < allowance(wave, walk, job):
        phase = SOLVING
        _seat(dual, seats)
    else:
        phase = CHECKING
        snap_to_bounds(dual)
        _list_support(walk, dual[0], factors, listed)
    if position()[0] == 0:
        walk["phase"], walk["job"], walk["target"], walk["steps"] = phase, job, target, steps
        # Precision is wasted on a working set while multipliers outside it are far from optimal.
        walk["block_target"] = max(target, 0.1 * (high - low))


@launchable
def solve_seated(wave: Wave) -> None:
    """Run SMO on the working set, and list the multipliers that moved."""
    number = place_in_grid()[0]
    walk = wave.walks[number]
    if walk["phase"] != SOLVING:
        return
    (dual, factors, listed), size = _scratch(wave, walk), walk["gram_rows"]
    inner, seats = shared_dual(size), wave.seats[number * size :]
    for seat in own(size):
        t = seats[seat]
        for vector in range(N_VECTORS):
            inner[vector][seat] = 0.0 if t == _EMPTY else dual[vector][t]
    # Walks keep pace with one another, so a long round would delay them all.
    most = min(size, allowance(wave, walk, walk["job"]) - walk["steps"])
    steps = run_smo(wave.grams, walk["grams"], size, inner, walk["block_target"], most)

    beta, solved, count = dual[0], inner[0], 0
    for seat in own(size):
        count += seats[seat] != _EMPTY and solved[seat] != beta[seats[seat]]
    place = _open_list(walk, count)
    for seat in own(size):
        t, value = seats[seat], solved[seat]
        if t != _EMPTY and value != beta[t]:
            listed[place], factors[place], beta[t] = t, value - beta[t], value
            place += 1
    if position()[0] == 0:
        walk["steps"] += max(steps, int(_LEAST_CHARGE * size), 1)


@launchable
def spread(wave: Wave) -> None:
    """Sum the listed rows, a thread to a column: as a change in the residuals, or afresh."""
    number, stripe, n_stripes = place_in_grid()
    (thread, n_threads), walk = position(), wave.walks[number]
    if walk["phase"] == OVER:
        return
    dual, factors, listed = _scratch(wave, walk)
    is_checking, last = walk["phase"] == CHECKING, walk["n_listed"] - 1
    n_columns = walk["n_columns"] if is_checking else walk["size"]
    for column in range(stripe * n_threads + thread, n_columns, n_stripes * n_threads):
        score = 0.0
        for r in range(0, last + 1, 4):
            b, c, d = min(r + 1, last), min(r + 2, last), min(r + 3, last)
            values = four_values(wave, walk, (listed[r], listed[b], listed[c], listed[d]), column)
            for k in range(4):
                if r + k <= last:
                    score += factors[r + k] * values[k]
        if is_checking:
            record(wave, walk, dual, walk["job"], column, score)
        else:
            dual[1][column] -= score
