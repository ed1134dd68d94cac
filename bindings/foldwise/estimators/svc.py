"""The support vector classifier."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import _check_sample_weight, check_consistent_length

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.inputs import read_classes, read_rows, read_training
from foldwise.parameters import check_params
from foldwise_engine.data import ClassWeight, Dataset
from foldwise_engine.jit import Floats
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.svm.model import FittedSVM, fit_svm, score_pairs
from foldwise_engine.learners.svm.voting import vote
from foldwise_engine.learners.weights import weigh_classes
from foldwise_engine.results import OVERFLOW_MESSAGE, FitError
from foldwise_engine.status import OVERFLOW, UNCONVERGED
from foldwise_engine.workers import Threads


def describe_svm(settings: Mapping[str, Any], class_weight: ClassWeight) -> SVM:
    """The engine's record of an SVC's parameters. A callable kernel is applied beforehand."""
    if settings["break_ties"] and settings["decision_function_shape"] == "ovo":
        raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
    fields = {name: settings[name] for name in SVM._fields}
    fields["class_weight"] = class_weight
    if callable(settings["kernel"]):
        fields["kernel"] = "precomputed"
    return SVM(**fields)


def apply_kernel(kernel: Any, rows: Any, training: Any) -> Floats:
    matrix = kernel(rows, training)
    return np.asarray(
        matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64, order="C"
    )


def require_square(matrix: Any) -> None:
    if sparse.issparse(matrix):
        raise TypeError("Sparse precomputed kernels are not supported.")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A precomputed kernel must be a square matrix; this is {matrix.shape}.")


class SVC(svm.SVC):
    """C-support vector classification, solved exactly, in bounded time.

    It has the parameters and attributes of `sklearn.svm.SVC`, of which it is a subclass.

    Notes
    -----
    - Every fit ends. `fit_status_` is 0 only if the optimality conditions hold to `tol` on a
      gradient recomputed in double precision; otherwise a `ConvergenceWarning` is issued.
    - `max_iter` and `n_iter_` count SMO steps and active-set pivots together.
    - Where a range of intercepts is optimal, its midpoint is taken whatever the round-off.
    - `shrinking` and `verbose` have no effect.
    - `probability=True`, which scikit-learn has deprecated, is fitted by scikit-learn.
    """

    _model: FittedSVM | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the (n_samples, n_samples) kernel matrix, if it is precomputed.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Multiplies C. A row whose weight is not positive is left out.
        """
        self._model = None
        check_params(self)
        if self.probability != "deprecated" and self.probability:
            return super().fit(X, y, sample_weight)
        if callable(self.kernel):
            check_consistent_length(X, y)
            self._training, X, (classes, labels) = (
                X,
                apply_kernel(self.kernel, X, X),
                read_classes(y),
            )
            self.shape_fit_ = getattr(self._training, "shape", X.shape[:1])
        else:
            X, classes, labels = read_training(self, X, y, accept_sparse="csr")
            self.shape_fit_ = X.shape
        if len(classes) < 2:
            raise InputError("The number of classes has to be greater than one; got 1 class")
        self.classes_, self.class_weight_ = classes, np.ones(len(classes))
        if self.class_weight == "balanced":
            self.class_weight_ = weigh_classes("balanced", labels, len(classes))
        elif self.class_weight is not None:
            y = classes[labels]
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        settings = describe_svm(vars(self), tuple(self.class_weight_))
        if settings.kernel == "precomputed":
            require_square(X)
        self._sparse = sparse.issparse(X)
        X = sparse.csr_array(X) if self._sparse else X

        model = fit_svm(Dataset(X, labels, len(self.classes_), weights), settings, count_jobs(None))
        if model.status.max() == OVERFLOW:
            raise FitError(OVERFLOW_MESSAGE)
        self._publish(model, X)
        if self.fit_status_:
            warnings.warn(
                f"The solver stopped short of tol={self.tol} (max_iter={self.max_iter}). "
                "Scale the features, or lower C.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _publish(self, model: FittedSVM, X: Any) -> None:
        """Set scikit-learn's attributes, the private ones that its inherited code reads too."""
        self._model = model
        self.support_ = model.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if model.is_precomputed else X[model.support]
        self.n_iter_ = model.steps.astype(np.int32)
        self.fit_status_ = int(model.status.max() == UNCONVERGED)
        self._n_support = model.n_support.astype(np.int32)
        self._gamma = model.kernel.gamma
        self._probA = self._probB = np.empty(0)
        self._dual_coef_ = (
            sparse.csr_array(model.multipliers) if self._sparse else model.multipliers
        )
        self._intercept_ = model.intercepts
        if model.centre is not None:
            origin = np.zeros((1, X.shape[1]))
            self._intercept_ = score_pairs(model, self.support_vectors_, origin, Threads(1))[:, 0]
        sign = -1.0 if len(self.classes_) == 2 else 1.0
        self.dual_coef_, self.intercept_ = sign * self._dual_coef_, sign * self._intercept_

    def _score_pairs(self, X: Any) -> Floats:
        is_plain = not sparse.issparse(X) and isinstance(self.kernel, str) and not self._sparse
        X = read_rows(self, X) if is_plain else self._validate_for_predict(X)
        assert self._model is not None
        if callable(self.kernel):
            X = apply_kernel(self.kernel, X, self._training)
        X = sparse.csr_array(X) if self._sparse else X
        return score_pairs(self._model, self.support_vectors_, X, Threads(count_jobs(None)))

    def decision_function(self, X: Any) -> Floats:
        """Score rows: (n_samples,) for two classes, positive for the second.

        For more, a column per class, or per pair if `decision_function_shape` is "ovo".
        """
        if getattr(self, "_model", None) is None:
            return super().decision_function(X)
        pair_scores = self._score_pairs(X)
        if len(pair_scores) > 1 and self.decision_function_shape == "ovo":
            return pair_scores.T
        return vote(pair_scores[None], self.break_ties)[0][0]

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        if getattr(self, "_model", None) is None:
            return super().predict(X)
        return self.classes_[vote(self._score_pairs(X)[None], self.break_ties)[1][0]]
