"""What is common to classifiers that take nominal features and missing values as they come."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import (
    _check_sample_weight,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from foldwise.features import Levels, check_features
from foldwise.inputs import read_classes
from foldwise_engine.data import Dataset
from foldwise_engine.jit import Floats


class MixedClassifier(ClassifierMixin, BaseEstimator):
    """A frame's categorical columns are nominal, and NaN or an undeclared level is missing."""

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        classes, labels = read_classes(y)
        self._levels = Levels.of(X)
        values = check_features(X, self._levels)
        validate_data(self, X if hasattr(X, "columns") else values, skip_check_array=True)
        check_consistent_length(values, y)
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, values, dtype=np.float64)
        self.classes_, levels = classes, self._levels.counts() if self._levels else None
        return Dataset(values, labels, len(self.classes_), sample_weight, levels)

    def _read_rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        if hasattr(X, "columns"):  # A wrong name explains more than the conversion that it breaks.
            validate_data(self, X, skip_check_array=True, reset=False)
            return check_features(X, self._levels)
        values = check_features(X, self._levels)
        return validate_data(self, values, skip_check_array=True, reset=False)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row. A tie goes to the first of `classes_`."""
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
