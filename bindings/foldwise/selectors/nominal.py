"""What the selectors that take gaps and categorical columns have in common."""

from typing import Any

from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from foldwise.features import Levels, check_features
from foldwise.inputs import read_classes
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold


def read_fold(X: Any, y: Any, allow_sparse: bool = False) -> Fold:
    """All rows as training rows, with a frame's categorical columns as nominal features."""
    levels, (classes, labels) = Levels.of(X), read_classes(y)
    values = check_features(X, levels, allow_sparse)
    check_consistent_length(values, y)
    counts = None if levels is None else levels.counts()
    return Fold.of(Dataset(values, labels, len(classes), levels=counts))


class NominalSelectorMixin(SelectorMixin):
    """Hands on categorical columns as they came, so that later steps see them as nominal."""

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns, in their order. A frame with categorical ones stays a frame."""
        check_is_fitted(self)
        if Levels.of(X) is None:
            return super().transform(X)
        return self._transform(validate_data(self, X, reset=False, skip_check_array=True))
