"""Fitted models in the features' own units: one, or a path along C."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise_engine.data import ALL
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.logistic.design import Design, Sample, draw_sample, lay_out, mean_row
from foldwise_engine.learners.logistic.firth import solve_firth
from foldwise_engine.learners.logistic.inference import covariance
from foldwise_engine.learners.logistic.jobs import Settings, Solutions, solve_jobs
from foldwise_engine.learners.logistic.solver import SEPARATED, Goal
from foldwise_engine.learners.logistic.wide import project
from foldwise_engine.results import Fits
from foldwise_engine.status import CONVERGED, UNCONVERGED
from foldwise_engine.workers import Worker

_WIDE = 1.5  # Features per row above which a ridge problem is worth shrinking.
_MANY_ROWS = 800  # Above this, shrinking costs more than an easy fit, so that is tried first.


class Models(NamedTuple):
    """There is one output for two classes. Otherwise a class with no rows has intercept -inf."""

    coefs: Floats  # (n_models, n_outputs, n_features)
    intercepts: Floats  # (n_models, n_outputs)
    status: Ints  # CONVERGED, UNCONVERGED or SEPARATED.
    rounds: Ints
    covariance: Floats | None = None  # The first model's; see `inference.covariance`.

    def fits(self, features: Floats) -> Fits:
        """Outputs for rows that all models share, or for (n_models, n_rows, n_features)."""
        # BLAS could round equal rows differently, and so break their tie.
        scores = np.einsum("...rf,...cf->...rc", features, self.coefs) + self.intercepts[:, None]
        status = np.where(self.status == SEPARATED, UNCONVERGED, self.status)
        if scores.shape[2] == 1:
            return Fits(scores[:, :, 0], (scores[:, :, 0] > 0).astype(np.int64), status)
        return Fits(scores, scores.argmax(axis=2), status)


def to_models(
    solutions: Solutions, centre: Floats, classes: Ints, n_classes: int, has_lasso: bool
) -> Models:
    """Undo the centring, and give the outputs their classes. `centre` may have a row per model."""
    coefs = solutions.coefs[:, :, 1:]
    intercepts = solutions.coefs[:, :, 0] - np.einsum("...cf,...f->...c", coefs, centre)
    if n_classes > 2:
        if len(classes) == 2:
            coefs, intercepts = (np.hstack([-part, part]) / 2 for part in (coefs, intercepts))
        # A softmax ignores what its outputs share. scikit-learn's convention is a sum of zero.
        own_coefs = coefs if has_lasso else coefs - coefs.mean(axis=1, keepdims=True)
        own_intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
        coefs = np.zeros((len(coefs), n_classes, coefs.shape[2]))
        intercepts = np.full(coefs.shape[:2], -np.inf)
        coefs[:, classes], intercepts[:, classes] = own_coefs, own_intercepts
    return Models(coefs, intercepts, solutions.status, solutions.rounds)


def _ladder(design: Design, goal: Goal) -> list[Goal]:
    """Rough fits that lead down to a weak lasso, which from cold would overshoot and crawl back."""
    strong = 1e-3 * design.weight * design.spreads.mean()
    return [
        goal._replace(l1=goal.l1 * factor, l2=goal.l2 * factor, tol=1.0, promise=1e-3)
        for factor in 10.0 ** np.arange(12, 0, -1)
        if 0 < goal.l1 * factor < strong
    ]


def _solve(design: Design, path: Sequence[Settings], worker: Worker) -> Solutions:
    if path[0].firth:
        return solve_firth(design, path[0].goal(), worker)
    columns = np.arange(len(design.spreads))[None]
    size = design.panels.size * len(design.null_intercepts)
    goals = [settings.goal(size) for settings in path]
    ladder = _ladder(design, goals[0])
    coefs, status, rounds = solve_jobs(design, columns, ladder + goals, worker)
    return Solutions(coefs[len(ladder) :], status[len(ladder) :], rounds[len(ladder) :])


def _solve_wide(
    sample: Sample, take: Callable[[Ints], Floats], path: Sequence[Settings], worker: Worker
) -> tuple[Solutions, Floats]:
    fit_intercept = path[0].fit_intercept
    if len(path) == 1 and len(sample.rows) > _MANY_ROWS:
        design, centre = lay_out(sample, take, fit_intercept)
        solutions = _solve(design, [path[0]._replace(max_iter=min(path[0].max_iter, 1))], worker)
        if solutions.status[0] == CONVERGED:
            return solutions, centre
    features = take(sample.rows)
    centre = mean_row(features) * fit_intercept
    features -= centre
    square, restore = project(features, fit_intercept, path[-1].C * sample.weights.max())
    places = sample._replace(rows=np.arange(len(square)))
    design, offset = lay_out(places, lambda rows: np.ascontiguousarray(square[rows]), fit_intercept)
    solutions = _solve(design, path, worker)
    small = solutions.coefs[:, :, 1:]
    coefs = restore(small.reshape(-1, small.shape[2])).reshape(*small.shape[:2], -1)
    intercepts = solutions.coefs[:, :, :1] - small @ offset[:, None]
    return solutions._replace(coefs=np.concatenate([intercepts, coefs], axis=2)), centre


def fit_path(
    fold: Fold,
    path: Sequence[Settings],
    worker: Worker,
    width: int = ALL,
    with_covariance: bool = False,
) -> Models:
    """Fit a fold's training rows, each model starting from the one before.

    The settings differ only in C, which rises. One without a ridge or a lasso comes alone, and
    only then can there be a covariance.
    """
    first, matrix = path[0], None
    sample, take = draw_sample(fold, first.class_weight), partial(fold.take, width=width)
    has_lasso = first.is_penalised and first.l1_ratio > 0
    is_wide = len(fold.columns[:width]) > _WIDE * len(sample.rows)
    if is_wide and first.is_penalised and not has_lasso:
        solutions, centre = _solve_wide(sample, take, path, worker)
    else:
        design, centre = lay_out(sample, take, first.fit_intercept)
        solutions = _solve(design, path, worker)
        if with_covariance and not first.is_penalised and solutions.status[0] == CONVERGED:
            matrix = covariance(design, centre, solutions.coefs[0])
    models = to_models(solutions, centre, sample.classes, fold.n_classes, has_lasso)
    return models._replace(covariance=matrix)
