"""Many fits to one design, in one call."""

import math
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import ClassWeight
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.learners.logistic.solver import EXACT, Goal, minimise
from foldwise_engine.learners.logistic.step import Work, make_work
from foldwise_engine.workers import Worker

_TIGHTEST, _LOOSEST = 1e-11, 1e-7
_MOST_POINTS = 5  # Of an extrapolation.
_LARGE = 1_000_000  # Rows times coefficients.


class Settings(NamedTuple):
    """As in scikit-learn. C=math.inf is no penalty, and `firth` replaces the penalty by Firth's."""

    C: float = 1.0
    l1_ratio: float = 0.0
    class_weight: ClassWeight = None
    firth: bool = False
    fit_intercept: bool = True
    tol: float = 1e-4
    max_iter: int = 100

    @property
    def is_penalised(self) -> bool:
        """Whether it has a ridge or a lasso."""
        return math.isfinite(self.C) and not self.firth

    def goal(self, size: int = 0) -> Goal:
        """For a problem of `size` rows times coefficients.

        A loose `tol` saves little and costs the exact answer, so it is capped. Only on a large
        ridge problem, where each digit takes passes over the table, does it stand.
        """
        l1, l2 = self.l1_ratio / self.C, (1.0 - self.l1_ratio) / self.C
        tol, promise = max(float(self.tol), _TIGHTEST), EXACT
        if size > _LARGE and self.is_penalised and not l1:
            promise = min(max(tol * tol * 100, EXACT), 1e-6)
        else:
            tol = min(tol, _LOOSEST)
        return Goal(l1, l2, tol, promise, int(self.max_iter))


class Solutions(NamedTuple):
    coefs: Floats  # (n_jobs, n_outputs, n_columns)
    status: Ints
    rounds: Ints


@subroutine
def _extrapolate(goals: Floats, coefs: Floats, job: int) -> None:
    """Start from the last fit. A ridge is smooth in log C, so a close, even grid can do better."""
    first, ridges = job - 1, goals[:, 1]
    gap = math.log(ridges[first] / ridges[job]) if goals[job, 0] == 0.0 else math.inf
    while first > max(job - _MOST_POINTS, 0) and gap < 1.2:
        if not 0.5 * gap < math.log(ridges[first - 1] / ridges[first]) < 2.0 * gap:
            break
        first -= 1
    for j in range(coefs.shape[1]):
        coefs[job, j] = 0.0
    for point in range(first, job):
        share = 1.0  # Lagrange's.
        for other in range(first, job):
            if other != point:
                share *= math.log(ridges[job] / ridges[other])
                share /= math.log(ridges[point] / ridges[other])
        for j in range(coefs.shape[1]):
            coefs[job, j] += share * coefs[point, j]


@kernel
def _solve(
    design: Design, subsets: Ints, goals: Floats, coefs: Floats, ends: Ints, work: Work
) -> None:
    is_path = len(subsets) < len(coefs)
    for job in range(len(coefs)):
        goal = Goal(goals[job, 0], goals[job, 1], goals[job, 2], goals[job, 3], int(goals[job, 4]))
        # Without a penalty the classes may be separated, and the end then depends on the start.
        if goal.l1 + goal.l2 == 0.0:
            coefs[job, 0] = np.nan
        elif is_path and job:
            _extrapolate(goals, coefs, job)
        if not is_path:
            work.model.size[0], work.spent[0] = 0, 0.0
        columns = subsets[0 if is_path else job]
        ends[0, job], ends[1, job], _ = minimise(design, columns, goal, coefs[job], work)


def solve_jobs(
    design: Design, subsets: Ints, goals: list[Goal], worker: Worker, starts: Floats | None = None
) -> Solutions:
    """Fit each row of `subsets`, which lists columns, to its goal.

    A single row serves every goal, and each fit then starts from the one before.
    """
    shape = len(goals), len(design.null_intercepts), subsets.shape[1]
    coefs = np.full(shape, np.nan) if starts is None else np.array(starts, order="C")
    ends = np.empty((2, len(goals)), np.int64)
    work = make_work(design, subsets.shape[1], worker.cancel)
    _solve(design, subsets, np.array(goals), coefs.reshape(len(goals), -1), ends, work)
    worker.check_cancelled()
    return Solutions(coefs, *ends)
