"""The log-probability that a normal variable rounds to a given multiple of a step.

WEKA subtracts two values of the distribution function. Far above the mean that cancels to nothing,
which can decide the class, so the tails are computed in just that way. Near the mean, a narrow
interval of half-width r about z has probability 2 r phi(z) times the sum over k of
He_2k(z) r^2k / (2k + 1)!, with He the Hermite polynomials. That needs no special function.
"""

import math

import numpy as np

from foldwise_engine.jit import Floats, subroutine

FLOOR = 1e-75

_LOG_FLOOR = math.log(FLOOR)
_LOG_PEAK = -0.5 * math.log(2.0 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
# Within these limits the series is exact to round-off, and the subtraction loses few digits.
_WIDEST = 0.15  # r
_REACH = 0.5  # |z| r
_HIGHEST = 3.5  # z
_DEGREE = 12


@subroutine
def _distribution(z: float) -> float:
    tail = 0.5 * math.erfc(abs(z) * _ROOT_HALF)
    return 1.0 - tail if z > 0.0 else tail


@subroutine
def log_chances(points: Floats, step: float, mean: float, spread: float, out: Floats) -> None:
    """For each point, a multiple of `step`, the log of its interval's probability; 0 for NaN."""
    radius, lowest, highest = 0.5 * step / spread, np.inf, -np.inf
    if radius <= _WIDEST:
        lowest, highest = -_REACH / radius, min(_REACH / radius, _HIGHEST)
        peak, square, scale = _LOG_PEAK + math.log(2.0 * radius), radius * radius, 1.0 / spread
        for i in range(len(points)):
            z = (points[i] - mean) * scale
            # The terms are He_n(z) r^n / n!, which follow Hermite's recurrence.
            before, term, excess = 1.0, z * radius, 0.0
            for n in range(2, _DEGREE + 1):
                before, term = term, (z * radius * term - square * before) * (1.0 / n)
                if n % 2 == 0:
                    excess += term * (1.0 / (n + 1))
            t = excess / (2.0 + excess)
            log_sum = 2.0 * t * (1.0 + t * t * (1.0 / 3.0 + t * t * (0.2 + t * t * (1.0 / 7.0))))
            value = peak - 0.5 * z * z + log_sum
            out[i] = value if value > _LOG_FLOOR else _LOG_FLOOR
    for i in range(len(points)):
        gap = points[i] - mean
        if np.isnan(gap):
            out[i] = 0.0
        elif not lowest * spread <= gap <= highest * spread:
            upper = _distribution((gap + 0.5 * step) / spread)
            out[i] = math.log(max(upper - _distribution((gap - 0.5 * step) / spread), FLOOR))
