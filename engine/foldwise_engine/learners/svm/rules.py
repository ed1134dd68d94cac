"""The formulas of the SVM, which the CPU and the GPU both compile. So none may call another.

A `Vector` argument is a vector on the CPU and one number on the GPU, where the names imported below
stand for their scalar forms.
"""

import math

from foldwise_engine.exponential import exp2
from foldwise_engine.jit import inlined, subroutine
from foldwise_engine.simd import Vector, absolute, fma, maximum, minimum, splat, where

LINEAR, POLYNOMIAL, RBF, SIGMOID = range(4)

LARGEST_KERNEL_VALUE = 3.4e38  # As in LIBSVM, which stores them in single precision.

_LEAST_CURVATURE = 1e-12
_LARGEST_RATIO = 1e6
_FINEST_TOL = 1e-13
_LOG2_E = math.log2(math.e)


@inlined
def extend_measure(kind: int, measure: Vector, x: Vector, z: float) -> Vector:
    """Add a feature to a squared distance, for RBF, or to a dot product."""
    if kind == RBF:
        return fma(x - z, x - z, measure)
    return fma(x, z, measure)


@inlined
def kernel_value(kind: int, gamma: float, coef0: float, degree: int, measure: Vector) -> Vector:
    if kind == RBF:
        return exp2(-gamma * _LOG2_E * measure)
    base = fma(gamma, measure, coef0)
    if kind == SIGMOID:
        decay = exp2(-2.0 * _LOG2_E * absolute(base))
        return where(base < 0.0, decay - 1.0, 1.0 - decay) / (1.0 + decay)
    power = base if degree & 1 else splat(1.0)
    while degree > 1:
        base, degree = base * base, degree >> 1
        if degree & 1:
            power = power * base
    return power


@inlined
def pair_curvature(first: Vector, second: float, between: Vector) -> Vector:
    """Along a pair of multipliers, from their kernel values. It is always positive."""
    curvature = fma(-2.0, between, first + second)
    return where(curvature > 0.0, curvature, _LEAST_CURVATURE)


@subroutine
def move_pair(
    excess: float, curvature: float, rising: float, upper: float, falling: float, lower: float
) -> tuple[float, float, float]:
    """Minimise along one pair of multipliers. Return the step, and their new values."""
    headroom, legroom = upper - rising, falling - lower
    step = min(excess / (curvature if curvature > 0.0 else _LEAST_CURVATURE), headroom, legroom)
    # Bound tests are exact comparisons, so a multiplier that reaches its bound must equal it.
    risen = upper if step == headroom else min(rising + step, upper)
    fallen = lower if step == legroom else max(falling - step, lower)
    return step, risen, fallen


@subroutine
def scaling_cost(is_any_bounded: bool, old_c: float, new_c: float) -> float:
    """The C to scale a solution to. With no multiplier at its bound, it is optimal as it is."""
    return new_c if is_any_bounded and new_c < _LARGEST_RATIO * old_c else old_c


@inlined
def scaled(
    beta: Vector, residual: Vector, sign: float, weight: Vector, old_c: float, c: float
) -> tuple[Vector, Vector]:
    """A multiplier and its residual, when the whole solution is scaled from `old_c` to `c`."""
    size, ratio = absolute(beta), c / old_c
    limit = c * weight  # The same product as the bound, so that it equals it exactly.
    size = where(size >= old_c * weight, limit, minimum(ratio * size, limit))
    return sign * size, sign - ratio * (sign - residual)


@inlined
def snapped(
    beta: Vector, lower: Vector, upper: Vector, largest_multiplier: float, largest_entry: float
) -> Vector:
    """A multiplier, put on its bound if only round-off keeps it off."""
    # Where kernel values are huge, tiny multipliers are real: leave any that shift a score.
    dust = min(1e-11 * largest_multiplier, 1e-9 / largest_entry)
    below, above = beta - lower, upper - beta
    return where(minimum(below, above) < dust, where(below < above, lower, upper), beta)


@subroutine
def choose_intercept(free_residuals: float, n_free: float, high: float, low: float) -> float:
    """The mean residual of the free multipliers or, with none, the middle of the optimal range."""
    return free_residuals / n_free if n_free else 0.5 * (high + low)


@inlined
def primal_share(
    beta: Vector, score: Vector, excess: Vector, lower: Vector, upper: Vector
) -> Vector:
    """A row's part of the primal objective. `excess` is its residual less the intercept."""
    return fma(0.5 * beta, score, maximum(upper * excess, lower * excess))


@subroutine
def gain_over_constant(objective: float, first_cost: float, second_cost: float) -> float:
    """How far a primal objective is below the best constant model's, per unit of cost."""
    return (2.0 * min(first_cost, second_cost) - objective) / (first_cost + second_cost)


@subroutine
def score_noise(largest_entry: float, squared_length: float) -> float:
    """The round-off to allow for in a score, given the multipliers' squared length."""
    return _FINEST_TOL * max(1.0, largest_entry * math.sqrt(squared_length))
