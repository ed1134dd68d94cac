"""Validating an estimator's X and y. scikit-learn's checks can cost more than a small fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from foldwise.errors import InputError
from foldwise.features import is_plain, unframe
from foldwise_engine.jit import Ints
from foldwise_engine.transposing import in_row_order


def read_rows(
    estimator: Any,
    X: Any,
    reset: bool = False,
    kinds: Sequence[type] = (np.float64,),
    **checks: Any,
) -> Any:
    """`validate_data`, to a C-ordered matrix of one of `kinds` unless `checks` allow otherwise."""
    values = unframe(X)
    if not is_plain(values, kinds):
        return validate_data(estimator, X, reset=reset, dtype=list(kinds), order="C", **checks)
    is_expected = reset or getattr(estimator, "n_features_in_", None) == values.shape[1]
    if is_expected and values is X and not hasattr(estimator, "feature_names_in_"):
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return in_row_order(values)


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
