"""Random draws for forests. Each is a function of a seed and a number, so no state is carried."""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats, Ints, inlined, kernel


class Sampling(NamedTuple):
    """How each tree's rows are weighted."""

    seed: np.uint64
    n_draws: int  # 0 for no bootstrap: rows then keep their weights.
    weights: Floats  # (n_rows,)
    bounds: Floats  # Cumulative weights, scaled to end at n_rows. Empty if all are equal.
    guide: Ints  # The row in whose interval of `bounds` each whole number lies.
    balances: bool  # Classes are given equal weight within each sample.

    @staticmethod
    def of(seed: int, n_draws: int, weights: Floats, balances: bool) -> "Sampling":
        bounds, guide = np.empty(0), np.empty(0, np.int64)
        if n_draws and weights.min() < weights.max():
            bounds = np.cumsum(weights)
            bounds = bounds / bounds[-1] * len(weights)
            guide = np.searchsorted(bounds, np.arange(len(weights)), side="right")
        return Sampling(np.uint64(seed), n_draws, weights, bounds, guide, balances)


@inlined
def derive(seed: np.uint64, number: int) -> np.uint64:
    """Output `number` of the SplitMix64 generator (Steele, Lea and Flood 2014)."""
    bits = seed + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(bits: np.uint64, count: int) -> int:
    return int(np.int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)))


@inlined
def seed_of_tree(sampling: Sampling, number: int) -> np.uint64:
    return derive(derive(sampling.seed, 0), number)


@kernel
def draw_rows(sampling: Sampling, number: int, out: Floats) -> None:
    """Set how many times each row is in a tree's sample; with no bootstrap, its weight."""
    n_rows, seed = len(out), derive(seed_of_tree(sampling, number), -2)
    for row in range(n_rows):
        out[row] = 0.0 if sampling.n_draws else sampling.weights[row]
    for draw in range(sampling.n_draws):
        bits = derive(seed, draw)
        row = below(bits, n_rows)
        if len(sampling.bounds):
            point, row = (bits >> np.uint64(32)) * (n_rows / 2.0**32), sampling.guide[row]
            while sampling.bounds[row] <= point and row < n_rows - 1:
                row += 1
        out[np.uint64(row)] += 1.0


@inlined
def balance(labels: Ints, sums: Floats, weights: Floats) -> None:
    """Scale weights so that the classes that are present weigh the same, keeping their sum."""
    sums[:] = 0.0
    for row in range(len(labels)):
        sums[labels[row]] += weights[row]
    total, n_present = 0.0, 0
    for weight in sums:
        total, n_present = total + weight, n_present + (weight > 0.0)
    for row in range(len(labels)):
        if weights[row] > 0.0:
            weights[row] *= total / (n_present * sums[labels[row]])
