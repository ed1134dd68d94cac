"""Filters for gene expression: Fisher ratio, fold change, and the selector for their tails."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.features import check_features
from foldwise.inputs import read_classes
from foldwise.parameters import check_params
from foldwise.selectors.forcing import Force, resolve_forced
from foldwise_engine.jit import Floats
from foldwise_engine.selection.contrast import Contrast, contrast_matrix
from foldwise_engine.selection.expression import Filtered, LogScale, Tails, fold_changes
from foldwise_engine.workers import Threads


def _contrast(X: Any, y: Any, with_means: bool) -> Contrast:
    values = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    is_matrix = isinstance(values, np.ndarray) and values.ndim == 2 and values.size > 0
    values = np.asarray(values) if is_matrix and values.dtype.kind in "fiu" else check_features(X)
    _, labels = read_classes(y)
    check_consistent_length(values, labels)
    threads = Threads(count_jobs(None))
    return contrast_matrix(values, np.arange(len(labels)), labels, with_means, threads)


def fisher_ratio(X: Any, y: Any) -> Floats:
    """Each feature's squared difference of class means, over the sum of its class variances.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Missing values are skipped. A numeric array is not copied.
    y : array-like of shape (n_samples,)
        Two classes, of at least two rows each.

    Returns
    -------
    ndarray of shape (n_features,)
        From sample variances. It is 0 for a constant, infinite for a feature that varies only
        between the classes, and NaN where a class has fewer than two values.
    """
    return _contrast(X, y, with_means=False).fisher


def fold_change(X: Any, y: Any, *, log_scale: bool = False) -> Floats:
    """Each feature's log2 ratio of class means: the later class over the earlier.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Missing values are skipped. A numeric array is not copied.
    y : array-like of shape (n_samples,)
        Two classes, of at least two rows each.
    log_scale : bool, default=False
        Whether X holds logarithms. The result is then the difference of the means.

    Returns
    -------
    ndarray of shape (n_features,)
        It is signed, so `SelectKBest` keeps the features most raised in the later class; use
        `SelectTails` for both directions. A ratio is infinite where one mean is zero, and NaN
        where both are or either is negative.
    """
    contrast = _contrast(X, y, with_means=True)
    if not log_scale and contrast.low < 0 and (n_negative := (contrast.means < 0).any(0).sum()):
        warnings.warn(
            f"{n_negative} features have a negative class mean, so their fold change is NaN. "
            "If the values are logarithms, pass log_scale=True.",
            stacklevel=2,
        )
    return fold_changes(contrast, log_scale)


def describe_tails(settings: Mapping[str, Any], forced: tuple[int, ...]) -> Tails:
    """The engine's record of the filter's parameters."""
    ends = settings["percentiles"]
    if ends is not None:
        is_pair = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not (is_pair and 0 <= ends[0] <= ends[1] <= 100):
            raise InputError(f"percentiles must be two rising numbers from 0 to 100, not {ends}.")
        ends = float(ends[0]), float(ends[1])
    return Tails(ends, settings["min_fisher"], settings["log_scale"], forced)


class TailsEstimator(BaseEstimator):
    """What the selector and the signature classifier share: the filter's settings and findings."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "percentiles": ["array-like", None],
        "min_fisher": [Interval(Real, 0, None, closed="left"), None],
        "log_scale": ["boolean", StrOptions({"auto"})],
        "force": "no_validation",
    }

    def _resolve_tails(self) -> Tails:
        names = getattr(self, "feature_names_in_", None)
        return describe_tails(vars(self), resolve_forced(self.force, self.n_features_in_, names))

    def _publish(self, filtered: Filtered) -> None:
        self.fisher_ratio_, self.fold_change_ = filtered.fisher, filtered.fold_change
        self.fold_change_rule_, self.cuts_ = filtered.rule, filtered.cuts
        if filtered.rule == "skipped" and self.percentiles is not None:
            warnings.warn(
                "X holds negative values, so fold change was skipped and the Fisher ratio decided "
                "alone. Pass log_scale=True for logarithms, or percentiles=None to accept this.",
                stacklevel=3,
            )


class SelectTails(SelectorMixin, TailsEstimator):
    """Keep features in either tail of fold change whose Fisher ratio is above a threshold.

    Parameters
    ----------
    percentiles : (float, float) or None, default=(0.5, 99.5)
        The tails lie at or beyond these percentiles of the finite fold changes. None admits any
        fold change, which suits tables with few features.
    min_fisher : float or None, default=0.25
        The Fisher ratio must be greater. None admits any.
    log_scale : bool or "auto", default=False
        Whether X holds logarithms. "auto" takes it to if no value reaches 32 in size. If it does
        not, and some value is negative, fold change is skipped with a warning.
    force : int, str or a sequence of them, optional
        Columns that are kept regardless, by index or name.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_selected,)
        The columns kept: the forced, then the rest by falling Fisher ratio.
    fisher_ratio_, fold_change_ : ndarray of shape (n_features,)
    fold_change_rule_ : {"ratio", "difference", "skipped"}
    cuts_ : (float, float) or None
        The fold changes at which the tails begin, if they were applied.
    """

    def __init__(
        self,
        percentiles: tuple[float, float] | None = (0.5, 99.5),
        *,
        min_fisher: float | None = 0.25,
        log_scale: LogScale = False,
        force: Force = None,
    ) -> None:
        self.percentiles = percentiles
        self.min_fisher = min_fisher
        self.log_scale = log_scale
        self.force = force

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the features. y holds two classes; missing values in X are skipped."""
        check_params(self)
        validate_data(self, X, y, skip_check_array=True)
        contrast, tails = _contrast(X, y, with_means=True), self._resolve_tails()
        filtered = tails.filter(contrast, np.array(tails.force, np.int64))
        self.ranking_ = filtered.ranking
        self._publish(filtered)
        return self

    def _get_support_mask(self) -> Any:
        check_is_fitted(self, "ranking_")
        return np.bincount(self.ranking_, minlength=self.n_features_in_) > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
