"""Naive Bayes."""

from typing import Any, Self

import numpy as np

from foldwise.cores import count_jobs
from foldwise.estimators.mixed import MixedClassifier
from foldwise_engine.jit import Floats
from foldwise_engine.learners.bayes.rounded import fit_bayes, predict
from foldwise_engine.workers import Threads


class NaiveBayes(MixedClassifier):
    """Naive Bayes for numeric and nominal features, with the probabilities of WEKA's `NaiveBayes`.

    A numeric feature is rounded to multiples of the mean gap between its distinct training values,
    and is normal within each class. Priors and nominal counts get Laplace's correction. Missing
    values are skipped.

    Attributes
    ----------
    classes_, class_prior_ : ndarray of shape (n_classes,)
    precision_ : ndarray of shape (n_features,)
        The step to which each feature is rounded. NaN for a nominal feature, as in the next two.
    mean_, std_ : ndarray of shape (n_classes, n_features)
        Of the rounded values. No standard deviation is below a sixth of the precision.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A data frame's categorical columns are nominal. NaN is missing.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.
        """
        data = self._read_training(X, y, sample_weight)
        self._model = model = fit_bayes(data, Threads(count_jobs(None)))
        self.class_prior_, self.precision_ = np.exp(model.log_priors), model.steps
        self.mean_, self.std_ = model.means.T, model.spreads.T
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: (n_samples, n_classes)."""
        values = self._read_rows(X)
        return predict(self._model, values, Threads(count_jobs(None)))
