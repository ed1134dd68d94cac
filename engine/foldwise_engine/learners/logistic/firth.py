"""Firth's (1993) bias-reduced fit, which is finite even when the classes are separated:

    minimise  loss - log det(information) / 2.

Fisher scoring, corrected by its last few secants, runs in an orthonormal basis of the columns. It
stops when no entry of the gradient there, per unit of weight, is above `tol` and the next step
promises less than 1e-18.
"""

from typing import NamedTuple

import numpy as np

from foldwise_engine.jit import Floats
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.learners.logistic.inference import information, log_chances
from foldwise_engine.learners.logistic.jobs import Solutions
from foldwise_engine.learners.logistic.solver import Goal
from foldwise_engine.status import CONVERGED, UNCONVERGED
from foldwise_engine.workers import Worker

_SECANTS = 4


class _Point(NamedTuple):
    contrasts: Floats  # Flat, class by class.
    objective: float
    gradient: Floats
    inverse: Floats  # Of the information.


def _assess(design: Design, contrasts: Floats) -> _Point:
    panels, weights = design.panels, design.weights
    targets = design.targets if design.targets.shape[1] == 1 else design.targets[:, 1:]
    count, width = targets.shape[1], panels.shape[1]
    logs = log_chances(panels, contrasts.reshape(count, width))
    chances = np.exp(logs)
    matrix = information(panels, weights, chances)
    sign, log_determinant = np.linalg.slogdet(matrix)
    if sign <= 0:
        return _Point(contrasts, np.inf, contrasts, matrix)
    own_logs = logs[:, 0] * (1 - targets.sum(axis=1)) + (targets * logs[:, 1:]).sum(axis=1)
    inverse, chances = np.asarray(np.linalg.inv(matrix), np.float64), chances[:, 1:]

    # With a row's variance V of the classes, and the covariance H of its scores, the log
    # determinant's derivative by those scores is V (diag(H) - 2 H chances).
    pull, parts = np.zeros_like(chances), inverse.reshape(count, width, count, width)
    for a in range(count):
        for b in range(count):
            shared = np.einsum("bjt,bjt->bt", parts[a, :, b] @ panels, panels)
            pull[:, a] += shared * ((a == b) - 2 * chances[:, b])
    pull = chances * (pull - (chances * pull).sum(axis=1, keepdims=True))
    residuals = weights[:, None] * (chances - targets - pull / 2)
    gradient = (residuals @ panels.transpose(0, 2, 1)).sum(axis=0).ravel()
    return _Point(contrasts, -(weights * own_logs).sum() - log_determinant / 2, gradient, inverse)


def _direction(point: _Point, secants: list[tuple[Floats, Floats]]) -> Floats:
    inverse = point.inverse
    for step, change in secants[-_SECANTS:]:
        if (product := step @ change) > 0:
            image = inverse @ change / product
            cross = np.outer(step, image - step * (1 + change @ image) / (2 * product))
            inverse = inverse - cross - cross.T
    return -inverse @ point.gradient


def _whitening(design: Design) -> Floats:
    """Rows that mix the columns into orthonormal ones. Dependent columns add none."""
    weighted = design.panels * np.sqrt(design.weights / design.weight)[:, None]
    upper = np.asarray(np.linalg.qr(np.hstack(list(weighted)).T, mode="r"))
    # On weighted z-scores, dependent columns split their effect alike for weights and repeats.
    means = np.zeros(upper.shape[1])
    if design.spreads[0]:
        means[1:], upper[0, 1:] = upper[0, 1:] / upper[0, 0], 0.0
    spreads = np.where(design.spreads > 0, np.linalg.norm(upper, axis=0), np.inf)
    _, values, vectors = np.linalg.svd(upper / spreads, full_matrices=False)
    kept = values > 1e-9 * values[0]
    mixing = vectors[kept] / values[kept, None] / spreads
    mixing[:, 0] -= mixing @ means
    return mixing


def solve_firth(design: Design, goal: Goal, worker: Worker) -> Solutions:
    mixing, n_outputs = _whitening(design), design.targets.shape[1]
    design, count = design._replace(panels=mixing @ design.panels), max(n_outputs - 1, 1)
    point = _assess(design, np.zeros(count * len(mixing)))
    secants: list[tuple[Floats, Floats]] = []
    status = UNCONVERGED
    for _ in range(goal.max_rounds + 1):
        step = _direction(point, secants)
        fall = -step @ point.gradient
        if np.abs(point.gradient).max(initial=0) <= goal.tol * design.weight and fall <= 1e-18:
            status = CONVERGED
        if status == CONVERGED or len(secants) == goal.max_rounds:
            break
        for length in 0.5 ** np.arange(30):
            worker.check_cancelled()
            trial = _assess(design, point.contrasts + length * step)
            rise = trial.objective - point.objective
            if rise <= 1e-13 * design.weight - 1e-4 * length * fall:
                break
        else:
            break
        secants.append((length * step, trial.gradient - point.gradient))
        point = trial
    coefs = np.zeros((1, n_outputs, mixing.shape[1]))
    coefs[0, -count:] = point.contrasts.reshape(count, -1) @ mixing
    return Solutions(coefs, np.array([status]), np.array([len(secants)]))
