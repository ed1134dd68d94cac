"""SelectKBest with forced features, gaps and categorical columns."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import feature_selection
from sklearn.feature_selection import f_classif
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.features import is_plain, unframe
from foldwise.parameters import check_params
from foldwise.selectors.anova import FTest, anova_f
from foldwise.selectors.discrete import chi_squared, information_gain
from foldwise.selectors.forcing import FORCE_RULE, Force, require_room, resolve_forced
from foldwise.selectors.nominal import NominalSelectorMixin
from foldwise_engine.jit import Flags
from foldwise_engine.selection.forced import put_first
from foldwise_engine.transposing import in_row_order


def _is_label_column(y: Any, n_rows: int) -> bool:
    """Whether y has a whole number or a string for each row, and so needs no checks."""
    labels = np.asarray(y)
    return labels.shape == (n_rows,) and labels.dtype.kind in "biuU"


class SelectKBest(NominalSelectorMixin, feature_selection.SelectKBest):
    """Keep the k features with the highest scores; of equal ones, the later.

    It is `sklearn.feature_selection.SelectKBest`, except that `information_gain` and `chi_squared`
    get X as it came, with its gaps and categorical columns, and that features can be forced in.

    Parameters
    ----------
    score_func : callable, default=f_classif
        Takes X and y, and returns scores, or scores and p-values.
    k : int or "all", default=10
    force : list of int or str, optional
        Columns to keep. They count towards k.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **feature_selection.SelectKBest._parameter_constraints,
        **FORCE_RULE,
    }

    def __init__(
        self, score_func: Callable[..., Any] = f_classif, *, k: int | str = 10, force: Force = None
    ) -> None:
        super().__init__(score_func, k=k)
        self.force = force

    def _takes_gaps(self) -> bool:
        return self.score_func in (information_gain, chi_squared)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the features of X, (n_samples, n_features), against y."""
        check_params(self)
        self.__dict__.pop("pvalues_", None)
        values = unframe(X)
        if self._takes_gaps():
            self.scores_, self.pvalues_ = self.score_func(X, y), None
            self._check_params(np.empty((0, len(self.scores_))), y)
        elif self.score_func is f_classif and is_plain(values) and _is_label_column(y, len(X)):
            self._check_params(X, y)
            self._test = FTest.of(in_row_order(values), y)
            self.scores_ = self._test.scores
        else:
            function = (
                anova_f if self.score_func is f_classif and y is not None else self.score_func
            )
            plain = feature_selection.SelectKBest(function, k=self.k).fit(X, y)
            self.scores_, self.pvalues_ = plain.scores_, plain.pvalues_
        validate_data(self, X, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        self._forced = resolve_forced(self.force, len(self.scores_), names)
        if self.k != "all":
            require_room(self._forced, self.k)
        return self

    @cached_property
    def pvalues_(self) -> Any:
        """Of the F-test. They take longer than its scores, so they wait until they are read."""
        return self._test.p_values()

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        if not self._forced or self.k == "all":
            return super()._get_support_mask()
        order = np.argsort(np.where(np.isnan(self.scores_), -np.inf, self.scores_), kind="stable")
        kept = put_first(np.array(self._forced), order[::-1])[: self.k]
        return np.isin(np.arange(len(order)), kept)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps()
        tags.target_tags.required = self._takes_gaps()
        return tags
