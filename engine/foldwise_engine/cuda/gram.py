"""Kernel values on the device, summed feature by feature as `learners.svm.gram` sums them."""

import math
from typing import Any

from foldwise_engine.cuda.block import device, launchable, own, place_in_grid
from foldwise_engine.cuda.wave import CHECKING, OVER, Wave
from foldwise_engine.learners.svm.gram import RBF

Four = tuple[float, float, float, float]


@device
def _power(base: float, degree: int) -> float:
    power = base if degree & 1 else 1.0
    while degree > 1:
        base, degree = base * base, degree >> 1
        if degree & 1:
            power *= base
    return power


@device
def four_values(wave: Wave, walk: Any, rows: tuple[int, int, int, int], column: int) -> Four:
    """Between four rows and a column. A warp shares the rows, and its columns are adjacent."""
    job, values, stride = wave.jobs[walk["end"] - 1], wave.values, walk["n_columns"]
    gamma, line = job["gamma"], walk["values"]
    a = b = c = d = 0.0
    if job["kind"] == RBF:
        for _ in range(job["width"]):
            line += stride
            x = values[line + column]
            ga, gb = x - values[line + rows[0]], x - values[line + rows[1]]
            gc, gd = x - values[line + rows[2]], x - values[line + rows[3]]
            a, b, c, d = a + ga * ga, b + gb * gb, c + gc * gc, d + gd * gd
        rate = -gamma
        return math.exp(rate * a), math.exp(rate * b), math.exp(rate * c), math.exp(rate * d)
    for _ in range(job["width"]):
        line += stride
        x = values[line + column]
        a, b = a + x * values[line + rows[0]], b + x * values[line + rows[1]]
        c, d = c + x * values[line + rows[2]], d + x * values[line + rows[3]]
    offset, degree = job["coef0"], job["degree"]
    a, b = _power(gamma * a + offset, degree), _power(gamma * b + offset, degree)
    return a, b, _power(gamma * c + offset, degree), _power(gamma * d + offset, degree)


@launchable
def fill_grams(wave: Wave, seats_each: int) -> None:
    """Build each walk's matrix. With no seats of their own, walks share the same ones."""
    number, stripe, n_stripes = place_in_grid()
    walk = wave.walks[number]
    if walk["phase"] == CHECKING or walk["phase"] == OVER:
        return
    seats, stride = wave.seats[number * seats_each :], walk["gram_columns"]
    # Rows come in whole vectors, so in fours. An empty seat is -1, and any row can stand for it.
    for r in range(4 * stripe, walk["gram_rows"], 4 * n_stripes):
        rows = abs(seats[r]), abs(seats[r + 1]), abs(seats[r + 2]), abs(seats[r + 3])
        start = walk["grams"] + r * stride
        for t in own(stride):
            values = four_values(wave, walk, rows, abs(seats[t]))
            for k in range(4):
                wave.grams[start + k * stride + t] = values[k]
