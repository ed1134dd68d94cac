"""A test of a cross-validated score against chance."""

import warnings
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.model_selection._validation import _shuffle
from sklearn.utils import check_random_state
from sklearn.utils.validation import indexable

from foldwise.errors import InputError
from foldwise.model_selection.validation import cross_val_score


def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    **running: Any,
) -> tuple[float, Any, float]:
    """Compare a cross-validated score with those on shuffled labels.

    As `sklearn.model_selection.permutation_test_score`, with the same shuffles: within groups, if
    there are any. Where each group has one label, use `foldwise.assess`, which shuffles groups.

    Returns
    -------
    score : float
    permutation_scores : ndarray of shape (n_permutations,)
    pvalue : float
    """
    if n_permutations < 1:
        raise InputError(f"n_permutations must be at least 1, not {n_permutations}.")
    X, y, groups = indexable(X, y, groups)
    if (
        groups is not None
        and np.ndim(y) == 1
        and len(set(zip(groups, y, strict=True))) == len(set(groups))
    ):
        warnings.warn(
            "Each group has one label, so shuffling within groups changes nothing and the test is "
            "void. foldwise.assess(..., groups=groups, permutations=N) shuffles whole groups.",
            stacklevel=2,
        )
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    options = {"groups": groups, "cv": splitter, "scoring": scoring, "params": params}
    options |= {"n_jobs": n_jobs, "verbose": verbose, "error_score": "raise", **running}

    def score(labels: Any) -> float:
        return float(cross_val_score(estimator, X, labels, **options).mean())

    observed, generator = score(y), check_random_state(random_state)
    null = np.array([score(_shuffle(y, groups, generator)) for _ in range(n_permutations)])
    return observed, null, (np.sum(null >= observed) + 1.0) / (n_permutations + 1)
