"""The solver for problems that fit in shared memory: one launch takes whole walks.

Each fit is solved by SMO on the full Gram matrix, starting from the fit below it in C. It stops
when `fit.advance` accepts it or hands it over.
"""

from typing import Any

from foldwise_engine.cuda.block import (
    ROWS_EACH,
    Dual,
    barrier,
    device,
    launchable,
    place_in_grid,
    position,
    shared_dual,
)
from foldwise_engine.cuda.fit import advance, allowance, begin, record, snap_to_bounds
from foldwise_engine.cuda.smo import read_own, run_smo
from foldwise_engine.cuda.wave import Wave


@device
def _recompute(wave: Wave, walk: Any, dual: Dual, job: int) -> None:
    """Sum K beta afresh, over the training and the test columns."""
    (thread, n_threads), beta = position(), dual[0]
    start, stride = walk["grams"], walk["n_columns"]
    barrier()
    for first in range(0, stride, ROWS_EACH * n_threads):
        a = b = c = d = 0.0
        for row in range(len(beta)):
            factor = beta[row]
            if factor != 0.0:
                p, q, r, s = read_own(wave.grams, start + row * stride + first, stride - first)
                a, b, c, d = a + factor * p, b + factor * q, c + factor * r, d + factor * s
        for k in range(ROWS_EACH):
            column = first + thread + k * n_threads
            if column < stride:
                record(wave, walk, dual, job, column, (a, b, c, d)[k])


@launchable
def take_walks(wave: Wave) -> None:
    walk = wave.walks[place_in_grid()[0]]
    dual, job = shared_dual(walk["size"]), walk["job"]
    begin(wave, walk, dual, job)
    target, steps, is_over = wave.jobs[job]["tol"], 0, False
    while not is_over:
        steps_left = allowance(wave, walk, job) - steps
        steps += run_smo(wave.grams, walk["grams"], walk["n_columns"], dual, target, steps_left)
        snap_to_bounds(dual)
        _recompute(wave, walk, dual, job)
        job, target, steps, is_over = advance(wave, walk, dual, job, target, steps)
    if position()[0] == 0:
        walk["job"] = job
