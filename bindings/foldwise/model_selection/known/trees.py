"""Trees and forests."""

from copy import deepcopy
from functools import partial
from typing import Any

from sklearn import ensemble

from foldwise.estimators.c45 import C45Classifier, describe_c45
from foldwise.estimators.forest import (
    NumericForestClassifier,
    RandomForestClassifier,
    describe_forest,
    draw_seed,
    find_lacking,
)
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise_engine.learners.trees.forest import Forest
from foldwise_engine.results import Unsupported


def _describe(settings: Params, task: Task, follows_weka: bool) -> Forest:
    if name := find_lacking(settings):
        raise Unsupported(f"the engine's forest lacks {name}={settings[name]!r}")
    state = settings["random_state"]  # A copy, as a clone would have.
    seed = task.random_seed if state is None else draw_seed(deepcopy(state))
    return describe_forest(settings, task.classes, seed, follows_weka)


def _make_exact(part: Any) -> NumericForestClassifier:
    """scikit-learn would take longer than the whole search, and grow other trees."""
    part.__class__ = NumericForestClassifier  # This keeps metadata requests.
    return part


LEARNERS = {
    C45Classifier: Known(lambda settings, task: describe_c45(settings), takes_nominal=True),
    RandomForestClassifier: Known(partial(_describe, follows_weka=True), takes_nominal=True),
    NumericForestClassifier: Known(partial(_describe, follows_weka=False)),
    ensemble.RandomForestClassifier: Known(partial(_describe, follows_weka=False), _make_exact),
}
