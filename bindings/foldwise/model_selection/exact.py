"""Fitting scikit-learn's objects so that they match what the engine cross-validated."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.pipeline import Pipeline

from foldwise.model_selection.known import LEARNERS, STEPS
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


def make_exact(part: Any) -> Any:
    """An unfitted step or classifier, or foldwise's counterpart if the engine stood in for it."""
    known = STEPS.get(type(part)) or LEARNERS.get(type(part))
    return known.make_exact(part) if known else part


def fit_exactly(estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> Any:
    """Fit an unfitted copy of a candidate that ran on the engine. Use the one that is returned."""
    if type(estimator) is Pipeline:
        estimator.steps = [(name, make_exact(part)) for name, part in estimator.steps]
    else:
        estimator = make_exact(estimator)
    with exact_f_scores(estimator):
        return estimator.fit(X, y, **fit_params)
