"""Scalar rules that the CPU and the GPU both compile. So none may call another."""

from foldwise_engine.jit import subroutine

LEAST_CURVATURE = 1e-12


@subroutine
def move_pair(
    excess: float, curvature: float, rising: float, upper: float, falling: float, lower: float
) -> tuple[float, float, float]:
    """Minimise along one pair of multipliers. Return the step, and their new values."""
    headroom, legroom = upper - rising, falling - lower
    step = min(excess / (curvature if curvature > 0.0 else LEAST_CURVATURE), headroom, legroom)
    # Bound tests are exact comparisons, so a multiplier that reaches its bound must equal it.
    risen = upper if step == headroom else min(rising + step, upper)
    fallen = lower if step == legroom else max(falling - step, lower)
    return step, risen, fallen


@subroutine
def dust_size(largest_multiplier: float, largest_entry: float) -> float:
    """The distance from a bound that only round-off explains."""
    # Where kernel values are huge, tiny multipliers are real: leave any that shift a score.
    return min(1e-11 * largest_multiplier, 1e-9 / largest_entry)


@subroutine
def choose_intercept(free_residuals: float, n_free: float, high: float, low: float) -> float:
    """The mean residual of the free multipliers or, with none, the middle of the optimal range."""
    return free_residuals / n_free if n_free else 0.5 * (high + low)


@subroutine
def gain_over_constant(objective: float, first_cost: float, second_cost: float) -> float:
    """How far a primal objective is below the best constant model's, per unit of cost."""
    return (2.0 * min(first_cost, second_cost) - objective) / (first_cost + second_cost)
