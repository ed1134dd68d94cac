"""The state of one two-class problem, or of a block of it."""

import math
from typing import NamedTuple

from foldwise_engine.jit import Floats, subroutine
from foldwise_engine.simd import (
    LANES,
    Vector,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    total,
    where,
)


class Dual(NamedTuple):
    """Each array is a whole number of vectors long. Padding has lower = upper = 0."""

    beta: Floats
    residual: Floats
    lower: Floats
    upper: Floats


@subroutine
def slack(dual: Dual, t: int) -> Vector:
    """How far a vector of multipliers is from the nearer bound: above 0 where they are free."""
    beta = load(dual.beta, t)
    return minimum(beta - load(dual.lower, t), load(dual.upper, t) - beta)


@subroutine
def count_free(dual: Dual, size: int) -> int:
    counts = splat(0.0)
    for t in range(0, size, LANES):
        counts = counts + where(slack(dual, t) > 0.0, 1.0, 0.0)
    return int(total(counts))


@subroutine
def extremes(dual: Dual, size: int) -> tuple[float, float]:
    """The highest residual that can rise and the lowest that can fall.

    The first minus the second is the violation.
    """
    high, low = splat(-math.inf), splat(math.inf)
    for t in range(0, size, LANES):
        beta, residual = load(dual.beta, t), load(dual.residual, t)
        high = maximum(where(beta < load(dual.upper, t), residual, -math.inf), high)
        low = minimum(where(beta > load(dual.lower, t), residual, math.inf), low)
    return largest(high), smallest(low)
