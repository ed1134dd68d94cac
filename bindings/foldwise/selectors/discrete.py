"""Scores and selectors that work on discretised features."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.parameters import check_params
from foldwise.selectors.forcing import FORCE_RULE, Force, require_room, resolve_forced
from foldwise.selectors.nominal import NominalSelectorMixin, read_fold
from foldwise_engine.data import ALL
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags, Floats
from foldwise_engine.selection.cfs import BestSubset
from foldwise_engine.selection.chi2 import MergeIntervals
from foldwise_engine.selection.contingency import chi_squared_scores, gain_scores
from foldwise_engine.selection.discretise import find_cuts
from foldwise_engine.workers import Threads

_QUICK_CELLS = 100_000


def information_gain(X: Any, y: Any) -> Floats:
    """Each feature's information gain after MDL discretisation, as WEKA computes it.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        It may have gaps. A data frame's categorical columns keep their levels.
    y : array-like of shape (n_samples,)

    Returns
    -------
    ndarray of shape (n_features,)
        In bits; 0 for a feature that no cut is worth making in.
    """
    return gain_scores(read_fold(X, y, allow_sparse=True))


def chi_squared(X: Any, y: Any) -> Floats:
    """Each feature's chi-squared statistic after MDL discretisation, as WEKA computes it.

    It tests the table of bins against classes. So, unlike `sklearn.feature_selection.chi2`, which
    is for counts, it takes measurements of any sign and does not depend on their units.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        It may have gaps. A data frame's categorical columns keep their levels.
    y : array-like of shape (n_samples,)

    Returns
    -------
    ndarray of shape (n_features,)
        There are no p-values: the bins were chosen to fit the classes.
    """
    return chi_squared_scores(read_fold(X, y, allow_sparse=True))


def describe_cfs(settings: Mapping[str, Any], forced: tuple[int, ...]) -> BestSubset:
    return BestSubset(bool(settings["locally_predictive"]), int(settings["patience"]), forced)


def describe_chi2(settings: Mapping[str, Any], forced: tuple[int, ...]) -> MergeIntervals:
    k = ALL if settings["k"] == "all" else int(settings["k"])
    require_room(forced, k)
    return MergeIntervals(k, settings["inconsistency"], settings["alpha"], forced)


class _Selector(NominalSelectorMixin, BaseEstimator):
    force: Force
    support_: Flags

    def _read(self, X: Any, y: Any) -> tuple[Fold, tuple[int, ...]]:
        check_params(self)
        fold = read_fold(X, y)
        validate_data(self, X, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        return fold, resolve_forced(self.force, len(fold.columns), names)

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class CFS(_Selector):
    """Correlation-based feature selection, as WEKA's CfsSubsetEval with a forward BestFirst search.

    It seeks features that are correlated with the class but not with one another. X may have gaps,
    and a data frame's categorical columns are nominal.

    Parameters
    ----------
    locally_predictive : bool, default=True
        After the search, add each feature that says more about the class than about any chosen one.
    patience : int, default=5
        The search stops after this many steps in a row without a better subset.
    force : list of int or str, optional
        Columns to keep. The search starts from them.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
    scores_ : ndarray of shape (n_features,)
        Each feature's symmetrical uncertainty with the class.
    merit_ : float
        Of the subset that the search found, before the locally predictive step, as WEKA prints it.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "locally_predictive": ["boolean"],
        "patience": [Interval(Integral, 1, None, closed="left")],
        **FORCE_RULE,
    }

    def __init__(
        self, *, locally_predictive: bool = True, patience: int = 5, force: Force = None
    ) -> None:
        self.locally_predictive = locally_predictive
        self.patience = patience
        self.force = force

    def fit(self, X: Any, y: Any) -> Self:
        """Choose features of X, (n_samples, n_features), for the classes y."""
        fold, forced = self._read(X, y)
        choose = partial(describe_cfs(vars(self), forced).choose, fold)
        subset = Threads(1).call(choose, is_quick=fold.values.size < _QUICK_CELLS)
        self.support_, self.scores_, self.merit_ = subset
        return self


class Chi2(_Selector):
    """Selection by discretisation: Liu and Setiono's Chi2, or Kerber's ChiMerge.

    Neighbouring intervals are merged while their classes do not differ significantly, and a
    feature that is left with one interval is dropped. X may have gaps, and a data frame's
    categorical columns keep their levels.

    Parameters
    ----------
    k : int or "all", default="all"
        At most this many of the features that are left are kept, by falling score.
    inconsistency : float, default=0.05
        Merging stops before more than this share of rows is outvoted by rows with the same bins.
    alpha : float, optional
        If given, run plain ChiMerge at this significance level, and ignore `inconsistency`.
    force : list of int or str, optional
        Columns to keep. They count towards k.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
    scores_ : ndarray of shape (n_features,)
        The chi-squared statistic of each feature's final bins; 0 for a single bin.
    cuts_ : list of ndarray or None
        Each feature's cut points, or None if it is nominal. A value on a cut is in the lower bin.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "k": [StrOptions({"all"}), Interval(Integral, 1, None, closed="left")],
        "inconsistency": [Interval(Real, 0, 1, closed="left")],
        "alpha": [Interval(Real, 0, 1, closed="neither"), None],
        **FORCE_RULE,
    }

    def __init__(
        self,
        k: int | str = "all",
        *,
        inconsistency: float = 0.05,
        alpha: float | None = None,
        force: Force = None,
    ) -> None:
        self.k = k
        self.inconsistency = inconsistency
        self.alpha = alpha
        self.force = force

    def fit(self, X: Any, y: Any) -> Self:
        """Discretise X, (n_samples, n_features), for the classes y, and choose features."""
        fold, forced = self._read(X, y)
        step, is_quick = describe_chi2(vars(self), forced), fold.values.size < _QUICK_CELLS
        bins, self.scores_, ranking = Threads(1).call(partial(step.merge, fold), is_quick)
        self.support_ = np.isin(fold.columns, ranking[: step.k])
        self.cuts_ = find_cuts(fold, bins)
        return self
