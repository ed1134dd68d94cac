"""Classifying by the average distance to each class."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_even_slices
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from foldwise.cores import count_jobs
from foldwise.inputs import read_rows, read_training
from foldwise.parameters import check_params
from foldwise_engine.jit import Floats
from foldwise_engine.learners.nearest_class import (
    Average,
    group_classes,
    measure_classes,
    pick_nearest,
    to_margins,
)
from foldwise_engine.workers import Threads, Worker

_QUICK_STEPS = 2e7  # Work that threads would not speed up, in differences of one feature.


class NearestClassClassifier(ClassifierMixin, BaseEstimator):
    """Assign a row to the class whose training rows are nearest on average.

    Distances are Euclidean. Of equally near classes the larger wins, and then the lower.

    Parameters
    ----------
    average : {"median", "mean"}, default="median"
    standardise : bool, default=True
        Divide each feature by its training standard deviation over all classes, unless that is 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "average": [StrOptions({"median", "mean"})],
        "standardise": ["boolean"],
    }

    def __init__(self, average: Average = "median", *, standardise: bool = True) -> None:
        self.average = average
        self.standardise = standardise

    def fit(self, X: Any, y: Any) -> Self:
        """Store the training rows: X of shape (n_samples, n_features), y of shape (n_samples,)."""
        check_params(self)
        X, self.classes_, labels = read_training(self, X, y)
        self._classes = group_classes(X, labels, len(self.classes_), self.standardise)
        return self

    def class_distances(self, X: Any) -> Floats:
        """The average distance from each row to each class: (n_samples, n_classes)."""
        check_is_fitted(self, "_classes")
        X = read_rows(self, X)
        distances, widths = np.empty((len(X), len(self.classes_))), np.array(X.shape[1:])

        def measure(rows: slice, worker: Worker) -> None:
            (distances[rows],) = measure_classes(
                self._classes, X[rows], widths, self.average, worker
            )

        is_quick = len(X) * self._classes.sizes.sum() * (X.shape[1] + 100) < _QUICK_STEPS
        n_threads = 1 if is_quick else count_jobs(None)
        tasks = [partial(measure, rows) for rows in gen_even_slices(len(X), n_threads)]
        Threads(n_threads).run([tasks], is_quick)
        return distances

    def decision_function(self, X: Any) -> Floats:
        """For two classes, how much nearer the second is; for more, the negated distances."""
        distances = self.class_distances(X)[None]
        return to_margins(distances, self._classes, np.array([self.n_features_in_]))[0]

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        winners = pick_nearest(self.class_distances(X), self._classes.sizes)
        return self.classes_[winners]
