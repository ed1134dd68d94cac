"""Recursive feature elimination."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import feature_selection
from sklearn.base import clone
from sklearn.feature_selection._base import _get_feature_importances
from sklearn.model_selection import check_cv
from sklearn.utils._metadata_requests import _raise_for_params, _routing_enabled, process_routing
from sklearn.utils.validation import validate_data

from foldwise.cores import count_jobs
from foldwise.parameters import check_params
from foldwise.selectors.forcing import FORCE_RULE, Force, require_room, resolve_forced
from foldwise.selectors.linear_svm import LinearProblem, fits_in_memory, ranks_by_linear_svm
from foldwise_engine.data import Split
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.selection.forced import put_first
from foldwise_engine.selection.rfe import Elimination, list_widths


def _count_rounds(result: Elimination) -> Ints:
    """For each feature, the number of `widths` that hold it."""
    counts = np.empty_like(result.ranking)
    counts[result.ranking] = np.searchsorted(-result.widths, -np.arange(len(counts)))
    return counts


def _favour_first(count: int, getter: Any, estimator: Any) -> Floats:
    sizes = np.array(_get_feature_importances(estimator, getter, "square"), np.float64).ravel()
    sizes[:count] = 2 * sizes.max() + 1  # scikit-learn refuses infinity.
    return np.sqrt(sizes)


class _Eliminator:
    """What RFE and RFECV share. Each also derives from its namesake in scikit-learn."""

    estimator: Any
    importance_getter: Any
    verbose: int
    force: Force

    def _read(self, X: Any, y: Any) -> tuple[Any, Any, tuple[int, ...]]:
        checks = {"ensure_min_features": 2, "ensure_all_finite": False, "multi_output": True}
        X, y = validate_data(self, X, y, accept_sparse="csr", **checks)
        names = getattr(self, "feature_names_in_", None)
        return X, y, resolve_forced(self.force, X.shape[1], names)

    def _suits_engine(self, X: Any, fit_params: dict[str, Any]) -> bool:
        is_known = ranks_by_linear_svm(vars(self)) and fit_params.keys() <= {"sample_weight"}
        return is_known and fits_in_memory(X)

    def _publish(self, problem: LinearProblem, result: Elimination) -> None:
        if self.verbose > 0:
            for width in result.widths[:-1]:
                print(f"Fitting estimator with {width} features.")
        self.ranking_ = len(result.widths) + 1 - _count_rounds(result)
        self.support_ = self.ranking_ == 1
        self.n_features_ = self.support_.sum()
        self.estimator_ = problem.fit(np.flatnonzero(self.support_))

    def _delegate(
        self, plain: Any, X: Any, y: Any, forced: tuple[int, ...], params: Any, fit_params: Any
    ) -> None:
        """Fit scikit-learn's own class. Forced columns go in front, where they can be favoured."""
        order = put_first(np.array(forced, np.int64), np.arange(X.shape[1]))
        if forced:
            plain.importance_getter = partial(_favour_first, len(forced), self.importance_getter)
        plain.fit(X[:, order] if forced else X, y, **params)
        back = np.argsort(order)
        self.support_, self.ranking_ = plain.support_[back], plain.ranking_[back]
        self.n_features_, self.estimator_ = plain.n_features_, plain.estimator_
        if forced:
            self.estimator_ = clone(self.estimator).fit(X[:, self.support_], y, **fit_params)
        if hasattr(plain, "cv_results_"):
            self.cv_results_ = {
                key: value[:, back] if forced and value.ndim == 2 else value
                for key, value in plain.cv_results_.items()
            }

    def _plain(self, kind: Any, **changes: Any) -> Any:
        settings = {name: getattr(self, name) for name in kind._get_param_names()}
        return kind(**settings | changes)


class RFE(_Eliminator, feature_selection.RFE):
    """Recursive feature elimination, many times faster around `SVC(kernel="linear")`.

    It has the parameters and attributes of `sklearn.feature_selection.RFE`, of which it is a
    subclass, and whose code runs any other estimator.

    Parameters
    ----------
    force : list of int or str, optional
        Columns that are never dropped. They count towards `n_features_to_select`.

    Notes
    -----
    - Weights depend on units, and X is never rescaled: put a scaler before it.
    - Each SVM is solved to its optimum, however loose its `tol`.
    - Of features with equal weights, the earlier is dropped first.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        feature_selection.RFE._parameter_constraints | FORCE_RULE
    )

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: float | None = None,
        step: float = 1,
        verbose: int = 0,
        importance_getter: str | Callable[..., Any] = "auto",
        force: Force = None,
    ) -> None:
        super().__init__(
            estimator,
            n_features_to_select=n_features_to_select,
            step=step,
            verbose=verbose,
            importance_getter=importance_getter,
        )
        self.force = force

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Rank the features of X, then fit the estimator on those that are kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        **fit_params
            For the estimator's `fit`, such as `sample_weight`.
        """
        check_params(self)
        own = fit_params
        if _routing_enabled():
            own = process_routing(self, "fit", **fit_params).estimator.fit
        X, y, forced = self._read(X, y)
        n_features, wanted = X.shape[1], self.n_features_to_select or 0.5
        n_kept = int(wanted if isinstance(wanted, Integral) else wanted * n_features)
        require_room(forced, n_kept)
        if not self._suits_engine(X, own):
            self._delegate(self._plain(feature_selection.RFE), X, y, forced, fit_params, own)
            return self
        _warn_if_too_many("n_features_to_select", n_kept, n_features)
        problem = LinearProblem(self.estimator, X, y, own)
        widths = list_widths(n_features, n_kept, self.step)
        self._publish(problem, *problem.eliminate(widths, forced, [None]))
        return self


class RFECV(_Eliminator, feature_selection.RFECV):
    """Recursive feature elimination, with the number of features chosen by cross-validation.

    It has the parameters and attributes of `sklearn.feature_selection.RFECV`, of which it is a
    subclass. See `RFE` for what is fast, and for conventions. Of equally good numbers of features,
    the smallest is chosen. Around a linear SVC, `n_jobs=None` uses all cores.

    Parameters
    ----------
    force : list of int or str, optional
        Columns that are never dropped. They count towards `min_features_to_select`, and raise it
        if they are more.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        feature_selection.RFECV._parameter_constraints | FORCE_RULE
    )

    def __init__(
        self,
        estimator: Any,
        *,
        step: float = 1,
        min_features_to_select: int = 1,
        cv: Any = None,
        scoring: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        importance_getter: str | Callable[..., Any] = "auto",
        force: Force = None,
    ) -> None:
        super().__init__(
            estimator,
            step=step,
            min_features_to_select=min_features_to_select,
            cv=cv,
            scoring=scoring,
            verbose=verbose,
            n_jobs=n_jobs,
            importance_getter=importance_getter,
        )
        self.force = force

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Score every number of features on each split, then keep the best number on all rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        **params
            `groups` for the splitter. With metadata routing, also for the estimator and scorer.
        """
        check_params(self)
        _raise_for_params(params, self, "fit", allow=["groups"])
        own, for_splitter, for_scorer = {}, {"groups": params.get("groups")}, {}
        if _routing_enabled():
            routed = process_routing(self, "fit", **params)
            own, for_splitter = routed.estimator.fit, routed.splitter.split
            for_scorer = routed.scorer.score
        X, y, forced = self._read(X, y)
        n_features, least = X.shape[1], max(self.min_features_to_select, len(forced))
        if not self._suits_engine(X, own):
            plain = self._plain(feature_selection.RFECV, min_features_to_select=least)
            self._delegate(plain, X, y, forced, params, own)
            return self

        _warn_if_too_many("min_features_to_select", least, n_features)
        problem, rows = LinearProblem(self.estimator, X, y, own), np.arange(X.shape[0])
        folds = check_cv(self.cv, y, classifier=True).split(X, y, **for_splitter)
        splits = [Split(rows[train], rows[test]) for train, test in folds]
        widths, scorer = list_widths(n_features, least, self.step), self._get_scorer()
        *results, whole = problem.eliminate(
            widths, forced, [*splits, None], count_jobs(self.n_jobs)
        )
        scores = np.array(
            [problem.score(*each, scorer, for_scorer) for each in zip(results, splits, strict=True)]
        )
        best = np.argmax(scores.sum(axis=0)[::-1])
        self._publish(problem, whole._replace(widths=widths[: len(widths) - best]))
        self.cv_results_ = _tabulate(results, scores[:, ::-1])
        return self


def _warn_if_too_many(name: str, wanted: int, n_features: int) -> None:
    if wanted > n_features:
        message = f"Found {name}={wanted} > {n_features=}, so all features are kept."
        warnings.warn(message, stacklevel=3)


def _tabulate(results: list[Elimination], scores: Floats) -> dict[str, Any]:
    """RFECV's `cv_results_`, from the fewest features to the most."""
    widths = results[0].widths
    rankings = []
    for result in results:  # Each is (n_widths, n_features), so it is filled in place.
        rounds = np.arange(len(widths) + 1, 1, -1, dtype=np.int32)
        ranking = np.subtract.outer(rounds, _count_rounds(result).astype(np.int32))
        rankings.append(np.maximum(ranking, 1, out=ranking))
    return {
        "mean_test_score": scores.mean(axis=0),
        "std_test_score": scores.std(axis=0),
        **{f"split{at}_test_score": own for at, own in enumerate(scores)},
        **{f"split{at}_ranking": own for at, own in enumerate(rankings)},
        **{f"split{at}_support": own == 1 for at, own in enumerate(rankings)},
        "n_features": widths[::-1],
    }
