"""Kernel values on the device, summed feature by feature as `learners.svm.gram` sums them."""

from typing import Any

from foldwise_engine.cuda.block import device, launchable, own, place_in_grid
from foldwise_engine.cuda.rules import on_device
from foldwise_engine.cuda.wave import CHECKING, OVER, Wave
from foldwise_engine.learners.svm.rules import extend_measure, kernel_value

Four = tuple[float, float, float, float]

_extend = on_device(extend_measure)
_kernel_value = on_device(kernel_value)


@device
def four_values(wave: Wave, walk: Any, rows: tuple[int, int, int, int], column: int) -> Four:
    """Between four rows and a column. A warp shares the rows, and its columns are adjacent."""
    job, values, stride = wave.jobs[walk["end"] - 1], wave.values, walk["n_columns"]
    kind, line = job["kind"], walk["values"]
    a = b = c = d = 0.0
    for _ in range(job["width"]):
        line += stride
        x = values[line + column]
        a = _extend(kind, a, x, values[line + rows[0]])
        b = _extend(kind, b, x, values[line + rows[1]])
        c = _extend(kind, c, x, values[line + rows[2]])
        d = _extend(kind, d, x, values[line + rows[3]])
    gamma, coef0, degree = job["gamma"], job["coef0"], job["degree"]
    return (
        _kernel_value(kind, gamma, coef0, degree, a),
        _kernel_value(kind, gamma, coef0, degree, b),
        _kernel_value(kind, gamma, coef0, degree, c),
        _kernel_value(kind, gamma, coef0, degree, d),
    )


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
