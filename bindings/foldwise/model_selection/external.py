"""Steps that the engine does not know, wrapped so that it can run them once per split."""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from foldwise.estimators.svc import apply_kernel
from foldwise.model_selection.exact import configure, exact_f_scores, make_exact
from foldwise.model_selection.task import Task
from foldwise_engine.data import Split
from foldwise_engine.jit import Ints
from foldwise_engine.plan import External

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

    def transform(previous: Parts | None, split: Split, labels: Ints) -> Parts:
        step = make_exact(configure(transformer, params))
        with config_context(**config), exact_f_scores(step):
            training, test = _inputs(task, previous, split)
            y = task.classes[labels[split.train]]
            extras = _check_method_params(task.X, fit_params, split.train)
            if hasattr(step, "fit_transform"):
                training = step.fit_transform(training, y, **extras)
            else:
                training = step.fit(training, y, **extras).transform(training)
            return training, step.transform(test)

    return External(transform)


def wrap_kernel(task: Task, kernel: Any) -> External:
    def transform(previous: Parts | None, split: Split, labels: Ints) -> Parts:
        training, test = _inputs(task, previous, split)
        return apply_kernel(kernel, training, training), apply_kernel(kernel, test, training)

    return External(transform)


def wrap_conversion(task: Task) -> External:
    """Reads X as plain numbers, categorical columns too, as scikit-learn does."""

    def transform(previous: Parts | None, split: Split, labels: Ints) -> Parts:
        training, test = (np.asarray(part, np.float64) for part in _inputs(task, None, split))
        return training, test

    return External(transform)
