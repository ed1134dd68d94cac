"""Recursive feature elimination around a linear SVC, on the engine."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection._validation import _score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_method_params, _check_sample_weight, column_or_1d

from foldwise.errors import InputError
from foldwise.estimators.svc import SVC, describe_svm
from foldwise.model_selection.scoring import find_metric, sign_of
from foldwise.model_selection.stand_in import StandIn
from foldwise.parameters import check_params
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.svm.jobs import Settings
from foldwise_engine.learners.svm.voting import vote
from foldwise_engine.metrics import PROBABILITY_METRICS, Judge
from foldwise_engine.selection.rfe import (
    MAX_SPARSE_CELLS,
    UNCONVERGED_MESSAGE,
    Elimination,
    eliminate,
)
from foldwise_engine.workers import Threads, Worker

_QUICK_CELLS = 1000


def ranks_by_linear_svm(settings: Mapping[str, Any]) -> bool:
    """Whether an RFE with these parameters is one that the engine runs."""
    estimator, getter = settings["estimator"], settings["importance_getter"]
    if type(estimator) not in (svm.SVC, SVC) or getter not in ("auto", "coef_"):
        return False
    check_params(estimator)
    if estimator.kernel != "linear":
        raise InputError(
            f"RFE ranks features by their weights, and an SVC with kernel={estimator.kernel!r} has "
            "none. Rank with a linear SVM and classify with this one: "
            "make_pipeline(StandardScaler(), RFE(SVC(kernel='linear')), SVC(...))."
        )
    return True


def fits_in_memory(X: Any) -> bool:
    return not sparse.issparse(X) or X.shape[0] * X.shape[1] <= MAX_SPARSE_CELLS


def describe_ranker(estimator: Any, classes: Any) -> Settings:
    weights = estimator.class_weight
    if isinstance(weights, dict):
        weights = tuple(compute_class_weight(weights, classes=classes, y=classes))
    return describe_svm(vars(estimator), weights)


class LinearProblem:
    """The rows that an RFE was given, once validated, with the estimator's fit parameters."""

    def __init__(self, estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        self._estimator, self._X, self._y = estimator, X, column_or_1d(y, warn=True)
        if self._y.dtype.kind not in "biu":
            check_classification_targets(self._y)
        self._classes, labels = np.unique(self._y, return_inverse=True)
        self._fit_params, weights = fit_params, fit_params.get("sample_weight")
        weights = None if weights is None else _check_sample_weight(weights, X, dtype=np.float64)
        is_sparse = sparse.issparse(X)
        values = sparse.csr_array(X, dtype=float) if is_sparse else np.ascontiguousarray(X, float)
        self._data = Dataset(values, labels, len(self._classes), weights)
        self._svm = describe_ranker(estimator, self._classes)

    def eliminate(
        self, widths: Ints, forced: tuple[int, ...], splits: list[Split | None], n_threads: int = 1
    ) -> list[Elimination]:
        """Run on each split's training rows, or for None on all rows."""
        results: list[Any] = [None] * len(splits)

        def run(index: int, worker: Worker) -> None:
            fold, places = Fold.of(self._data, splits[index]), np.array(forced, np.int64)
            results[index] = eliminate(fold, self._svm, widths, places, worker)

        tasks = [[partial(run, index)] for index in range(len(splits))]
        Threads(n_threads).run(tasks, is_quick=self._data.values.size < _QUICK_CELLS)
        if not all(result.is_converged for result in results):
            warnings.warn(UNCONVERGED_MESSAGE, ConvergenceWarning, stacklevel=4)
        return results

    def fit(self, features: Ints, rows: Ints | None = None) -> SVC:
        """The estimator, fitted on some features by the solver that ranked them."""
        model, X, y = clone(self._estimator), self._X[:, features], self._y
        model.__class__ = SVC  # The subclass adds no state.
        if rows is None:
            return model.fit(X, y, **self._fit_params)
        return model.fit(X[rows], y[rows], **_check_method_params(X, self._fit_params, rows))

    def score(self, result: Elimination, split: Split, scorer: Any, params: Any) -> Floats:
        """The scorer's value on the split's test rows, at each width."""
        labels, classes = self._data.labels, self._classes
        scores, predicted = vote(result.scores, self._svm.break_ties)
        has_all_classes = len(np.unique(labels[split.train])) == len(classes)
        is_per_class = len(classes) == 2 or self._estimator.decision_function_shape == "ovr"
        metric = find_metric(scorer, classes)
        if has_all_classes and metric and metric.name not in PROBABILITY_METRICS and not params:
            judge = Judge(labels[split.test], scores, predicted, len(classes))
            return sign_of(metric) * judge(metric)

        test, y, values = self._X[split.test], self._y[split.test], []
        params = _check_method_params(self._X, params, split.test)
        for width, *outputs in zip(result.widths, scores, predicted, strict=True):
            features = np.sort(result.ranking[:width])
            X, fit = test[:, features], partial(self.fit, features, split.train)
            stand_in = StandIn(self._estimator, fit, X, "margin", classes, *outputs)
            model = stand_in if has_all_classes and is_per_class else fit()
            values.append(_score(model, X, y, scorer, params))
        return np.array(values)
