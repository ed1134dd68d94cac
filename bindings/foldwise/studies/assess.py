"""`foldwise.assess`: an honest account of a search over scikit-learn's objects."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import indexable

from foldwise.errors import InputError
from foldwise.model_selection.fast_path import make_dataset
from foldwise.model_selection.foreign import Foreign
from foldwise.model_selection.task import Task
from foldwise.model_selection.translate import Translator
from foldwise.running import Running
from foldwise.studies.assessment import Assessment, Experiment, Problem, Protocol
from foldwise_engine.plan import Candidate
from foldwise_engine.results import Unsupported


def assess(
    estimator: Any,
    param_grid: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    metric: str | None = None,
    resampling: str = "folds",
    folds: int = 10,
    repeats: int | None = None,
    nested: bool = False,
    permutations: int = 0,
    seed: int = 0,
    **running: Any,
) -> Assessment:
    """Search a grid, and estimate how well its winner will do, corrected for the search.

    Parameters
    ----------
    estimator : classifier or pipeline
    param_grid : dict or list of dicts
        As for `GridSearchCV`. `{}` assesses the estimator as it is.
    X : array-like or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Of two classes, the later in sorted order is the event.
    groups : array-like of shape (n_samples,), optional
        Rows of a group stay together in every split, resample and permutation.
    metric : str, optional
        What picks the winner: by default "auc", or "balanced_accuracy" for over two classes.
    resampling : {"folds", "leave-one-out", "bootstrap"}
    folds : int
        The number of stratified folds, and of inner folds when nesting.
    repeats : int, optional
        How often the folds are redrawn (1), or the number of bootstrap samples (200).
    nested : bool
        Also repeat the whole search inside each training set.
    permutations : int
        Also repeat it on this many shufflings of the labels, for a test against chance.
    seed : int
    **running
        `n_jobs`, `memory`, `checkpoint`, `client` and `backend`, as for `GridSearchCV`.

    Returns
    -------
    Assessment
    """
    X, y, groups = indexable(X, y, groups)
    task = Task(estimator, X, y, folds=[])
    if task.encoded is None or not is_classifier(estimator):
        raise InputError("assess needs a classifier, and one column of class labels.")
    how = Running(**running)
    how.check_size(ParameterGrid(param_grid))
    settings, translator = list(ParameterGrid(param_grid)), Translator(task)
    candidates = []
    for params in settings:
        outcome = translator(params)
        if isinstance(outcome, Unsupported):
            outcome = Candidate((), Foreign(task, params))
        if isinstance(outcome, Exception):
            raise outcome
        candidates.append(outcome)

    if groups is not None:
        groups = pd.factorize(np.ravel(groups))[0]
        if groups.min() < 0:
            raise InputError(f"Row {groups.argmin()} has no group. Give every row one.")
    data = make_dataset(task, translator)
    names = list(getattr(X, "columns", range(data.values.shape[1])))
    problem = Problem(data, groups, task.classes.tolist(), names, candidates, settings)
    protocol = Protocol(metric, resampling, folds, repeats, nested, permutations, seed)
    experiment = Experiment(problem, protocol, how.executor())
    with how.resuming(partial(task.digest, settings, groups, protocol)) as checkpoint:
        return experiment.run(checkpoint)
