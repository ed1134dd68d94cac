"""The array-level interface, for other programs. It imports neither pandas nor scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.errors import InputError
from foldwise.running import Running
from foldwise_engine.cancel import Cancelled
from foldwise_engine.data import Dataset, Split
from foldwise_engine.held_out import HeldOut
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.svm.embedded import gram_matrix, solve_path
from foldwise_engine.metrics import Metric
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.prepare.imputing import Impute
from foldwise_engine.prepare.scaling import ScaleRange, Standardise
from foldwise_engine.procedures.search import Searched, run_search
from foldwise_engine.selection.filters import Top
from foldwise_engine.splits import stratified_folds

__all__ = [
    "SVM",
    "Cancelled",
    "Candidate",
    "HeldOut",
    "Impute",
    "Metric",
    "ScaleRange",
    "Standardise",
    "Top",
    "evaluate",
    "gram_matrix",
    "solve_path",
    "stratified_folds",
]


def evaluate(
    X: Any,
    labels: Any,
    candidates: Sequence[Candidate],
    splits: Sequence[tuple[Any, Any]],
    *,
    weights: Any = None,
    n_jobs: int | None = None,
    memory: float | str | None = None,
    progress: Callable[[int], None] = lambda n_fits: None,
    should_cancel: Callable[[], bool] = lambda: False,
) -> Searched:
    """Fit every candidate on every split.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        NaN where a value is missing. It is never changed.
    labels : ndarray of shape (n_rows,)
        Classes numbered from 0. Of two, 1 is the event.
    candidates : sequence of Candidate
        Each is (steps, learner), such as `Candidate((Standardise(), Top(5)), SVM(C=10))`.
    splits : sequence of (train, test)
        Row numbers. Training rows may repeat.
    weights : ndarray of shape (n_rows,), optional
    n_jobs, memory
        As for `foldwise.GridSearchCV`.
    progress : callable
        Called, on a worker thread, with the number of fits that have just ended.
    should_cancel : callable
        Polled on the calling thread. If it returns True, `Cancelled` is raised.

    Returns
    -------
    Searched
        With `held_out`, `converged` for each candidate, `choices` for each split, and `failures`.
    """
    X, labels = np.ascontiguousarray(X, np.float64), np.asarray(labels)
    if X.ndim != 2 or labels.shape != X.shape[:1]:
        raise InputError(f"X is {X.shape} and labels {labels.shape}: give one label for each row.")
    if labels.dtype.kind not in "biu" or not 0 <= labels.min() < labels.max() < len(labels):
        raise InputError("labels must number two or more classes from 0.")
    if not (len(candidates) and len(splits)):
        raise InputError("There must be at least one candidate and one split.")
    if weights is not None:
        weights = np.array(np.broadcast_to(weights, labels.shape), np.float64)
    data, rows = (
        Dataset(X, labels.astype(np.int64), int(labels.max()) + 1, weights),
        np.arange(len(X)),
    )
    executor = replace(Running(n_jobs, memory).executor(), should_cancel=should_cancel)
    checked = [Split(rows[train], rows[test]) for train, test in splits]
    return run_search(data, Plan(candidates, checked), executor, progress)
