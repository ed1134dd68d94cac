"""Classifiers that go by distance."""

from typing import Any

from sklearn import neighbors

from foldwise.estimators.nearest_class import NearestClassClassifier
from foldwise.estimators.neighbours import KNeighborsClassifier, read_power
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise_engine.learners.nearest_class import NearestClass
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.results import Unsupported


def _neighbours(settings: Params, task: Task) -> Neighbours:
    k, weights, power = settings["n_neighbors"], settings["weights"], read_power(settings)
    if power is None:
        raise Unsupported("the engine has only Minkowski metrics with p >= 1 and no metric_params")
    if k is None or callable(weights):
        raise Unsupported("the engine needs a number of neighbours, and weights given by name")
    return Neighbours(int(k), weights or "uniform", power)


def _make_exact(part: Any) -> KNeighborsClassifier:
    """scikit-learn's searches could pick other rows among equally distant ones."""
    part.__class__ = KNeighborsClassifier  # The subclass has the same parameters.
    return part


def _nearest_class(settings: Params, task: Task) -> NearestClass:
    return NearestClass(**settings)


LEARNERS = {
    neighbors.KNeighborsClassifier: Known(_neighbours, _make_exact),
    KNeighborsClassifier: Known(_neighbours),
    NearestClassClassifier: Known(_nearest_class),
}
