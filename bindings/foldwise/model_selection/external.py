"""Steps that the engine does not know, wrapped so that it can run them once per split."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params
from threadpoolctl import threadpool_limits

from foldwise.estimators.svc import apply_kernel
from foldwise.model_selection.exact import configure, exact_f_scores
from foldwise.model_selection.task import Task
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.plan import External, Split

Parts = tuple[Any, Any]


def _inputs(task: Task, previous: Parts | None, split: Split) -> Parts:
    if previous is None:
        training, _ = _safe_split(task.estimator, task.X, None, split.train)
        return training, _safe_split(task.estimator, task.X, None, split.test, split.train)[0]
    # Other settings share these, and a step may work in place.
    training, test = (part.copy() if hasattr(part, "copy") else part for part in previous)
    return training, test


def wrap_transformer(
    task: Task, transformer: Any, params: dict[str, Any], fit_params: dict[str, Any]
) -> External:
    config = get_config()  # It is local to each thread.

    def transform(previous: Parts | None, split: Split) -> Parts:
        step = configure(transformer, params)
        with config_context(**config), exact_f_scores(step):
            training, test = _inputs(task, previous, split)
            y = _safe_indexing(task.y, split.train)
            extras = _check_method_params(task.X, fit_params, split.train)
            if hasattr(step, "fit_transform"):
                training = step.fit_transform(training, y, **extras)
            else:
                training = step.fit(training, y, **extras).transform(training)
            return training, step.transform(test)

    return External(transform)


def wrap_kernel(task: Task, kernel: Any) -> External:
    def transform(previous: Parts | None, split: Split) -> Parts:
        training, test = _inputs(task, previous, split)
        return apply_kernel(kernel, training, training), apply_kernel(kernel, test, training)

    return External(transform)


def wrap_score_function(task: Task, function: Any) -> Any:
    def score(training: Any, rows: Ints) -> Floats:
        result = function(training, task.classes[task.labels[rows]])
        return np.asarray(result[0] if isinstance(result, list | tuple) else result, np.float64)

    return score


class _BlasLimit:
    """Holds BLAS to one thread while any search needs that. The limit is process-wide."""

    def __init__(self) -> None:
        self._lock, self._holders, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._restore.enter_context(threadpool_limits(1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._restore.close()


one_blas_thread = _BlasLimit()
