"""The engine's F-score as a score function."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from foldwise.features import check_features
from foldwise_engine.data import Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.selection.filters import f_scores


class FTest(NamedTuple):
    between: int  # Degrees of freedom, like the next.
    within: int
    scores: Floats

    @staticmethod
    def of(values: Any, y: Any) -> "FTest":
        """From a matrix that has been checked."""
        classes, labels = np.unique(np.ravel(y), return_inverse=True)
        scores = f_scores(Fold.of(Dataset(values, labels, len(classes))))
        return FTest(len(classes) - 1, len(labels) - len(classes), scores)

    def p_values(self) -> Floats:
        return special.fdtrc(*self)


def anova_f(X: Any, y: Any) -> tuple[Floats, Floats]:
    """`sklearn.feature_selection.f_classif`, without its loss of digits on offset features."""
    test = FTest.of(check_features(X, allow_sparse=True), y)
    return test.scores, test.p_values()
