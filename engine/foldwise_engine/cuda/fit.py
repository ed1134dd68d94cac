"""The stages of a fit that both solvers share: start, snap, certify, and move on or hand over.

They follow `learners.svm.fit`, on vectors in shared or in global memory. The device accepts only
what is plain: a violation under `tol` on recomputed residuals, and proof that w is not zero.
"""

import math
from typing import Any

from foldwise_engine.cuda.block import Dual, anyone, device, largest, own, position, reserve, total
from foldwise_engine.cuda.gram import four_values
from foldwise_engine.cuda.rules import on_device
from foldwise_engine.cuda.wave import Wave
from foldwise_engine.learners.svm.rules import (
    LARGEST_KERNEL_VALUE,
    choose_intercept,
    gain_over_constant,
    primal_share,
    scaled,
    scaling_cost,
    score_noise,
    snapped,
)

_FINEST_TARGET = 1e-8  # What is still in doubt at this violation is for the CPU to decide.

_choose_intercept = on_device(choose_intercept)
_gain_over_constant = on_device(gain_over_constant)
_primal_share = on_device(primal_share)
_scaled = on_device(scaled)
_scaling_cost = on_device(scaling_cost)
_score_noise = on_device(score_noise)
_snapped = on_device(snapped)


@device
def _sign(wave: Wave, walk: Any, t: int) -> float:
    return 1.0 if wave.values[walk["values"] + t] > 0.0 else -1.0


@device
def _score_at(walk: Any, job: int, column: int) -> int:
    return walk["scores"] + job * (walk["n_columns"] - walk["size"]) + column - walk["size"]


@device
def _rescale(wave: Wave, walk: Any, dual: Dual, old_c: float, new_c: float) -> None:
    """Set the bounds for a C no lower than the last, and scale the solution up with them."""
    beta, residual, lower, upper, _ = dual
    is_bounded = False
    for t in own(len(beta)):
        is_bounded |= abs(beta[t]) >= old_c * abs(wave.values[walk["values"] + t]) > 0.0
    c = _scaling_cost(anyone(is_bounded), old_c, new_c)
    for t in own(len(beta)):
        weight, sign = wave.values[walk["values"] + t], _sign(wave, walk, t)
        lower[t], upper[t] = min(new_c * weight, 0.0), max(new_c * weight, 0.0)
        beta[t], residual[t] = _scaled(beta[t], residual[t], sign, abs(weight), old_c, c)


@device
def begin(wave: Wave, walk: Any, dual: Dual, job: int) -> None:
    """Start a walk from multipliers of zero."""
    beta, residual, _, _, diagonal = dual
    for t in own(len(beta)):
        beta[t], residual[t] = 0.0, _sign(wave, walk, t)
        diagonal[t] = four_values(wave, walk, (t, t, t, t), t)[0]
    _rescale(wave, walk, dual, wave.jobs[job]["C"], wave.jobs[job]["C"])


@device
def allowance(wave: Wave, walk: Any, job: int) -> int:
    return min(walk["patience"], int(wave.jobs[job]["max_steps"]))


@device
def extremes(dual: Dual) -> tuple[float, float]:
    """The highest residual that can rise and the lowest that can fall."""
    beta, residual, lower, upper, _ = dual
    high, low = -math.inf, math.inf
    for t in own(len(beta)):
        high = max(high, residual[t]) if beta[t] < upper[t] else high
        low = min(low, residual[t]) if beta[t] > lower[t] else low
    return largest(high), -largest(-low)


@device
def _largest_size(vector: Any) -> float:
    size = 1e-300
    for t in own(len(vector)):
        size = max(size, abs(vector[t]))
    return largest(size)


@device
def snap_to_bounds(dual: Dual) -> None:
    """Put multipliers that only round-off keeps off a bound onto it."""
    beta, _, lower, upper, diagonal = dual
    largest_multiplier, largest_entry = _largest_size(beta), _largest_size(diagonal)
    for t in own(len(beta)):
        beta[t] = _snapped(beta[t], lower[t], upper[t], largest_multiplier, largest_entry)


@device
def record(wave: Wave, walk: Any, dual: Dual, job: int, column: int, score: float) -> None:
    """Keep one column of K beta, summed afresh: as a residual, or as a test row's score."""
    if column < walk["size"]:
        dual[1][column] = _sign(wave, walk, column) - score
    else:
        wave.scores[_score_at(walk, job, column)] = score


@device
def _certify(wave: Wave, walk: Any, dual: Dual, tol: float) -> tuple[bool, float]:
    """Return whether the fit can be accepted, and its intercept."""
    beta, residual, lower, upper, diagonal = dual
    high, low = extremes(dual)
    free_residuals = n_free = 0.0
    for t in own(len(beta)):
        if lower[t] < beta[t] < upper[t]:
            free_residuals, n_free = free_residuals + residual[t], n_free + 1.0
    intercept = _choose_intercept(total(free_residuals), total(n_free), high, low)

    objective = first_cost = second_cost = squares = 0.0
    for t in own(len(beta)):
        score, excess = _sign(wave, walk, t) - residual[t], residual[t] - intercept
        objective += _primal_share(beta[t], score, excess, lower[t], upper[t])
        first_cost, second_cost = first_cost + upper[t], second_cost - lower[t]
        squares += beta[t] * beta[t]
    gain = _gain_over_constant(total(objective), total(first_cost), total(second_cost))
    entry = _largest_size(diagonal)
    noise = _score_noise(entry, total(squares))
    return high - low < tol and noise < gain < math.inf and entry < LARGEST_KERNEL_VALUE, intercept


@device
def _hand_over(wave: Wave, walk: Any, dual: Dual) -> None:
    beta = dual[0]
    start = reserve(wave.n_handed, len(beta))
    for t in own(len(beta)):
        wave.handed[start + t] = beta[t]
    if position()[0] == 0:
        walk["handed"] = start


@device
def advance(
    wave: Wave, walk: Any, dual: Dual, job: int, target: float, steps: int
) -> tuple[int, float, int, bool]:
    """Judge a fit whose columns have been recorded, and set up what comes next.

    Return the job, target and count of steps to go on with, and whether the walk is over.
    """
    is_accepted, intercept = _certify(wave, walk, dual, wave.jobs[job]["tol"])
    if not is_accepted:
        if steps < allowance(wave, walk, job) and target > _FINEST_TARGET:
            return job, 1e-2 * target, steps, False
        _hand_over(wave, walk, dual)
        return job, target, steps, True
    for t in own(walk["n_columns"] - walk["size"]):
        wave.scores[_score_at(walk, job, walk["size"] + t)] += intercept
    if job + 1 == walk["end"]:
        return job + 1, target, steps, True
    _rescale(wave, walk, dual, wave.jobs[job]["C"], wave.jobs[job + 1]["C"])
    return job + 1, wave.jobs[job + 1]["tol"], 0, False
