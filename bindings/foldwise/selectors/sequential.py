"""Forward and backward selection by cross-validation."""

import pickle
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import feature_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils._metadata_requests import _raise_for_params
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_consistent_length, validate_data

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.features import check_features
from foldwise.model_selection.outputs import can_serve
from foldwise.model_selection.scoring import (
    OWN_NAMES,
    find_metric,
    is_pooled,
    make_scorer,
    response_methods,
)
from foldwise.model_selection.task import Task
from foldwise.parameters import check_params
from foldwise.selectors.forcing import Force, resolve_forced
from foldwise_engine.data import Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.plan import External
from foldwise_engine.results import Unsupported
from foldwise_engine.selection.greedy import Walk, walk
from foldwise_engine.selection.sequential import Rater, Validation
from foldwise_engine.workers import Threads


@dataclass(frozen=True)
class _Splitter:
    """A caller's `cv`. As bytes, equal ones compare equal and each draw starts from one state."""

    pickled: bytes
    classes: Any = field(compare=False)

    def __call__(self, labels: Ints, rows: Ints) -> list[Split]:
        y, places = self.classes[labels], np.arange(len(labels))
        folds = pickle.loads(self.pickled).split(places[:, None], y)
        return [Split(places[train], places[test]) for train, test in folds]


def describe_walk(settings: Mapping[str, Any], force: tuple[int, ...]) -> Walk:
    """The engine's record of when a SequentialFeatureSelector stops."""
    wanted, tol = settings["n_features_to_select"], settings["tol"]
    plan = Walk(is_backward=settings["direction"] == "backward", force=force)
    if tol is not None and tol < 0 and not plan.is_backward:
        raise InputError("tol must be strictly positive when doing forward selection")
    if isinstance(wanted, str):
        return plan._replace(tol=tol)
    if isinstance(wanted, Integral):
        return plan._replace(k=int(wanted))
    return plan._replace(share=float(wanted))


def describe_validation(settings: Mapping[str, Any], y: Any) -> Validation:
    """The engine's record of how it rates features, or Unsupported."""
    from foldwise.model_selection.translate import Translator  # Its table lists this module.

    estimator = settings["estimator"]
    task = Task(estimator, np.zeros((1, 1)), y, [])  # Whatever reaches it is dense and numeric.
    candidate = Translator(task)({})
    if isinstance(candidate, Exception):
        raise candidate
    if estimator.__sklearn_tags__().input_tags.pairwise or any(
        isinstance(step, External) for step in candidate.steps
    ):
        raise Unsupported("the engine does not know every step of the selector's estimator")
    scorer = make_scorer(estimator, settings["scoring"], np.nan)
    metric = find_metric(scorer, task.classes)
    can_score = can_serve(candidate.learner.output, response_methods(scorer))
    if metric is None or is_pooled(scorer) or not can_score:
        raise Unsupported("the engine does not know the selector's scorer")
    try:
        pickled = pickle.dumps(check_cv(settings["cv"], y, classifier=True))
    except (AttributeError, TypeError, pickle.PicklingError) as error:
        raise Unsupported("the selector's cv cannot be copied") from error
    return Validation(candidate, _Splitter(pickled, task.classes), metric)


class SequentialFeatureSelector(feature_selection.SequentialFeatureSelector):
    """Add or remove one feature at a time, by the estimator's cross-validated score.

    It has the parameters and attributes of `sklearn.feature_selection.SequentialFeatureSelector`,
    of which it is a subclass. An estimator that the engine knows is fitted there.

    Parameters
    ----------
    force : int, str or a list of them, optional
        Columns that are always kept, by index or name. They count towards the number selected.

    Attributes
    ----------
    order_ : ndarray of shape (n_features_to_select_,)
        The columns kept: forced ones, then the rest in order of entry, or going backward in the
        table's order.

    Notes
    -----
    - `n_jobs=None` uses all cores on the engine.
    - A set of features that scores NaN is never chosen. If all do, that is an error.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **feature_selection.SequentialFeatureSelector._parameter_constraints,
        "scoring": [None, StrOptions({*get_scorer_names(), *OWN_NAMES}), callable],
        "force": "no_validation",
    }

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: str | float = "auto",
        tol: float | None = None,
        direction: str = "forward",
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        force: Force = None,
    ) -> None:
        super().__init__(
            estimator,
            n_features_to_select=n_features_to_select,
            tol=tol,
            direction=direction,
            scoring=scoring,
            cv=cv,
            n_jobs=n_jobs,
        )
        self.force = force

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Select the features.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
        **params
            Metadata for the estimator, splitter and scorer, if routing is enabled.
        """
        check_params(self)
        _raise_for_params(params, self, "fit")
        allow_nan = self.__sklearn_tags__().input_tags.allow_nan
        X = validate_data(
            self, X, accept_sparse="csc", ensure_min_features=2, ensure_all_finite=not allow_nan
        )
        y = None if y is None else np.asarray(y)
        check_consistent_length(X, y)
        force = resolve_forced(self.force, X.shape[1], getattr(self, "feature_names_in_", None))
        plan = describe_walk(vars(self), force)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))

        order = None
        if not params:
            with suppress(Unsupported):
                order = self._walk_on_engine(X, y, cv, plan)
        self.order_ = self._walk_by_refitting(X, y, cv, plan, params) if order is None else order
        self.support_ = np.isin(np.arange(X.shape[1]), self.order_)
        self.n_features_to_select_ = self.support_.sum()
        return self

    def _walk_on_engine(self, X: Any, y: Any, cv: Any, plan: Walk) -> Ints:
        validation = describe_validation(vars(self) | {"cv": cv}, y)
        classes, labels = np.unique(np.ravel(y), return_inverse=True)
        fold = Fold.of(Dataset(check_features(X, allow_sparse=True), labels, len(classes)))
        threads = Threads(count_jobs(self.n_jobs))
        rater = Rater(fold, validation, lambda tasks: threads.run([task] for task in tasks))
        order = walk(rater, X.shape[1], plan)
        if rater.is_unconverged:
            message = "Some of the fits that rated the features did not converge."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return order

    def _walk_by_refitting(self, X: Any, y: Any, cv: Any, plan: Walk, params: Any) -> Ints:
        from foldwise.model_selection.validation import cross_val_score  # It imports this module.

        options = {"cv": cv, "scoring": self.scoring, "n_jobs": self.n_jobs or 1, "params": params}

        def rate(parent: Ints, subsets: Ints) -> Floats:
            tables = (X[:, np.sort(subset)] for subset in subsets)
            return np.array(
                [cross_val_score(self.estimator, x, y, **options).mean() for x in tables]
            )

        return walk(rate, X.shape[1], plan)
