"""The log-probability that a normal variable rounds to a given multiple of a step.

WEKA subtracts two values of the distribution function. Far above the mean that cancels to nothing,
which can decide the class, so the tails are computed in just that way. Near the mean, a narrow
interval of half-width r about z has probability 2 r phi(z) times the sum over k of
He_2k(z) r^2k / (2k + 1)!, with He the Hermite polynomials. That needs no special function.
"""

import math

import numpy as np

from foldwise_engine.jit import Floats, inlined, subroutine
from foldwise_engine.simd import (
    LANES,
    Vector,
    absolute,
    fma,
    largest,
    load,
    maximum,
    splat,
    store,
    where,
)

_FLOOR = 1e-75
_LOG_FLOOR = math.log(_FLOOR)
_BELOW_FLOOR, _ROUNDS_TO_ONE = -18.5, 8.5  # Of the distribution function, beyond these z.
_LOG_PEAK = -0.5 * math.log(2.0 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
# Within these limits the series is exact to round-off, and the subtraction loses few digits.
_WIDEST = 0.3  # r
_REACH = 0.6  # |z| r
_HIGHEST = 3.5  # z
_DEGREE = 12


@subroutine
def _distribution(z: float) -> float:
    tail = 0.5 * math.erfc(abs(z) * _ROOT_HALF)
    return 1.0 - tail if z > 0.0 else tail


@subroutine
def _by_series(z: Vector, radius: Vector) -> Vector:
    """The log of the sum. Its terms come from He_n(z) r^n / n!, by Hermite's recurrence."""
    slope, square = z * radius, 0.0 - radius * radius
    even, odd, excess = splat(1.0), slope, splat(0.0)
    for n in range(2, _DEGREE + 1, 2):
        even = fma(slope, odd, even * square) * (1.0 / n)
        odd = fma(slope, even, odd * square) * (1.0 / (n + 1))
        excess = fma(even, 1.0 / (n + 1), excess)
    t = excess / (2.0 + excess)  # log(1 + excess) is 2 atanh(t), and t is under 0.04.
    return t * fma(fma(fma(t * t, 2.0 / 7.0, 0.4), t * t, 2.0 / 3.0), t * t, 2.0)


@subroutine
def by_subtraction(gap: float, step: float, spread: float) -> float:
    """The log-probability at any distance from the mean; 0 for NaN."""
    if np.isnan(gap):
        return 0.0
    low, high = (gap - 0.5 * step) / spread, (gap + 0.5 * step) / spread
    if low > _ROUNDS_TO_ONE or high < _BELOW_FLOOR:
        return _LOG_FLOOR
    return math.log(max(_distribution(high) - _distribution(low), _FLOOR))


@subroutine
def log_peak(step: float, spread: float) -> float:
    return _LOG_PEAK + math.log(step / spread)


@inlined
def try_series(gap: Vector, step: Vector, spread: Vector, peak: Vector) -> Vector:
    """Log-probabilities at some distance from the mean. Positive where the series cannot serve."""
    scale = 1.0 / spread
    z, radius = gap * scale, splat(0.5 * step * scale)
    logs = maximum(peak - 0.5 * z * z + _by_series(z, radius), _LOG_FLOOR)
    logs = where(z < _HIGHEST, where(absolute(z) * radius < _REACH, logs, 1.0), 1.0)
    return where(radius < _WIDEST, logs, 1.0)


@subroutine
def log_chances(
    points: Floats, count: int, step: float, mean: float, spread: float, out: Floats
) -> None:
    """The log-probability of the interval around each of the first `count` points; 0 for NaN.

    Both arrays are padded to whole vectors.
    """
    peak = log_peak(step, spread)
    for start in range(0, count, LANES):
        logs = try_series(load(points, start) - mean, step, spread, peak)
        store(out, start, logs)
        if largest(logs) > 0.0:
            for i in range(start, min(start + LANES, count)):
                if out[i] > 0.0:
                    out[i] = by_subtraction(points[i] - mean, step, spread)
