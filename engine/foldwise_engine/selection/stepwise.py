"""Forward selection for plain logistic regression, as El Naqa et al. (2010) use it.

Each step fits the present model with each unused feature, and adds the one with the largest
chi-square. There is no threshold and no removal. The whole path is one kernel call.

Features are made orthogonal to those already chosen. That changes no statistic of a newcomer,
keeps the fits well conditioned, and shows which features have nothing left to add.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from foldwise_engine.cancel import is_raised
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints, kernel, subroutine
from foldwise_engine.learners.logistic.design import Design, draw_sample, lay_out
from foldwise_engine.learners.logistic.factor import factorise
from foldwise_engine.learners.logistic.jobs import Solutions
from foldwise_engine.learners.logistic.likelihood import differentiate, fill_hessian
from foldwise_engine.learners.logistic.model import Models, to_models
from foldwise_engine.learners.logistic.solver import EXACT, NO_LOSS, SEPARATED, Goal, minimise
from foldwise_engine.learners.logistic.step import Work, make_work
from foldwise_engine.plan import Ranking
from foldwise_engine.results import FitError
from foldwise_engine.selection.greedy import check_forced
from foldwise_engine.simd import LANES, dot, fma, load, store
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Worker

# Separation drives Wald's statistic to 0. "wald" then uses the likelihood ratio's instead, and
# "plain_wald" does not.
Criterion = Literal["wald", "likelihood_ratio", "plain_wald"]
_WALD, _LIKELIHOOD_RATIO, _PLAIN_WALD = range(3)

_COLLINEAR = 1e-7  # A feature with less than this share of its spread left adds nothing.
_TIE = 1e-6  # Statistics this close are equal to the solver's precision.


class Path(NamedTuple):
    """Entry i is for the model of order i + 1. It ends early if no feature can be added."""

    columns: Ints  # Numbered as in `fold.columns`, in order of entry.
    statistics: Floats  # Chi-square on entry, with a degree of freedom fewer than the classes.
    deviances: Floats
    models: Models  # Over `columns`, with zeros for those that enter later.


class _Trail(NamedTuple):
    """Entry 0 is the null model's. Coefficients are for the orthogonal columns."""

    columns: Ints
    statistics: Floats
    losses: Floats
    ends: Ints  # (2, 1 + k) Status and rounds.
    coefs: Floats  # (1 + k, n_outputs, 1 + k)
    shares: Floats  # (1 + k, n_columns) How much of each chosen column was taken out of the others.
    floors: Floats  # (n_columns,) The least spread that is not round-off; negative once chosen.
    trial: Floats


@subroutine
def _take_out(design: Design, chosen: int, floors: Floats, shares: Floats) -> None:
    """Make every unused column orthogonal to the chosen one, or zero if nothing is left of it."""
    panels, block = design.panels, design.panels.shape[2]
    floors[chosen], shares[chosen], length = -1.0, 1.0, 0.0
    for b in range(len(panels)):
        length += dot(panels[b, chosen], panels[b, chosen], block)
    for j in range(len(floors)):
        if floors[j] <= 0.0 or length == 0.0:
            continue
        left = 0.0
        for b in range(len(panels)):
            shares[j] += dot(panels[b, chosen], panels[b, j], block) / length
        for b in range(len(panels)):
            line = panels[b, j]
            for t in range(0, block, LANES):
                store(line, t, fma(-shares[j], load(panels, (b, chosen, t)), load(line, t)))
            left += dot(line, line, block)
        design.spreads[j] = design.spreads[chosen] * math.sqrt(left / length)
        if design.spreads[j] < floors[j]:
            design.spreads[j] = floors[j] = 0.0
            for b in range(len(panels)):
                for t in range(0, block, LANES):
                    store(panels, (b, j, t), 0.0)


@subroutine
def _wald(design: Design, columns: Ints, coefs: Floats, work: Work) -> float:
    """Wald's chi-square for the last column, from the last rows of the information's factor."""
    model, factor, width = work.model, work.model.factor, len(columns)
    n_outputs = len(coefs) // width
    first = min(n_outputs - 1, 1)  # Of several outputs, the first is the reference.
    count, size = n_outputs - first, (n_outputs - first) * width
    for c in range(count):
        for j in range(width):
            model.members[c * width + j] = (first + c) * width + j
            factor.order[j * count + c] = c * width + j
        model.move[c] = coefs[(first + c + 1) * width - 1] - first * coefs[width - 1]
    differentiate(design, columns, coefs, work.trial_gradient, work.rows)
    fill_hessian(design, columns, model.members[:size], work.rows, model.hessian, work.cancel)
    for i in range(size):
        model.hessian[i, i] *= 1.0 + 1e-13  # Separation must leave a small pivot, not a lost one.
    factor.size[0], start, statistic = size, size - count, 0.0
    factorise(factor, model.hessian, work.cancel)
    for c in range(count):
        z = factor.pivots[start + c] * model.move[c]
        for other in range(c + 1, count):
            z += factor.upper[start + c, start + other] * model.move[other]
        statistic += z * z
    return statistic


@subroutine
def _try_last(
    design: Design, trail: _Trail, step: int, criterion: int, work: Work
) -> tuple[float, float, int, int]:
    """Fit the first 1 + `step` columns. Return the last one's statistic, and how the fit ended."""
    columns, parent, before = (
        trail.columns[: step + 1],
        trail.coefs[step - 1],
        trail.losses[step - 1],
    )
    coefs = trail.trial[: len(parent) * (step + 1)]
    for j in range(len(coefs)):
        coefs[j] = parent[j // (step + 1), j % (step + 1)]
    if trail.ends[0, step - 1] != CONVERGED and before >= NO_LOSS * design.null_loss:
        coefs[0] = np.nan  # Coefficients on their way to infinity are no place to start.
    work.model.size[0], work.spent[0] = 0, 0.0
    status, rounds, loss = minimise(design, columns, Goal(0.0, 0.0, 1e-9, EXACT, 300), coefs, work)
    if criterion == _LIKELIHOOD_RATIO or (criterion == _WALD and status == SEPARATED):
        return max(2.0 * (before - loss), 0.0), loss, status, rounds
    return _wald(design, columns, coefs, work), loss, status, rounds


@kernel
def _walk(design: Design, forced: Ints, criterion: int, trail: _Trail, work: Work) -> int:
    """Return how many features entered."""
    for step in range(1, len(trail.columns)):
        _take_out(design, trail.columns[step - 1], trail.floors, trail.shares[step - 1])
        is_forced, best, to_beat = step <= len(forced), 0, -1.0
        for j in range(1, len(trail.floors)):
            is_open = j == forced[step - 1] if is_forced else trail.floors[j] > 0.0
            if not is_open or is_raised(work.cancel):
                continue
            trail.columns[step] = j
            statistic, loss, status, rounds = _try_last(design, trail, step, criterion, work)
            if statistic > to_beat:
                best, to_beat = j, statistic + _TIE * (1.0 + statistic)
                trail.statistics[step], trail.losses[step] = statistic, loss
                trail.ends[0, step], trail.ends[1, step] = status, rounds
                for t in range(trail.coefs.shape[1] * (step + 1)):
                    trail.coefs[step, t // (step + 1), t % (step + 1)] = trail.trial[t]
        if best == 0:
            return step - 1
        trail.columns[step] = best
    return len(trail.columns) - 1


def forward_path(
    fold: Fold,
    k: int,
    worker: Worker,
    criterion: Criterion = "wald",
    force: tuple[int, ...] = (),
) -> Path:
    """Select up to k features on a fold's training rows, whose weights count as repeats.

    `force` lists places in `fold.columns` that enter first. A tie goes to the earlier place, and
    constant or collinear features are skipped. The test rows' outputs at every order are
    `path.models.fits(replace(fold, columns=path.columns).take(fold.test))`.
    """
    check_forced(force, len(fold.columns), k)
    sample, size = draw_sample(fold, None), 1 + min(k, len(fold.columns))
    design, centre = lay_out(sample, fold.take, fit_intercept=True)
    n_outputs, work = len(design.null_intercepts), make_work(design, size, worker.cancel)
    if n_outputs * size > len(work.model.members):
        raise FitError(f"Stepwise selection fits at most {len(work.model.members)} coefficients.")
    trail = _Trail(
        columns=np.zeros(size, np.int64),
        statistics=np.zeros(size),
        losses=np.full(size, design.null_loss),
        ends=np.full((2, size), CONVERGED),
        coefs=np.zeros((size, n_outputs, size)),
        shares=np.zeros((size, len(design.spreads))),
        floors=_COLLINEAR * design.spreads,
        trial=np.empty(n_outputs * size),
    )
    trail.coefs[0, :, 0] = design.null_intercepts
    forced = np.array(force, np.int64) + 1
    count = _walk(design, forced, get_args(Criterion).index(criterion), trail, work)
    worker.check_cancelled()
    if count == 0:
        raise FitError("Every feature is constant, so none can be selected.")

    entries, whole = slice(1, count + 1), slice(count + 1)
    mixing = np.triu(trail.shares[whole, trail.columns[whole]], 1) + np.eye(count + 1)
    coefs = trail.coefs[entries, :, whole] @ np.linalg.inv(mixing).T
    places, solutions = trail.columns[entries] - 1, Solutions(coefs, *trail.ends[:, entries])
    models = to_models(solutions, centre[places], sample.classes, fold.n_classes, has_lasso=False)
    return Path(fold.columns[places], trail.statistics[entries], 2 * trail.losses[entries], models)


@dataclass(frozen=True)
class Stepwise(Ranking):
    """Keep the first k features to enter."""

    criterion: Criterion = "wald"
    force: tuple[int, ...] = ()  # Places among the features that reach it, in the table's order.

    def apply(self, fold: Fold, worker: Worker) -> Fold:
        # In a pipeline, the weights are the classifier's.
        unweighted = replace(fold.in_table_order(), weights=None)
        path = forward_path(unweighted, self.k, worker, self.criterion, self.force)
        return replace(fold, columns=path.columns)
