"""Fitting scikit-learn's objects so that they match what the engine cross-validated."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn import svm
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.pipeline import Pipeline

from foldwise.estimators.svc import SVC
from foldwise.selectors.anova import anova_f


def configure(estimator: Any, params: dict[str, Any]) -> Any:
    """An unfitted copy with a candidate's parameters."""
    return clone(estimator).set_params(**clone(params, safe=False))


def _swap_score(steps: Iterable[Any], old: Any, new: Any) -> None:
    for step in steps:
        if type(step) is SelectKBest and step.score_func is old:
            step.score_func = new


@contextmanager
def exact_f_scores(estimator: Any) -> Iterator[None]:
    """While this lasts, SelectKBest ranks as the engine does."""

    def steps() -> list[Any]:  # Looked up twice, since a caching pipeline fits clones.
        is_pipeline = type(estimator) is Pipeline
        return [step for _, step in estimator.steps] if is_pipeline else [estimator]

    _swap_score(steps(), f_classif, anova_f)
    try:
        yield
    finally:
        _swap_score(steps(), anova_f, f_classif)


def fit_exactly(estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> Any:
    """Fit an estimator that the engine knows, with `foldwise.SVC` for scikit-learn's.

    LIBSVM might never finish a candidate that the engine solved, or land elsewhere.
    """
    last = estimator.steps[-1][1] if type(estimator) is Pipeline else estimator
    if type(last) is svm.SVC:
        last.__class__ = SVC  # The subclass adds no state, and this keeps metadata requests.
    with exact_f_scores(estimator):
        return estimator.fit(X, y, **fit_params)
