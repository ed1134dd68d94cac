"""The Gram and solver kernels for callers' own code, in Python or under `@njit`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from foldwise_engine.jit import Flags, Floats, Ints, kernel
from foldwise_engine.learners.svm.gram import DENSE, GIVEN, Kernel, Points, fill_rows
from foldwise_engine.learners.svm.path import JOB, Solutions, solve_jobs
from foldwise_engine.learners.svm.rules import LINEAR, POLYNOMIAL, RBF, SIGMOID
from foldwise_engine.learners.svm.scratch import assemble_scratch, buffer_shapes
from foldwise_engine.learners.svm.working_set import MAX_BLOCK
from foldwise_engine.simd import LANES
from foldwise_engine.status import CONVERGED
from foldwise_engine.transposing import pack_panels
from foldwise_engine.workers import Threads

_CACHE_BYTES = 2e8


class Path(NamedTuple):
    """For each C: scores of new rows are K(new, training) @ multipliers + intercept."""

    multipliers: Floats  # (n_costs, n_rows) Positive for events, negative for the rest.
    intercepts: Floats
    converged: Flags


@register_jitable
def _points(storage: int, starts: Ints, rows: Floats, panels: Floats, measures: Floats) -> Points:
    depths = np.zeros((max(len(rows), len(measures)), len(starts) - 1), np.int64)
    ints, floats = np.zeros(0, np.int64), np.zeros(0)
    return Points(storage, starts, rows, panels, measures, depths, ints, ints, floats, floats)


@kernel
def _fill(points: Points, function: Kernel, rows: Ints, out: Floats) -> None:
    fill_rows(points, function, rows, rows, len(rows), 0, out, 0)


@register_jitable
def gram_matrix(
    A: Any, B: Any, kernel: str = "rbf", gamma: float = 1.0, coef0: float = 0.0, degree: int = 3
) -> Floats:
    """Kernel values between the rows of two matrices: (len(A), len(B)).

    `kernel` is "linear", "poly", "rbf" or "sigmoid", with scikit-learn's parameters.
    """
    if A.shape[1] != B.shape[1] or A.shape[1] == 0:
        raise ValueError("A and B must have the same number of features, and at least one.")
    if gamma < 0 or degree < 0:
        raise ValueError("gamma and degree must not be negative.")
    width, count = A.shape[1], len(B)
    if kernel == "linear":
        function = Kernel(LINEAR, 1.0, 0.0, 1, width)
    elif kernel == "poly" or kernel == "rbf" or kernel == "sigmoid":
        kind = POLYNOMIAL if kernel == "poly" else RBF if kernel == "rbf" else SIGMOID
        function = Kernel(kind, float(gamma), float(coef0), int(degree), width)
    else:
        raise ValueError("kernel must be 'linear', 'poly', 'rbf' or 'sigmoid'.")
    rows, columns = np.empty(A.shape), np.empty(B.shape)
    rows[:], columns[:] = A, B
    panels = np.empty((-(-count // LANES), width, LANES))
    pack_panels(columns, 0.0, panels)
    points = _points(DENSE, np.array([0, LANES * len(panels)]), rows, panels, np.zeros((0, 0)))
    out = np.empty((len(rows), LANES * len(panels)))
    _fill(points, function, np.arange(len(rows)), out)
    return np.ascontiguousarray(out[:, :count])


@register_jitable
def _set_up(gram: Any, is_event: Any, costs: Any, weights: Any, tol: float, cancel: Ints) -> Any:
    """The solver's arguments, where each row went, and where each cost went."""
    count = len(is_event)
    bounds = np.ones(count) if weights is None else np.asarray(weights) * np.ones(count)
    if gram.shape[0] != count or gram.shape[1] != count:
        raise ValueError("The Gram matrix must be square, with a row for each label.")
    if not ((costs > 0).all() and (costs <= 1e100).all() and (bounds >= 0).all() and tol > 0):
        raise ValueError("C and tol must be positive and finite, and weights not negative.")
    events, others = np.flatnonzero(is_event != 0), np.flatnonzero(is_event == 0)
    if not (bounds[events].any() and bounds[others].any()):
        raise ValueError("Both classes need a row with a positive weight.")
    split = -(-len(events) // LANES) * LANES
    size = split - (-len(others) // LANES) * LANES
    places, matrix, padded = np.empty(count, np.int64), np.zeros((size, size)), np.zeros(size)
    places[events], places[others] = np.arange(len(events)), split + np.arange(len(others))
    for row in range(count):
        matrix[places[row]][places] = gram[row]
    padded[places] = bounds

    order, jobs = np.argsort(costs), np.zeros(len(costs), JOB)
    for j in range(len(jobs)):
        job = jobs[j]
        job["kind"], job["degree"], job["gamma"], job["seed"] = LINEAR, 1, 1.0, j - 1
        job["C"], job["tol"], job["max_steps"] = costs[order[j]], tol, 2.0**52
    starts, shape = np.array([0, split, size, size]), (len(jobs), 1)
    points = _points(GIVEN, starts, np.zeros((0, 0)), np.zeros((0, 0, 0)), matrix)
    rows, block, directions, vectors = buffer_shapes(starts, _CACHE_BYTES, MAX_BLOCK)
    buffers = np.empty(rows), np.empty(block), np.empty(directions), np.zeros(vectors)
    out = Solutions(
        np.zeros((len(jobs), 1, size)),
        np.zeros((len(jobs), 1, 0)),
        np.zeros(shape),
        np.full(shape, -1, np.int64),
        np.zeros(shape, np.int64),
        np.zeros(shape, np.bool_),
    )
    scratch = assemble_scratch(points, buffers[0], buffers[1], buffers[2], buffers[3], cancel)
    return (jobs, padded, scratch, out), places, np.argsort(order)


@register_jitable
def _gather(out: Solutions, places: Ints, jobs: Ints) -> Path:
    multipliers = out.multipliers[:, 0][jobs][:, places]
    multipliers[out.is_flat[:, 0][jobs]] = 0.0  # Where w = 0, round-off must not rank rows.
    return Path(multipliers, out.intercepts[:, 0][jobs], out.status[:, 0][jobs] == CONVERGED)


def solve_path(
    gram: Any,
    is_event: Any,
    costs: Any,
    weights: Any = None,
    tol: float = 1e-3,
    progress: Callable[[int], None] = lambda n_done: None,
    should_cancel: Callable[[], bool] = lambda: False,
) -> Path:
    """Solve the two-class SVM for each C, warm-starting from the lowest.

    Parameters
    ----------
    gram : ndarray of shape (n_rows, n_rows)
    is_event : ndarray of shape (n_rows,)
        True, or not 0, for the event.
    costs : ndarray of shape (n_costs,)
        The values of C, in any order.
    weights : ndarray of shape (n_rows,), optional
        Multiplies each row's C.
    tol : float
        The KKT violation below which a fit has converged.
    progress, should_cancel : callable
        Polled while it runs: the first with the number of costs solved. If the second returns
        True, `Cancelled` is raised. Compiled callers cannot pass these.
    """
    arrays = np.asarray(gram), np.asarray(is_event), np.asarray(costs, np.float64)
    (jobs, bounds, scratch, out), *orders = _set_up(*arrays, weights, tol, np.zeros(1, np.int64))

    def poll() -> bool:
        progress(int((out.status >= 0).sum()))
        return should_cancel()

    def run(worker: Any) -> None:
        cache = scratch.cache._replace(cancel=worker.cancel)
        solve_jobs(jobs, bounds, scratch._replace(cache=cache), out)

    Threads(1, should_cancel=poll).call(run)
    progress(len(jobs))
    return _gather(out, *orders)


@overload(solve_path, strict=False)
def _compile_solve_path(
    gram: Any, is_event: Any, costs: Any, weights: Any = None, tol: Any = 1e-3
) -> Any:
    def compiled(
        gram: Any, is_event: Any, costs: Any, weights: Any = None, tol: Any = 1e-3
    ) -> Path:
        arguments, places, jobs = _set_up(
            gram, is_event, costs, weights, tol, np.zeros(1, np.int64)
        )
        solve_jobs(*arguments)
        return _gather(arguments[3], places, jobs)

    return compiled
