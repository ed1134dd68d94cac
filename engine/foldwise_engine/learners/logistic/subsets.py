"""Many sets of features on one fold, each a feature away from a parent whose fit starts them."""

from functools import partial

import numpy as np

from foldwise_engine.fold import Fold
from foldwise_engine.jit import Ints
from foldwise_engine.learners.logistic.design import draw_sample, lay_out
from foldwise_engine.learners.logistic.jobs import Settings, solve_jobs
from foldwise_engine.learners.logistic.model import to_models
from foldwise_engine.results import Fits
from foldwise_engine.workers import Worker


def _with_intercept(subsets: Ints) -> Ints:
    return np.hstack([np.zeros((len(subsets), 1), np.int64), subsets + 1])


def fit_subsets(
    fold: Fold, settings: Settings, parent: Ints, subsets: Ints, worker: Worker
) -> Fits:
    """Fit each row of `subsets`, and score the test rows. Features are places in `fold.columns`."""
    sample = fold.memo.get(("sample", settings), partial(draw_sample, fold, settings.class_weight))
    design, centre = fold.memo.get(
        ("design", settings), partial(lay_out, sample, fold.take, settings.fit_intercept)
    )
    test = fold.memo.get("test", partial(fold.take, fold.test))
    goal, first, columns = settings.goal(), _with_intercept(parent[None]), _with_intercept(subsets)
    start = np.zeros((len(design.null_intercepts), len(design.spreads)))
    start[:, first[0]] = solve_jobs(design, first, [goal], worker).coefs[0]
    starts = start[:, columns].swapaxes(0, 1)
    solutions = solve_jobs(design, columns, [goal] * len(columns), worker, starts)
    models = to_models(solutions, centre[subsets], sample.classes, fold.n_classes, goal.l1 > 0)
    return models.fits(np.ascontiguousarray(test[:, subsets].swapaxes(0, 1)))
