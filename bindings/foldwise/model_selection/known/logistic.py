"""Logistic regression."""

import math
from typing import Any

from sklearn import linear_model
from sklearn.linear_model._logistic import _check_solver

from foldwise.estimators.logistic import LogisticRegression, describe_logistic, read_penalty
from foldwise.model_selection.known.entry import Known, Params, read_class_weight
from foldwise.model_selection.task import Task
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.results import Unsupported


def _describe(settings: Params, task: Task) -> Logistic:
    if settings["solver"] == "liblinear":
        raise Unsupported("solver='liblinear' penalises the intercept, which the engine does not")
    return describe_logistic(settings, read_class_weight(settings["class_weight"], task))


def _describe_theirs(settings: Params, task: Task) -> Logistic:
    """A solver that cannot take the penalty fails here as it would in scikit-learn."""
    C, l1_ratio = read_penalty(settings)
    penalty = None if math.isinf(C) else {0.0: "l2", 1.0: "l1"}.get(l1_ratio, "elasticnet")
    _check_solver(settings["solver"], penalty, settings["dual"])
    return _describe(settings, task)


def _make_exact(part: Any) -> LogisticRegression:
    """scikit-learn's solvers stop short of the optimum that the engine scored."""
    part.__class__, part.firth = LogisticRegression, False  # This keeps metadata requests.
    return part


LEARNERS = {
    linear_model.LogisticRegression: Known(_describe_theirs, _make_exact),
    LogisticRegression: Known(_describe),
}
