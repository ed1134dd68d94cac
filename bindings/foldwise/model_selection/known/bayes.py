"""Naive Bayes."""

import numpy as np
from sklearn.naive_bayes import GaussianNB

from foldwise.errors import InputError
from foldwise.estimators.bayes import NaiveBayes
from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise_engine.learners.bayes.gaussian import GaussianBayes
from foldwise_engine.learners.bayes.rounded import Bayes
from foldwise_engine.results import Unsupported


def _describe_gaussian(settings: Params, task: Task) -> GaussianBayes:
    if settings["priors"] is None:
        return GaussianBayes(settings["var_smoothing"])
    priors = np.asarray(settings["priors"], np.float64)
    if priors.shape != task.classes.shape:
        raise Unsupported("there is not one prior for each class")
    if not np.isclose(priors.sum(), 1.0) or priors.min() < 0:
        raise InputError("The priors must be non-negative, and their sum should be 1.")
    return GaussianBayes(settings["var_smoothing"], tuple(priors))


LEARNERS = {
    GaussianNB: Known(_describe_gaussian),
    NaiveBayes: Known(lambda settings, task: Bayes(), takes_nominal=True),
}
