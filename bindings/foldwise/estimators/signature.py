"""The small-signature classifier of Saligan et al. (2014)."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from foldwise.features import check_features
from foldwise.inputs import read_classes
from foldwise.parameters import check_params
from foldwise.selectors.expression import TailsEstimator
from foldwise.selectors.forcing import Force
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.nearest_class import Average
from foldwise_engine.selection.expression import LogScale
from foldwise_engine.selection.signature import Signature, Votes
from foldwise_engine.workers import Threads


class SignatureClassifier(ClassifierMixin, TailsEstimator):
    """Find a short list of features that tells two classes apart, and classify by it.

    Features pass the filter of `SelectTails` and are ranked by Fisher ratio. Each prefix of the
    ranking is scored by the leave-one-out accuracy of `NearestClassClassifier`, and the shortest
    of the best is the signature. A new row gets the majority vote of the signature's prefixes.

    Parameters
    ----------
    percentiles, min_fisher, log_scale
        As in `SelectTails`. If nothing passes, the best Fisher ratio is used, with a warning.
    average : {"median", "mean"}, default="median"
        Of the distances to a class.
    max_features : int, optional
        The longest prefix to try.
    force : int, str or a sequence of them, optional
        Columns that head the ranking, and are in every prefix that votes.

    Attributes
    ----------
    signature_ : ndarray of shape (n_chosen,)
        Column indices, best first: a prefix of `ranking_`.
    ranking_ : ndarray of shape (n_ranked,)
    accuracy_curve_ : ndarray of shape (n_ranked,)
        Leave-one-out accuracy of the first 1, 2, ... features. It is optimistic, since the ranking
        saw every row: cross-validate the classifier for an honest figure.
    fisher_ratio_, fold_change_, fold_change_rule_, cuts_
        As in `SelectTails`.
    classes_ : ndarray of shape (2,)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TailsEstimator._parameter_constraints,
        "average": [StrOptions({"median", "mean"})],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        percentiles: tuple[float, float] | None = (0.5, 99.5),
        *,
        min_fisher: float | None = 0.25,
        log_scale: LogScale = False,
        average: Average = "median",
        max_features: int | None = None,
        force: Force = None,
    ) -> None:
        self.percentiles = percentiles
        self.min_fisher = min_fisher
        self.log_scale = log_scale
        self.average = average
        self.max_features = max_features
        self.force = force

    def fit(self, X: Any, y: Any) -> Self:
        """Find the signature: X of shape (n_samples, n_features), y of shape (n_samples,)."""
        check_params(self)
        values = check_features(X)
        validate_data(self, X, y, skip_check_array=True)
        assert_all_finite(values, input_name="X")
        self.classes_, labels = read_classes(y)
        check_consistent_length(values, labels)
        settings = Signature(self._resolve_tails(), self.average, self.max_features)
        fold = Fold.of(Dataset(values, labels, len(self.classes_)))
        self._model = model = Threads(1).call(partial(settings.fit, fold), is_quick=True)
        self.signature_, self.ranking_ = model.signature, model.ranking
        self.accuracy_curve_ = model.curve
        self._publish(model.filtered)
        if model.is_fallback:
            warnings.warn(
                "No feature passed the filter, so the signature is the one with the best Fisher "
                "ratio. Widen percentiles or lower min_fisher.",
                stacklevel=2,
            )
        return self

    def _vote(self, X: Any) -> Votes:
        check_is_fitted(self, "_model")
        values = check_features(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        assert_all_finite(values, input_name="X")
        return Threads(1).call(partial(self._model.vote, values[:, self.signature_]), is_quick=True)

    def vote_shares(self, X: Any) -> Floats:
        """The share of the prefixes that vote for each class: (n_samples, 2)."""
        shares = self._vote(X).shares
        return np.column_stack([1 - shares, shares])

    def predict_proba(self, X: Any) -> Floats:
        """`vote_shares`, with a level vote tilted by 1e-12 to its winner. It is not calibrated."""
        chances = self._vote(X).probabilities()
        return np.column_stack([1 - chances, chances])

    def predict(self, X: Any) -> Any:
        """The class of each row. A level vote goes to the whole signature's choice."""
        winners = self._vote(X).winners
        return self.classes_[winners]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
