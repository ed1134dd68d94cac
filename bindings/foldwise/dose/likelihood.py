"""Maximum likelihood for a few positive parameters, with profile and bootstrap intervals.

The search runs over the parameters' logarithms, within a box. An interval that reaches the
edge of the box is open on that side, and is reported with an infinite end.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from foldwise.dose.bins import Floats

FIRST_STEP = 0.02  # Along a profile, as a change in the logarithm. Later steps double.


class Estimate(NamedTuple):
    logs: Floats
    loss: float  # The negative log-likelihood.
    converged: bool


@dataclass(frozen=True)
class Likelihood:
    losses: Callable[[Floats], Floats]  # From parameters to each row's negative log-likelihood.
    box: Floats  # (n_parameters, 2) limits of the logarithms.
    counts: Floats  # How often each row counts.

    def loss(self, logs: Floats) -> float:
        return float(self.counts @ self.losses(np.exp(logs)))

    def maximise(self, start: Floats, held: int | None = None) -> Estimate:
        """Climb from a start, leaving the parameter `held` where it is."""
        free = np.arange(start.size) != held
        logs = start.copy()

        def objective(values: Floats) -> float:
            logs[free] = values
            # Far from its optimum a Poisson model's loss is astronomical; the logarithm tames it.
            return np.log1p(self.loss(logs))

        if not free.any():
            return Estimate(logs, self.loss(logs), converged=True)
        result = optimize.minimize(
            objective,
            start[free],
            method="SLSQP",
            bounds=self.box[free],
            options={"ftol": 1e-12, "maxiter": 500},
        )
        logs[free] = result.x
        return Estimate(logs, self.loss(logs), result.success)

    def at_edge(self, logs: Floats) -> Floats:
        """Return -1 for a parameter at its lower limit, 1 at its upper one, and otherwise 0."""
        return np.isclose(logs[:, None], self.box, rtol=0, atol=1e-6) @ np.array([-1.0, 1.0])

    def profile(self, best: Estimate, level: float) -> Floats:
        """Return each parameter's limits at which the likelihood-ratio test starts to reject."""
        ceiling = best.loss + special.chdtri(1, 1 - level) / 2
        ends = [
            [self._profile_end(best.logs, index, side, ceiling) for side in (-1, 1)]
            for index in range(best.logs.size)
        ]
        return np.array(ends)

    def _profile_end(self, inside: Floats, index: int, side: int, ceiling: float) -> float:
        def refit(value: float) -> Estimate:
            return self.maximise(np.where(np.arange(inside.size) == index, value, inside), index)

        step = FIRST_STEP
        while self.at_edge(inside)[index] != side:
            value = np.clip(inside[index] + side * step, *self.box[index])
            if (estimate := refit(value)).loss > ceiling:
                end = optimize.brentq(
                    lambda v: refit(v).loss - ceiling, inside[index], value, xtol=1e-6
                )
                return np.exp(end)
            inside, step = estimate.logs, 2 * step
        return side * np.inf

    def bootstrap(
        self, best: Estimate, level: float, n_resamples: int, rng: np.random.Generator
    ) -> Floats:
        """Return each parameter's percentile limits over resampled rows."""
        n_rows, draws = self.counts.size, []
        for _ in range(n_resamples):
            counts = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
            logs = replace(self, counts=counts.astype(np.float64)).maximise(best.logs).logs
            edge = self.at_edge(logs)
            draws.append(np.where(edge, np.copysign(np.inf, edge), np.exp(logs)))
        tails = [(1 - level) / 2, (1 + level) / 2]
        return np.quantile(draws, tails, axis=0, method="inverted_cdf").T
