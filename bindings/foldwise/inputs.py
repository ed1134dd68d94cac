"""Validating an estimator's X and y. scikit-learn's checks can cost more than a small fit."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from foldwise.errors import InputError
from foldwise_engine.jit import Ints


def _is_plain(X: Any) -> bool:
    """Whether X is a matrix that scikit-learn would pass as it is."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or X.size == 0:
        return False
    values = X.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(values.sum()))


def read_rows(estimator: Any, X: Any, reset: bool = False, **checks: Any) -> Any:
    """`validate_data`, to a C-ordered float64 matrix unless `checks` allow otherwise."""
    is_expected = (
        reset or getattr(estimator, "n_features_in_", None) == getattr(X, "shape", [0])[-1]
    )
    if not (_is_plain(X) and is_expected and not hasattr(estimator, "feature_names_in_")):
        return validate_data(estimator, X, reset=reset, dtype=np.float64, order="C", **checks)
    estimator.n_features_in_ = X.shape[1]
    return np.ascontiguousarray(X)


def read_classes(y: Any) -> tuple[Any, Ints]:
    """The sorted classes, and each row's index among them."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if y.dtype == object:  # Hashed, because sorting text would take longer than some fits.
        labels, classes = pd.factorize(y, sort=True)
        if labels.min(initial=0) < 0:
            raise InputError("y has a missing label. Leave out the rows that have none.")
        check_classification_targets(classes[:2])
        return classes, labels
    classes, labels = np.unique(y, return_inverse=True)
    if y.dtype.kind not in "biuU" or 2 * len(classes) > len(y):  # Else it has nothing to say.
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return classes, labels


def read_training(estimator: Any, X: Any, y: Any, **checks: Any) -> tuple[Any, Any, Ints]:
    """X as `read_rows` gives it, then what `read_classes` gives."""
    X, (classes, labels) = read_rows(estimator, X, reset=True, **checks), read_classes(y)
    if X.shape[0] != len(labels):
        check_consistent_length(X, labels)
    return X, classes, labels
