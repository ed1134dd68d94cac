"""Sequential and stepwise selection."""

from typing import Any

import numpy as np
from sklearn import feature_selection

from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise.selectors.forcing import resolve_forced
from foldwise.selectors.sequential import (
    SequentialFeatureSelector,
    describe_validation,
    describe_walk,
)
from foldwise.selectors.stepwise import StepwiseSelector
from foldwise_engine.data import ALL
from foldwise_engine.plan import Selection
from foldwise_engine.results import Unsupported
from foldwise_engine.selection.greedy import check_forced
from foldwise_engine.selection.sequential import Sequential, SequentialSubset
from foldwise_engine.selection.stepwise import Stepwise


def _read_force(settings: Params) -> tuple[int, ...]:
    try:
        force = resolve_forced(settings.get("force"), ALL, None)
    except ValueError as error:
        raise Unsupported("only the selector itself sees its columns' names") from error
    if max(force, default=0) > ALL // 2:
        raise Unsupported("only the selector itself sees where its columns end")
    return force


def _sequential(settings: Params, task: Task) -> Selection:
    plan = describe_walk(settings, _read_force(settings))
    validation = describe_validation(settings, task.y)
    # A backward ranking goes to the end, which is wasteful if only a few features are to leave.
    n_features = np.shape(task.X)[-1]
    if plan.k is None or plan.k > (n_features // 2 if plan.is_backward else n_features - 1):
        return SequentialSubset(plan, validation)
    check_forced(plan.force, ALL, plan.k)
    return Sequential(plan.k, validation, plan.is_backward, plan.force)


def _stepwise(settings: Params, task: Task) -> Stepwise:
    k, force = int(settings["n_features_to_select"]), _read_force(settings)
    check_forced(force, ALL, k)
    return Stepwise(k, settings["criterion"], force)


def _make_exact(part: Any) -> SequentialFeatureSelector:
    part.__class__, part.force = SequentialFeatureSelector, None
    return part


STEPS = {
    feature_selection.SequentialFeatureSelector: Known(_sequential, _make_exact),
    SequentialFeatureSelector: Known(_sequential),
    StepwiseSelector: Known(_stepwise),
}
