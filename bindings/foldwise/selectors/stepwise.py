"""Forward selection by the significance of logistic coefficients."""

from numbers import Integral
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from foldwise.inputs import read_training
from foldwise.parameters import check_params
from foldwise.selectors.forcing import Force, resolve_forced
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Flags
from foldwise_engine.learners.logistic.solver import SEPARATED
from foldwise_engine.selection.stepwise import Criterion, forward_path
from foldwise_engine.workers import Threads

_QUICK_CELLS = 10_000


class StepwiseSelector(SelectorMixin, BaseEstimator):
    """Add, one at a time, the feature that is most significant in a plain logistic model.

    There is no entry threshold and no removal. Constant and collinear features are skipped, and a
    tie goes to the first column.

    Parameters
    ----------
    n_features_to_select : int, default=10
        The model's order. Fewer are kept if no more can be added.
    criterion : {"wald", "likelihood_ratio", "plain_wald"}, default="wald"
        Which chi-square ranks the features. Separation drives Wald's to 0, so "wald" ranks a
        feature that separates the classes by its likelihood ratio. "plain_wald", the rule of
        El Naqa et al. (2010), does not.
    force : int, str or a list of them, optional
        Columns that enter first, by index or name. They count towards the order.

    Attributes
    ----------
    order_ : ndarray of shape (n_features_to_select_,)
        The columns kept, in order of entry.
    statistics_ : ndarray of shape (n_features_to_select_,)
        Each one's chi-square on entry. It was the best of many, so it gives no valid p-value.
    separated_ : ndarray of shape (n_features_to_select_,)
        Whether the classes are separated once it has entered.
    support_ : ndarray of shape (n_features_in_,)
    n_features_to_select_, n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_features_to_select": [Interval(Integral, 1, None, closed="left")],
        "criterion": [StrOptions(set(get_args(Criterion)))],
        "force": "no_validation",
    }

    def __init__(
        self, n_features_to_select: int = 10, *, criterion: Criterion = "wald", force: Force = None
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.force = force

    def fit(self, X: Any, y: Any) -> Self:
        """Select the features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Two classes or more.
        """
        check_params(self)
        X, classes, labels = read_training(self, X, y)
        force = resolve_forced(self.force, X.shape[1], getattr(self, "feature_names_in_", None))
        fold, k = Fold.of(Dataset(X, labels, len(classes))), int(self.n_features_to_select)
        path = Threads(1).call(
            lambda worker: forward_path(fold, k, worker, self.criterion, force),
            is_quick=X.size < _QUICK_CELLS,
        )
        self.order_, self.statistics_ = path.columns, path.statistics
        self.separated_ = path.models.status == SEPARATED
        self.support_ = np.isin(np.arange(X.shape[1]), self.order_)
        self.n_features_to_select_ = len(self.order_)
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
