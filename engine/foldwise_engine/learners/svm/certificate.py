"""What is checked and derived once the solver has stopped."""

import math

from foldwise_engine.jit import subroutine
from foldwise_engine.learners.svm.dual import Dual, count_free, slack
from foldwise_engine.learners.svm.rules import (
    choose_intercept,
    gain_over_constant,
    primal_share,
    snapped,
)
from foldwise_engine.simd import (
    LANES,
    absolute,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
    where,
)


@subroutine
def snap_to_bounds(dual: Dual, size: int, largest_entry: float) -> None:
    """Put multipliers that only round-off keeps off a bound onto it.

    One such multiplier would count as free, and send the intercept to an end of its interval.
    """
    sizes = splat(0.0)
    for t in range(0, size, LANES):
        sizes = maximum(absolute(load(dual.beta, t)), sizes)
    largest_multiplier = largest(sizes)
    for t in range(0, size, LANES):
        beta, lower, upper = load(dual.beta, t), load(dual.lower, t), load(dual.upper, t)
        store(dual.beta, t, snapped(beta, lower, upper, largest_multiplier, largest_entry))


@subroutine
def find_intercept(dual: Dual, size: int, high: float, low: float) -> float:
    residuals = splat(0.0)
    for t in range(0, size, LANES):
        residuals = residuals + where(slack(dual, t) > 0.0, load(dual.residual, t), 0.0)
    return choose_intercept(total(residuals), count_free(dual, size), high, low)


@subroutine
def compare_with_constant(dual: Dual, size: int, intercept: float) -> tuple[float, float]:
    """Return the primal objective's gain over the best constant model, and the scores' range.

    The gain is per unit of cost. If it is positive, the optimal w is not zero.
    """
    objective = positive = negative = splat(0.0)
    high, low = splat(-math.inf), splat(math.inf)
    for t in range(0, size, LANES):
        lower, upper, residual = load(dual.lower, t), load(dual.upper, t), load(dual.residual, t)
        score = where(upper > 0.0, 1.0, -1.0) - residual
        beta, excess = load(dual.beta, t), residual - intercept
        objective = objective + primal_share(beta, score, excess, lower, upper)
        positive, negative = positive + upper, negative - lower
        high = maximum(where(upper > lower, score, -math.inf), high)
        low = minimum(where(upper > lower, score, math.inf), low)
    gain = gain_over_constant(total(objective), total(positive), total(negative))
    return gain, largest(high) - smallest(low)
