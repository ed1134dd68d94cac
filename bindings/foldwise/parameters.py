"""Validating an estimator's parameters. scikit-learn would inspect its class again each time."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from sklearn.utils._param_validation import validate_parameter_constraints

PLAIN = {str, int, float, bool, type(None), np.float64, np.int64}  # Hashable and immutable.


@cache
def _names(kind: Any) -> list[str]:
    return kind._get_param_names()


def _check(kind: type, name: str, value: Any) -> None:
    rules = getattr(kind, "_parameter_constraints", {})
    validate_parameter_constraints(rules, {name: value}, kind.__name__)


_check_once: Any = lru_cache(maxsize=4096, typed=True)(_check)


def check_settings(kind: type, settings: dict[str, Any]) -> None:
    """Raise scikit-learn's error for the first value that this class does not allow."""
    for name, value in settings.items():
        (_check_once if type(value) in PLAIN else _check)(kind, name, value)


def check_params(estimator: Any) -> None:
    kind: Any = type(estimator)
    check_settings(kind, {name: getattr(estimator, name) for name in _names(kind)})
