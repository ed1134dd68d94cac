"""Probabilities for any classifier."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, indexable

from foldwise.errors import InputError
from foldwise.model_selection.exact import fit_exactly
from foldwise.model_selection.foreign import score_method
from foldwise.model_selection.validation import cross_val_predict
from foldwise.parameters import check_params
from foldwise_engine.calibrator import Calibrator, as_margins
from foldwise_engine.jit import Floats


class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier whose scores become probabilities by a sigmoid fitted on held-out scores.

    The sigmoid counts rows equally, which undoes class weights, and never reverses the ranking. If
    held-out scores do not rise with the outcome, every row gets the prevalence, with a warning.
    `predict` gives the likeliest class, so it never contradicts `predict_proba`.

    Parameters
    ----------
    estimator : classifier
        With `decision_function` or `predict_proba`.
    cv : int or splitter
        The folds that give the held-out scores. A number of folds respects `groups`.
    n_jobs : int, optional
        By default, all cores.

    Attributes
    ----------
    estimator_ : classifier
        Fitted on all rows.
    slope_ : float
        Of the log odds against the score; 0 where the calibration is flat.
    """

    _parameter_constraints: ClassVar = {
        "estimator": [HasMethods(["fit"])],
        "cv": ["cv_object"],
        "n_jobs": [int, None],
    }

    def __init__(self, estimator: Any, *, cv: Any = 5, n_jobs: int | None = None) -> None:
        self.estimator, self.cv, self.n_jobs = estimator, cv, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the classifier on all rows, and the sigmoid on cross-validated scores."""
        check_params(self)
        X, y = indexable(X, y)
        self.estimator_ = fit_exactly(clone(self.estimator), X, y, {})
        y = column_or_1d(y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        cv = check_cv(self.cv, y, classifier=True)
        if isinstance(self.cv, int):
            if (rarest := np.bincount(labels).min()) < self.cv:
                raise InputError(f"A class has {rarest} rows; {self.cv} folds need {self.cv}.")
            cv = cv if groups is None else StratifiedGroupKFold(self.cv)
        method = score_method(self.estimator_)
        options = {"groups": groups, "cv": cv, "n_jobs": self.n_jobs, "method": method}
        scores = cross_val_predict(self.estimator, X, y, **options)
        self._calibrator = Calibrator.fit(as_margins(scores, method == "predict_proba"), labels)
        self.slope_ = self._calibrator.slope
        if self.slope_ == 0:
            message = "Held-out scores do not rise with the outcome: every row gets the prevalence."
            warnings.warn(message, stacklevel=2)
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: (n_samples, n_classes)."""
        check_is_fitted(self)
        method = score_method(self.estimator_)
        scores = getattr(self.estimator_, method)(X)
        return self._calibrator(as_margins(scores, method == "predict_proba"))

    def predict(self, X: Any) -> Any:
        """The likeliest class; of equally likely ones, the first."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
